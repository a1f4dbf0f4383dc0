---Tadka in Neovim. See `:help tadka`.
local M = {}

---@param options? tadka.Config
function M.setup(options)
  local config = require("tadka.config")
  for name, value in pairs(options or {}) do
    if type(config[name]) ~= type(value) then
      local wanted = config[name] == nil and "no option" or ("a " .. type(config[name]))
      error(("tadka.setup: `%s` is %s. See :help tadka-setup"):format(name, wanted), 2)
    end
    local problem = name == "review_keys" and require("tadka.review.keys").problem(value)
    if problem then
      error(("tadka.setup: %s. See :help tadka-review-keys"):format(problem), 2)
    end
    config[name] = value
  end
end

---Connect to the daemon, keep it informed of the buffers, and follow the inbox.
function M.connect()
  require("tadka.sync")
  require("tadka.inbox")
  require("tadka.link").connect()
end

---Say how many sessions wait other than the chat's, as in "2 others wait", or return "".
function M.waiting()
  local inbox = package.loaded["tadka.inbox"]
  return inbox and inbox.status() or ""
end

---Return the session's status and the number of others that wait, for a status line. It may be "".
function M.status()
  local session = package.loaded["tadka.session"]
  local own, others = session and session.status() or "", M.waiting()
  return own ~= "" and others ~= "" and own .. " · " .. others or own .. others
end

return M
