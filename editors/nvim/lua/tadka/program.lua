---Finds the `tadka` command. A Neovim that was started from the desktop has only a short PATH.
local config = require("tadka.config")

local M = {}

---Where uv, pipx and Homebrew put their commands.
local USUAL_FOLDERS =
  { "~/.local/bin", "/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin" }

---Return the option `cmd` with its program's full path, or nil and what to tell the user.
function M.command()
  local name = config.cmd[1]
  local places = { name }
  for _, folder in ipairs(name:find("/") and {} or USUAL_FOLDERS) do
    places[#places + 1] = vim.fs.joinpath(folder, name)
  end
  for _, place in ipairs(places) do
    local path = vim.fn.exepath(vim.startswith(place, "~") and vim.fs.normalize(place) or place)
    if path ~= "" then
      return { path, unpack(config.cmd, 2) }
    end
  end
  return nil,
    ("`%s` is not on PATH. Install Tadka, or set `cmd`: see :help tadka-setup."):format(name)
end

return M
