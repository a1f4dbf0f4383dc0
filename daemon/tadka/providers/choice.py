"""Picks the provider and the model, from what the user named and what their environment holds."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tadka.kernel.errors import ConfigError
from tadka.kernel.provider import Provider
from tadka.providers.anthropic import ANTHROPIC, Anthropic
from tadka.providers.openai_chat import OPENAI, OpenAIChat
from tadka.providers.service import Endpoint

__all__ = ["ENDPOINTS", "Choice", "Endpoint", "Named", "choose", "layered"]

Named = tuple[str | None, str | None]
"""A model and a provider, as far as they are given."""


@dataclass(frozen=True)
class Choice:
    """A provider, and the id that it knows the model by."""

    provider: Provider
    model: str


@dataclass(frozen=True)
class _Listing:
    wire: Callable[..., Provider]
    endpoint: Endpoint
    default_model: str
    ids: str | None = None
    """A pattern for the start of the ids that imply this provider."""


# In order of preference. Later OpenAI models reason by default, and then refuse tools on this wire.
_LISTED = {
    "anthropic": _Listing(Anthropic, ANTHROPIC, "claude-sonnet-5-5", r"claude"),
    "openai": _Listing(OpenAIChat, OPENAI, "gpt-5.4", r"gpt-|chatgpt-|codex-|ft:|o\d+(-|$)"),
    "openai-chat": _Listing(OpenAIChat, OPENAI, "gpt-5.4"),
}
_LOCAL = "local"
_NAMES = (*_LISTED, _LOCAL)
_INSTALL = "run `uv tool install --force '/path/to/tadka[local]'` with the path of your clone"

ENDPOINTS: Mapping[str, Endpoint] = {name: listed.endpoint for name, listed in _LISTED.items()}
"""By provider name. The embedded model has none."""


def choose(model: str | None, provider: str | None, env: Mapping[str, str]) -> Choice:
    """Reads only `env`. A choice's model and provider name always lead to that choice again.

    A `PROVIDER:` in front of the model wins over `provider`, which wins over what the id implies.
    """
    model, provider = (model or "").strip(), (provider or "").strip()
    prefix, rest = _split(model)
    if prefix:
        if _split(rest)[0]:
            raise ConfigError(f"The model {model!r} names two providers. Write it as PROVIDER:ID.")
        provider, model = prefix, rest
    provider = provider or (_implied(model, env) if model else _fallback(env))
    if provider == _LOCAL:
        return _embedded(model, env)
    if provider not in _LISTED:
        raise ConfigError(f"There is no provider {provider!r}. Use one of: {', '.join(_NAMES)}.")
    listed = _LISTED[provider]
    url, key = listed.endpoint.url_in(env), listed.endpoint.key_in(env)
    wire = listed.wire(name=provider, base_url=url, api_key=key)
    return Choice(wire, model or listed.default_model)


def layered(layers: Sequence[Named]) -> Named:
    """One model and provider of several pairs, the strongest first.

    A weaker pair fills in the missing half, unless the halves plainly don't belong together: with
    a gateway and its model in the settings, `--model claude-opus-5` still means Anthropic.
    """
    model = provider = None
    for weak_model, weak_provider in layers:
        if model is None and provider is None:
            model, provider = weak_model or None, weak_provider or None
        elif model is None and weak_model:
            if (_split(weak_model)[0] or weak_provider or provider) == provider:
                model = weak_model
        elif provider is None and model != _LOCAL and not (weak_model and _claimed(model or "")):
            provider = _split(weak_model or "")[0] or weak_provider or None
    return model, provider


def _split(model: str) -> tuple[str | None, str]:
    """Ids hold colons too, as in `llama3:8b`, so only a provider's name counts as a prefix."""
    prefix, colon, rest = model.partition(":")
    return (prefix, rest.strip()) if colon and prefix in _NAMES else (None, model)


def _claimed(model: str) -> str | None:
    """The provider that an id belongs to by its looks."""
    if model == _LOCAL:
        return _LOCAL
    return next((name for name, of in _LISTED.items() if of.ids and re.match(of.ids, model)), None)


def _implied(model: str, env: Mapping[str, str]) -> str:
    if name := _claimed(model):
        return name
    # An id that no vendor claims is more likely a gateway's than a vendor's.
    gateways = [name for name, at in ENDPOINTS.items() if at.url_in(env) != at.url]
    if configured := gateways or _with_keys(env):
        return configured[0]
    raise ConfigError(
        f"No provider is set up for the model {model!r}. Set {OPENAI.url_variable} or "
        f"{ANTHROPIC.url_variable} to the server that has it, or write it as PROVIDER:ID "
        f"with one of: {', '.join(_NAMES)}."
    )


def _with_keys(env: Mapping[str, str]) -> list[str]:
    return [name for name, endpoint in ENDPOINTS.items() if endpoint.key_in(env)]


def _fallback(env: Mapping[str, str]) -> str:
    if names := _with_keys(env):
        return names[0]
    from tadka.providers.local import available

    if available():
        return _LOCAL
    raise ConfigError(
        "No model is set up. Do one of these:\n"
        f"  - set {ANTHROPIC.key_variable};\n"
        f"  - set {OPENAI.key_variable};\n"
        f"  - set {OPENAI.url_variable} to a compatible server, and name its model with --model;\n"
        f"  - install the embedded model, which needs no key: {_INSTALL}."
    )


def _embedded(model: str, env: Mapping[str, str]) -> Choice:
    from tadka.providers.local import STARTER, Local, available

    if not available():
        raise ConfigError(f"The embedded model is not installed. To add it, {_INSTALL}.")
    return Choice(Local(env), STARTER if model in ("", _LOCAL) else model)
