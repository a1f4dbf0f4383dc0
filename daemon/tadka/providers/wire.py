"""What every HTTP provider does with a request, whatever its wire format."""

import asyncio
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from pydantic_core import to_json

from tadka.kernel.errors import ProviderError
from tadka.kernel.provider import Request, Stream
from tadka.providers import catalogue
from tadka.providers.exchange import Exchange, Reader
from tadka.providers.facts import FREE, Facts, Feature, cost
from tadka.providers.failures import Unsupported
from tadka.providers.inline_thinking import InlineThinking
from tadka.providers.listing import ANY_MODEL, among
from tadka.providers.memory import Memory
from tadka.providers.reply import well_formed
from tadka.providers.retries import Patience, with_retries
from tadka.providers.service import Endpoint, Service
from tadka.providers.text_tools import with_text_tools
from tadka.providers.withheld import withholding, without_images
from tadka_protocol.messages import Message, Usage
from tadka_protocol.models import ModelFacts, ModelInfo

LOOKUP_SECONDS = 3
logger = logging.getLogger(__name__)
_told: Memory[Facts] = Memory()
_refused: Memory[frozenset[Feature]] = Memory()


class Wire(ABC):
    """A provider. A wire format adds its path, headers, body, reader and list of models.

    Args:
        base_url: With `api_key`. The wire's variables are read only if no server is named.
        socket: The path of a Unix socket to connect through.
        headers: Added to the wire's own, or replacing them. An empty value removes one.
        extra_body: Added to the request's fields, or replacing them. None removes one.
        models: Facts by model id, which beat what the server and the catalogue say.
        env: Where the proxy and certificate variables are read; by default the process's.
    """

    path: ClassVar[str]
    vendor: ClassVar[Endpoint]
    wire_name: ClassVar[str]

    def __init__(
        self,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        name: str | None = None,
        socket: str | os.PathLike[str] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        patience: Patience | None = None,
        models: Mapping[str, ModelFacts] | None = None,
        env: Mapping[str, str] = os.environ,
        endpoint: Endpoint | None = None,
    ) -> None:
        self.service = Service.at(
            endpoint or self.vendor, name or self.wire_name, base_url, api_key, headers, socket, env
        )
        self.extra_body = extra_body or {}
        self.patience = patience or Patience()
        self._given = models or {}

    @property
    def name(self) -> str:
        return self.service.name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} at {self.service.place}>"

    def headers(self) -> dict[str, str]:
        """The wire's own headers, with names in lower case."""
        return {"authorization": f"Bearer {self.service.key}"} if self.service.key else {}

    @abstractmethod
    def body(self, request: Request, facts: Facts) -> dict[str, Any]:
        """The JSON that is posted."""

    @abstractmethod
    def reader(self, body: dict[str, Any], facts: Facts, stream: Stream) -> Reader:
        """A reader for one attempt at the reply to `body`."""

    @abstractmethod
    def presumed(self, model: str) -> Facts:
        """What the id alone tells."""

    @abstractmethod
    async def listing(self) -> dict[str, Facts]:
        """The server's models, and what it says of each."""

    async def told(self, model: str) -> Facts:
        """What the server says of one model."""
        return among(await self.listing(), model)

    async def models(self) -> list[ModelInfo]:
        listing = await self._exchange("", "").explained(self.listing())
        names = [name for name in listing if name != ANY_MODEL]
        return [await self._info(name, self._merged(name, listing[name])) for name in names]

    async def describe(self, model: str) -> ModelInfo:
        return await self._info(model, await self._facts(model))

    async def complete(self, request: Request, stream: Stream) -> Message:
        facts = await self._facts(request.model)
        request = replace(request, system=well_formed(request.system))
        if facts.images is False:
            request = without_images(request, stream)
        # The catalogue's first use is slow, so it loads while the model works.
        listed = asyncio.ensure_future(self._listed(request.model, facts))
        try:
            send = partial(self._adapting, facts=facts, stream=stream)
            reply = await withholding(send, self.name, request, stream)
            reply.usage = self._priced(reply.usage or Usage(), request.model, facts, await listed)
        except ProviderError:
            _told.forget(self._key(request.model))  # The server may be mended before the next try.
            raise
        finally:
            listed.cancel()
        return reply

    async def get(self, path: str, body: object = None) -> Any:
        """One small JSON answer, for `listing` and `told`."""
        return await self._exchange("", path, body).fetch()

    async def _adapting(self, request: Request, facts: Facts, stream: Stream) -> Message:
        """Send the request, and again without each part that the server says it can't take."""
        key = self._key(request.model)
        facts = facts.without(*_refused.get(key) or ())
        while True:
            post = partial(self._post, facts=facts)
            try:
                if facts.tool_calls == "text" or "tools" in facts.refused:
                    return await with_text_tools(post, request, stream)
                return await post(request, stream)
            except Unsupported as error:
                if not (feature := self._to_give_up(error, request, facts)):
                    raise
                facts = facts.without(feature)
                _refused.keep(key, facts.refused, 3600)
                how = "with tool calls as text" if feature == "tools" else f"without {feature}"
                stream.retry(f"{error.said} Sending the request again {how}.", 0)

    def _to_give_up(self, error: Unsupported, request: Request, facts: Facts) -> Feature | None:
        given = self._given.get(request.model, ModelFacts())
        for feature in error.features:
            if feature == "tools":
                if request.tools and "tools" not in facts.refused and not given.tool_calls:
                    return feature
            elif self.body(request, facts.without(feature)) != self.body(request, facts):
                return feature
        return None

    async def _post(self, request: Request, stream: Stream, facts: Facts) -> Message:
        body = self.body(request, facts)
        fields = {k: v for k, v in {**body, **self.extra_body}.items() if v is not None}
        exchange = self._exchange(request.model, self.path, fields)

        async def attempt() -> Message:
            inline = InlineThinking(stream)
            return inline.finish(await exchange.attempt(self.reader(body, facts, inline)))

        return await with_retries(attempt, self.patience, stream)

    def _exchange(self, model: str, path: str, body: object = None) -> Exchange:
        content = None if body is None else to_json(body)
        return Exchange(self.service, self.patience, model, path, self.headers(), content)

    def _key(self, model: str) -> tuple[object, ...]:
        service = self.service
        return self.wire_name, service.base_url, service.socket, service.key, model

    async def _facts(self, model: str) -> Facts:
        if (told := _told.get(self._key(model))) is None:
            # A server nearby may be restarted with another model at any time.
            seconds = 60 if self.service.is_nearby else 3600
            try:
                async with asyncio.timeout(LOOKUP_SECONDS):
                    told = await self._exchange(model, "").explained(self.told(model))
            except (ProviderError, TimeoutError) as error:
                logger.debug("Nothing is known of %s: %s", model, error)
                told, seconds = Facts(), 60
            _told.keep(self._key(model), told, seconds)
        return self._merged(model, told)

    def _merged(self, model: str, told: Facts) -> Facts:
        given = self._given.get(model, ModelFacts())
        facts = self.presumed(model).under(told).under(given)
        facts.output_limit = given.max_output_tokens
        return facts

    async def _listed(self, model: str, facts: Facts) -> catalogue.Entry | None:
        return None if facts.prices else await catalogue.find(self.service.place, model)

    async def _info(self, model: str, facts: Facts) -> ModelInfo:
        if facts.prices != FREE and (entry := await catalogue.find(self.service.place, model)):
            facts = Facts().under(entry.facts()).under(facts)
        public = {name: getattr(facts, name) for name in ModelFacts.model_fields}
        return ModelInfo(provider=self.name, id=model, **public)

    def _priced(
        self, usage: Usage, model: str, facts: Facts, entry: catalogue.Entry | None
    ) -> Usage:
        """The settings' prices, else the server's bill, else its prices, else the list's."""
        if usage.cost is not None and not self._given.get(model, ModelFacts()).prices:
            return usage
        if facts.prices == FREE:
            usage.cost = 0.0
        elif usage.input_tokens or usage.output_tokens:  # With no count, zero would be a lie.
            usage.cost = cost(usage, facts.prices) if facts.prices else entry and entry.cost(usage)
        return usage
