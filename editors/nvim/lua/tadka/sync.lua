---Keeps the daemon informed of the buffers, and edits, saves or reloads them when it asks.
local documents = require("tadka.documents")
local link = require("tadka.link")

local SEVERITIES = { "error", "warning", "info", "hint" }
---The URI of each buffer whose diagnostics have changed since they were last sent.
local unsent_diagnostics = {}

local function send_diagnostics()
  for buf, uri in pairs(link.client and unsent_diagnostics or {}) do
    local found = vim.tbl_map(function(each)
      local severity = SEVERITIES[each.severity]
      return {
        line = each.lnum + 1,
        severity = severity,
        message = each.message,
        source = each.source,
      }
    end, vim.api.nvim_buf_is_valid(buf) and vim.diagnostic.get(buf) or {})
    link.client:notify("editor/diagnostics", { uri = uri, diagnostics = found })
  end
  unsent_diagnostics = {}
end

local function queue_diagnostics(buf)
  if not next(unsent_diagnostics) then
    vim.defer_fn(send_diagnostics, 100)
  end
  unsent_diagnostics[buf] = vim.uri_from_bufnr(buf)
end

local function read_again(buf)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd("silent keepalt edit")
  end)
end

local function reload(buf)
  if not buf or vim.bo[buf].modified or not vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) then
    return
  elseif vim.api.nvim_buf_line_count(buf) == 1 and vim.fn.getbufoneline(buf, 1) == "" then
    return read_again(buf) -- If its file is new, `:checktime` would stop to ask (W13).
  end
  vim.cmd.checktime(buf)
end

table.insert(link.on_ready, 1, function()
  documents.open_all()
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if next(vim.diagnostic.count(buf)) then
      queue_diagnostics(buf)
    end
  end
end)

link.before_request = documents.flush

link.handlers["workspace/applyEdit"] = function(params)
  local change = params.edit.documentChanges[1]
  local buf = documents.buffer_of(change.textDocument.uri)
  if not buf or vim.api.nvim_buf_get_changedtick(buf) ~= change.textDocument.version then
    return { applied = false }
  elseif not vim.bo[buf].modifiable then
    return { applied = false, failureReason = "its buffer is not modifiable" }
  end
  -- Setting 'undolevels' ends an undo step, so that `u` takes back this edit alone.
  local function end_undo_step()
    vim.api.nvim_buf_call(buf, function()
      vim.cmd("let &g:undolevels = &g:undolevels")
    end)
  end
  end_undo_step()
  vim.lsp.util.apply_text_edits(change.edits, buf, link.client.offset_encoding)
  end_undo_step()
  documents.send(buf)
  return { applied = true }
end

link.handlers["editor/save"] = function(params)
  local buf = documents.buffer_of(params.uri)
  local ok, problem = true, nil
  if buf then
    ok, problem = pcall(vim.api.nvim_buf_call, buf, function()
      vim.cmd("silent update")
    end)
  end
  if not ok then
    return nil, vim.lsp.rpc.rpc_response_error(-32603, tostring(problem))
  end
  return vim.empty_dict()
end

link.handlers["editor/reload"] = function(params)
  reload(documents.buffer_of(params.uri))
end

local group = vim.api.nvim_create_augroup("tadka.sync", {})
local function on(events, action)
  vim.api.nvim_create_autocmd(events, {
    group = group,
    callback = function(event)
      action(event.buf)
    end,
  })
end
on(
  { "BufReadPost", "BufNewFile", "BufFilePost", "BufWritePost" },
  vim.schedule_wrap(documents.open)
)
on({ "BufWritePost", "BufModifiedSet", "FileChangedShellPost" }, documents.send)
on("DiagnosticChanged", queue_diagnostics)
on("BufFilePre", documents.close)

return {
  ---Empty the unmodified buffer of a file that was removed at the user's wish.
  drop_text = function(path)
    local buf = documents.buffer_of(vim.uri_from_fname(path))
    if buf and not vim.bo[buf].modified and not vim.uv.fs_stat(path) then
      read_again(buf)
    end
  end,
  ---Reload every unmodified buffer. A shell command may have written any file.
  reload_all = function()
    for _, buf in ipairs(documents.buffers()) do
      reload(buf)
    end
  end,
}
