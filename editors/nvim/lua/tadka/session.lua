---The session that the chat shows: opens it, follows its events, and sends it requests.
local config = require("tadka.config")
local history = require("tadka.history")
local link = require("tadka.link")
local transcript = require("tadka.transcript")

local M = {
  ---The latest result of `session/get`, or nil while there is no session.
  details = nil,
  ---Why the last run failed, if it did.
  last_error = nil,
  ---The functions to call with the old and the new `details` when the user changes session.
  on_moved = {},
}

---The `seq` of the last event that was drawn.
local cursor = 0
---The session's last `seq` when it was opened. Only later events are news.
local seq_at_open = 0
local refreshing = false
---While a session is being created, the callbacks that wait for it.
local creating

---Send a request about this session. The callbacks are those of `link.request`.
function M.call(method, params, done, failed)
  params = vim.tbl_extend("force", params or {}, { sessionId = M.details.sessionId })
  link.request(method, params, done, failed)
end

---Fetch the session's details soon, once for a whole burst of events.
local function refresh()
  if refreshing then
    return
  end
  refreshing = true
  vim.defer_fn(function()
    refreshing = false
    if M.details and link.client then
      M.call("session/get", nil, function(details)
        if M.details and details.sessionId == M.details.sessionId then
          M.details = details
          link.announce_status()
        end
      end, function() end) -- The next connection asks again.
    end
  end, 30)
end

---Detach from the session, and clear the chat.
local function close()
  if M.details and link.client then
    M.call("session/detach", nil, nil, function() end)
  end
  M.details, M.last_error = nil, nil
  history.clear()
  transcript.clear()
end

---Go from this session to another one, or to none.
local function move_to(details)
  local left = M.details
  close()
  M.details = details
  for _, action in ipairs(M.on_moved) do
    action(left, details)
  end
  link.announce_status()
end

---Give up a session that can't be shown any more. The draft stays in the input.
local function lose()
  close()
  link.announce_status()
end

---Follow the session from the cursor. `done` is called after the stored events are drawn.
local function attach(done, failed)
  local function attached()
    refresh()
    return done and done()
  end
  M.call("session/attach", { after = cursor }, attached, function(problem)
    if problem.lost then -- The next connection attaches again.
      return attached()
    end
    lose()
    if failed then
      return failed(problem)
    end
    link.warn(problem.message)
  end)
end

---Leave the session, so that the next prompt starts a new one.
function M.leave()
  move_to(nil)
end

---Show another session in the chat, with its latest events.
function M.open(session_id, done, failed)
  link.request("session/get", { sessionId = session_id }, function(details)
    seq_at_open, cursor = details.lastSeq, math.max(details.lastSeq - history.PAGE, 0)
    move_to(details)
    transcript.begin(details)
    local follow_scrolling = cursor > 0 and history.begin(details, cursor + 1)
    attach(function()
      if follow_scrolling then
        follow_scrolling()
      end
      return done and done()
    end, failed)
  end, failed)
end

---Return the params of `session/new` for the current folder, with `more` added.
function M.new_params(more)
  local own = { cwd = vim.fn.getcwd(), needsModel = false }
  return vim.tbl_extend("force", config.session, own, more or {})
end

---Call `done` once there is a session. One is created only on demand, so none is left empty.
function M.ensure(done, failed)
  if M.details then
    return done()
  elseif creating then
    return table.insert(creating, { done = done, failed = failed })
  end
  creating = { { done = done, failed = failed } }
  local function settle(problem)
    local waiting = creating
    creating = nil
    for _, each in ipairs(waiting) do
      if not problem then
        each.done()
      elseif each.failed then
        each.failed(problem)
      else
        link.warn(problem.message)
      end
    end
  end
  link.request("session/new", M.new_params(), function(created)
    M.open(created.sessionId, settle, settle)
  end, settle)
end

---Return the first open question, if there is one.
function M.question()
  return M.details and M.details.questions[1]
end

function M.status()
  local details = M.details
  if not details then
    return ""
  end
  local cost, model = details.usage.cost, details.model ~= "" and details.model or "no model"
  local parts = { link.trouble or details.status, details.mode, model }
  if cost and cost > 0 then
    parts[4] = cost < 0.01 and "<$0.01" or ("$%.2f"):format(cost)
  end
  if details.worktree then
    table.insert(parts, 2, details.worktree.branch)
  end
  return table.concat(parts, " · ")
end

link.handlers["session/event"] = function(event)
  local id = M.details and M.details.sessionId
  local is_stored = event.seq and event.sessionId == id
  if (event.rootSessionId or event.sessionId) ~= id or (is_stored and event.seq <= cursor) then
    return
  end
  transcript.draw_event(event, M.details.cwd)
  cursor = is_stored and event.seq or cursor
  if is_stored and (event.type == "runStarted" or event.type == "runFinished") then
    M.last_error = event.error
  end
  if event.seq and (not is_stored or event.seq > seq_at_open) then
    refresh()
    if event.type == "toolFinished" and (event.tool == "bash" or event.tool == "job_input") then
      require("tadka.sync").reload_all()
    end
    vim.api.nvim_exec_autocmds("User", { pattern = "TadkaEvent", data = event, modeline = false })
  end
end

table.insert(link.on_changed, function(info)
  if info.deleted and M.details and info.sessionId == M.details.sessionId then
    lose()
    link.warn("The session was deleted.")
  end
end)

table.insert(link.on_ready, function()
  return M.details and attach()
end)

return M
