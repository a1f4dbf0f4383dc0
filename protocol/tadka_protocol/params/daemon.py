"""The daemon itself, and the models that it can reach."""

from pydantic import Field

from tadka_protocol.model import Maybe, Model
from tadka_protocol.models import ModelInfo


class ModelListParams(Model):
    """Whose models to list."""

    provider: Maybe[str] = None
    """The only provider to ask. By default, all that are set up are asked."""
    cwd: Maybe[str] = None
    """The folder whose settings apply, beside the home's."""


class Models(Model):
    """List the providers' models."""

    models: list[ModelInfo]
    problems: dict[str, str]
    """Why a provider listed no models, by the provider's name."""


class DaemonStatus(Model):
    """The daemon's process, version and load."""

    pid: int
    socket: Maybe[str] = None
    """The path of the daemon's socket. A private daemon has none."""
    version: str
    protocol: int
    clients: int
    """The number of connections other than the caller's."""
    runs: int
    """The number of runs that are at work, or waiting for an answer."""
    tasks: int = 0
    """The number of tasks in the daemon's event loop, for finding leaks."""
    outdated: Maybe[bool] = None
    """Whether the copy of Tadka that it runs was removed or changed since it started."""


class StopParams(Model):
    """The condition for stopping the daemon."""

    if_idle: bool = False
    """Whether to fail with `BUSY` if there is a run, another client or an unrecorded session.

    Other clients do not keep a daemon that is `outdated`.
    """


class Environment(Model):
    """The environment that a client's runs use."""

    env: dict[str, str]
    umask: Maybe[int] = Field(default=None, ge=0, le=0o777)
    """The umask for the files that this client's runs create. By default, the daemon's."""
