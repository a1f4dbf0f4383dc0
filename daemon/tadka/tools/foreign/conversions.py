"""Turning the values of other harnesses' arguments into Tadka's.

A conversion takes the foreign value and the arguments so far, and returns those that it sets. It
raises `ToolError` with advice, or pydantic's `ValidationError` for a value of the wrong kind.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

from tadka.kernel.errors import ToolError
from tadka.providers.text_tools.typed_text import decoded
from tadka.tools.search_hints import as_plain_text

T = TypeVar("T")
Args = dict[str, Any]
Conversion = Callable[[Any, Args], Args]

_LONGEST_WAIT, _USUAL_TIMEOUT = 3600, 120
_STATUSES = {"deleted": "cancelled", "blocked": "pending", "done": "completed"}
_FILE_TYPES = {
    "c": "c,h",
    "cpp": "cpp,cc,cxx,hpp,hh,hxx,h",
    "js": "js,jsx,mjs,cjs,vue",
    "markdown": "md,markdown,mdx",
    "py": "py,pyi",
    "python": "py,pyi",
    "ruby": "rb",
    "rust": "rs",
    "sh": "sh,bash,zsh",
    "ts": "ts,tsx,mts,cts",
    "typescript": "ts,tsx,mts,cts",
    "yaml": "yaml,yml",
    **{name: name for name in ("css", "go", "html", "java", "json", "lua", "md", "php", "toml")},
}


def is_set(value: Any) -> bool:
    """Whether the value is neither empty, zero nor false, also if it came as text."""
    return bool(decoded(value))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def _as(kind: type[T], value: Any) -> T:
    """Return the value as this type, or raise `ValidationError`."""
    checked: T = _adapter(kind).validate_python(value if kind is str else decoded(value))  # type: ignore[arg-type]
    return checked


def only_true(advice: str) -> Conversion:
    """Make the conversion of a switch that Tadka can't turn off."""

    def convert(value: Any, args: Args) -> Args:
        if not is_set(value):
            raise ToolError(advice)
        return {}

    return convert


# Files


def path_with_lines_from_zero(value: Any, args: Args) -> Args:
    """The releases of Gemini CLI that said `absolute_path` counted `offset` from 0."""
    offset = {"offset": _as(int, args["offset"]) + 1} if args.get("offset") is not None else {}
    return {"path": value, **offset}


def last_line(value: Any, args: Args) -> Args:
    first, last = max(_as(int, args.get("offset") or 1), 1), _as(int, value)
    if last == -1:
        return {}
    if last < first:
        raise ToolError("The range ends before it starts. Give offset, and a count as limit.")
    return {"limit": last - first + 1}


def line_range(value: Any, args: Args) -> Args:
    first, last = _as(tuple[int, int], value)
    return {"offset": first, **last_line(last, {"offset": first})}


def page_range(value: Any, args: Args) -> Args:
    """In a PDF, `offset` and `limit` count pages. Other files have none."""
    if not (value and str(args.get("path")).lower().endswith(".pdf")):
        return {}
    if not (pages := re.fullmatch(r"(\d+)(?:-(\d+))?", str(value).replace(" ", ""))):
        raise ToolError("Give the first page as offset, and the number of pages as limit.")
    return line_range([pages[1], pages[2] or pages[1]], args)


def skill_link(value: Any, args: Args) -> Args:
    return {"path": f"skill://{_as(str, value)}"}


def editor_command(value: Any, args: Args) -> Args:
    """Anthropic's text editor deletes the old text if it is given no new one."""
    if value != "str_replace":
        raise ToolError(
            "edit only replaces text. To insert, give a nearby line as old_string, and that line "
            "with the new ones as new_string. To undo an edit, swap its two texts."
        )
    return {"new_string": args.get("new_string") or ""}


def one_replacement(value: Any, args: Args) -> Args:
    if _as(int, value) != 1:
        raise ToolError("Matches are not counted. Set replace_all to change every one.")
    return {}


# Searching


def every_file(value: Any, args: Args) -> Args:
    return {"pattern": args.get("pattern", "*")}


def folder_of_pattern(args: Args) -> Args:
    """Move to `path` the folders of a glob that starts outside it, such as `/app/src/**/*.py`."""
    pattern, path = args.get("pattern"), args.get("path") or "."
    if not (isinstance(pattern, str) and isinstance(path, str)):
        return {}
    if not (start := re.match(r"(?:|~|\.\.)/(?:[^*?\[{\\]*/)?", pattern)):
        return {}
    folder = PurePath("." if pattern.startswith("~") else path, start[0])
    return {"path": str(folder), "pattern": f"./{pattern[start.end() :] or '*'}"}


def one_glob(value: Any, args: Args) -> Args:
    """Join a list of globs, or a text like `*.js,*.ts`, into one."""
    if isinstance(globs := decoded(value), list):
        globs = _as(list[str], globs)
    else:
        globs = [value] if "{" in _as(str, value) else value.replace(",", " ").split()
    if len(globs) < 2:
        return {"glob": "".join(globs)}
    if any(sign in glob for glob in globs for sign in "/!{"):
        raise ToolError("Give one glob as glob, such as `src/**/*.{js,ts}`.")
    return {"glob": f"{{{','.join(globs)}}}"}


def file_type(value: Any, args: Args) -> Args:
    if args.get("glob") or not value:  # In ripgrep too, a glob overrides a type.
        return {}
    if (endings := _FILE_TYPES.get(_as(str, value))) is None:
        raise ToolError("Name the files with glob instead, such as `*.py`.")
    return {"glob": f"*.{{{endings}}}"}


def output_mode(value: Any, args: Args) -> Args:
    return {"output": {"content": "lines", "files_with_matches": "files"}.get(str(value), value)}


def names_only(value: Any, args: Args) -> Args:
    return {"output": "files"} if is_set(value) else {}


def lines_around(name: str) -> Conversion:
    """Make the conversion of a count of lines beside each match, which also asks for lines."""
    return lambda value, args: {name: _as(int, value), "output": args.get("output", "lines")}


def case_sensitive(value: Any, args: Args) -> Args:
    return {"ignore_case": not _as(bool, value)}


def pattern_as_plain_text(value: Any, args: Args) -> Args:
    if not is_set(value) or "pattern" not in args:
        return {}
    return {"pattern": as_plain_text(_as(str, args["pattern"]))}


def pattern_across_lines(value: Any, args: Args) -> Args:
    return {"pattern": f"(?s){args['pattern']}"} if is_set(value) and "pattern" in args else {}


# Commands and jobs


def milliseconds_as(name: str) -> Conversion:
    """Make the conversion of milliseconds to the argument `name`, which is in seconds."""

    def convert(value: Any, args: Args) -> Args:
        wait = min(_as(float, value) / 1000, _LONGEST_WAIT)
        return {name: wait} if wait > 0 and name not in args else {}

    return convert


def timeout_of_either_unit(value: Any, args: Args) -> Args:
    """Harnesses differ on the unit, and to wait too long does less harm than to end a build."""
    number = _as(float, value)
    milliseconds = number if number > _LONGEST_WAIT else number * 1000
    return milliseconds_as("timeout_seconds")(milliseconds, args)


def yield_time(value: Any, args: Args) -> Args:
    """Codex stops waiting after this time, and the command goes on. It must not end one here."""
    if is_set(args.get("tty")) or _as(float, value) > _USUAL_TIMEOUT * 1000:
        return milliseconds_as("timeout_seconds")(value, args)
    return {}


def sandbox_permissions(value: Any, args: Args) -> Args:
    return {"unsandboxed": True} if value == "require_escalated" else {}


def only_bash(value: Any, args: Args) -> Args:
    if PurePath(_as(str, value)).name not in ("", "bash", "sh"):
        raise ToolError("Commands run in bash. Leave it out, or start that shell in the command.")
    return {}


def job_id(value: Any, args: Args) -> Args:
    return {"job_id": f"job{value}" if str(value).isdigit() else value}


def wait_if_blocking(value: Any, args: Args) -> Args:
    return {"wait_seconds": args.get("wait_seconds", 30) if is_set(value) else 0}


# Tasks, questions and the web


def task_status(value: Any, args: Args) -> Args:
    return {"status": _STATUSES.get(str(value), value)}


def task_list(value: Any, args: Args) -> Args:
    tasks = []
    for item in _as(list[Args], value):
        subject = next(
            filter(None, map(item.get, ("content", "step", "subject", "description"))), ""
        )
        tasks.append({"subject": subject, **task_status(item.get("status") or "pending", args)})
    return {"tasks": tasks}


def option_labels(value: Any, args: Args) -> Args:
    def label(option: Any) -> Any:
        if not isinstance(option, dict):
            return option
        return ": ".join(str(option[k]) for k in ("label", "description") if option.get(k))

    return {"options": [*map(label, _as(list[Any], value))]}


def url_in_prompt(value: Any, args: Args) -> Args:
    """Gemini CLI has no `url`, and takes it from the prompt."""
    if "url" in args:
        return {}
    urls = {url.rstrip(".,;:!?") for url in re.findall(r"https?://[^\s<>\"'`]+", _as(str, value))}
    if len(urls) != 1:
        raise ToolError("Give one address as url. Several calls in a reply can fetch several.")
    url = urls.pop()
    return {"url": url if "(" in url else url.rstrip(")")}


def only_sites(value: Any, args: Args) -> Args:
    return _with_terms(args, " OR ".join(f"site:{site}" for site in _as(list[str], value)))


def without_sites(value: Any, args: Args) -> Args:
    return _with_terms(args, " ".join(f"-site:{site}" for site in _as(list[str], value)))


def _with_terms(args: Args, terms: str) -> Args:
    return {"query": f"{args['query']} {terms}".strip()} if "query" in args else {}
