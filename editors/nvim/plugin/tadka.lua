if vim.g.loaded_tadka or vim.fn.has("nvim-0.11") == 0 then
  return
end
vim.g.loaded_tadka = true

vim.api.nvim_create_user_command("Tadka", function(call)
  require("tadka.command").run(call)
end, {
  nargs = "?",
  range = true,
  bang = true,
  desc = "Talk to Tadka",
  complete = function(_, line)
    return require("tadka.command").complete(line)
  end,
})

local actions = { "toggle", "add", "diagnostics", "answer", "cancel", "new", "sessions", "model" }
for _, name in ipairs(actions) do
  local plug = ("<Plug>(tadka-%s)"):format(name)
  vim.keymap.set("n", plug, ("<Cmd>Tadka %s<CR>"):format(name))
  if name == "add" or name == "diagnostics" then
    vim.keymap.set("x", plug, (":Tadka %s<CR>"):format(name), { silent = true })
  end
end

vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile" }, {
  group = vim.api.nvim_create_augroup("tadka.start", {}),
  once = true,
  callback = vim.schedule_wrap(function()
    local config = require("tadka.config")
    if config.autostart and vim.fn.executable(config.cmd[1]) == 1 then
      require("tadka").connect()
    end
  end),
})
