"""Numbers, buckets and vectors. docs/how-to/kinds.md gives the rules for odd values."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Set
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

from hushtally.shared.domain import NONE, Domain, Value, real_of
from hushtally.shared.settings import Settings

MAX_MAGNITUDE = 1e18


def read_range(settings: Settings) -> tuple[float, float]:
    low, high = (settings.number(key, -MAX_MAGNITUDE, MAX_MAGNITUDE) for key in ("low", "high"))
    if high <= low:
        raise settings.error("high", "must be above low.")
    return low + 0.0, high + 0.0


class Numbers(Domain):
    """Numbers in a range. Each of the grid's points has one permanent response, and so has None."""

    RESPONSES_BEYOND_STEPS: ClassVar[int] = 2

    low: float
    high: float
    steps: int = 1
    """Of the grid, which the mechanism decides."""

    @property
    def size(self) -> int:
        return self.steps + self.RESPONSES_BEYOND_STEPS

    def _normalize(self, recorded: object) -> Value:
        number = real_of(recorded)
        return NONE if math.isnan(number) else min(max(number, self.low), self.high)

    def holds(self, recorded: object) -> bool:
        return self.low <= real_of(recorded) <= self.high

    def level(self, number: float, steps: int, offset: float) -> int:
        """Rounds to a grid of equal steps. With a uniform offset from 0 to 1, it is unbiased."""
        return min(steps, math.floor(self.fraction(number) * steps + offset))

    def fraction(self, number: Any) -> Any:
        """How far a number, or each of an array of them, lies from `low` to `high`."""
        return (number - self.low) / (self.high - self.low)

    def parameters(self) -> dict[str, object]:
        return {"low": repr(self.low), "high": repr(self.high)}


class Buckets(Domain):
    """A number normalises to its bucket's label. The end buckets take all that is out of range."""

    edges: tuple[float, ...]

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """In order, and then NONE."""
        inner = [repr(edge).removesuffix(".0") for edge in self.edges[1:-1]]
        between = (f"[{lower}, {upper})" for lower, upper in pairwise(inner))
        return (f"< {inner[0]}", *between, f">= {inner[-1]}", NONE)

    @cached_property
    def index(self) -> dict[Value, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @property
    def size(self) -> int:
        return len(self.labels)

    def _normalize(self, recorded: object) -> Value:
        if isinstance(recorded, str):
            return self.labels[self.index.get(recorded, -1)]
        number = real_of(recorded)
        if math.isnan(number):
            return NONE
        return self.labels[bisect_right(self.edges, number, 1, len(self.edges) - 1) - 1]

    def parameters(self) -> dict[str, object]:
        return {"edges": [repr(edge) for edge in self.edges]}


class Vectors(Domain):
    dimensions: tuple[str, ...]
    max_norm: float

    @property
    def cells(self) -> int:
        return len(self.dimensions)

    def _normalize(self, recorded: Any) -> Value:
        if isinstance(recorded, Mapping):
            recorded = [recorded[name] for name in self.dimensions]
        if isinstance(recorded, str | bytes | bytearray | Set) or len(recorded) != self.cells:
            return NONE
        vector = tuple(map(real_of, recorded))
        if len(vector) != self.cells or not all(map(math.isfinite, vector)):
            return NONE
        return self._clipped(vector)

    def _clipped(self, vector: tuple[float, ...]) -> tuple[float, ...]:
        if math.hypot(*vector) <= self.max_norm:
            return vector
        largest = max(map(abs, vector))
        direction = [entry / largest for entry in vector]  # Its norm cannot overflow.
        scale = self.max_norm / math.hypot(*direction)
        while math.hypot(*(clipped := [entry * scale for entry in direction])) > self.max_norm:
            scale = math.nextafter(scale, 0)
        return tuple(entry + 0.0 for entry in clipped)

    def parameters(self) -> dict[str, object]:
        return {"dimensions": self.dimensions, "max_norm": repr(self.max_norm)}
