"""The ways to reach a model: one class for each wire format, and `choose` to pick one."""

from tadka.providers.anthropic import Anthropic
from tadka.providers.choice import Choice, choose
from tadka.providers.ollama import Ollama
from tadka.providers.openai_chat import OpenAIChat
from tadka.providers.responses import OpenAIResponses
from tadka.providers.retries import Patience
from tadka.providers.text_tools import TextTools
from tadka_protocol.models import ModelFacts, Prices

__all__ = [
    "Anthropic",
    "Choice",
    "ModelFacts",
    "Ollama",
    "OpenAIChat",
    "OpenAIResponses",
    "Patience",
    "Prices",
    "TextTools",
    "choose",
]
