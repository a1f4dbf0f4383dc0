"""Picks the provider and the model, from what the user named and what their environment holds."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tadka.kernel.errors import ConfigError, NoModel, ProviderError
from tadka.kernel.seams.provider import Catalogue, Provider, Request, Stream
from tadka.providers.models.families import STARTER, VENDORS
from tadka.providers.models.listing import listed_id
from tadka.providers.registry import ENDPOINTS, LOCAL, Env, Registry
from tadka_protocol.messages import Message

ModelAndProvider = tuple[str | None, str | None]
"""A model's name and a provider's name. Either may be missing."""

BUILT_IN = Registry()
PROBE_SECONDS = 2

_INSTALL = "run `uv tool install --force '/path/to/tadka[local]'` with the path of your clone"


@dataclass(frozen=True)
class Choice:
    """A provider, and the id that it knows the model by."""

    provider: Provider
    model: str


class _NoProvider:
    name = ""

    async def complete(self, request: Request, stream: Stream) -> Message:
        raise NoModel("This session has no model. /model lists them, and picks one.")


NO_CHOICE = Choice(_NoProvider(), "")
"""Stands in until a model is set up, so that a session can be opened and looked at."""


async def choose(
    model: str | None, provider: str | None, env: Env, registry: Registry = BUILT_IN
) -> Choice:
    """Fill in whichever of the model and the provider is missing, and return the choice.

    A `PROVIDER:` in front of the model wins over `provider`, which wins over what the id implies.
    Only `env` is read, and the only server that is asked is Ollama, for its list of models.
    """
    prefix, model_id = registry.split(model := (model or "").strip())
    if prefix and registry.split(model_id)[0]:
        raise ConfigError(f"The model {model!r} names two providers. Write it as PROVIDER:ID.")
    provider = prefix or (provider or "").strip()
    if not provider and model_id:
        provider = await _provider_for(model_id, env, registry)
    elif not provider:
        provider = await _default_provider(env, registry)
    model_id = model_id or await _default_model(provider, env, registry)
    return build_choice(model_id, provider, env, registry)


async def choose_model(
    env: Env,
    given: ModelAndProvider,
    settings: ModelAndProvider = (None, None),
    registry: Registry = BUILT_IN,
) -> Choice:
    """Pick a model and a provider: what was given beats the environment, which beats settings."""
    from_env = (env.get("TADKA_MODEL"), env.get("TADKA_PROVIDER"))
    return await choose(*merge_choices([given, from_env, settings], registry), env, registry)


def build_choice(model: str, provider: str, env: Env, registry: Registry = BUILT_IN) -> Choice:
    """Build the choice for a model and a provider that are both known, without any guessing."""
    check_name(provider, registry)
    if provider != LOCAL:
        return Choice(registry.connect(provider, env), model)
    from tadka.providers.local import Local, available

    if not available():
        raise NoModel(f"The embedded model is not installed. To add it, {_INSTALL}.")
    return Choice(Local(env, models=registry.facts(LOCAL)), STARTER if model == LOCAL else model)


def fast_model(choice: Choice) -> str:
    """Return the small model of the chosen model's vendor, or else the chosen model itself."""
    vendor = VENDORS.get(_owner(choice.model) or "")
    return vendor.fast_model if vendor else choice.model


def stays_at_provider(
    provider: str, current: str, model: str, env: Env, registry: Registry
) -> bool:
    """Return whether a change from the model `current` to `model` stays at `provider`."""
    if provider == LOCAL or _points_elsewhere(current, model, registry):
        return False
    # A gateway may serve any id, but a vendor's own server has only that vendor's.
    is_vendor = provider in VENDORS and not registry.is_gateway(provider, env)
    return not is_vendor or _owner(model) == _owner(current)


def merge_choices(
    layers: Sequence[ModelAndProvider], registry: Registry = BUILT_IN
) -> ModelAndProvider:
    """Merge several pairs of model and provider into one. The strongest pair comes first.

    A weaker pair fills in the missing half, unless the halves plainly don't belong together: with
    a gateway and its model in the settings, `--model claude-opus-5` still means Anthropic.
    """
    model = provider = None
    for weak_model, weak_provider in layers:
        prefix, weak_id = registry.split(weak_model or "")
        weak_provider = prefix or weak_provider or None
        if model is None and provider is None:
            model, provider = weak_model or None, weak_provider
        elif model is None and weak_model:
            model = weak_model if weak_provider in (None, provider) else None
        elif provider is None and model and _owner(model) != LOCAL:
            conflicts = weak_id and _points_elsewhere(weak_id, model, registry)
            provider = None if conflicts else weak_provider
    return model, provider


def changes_provider(own: ModelAndProvider, other: ModelAndProvider, registry: Registry) -> bool:
    """Return whether `other` leaves the provider of the user's `own` pair, or runs a model here."""

    def provider_of(model: str | None, provider: str | None) -> str | None:
        return registry.split(model or "")[0] or provider or _owner(model or "")

    if not any(other):
        return False
    before, after = provider_of(*own), provider_of(*merge_choices([other, own], registry))
    return (after == LOCAL and other[0] != own[0]) or (any(own) and after != before)


def check_name(provider: str, registry: Registry) -> None:
    """Raise `ConfigError` if no provider has this name."""
    if provider not in registry.names:
        raise ConfigError(
            f"There is no provider {provider!r}. Use one of: {', '.join(registry.names)}; "
            "or add it to `providers` in the home's settings.json."
        )


def _owner(model: str) -> str | None:
    """Return the provider that a model's id belongs to, judging by the id alone."""
    if model == LOCAL or re.match(r"[/~.].*\.gguf$", model):
        return LOCAL
    return next((name for name, vendor in VENDORS.items() if re.match(vendor.ids, model)), None)


def _points_elsewhere(current: str, model: str, registry: Registry) -> bool:
    """Return whether `model` names a provider, is local, or is of another vendor than `current`."""
    prefix, owner = registry.split(model)[0], _owner(model)
    return prefix is not None or owner == LOCAL or owner not in (None, _owner(current))


def _vendor_with_key(env: Env, registry: Registry) -> str | None:
    return next((name for name in VENDORS if registry.has_key(name, env)), None)


async def _provider_for(model: str, env: Env, registry: Registry) -> str:
    """Guess the provider of a model that was named without one."""
    if owner := _owner(model):
        return owner
    for name, settings in registry.providers.items():
        if settings.model == model or f"{name}:{model}" in registry.models:
            return name
    # An id that no vendor claims is more likely a gateway's or Ollama's than a vendor's.
    if gateways := [name for name in VENDORS if registry.is_gateway(name, env)]:
        return gateways[0]
    in_ollama = await _ollama_models(env, registry)
    if listed_id(in_ollama, model):
        return "ollama"
    if len(added := [name for name in registry.providers if name not in VENDORS]) == 1:
        return added[0]
    if in_ollama:
        return "ollama"
    if vendor := _vendor_with_key(env, registry):
        return vendor
    raise NoModel(
        f"No provider is set up for the model {model!r}. Start Ollama, set OPENAI_BASE_URL or "
        "ANTHROPIC_BASE_URL to the server that has it, or write it as PROVIDER:ID with one of: "
        f"{', '.join(registry.names)}."
    )


async def _default_provider(env: Env, registry: Registry) -> str:
    if vendor := _vendor_with_key(env, registry):
        return vendor
    for name, settings in registry.providers.items():
        if settings.model and name not in VENDORS:
            return name
    if await _ollama_models(env, registry):
        return "ollama"
    from tadka.providers.local import available

    if available():
        return LOCAL
    raise NoModel(
        "No model is set up. Do one of these:\n"
        "  - set ANTHROPIC_API_KEY;\n"
        "  - set OPENAI_API_KEY;\n"
        "  - start Ollama and pull a model, or set OLLAMA_HOST to where it runs;\n"
        "  - set OPENAI_BASE_URL to a compatible server, and name its model with --model;\n"
        f"  - install the embedded model, which needs no key: {_INSTALL}."
    )


async def _default_model(provider: str, env: Env, registry: Registry) -> str:
    check_name(provider, registry)
    if provider == LOCAL:
        return LOCAL
    if configured := registry.settings(provider, env).model:
        return configured
    for name, vendor in VENDORS.items():
        if ENDPOINTS.get(provider) is ENDPOINTS[name]:  # A vendor may have several wires.
            return vendor.default_model
    if provider != "ollama":
        raise ConfigError(f"Name a model of {provider}: --model {provider}:ID.")
    if not (models := await _ollama_models(env, registry)):
        raise NoModel(
            "Ollama is not running, or has no model. Start it or set OLLAMA_HOST, "
            "and run `ollama pull NAME`."
        )
    return models[0]


async def _ollama_models(env: Env, registry: Registry) -> list[str]:
    """List Ollama's chat models, latest first and hosted ones last. Empty if it can't be asked."""
    ollama = registry.connect("ollama", env)
    assert isinstance(ollama, Catalogue)
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            models = await ollama.models()
    except (ProviderError, TimeoutError):
        return []
    chat_models = [each for each in models if not re.search("embed|bge-|minilm", each.id)]
    return [each.id for each in sorted(chat_models, key=lambda each: each.prices is None)]
