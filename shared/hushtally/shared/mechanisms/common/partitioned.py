"""What mechanisms share that report one of a few cells of an ordered range.

Each cohort cuts the range's levels into cells in its own way, and a device sends its cell by direct
randomized response. Derived in docs/explanation/proofs.md.
"""

from abc import abstractmethod
from functools import cache

from hushtally.shared.domain import NONE, Listed, Value
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.mechanisms import Mechanism, direct


class _Cells(Listed):
    def _normalize(self, recorded: object) -> Value:
        return recorded if recorded in self.index else NONE


@cache
def direct_response(guarantee: Guarantee, cells: int) -> direct.Direct:
    """Randomized response among cells, which are named "0", "1" and so on."""
    return direct.build(guarantee, _Cells(labels=tuple(map(str, range(cells)))))


class Partitioned(Mechanism):
    levels: int
    """Levels count from 0. Past the last, this many stands for None."""
    most_cells: int
    """No cohort has more, with None's."""
    none_apart: bool
    """Whether None has a cell of its own. If not, it shares one that differs between cohorts."""

    @abstractmethod
    def cell_count(self, cohort: int) -> int: ...

    @abstractmethod
    def cell(self, level: int, cohort: int) -> int: ...

    def response(self, cohort: int) -> direct.Direct:
        return direct_response(self.guarantee, self.cell_count(cohort))

    def parameters(self) -> dict[str, object]:
        counts = sorted({self.cell_count(cohort) for cohort in range(self.cohorts)})
        responses = [direct_response(self.guarantee, count) for count in counts]
        return {
            "bits": self.bits,
            "cohorts": self.cohorts,
            "levels": self.levels,
            "most_cells": self.most_cells,
            "none_apart": int(self.none_apart),
            "permanent_keep": [response.permanent_keep for response in responses],
            "fresh_keep": [response.fresh_keep for response in responses],
        }

    def is_plausible(self, bits: int) -> bool:
        return bits < self.most_cells
