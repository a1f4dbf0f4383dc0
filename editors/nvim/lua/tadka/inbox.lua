---The open questions of every session: follows them, counts them, and lists them to be answered.
local link = require("tadka.link")
local markdown = require("tadka.markdown")
local questions = require("tadka.transcript.questions")
local session = require("tadka.session")

local M = {
  ---The latest result of `inbox/list`, or nil before the first.
  questions = nil,
}

local list
---The question of the last notification, where the cursor goes when the inbox is next opened.
local newest_id

local function is_others(question)
  return question.sessionId ~= (session.details or {}).sessionId
end

---Say how many sessions wait, other than the chat's. Return "" if none does.
function M.status()
  local waiting = {}
  for _, question in ipairs(M.questions or {}) do
    waiting[question.sessionId] = is_others(question) or nil
  end
  local count = vim.tbl_count(waiting)
  return count == 0 and "" or count == 1 and "1 other waits" or count .. " others wait"
end

---Return whether a question of any session is still open.
function M.is_open(question)
  local open = is_others(question) and (M.questions or {}) or session.details.questions
  return vim.iter(open):any(function(each)
    return each.questionId == question.questionId
  end)
end

local function draw()
  local entries = {}
  for _, question in ipairs(M.questions or {}) do
    local where = question.branch or vim.fn.fnamemodify(question.cwd, ":~")
    local whose = markdown.one_line(("%s (%s)"):format(question.sessionTitle, where), 200)
    local body = questions.text(question, question.cwd)
    local text = ("## %s\n%s\n"):format(markdown.literal(whose), body)
    entries[#entries + 1] = { id = question.questionId, item = question, text = text }
  end
  list:draw(entries, "No session waits for an answer.")
end

---Notify the user of the other sessions' questions that are not among `earlier`.
local function announce(earlier)
  local known = {}
  for _, question in ipairs(earlier) do
    known[question.questionId] = true
  end
  local new = vim.tbl_filter(function(question)
    return is_others(question) and not known[question.questionId]
  end, M.questions)
  if #new == 0 then
    return
  end
  newest_id = new[1].questionId
  -- It must fit one line, or Neovim would stop the user with a "Press ENTER".
  local whose = markdown.one_line(new[1].branch or new[1].sessionTitle, 24)
  local more = #new > 1 and (", and %d more"):format(#new - 1) or ""
  vim.notify(("Tadka: “%s” asks%s (:Tadka inbox)"):format(whose, more))
end

local function is_elsewhere(question)
  return question.cwd ~= vim.fn.getcwd()
end

local function update(inbox)
  local earlier = M.questions
  M.questions = inbox.questions
  if list and list:is_visible() and not vim.deep_equal(earlier, M.questions) then
    draw()
    require("tadka.question").guard_enter()
  end
  -- Of the questions that were open before Neovim connected, only this folder's are news.
  announce(earlier or vim.tbl_filter(is_elsewhere, M.questions))
  link.announce_status()
end

---Show every open question, with the cursor on the first one of `session_id`, if that is given.
function M.open(session_id)
  list = list
    or require("tadka.list").new("inbox", {
      is_markdown = true,
      on_show = draw,
      keys = {
        { "<CR>", "answer", require("tadka.question").open_on_enter },
        { "o", "open its session", require("tadka.chat").show_session },
      },
    })
  link.request("inbox/list", vim.empty_dict(), function(inbox)
    update(inbox)
    local wanted = vim.iter(M.questions):find(function(question)
      return question.sessionId == session_id
    end)
    list:open(wanted and wanted.questionId or newest_id)
    newest_id = nil
    require("tadka.question").guard_enter()
  end)
end

local refresh = link.refresher("inbox/list", update)
table.insert(link.on_changed, refresh)
table.insert(link.on_ready, function()
  link.request("session/list", { follow = true, limit = 1 }, refresh, function() end)
end)

return M
