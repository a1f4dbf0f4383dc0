---Completing `/commands` and `@paths` in the input window.
local session = require("tadka.session")

local M = {}

local asked

local function before_cursor()
  return vim.api.nvim_get_current_line():sub(1, vim.fn.col(".") - 1)
end

function M.commands(start, done)
  session.ensure(function()
    session.call("command/list", nil, function(found)
      local items = {}
      for _, each in ipairs(found.commands) do
        local word = "/" .. each.name
        local item = { word = word, menu = each.description:sub(1, 45) }
        items[#items + 1] = vim.startswith(word, start) and item or nil
      end
      done(items)
    end)
  end)
end

local function paths(query, done)
  session.ensure(function()
    session.call("session/files", { query = query }, function(found)
      done(vim.tbl_map(function(path)
        return { word = (path:find(" ") and '@"%s"' or "@%s"):format(path), abbr = path, equal = 1 }
      end, found.paths))
    end)
  end)
end

function M.offer()
  local before, buf = before_cursor(), vim.api.nvim_get_current_buf()
  local word = before:match("%S*$")
  if before == asked or vim.fn.complete_info({ "selected" }).selected >= 0 then
    return
  end
  asked = before
  local function show(items)
    local is_current = vim.api.nvim_get_current_buf() == buf and before_cursor() == before
    if is_current and vim.fn.mode() == "i" then
      vim.bo[buf].completeopt = "menuone,noselect"
      vim.fn.complete(#before - #word + 1, items)
    end
  end
  if vim.fn.line(".") == 1 and before:match("^/[%w_.-]*$") then
    M.commands(word, show)
  elseif word:match("^@") and #word < 200 then
    paths(word:sub(2), show)
  end
end

return M
