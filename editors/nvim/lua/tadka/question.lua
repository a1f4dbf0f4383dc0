---Answers a question of any session. A proposed file is reviewed, and may be amended, in a diff.
local facts = require("tadka.facts")
local inbox = require("tadka.inbox")
local link = require("tadka.link")
local markdown = require("tadka.markdown")
local proposal = require("tadka.proposal")
local questions = require("tadka.transcript.questions")

local M = {}

---An <CR> that comes this soon after another, or after a new question, is a doubled or held key.
local GESTURE_MS = 500
---When a question last appeared, or <CR> was last pressed for one.
local gesture_at = 0

function M.answer(question, answer, failed)
  answer.questionId = question.questionId
  link.request(
    "session/answer",
    vim.tbl_extend("force", answer, { sessionId = question.sessionId }),
    nil,
    function(problem)
      link.warn(problem.message)
      return failed and failed()
    end
  )
end

local function answer_in_words(question, prompt, option)
  vim.ui.input({ prompt = prompt }, function(text)
    return text and (option or text ~= "") and M.answer(question, { option = option, text = text })
  end)
end

---Let the user pick one of the question's options. If `approve` is given, it sends any approval.
---`rule` is what the user wrote in place of the offered rule.
local function choose(question, approve, rule)
  local choices = vim.list_slice(question.options)
  if question.kind == "ask" then
    choices[#choices + 1] = { label = "Answer in words", prompt = "Your answer: " }
  elseif (question.callId or question.tool) and choices[#choices].id == "deny" then
    choices[#choices + 1] = { label = "Deny, and say why", prompt = "Why not? ", id = "deny" }
  end
  if question.rule then
    choices[#choices + 1] = { label = "Edit the rule", edits_rule = true }
  end
  local function rule_of(choice)
    return (choice.id == "session" or choice.id == "always") and rule or nil
  end
  local function edit_rule(text)
    vim.ui.input({ prompt = "Rule: ", default = text }, function(typed)
      if typed then
        choose(question, approve, typed ~= "" and typed or nil)
      end
    end)
  end
  local function on_choice(choice)
    if not choice then
      return
    elseif choice.edits_rule then
      return edit_rule(rule or questions.offered_rule(question))
    elseif choice.prompt then
      return answer_in_words(question, choice.prompt, choice.id)
    end
    local answer = { option = choice.id, rule = rule_of(choice) }
    local function failed()
      return answer.rule and inbox.is_open(question) and edit_rule(answer.rule)
    end
    if approve and choice.id ~= "deny" then
      approve(answer, failed)
    else
      M.answer(question, answer, failed)
    end
  end
  if #question.options == 0 then
    return on_choice(choices[1])
  end
  local short = markdown.one_line(question.title, 100)
  local rest = (" (the %s has all of it)"):format(question.cwd and "inbox" or "chat")
  vim.ui.select(choices, {
    prompt = short == question.title and short or short .. rest,
    format_item = function(choice)
      return markdown.one_line(questions.label(question, choice, rule_of(choice)), 100)
    end,
  }, on_choice)
end

local function deny(question)
  answer_in_words(question, "Why not? ", "deny")
end

---Show a question: as a diff if it proposes a file, or else as a list of options.
function M.open(question)
  if proposal.show(question) then
    return
  elseif not facts.proposes_file(question) then
    vim.cmd.redraw()
    return choose(question)
  end
  local ids = { sessionId = question.sessionId, questionId = question.questionId }
  link.request("session/proposal", ids, function(file)
    proposal.open(question, file, { send = M.answer, deny = deny, choose = choose })
  end, function(problem)
    link.warn(problem.message)
    choose(question)
  end)
end

---Have the next <CR> wait for a pause, since the question that it would open has changed.
function M.guard_enter()
  gesture_at = vim.uv.now()
end

---Open a question for <CR>. Most pickers take <CR> as their first answer, so a held key would
---allow one command after another. It can't answer a diff, which therefore opens at once.
function M.open_on_enter(question)
  local is_same_gesture = vim.uv.now() - gesture_at < GESTURE_MS
  M.guard_enter()
  if facts.proposes_file(question) or not is_same_gesture then
    M.open(question)
  end
end

return M
