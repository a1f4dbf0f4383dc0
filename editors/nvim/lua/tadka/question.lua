---Answers a question of any session. A proposed file is reviewed, and may be amended, in a diff.
local facts = require("tadka.facts")
local inbox = require("tadka.inbox")
local link = require("tadka.link")
local session = require("tadka.session")
local transcript = require("tadka.transcript")

local M = {}

---An <CR> that comes this soon after another, or after a new question, is a doubled or held key.
local GESTURE_MS = 500
---When a question last appeared, or <CR> was last pressed for one.
local gesture_at = 0
---The diff that is open, if any. `bufs` holds the proposed text, then the present text. `from` is
---the window to go back to. `heading` has the file's real path, and why the question is asked.
---@type {question: table, from: integer, heading: string, proposed: string, bufs: integer[], sent?: boolean}?
local review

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
      return edit_rule(rule or transcript.offered_rule(question))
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
  local short = transcript.one_line(question.title, 100)
  local rest = (" (the %s has all of it)"):format(question.cwd and "inbox" or "chat")
  vim.ui.select(choices, {
    prompt = short == question.title and short or short .. rest,
    format_item = function(choice)
      return transcript.one_line(transcript.label(question, choice, rule_of(choice)), 100)
    end,
  }, on_choice)
end

local function text_of(buf)
  return table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, false), "\n")
end

---Close the diff. An amendment that was not sent is saved in register 0.
local function close_review()
  local closing = review
  review = nil
  if not closing then
    return
  end
  local after, was_in_it = closing.bufs[1], vim.tbl_contains(closing.bufs, vim.fn.bufnr())
  if
    vim.api.nvim_buf_is_valid(after)
    and not closing.sent
    and text_of(after) ~= closing.proposed
  then
    vim.fn.setreg("0", text_of(after), "l")
    link.warn('Your amended text was not used. It is in register "0.')
  end
  for _, buf in ipairs(closing.bufs) do
    pcall(vim.api.nvim_buf_delete, buf, { force = true })
  end
  if was_in_it and vim.api.nvim_win_is_valid(closing.from) then
    vim.api.nvim_set_current_win(closing.from)
  end
end

---Go to the diff's window, or open the diff in a new tab.
local function show_review()
  local after, before = unpack(review.bufs)
  if vim.fn.win_gotoid(vim.fn.win_findbuf(after)[1] or -1) == 1 then
    return
  end
  review.from = vim.api.nvim_get_current_win()
  vim.cmd.stopinsert()
  vim.cmd("tab sbuffer " .. before)
  vim.wo[0][0].winbar = " " .. vim.fn.strtrans(review.heading):gsub("%%", "%%%%") .. "%<"
  vim.cmd.diffthis()
  vim.cmd("vertical rightbelow sbuffer " .. after)
  vim.wo[0][0].winbar = " ga approve  gd deny  go more  (editable)%<"
  vim.cmd.diffthis()
  vim.cmd("silent! normal! gg]c[c")
end

---Create the buffer for one side of the diff.
local function diff_buffer(name, text, path)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(buf, ("tadka://%s/%s"):format(name, vim.fs.basename(path)))
  vim.bo[buf].modeline, vim.bo[buf].bufhidden, vim.bo[buf].undolevels = false, "hide", -1
  vim.api.nvim_buf_set_lines(
    buf,
    0,
    -1,
    false,
    vim.split(text:gsub("\n$", ""), "\n", { plain = true })
  )
  vim.bo[buf].undolevels = vim.go.undolevels
  vim.bo[buf].filetype = vim.filetype.match({ filename = path }) or ""
  return buf
end

---Name a proposed file. One in a worktree goes by its branch, and its path from there.
local function name_of(path, question)
  local own = session.details or {}
  local cwd, branch = question.cwd, question.branch -- Only the inbox's questions have these.
  if not cwd then
    cwd, branch = own.cwd, (own.worktree or {}).branch
  end
  if branch and vim.startswith(path, cwd .. "/") then
    return ("[%s] %s"):format(branch, path:sub(#cwd + 2))
  end
  return vim.fn.fnamemodify(path, ":~:.")
end

local function open_review(question, file)
  close_review()
  local before, after =
    diff_buffer("now", file.before or "", file.path), diff_buffer("proposed", file.after, file.path)
  vim.bo[before].modifiable = false
  local notes = vim.tbl_filter(function(line)
    return line ~= "Path: " .. file.path
  end, facts.note_lines(question))
  local this_review = {
    question = question,
    bufs = { after, before },
    heading = table.concat({ name_of(file.path, question), unpack(notes) }, "  "),
    proposed = text_of(after),
  }
  review = this_review
  show_review()

  -- Approval is a key, not `:write`, which `:wall`, 'autowrite' or a plugin might do unasked.
  local function approve(answer, failed)
    if this_review.sent then
      return
    end
    local text = text_of(after)
    local ending = (file.after:match("\n$") and text ~= "") and "\n" or ""
    this_review.sent = true
    answer.content = text ~= this_review.proposed and text .. ending or nil
    M.answer(question, answer, function()
      this_review.sent = false
      return failed and failed()
    end)
  end
  vim.api.nvim_create_autocmd("BufWinLeave", {
    buffer = after,
    callback = vim.schedule_wrap(function()
      for _, win in ipairs(vim.api.nvim_buf_is_valid(before) and vim.fn.win_findbuf(before) or {}) do
        pcall(vim.api.nvim_win_close, win, true)
      end
    end),
  })
  for _, buf in ipairs(this_review.bufs) do
    vim.keymap.set("n", "ga", function()
      approve({ option = "once" })
    end, { buffer = buf, desc = "Approve the change" })
    vim.keymap.set("n", "gd", function()
      answer_in_words(question, "Why not? ", "deny")
    end, { buffer = buf, desc = "Deny the change" })
    vim.keymap.set("n", "go", function()
      choose(question, approve)
    end, { buffer = buf, desc = "Choose an answer" })
  end
end

---Show a question: as a diff if it proposes a file, or else as a list of options.
function M.open(question)
  if
    review
    and review.question.questionId == question.questionId
    and vim.api.nvim_buf_is_loaded(review.bufs[1])
  then
    return show_review()
  elseif not facts.proposes_file(question) then
    vim.cmd.redraw()
    return choose(question)
  end
  local ids = { sessionId = question.sessionId, questionId = question.questionId }
  link.request("session/proposal", ids, function(file)
    open_review(question, file)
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

vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("tadka.question", {}),
  pattern = "TadkaStatus",
  nested = true, -- The inbox and the board redraw when their tab is entered again.
  callback = function()
    if review and not inbox.is_open(review.question) then
      close_review()
    end
  end,
})

return M
