---Finds the files that a line of the chat names, and opens them beside it.
local window = require("tadka.window")

local M = {}

local MAX_PATH = 1000
---Where a name may stand, the surest first: a link's target, a code span, a code span after a
---tool's name, quotes, and a word. Each captures the span's start, the name and the span's end.
local PLACES = {
  "()%[[^%[%]]*%]%(<([^<>]+)>%)()",
  "()%[[^%[%]]*%]%(([^%s()]*%b()[^%s()]*)%)()",
  "()%[[^%[%]]*%]%(([^%[%]()]+)%)()",
  "()`([^`]+)`()",
  "()`[%w_]+ ([^`]+)`()",
  "()[\"']([^\"']+)[\"']()",
  "()([^%s`\"'<>|,;*]+)()",
  "()([^%s`\"'<>|,;*()%[%]]+)()",
}

---Split `path:line:column`, `path:line` or `path#Lline`. What follows them is dropped.
local function split_position(name)
  local path, line, column = name:match("^(..-):(%d+):?(%d*)")
  if not path then
    path, line = name:match("^(..-)#L?(%d*)")
  end
  return path or name, tonumber(line), tonumber(column)
end

---Return the file that a name stands for, with its line and column, if there is such a file.
local function resolve(name, cwd)
  local path, line, column = split_position((name:gsub("^file://", "")))
  local bare = path:gsub("[.:!?]+$", ""):gsub("^@", ""):gsub("^[ab]/", "")
  for index, each in ipairs({ name, path, vim.uri_decode(path), bare }) do
    each = vim.fs.normalize(each, { expand_env = false })
    each = vim.startswith(each, "/") and each or vim.fs.joinpath(cwd, each)
    if (vim.uv.fs_stat(each) or {}).type == "file" then
      return index == 1 and { path = each } or { path = each, line = line, column = column }
    end
  end
end

---Return the file that a text names at the byte `column`, or anywhere if that is nil. A relative
---path starts from `cwd`.
---@return {path: string, line?: integer, column?: integer}?
function M.find(text, column, cwd)
  for _, pattern in ipairs(PLACES) do
    for first, name, after in text:gmatch(pattern) do
      local is_there = not column or (first <= column and column < after)
      local found = is_there and #name < MAX_PATH and resolve(name, cwd)
      if found then
        return found
      end
    end
  end
end

---Open a result of `find`.
function M.open(file)
  window.edit(vim.fn.bufadd(file.path))
  if file.line then
    vim.fn.cursor(math.min(file.line, vim.fn.line("$")), file.column or 1)
    vim.cmd("normal! zvzz")
  end
end

return M
