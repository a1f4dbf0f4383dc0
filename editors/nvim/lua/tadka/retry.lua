---Goes on after a run that failed. If it lacked a model or a key, the user is led to one first.
local link = require("tadka.link")
local session = require("tadka.session")

local M = {}

local SETUP_ERRORS = { "configuration", "authentication" }
local VENDORS = { anthropic = "Anthropic", openai = "OpenAI" }

local function needs_setup()
  return vim.list_contains(SETUP_ERRORS, (session.last_error or {}).kind)
end

local function retry()
  require("tadka.prompt").send("/retry")
  require("tadka.chat").show_end()
end

local function enter_key(provider)
  local _, key = pcall(vim.fn.inputsecret, VENDORS[provider] .. " API key: ")
  vim.cmd.redraw()
  if key:match("^%s*%S+%s*$") then -- CTRL-C gives "Keyboard interrupt".
    link.set_variable(provider:upper() .. "_API_KEY", vim.trim(key))
    retry()
  end
end

local function edit_settings()
  local home = vim.fs.normalize(vim.env.TADKA_HOME or "~/.tadka")
  vim.cmd.stopinsert()
  require("tadka.paths").open({ path = vim.fs.joinpath(home, "settings.json") })
  vim.notify("Tadka: see :help tadka-model. Save, then :Tadka /retry.")
end

---Return the ways to a working model, given the models that the providers list.
local function choices(models)
  local found, own = {}, session.details.provider
  local function add(label, action, ...)
    found[#found + 1] = { label = label, action = action, arguments = { ... } }
  end
  for provider, name in vim.spairs(VENDORS) do
    if own == "" or own == provider then
      add(("Enter an %s API key, kept until Neovim quits"):format(name), enter_key, provider)
    end
  end
  add("Edit settings.json, to name a server or a command that gives the key", edit_settings)
  add("Try again", retry)
  for _, model in ipairs(models) do
    local name = model.provider .. ":" .. model.id
    local cost = model.provider == "local" and ", which is downloaded to run here" or ""
    add("Use " .. name .. cost, session.call, "session/configure", { model = name }, retry)
  end
  return found
end

local function set_up()
  local details = session.details
  local function is_same_session()
    return (session.details or {}).sessionId == details.sessionId
  end
  local function offer(listed)
    if not is_same_session() then
      return
    end
    vim.ui.select(choices(listed.models or {}), {
      prompt = "Set up a model. Your prompt is then sent",
      format_item = function(choice)
        return choice.label
      end,
    }, function(choice)
      return choice and is_same_session() and choice.action(unpack(choice.arguments))
    end)
  end
  link.request("model/list", { cwd = details.cwd }, offer, offer) -- The settings may be broken.
end

---Say what <CR> does in an empty input, if the last run failed.
function M.hint()
  local last_run = (session.details or {}).lastRun
  if last_run == "failed" or last_run == "interrupted" then
    return needs_setup() and "<CR> sets up a model" or "<CR> tries again"
  end
end

---Try again, or offer to set up a model if that is what the run lacked.
function M.run()
  if needs_setup() then
    return set_up()
  end
  retry()
end

return M
