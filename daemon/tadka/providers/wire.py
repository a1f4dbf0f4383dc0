"""What every HTTP provider does with a request, whatever its wire format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from pydantic_core import to_json

from tadka.kernel.provider import Request, Stream
from tadka.providers.exchange import Exchange, Reader
from tadka.providers.reply import well_formed
from tadka.providers.retries import Patience, with_retries
from tadka.providers.service import Service
from tadka.providers.withheld import withholding
from tadka_protocol.messages import Message


class Wire(ABC):
    """A provider. A wire format adds its path, headers, body and reader."""

    path: ClassVar[str]

    def __init__(
        self, service: Service, extra_body: Mapping[str, Any] | None, patience: Patience | None
    ) -> None:
        self.service = service
        self.extra_body = extra_body or {}
        """Fields that join or replace those of `body`. One that is None removes its field."""
        self.patience = patience or Patience()

    @property
    def name(self) -> str:
        return self.service.name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} at {self.service.place}>"

    @abstractmethod
    def headers(self) -> dict[str, str]:
        """The wire's own headers, with names in lower case."""

    @abstractmethod
    def body(self, request: Request) -> dict[str, Any]:
        """The JSON that is posted. A subclass may extend it."""

    @abstractmethod
    def reader(self, body: dict[str, Any], stream: Stream) -> Reader:
        """A reader for one attempt at the reply to `body`."""

    async def complete(self, request: Request, stream: Stream) -> Message:
        async def send(request: Request) -> Message:
            body = self.body(request)
            fields = {k: v for k, v in {**body, **self.extra_body}.items() if v is not None}
            exchange = Exchange(
                self.service,
                self.patience,
                request.model,
                self.path,
                self.headers(),
                to_json(fields),
            )
            return await with_retries(
                lambda: exchange.attempt(self.reader(body, stream)), self.patience, stream
            )

        request = replace(request, system=well_formed(request.system))
        return await withholding(send, self.name, request, stream)
