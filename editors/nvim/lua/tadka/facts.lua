---Picks what to show of a question. It follows `tadka_protocol/questions.py`, as a test checks.
local M = {}

local MAX_TITLE = 100

---Spell out line breaks, so that a part of a name can't pass for a note.
local function unbroken(line)
  return (line:gsub("\n", "\\n"))
end

local function after_first_word(title)
  return title:match("^[^ ]* ?(.*)")
end

local function is_short_line(title)
  return vim.str_utfindex(title, "utf-32") <= MAX_TITLE
    and title == vim.trim(title):gsub("%s+", " ")
end

---Return the command that would run, with its real folder, or that wants a host. It may be empty.
function M.command(question)
  local command, tool, title = (question.args or {}).command, question.tool, question.title
  if type(command) ~= "string" then
    return ""
  end
  local has_folder = vim.startswith(title, "bash cd ") and vim.endswith(title, " && " .. command)
  if tool == "bash" and has_folder then
    return after_first_word(title)
  end
  return (tool == "bash" or tool == "network") and command or ""
end

---Return whether the question proposes the text of one file, and not a patch of several.
function M.proposes_file(question)
  return question.diff ~= nil and not vim.startswith(question.diff, "diff --git ")
end

---Return a line for each argument that the title, the command or the diff does not show.
function M.argument_lines(question)
  if question.kind ~= "permission" or (question.diff or "") ~= "" then
    return {}
  end
  local args, command, title =
    vim.deepcopy(question.args or {}), M.command(question), question.title
  if command ~= "" then
    if args.command ~= command then
      args.cwd = nil
    end
    if title == "Connect to " .. tostring(args.host) then
      args.host = nil
    end
    args.command = nil
  elseif is_short_line(title) then
    local in_title = vim.tbl_filter(function(name)
      return args[name] == after_first_word(title)
    end, vim.tbl_keys(args))
    if #in_title == 1 then
      args[in_title[1]] = nil
    end
  end
  local lines = {}
  for name, value in vim.spairs(args) do
    lines[#lines + 1] = unbroken(name .. ": " .. vim.json.encode(value))
  end
  return lines
end

---Return the real paths, why the question is asked, and whether the sandbox holds the call.
---A path that the title names from `cwd`, the session's folder, is left out. So is one in that
---folder, if the diff has a heading with each file's real name.
function M.note_lines(question, cwd)
  local lines, in_title = {}, cwd and cwd .. "/" .. after_first_word(question.title)
  local has_headings = cwd and (question.diff or "") ~= "" and not M.proposes_file(question)
  for _, path in ipairs(question.paths or {}) do
    if path ~= in_title and not (has_headings and vim.startswith(path, cwd .. "/")) then
      lines[#lines + 1] = "Path: " .. path
    end
  end
  local reason = question.reason or ""
  if reason ~= "" and reason ~= (question.tool or "") .. " needs approval" then
    lines[#lines + 1] = "Note: " .. reason .. "."
  end
  if question.sandboxed then
    lines[#lines + 1] = "It runs in the sandbox."
  end
  return vim.tbl_map(unbroken, lines)
end

return M
