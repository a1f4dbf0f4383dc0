---Dims what a rewind took out of the conversation. A later rewind, as by `/redo`, may bring it back.
local page = require("tadka.page")

local M = {}

---Above the priority of every other highlight in the chat.
local PRIORITY = 5000
local namespace = vim.api.nvim_create_namespace("tadka.undone")
---The target of each rewind of the conversation, by the rewind's `seq`.
local targets = {}

function M.clear()
  targets = {}
end

---Return the set of the numbers of the events that are undone.
local function undone_events()
  local undone, seq = {}, table.maxn(targets)
  while seq > 0 do
    local kept = math.min(targets[seq] or seq, seq - 1)
    for skipped = kept + 1, seq - 1 do
      undone[skipped] = true
    end
    seq = kept
  end
  return undone
end

---Mark the blocks of undone events, and no others.
function M.mark()
  local buf, undone = page.buffer(), undone_events()
  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  for _, block in ipairs(page.blocks()) do
    if undone[block.seq] then
      vim.api.nvim_buf_set_extmark(buf, namespace, block.row, 0, {
        end_row = block.row + block.count,
        hl_group = "TadkaUndone",
        priority = PRIORITY,
        virt_text = block.kind == "prompt" and { { "(undone)", "DiagnosticWarn" } } or nil,
      })
    end
  end
end

---Take note of a `rewound` event. Return whether it takes back the rewind just after its target.
function M.add(event)
  if event.conversation then
    targets[event.seq] = event.at
    M.mark()
  end
  return targets[event.at + 1] ~= nil and event.at + 1 < event.seq
end

vim.api.nvim_set_hl(0, "TadkaUndone", { link = "Comment", default = true })

return M
