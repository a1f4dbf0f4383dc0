---The review of what the chat's session has changed. See `:help tadka-changes`.
---
---Signs and comments always show. Between `open` and `close` there are also the hunks' lines, the
---quickfix list and the buffers' keys. Everything is drawn again from `changes` when that changes.
local changes = require("tadka.review.changes")
local compare = require("tadka.review.compare")
local cursor = require("tadka.review.cursor")
local keys = require("tadka.review.keys")
local link = require("tadka.link")
local marks = require("tadka.review.marks")
local quickfix = require("tadka.review.quickfix")
local session = require("tadka.session")
local one_line = require("tadka.markdown").one_line

local M = {}

---The review that is open, if any. `paths` is the set of files that it is limited to.
---@type {paths?: table<string, boolean>}?
local review
local status = ""
local group = vim.api.nvim_create_augroup("tadka.review", {})

---Tell the user in one line, since more would make Neovim wait for a key.
function M.say(text)
  vim.notify(one_line("Tadka: " .. text, math.max(vim.v.echospace, 20)))
end

---Return the hunks of the open review, or else all that wait.
function M.hunks()
  return changes.hunks(review and review.paths)
end

local function title()
  return "Tadka: " .. changes.amount(M.hunks())
end

---Say how much waits, as in "3 hunks, 1 comment", or return "".
function M.status()
  return status
end

---Give the current buffer its keys if it is under review, and take them from those that are not.
---A file keeps them after its last hunk until the user leaves it, for `]c` and for undoing.
local function update_keys()
  local current, list = vim.api.nvim_get_current_buf(), quickfix.window()
  local function is_reviewed(buf)
    if not (review and vim.api.nvim_buf_is_loaded(buf)) then
      return false
    elseif vim.bo[buf].buftype == "quickfix" then
      return list ~= nil and vim.api.nvim_win_get_buf(list) == buf
    end
    return changes.file_of(buf) ~= nil
  end
  for _, buf in ipairs(keys.buffers()) do
    local lingers = review and buf == current and vim.bo.buftype == ""
    if not (lingers or is_reviewed(buf)) then
      keys.remove(buf)
    end
  end
  if is_reviewed(current) then
    keys.add()
  end
  quickfix.set_bar(review and keys.bar())
end

---Bring the screen up to date. The review ends once the daemon says that no hunk is left.
local function redraw(is_unconfirmed)
  local earlier = status
  status = changes.status()
  if review and not is_unconfirmed and #M.hunks() == 0 then
    M.close()
    local unsent = #changes.comments > 0 and " `:Tadka comments send` sends your comments." or ""
    return session.details and M.say("Nothing is left to review." .. unsent)
  elseif review then
    quickfix.update(M.hunks(), title())
  end
  if not is_unconfirmed then -- Or else the left side might be fetched ahead of the keep.
    compare.update()
  end
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1 })) do
    marks.draw(info.bufnr, review ~= nil)
  end
  update_keys()
  return status ~= earlier and link.announce_status()
end

---End the review. The hunks that wait keep their signs.
function M.close()
  review = nil
  compare.close()
  quickfix.close()
  redraw()
  link.announce_status()
end

local function follow_session()
  if changes.is_of_another_session() then
    local was_open = review ~= nil
    review = nil
    changes.follow_session()
    return was_open and M.close()
  end
end

---Return whether there is a session, and say so if not.
function M.has_session()
  follow_session()
  if not session.details then
    link.warn("There is no session to review. `:Tadka sessions` opens one.")
  end
  return session.details ~= nil
end

---Start a review of these paths, or of every file: fill the quickfix list, and go to its first hunk.
---@param paths? string[] Named as the daemon names them.
function M.open(paths)
  return M.has_session()
    and changes.refresh(function()
      local wanted = {}
      for _, path in ipairs(paths or {}) do
        wanted[path] = true
      end
      -- A review of every file also takes in those that change later.
      local is_limited = next(wanted) and #changes.hunks(wanted) < #changes.hunks()
      local hunks = changes.hunks(is_limited and wanted or nil)
      if #hunks == 0 then
        return M.say("Nothing waits for review.")
      end
      review = { paths = is_limited and wanted or nil }
      vim.cmd.stopinsert()
      compare.close()
      quickfix.open(hunks, title())
      redraw() -- The removed lines take room, so they are drawn before the hunk is scrolled to.
      quickfix.go_to(hunks[1])
    end)
end

---Move the chat to the session of a board's row, and review it.
function M.open_session(row)
  session.open(row.sessionId, function()
    M.open()
  end)
end

---Review the latest session of the current folder, whichever client started it.
function M.open_latest()
  link.request("session/list", { cwd = vim.fn.getcwd(), startedHere = true }, function(found)
    local latest = vim.iter(found.sessions):find(function(each)
      return each.title ~= ""
    end)
    if latest and not session.details then
      return M.open_session(latest)
    end
    M.open() -- With no session, it says so.
  end)
end

---Go `count` hunks on, or back if it is negative, from one file into the next.
function M.move(count)
  if vim.wo.diff then
    return vim.cmd(("silent! normal! %d%sc"):format(math.abs(count), count > 0 and "]" or "["))
  end
  return M.has_session() and not cursor.move(M.hunks(), count) and M.say("No more hunks.")
end

changes.on_update = redraw
vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "TadkaStatus",
  nested = true,
  callback = function()
    follow_session()
  end,
})
vim.api.nvim_create_autocmd({ "BufWinEnter", "BufFilePost", "WinResized" }, {
  group = group,
  callback = function(event)
    local wins = event.event == "WinResized" and vim.v.event.windows
    for _, buf in ipairs(wins and vim.tbl_map(vim.fn.winbufnr, wins) or { event.buf }) do
      if status ~= "" and vim.api.nvim_buf_is_loaded(buf) then
        marks.draw(buf, review ~= nil)
      end
    end
  end,
})
-- No event says that a key was mapped, or that another quickfix list is shown.
vim.api.nvim_create_autocmd({ "BufEnter", "SafeState" }, {
  group = group,
  callback = function()
    if review then
      update_keys()
    end
  end,
})
follow_session()

return M
