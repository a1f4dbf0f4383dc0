---Fits tables to the chat's width. The chat wraps its lines, which would scramble a wide table.
local M = {}

local HINT = "`<CR>` on it shows it unwrapped."
local width_of = vim.api.nvim_strwidth

---Return the width of a cell on the screen, where its markup is concealed.
local function shown_width(cell)
  local unlinked = cell:gsub("%[(.-)%]%(.-%)", "%1")
  return width_of((unlinked:gsub("`(.-)`", "%1"):gsub("%*%*(.-)%*%*", "%1")))
end

---Split a row of a Markdown table. An escaped bar belongs to its cell.
local function cells_of(line)
  local inner = vim.trim(line):gsub("\\|", "\1"):gsub("^|", ""):gsub("|$", "")
  return vim.tbl_map(function(cell)
    return (vim.trim(cell):gsub("\1", "\\|"))
  end, vim.split(inner, "|", { plain = true }))
end

---Return whether a line is the one of dashes under a table's headings.
local function is_rule(line)
  return line:find("|", 1, true) and line:match("^[%s|:-]*$") and line:find("-", 1, true)
end

---Return a table's lines with its columns aligned. The second row is the rule.
local function aligned(rows)
  local widths = {}
  for index, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 1, index == 2 and 0 or shown_width(cell))
    end
  end
  local lines = {}
  for index, row in ipairs(rows) do
    local cells = {}
    for column, width in ipairs(widths) do
      local cell = index == 2 and ("-"):rep(width) or row[column] or ""
      cells[column] = cell .. (" "):rep(width - shown_width(cell))
    end
    lines[index] = "| " .. table.concat(cells, " | ") .. " |"
  end
  return lines
end

---Return a table as a list with an item for each row, which reads well at any width.
local function listed(rows)
  local lines = {}
  for _, row in ipairs(vim.list_slice(rows, 3)) do
    for column, cell in ipairs(row) do
      local heading = rows[1][column] or ""
      if column == 1 or cell ~= "" then
        local label = heading ~= "" and heading .. ": " or ""
        lines[#lines + 1] = (column == 1 and "- " or "  ") .. label .. cell
      end
    end
  end
  return lines
end

local function fits(lines, width)
  return vim.iter(lines):all(function(line)
    return width_of(line) <= width -- Concealed markup counts too when Neovim wraps.
  end)
end

---Align each table in a Markdown text, or make it a list if it is wider than `width`.
function M.fit_markdown(text, width)
  local lines, result, index, fence = vim.split(text, "\n", { plain = true }), {}, 1, nil
  while lines[index] do
    local line = lines[index]
    local marks = line:match("^%s*(```+)") or line:match("^%s*(~~~+)")
    if fence then
      fence = not vim.startswith(marks or "", fence) and fence or nil
    else
      fence = marks
    end
    local rows = {}
    if not fence and is_rule(lines[index + 1] or "") then
      while (lines[index + #rows] or ""):find("|", 1, true) do
        rows[#rows + 1] = cells_of(lines[index + #rows])
      end
    end
    if #rows > 2 then
      local grid = aligned(rows)
      vim.list_extend(result, fits(grid, width) and grid or listed(rows))
      index = index + #rows
    else
      result[#result + 1], index = line, index + 1
    end
  end
  return table.concat(result, "\n")
end

---Cut each row of a table in plain text to `width`. The sentences around it stay whole.
function M.fit_columns(text, width)
  local fitted = text:gsub("[^\n]*%S  +%S[^\n]*", function(row)
    return width_of(row) > width and vim.fn.printf("%.*S…", width - 1, row) or row
  end)
  return fitted == text and text or fitted .. "\n" .. HINT
end

return M
