"""The ways to reach a model: one class for each wire format, and `choose` to pick one."""

from tadka.providers.anthropic import Anthropic
from tadka.providers.choice import Choice, choose
from tadka.providers.openai_chat import OpenAIChat
from tadka.providers.retries import Patience

__all__ = ["Anthropic", "Choice", "OpenAIChat", "Patience", "choose"]
