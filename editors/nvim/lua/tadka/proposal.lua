---Shows a proposed file as a diff, where it may be amended. Each question has a diff of its own.
local facts = require("tadka.facts")
local inbox = require("tadka.inbox")
local link = require("tadka.link")
local session = require("tadka.session")

local M = {}

---@class tadka.Diff
---@field question table
---@field bufs integer[] The proposed text, then the present text.
---@field heading string The file's real path, and why the question is asked.
---@field proposed string The text before any amendment.
---@field from? integer The window to go back to.
---@field sent? boolean Whether an approval was sent.

---The diffs that were opened, by their questions' ids.
---@type table<string, tadka.Diff>
local diffs = {}

local function text_of(buf)
  return table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, false), "\n")
end

---Close the diff. An amendment that was not sent is saved in register 0.
local function close(diff)
  diffs[diff.question.questionId] = nil
  local after, was_in_it = diff.bufs[1], vim.tbl_contains(diff.bufs, vim.fn.bufnr())
  if vim.api.nvim_buf_is_valid(after) and not diff.sent and text_of(after) ~= diff.proposed then
    vim.fn.setreg("0", text_of(after), "l")
    link.warn('Your amended text was not used. It is in register "0.')
  end
  for _, buf in ipairs(diff.bufs) do
    pcall(vim.api.nvim_buf_delete, buf, { force = true })
  end
  if was_in_it and vim.api.nvim_win_is_valid(diff.from) then
    vim.api.nvim_set_current_win(diff.from)
  end
end

---Go to the diff's window, or open the diff in a new tab.
local function show(diff)
  local after, before = unpack(diff.bufs)
  if vim.fn.win_gotoid(vim.fn.win_findbuf(after)[1] or -1) == 1 then
    return
  end
  diff.from = vim.api.nvim_get_current_win()
  vim.cmd.stopinsert()
  vim.cmd("tab sbuffer " .. before)
  vim.wo[0][0].winbar = " " .. vim.fn.strtrans(diff.heading):gsub("%%", "%%%%") .. "%<"
  vim.cmd.diffthis()
  vim.cmd("vertical rightbelow sbuffer " .. after)
  vim.wo[0][0].winbar = " ga approve  gd deny  go more  (editable)%<"
  vim.cmd.diffthis()
  vim.cmd("silent! normal! gg]c[c")
end

---Create the buffer for one side of the diff.
local function diff_buffer(name, text, path)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(buf, ("tadka://%s/%d/%s"):format(name, buf, vim.fs.basename(path)))
  vim.bo[buf].modeline, vim.bo[buf].bufhidden, vim.bo[buf].undolevels = false, "hide", -1
  vim.api.nvim_buf_set_lines(
    buf,
    0,
    -1,
    false,
    vim.split(text:gsub("\n$", ""), "\n", { plain = true })
  )
  vim.bo[buf].undolevels = vim.go.undolevels
  vim.bo[buf].filetype = vim.filetype.match({ filename = path }) or ""
  return buf
end

---Name a proposed file. One in a worktree goes by its branch, and its path from there.
local function name_of(path, question)
  local own = session.details or {}
  local cwd, branch = question.cwd, question.branch -- Only the inbox's questions have these.
  if not cwd then
    cwd, branch = own.cwd, (own.worktree or {}).branch
  end
  if branch and vim.startswith(path, cwd .. "/") then
    return ("[%s] %s"):format(branch, path:sub(#cwd + 2))
  end
  return vim.fn.fnamemodify(path, ":~:.")
end

---Open the diff of a question, given the result of `session/proposal`.
---@param answering {send: function, deny: function, choose: function} What its keys do.
function M.open(question, file, answering)
  if diffs[question.questionId] then
    close(diffs[question.questionId])
  end
  local before, after =
    diff_buffer("now", file.before or "", file.path), diff_buffer("proposed", file.after, file.path)
  vim.bo[before].modifiable = false
  local notes = vim.tbl_filter(function(line)
    return line ~= "Path: " .. file.path
  end, facts.note_lines(question))
  local diff = {
    question = question,
    bufs = { after, before },
    heading = table.concat({ name_of(file.path, question), unpack(notes) }, "  "),
    proposed = text_of(after),
  }
  diffs[question.questionId] = diff
  show(diff)

  -- Approval is a key, not `:write`, which `:wall`, 'autowrite' or a plugin might do unasked.
  local function approve(answer, failed)
    if diff.sent then
      return
    end
    local text = text_of(after)
    local ending = (file.after:match("\n$") and text ~= "") and "\n" or ""
    diff.sent = true
    answer.content = text ~= diff.proposed and text .. ending or nil
    answering.send(question, answer, function()
      diff.sent = false
      return failed and failed()
    end)
  end
  vim.api.nvim_create_autocmd("BufWinLeave", {
    buffer = after,
    callback = vim.schedule_wrap(function()
      for _, win in ipairs(vim.api.nvim_buf_is_valid(before) and vim.fn.win_findbuf(before) or {}) do
        pcall(vim.api.nvim_win_close, win, true)
      end
    end),
  })
  for _, buf in ipairs(diff.bufs) do
    vim.keymap.set("n", "ga", function()
      approve({ option = "once" })
    end, { buffer = buf, desc = "Approve the change" })
    vim.keymap.set("n", "gd", function()
      answering.deny(question)
    end, { buffer = buf, desc = "Deny the change" })
    vim.keymap.set("n", "go", function()
      answering.choose(question, approve)
    end, { buffer = buf, desc = "Choose an answer" })
  end
end

---Go back to a question's diff. Return false if it has none.
function M.show(question)
  local diff = diffs[question.questionId]
  if not (diff and vim.api.nvim_buf_is_loaded(diff.bufs[1])) then
    return false
  end
  show(diff)
  return true
end

vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("tadka.proposal", {}),
  pattern = "TadkaStatus",
  nested = true, -- The inbox and the board redraw when their tab is entered again.
  callback = function()
    for _, diff in ipairs(vim.tbl_values(diffs)) do
      if not inbox.is_open(diff.question) then
        close(diff)
      end
    end
  end,
})

return M
