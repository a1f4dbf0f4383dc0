---Draws a session's events as Markdown.
local config = require("tadka.config")
local facts = require("tadka.facts")
local page = require("tadka.page")

local M = {}

---The tools whose calls are drawn only if they fail.
local QUIET_TOOLS = { ask = true, present_plan = true, task_create = true, task_update = true }
local DIM = { highlight = "Comment" }
local MAX_LIVE_OUTPUT = 2000
local TASK_MARKS = { pending = "☐", in_progress = "▶", completed = "☑", cancelled = "☒" }
---What is drawn and may still change. `tasks` also holds the lines of progress.
local drafts, calls, questions, tasks = {}, {}, {}, {}

local function longest_ticks(text)
  local longest = 0
  for ticks in text:gmatch("`+") do
    longest = math.max(longest, #ticks)
  end
  return longest
end

---Put text in a code block whose fence is longer than any run of backticks in it.
local function fenced(text, language)
  local fence = ("`"):rep(math.max(3, longest_ticks(text) + 1))
  return ("%s%s\n%s\n%s"):format(fence, language or "", text:gsub("\n$", ""), fence)
end

---Collapse all whitespace, and cut the text to `width` characters.
function M.one_line(text, width)
  local line = text:sub(1, width * 4):gsub("%s+", " ")
  return vim.fn.strchars(line) > width and vim.fn.strcharpart(line, 0, width - 1) .. "…" or line
end

---Make text an inline code span, so that no `*` or `_` in it is hidden as markup.
local function literal(text)
  local ticks = ("`"):rep(longest_ticks(text) + 1)
  local pad = #ticks > 1 and " " or ""
  return ticks .. pad .. text .. pad .. ticks
end

M.literal = literal

---Join the text of the blocks of one kind, without attached files.
local function text_of(blocks, kind)
  local parts = {}
  for _, block in ipairs(blocks) do
    if block.type == (kind or "text") and not block.source then
      parts[#parts + 1] = block.text
    end
  end
  return table.concat(parts)
end

function M.note(text, highlight)
  page.add("note", text, { highlight = highlight or "Comment" })
end

---Draw a table under a heading. The chat wraps its lines, so `<CR>` shows it in a wider window.
local function draw_table(heading, text)
  local is_too_wide = vim.iter(vim.gsplit(text, "\n")):any(function(line)
    return vim.api.nvim_strwidth(line) > vim.o.columns * config.width
  end)
  local hint = is_too_wide and "\n`<CR>` on it shows it unwrapped." or ""
  page.add("command", heading .. fenced(text) .. hint).table = text
end

---Draw a slash command, and its result.
function M.command(line, result)
  local heading = literal(M.one_line(line, 200)) .. "\n"
  if result.isTable then
    return draw_table(heading, result.text)
  end
  local is_diff = line == "/diff" or line:match("^/merge.* diff$")
  page.add("command", heading .. fenced(result.text, is_diff and "diff" or ""))
end

---Start a session's transcript. There, `gf` finds the session's files, not the current folder's.
function M.begin(details)
  vim.bo[page.buffer()].path = vim.fn.escape(details.cwd, " ,")
  if details.worktree then
    local branch = literal(details.worktree.branch)
    M.note(("In a worktree, on %s. `:Tadka folder` opens it."):format(branch))
  end
end

function M.help(found)
  local lines = { literal("/help") }
  for _, each in ipairs(found.commands) do
    lines[#lines + 1] = ("- %s %s"):format(literal(each.usage), each.description)
  end
  lines[#lines + 1] = "\n`:help tadka` has the keys and the `:Tadka` commands."
  page.add("command", table.concat(lines, "\n"))
end

function M.clear()
  drafts, calls, questions, tasks = {}, {}, {}, {}
  page.clear()
end

---Draw a tool call or a job as one line, with `body` folded under it.
local function draw_call(call, mark, highlight, body, language)
  local head = ("%s%s %s"):format(call.indent, mark, literal(M.one_line(call.title, 120)))
  local text = body and body ~= "" and head .. "\n" .. fenced(body, language) or head
  local style = { highlight = highlight, folded = true }
  call.block = call.block and page.set(call.block, text, style) or page.add("call", text, style)
end

---Find or start the record of the event's call or job. Return it and its key in `calls`.
local function call_of(event, title)
  local key = event.sessionId .. (event.jobId or event.callId)
  local is_nested = event.rootSessionId or key:find(".", #event.sessionId, true)
  calls[key] = calls[key] or { title = title, output = "", indent = is_nested and "  " or "" }
  return calls[key], key
end

---Draw the reply's text or thinking. Thinking stays unfolded until it is whole.
local function draw_reply(kind, text, is_whole)
  local style = kind == "thinking" and { highlight = "Comment", folded = is_whole } or nil
  text = kind == "thinking" and "Thinking\n" .. text or text
  drafts[kind] = drafts[kind] and page.set(drafts[kind], text, style) or page.add(kind, text, style)
end

---The function that draws each type of event.
local on = {}

function on.delta(event)
  if event.callId then
    local call = calls[event.sessionId .. event.callId]
    if call then
      call.output = ((event.offset > 0 and call.output or "") .. event.text):sub(-MAX_LIVE_OUTPUT)
      draw_call(call, "○", "DiagnosticInfo", call.output)
    end
  elseif event.rootSessionId then
    return
  elseif event.offset > 0 and drafts[event.kind] then
    page.append(drafts[event.kind], event.text)
  else
    draw_reply(event.kind, event.text)
  end
end

function on.message(event)
  local message = event.message
  if message.role == "user" then
    local lines = { "## You", text_of(message.content) }
    for _, block in ipairs(message.content) do
      local name = block.source or (block.type == "image" and "an image")
      if name then
        lines[#lines + 1] = "with " .. literal(name)
      end
    end
    page.add("prompt", table.concat(lines, "\n"))
  elseif message.role == "assistant" then
    for _, kind in ipairs({ "thinking", "text" }) do
      local text = vim.trim(text_of(message.content, kind))
      local _, fences = ("\n" .. text):gsub("\n *```", "")
      if text ~= "" then
        draw_reply(kind, fences % 2 == 1 and text .. "\n```" or text, true)
      end
    end
    drafts = {}
  end
end

function on.toolStarted(event)
  if not QUIET_TOOLS[event.tool] then
    local call = call_of(event, event.title)
    draw_call(call, "○", "DiagnosticInfo")
  end
end

function on.toolFinished(event)
  local call, key = call_of(event, event.tool)
  calls[key] = nil
  if event.isError then
    draw_call(call, "✗", "DiagnosticError", text_of(event.content))
  elseif not QUIET_TOOLS[event.tool] then
    draw_call(
      call,
      "●",
      "DiagnosticOk",
      event.diff or text_of(event.content),
      event.diff and "diff"
    )
  end
end

function on.jobStarted(event)
  if event.byUser then
    draw_call(call_of(event, "! " .. event.title), "○", "DiagnosticInfo")
  end
end

function on.jobFinished(event)
  local call, key = call_of(event, event.jobId)
  calls[key] = nil
  draw_call(call, "●", "Comment", event.output .. "[" .. event.ending .. "]")
end

---Return the rules that a standing approval would add, as its label and an answer have them.
function M.offered_rule(question)
  return table.concat(question.rules or { question.rule }, ", ")
end

---Return an option's label, with the user's `rule`, if any, in place of the offered one.
function M.label(question, option, rule)
  local first, last = option.label:find(M.offered_rule(question), 1, true)
  if not (rule and first) then
    return option.label
  end
  return option.label:sub(1, first - 1) .. rule .. option.label:sub(last + 1)
end

---Return all that there is to show of a question, whose session's folder is `cwd`.
function M.question_text(event, cwd)
  local command, title = facts.command(event), event.title
  if title == "bash " .. command then
    title = "Run this command?"
  elseif event.kind == "permission" then
    title = literal(M.one_line(title, 300))
  end
  local lines = { ("? %s%s"):format(event.agent and event.agent .. " asks: " or "", title) }
  local function add_fenced(text, language)
    lines[#lines + 1] = text ~= "" and fenced(text, language) or nil
  end
  add_fenced(command, "sh")
  add_fenced(table.concat(facts.argument_lines(event), "\n"))
  add_fenced((event.diff or ""):gsub("^%-%-%- .-\n.-\n", "", 1), "diff")
  if event.kind == "plan" then
    lines[#lines + 1] = event.text
  else
    add_fenced(event.text or "")
  end
  add_fenced(table.concat(facts.note_lines(event, cwd), "\n"))
  return table.concat(lines, "\n")
end

function on.question(event, cwd)
  local body = M.question_text(event, cwd)
  local hint = facts.proposes_file(event) and "opens the diff" or "answers"
  local block = page.add("call", ("%s\n`<CR>` %s."):format(body, hint), {
    highlight = "DiagnosticWarn",
  })
  questions[event.questionId] = { event = event, block = block, body = body }
  if event.callId and not event.childSessionId then
    call_of(event, event.title)
  end
end

function on.answered(event)
  local asked = questions[event.questionId]
  questions[event.questionId] = nil
  if asked then
    local words = {}
    for _, option in ipairs(asked.event.options) do
      if option.id == event.option then
        words[#words + 1] = M.label(asked.event, option, event.rule)
      end
    end
    if event.text and event.text ~= "" then
      words[#words + 1] = event.text
    end
    if event.content then
      words[#words + 1] = "as amended"
    end
    local head = ("%s → %s"):format(M.one_line(asked.event.title, 60), table.concat(words, ", "))
    head = event.withdrawn and head .. "Withdrawn" or head
    local text = ("? %s\n%s"):format(literal(M.one_line(head, 200)), asked.body)
    page.set(asked.block, text, { highlight = "Comment", folded = true })
  end
end

function on.task(event)
  local text = ("%s %s"):format(TASK_MARKS[event.status] or "☐", M.one_line(event.subject, 200))
  local block = tasks[event.taskId]
  tasks[event.taskId] = block and page.set(block, text) or page.add("call", text)
end

function on.retry(event)
  for _, block in pairs(drafts) do
    page.set(block, "The reply broke off here.", DIM)
  end
  drafts = {}
  M.note(("Trying again in %.0f s: %s"):format(event.waitSeconds, M.one_line(event.reason, 200)))
end

function on.progress(event)
  local share = event.done and (event.total or 0) > 0 and 100 * event.done / event.total
  local text = M.one_line(event.title, 200) .. (share and (" %d%%"):format(share) or "")
  local block = tasks[event.title]
  tasks[event.title] = block and page.set(block, text, DIM) or page.add("note", text, DIM)
end

function on.checked(event)
  M.note(literal(event.summary), event.passed and "DiagnosticOk" or "DiagnosticWarn")
end

function on.runFinished(event)
  drafts = {}
  if event.error then
    M.note(event.error.message, "DiagnosticError")
  elseif event.status ~= "completed" then
    M.note("Cancelled.")
  elseif event.stoppedBy == "finish" then
    page.add("text", event.outputText)
  end
  if event.check and event.status ~= "completed" then
    M.note("Its last check: " .. literal(event.check.summary))
  end
  if event.changes then
    M.note(literal(event.changes.summary))
  end
end

function on.info(event)
  if event.isTable then
    return draw_table("", event.text)
  end
  M.note(event.text, "DiagnosticWarn")
end

function on.compacted(event)
  M.note(("Compacted %d messages into a summary."):format(event.dropped))
end

function on.rewound(event)
  local what = "files"
  if event.conversation then
    what = event.files and "files and the conversation" or "conversation"
  end
  M.note(("Rewound the %s."):format(what))
end

local SHOWN_OF_SUBAGENTS = { delta = true, toolStarted = true, toolFinished = true, info = true }

---Draw an event of the session whose folder is `cwd`.
function M.draw_event(event, cwd)
  if on[event.type] and (SHOWN_OF_SUBAGENTS[event.type] or not event.rootSessionId) then
    on[event.type](event, cwd)
  end
end

return M
