---Shows files in the user's own windows, and never in one of the chat's or in a list.
local M = {}

---Return this tab's windows, the current one first and then the last used.
function M.by_recency()
  local wins = { vim.api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
  return vim.iter(vim.list_extend(wins, vim.api.nvim_tabpage_list_wins(0))):filter(function(win)
    return win ~= 0
  end)
end

local function takes_files(win)
  local is_plain = vim.fn.win_gettype(win) == "" and not vim.wo[win].winfixbuf
  return is_plain and vim.bo[vim.api.nvim_win_get_buf(win)].buftype == ""
end

---Go to a file's buffer, as a jump. A window is opened if there is none for it.
function M.edit(buf)
  local win = M.by_recency():find(takes_files)
  if win then
    vim.api.nvim_set_current_win(win)
  else
    vim.cmd(vim.bo.buftype == "quickfix" and "topleft new" or "topleft vnew")
  end
  vim.cmd("normal! m'")
  vim.bo[buf].buflisted = true
  if buf ~= vim.api.nvim_get_current_buf() then
    vim.cmd.buffer({ buf, mods = { hide = true } })
  end
end

return M
