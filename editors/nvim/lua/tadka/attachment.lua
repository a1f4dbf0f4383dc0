---Lines of a buffer, or all of it, that go with a prompt. They are followed as the buffer changes,
---and read only when the prompt is sent.
---@class tadka.Attachment
---@field buf integer
---@field path? string The buffer's file.
---@field text? string The lines, if the buffer is not a file. It may be gone before they are sent.
---@field first? integer
---@field last? integer
---@field is_dropped? boolean Whether it is followed no more: it was sent, or its lines are gone.
local M = {}

---Return the path of a buffer's file, or nil if the buffer is not a file.
function M.file_of(buf)
  local name = vim.api.nvim_buf_get_name(buf)
  return vim.bo[buf].buftype == "" and vim.startswith(name, "/") and name or nil
end

local function text_of(attachment)
  local lines = vim.fn.getbufline(attachment.buf, attachment.first or 1, attachment.last or "$")
  return table.concat(lines, "\n")
end

---Make an attachment of a command's range in the current buffer, or else of the whole buffer.
---@return tadka.Attachment
function M.of_command(call)
  local attachment = { buf = vim.api.nvim_get_current_buf(), path = M.file_of(0) }
  if call.range > 0 then
    attachment.first, attachment.last = call.line1, call.line2
  end
  attachment.text = not attachment.path and text_of(attachment) or nil
  return attachment
end

---Move an attachment's range after the lines from `start + 1` to `old_end` came to end at `new_end`.
local function adjust(attachment, start, old_end, new_end)
  local first, last, growth = attachment.first, attachment.last, new_end - old_end
  if start < last then
    attachment.first = old_end < first and first + growth or math.min(first, new_end + 1)
    attachment.last = old_end <= last and last + growth or math.min(last, new_end)
  end
end

---Keep an attachment on its lines, and call `on_change` when they move or are deleted.
function M.follow(attachment, on_change)
  if not attachment.first or vim.bo[attachment.buf].buftype == "terminal" then
    return
  end
  vim.api.nvim_buf_attach(attachment.buf, false, {
    on_lines = function(_, _, _, start, old_end, new_end)
      if not attachment.is_dropped then
        adjust(attachment, start, old_end, new_end)
        attachment.is_dropped = attachment.last < attachment.first
        vim.schedule(on_change)
      end
      return attachment.is_dropped -- True ends the callbacks.
    end,
    on_reload = function() end, -- Without this, reloading the file would end them too.
  })
end

---Return the name that the input's bar has for an attachment.
function M.label(attachment)
  local lines = attachment.first and (":%d-%d"):format(attachment.first, attachment.last) or ""
  return "+" .. (attachment.path and vim.fs.basename(attachment.path) or "a buffer") .. lines
end

---Return an attachment as the protocol has it.
function M.to_param(attachment)
  local buf, path = attachment.buf, attachment.path
  if path then
    return { type = "file", path = path, startLine = attachment.first, endLine = attachment.last }
  end
  local is_readable = vim.api.nvim_buf_is_loaded(buf) and vim.bo[buf].buftype ~= "terminal"
  local text = is_readable and text_of(attachment) or attachment.text
  return {
    type = "text",
    source = "a buffer",
    text = ("\n<attached>\n%s\n</attached>"):format(text),
  }
end

return M
