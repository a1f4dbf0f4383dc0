---Shows a file in diff mode, in a tab, beside the text that it would have without its hunks.
local changes = require("tadka.review.changes")
local keys = require("tadka.review.keys")
local link = require("tadka.link")
local marks = require("tadka.review.marks")
local scratch = require("tadka.scratch")
local session = require("tadka.session")

local M = {}

---The diff that is open, if any. `before` is the left side's buffer, `win` the file's window, and
---`from` the window to go back to. `version` is that of the left side.
---@type {path: string, before: integer, win: integer, from: integer, version: string}?
local shown

---Return a text that changes whenever a file's left side may have: with its hunks or its buffer.
local function version_of(file)
  local parts = vim.tbl_map(function(hunk)
    return hunk.hunkId
  end, file.hunks)
  return table.concat(parts) .. vim.api.nvim_buf_get_changedtick(changes.buffer_of(file))
end

local function fill(buf, comparison)
  scratch.set_lines(buf, scratch.split(((comparison.before or ""):gsub("\n$", ""))))
end

function M.has_focus()
  return shown ~= nil and shown.win == vim.api.nvim_get_current_win()
end

function M.close()
  local closing, had_focus = shown, M.has_focus()
  shown = nil
  if not closing then
    return
  end
  had_focus = had_focus or vim.fn.bufnr() == closing.before
  pcall(vim.api.nvim_buf_delete, closing.before, { force = true }) -- The user may have closed it.
  if vim.api.nvim_win_is_valid(closing.win) then
    vim.fn.win_execute(closing.win, "diffoff | setlocal winbar<")
    pcall(vim.api.nvim_win_hide, closing.win) -- It may be the last window.
  end
  if had_focus then
    vim.fn.win_gotoid(closing.from)
  end
  changes.on_update()
end

local function show(hunk, comparison, line)
  M.close()
  local file, from = hunk.file, vim.api.nvim_get_current_win()
  local filetype = vim.filetype.match({ filename = file.name }) or ""
  local before = scratch.buffer("before/" .. (file.movedFrom or file.path), filetype)
  local buf = changes.buffer_of(file)
  vim.bo[before].bufhidden = "wipe"
  fill(before, comparison)
  vim.cmd("tab split | buffer " .. buf)
  local win = vim.api.nvim_get_current_win()
  local left = vim.api.nvim_open_win(before, false, { split = "left" })
  shown = { path = file.path, before = before, win = win, from = from, version = version_of(file) }
  vim.wo[left][0].winbar, vim.wo[win][0].winbar = "%#Comment# Before  q close%<", keys.bar()
  vim.wo[left][0].winhighlight = "DiffAdd:TadkaRemovedLine" -- What only this side has is gone.
  vim.fn.win_execute(left, "diffthis")
  vim.cmd.diffthis()
  vim.bo[buf].buflisted = file.status ~= "deleted"
  vim.fn.cursor(line or marks.range(buf, hunk), 1)
  if file.status == "deleted" then -- The right side's one line is below all of the left's.
    vim.fn.win_execute(left, "setlocal noscrollbind nocursorbind | normal! gg")
  end
  vim.keymap.set("n", "q", M.close, { buffer = before, desc = "Close the diff", nowait = true })
  vim.api.nvim_create_autocmd("WinClosed", {
    pattern = { tostring(left), tostring(win) },
    once = true,
    callback = vim.schedule_wrap(function()
      return shown and shown.win == win and M.close()
    end),
  })
  changes.on_update()
end

---Show the diff of a hunk's file, with the cursor on `line` or else on that hunk.
function M.open(hunk, line)
  if hunk.file.isBinary then
    return link.warn("That file is not text, so it has no diff.")
  end
  session.call("session/compare", { path = hunk.file.path }, function(comparison)
    show(hunk, comparison, line)
  end)
end

---Fetch the left side again if the file's hunks have changed. Close the diff if none is left.
function M.update()
  local diff = shown
  local hunks = diff and changes.hunks({ [diff.path] = true })
  if not diff then
    return
  elseif #hunks == 0 then
    return M.close()
  end
  local version = version_of(hunks[1].file)
  if version ~= diff.version and link.client then
    diff.version = version
    session.call("session/compare", { path = diff.path }, function(comparison)
      if shown == diff and vim.api.nvim_buf_is_valid(diff.before) then
        fill(diff.before, comparison)
        vim.fn.win_execute(diff.win, "diffupdate")
      end
    end, function() end) -- The file has left the review, as the next list will say.
  end
end

return M
