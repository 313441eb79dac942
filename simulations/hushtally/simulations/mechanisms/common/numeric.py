"""What the simulators of a number share: its grid, its true mean, and examples."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.dither import Dither
from hushtally.shared.mechanisms.laplace import Laplace
from hushtally.shared.numeric_domains import Numbers
from hushtally.simulations.mechanisms import Keys, Simulator, totals_by

N = TypeVar("N", bound=Dither | Laplace)

_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


class LevelGrid:
    """Where values fall among the levels 0 to `steps`. The level after those is None."""

    def __init__(self, places: Floats | Integers, steps: int) -> None:
        self._is_rounded = places.dtype.kind == "f"
        self._size = steps + 2
        self._below = places.astype(np.int64)
        self._above = np.ceil(places).astype(np.int64)
        self._rise = places - self._below

    @classmethod
    def of_numbers(cls, domain: Numbers, values: Sequence[Value], steps: int) -> "LevelGrid":
        return cls(np.nan_to_num(domain.fraction(_numbers(values)) * steps, nan=steps + 1), steps)

    def draw_levels(self, held: Integers, rng: Generator) -> Integers:
        rises = self._is_rounded and rng.random(len(held)) < self._rise[held]
        levels: Integers = self._below[held] + rises
        return levels

    def draw_counts(self, counts: Integers, rng: Generator) -> Integers:
        risen = rng.binomial(counts, self._rise)
        stayed = totals_by(self._below, counts - risen, self._size)
        return stayed + totals_by(self._above, risen, self._size)

    def shares(self, shares: Floats) -> Floats:
        stayed = np.bincount(self._below, shares * (1 - self._rise), self._size)
        return (stayed + np.bincount(self._above, shares * self._rise, self._size)).astype(float)

    def rounding_variance(self, shares: Floats) -> float:
        """Of one device's level, on average."""
        return float(shares @ (self._rise * (1 - self._rise)))


class NumberSimulator(Simulator[N]):
    measure: ClassVar[str] = "mean"

    @cached_property
    def radius(self) -> float:
        return (self.mechanism.domain.high - self.mechanism.domain.low) / 2

    def truth(self, counts: Integers) -> dict[str, float]:
        numbers = _numbers(self.values)
        present = counts * ~np.isnan(numbers)
        if not present.any():
            return {}
        return {self.metric.name: float(np.average(np.nan_to_num(numbers), weights=present))}

    def curator_error(self, devices: int) -> float | None:
        # Laplace noise on the total, which one device moves by the whole range at the most.
        return math.sqrt(2) * 2 * self.radius / (self.metric.epsilon * devices)

    @classmethod
    def example_keys(cls, kind: str, count: int) -> Keys | None:
        return {"low": 0, "high": 1} if kind == "number" else None

    @classmethod
    def examples(cls, mechanism: N, count: int) -> list[Value]:
        """The two ends, and then points that fill the range evenly."""
        low, high = mechanism.domain.low, mechanism.domain.high
        inside = (low + (high - low) * (rank * _GOLDEN_SECTION % 1) for rank in range(1, count))
        numbers = [*map(mechanism.domain.normalize, (low, high, *inside))]
        return list(dict.fromkeys(numbers[:count]))


def _numbers(values: Sequence[Value]) -> Floats:
    return np.array([value if isinstance(value, float) else np.nan for value in values])
