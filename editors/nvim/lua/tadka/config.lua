---@class tadka.Config
return {
  ---What reaches the daemon on stdio.
  cmd = { "tadka", "serve", "--stdio" },
  ---Connect with the first file, so that sessions in other clients see your unsaved buffers.
  autostart = true,
  ---Tell the model which file and line you are at.
  share_cursor = true,
  ---For new sessions: `model`, `mode`, `agent`, `allow`, `deny`.
  session = {},
  ---Of the chat, as a share of the columns.
  width = 0.4,
}
