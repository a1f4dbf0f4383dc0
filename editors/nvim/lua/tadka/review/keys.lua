---The keys that a buffer has during its review. The user's own are put back afterwards.
local config = require("tadka.config")

local M = {}

---The name of each `<Plug>(tadka-NAME)`, its key, and the word for it in a window's bar. Only `]c`
---and `[c` mean anything to Neovim, so a key that comes after the review has ended does no harm.
local KEYS = {
  { "next-hunk", "]c", hint = "next" },
  { "previous-hunk", "[c" },
  { "keep", "gy", hint = "keep", visual = true },
  { "keep-file", "gY" },
  { "revert", "gb", hint = "revert", visual = true },
  { "revert-file", "gB" },
  { "unreview", "gz", hint = "undo" },
  { "comment", "gl", hint = "comment", visual = true },
  { "comments-send", "gL", hint = "send" },
  { "compare", "gS", hint = "diff" },
  { "changes-close", "gX", hint = "end" },
}
---For each buffer with keys, the mappings that were made, each with the one that it `replaced`.
local mapped = {}

---Return the key of an action, or false if the user has turned it off.
local function key_of(action)
  local chosen = config.review_keys[action[1]]
  if chosen == nil then
    return config.review_keys.defaults ~= false and action[2]
  end
  return chosen
end

---Return what is wrong with a choice of keys, if anything is.
function M.problem(chosen)
  for name, key in pairs(chosen) do
    local is_action = vim.iter(KEYS):any(function(action)
      return action[1] == name
    end)
    if not is_action and name ~= "defaults" then
      return ("`review_keys` has no action `%s`"):format(name)
    elseif is_action and key ~= false and (type(key) ~= "string" or key == "") then
      return ("`review_keys.%s` is a key or false"):format(name)
    end
  end
end

---Return a window bar that names the main keys.
function M.bar()
  local hints = {}
  for _, action in ipairs(KEYS) do
    local key = action.hint and key_of(action)
    hints[#hints + 1] = key and key:gsub("%%", "%%%%") .. " " .. action.hint or nil
  end
  return #hints > 0 and "%#Comment# " .. table.concat(hints, "  ") .. "%<" or ""
end

local function map(made, mode, key, name)
  local plug, present = ("<Plug>(tadka-%s)"):format(name), vim.fn.maparg(key, mode, false, true)
  if present.rhs ~= plug or present.buffer ~= 1 then
    made[mode .. key] = { mode = mode, key = key, plug = plug, replaced = present }
    local desc = "Tadka: " .. name:gsub("-", " ")
    vim.keymap.set(mode, key, plug, { buffer = true, nowait = true, desc = desc })
  end
end

---Give the current buffer the keys. If a plugin has mapped one since, as gitsigns does a moment
---after a file opens, that is the mapping to put back.
function M.add()
  local buf = vim.api.nvim_get_current_buf()
  mapped[buf] = mapped[buf] or {}
  for _, action in ipairs(KEYS) do
    local key = key_of(action)
    for _, mode in ipairs(key and { "n", action.visual and "x" or nil } or {}) do
      map(mapped[buf], mode, key, action[1])
    end
  end
end

---Take the keys from a buffer, and put back its own.
function M.remove(buf)
  local made = mapped[buf]
  mapped[buf] = nil
  if not (made and vim.api.nvim_buf_is_valid(buf)) then
    return
  end
  vim.api.nvim_buf_call(buf, function()
    for _, each in pairs(made) do
      if vim.fn.maparg(each.key, each.mode) == each.plug then
        pcall(vim.keymap.del, each.mode, each.key, { buffer = true }) -- `:bdelete` clears them.
        if each.replaced.buffer == 1 then
          vim.fn.mapset(each.replaced)
        end
      end
    end
  end)
end

---Return the buffers that have the keys.
function M.buffers()
  return vim.tbl_keys(mapped)
end

return M
