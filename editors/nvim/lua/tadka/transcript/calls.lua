---Draws each tool call and job as a row, with its result under it.
---
---Earlier events are loaded later, so a call's start may be drawn after its end.
local markdown = require("tadka.markdown")
local page = require("tadka.page")

local M = {
  ---The function that draws each type of event.
  on = {},
}

---The tools whose calls are drawn only if they fail.
local QUIET_TOOLS = { ask = true, present_plan = true, task_create = true, task_update = true }
local MAX_LIVE_OUTPUT = 2000
---A result of one line is folded only if it has more bytes than this.
local MAX_UNFOLDED = 300
local RUNNING = { mark = "○", highlight = "DiagnosticInfo" }
local DONE = { mark = "●", highlight = "DiagnosticOk" }
local FAILED = { mark = "✗", highlight = "DiagnosticError" }
local ENDED = { mark = "●", highlight = "Comment" }
---The calls of which only the start, or only the end, has been drawn.
local calls = {}

function M.clear()
  calls = {}
end

---Draw a call as it now stands. A result of several lines is folded under its row.
local function draw(call)
  local title = markdown.literal(markdown.one_line(call.title or call.name, 120))
  local text, result =
    ("%s%s %s"):format(call.indent, call.state.mark, title), vim.trim(call.output)
  local folded = result:find("\n") ~= nil or #result > MAX_UNFOLDED
  if folded then
    text = text .. "\n" .. markdown.fenced(call.output, call.language)
  elseif result ~= "" then
    text = ("%s\n%s  %s"):format(text, call.indent, markdown.literal(result))
  end
  local style =
    { highlight = call.state.highlight, rest = not folded and "Comment", folded = folded }
  call.block = call.block and page.set(call.block, text, style) or page.add("call", text, style)
end

local function key_of(event)
  return event.sessionId .. (event.jobId or event.callId)
end

---Find or start the record of the event's call or job.
local function call_of(event)
  local key = key_of(event)
  local is_nested = event.rootSessionId or key:find(".", #event.sessionId, true)
  calls[key] = calls[key] or { state = RUNNING, output = "", indent = is_nested and "  " or "" }
  return calls[key]
end

local function start(event, title)
  local call = call_of(event)
  call.title = title
  draw(call)
end

local function finish(event, state, output, language)
  local call = call_of(event)
  call.name = event.title or event.tool or event.jobId
  call.state, call.output, call.language = state, output, language
  draw(call)
  if call.title then
    calls[key_of(event)] = nil
  end
end

---Name a call after its question, in case it is denied and so never starts.
function M.name_after(question)
  if question.callId and not question.childSessionId then
    call_of(question).title = question.title
  end
end

---Draw a `delta` of a call's output.
function M.stream(event)
  local call = calls[key_of(event)]
  if call then
    call.output = ((event.offset > 0 and call.output or "") .. event.text):sub(-MAX_LIVE_OUTPUT)
    draw(call)
  end
end

function M.on.toolStarted(event)
  if not QUIET_TOOLS[event.tool] then
    start(event, event.title)
  end
end

function M.on.toolFinished(event)
  if event.isError then
    finish(event, FAILED, markdown.text_of(event.content))
  elseif not QUIET_TOOLS[event.tool] then
    finish(event, DONE, event.diff or markdown.text_of(event.content), event.diff and "diff")
  end
end

function M.on.jobStarted(event)
  if event.byUser then
    start(event, "! " .. event.title)
  end
end

function M.on.jobFinished(event)
  finish(event, ENDED, event.output .. "[" .. event.ending .. "]")
end

return M
