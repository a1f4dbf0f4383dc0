---The checks of `:checkhealth tadka`.
local M = {}

function M.check()
  local health, link = vim.health, require("tadka.link")
  local command, missing = require("tadka.program").command()
  health.start("Tadka")
  if vim.fn.has("nvim-0.11") == 0 then
    return health.error("It needs Neovim 0.11 or later.")
  elseif not command then
    return health.error(missing)
  end
  local status, problem
  link.request("daemon/status", vim.empty_dict(), function(found)
    status = found
  end, function(failure)
    problem = failure.message
  end)
  vim.wait(20000, function()
    return (status or problem) ~= nil
  end, 20)
  if not status then
    return health.error(problem or "The daemon does not answer.", "Run `tadka doctor`.")
  end
  health.ok(
    ("Tadka %s, protocol %d, process %d"):format(status.version, status.protocol, status.pid)
  )
  health.info("Its command: " .. command[1])
  health.info(("Buffers that it sees: %d"):format(vim.tbl_count(link.client.attached_buffers)))
  health.info("`tadka doctor` checks the keys, the settings and the sandbox.")
end

return M
