---Loads a long session's earlier events when the user scrolls to the top of the chat.
local link = require("tadka.link")
local page = require("tadka.page")
local transcript = require("tadka.transcript")

local M = {
  ---How many events are drawn when a session is opened, and with each later step up.
  PAGE = 500,
}

---What is left to load: the session, the first `seq` that is drawn, and the block that says so.
---@type {details: table, before: integer, top: table, is_loading?: boolean}?
local earlier

local function is_in_view(block)
  local wins = vim.fn.win_findbuf(page.buffer())
  if page.blocks()[block.index] ~= block then -- The user has deleted the buffer that had it.
    return false
  end
  return vim.iter(wins):any(function(win)
    return vim.fn.line("w0", win) <= block.row + 1
  end)
end

---Load the next page, if the top of the chat is in view.
local function load_if_wanted()
  local wanted = earlier
  if not wanted or wanted.is_loading or not is_in_view(wanted.top) then
    return
  end
  wanted.is_loading = true
  local params = { sessionId = wanted.details.sessionId, before = wanted.before, limit = M.PAGE }
  link.request("session/history", params, function(found)
    if earlier ~= wanted then
      return
    end
    transcript.draw_earlier(wanted.top, found.events, wanted.details.cwd)
    if found.hasMore then
      wanted.before, wanted.is_loading = found.events[1].seq, false
      return load_if_wanted()
    end
    earlier = nil
    page.set(wanted.top, "The session starts here.", wanted.top.style)
  end, function(problem)
    wanted.is_loading = false
    link.warn(problem.message)
  end)
end

function M.clear()
  earlier = nil
end

---Say that the session has events before `seq`. Return a function to call once the later ones are
---drawn, since the top is in view until then.
function M.begin(details, seq)
  local top = transcript.note("↑ Earlier events load as you scroll up.")
  local begun = { details = details, before = seq, top = top, is_loading = true }
  earlier = begun
  return function()
    begun.is_loading = false
    load_if_wanted()
  end
end

vim.api.nvim_create_autocmd({ "WinScrolled", "CursorMoved" }, {
  group = vim.api.nvim_create_augroup("tadka.history", {}),
  callback = function()
    load_if_wanted()
  end,
})

return M
