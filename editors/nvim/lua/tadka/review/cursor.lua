---Finds hunks from the cursor, which is in a file or in the review's quickfix list.
local changes = require("tadka.review.changes")
local marks = require("tadka.review.marks")
local quickfix = require("tadka.review.quickfix")
local session = require("tadka.session")

local M = {}

---Return the hunks on these lines of the current window.
function M.hunks(first, last)
  if quickfix.has_focus() then
    return quickfix.hunks_at(first, last)
  end
  local buf = vim.api.nvim_get_current_buf()
  local file = changes.file_of(buf)
  if not file or file.status ~= "modified" or file.isBinary then
    return file and file.hunks or {} -- The whole file is one hunk.
  end
  local found = marks.within(buf, file.hunks, first, last)
  if #found > 0 then
    return found
  end
  -- Removed lines lie between two lines, and can be reached from both.
  return vim.tbl_filter(function(hunk)
    return hunk.lines == 0
  end, marks.within(buf, file.hunks, last + 1, last + 1))
end

---Return every hunk of the current buffer's file, or of the files on these lines of the list.
function M.hunks_of_files(first, last)
  if not quickfix.has_focus() then
    return (changes.file_of(0) or {}).hunks or {}
  end
  local paths = {}
  for _, hunk in ipairs(quickfix.hunks_at(first, last)) do
    paths[hunk.file.path] = true
  end
  return changes.hunks(paths)
end

---Return how many of `hunks` come before the cursor, and whether it is on the next one.
local function place_among(hunks)
  local buf, line = vim.api.nvim_get_current_buf(), vim.fn.line(".")
  local name = changes.name_of(buf)
  local entry = quickfix.has_focus() and quickfix.hunks_at(line, line)[1]
  local path = vim.fs.relpath(session.details.cwd, name) or ""
  for index, hunk in ipairs(hunks) do
    if entry then
      if hunk.hunkId == entry.hunkId then
        return index - 1, true
      end
    elseif hunk.file.name == name then
      local first, last = marks.range(buf, hunk)
      if last >= line then
        return index - 1, first <= line
      end
    elseif hunk.file.path > path then
      return index - 1, false
    end
  end
  return #hunks, false
end

---Go `count` hunks on, or back if it is negative. Past the last, 'wrapscan' leads to the first.
---Return whether there was a hunk to go to.
function M.move(hunks, count)
  local before, is_on_one = place_among(hunks)
  local here = is_on_one and before + 1 or count > 0 and before or before + 1
  local index = here + count
  if vim.o.wrapscan and #hunks > 0 then
    index = (index - 1) % #hunks + 1
  else
    index = math.max(math.min(index, #hunks), 1)
    if not hunks[index] or (index - here) * count <= 0 then
      return false
    end
  end
  quickfix.go_to(hunks[index])
  vim.api.nvim_echo({ { ("Hunk %d of %d"):format(index, #hunks) } }, false, {})
  return true
end

return M
