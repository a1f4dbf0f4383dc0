---The review's own quickfix list, with an entry for each hunk. Other lists are left as they are.
local changes = require("tadka.review.changes")
local marks = require("tadka.review.marks")
local window = require("tadka.window")
local one_line = require("tadka.markdown").one_line

local M = {}

local MAX_ROWS = 8
local list_id, shown_id
---The hunks that the list has, and the entries that were made of them.
local listed, entries = {}, {}

local function get(what)
  return vim.fn.getqflist(vim.tbl_extend("keep", what, { id = list_id }))
end

local function exists()
  return list_id ~= nil and get({}).id == list_id
end

local function is_current()
  return list_id ~= nil and vim.fn.getqflist({ id = 0 }).id == list_id
end

---Return this tab's quickfix window, if it shows the review's list.
function M.window()
  local win = is_current() and vim.fn.getqflist({ winid = 0 }).winid or 0
  return win ~= 0 and win or nil
end

function M.has_focus()
  return M.window() == vim.api.nvim_get_current_win()
end

---While the quickfix window shows the review's list, give it `bar` and one row for each entry.
function M.set_bar(bar)
  local win = vim.fn.getqflist({ winid = 0 }).winid
  bar = is_current() and bar or nil
  if win ~= 0 and vim.w[win].tadka_bar ~= bar then
    vim.w[win].tadka_bar, vim.wo[win][0].winbar = bar, bar or ""
    vim.wo[win][0].wrap = not bar and vim.go.wrap
  end
end

---Return the hunks on these lines of the list.
function M.hunks_at(first, last)
  local ids = {}
  for _, item in ipairs(vim.list_slice(get({ items = 0 }).items, first, last)) do
    ids[item.user_data or ""] = true -- Some plugins let the user delete entries.
  end
  return vim.tbl_filter(function(hunk)
    return ids[hunk.hunkId]
  end, listed)
end

---Word a hunk: its counts, what is special about it, and its first line.
local function describe(hunk, comment)
  local file, parts = hunk.file, {}
  if hunk.added + hunk.removed > 0 then
    parts[1] = ("+%d -%d"):format(hunk.added, hunk.removed)
  end
  if hunk.conflict then
    parts[#parts + 1] = "[conflict]"
  end
  if file.status ~= "modified" and not hunk.note then
    parts[#parts + 1] = "[" .. file.status .. "]"
  end
  local first = hunk.diff:match("\n%+[ \t]*(%S[^\n]*)") or hunk.diff:match("\n%-[ \t]*(%S[^\n]*)")
  parts[#parts + 1] = hunk.note or first and one_line(first, 80)
  parts[#parts + 1] = comment and "┃ " .. one_line(comment.text, 60)
  return table.concat(parts, " ")
end

local function entries_of(hunks)
  local comments, bufs, made = {}, {}, {}
  for _, comment in ipairs(changes.comments) do
    comments[comment.hunkId or ""] = comment
  end
  for _, entry in ipairs(entries) do -- Neovim searches all of its buffers for each name.
    bufs[entry.name] = vim.api.nvim_buf_is_valid(entry.bufnr) and entry.bufnr or nil
  end
  for index, hunk in ipairs(hunks) do
    local name = hunk.file.name
    bufs[name] = bufs[name] or changes.buffer_of(hunk.file)
    made[index] = {
      name = name,
      bufnr = bufs[name],
      module = hunk.file.path,
      lnum = math.max(hunk.start, 1),
      text = describe(hunk, comments[hunk.hunkId]),
      user_data = hunk.hunkId,
    }
  end
  return made
end

---Return where an old entry is among `new` ones. If it has gone, the next one takes its place.
local function index_after(index, new)
  local places = {}
  for place, entry in ipairs(new) do
    places[entry.user_data] = place
  end
  for old = math.max(index, 1), #entries do
    if places[entries[old].user_data] then
      return places[entries[old].user_data]
    end
  end
  return math.max(math.min(index, #new), 1)
end

---Replace the entries, wherever the list is in the stack. The cursor stays on its hunk.
function M.update(hunks, title)
  if not exists() then
    return
  end
  local new, win = entries_of(hunks), M.window()
  if not vim.deep_equal(new, entries) or get({ title = 0 }).title ~= title then
    local view = win and vim.api.nvim_win_call(win, vim.fn.winsaveview)
    local index = index_after(get({ idx = 0 }).idx, new)
    vim.fn.setqflist({}, "r", { id = list_id, items = new, title = title, idx = index })
    if win then
      view.lnum = index_after(view.lnum, new)
      vim.api.nvim_win_call(win, function()
        vim.fn.winrestview(view)
      end)
    end
  end
  listed, entries = hunks, new
end

---Show the list. A new one goes on top of the stack, so that it frees none of the user's.
local function show(rows)
  if not exists() then
    vim.fn.setqflist({}, " ", { nr = "$", items = {} })
    list_id, entries = vim.fn.getqflist({ id = 0 }).id, {}
  elseif not is_current() then
    vim.cmd(("silent %dchistory"):format(get({ nr = 0 }).nr))
  end
  if not M.window() then
    local height = math.min(rows, MAX_ROWS, math.ceil(vim.o.lines / 5))
    vim.cmd(("botright copen %d"):format(height + 1)) -- One row is for its bar.
  end
end

---Fill the list with these hunks, and show it.
function M.open(hunks, title)
  show(#hunks)
  M.update(hunks, title)
end

---Empty the list, and close its window.
function M.close()
  M.set_bar(nil)
  if M.window() then
    pcall(vim.cmd.cclose) -- It may be the last window.
  end
  M.update({}, "Tadka: the review has ended")
end

---Open a hunk's file, with the cursor on the hunk and as much of it in view as fits.
local function edit(hunk)
  local buf = changes.buffer_of(hunk.file)
  window.edit(buf)
  local first, last = marks.range(buf, hunk)
  vim.fn.cursor(first, 1)
  vim.cmd("normal! ^zvzz")
  if vim.fn.line("w$") < last then
    vim.cmd("normal! zt")
  end
  marks.reveal(vim.api.nvim_get_current_win(), first)
end

---Return whether `go_to` last led to this hunk. The list's cursor also lands on others, as the one
---above them is kept.
function M.was_shown(hunk)
  return hunk.hunkId == shown_id
end

---Go to a hunk, and make it the current entry. One with no text to open is shown in the list.
function M.go_to(hunk)
  shown_id = hunk.hunkId
  local has_text = not hunk.file.isBinary and hunk.file.status ~= "deleted"
  if not has_text then
    M.open(listed, exists() and get({ title = 0 }).title or "Tadka")
  end
  for index, each in ipairs(exists() and listed or {}) do
    if each.hunkId == hunk.hunkId then
      vim.fn.setqflist({}, "a", { id = list_id, idx = index })
      if not has_text then
        vim.api.nvim_set_current_win(M.window())
        vim.fn.cursor(index, 1)
      end
    end
  end
  return has_text and edit(hunk)
end

return M
