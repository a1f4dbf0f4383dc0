---The prompt that is being written, with its attachments. Each session has its own.
local attachment = require("tadka.attachment")
local link = require("tadka.link")
local session = require("tadka.session")

local M = {}

---@class tadka.Draft
---@field lines string[] Its text, while another draft is in the input.
---@field attachments tadka.Attachment[]
---@field question_id? string The question that was last open in its session.
---@field is_older? boolean Whether it was begun before that question.
local current = { lines = {}, attachments = {} }
---The other drafts, by session id. That of the session which is yet to be created is under "".
local stored = {}
local buf

---Return the input's buffer, and create it if need be.
function M.buffer()
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    buf = vim.api.nvim_create_buf(false, true)
    pcall(vim.api.nvim_buf_set_name, buf, "tadka://input")
    vim.bo[buf].filetype = "tadka-input"
  end
  return buf
end

local function get_lines()
  return vim.api.nvim_buf_get_lines(M.buffer(), 0, -1, false)
end

local function set_lines(lines)
  vim.api.nvim_buf_set_lines(M.buffer(), 0, -1, false, lines)
end

function M.text()
  return vim.trim(table.concat(get_lines(), "\n"))
end

---Return whether the text may answer the open question. It may not if it was begun before that.
function M.can_answer()
  current.is_older = current.is_older and M.text() ~= ""
  return not current.is_older
end

---Empty the input. Return a function that puts the text back, in the same session's draft.
function M.take_text()
  local draft, taken = current, get_lines()
  set_lines({})
  draft.is_older = false
  return function()
    if draft ~= current then
      draft.lines = vim.list_extend(taken, draft.lines)
    else
      set_lines(vim.list_extend(taken, M.text() ~= "" and get_lines() or {}))
    end
  end
end

---Return the attachments whose lines are still there.
function M.attachments()
  return vim.tbl_filter(function(each)
    return not each.is_dropped
  end, current.attachments)
end

local function attach_to(draft, added)
  table.insert(draft.attachments, added)
  attachment.follow(added, link.announce_status)
end

function M.attach(added)
  attach_to(current, added)
end

---Remove the attachments. Return them, and a function that puts them back.
function M.take_attachments()
  local draft, taken = current, M.attachments()
  local copies = vim.deepcopy(taken)
  draft.attachments = {}
  for _, each in ipairs(taken) do
    each.is_dropped = true
  end
  return taken,
    function()
      for _, each in ipairs(copies) do
        attach_to(draft, each)
      end
    end
end

table.insert(session.on_moved, function(from, to)
  if not from and (not to or (to.title == "" and not stored[to.sessionId])) then
    return -- The session that the draft was meant for has been created.
  end
  current.lines, stored[from and from.sessionId or ""] = get_lines(), current
  local key = to and to.sessionId or ""
  current, stored[key] = stored[key] or { lines = {}, attachments = {} }, nil
  -- With no undo levels for this change, `u` can't bring back the other session's text.
  local levels = vim.bo[buf].undolevels
  vim.bo[buf].undolevels = -1
  set_lines(current.lines)
  vim.bo[buf].undolevels = levels
end)

vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("tadka.draft", {}),
  pattern = "TadkaStatus",
  callback = function()
    local id = (session.question() or {}).questionId
    if id ~= current.question_id then
      current.question_id, current.is_older = id, M.text() ~= ""
      require("tadka.question").guard_enter()
    end
  end,
})

return M
