---The one connection to the daemon. After a crash it connects again; after `tadka stop` it waits.
local config = require("tadka.config")

local M = {
  ---@type vim.lsp.Client?
  client = nil,
  ---Why there is no connection, in a word.
  trouble = nil,
  handlers = {},
  ---Called in order whenever a connection is ready.
  on_ready = {},
}

local ATTEMPTS, LOST = 5, "The connection to the daemon was lost. Try again."
local starting, failures = false, 0
local waiting, open = {}, {}
local socket

function M.warn(text)
  vim.notify("Tadka: " .. text, vim.log.levels.WARN)
end

local function without_nulls(value)
  if type(value) == "table" then
    for key, item in pairs(value) do
      value[key] = without_nulls(item)
    end
  end
  if value ~= vim.NIL then
    return value
  end
end

local function changed()
  vim.api.nvim_exec_autocmds("User", { pattern = "TadkaStatus", modeline = false })
end

local function give_up(why)
  local dropped = waiting
  waiting, failures, M.trouble = {}, 0, "offline"
  for _, each in ipairs(dropped) do
    each.done({ message = why })
  end
end

---It starts no daemon, and joins one that another client has started.
local function await_daemon()
  if M.trouble == "stopped" and socket and vim.uv.fs_stat(socket) then
    M.connect()
  elseif M.trouble == "stopped" then
    vim.defer_fn(await_daemon, 250)
  end
end

local function ended()
  local was_ready, unanswered = M.client ~= nil, open
  M.client, starting, open = nil, false, {}
  failures = was_ready and 0 or failures + 1
  if vim.v.exiting ~= vim.NIL then
    return
  end
  if failures >= ATTEMPTS then
    give_up("The daemon does not start. `tadka doctor` says why.")
  elseif M.trouble ~= "stopped" or #waiting > 0 then
    M.trouble = "reconnecting"
    vim.defer_fn(M.connect, 100 * 2 ^ failures)
  else
    await_daemon()
  end
  for request in pairs(unanswered) do -- Neovim never calls these back.
    request.done({ message = LOST, lost = true })
  end
  changed()
end

local function send(request)
  open[request] = true
  M.client:request(request.method, request.params, function(problem, result)
    if open[request] then
      open[request] = nil
      request.done(problem, without_nulls(result))
    end
  end)
end

local function ready(client)
  M.client, M.trouble, starting = client, nil, false
  for _, action in ipairs(M.on_ready) do
    action(client)
  end
  M.request("daemon/status", vim.empty_dict(), function(status)
    socket = status.socket
  end, function() end)
  local queued = waiting
  waiting = {}
  for _, request in ipairs(queued) do
    send(request)
  end
  changed()
end

function M.connect()
  if M.client or starting then
    return
  end
  if vim.fn.executable(config.cmd[1]) == 0 then
    local problem = "`%s` is not on PATH. Install Tadka, or set `cmd`: see :help tadka-setup."
    return give_up(problem:format(config.cmd[1]))
  end
  starting = true
  vim.lsp.start({
    name = "tadka",
    cmd = config.cmd,
    -- Its ranges go wrong in a buffer of blank lines, and the copy would stay wrong.
    flags = { allow_incremental_sync = false },
    init_options = { protocol = 1 },
    -- As most servers have it: Neovim warns when those of one buffer differ.
    capabilities = { general = { positionEncodings = { "utf-16" } } },
    handlers = setmetatable({}, {
      __index = function(_, method)
        return M.handlers[method]
          and function(_, params)
            return M.handlers[method](without_nulls(params))
          end
      end,
    }),
    commands = {
      ["tadka.prompt"] = function(command)
        local request = command.arguments[1]
        require("tadka.chat").open()
        require("tadka.prompt").send(request.text, { attachments = { request.attachment } })
      end,
    },
    on_init = vim.schedule_wrap(ready),
    on_exit = vim.schedule_wrap(ended),
  }, {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
end

---`done` gets the result. A failure is shown, unless there is a `failed` to take it.
function M.request(method, params, done, failed)
  local request = { method = method, params = params }
  function request.done(problem, result)
    if problem and failed then
      failed(problem)
    elseif problem then
      M.warn(problem.message)
    elseif done then
      done(result)
    end
  end
  if M.client then
    return send(request)
  end
  table.insert(waiting, request)
  require("tadka").connect()
end

M.handlers["daemon/stopping"] = function()
  M.trouble = "stopped"
end

return M
