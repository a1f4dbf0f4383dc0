---`:Tadka` and its actions.
local chat = require("tadka.chat")
local link = require("tadka.link")
local prompt = require("tadka.prompt")
local session = require("tadka.session")
local one_line = require("tadka.transcript").one_line

local M = {}

local MODES = { "default", "accept-edits", "auto", "plan", "bypass" }

---The range's lines, or the whole buffer. One that is no file goes as its text.
local function selection(call)
  local path, first, last = prompt.file_of(0), 1, vim.fn.line("$")
  if call.range > 0 then
    first, last = call.line1, call.line2
  end
  if path then
    local lines = call.range > 0 and { startLine = first, endLine = last } or {}
    return vim.tbl_extend("force", { type = "file", path = path }, lines)
  end
  local text = table.concat(vim.fn.getline(first, last), "\n")
  return {
    type = "text",
    source = "a buffer",
    text = ("\n<attached>\n%s\n</attached>"):format(text),
  }
end

local function pick(items, title, label, chosen)
  vim.ui.select(items, { prompt = title, format_item = label }, function(item)
    return item and chosen(item)
  end)
end

local function configure(change)
  session.ensure(function()
    session.call("session/configure", change)
  end)
end

local actions = { toggle = chat.toggle }

function actions.add(call)
  table.insert(prompt.attachments, selection(call))
  chat.focus()
end

function actions.diagnostics(call)
  local lines = {}
  for _, each in ipairs(vim.diagnostic.get(0)) do
    local is_wanted = call.range == 0 or (each.lnum + 1 >= call.line1 and each.lnum < call.line2)
    lines[#lines + 1] = is_wanted and ("- line %d: %s"):format(each.lnum + 1, each.message) or nil
  end
  if #lines == 0 then
    return link.warn("There are no diagnostics here.")
  end
  local name = vim.fn.expand("%:.")
  chat.open()
  prompt.send(("Fix these problems in %s:\n%s"):format(name, table.concat(lines, "\n")), {
    attachments = { selection(call) },
  })
end

function actions.answer()
  require("tadka.question").open()
end

function actions.cancel()
  if session.details then
    local own = vim.iter(session.details.jobs):find(function(job)
      return job.byUser
    end)
    session.call(
      own and "command/run" or "session/cancel",
      own and { name = "/jobs stop " .. own.jobId }
    )
  end
end

function actions.new()
  session.leave()
  chat.focus()
end

function actions.sessions()
  link.request("session/list", { limit = 200 }, function(found)
    local here, groups = vim.fn.getcwd(), { {}, {}, {}, {} }
    for _, each in ipairs(found.sessions) do
      local group = groups[(each.cwd == here and 1 or 3) + (each.status == "idle" and 1 or 0)]
      group[#group + 1] = each.title ~= "" and each or nil
    end
    local listed = vim.iter(groups):flatten():totable()
    if #listed == 0 then
      return link.warn("There is no session yet.")
    end
    pick(listed, "Session", function(each)
      local folder = each.cwd == here and "" or "  " .. vim.fn.fnamemodify(each.cwd, ":~")
      local when = each.status == "idle" and os.date("%b %d %H:%M", math.floor(each.updatedAt))
        or each.status
      return ("%-12s  %s%s"):format(when, one_line(each.title, 60), folder)
    end, function(each)
      session.open(each.sessionId, chat.open)
    end)
  end)
end

function actions.model()
  link.request("model/list", { cwd = vim.fn.getcwd() }, function(found)
    local names = vim.tbl_map(function(each)
      return each.provider .. ":" .. each.id
    end, found.models)
    if #names == 0 then
      return link.warn("No provider lists its models. Name one: :Tadka /model PROVIDER:ID")
    end
    pick(names, "Model", tostring, function(name)
      configure({ model = name })
    end)
  end)
end

function actions.mode()
  pick(MODES, "Mode", tostring, function(mode)
    configure({ mode = mode })
  end)
end

function M.run(call)
  local text = vim.trim(call.args)
  local near = text:match("^%l%l%l%l+$") and vim.fn.matchfuzzy(vim.tbl_keys(actions), text)[1]
  if actions[text] then
    actions[text](call)
  elseif text:match("^sessions%s+ses_%x+$") then
    session.open(text:match("%S+$"), chat.open)
  elseif text == "" and call.range > 0 then
    actions.add(call)
  elseif text == "" then
    chat.focus()
  elseif near then
    link.warn(("There is no action `%s`. Did you mean `%s`?"):format(text, near))
  else
    local attachments = call.range > 0 and { selection(call) } or nil
    chat.open()
    prompt.send(
      text,
      { queue = call.bang, attachments = attachments, answers = not (call.bang or attachments) }
    )
    chat.show_end()
  end
end

function M.complete(line)
  local typed, found = line:match("Tadka!?%s+(.*)$") or "", nil
  if vim.startswith(typed, "/") then
    require("tadka.complete").commands(typed, function(items)
      found = vim.tbl_map(function(item)
        return item.word
      end, items)
    end)
    vim.wait(3000, function()
      return found ~= nil
    end, 10)
    return found or {}
  end
  found = vim.tbl_filter(function(name)
    return vim.startswith(name, typed)
  end, vim.tbl_keys(actions))
  table.sort(found)
  return found
end

return M
