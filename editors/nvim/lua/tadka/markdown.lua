---Puts text into Markdown so that it is shown as it is.
local M = {}

local function longest_ticks(text)
  local longest = 0
  for ticks in text:gmatch("`+") do
    longest = math.max(longest, #ticks)
  end
  return longest
end

---Put text in a code block whose fence is longer than any run of backticks in it.
function M.fenced(text, language)
  local fence = ("`"):rep(math.max(3, longest_ticks(text) + 1))
  return ("%s%s\n%s\n%s"):format(fence, language or "", text:gsub("\n$", ""), fence)
end

---Make text an inline code span, so that no `*` or `_` in it is hidden as markup.
function M.literal(text)
  local ticks = ("`"):rep(longest_ticks(text) + 1)
  local pad = #ticks > 1 and " " or ""
  return ticks .. pad .. text .. pad .. ticks
end

---Collapse all whitespace, and cut the text to `width` characters.
function M.one_line(text, width)
  local line = text:sub(1, width * 4):gsub("%s+", " ")
  return vim.fn.strchars(line) > width and vim.fn.strcharpart(line, 0, width - 1) .. "…" or line
end

---Join the text of a message's blocks of one kind, without attached files.
function M.text_of(blocks, kind)
  local parts = {}
  for _, block in ipairs(blocks) do
    if block.type == (kind or "text") and not block.source then
      parts[#parts + 1] = block.text
    end
  end
  return table.concat(parts)
end

return M
