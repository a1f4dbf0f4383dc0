"""The two shapes of failure: of a request, and of a run."""

from tadka_protocol.model import Model


class ResponseError(Model):
    """A request failed. The message names the cause and the fix, and is fit to show."""

    code: int
    message: str


class RunError(Model):
    """Why a run did not complete."""

    kind: str
    """`authentication`, `quota`, `rate`, `overflow`, `refusal`, `connection`, `provider`,
    `configuration`, `store`, `limit`, `interrupted`, `output`, `exception`, or from `finish`
    `failed` or `blocked`; more may be added."""
    message: str
