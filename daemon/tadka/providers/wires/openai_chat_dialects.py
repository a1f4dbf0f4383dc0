"""Adjusts a Chat Completions history for servers that demand more than OpenAI does."""

import hashlib
import re
from collections.abc import Container
from typing import Any

Messages = list[dict[str, Any]]

MISTRAL = re.compile(r"(mis|mix|codes|devs|magis|minis|pix)tral", re.IGNORECASE)
_GEMINI = re.compile(r"gemini-(?![12]\b)\d")
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def in_dialect(messages: Messages, model: str, refused: Container[str]) -> Messages:
    """Return the messages as this model's server wants them. They are changed in place."""
    calling = [message for message in messages if "tool_calls" in message]
    # DeepSeek wants the field beside every call, even one that was made without thinking.
    is_deepseek = "deepseek" in model.lower() and "echoes" not in refused
    if is_deepseek or any("reasoning_content" in each for each in messages):
        for message in calling:
            message.setdefault("reasoning_content", "")
    # Gemini wants a signature on a reply's first call, even if another model made it.
    if _GEMINI.search(model):
        for message in calling:
            if "reasoning_details" not in message:
                message["tool_calls"][0].setdefault("extra_content", _NO_SIGNATURE)
    if "claude" in model and "caching" not in refused:
        _mark_for_claude(messages)
    if MISTRAL.search(model):
        _shorten_ids(messages)
    return messages


def _mark_for_claude(messages: Messages) -> None:
    """Add Anthropic's cache marks. Gateways pass them on, but set none themselves."""
    system = [message for message in messages[:1] if message["role"] == "system"]
    for message in [*system, *(m for m in messages[-1:] if m["role"] != "assistant")]:
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        message["content"][-1]["cache_control"] = {"type": "ephemeral"}


def _shorten_ids(messages: Messages) -> None:
    """Make each id nine letters or digits, as Mistral wants."""
    for message in messages:
        for call in message.get("tool_calls", ()):
            call["id"] = _mistral_id(call["id"])
        if message["role"] == "tool":
            message["tool_call_id"] = _mistral_id(message["tool_call_id"])


def _mistral_id(call_id: str) -> str:
    if re.fullmatch(r"[a-zA-Z0-9]{9}", call_id):
        return call_id
    return hashlib.sha256(call_id.encode()).hexdigest()[:9]
