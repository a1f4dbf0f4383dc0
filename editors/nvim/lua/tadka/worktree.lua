---Starts sessions in git worktrees, and opens their folders.
local chat = require("tadka.chat")
local link = require("tadka.link")
local session = require("tadka.session")
local transcript = require("tadka.transcript")

local M = {}

---The last task that could not be started. It is offered again.
local unsent

---Move the chat to a new session in a worktree. Without a name, the daemon picks one.
function M.start_session(name)
  link.request("session/new", session.new_params({ worktree = name or true }), function(created)
    session.open(created.sessionId, function()
      for _, note in ipairs(created.notes or {}) do
        transcript.note(note, "DiagnosticWarn")
      end
    end)
    chat.focus()
  end)
end

---Ask for a task, and start it in a new worktree. The chat stays with its session.
function M.start_task()
  vim.ui.input({ prompt = "Task for a new worktree: ", default = unsent }, function(text)
    if vim.trim(text or "") == "" then
      return
    end
    unsent = text
    local params = session.new_params({ worktree = true, attach = false })
    link.request("session/new", params, function(created)
      local prompt = { sessionId = created.sessionId, text = text, typed = text }
      link.request("session/prompt", prompt, function()
        unsent = nil
        return created.notes and link.warn(table.concat(created.notes, " "))
      end)
    end)
  end)
end

---Open a session's folder in a new tab, as that tab's own current folder.
function M.open_folder(info)
  if vim.fn.isdirectory(info.cwd) == 0 then
    return link.warn(info.cwd .. " is gone. A worktree comes back with its session's next prompt.")
  end
  vim.cmd.tabnew(vim.fn.fnameescape(info.cwd))
  vim.cmd.tcd(vim.fn.fnameescape(info.cwd))
end

return M
