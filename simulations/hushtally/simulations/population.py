"""True values and how common they are."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.io.numbers import readings
from hushtally.shared.domain import NONE, Domain, Value
from hushtally.shared.errors import InputError
from hushtally.shared.item_sets import ItemSets
from hushtally.shared.messages import shown
from hushtally.shared.numeric_domains import Buckets, Numbers, Vectors
from hushtally.shared.pairs import Pairs

_NOTABLE_SHARE = 0.05
_PLAIN_NUMBER = re.compile(r"\s*[+-]?\d*(\.\d*)?([eE][+-]?\d+)?\s*")


@dataclass(frozen=True)
class Population:
    columns: tuple[str, ...]
    cells: Sequence[tuple[str, ...]]
    """Each distinct value as it was written: one cell for each column, or each item of a set."""
    weights: Floats
    are_counts: bool
    """Whether the weights count devices. If not, only their proportions matter."""

    @property
    def shares(self) -> Floats:
        shares: Floats = self.weights / self.weights.sum()
        return shares

    @property
    def devices(self) -> int | None:
        """How many were counted. None if the weights are shares."""
        return int(self.weights.sum()) if self.are_counts else None

    def values(self, domain: Domain) -> list[Value]:
        """Normalised, so two of them may be equal. Empty cells stand for None."""
        return list(map(domain.normalize, self._recorded(domain)))

    def warn_of_invalid_values(self, domain: Domain) -> None:
        """Many values that fall back or are clamped suggest the wrong file, or the wrong keys."""
        recorded = self._recorded(domain)
        invalid = np.array(
            [each not in (None, NONE) and not domain.holds(each) for each in recorded]
        )
        if (share := self.shares[invalid].sum()) >= _NOTABLE_SHARE:
            example = ", ".join(self.cells[int(np.argmax(self.weights * invalid))])
            logging.getLogger(__name__).warning(
                "%.0f%% of the population holds values that the metric does not, such as %s.",
                100 * share,
                shown(example),
            )

    def _recorded(self, domain: Domain) -> list[object]:
        is_numeric = isinstance(domain, Numbers | Buckets | Vectors)
        return [
            _recorded_value(domain, cells) if any(map(str.strip, cells)) else None
            for cells in (_with_plain_numbers(self.cells) if is_numeric else self.cells)
        ]

    def draw(self, devices: int | None, rng: np.random.Generator) -> Integers:
        """How many devices hold each value: resampled, or else just as counted."""
        if devices is not None:
            return rng.multinomial(devices, self.shares)
        if self.devices is None:
            raise InputError("The population gives shares, not counts. Add --devices N.")
        return self.weights.astype(np.int64)


def _recorded_value(domain: Domain, cells: Sequence[str]) -> object:
    """What an app would record, given the cells of a population file."""
    match domain:
        case Vectors():
            return list(map(_number, cells))
        case ItemSets():
            return cells
        case Pairs():
            return [cell if cell.strip() else None for cell in cells]
        case Buckets() if cells[0] in domain.index:
            return cells[0]
        case Numbers() | Buckets():
            return _number(cells[0])
    return cells[0]


def _number(cell: str) -> float:
    """A word, such as NA, marks a missing number."""
    try:
        return float(cell.replace("\u2212", "-"))
    except ValueError:
        if any(map(str.isdigit, cell)):
            raise InputError(
                f"The population holds {shown(cell)}. Write numbers like 1234.5, with no unit "
                "and no thousands separator."
            ) from None
        return math.nan


def _with_plain_numbers(rows: Sequence[tuple[str, ...]]) -> Sequence[tuple[str, ...]]:
    """Rewrites 1,234.5 or 1.234,5, if there are such numbers and all read in just one way."""
    written = list({cell for cells in rows for cell in cells if any(map(str.isdigit, cell))})
    if all(map(_PLAIN_NUMBER.fullmatch, written)):
        return rows
    fitting = [numbers for numbers in readings(written) if None not in numbers]
    if not fitting or fitting[0] != fitting[-1]:
        return rows  # `_number` names the cell that it cannot read.
    plain = dict(zip(written, map(str, fitting[0]), strict=True))
    return [tuple(plain.get(cell, cell) for cell in cells) for cells in rows]
