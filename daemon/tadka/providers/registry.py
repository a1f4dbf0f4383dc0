"""The providers that can be named: those built in, and those that settings add or change."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import ConfigDict, Field

from tadka.kernel.errors import ConfigError, NoModel
from tadka.kernel.seams.provider import Provider
from tadka.providers.key_command import KeyedByCommand
from tadka.providers.models.families import STARTER
from tadka.providers.request.retries import Patience
from tadka.providers.service import Endpoint
from tadka.providers.wires.anthropic import Anthropic
from tadka.providers.wires.ollama import Ollama
from tadka.providers.wires.openai_chat import OpenAIChat
from tadka.providers.wires.openai_responses import OpenAIResponses
from tadka.providers.wires.wire import Wire
from tadka_protocol.model import Model
from tadka_protocol.models import ModelFacts

LOCAL = "local"
WIRES: dict[str, type[Wire]] = {
    "anthropic": Anthropic,
    "openai": OpenAIResponses,
    "openai-responses": OpenAIResponses,
    "openai-chat": OpenAIChat,
    "ollama": Ollama,
}
ENDPOINTS: Mapping[str, Endpoint] = {name: wire.vendor for name, wire in WIRES.items()}
"""Each built-in provider's URL and variables, by its name. The embedded model has none."""
_OTHER_KEYS = {"ANTHROPIC_AUTH_TOKEN"} | {
    f"{name}_API_KEY"
    for name in ("AZURE_OPENAI", "DEEPSEEK", "GEMINI", "GROQ", "MISTRAL", "OPENROUTER", "XAI")
}

Env = Mapping[str, str]


def checked_name(name: str) -> str:
    if name == LOCAL or not re.fullmatch(r"\w[\w.-]*", name):
        raise ConfigError(f"A provider can't be named {name!r}. Use another single word.")
    return name


class ProviderSettings(Model):
    """One entry of `providers` in settings.json."""

    model_config = ConfigDict(extra="forbid")

    wire: Literal[*WIRES] | None = None  # type: ignore[valid-type]
    base_url: str | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    key_command: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    headers: dict[str, str] = Field(default_factory=dict)
    extra_body: dict[str, Any] = Field(default_factory=dict)
    idle_seconds: float = Field(default=Patience.idle, gt=0)
    model: str | None = None


@dataclass(frozen=True)
class Registry:
    """Finds a provider's URL, key and settings by its name, and builds the provider."""

    providers: Mapping[str, ProviderSettings] = field(default_factory=dict)
    models: Mapping[str, ModelFacts] = field(default_factory=dict)
    """The facts that settings give for models, keyed by `ID` or `PROVIDER:ID`."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*WIRES, LOCAL, *self.providers]))

    @property
    def key_variables(self) -> set[str]:
        named = {each.api_key_env for each in self.providers.values() if each.api_key_env}
        return named | {endpoint.key_variable for endpoint in ENDPOINTS.values()} | _OTHER_KEYS

    def split(self, model: str) -> tuple[str | None, str]:
        """Split `PROVIDER:ID`. The provider is None for a bare id, even one like `llama3:8b`."""
        prefix, colon, rest = model.partition(":")
        return (prefix, rest.strip()) if colon and prefix in self.names else (None, model)

    def url(self, name: str, env: Env) -> str:
        """Return the provider's URL: from its variable, else from settings, else the vendor's."""
        vendor = self._wire(name).vendor
        if name in WIRES and env.get(vendor.url_variable, "").strip():
            return vendor.url_in(env)
        configured = self.providers[name].base_url if name in self.providers else None
        return vendor.url_in({vendor.url_variable: configured or ""})

    def is_gateway(self, name: str, env: Env) -> bool:
        """Return whether the provider points at another server than its vendor's own."""
        return self.url(name, env) != self._wire(name).vendor.url

    def has_key(self, name: str, env: Env) -> bool:
        return bool(self._key(name, env) or self.settings(name, env).key_command)

    def settings(self, name: str, env: Env) -> ProviderSettings:
        """Return the provider's settings, less their secrets if a variable changes the URL."""
        configured = self.providers.get(name) or ProviderSettings()
        if self.url(name, env) == self.url(name, {}):
            return configured
        cleared = dict.fromkeys(("base_url", "api_key_env", "key_command"))
        return configured.model_copy(update=cleared | {"headers": {}})

    def facts(self, name: str) -> dict[str, ModelFacts]:
        """Return the configured facts by model id. A `PROVIDER:ID` entry beats a bare `ID`."""
        prefix = f"{name}:"
        own = [key for key in self.models if key.startswith(prefix)]
        return {**self.models, **{key.removeprefix(prefix): self.models[key] for key in own}}

    def is_lean(self, name: str, model: str) -> bool:
        """Return whether a provider's model gets the lean agent. The starter always does."""
        configured = self.facts(name).get(model)
        return (name, model) == (LOCAL, STARTER) or bool(configured and configured.lean)

    def connect(self, name: str, env: Env) -> Provider:
        """Build the named provider. Nothing is sent to it yet."""
        settings, wire, key = self.settings(name, env), self._wire(name), self._key(name, env)
        if self._wire_name(name) == "openai" and self.is_gateway(name, env):
            wire = OpenAIChat
        if settings.api_key_env and not (key or settings.key_command):
            raise NoModel(
                f"The provider {name} needs a key. Set {settings.api_key_env}, "
                "or give it a `keyCommand` in settings.json."
            )

        def with_key(api_key: str) -> Wire:
            return wire(
                name=name,
                base_url=self.url(name, env),
                api_key=api_key,
                headers=settings.headers,
                extra_body=settings.extra_body,
                patience=Patience(idle=settings.idle_seconds),
                models=self.facts(name),
                env=env,
                endpoint=_labelled(wire.vendor, name, settings, by_command=not key),
            )

        if key or not settings.key_command:
            return with_key(key)
        return KeyedByCommand(name, settings.key_command, env, with_key)

    def _wire_name(self, name: str) -> str:
        configured = self.providers[name].wire if name in self.providers else None
        return name if name in WIRES else configured or "openai-chat"

    def _wire(self, name: str) -> type[Wire]:
        return WIRES[self._wire_name(name)]

    def _key(self, name: str, env: Env) -> str:
        """Read the provider's key. A vendor's variable never serves a provider of another name."""
        own = ENDPOINTS[name].key_variable if name in ENDPOINTS else ""
        return env.get(self.settings(name, env).api_key_env or own, "").strip()


def _labelled(base: Endpoint, name: str, settings: ProviderSettings, by_command: bool) -> Endpoint:
    """Return `base` with the settings in use in place of its variables, for errors to name."""
    where = f"providers.{name}.{{}} in settings.json".format
    key = settings.api_key_env or (base.key_variable if name in WIRES else where("apiKeyEnv"))
    return replace(
        base,
        url_variable=where("baseUrl") if settings.base_url else base.url_variable,
        key_variable=where("keyCommand") if settings.key_command and by_command else key,
    )
