---@class tadka.Config
return {
  ---The command that connects to the daemon over stdio.
  cmd = { "tadka", "serve", "--stdio" },
  ---Connect when the first file opens, so that other clients' sessions see your unsaved buffers.
  autostart = true,
  ---Tell the model which file and line you are at.
  share_cursor = true,
  ---The settings of new sessions: `model`, `mode`, `agent`, `allow`, `deny`.
  session = {},
  ---The chat's width, as a share of the columns.
  width = 0.4,
  ---Other keys for a review, by the name of the action. See `:help tadka-review-keys`.
  review_keys = {},
}
