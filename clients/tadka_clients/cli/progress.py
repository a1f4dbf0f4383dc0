"""A session's events as plain lines: the answer on stdout, and the rest on stderr."""

import shlex
import sys

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.deltas import DeltaJoiner, text_of
from tadka_clients.output import BOLD, DIM, GREEN, RED, YELLOW, say, show
from tadka_protocol.diffs import line_counts
from tadka_protocol.text import one_line

_BOXES = {"in_progress": "[>]", "completed": "[x]", "cancelled": "[-]"}


class Progress:
    def __init__(self, label: str = "") -> None:
        self.shown_table = ""
        """A table that the caller has printed, and that an event may yet bring again."""
        self._label = label
        self.own_run: str | None = None
        """If set, only this run's replies are shown, and prompts are not."""
        self.streams = sys.stdout.isatty()
        self._joiner = DeltaJoiner()
        self._streamed = ""
        """What has been printed of the current reply."""
        self._open_line = self._thinking = False
        self._meter = ""
        self._started: set[str] = set()
        self._check_call: str | None = None

    def draw(self, event: Json) -> None:
        if "rootSessionId" in event:
            self._draw_child(event)
            return
        wanted = self.own_run in (None, event.get("runId"))
        match event["type"]:
            case "delta" if wanted and self.streams and event["kind"] == "text":
                if self._joiner.starts_over(event["draft"]) or not self._joiner.length("text"):
                    self.end_line()
                    self._streamed = ""
                new = self._joiner.add("text", event["text"], event["offset"], event["draft"])
                self._stream(new)
            case "delta" if wanted and self.streams and event["kind"] == "thinking":
                self._draw_thinking(event["text"])
            case "sized" if "effort" in event:
                self.note(f"Effort: {event['effort']}", DIM)
            case "message" if wanted:
                self._draw_message(event["message"])
            case "task":
                self.note(f"{_BOXES.get(event['status'], '[ ]')} {one_line(event['subject'], 160)}")
            case "jobFinished" if "command" not in event:
                self.note(f"• {event['jobId']} has ended. {event['ending']}.", DIM)
            case "compacted":
                self.note(f"Compacted {event['dropped']} messages into a summary.", DIM)
            case "elided":
                self.note(f"Elided {len(event['stubs'])} old results.", DIM)
            case "finishing" if wanted and self.streams and event["status"] == "completed":
                self._stream(event["summary"])
            case "checked":
                self.note(event["summary"], _check_style(event))
            case "rewound":
                self.note(f"Rewound to event {event['at']}.", YELLOW)
            case "toolStarted" if event["tool"] not in ("ask", "task_create", "task_update"):
                self._started.add(event["callId"])
                self._check_call = event["callId"] if event.get("isCheck") else None
                self.note(f"• {one_line(event['title'], 160)}", DIM)
            case "toolFinished" if event["isError"] or "rule" in event:
                self._draw_failure(event)
            case "toolFinished" if "diff" in event:
                added, removed = line_counts(event["diff"])
                if added or removed:
                    self.note(f"  +{added} -{removed}", DIM)
            case "retry":
                self._forget_reply()
                seconds = event["waitSeconds"]
                self.note(f"Trying again in {seconds:.1f} s: {event['reason']}", YELLOW)
            case "progress":
                self._draw_meter(event)
            case "info" if event["text"] != self.shown_table:
                self.note(event["text"], YELLOW)
            case "runFinished":
                self._forget_reply()
                if event["status"] != "completed":
                    problem = event.get("error")
                    self.note(f"tadka: {problem['message']}" if problem else "Cancelled.", RED)
                if changes := event.get("changes"):
                    self.note(changes["summary"], DIM)
                if sys.stderr.isatty() and event["usage"]["requests"]:
                    self.note(_usage_line(event["usage"]), DIM)

    def _draw_child(self, event: Json) -> None:
        """Show a sub-agent's calls, indented. Its replies are for its parent, and are left out."""
        if event["type"] == "toolStarted":
            self.note(f"  • {one_line(event['title'], 160)}", DIM)
        elif event["type"] == "toolFinished" and (event["isError"] or "rule" in event):
            self._draw_failure(event, "  ")
        elif event["type"] in ("retry", "info"):
            self.note(f"  {event.get('reason') or event['text']}", YELLOW)

    def note(self, text: str, style: str = "") -> None:
        self.end_line()
        say(self._label + text.replace("\n", f"\n{self._label}"), style)

    def end_line(self) -> None:
        if self._thinking:
            self._thinking = False
            say("")
        if self._open_line:
            show("")
        if self._meter and sys.stderr.isatty() and not self._label:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._open_line, self._meter = False, ""

    def _forget_reply(self) -> None:
        self._joiner.clear()
        self._streamed = ""

    def _draw_thinking(self, text: str) -> None:
        if sys.stderr.isatty():
            if not self._thinking:
                self.end_line()
            say(text, DIM, end="")
            self._thinking = True

    def _stream(self, text: str) -> None:
        if text:
            if self._meter or self._thinking:
                self.end_line()
            show(text, end="")
            self._streamed += text
            self._open_line = not text.endswith("\n")

    def _draw_message(self, message: Json) -> None:
        text = text_of(message["content"])
        if message["role"] == "user" and self.own_run is None:
            self.note(f"> {text}", BOLD)
        for source in filter(None, (block.get("source") for block in message["content"])):
            self.note(f"• attached {one_line(source, 160)}", DIM)
        if message["role"] != "assistant":
            return
        if self.streams:
            self._stream(text.removeprefix(self._streamed))
            self._forget_reply()
            self.end_line()
        elif self.own_run is None and text:
            show(text)
        elif text.strip() and any(block["type"] == "toolCall" for block in message["content"]):
            self.note(text.strip(), DIM)

    def _draw_failure(self, event: Json, pad: str = "") -> None:
        name = one_line(event.get("title") or event["tool"], 160)
        if rule := event.get("rule"):
            what = name if event.get("denied") else "A connection"
            denial = f"{pad}✗ {what} was denied, since nobody is here to approve it."
            self.note(f"{denial} To allow it: --allow {shlex.quote(rule)}", YELLOW)
        else:
            lines = text_of(event["content"]).strip().splitlines() or [""]
            # A command's verdict is at the end of its output; other errors begin with the cause.
            ran = event["tool"] == "bash" and event["callId"] in self._started
            for line in lines[-6:-1] if ran else ():
                self.note(f"  │ {line[:300]}", DIM)
            line = lines[-1 if ran else 0]
            if event["callId"] != self._check_call:  # Another event gives a check's verdict.
                self.note(f"{pad}✗ {name}: {one_line(line, 300)}", RED)

    def _draw_meter(self, event: Json) -> None:
        line, done, total = one_line(event["title"], 50), event.get("done"), event.get("total")
        line, live = self._label + line, sys.stderr.isatty() and not self._label
        if done is not None and total:
            percent = 100 * done // total
            line += f": {percent if live else percent // 10 * 10}% of {total / 1e6:,.0f} MB"
        if line != self._meter:
            self.end_line()
            say(line, DIM, end="" if live else "\n")
            self._meter = line


def _check_style(check: Json) -> str:
    return RED if not check["passed"] else YELLOW if check["changed"] else GREEN


def _usage_line(usage: Json) -> str:
    cost = usage["cost"]
    price = "cost unknown" if cost is None else f"${cost:.4f}" if cost else "free"
    return f"{usage['inputTokens']:,} tokens in, {usage['outputTokens']:,} out, {price}"
