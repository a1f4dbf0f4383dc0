---A window at the bottom that lists sessions or questions. Its keys act on the entry at the cursor.
local scratch = require("tadka.scratch")

---@class tadka.List
---@field name string
---@field options tadka.ListOptions
---@field buf? integer
---@field by_line tadka.Entry[] The entry that each line belongs to.
---@field slid? {id?: string, at: integer} The entry that came under the cursor when another left.
local List = {}
List.__index = List

---@class tadka.ListOptions
---@field keys {[1]: string, [2]: string, [3]: fun(item?: table), anywhere?: boolean}[]
---@field on_show fun() Called whenever the list comes into view.
---@field is_markdown? boolean Whether the entries are prose. If not, they are a table's rows.

---@alias tadka.Entry {text: string, id?: string, item?: table, highlight?: string}

local UNSEEN_MS = 700
local namespace = vim.api.nvim_create_namespace("tadka.list")

---@param options tadka.ListOptions
function List.new(name, options)
  return setmetatable({ name = name, options = options, by_line = {} }, List)
end

function List:is_visible()
  return self.buf ~= nil and vim.fn.bufwinid(self.buf) ~= -1
end

function List:make_buffer()
  local language = self.options.is_markdown and "markdown" or nil
  self.buf, self.by_line = scratch.buffer(self.name, "tadka-" .. self.name, language), {}
  for _, key in ipairs(self.options.keys) do
    vim.keymap.set("n", key[1], function()
      local entry, slid = self.by_line[vim.fn.line(".")] or {}, self.slid
      local is_unseen = slid and slid.id == entry.id and vim.uv.now() - slid.at < UNSEEN_MS
      if key.anywhere or (entry.item and not is_unseen) then
        key[3](entry.item)
      end
    end, { buffer = self.buf, desc = key[2], nowait = true })
  end
  vim.api.nvim_create_autocmd({ "BufWinEnter", "TabEnter" }, {
    group = vim.api.nvim_create_augroup("tadka.list." .. self.name, {}),
    callback = function(event)
      if (event.event == "TabEnter" or event.buf == self.buf) and self:is_visible() then
        self.options.on_show()
      end
    end,
  })
end

---Return the first line of the entry that has this id, if there is one.
function List:line_of(id)
  for line, entry in ipairs(id and self.by_line or {}) do
    if entry.id == id then
      return line
    end
  end
end

---Go to the list's window, with the cursor on the entry that has this id, if any.
function List:open(id)
  if not (self.buf and vim.api.nvim_buf_is_loaded(self.buf)) then
    self:make_buffer()
  end
  local hints = vim.tbl_map(function(key)
    return key[1] .. " " .. key[2] .. "  "
  end, self.options.keys)
  scratch.open_below(self.buf, table.concat(hints))
  vim.wo[0][0].wrap = self.options.is_markdown or false
  vim.wo[0][0].cursorline = not self.options.is_markdown
  vim.fn.cursor(self:line_of(id) or 0, 1)
end

---Replace the entries. The cursor stays on its entry. If that has gone, keys do nothing on the
---next one for a moment, since they were meant for the other.
---@param entries tadka.Entry[]
function List:draw(entries, if_empty)
  local lines, places = {}, {}
  for _, win in ipairs(vim.fn.win_findbuf(self.buf)) do
    local line = vim.fn.line(".", win)
    local id = (self.by_line[line] or {}).id
    places[win] = { id = id, offset = line - (self:line_of(id) or line) }
  end
  self.by_line = {}
  for _, entry in ipairs(#entries > 0 and entries or { { text = if_empty } }) do
    for _, line in ipairs(scratch.split(entry.text)) do
      table.insert(lines, line)
      table.insert(self.by_line, entry)
    end
  end
  scratch.set_lines(self.buf, lines)
  vim.api.nvim_buf_clear_namespace(self.buf, namespace, 0, -1)
  for line, entry in ipairs(self.by_line) do
    if entry.highlight then
      local mark = { end_col = #lines[line], hl_group = entry.highlight }
      vim.api.nvim_buf_set_extmark(self.buf, namespace, line - 1, 0, mark)
    end
  end
  for win, place in pairs(places) do
    local first = self:line_of(place.id)
    if first then
      vim.api.nvim_win_call(win, function()
        vim.fn.winrestview({ lnum = first + place.offset })
      end)
    elseif place.id then -- Its entry has gone, and the next one is to be read from its start.
      local next_id = self.by_line[vim.fn.line(".", win)].id
      self.slid = { id = next_id, at = vim.uv.now() }
      vim.api.nvim_win_set_cursor(win, { self:line_of(next_id) or 1, 0 })
    end
  end
end

return List
