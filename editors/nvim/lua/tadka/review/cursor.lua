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

---Return the indexes in `hunks` of the last one before the cursor, and of the first one after it.
local function neighbours(hunks)
  local buf, line = vim.api.nvim_get_current_buf(), vim.fn.line(".")
  local name, before = changes.name_of(buf), 0
  local entry = quickfix.has_focus() and quickfix.hunks_at(line, line)[1]
  local path = vim.fs.relpath(session.details.cwd, name) or ""
  for index, hunk in ipairs(hunks) do
    if entry then
      if hunk.hunkId == entry.hunkId then
        return index - 1, quickfix.was_shown(hunk) and index + 1 or index
      end
    elseif hunk.file.name == name then
      local first, last = marks.range(buf, hunk)
      if first > line then
        return before, index
      end
      before = last < line and index or before
    elseif hunk.file.path > path then
      return before, index
    else
      before = index
    end
  end
  return before, #hunks + 1
end

---Go `count` hunks on, or back if it is negative. Past the last, 'wrapscan' leads to the first.
---Return whether there was a hunk to go to.
function M.move(hunks, count)
  local before, after = neighbours(hunks)
  local index = count > 0 and after + count - 1 or before + count + 1
  if vim.o.wrapscan and #hunks > 0 then
    index = (index - 1) % #hunks + 1
  elseif hunks[count > 0 and after or before] then
    index = math.max(math.min(index, #hunks), 1)
  else
    return false
  end
  quickfix.go_to(hunks[index])
  vim.api.nvim_echo({ { ("Hunk %d of %d"):format(index, #hunks) } }, false, {})
  return true
end

return M
