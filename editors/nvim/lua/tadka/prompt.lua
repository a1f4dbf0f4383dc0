---Sending what the user typed: a prompt, a command, or the answer to the agent's question.
local config = require("tadka.config")
local link = require("tadka.link")
local session = require("tadka.session")
local transcript = require("tadka.transcript")

local M = {
  ---What goes with the next prompt.
  attachments = {},
}

local NOT_FOUND = 1001

function M.file_of(buf)
  local name = vim.api.nvim_buf_get_name(buf)
  return vim.bo[buf].buftype == "" and vim.startswith(name, "/") and name or nil
end

---The window that the user works in, also while the chat has the focus.
function M.code_window()
  local wins = { vim.api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
  for _, win in ipairs(vim.list_extend(wins, vim.api.nvim_tabpage_list_wins(0))) do
    if win ~= 0 and M.file_of(vim.api.nvim_win_get_buf(win)) then
      return win
    end
  end
end

local function viewing()
  local win = config.share_cursor and M.code_window()
  if win then
    return { path = M.file_of(vim.api.nvim_win_get_buf(win)), startLine = vim.fn.line(".", win) }
  end
end

---The stock picker blocks, so the text has to be on the screen before it opens.
local function confirm(result)
  local chat = require("tadka.chat")
  chat.open()
  chat.show_end()
  vim.cmd.redraw()
  local prompt = transcript.one_line(result.text, 120) .. " Go ahead?"
  vim.ui.select({ "No", "Yes" }, { prompt = prompt }, function(choice)
    if choice == "Yes" then
      return M.send(result.confirm)
    end
    transcript.note("Nothing was done.")
  end)
end

local function run_command(line, params, failed, as_prompt)
  if line == "/help" then
    return session.call("command/list", nil, transcript.help, failed)
  end
  local name = line:gsub("^!", "/shell ")
  session.call("command/run", vim.tbl_extend("force", params, { name = name }), function(result)
    local function show()
      if result.text ~= "" and not vim.startswith(name, "/shell ") then
        transcript.command(line, result.text)
      end
    end
    if result.sessionId then
      return session.open(result.sessionId, show)
    end
    show()
    return result.confirm and confirm(result)
  end, function(problem)
    -- "/tmp is full" is a prompt.
    local is_path = problem.code == NOT_FOUND and vim.uv.fs_stat(line:match("%S+"))
    if is_path then
      return as_prompt()
    end
    failed(problem)
  end)
end

---@param options? {queue?: boolean, attachments?: table[], answers?: boolean, put_back?: fun()}
function M.send(text, options)
  options = options or {}
  local is_command = text:match("^!") or text:match("^/%w[%w_.-]*$") or text:match("^/%w[%w_.-]*%s")
  local question = session.question()
  local is_words = not is_command or (text:sub(1, 1) == "/" and vim.uv.fs_stat(text:match("%S+")))
  if question and question.kind == "ask" and options.answers and is_words then
    return require("tadka.question").answer(question, { text = text }, options.put_back)
  end
  local held = is_command and {} or M.attachments
  M.attachments = is_command and M.attachments or {}
  local params = {
    delivery = options.queue and "queue" or "steer",
    promptId = ("nvim-%d-%d"):format(vim.uv.os_getpid(), vim.uv.hrtime()),
    attachments = vim.list_extend(vim.list_slice(held), options.attachments or {}),
    typed = text:find("@", 1, true) and text or nil,
  }
  params.viewing = #params.attachments == 0 and viewing() or nil
  local function failed(problem)
    vim.list_extend(M.attachments, held)
    link.warn(problem.message)
    return options.put_back and options.put_back()
  end
  local function prompt()
    params.text = text
    session.call("session/prompt", params, nil, function(problem)
      if problem.lost then -- With its id, it can't start twice.
        return session.call("session/prompt", params, nil, failed)
      end
      failed(problem)
    end)
  end
  session.ensure(function()
    if is_command then
      return run_command(text, params, failed, prompt)
    end
    prompt()
  end, failed)
end

return M
