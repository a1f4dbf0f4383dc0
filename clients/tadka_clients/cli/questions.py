"""Asking a question on a terminal, and reading the line that answers it."""

import os
import signal
import sys
import termios

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.output import BOLD, DIM, GREEN, RED, YELLOW, say
from tadka_clients.questions import keyed_options
from tadka_protocol.questions import shown_lines, takes_reason
from tadka_protocol.text import one_line

STYLES = {"title": BOLD, "plain": "", "added": GREEN, "removed": RED, "faint": DIM, "note": YELLOW}
_WORDS = {"yes": "y", "no": "n"}


def present(question: Json) -> None:
    """Print a question and its options, with all that an approval would cover, however long."""
    for kind, text in shown_lines(question):
        say(text, STYLES[kind])
    for key, option in keyed_options(question).items():
        reason = " (add a reason after the n)" if takes_reason(question, option["id"]) else ""
        say(f"  [{key}] {one_line(option['label'], 200)}{reason}")
    if "rule" in question:
        say("  To change the rule, add your own after the s or a.", DIM)
    if question["kind"] == "ask":
        what = "a number, or your own answer" if question["options"] else "your answer"
        say(f"  Type {what}.", DIM)
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed ahead answers nothing.
    say("> ", end="")


def interpret(question: Json, line: str) -> Json | None:
    """Return the answer that a typed line gives. If it gives none, ask again and return None."""
    options = keyed_options(question)
    if question["kind"] == "ask" and line.strip():
        chosen = options.get(line.strip())
        return {"option": chosen["id"]} if chosen else {"text": line.strip()}
    word, _, rest = line.strip().partition(" ")
    word = word.lower().rstrip(",:.")
    by_id = {option["id"]: option for option in options.values()}
    option = options.get(_WORDS.get(word, word)) or by_id.get(word)
    if option and option["id"] in ("session", "always") and _is_rule(rest.strip(), question):
        return {"option": option["id"], "rule": rest.strip()}
    # More words after a yes are a sentence such as "a different way", not an approval.
    if option is None or (rest.strip() and option["id"] != "deny"):
        what = f"one of {', '.join(options)}" if options else "an answer"
        say(f"Type {what}, then Enter.\n> ", end="")
        return None
    return {"option": option["id"], "text": rest.strip() or None}


def _is_rule(text: str, question: Json) -> bool:
    """Return whether a text is meant as a rule, though it may be a malformed one."""
    tool = question.get("rule", "").partition("(")[0]
    return bool(text) and (text == tool or any(mark in text.split()[0] for mark in "(*"))


def ask_to_go_ahead() -> bool:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    say("Go ahead? [y/N] ", BOLD, end="")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return os.read(0, 1000).strip().lower() in (b"y", b"yes")
