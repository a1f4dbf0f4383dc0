"""What is known of a model."""

from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import Field

from tadka_protocol.model import Maybe, Model

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
"""One scale for how hard any model thinks, from the least to the most."""


def nearest(wanted: str | None, levels: Sequence[Effort]) -> Effort | None:
    """A model's own level for an effort. Wanting some thought never turns it off."""
    if wanted not in EFFORTS:
        return None
    levels = [level for level in levels if level != "none" or wanted == "none"]
    place = EFFORTS.index(wanted)
    return min(levels, key=lambda level: abs(EFFORTS.index(level) - place), default=None)


class Prices(Model):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cache_read: Maybe[float] = Field(default=None, ge=0, allow_inf_nan=False)
    """With `cacheWrite`, the same as `input` if it is left out."""
    cache_write: Maybe[float] = Field(default=None, ge=0, allow_inf_nan=False)


class ModelFacts(Model):
    """What is left out is unknown."""

    context_window: Maybe[int] = Field(default=None, gt=0)
    max_output_tokens: Maybe[int] = Field(default=None, gt=0)
    prices: Maybe[Prices] = None
    efforts: Maybe[list[Effort]] = None
    """The levels that it tells apart. Any other becomes the nearest of these."""
    tool_calls: Maybe[Literal["native", "text"]] = None
    images: Maybe[bool] = None


class ModelInfo(ModelFacts):
    """A model that a provider offers. What is left out is unknown."""

    provider: str
    id: str
