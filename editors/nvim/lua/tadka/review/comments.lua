---Writes, rewords and deletes comments in a small window, and sends them to the agent.
local changes = require("tadka.review.changes")
local cursor = require("tadka.review.cursor")
local link = require("tadka.link")
local marks = require("tadka.review.marks")
local quickfix = require("tadka.review.quickfix")
local scratch = require("tadka.scratch")
local session = require("tadka.session")

local M = {}

local ROWS, MAX_COLUMNS = 3, 72
local namespace = vim.api.nvim_create_namespace("tadka.review.comments")

---Open a window in which to write, under `line` or the cursor. `place` returns what the comment
---is on.
local function compose(title, text, place, line)
  local session_id, from = session.details.sessionId, vim.api.nvim_get_current_win()
  local buf, is_saving = vim.api.nvim_create_buf(false, true), false
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, scratch.split(text))
  local win = vim.api.nvim_open_win(buf, true, {
    relative = "win",
    bufpos = { (line or vim.fn.line(".")) - 1, 0 },
    width = math.max(math.min(vim.fn.winwidth(0) - 6, MAX_COLUMNS), 20),
    height = ROWS,
    style = "minimal",
    border = "rounded",
    title = " " .. title .. " ",
    footer = text == "" and " <CR> saves  <Esc>q cancels " or " <CR> saves  no text deletes ",
  })
  vim.bo[buf].bufhidden, vim.bo[buf].filetype = "wipe", "tadka-comment"
  vim.wo[win][0].wrap, vim.wo[win][0].linebreak = true, true
  local function close()
    if vim.api.nvim_get_current_win() == win then
      vim.cmd.stopinsert()
      vim.fn.win_gotoid(from)
    end
    pcall(vim.api.nvim_win_close, win, true) -- The user may have closed it.
  end
  local function save()
    local typed = vim.trim(table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, false), "\n"))
    if typed == text then
      return close()
    elseif is_saving then
      return
    end
    is_saving = true
    local params = vim.tbl_extend("error", place(), { sessionId = session_id, text = typed })
    link.request("session/comment", params, close, function(problem)
      is_saving = false -- The window stays, so that the text is not lost.
      link.warn(problem.message)
    end)
  end
  vim.keymap.set({ "n", "i" }, "<CR>", save, { buffer = buf, desc = "Save the comment" })
  vim.keymap.set("i", "<S-CR>", "<C-j>", { buffer = buf, desc = "A new line" })
  vim.keymap.set("n", "q", close, { buffer = buf, desc = "Cancel", nowait = true })
  if text == "" then
    vim.cmd.startinsert()
  end
end

local function reword(comment)
  compose("Your comment", comment.text, function()
    return { commentId = comment.commentId }
  end)
end

local function comment_on_hunk(hunk)
  local earlier = vim.iter(changes.comments):find(function(comment)
    return comment.hunkId == hunk.hunkId
  end)
  if earlier then
    return reword(earlier)
  end
  compose("Comment on this hunk", "", function()
    return { hunkId = hunk.hunkId }
  end)
end

local function comment_on_lines(buf, first, last)
  -- The agent may move the lines while the user writes.
  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  local path = changes.name_of(buf)
  local id = vim.api.nvim_buf_set_extmark(buf, namespace, first - 1, 0, {})
  local lines = last > first and ("lines %d-%d"):format(first, last) or "line " .. first
  compose("Comment on " .. lines, "", function()
    local is_loaded = vim.api.nvim_buf_is_loaded(buf)
    local row = is_loaded and vim.api.nvim_buf_get_extmark_by_id(buf, namespace, id, {})[1]
    local start = row and row + 1 or first
    return { path = path, startLine = start, endLine = start + last - first }
  end, math.min(last, vim.fn.line("w$")))
end

---Comment on these lines of the current window. On one line that has a comment, edit that.
function M.write(first, last)
  local buf, hunk = vim.api.nvim_get_current_buf(), cursor.hunks(first, last)[1]
  local earlier = first == last and marks.within(buf, changes.comments_of(buf), first, last)[1]
  local is_removal = hunk and hunk.lines == 0 and marks.range(buf, hunk) == first and first == last
  if earlier then
    reword(earlier)
  elseif hunk and (quickfix.has_focus() or is_removal) then
    comment_on_hunk(hunk)
  elseif require("tadka.attachment").file_of(buf) then
    comment_on_lines(buf, first, last)
  else
    link.warn("A comment goes on lines of a file, or on an entry of the review's list.")
  end
end

---Send all comments as one prompt. During a run, it steers.
function M.send()
  session.call("session/prompt", { comments = true, delivery = "steer" }, function()
    local chat = require("tadka.chat")
    chat.open()
    chat.show_end()
  end)
end

return M
