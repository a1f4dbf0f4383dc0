---The board: a live row for each session that runs, waits or has just ended.
local chat = require("tadka.chat")
local link = require("tadka.link")
local markdown = require("tadka.markdown")
local scratch = require("tadka.scratch")
local session = require("tadka.session")
local worktree = require("tadka.worktree")

local M = {}

local COLUMNS = { "STATE", "TITLE", "BRANCH", "LINES", "COST", "CHECK", "STEP" }
local POLL_MS = 1000
local list, refresh
local timer = assert(vim.uv.new_timer())

---Return the headings and the rows as aligned lines. A column that is empty is left out.
local function aligned(board)
  local lines = {}
  for _, name in ipairs(COLUMNS) do
    local cells, width = { name }, 0
    for index, row in ipairs(board.sessions) do
      cells[index + 1] = board.cells[row.sessionId][name]
      width = math.max(width, vim.api.nvim_strwidth(cells[index + 1]))
    end
    for index, cell in ipairs(width > 0 and cells or {}) do
      local gap = math.max(width, #name) - vim.api.nvim_strwidth(cell) + 2
      lines[index] = (lines[index] or "") .. cell .. (" "):rep(gap)
    end
  end
  return vim.tbl_map(vim.trim, lines)
end

local function highlight_of(row)
  if row.needsUser then
    return row.state == "waiting" and "DiagnosticWarn" or "DiagnosticError"
  end
  return row.state == "running" and "DiagnosticInfo" or nil
end

local function refresh_if_visible()
  return list:is_visible() and refresh()
end

local function draw(board)
  if not list:is_visible() then
    return
  end
  local lines, was_empty = aligned(board), #list.by_line < 2
  local entries = { lines[1] and { text = lines[1], highlight = "Comment" } }
  for index, row in ipairs(board.sessions) do
    entries[index + 1] =
      { id = row.sessionId, item = row, text = lines[index + 1], highlight = highlight_of(row) }
    if row.state == "running" then -- Its step, lines and cost change with no notification.
      timer:start(POLL_MS, 0, vim.schedule_wrap(refresh_if_visible))
    end
  end
  list:draw(entries, "No session runs, waits or has just ended.")
  if was_empty and #entries > 1 then
    vim.api.nvim_win_set_cursor(vim.fn.bufwinid(list.buf), { 2, 0 })
  end
end

local function answer(row)
  if row.state ~= "waiting" then
    return link.warn("That session has no open question.")
  end
  require("tadka.inbox").open(row.sessionId)
end

local function cancel(row)
  if row.status == "idle" then
    return link.warn("That session is not in a run.")
  end
  local prompt = ("Cancel the run of “%s”?"):format(markdown.one_line(row.title, 80))
  vim.ui.select({ "No", "Yes" }, { prompt = prompt }, function(choice)
    if choice == "Yes" then
      link.request("session/cancel", { sessionId = row.sessionId, runId = row.runId })
    end
  end)
end

local function show_diff(row)
  local name = row.worktree and row.state ~= "merged" and "/merge diff" or "/diff"
  link.request("command/run", { sessionId = row.sessionId, name = name }, function(result)
    scratch.show("diff", result.text, "diff")
  end)
end

local function review(row)
  pcall(vim.cmd.hide) -- The review's list needs the room, unless this is the last window.
  require("tadka.review").open_session(row)
end

---Merge in the chat, which shows the preview, and any run that settles a conflict.
local function merge(row)
  session.open(row.sessionId, function()
    chat.open()
    require("tadka.prompt").send("/merge")
  end)
end

refresh = link.refresher("board/list", draw)
list = require("tadka.list").new("board", {
  on_show = refresh,
  keys = {
    { "<CR>", "open", chat.show_session },
    { "a", "answer", answer },
    { "n", "new task", worktree.start_task, anywhere = true },
    { "r", "review", review },
    { "d", "diff", show_diff },
    { "m", "merge", merge },
    { "c", "cancel", cancel },
    { "o", "folder", worktree.open_folder },
  },
})
table.insert(link.on_changed, refresh_if_visible)
table.insert(link.on_ready, refresh_if_visible)

function M.open()
  list:open()
  link.request("board/list", vim.empty_dict(), draw)
end

return M
