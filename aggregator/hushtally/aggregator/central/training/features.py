"""From columns to a model's inputs, by declared bounds and values alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.central.tables.cells import Columns

Floats32 = NDArray[np.float32]


class Number(NamedTuple):
    """Clamped, and scaled to run from -1 to 1. A cell without a number is the midpoint."""

    column: str
    low: float
    high: float

    @property
    def width(self) -> int:
        return 1

    def encode(self, cells: Columns) -> Floats32:
        clamped = np.clip(cells.numbers(self.column), self.low, self.high)
        scaled = 2 * (clamped - self.low) / (self.high - self.low) - 1
        return np.nan_to_num(scaled).astype(np.float32)[None, :]


class Category(NamedTuple):
    """An input for each value: 1 for the cell's own and 0 for the rest. Any other cell is all 0."""

    column: str
    values: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.values)

    def encode(self, cells: Columns) -> Floats32:
        matches = np.arange(self.width)[:, None] == cells.positions(self.column, self.values)
        return np.asarray(matches, np.float32)


Feature = Number | Category


def encode(features: Sequence[Feature], cells: Columns) -> Floats32:
    """A row for each row of the table."""
    return np.ascontiguousarray(np.concatenate([feature.encode(cells) for feature in features]).T)
