"""What each statistic must provide."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.central.privacy import Privacy
from hushtally.aggregator.central.queries.grid import Grid
from hushtally.aggregator.central.tables.cells import NO_KEY, Columns

_DIGITS_OF_ERROR = 4


class NoisyAnswer(NamedTuple):
    estimate: float
    low: float
    high: float
    std_error: float | None

    def rounded(self) -> "NoisyAnswer":
        """Without the digits that lie far below the noise."""
        if not self.std_error:
            return self
        places = max(0, _DIGITS_OF_ERROR - 1 - math.floor(math.log10(self.std_error)))
        values = (self.estimate, self.low, self.high, self.std_error)
        return NoisyAnswer(*(round(value, places) for value in values))


class Statistic(Protocol):
    """Made from declared parameters alone, before any data is read."""

    cost: Privacy
    notes: tuple[str, ...]
    bins: Sequence[str]
    """The labels of a group's answers, if it has more than one."""

    def encode(self, cells: Columns) -> Integers:
        """A bounded integer for each row, or NO_KEY for a row to leave out."""

    def answer(self, codes: Integers) -> Iterator[NoisyAnswer]:
        """One group's noisy answers."""


class Measure(NamedTuple):
    """A column of numbers, with its bounds and its rule for cells that hold none."""

    column: str
    bounds: tuple[float, float]
    fill: float | None

    def offsets(self, cells: Columns, grid: Grid) -> Integers:
        values = cells.numbers(self.column)
        missing = np.isnan(values)
        values[missing] = self.fill or 0
        offsets = grid.offsets(values.clip(*self.bounds, out=values))
        if self.fill is None:
            offsets[missing] = NO_KEY
        return offsets

    def rule(self) -> str:
        low, high = self.bounds
        return f"Values are clamped to {low:.15g} to {high:.15g}. {missing_rule(self.fill)}"


def missing_rule(fill: float | None) -> str:
    effect = "is left out" if fill is None else f"counts as {fill:.15g}"
    return f"A row without a number {effect}."
