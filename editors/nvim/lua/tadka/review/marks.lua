---Draws a buffer's hunks and comments, and says where they are now. The marks move with the text.
local changes = require("tadka.review.changes")

local M = {}

local HIGHLIGHTS = {
  TadkaAdded = "Added",
  TadkaChanged = "Changed",
  TadkaRemoved = "Removed",
  TadkaConflict = "DiagnosticWarn",
  TadkaAddedLine = "DiffAdd",
  TadkaRemovedLine = "DiffDelete",
  TadkaNote = "Comment",
  TadkaComment = "DiagnosticVirtualTextInfo",
}
local MAX_REMOVED_LINES = 200
local MAX_TEXT_WIDTH = 100
---Above the signs of gitsigns, and below those of diagnostics.
local SIGN_PRIORITY = 8
local namespace = vim.api.nvim_create_namespace("tadka.review")
---For each buffer, the extmark of each hunk and comment, by its id.
local drawn = {}

for name, standard in pairs(HIGHLIGHTS) do
  vim.api.nvim_set_hl(0, name, { link = standard, default = true })
end

---Return the first and last line of a hunk or a comment, as the daemon gave them.
local function given_range(buf, item)
  local count = vim.api.nvim_buf_line_count(buf)
  local first = math.max(item.start or item.startLine, 1)
  local last = item.endLine or first + item.lines - 1
  return math.min(first, count), math.min(math.max(first, last), count)
end

---Return the first and last line that a hunk or a comment has now.
function M.range(buf, item)
  local id = (drawn[buf] or {})[item.commentId or item.hunkId]
  local mark = id and vim.api.nvim_buf_get_extmark_by_id(buf, namespace, id, { details = true })
  if not (mark and mark[1]) then
    return given_range(buf, item)
  end
  local count = vim.api.nvim_buf_line_count(buf)
  return math.min(mark[1] + 1, count), math.min(math.max(mark[1], mark[3].end_row) + 1, count)
end

---Return the hunks or comments among `items` that touch these lines.
function M.within(buf, items, first, last)
  return vim.tbl_filter(function(item)
    local top, bottom = M.range(buf, item)
    return top <= last and bottom >= first
  end, items)
end

---Return the columns for text in the narrowest window that shows a buffer.
local function text_width(buf)
  local width = MAX_TEXT_WIDTH
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    local info = vim.fn.getwininfo(win)[1]
    width = math.min(width, info.width - math.max(info.textoff, 2))
  end
  return math.max(width, 12)
end

---Make virtual lines of prose, each after `lead`. Neovim would cut off what does not fit.
local function wrapped(text, lead, highlight, width)
  local lines, room = {}, width - vim.api.nvim_strwidth(lead)
  -- Take all that is left if it fits, or else whole words, or else a part of one.
  local pattern = ([[\v^.*%%<%dv$|^.*\S%%<%dv\s+|^.+%%<%dv]]):format(room + 2, room + 1, room + 2)
  for rest in vim.gsplit(text, "\r?\n") do
    repeat
      local line = vim.fn.matchstr(rest, pattern)
      line = line == "" and rest or line
      lines[#lines + 1] = { { lead .. line, highlight } }
      rest = rest:sub(#line + 1)
    until rest == ""
  end
  return lines
end

---Make the virtual lines that stand above a hunk: its note, its conflict, and what it removed.
local function heading(hunk, width)
  local lines = hunk.note and wrapped(hunk.note, "", "TadkaNote", width) or {}
  if hunk.conflict then
    local why = "This can't be reverted: " .. hunk.conflict
    vim.list_extend(lines, wrapped(why, "", "TadkaConflict", width))
  end
  if hunk.file.status == "moved" then
    -- Its one hunk is the whole file, and only the diff shows what changed where.
    local edits = ("`:Tadka compare` shows its edits, +%d -%d."):format(hunk.added, hunk.removed)
    local has_edits = hunk.added + hunk.removed > 0
    return vim.list_extend(lines, has_edits and wrapped(edits, "", "TadkaNote", width) or {})
  end
  local hidden, padding = hunk.removed, (" "):rep(vim.o.columns)
  for line in vim.iter(hunk.diff:gmatch("\n%-([^\n]*)")):take(MAX_REMOVED_LINES) do
    lines[#lines + 1] = { { line .. padding, "TadkaRemovedLine" } }
    hidden = hidden - 1
  end
  if hidden > 0 then
    local more = ("… and %d more removed lines"):format(hidden)
    lines[#lines + 1] = { { more, "TadkaNote" } }
  end
  return lines
end

local function sign_of(hunk, is_past_end)
  if hunk.conflict then
    return "!", "TadkaConflict"
  elseif hunk.lines == 0 and hunk.removed > 0 then
    return is_past_end and "▁" or "▔", "TadkaRemoved"
  end
  return "▌", hunk.removed == 0 and hunk.added > 0 and "TadkaAdded" or "TadkaChanged"
end

---Put an extmark on the lines of a hunk or a comment.
local function mark(buf, item, options)
  local first, last = given_range(buf, item)
  options.end_row, options.end_col = last - 1, #vim.fn.getbufoneline(buf, last)
  options.strict = false
  drawn[buf][item.commentId or item.hunkId] =
    vim.api.nvim_buf_set_extmark(buf, namespace, first - 1, 0, options)
end

local function draw_hunk(buf, hunk, is_inline, width)
  local is_past_end = hunk.start > vim.api.nvim_buf_line_count(buf)
  local options = { priority = SIGN_PRIORITY }
  options.sign_text, options.sign_hl_group = sign_of(hunk, is_past_end)
  if is_inline then
    local has_new_lines = hunk.added > 0 and hunk.file.status ~= "moved"
    options.line_hl_group = has_new_lines and "TadkaAddedLine" or nil
    options.virt_lines, options.virt_lines_above = heading(hunk, width), not is_past_end
  end
  mark(buf, hunk, options)
end

local function draw_comment(buf, comment, is_in_diff, width)
  mark(buf, comment, {})
  local first, last = given_range(buf, comment)
  local options = {}
  if is_in_diff then -- More lines would put the two sides out of step.
    options.virt_text = { { "┃ " .. comment.text:gsub("%s+", " "), "TadkaComment" } }
  else
    local lines = last > first and ("Lines %d-%d: "):format(first, last) or ""
    options.virt_lines = wrapped(lines .. comment.text, "┃ ", "TadkaComment", width)
  end
  vim.api.nvim_buf_set_extmark(buf, namespace, last - 1, 0, options)
end

---If `line` is a window's first, scroll what stands above it into view. Neovim would leave it out.
function M.reveal(win, line)
  vim.api.nvim_win_call(win, function()
    if vim.fn.line("w0") == line and not vim.wo.diff then
      local row = { start_row = line - 1, end_row = line - 1 }
      local room = vim.fn.winheight(0) - (vim.fn.line(".") - line + 1)
      local fill = math.min(vim.api.nvim_win_text_height(win, row).fill, room)
      vim.fn.winrestview({ topfill = math.max(fill, 0) })
    end
  end)
end

---Draw a buffer's signs and comments. During a review, also show each hunk's lines.
function M.draw(buf, is_reviewing)
  local file, comments = changes.file_of(buf), changes.comments_of(buf)
  local has_any = file ~= nil or #comments > 0
  if has_any and drawn[buf] and changes.is_ahead(buf) then
    return -- The old marks have followed the edit, and new line numbers are on their way.
  elseif not (has_any or drawn[buf]) then
    return
  end
  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  drawn[buf] = has_any and {} or nil
  local wins, width = vim.fn.win_findbuf(buf), text_width(buf)
  local is_in_diff = vim.iter(wins):any(function(win)
    return vim.wo[win].diff
  end)
  for _, hunk in ipairs(file and file.hunks or {}) do
    draw_hunk(buf, hunk, is_reviewing and not is_in_diff, width)
  end
  for _, comment in ipairs(comments) do
    draw_comment(buf, comment, is_in_diff, width)
  end
  for _, win in ipairs(wins) do
    M.reveal(win, 1)
  end
  return has_any and changes.watch(buf)
end

return M
