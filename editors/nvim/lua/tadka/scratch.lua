---Read-only buffers that hold no file, and the wide windows that show them.
local M = {}

local MIN_ROWS = 8

function M.split(text)
  return vim.split(text:gsub("\r\n", "\n"), "\n", { plain = true })
end

---Create a buffer named `tadka://NAME`, highlighted as `language` if that is given.
function M.buffer(name, filetype, language)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].modeline, vim.bo[buf].modifiable, vim.bo[buf].undolevels = false, false, -1
  pcall(vim.api.nvim_buf_set_name, buf, "tadka://" .. name) -- Another one may have the name.
  vim.bo[buf].filetype = filetype
  if language then
    vim.treesitter.language.register(language, filetype)
    if not pcall(vim.treesitter.start, buf) then
      vim.bo[buf].syntax = language
    end
  end
  return buf
end

function M.set_lines(buf, lines)
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  vim.bo[buf].modifiable = false
end

---Go back to the buffer that this one took the place of, or else close the window.
local function close()
  local earlier = vim.w.tadka_earlier
  vim.w.tadka_earlier = nil
  if earlier and vim.api.nvim_buf_is_loaded(earlier) then
    return vim.api.nvim_set_current_buf(earlier)
  end
  vim.cmd.quit()
end

---Show a buffer across the bottom, and go there. Its bar has the `keys` to press. All such buffers
---share one window, since a second would squeeze the first.
function M.open_below(buf, keys)
  vim.cmd.stopinsert()
  vim.b[buf].tadka_below = true
  local win = vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(each)
    return vim.b[vim.api.nvim_win_get_buf(each)].tadka_below
  end)
  if not win then
    local height = math.max(math.floor(vim.o.lines * 0.4), MIN_ROWS)
    vim.api.nvim_open_win(buf, true, { split = "below", win = -1, height = height })
  elseif vim.fn.win_gotoid(win) == 1 and vim.fn.bufnr() ~= buf then
    vim.w.tadka_earlier = vim.fn.bufnr()
    vim.api.nvim_set_current_buf(buf)
  end
  local options = {
    winbar = "%#Comment# " .. keys .. "q close%<",
    wrap = false,
    number = false,
    relativenumber = false,
    signcolumn = "no",
    spell = false,
    list = false,
    foldenable = false,
    conceallevel = 0,
    fillchars = "eob: ",
  }
  for name, value in pairs(options) do
    vim.wo[0][0][name] = value
  end
  vim.keymap.set("n", "q", close, { buffer = buf, desc = "Close", nowait = true })
end

---Show a table or a diff across the bottom, without wrapping, until its window is closed.
function M.show(name, text, filetype)
  local buf = M.buffer(name, filetype or "tadka-table")
  vim.bo[buf].bufhidden = "wipe"
  M.set_lines(buf, M.split(text))
  M.open_below(buf, "")
end

return M
