---The chat's two windows: the transcript, and the input under it.
local config = require("tadka.config")
local page = require("tadka.page")
local prompt = require("tadka.prompt")
local session = require("tadka.session")
local transcript = require("tadka.transcript")

local M = {}

local INPUT_ROWS = 4
---The input's buffer.
local input
local last_question_id
---Whether the draft was begun before the open question. Such a draft is never taken as its answer.
local draft_is_older

local function window_of(buf)
  local win = buf and vim.fn.bufwinid(buf) or -1
  return win ~= -1 and win or nil
end

local function draft()
  return vim.trim(table.concat(vim.api.nvim_buf_get_lines(input, 0, -1, false), "\n"))
end

local function set_draft(text)
  vim.api.nvim_buf_set_lines(input, 0, -1, false, vim.split(text, "\n", { plain = true }))
end

local function open_question()
  require("tadka.question").open_on_enter(session.question())
end

---Send the draft, or open the question if there is no draft. With `queue`, don't steer the run.
local function submit(queue)
  local text, question = draft(), session.question()
  if text == "" and question then
    return open_question()
  elseif text == "" and #prompt.attachments == 0 then
    return
  end
  local answers = not (draft_is_older or queue)
  -- A space before a slash makes the text a prompt, so that one space is kept.
  local lead = vim.fn.getbufoneline(input, 1):match("^ /") and " " or ""
  if vim.fn.pumvisible() == 1 then
    vim.fn.complete(vim.fn.col("."), {})
  end
  set_draft("")
  draft_is_older = false
  prompt.send(lead .. text, {
    queue = queue,
    answers = answers,
    put_back = function()
      set_draft(vim.trim(text .. "\n" .. draft()))
    end,
  })
  M.show_end()
end

local function map(buf, modes, key, action, description)
  vim.keymap.set(modes, key, action, { buffer = buf, desc = description })
end

---Create the input's buffer, and set the keys of both chat buffers.
local function make_input()
  input = vim.api.nvim_create_buf(false, true)
  pcall(vim.api.nvim_buf_set_name, input, "tadka://input")
  vim.bo[input].filetype = "tadka-input"
  map(input, { "n", "i" }, "<CR>", function()
    if vim.fn.complete_info({ "selected" }).selected >= 0 then
      return vim.api.nvim_feedkeys(vim.keycode("<C-y>"), "in", false)
    end
    submit()
  end, "Send, or steer the run")
  map(input, { "n", "i" }, "<M-CR>", function()
    submit(true)
  end, "Queue the prompt")
  map(input, "i", "<S-CR>", "<C-j>", "A new line")
  vim.api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, {
    buffer = input,
    callback = function()
      draft_is_older = draft_is_older and draft() ~= ""
      require("tadka.complete").offer()
    end,
  })
  for _, buf in ipairs({ input, page.buffer() }) do
    map(buf, "n", "<C-c>", "<Cmd>Tadka cancel<CR>", "Cancel the run")
    map(buf, "n", "q", M.close, "Hide the chat")
  end
  map(page.buffer(), "n", "i", M.focus, "Write a prompt")
  map(page.buffer(), "n", "<CR>", function()
    local block = page.block_at(vim.fn.line(".")) or {}
    if vim.fn.foldlevel(".") > 0 then
      vim.cmd("normal! za")
    elseif block.table then
      require("tadka.scratch").show("table", block.table)
    elseif session.question() then
      open_question()
    end
  end, "Open a fold or a table, or answer the question")
end

local function set_window_options(win, options)
  local common = {
    number = false,
    relativenumber = false,
    signcolumn = "no",
    statusline = " ",
    fillchars = "fold: ,eob: ",
    spell = false,
  }
  common = vim.tbl_extend("force", common, { wrap = true, linebreak = true, list = false })
  for name, value in pairs(vim.tbl_extend("force", common, options)) do
    vim.wo[win][0][name] = value
  end
end

---Return the text of the transcript's window bar.
function M.title()
  local status = session.status()
  return status ~= "" and status or "Tadka"
end

---Return the text of the input's window bar: attachments, queued prompts and the keys to press.
function M.hint()
  local details, question = session.details, session.question()
  local parts = {}
  for _, each in ipairs(prompt.attachments) do
    local lines = each.startLine and (":%d-%d"):format(each.startLine, each.endLine) or ""
    parts[#parts + 1] = "+" .. (each.source or vim.fs.basename(each.path)) .. lines
  end
  for _, each in ipairs(details and details.queue or {}) do
    parts[#parts + 1] = "↳ " .. transcript.one_line(each.text, 20)
  end
  if question then
    parts[#parts + 1] = question.kind == "ask" and "Type your answer" or "<CR> answers"
  elseif details and details.status ~= "idle" then
    parts[#parts + 1] = "<CR> steers  <M-CR> queues  <C-c> cancels"
  elseif #parts == 0 then
    parts[1] = "<CR> sends  / commands  @ files"
  end
  return table.concat(parts, "  ")
end

function M.show_end()
  local win = window_of(page.buffer())
  if win then
    vim.api.nvim_win_set_cursor(win, { vim.api.nvim_buf_line_count(page.buffer()), 0 })
  end
end

---Open the chat's windows, without moving the focus.
function M.open()
  if not (input and vim.api.nvim_buf_is_loaded(input)) then
    make_input()
  end
  local win = window_of(page.buffer())
  if not win then
    local width = math.floor(vim.o.columns * config.width)
    win = vim.api.nvim_open_win(page.buffer(), false, { split = "right", win = -1, width = width })
    set_window_options(win, {
      winbar = "%#DiagnosticWarn#%( %{v:lua.require'tadka'.waiting()} %)%*"
        .. " %{v:lua.require'tadka.chat'.title()}%<",
      winfixwidth = true,
      conceallevel = 2,
      concealcursor = "nc",
      smoothscroll = true,
      winhighlight = "Folded:Normal",
      foldtext = "",
      foldmethod = "manual",
      foldenable = true,
      foldlevel = 0,
    })
    page.fold_all(win)
    M.show_end()
  end
  if not window_of(input) then
    local below = { split = "below", win = win, height = INPUT_ROWS }
    set_window_options(vim.api.nvim_open_win(input, false, below), {
      winbar = "%#Comment# %{v:lua.require'tadka.chat'.hint()}%<",
      winfixheight = true,
      conceallevel = 0,
      foldenable = false,
    })
  end
end

---Open the chat, and start typing in its input.
function M.focus()
  M.open()
  vim.api.nvim_set_current_win(window_of(input))
  vim.cmd.startinsert({ bang = true })
end

---Show the session of a row or a question in the chat.
function M.show_session(item)
  session.open(item.sessionId, M.open)
end

function M.close()
  for _, buf in pairs({ input, page.buffer() }) do
    if window_of(buf) and #vim.api.nvim_tabpage_list_wins(0) > 1 then
      vim.api.nvim_win_close(window_of(buf), true)
    end
  end
end

function M.toggle()
  if window_of(page.buffer()) then
    return M.close()
  end
  M.focus()
end

local group = vim.api.nvim_create_augroup("tadka.chat", {})
vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "TadkaStatus",
  callback = function()
    local id = (session.question() or {}).questionId
    if id ~= last_question_id then
      last_question_id = id
      require("tadka.question").guard_enter()
      draft_is_older = input and vim.api.nvim_buf_is_loaded(input) and draft() ~= ""
    end
  end,
})
-- Quitting the last of the user's own windows closes the chat too.
vim.api.nvim_create_autocmd("QuitPre", {
  group = group,
  callback = function()
    local others = vim.tbl_filter(function(win)
      local is_ours = vim.bo[vim.api.nvim_win_get_buf(win)].filetype:match("^tadka")
      return not is_ours and vim.api.nvim_win_get_config(win).relative == ""
    end, vim.api.nvim_tabpage_list_wins(0))
    if #others == 1 and others[1] == vim.api.nvim_get_current_win() then
      M.close()
    end
  end,
})
-- While the chat is hidden, a question or the end of a run is shown as a notification.
vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "TadkaEvent",
  callback = function(autocmd)
    local event = autocmd.data
    if window_of(page.buffer()) or event.rootSessionId then
      return
    elseif event.type == "question" then
      vim.notify(("Tadka asks: %s (:Tadka answer)"):format(transcript.one_line(event.title, 40)))
    elseif event.type == "runFinished" then
      local check = event.check and " " .. transcript.one_line(event.check.summary, 36) or ""
      vim.notify("Tadka: the run has ended (" .. event.status .. ")." .. check)
    end
  end,
})

return M
