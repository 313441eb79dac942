"""Statistics made by adding noise to integer totals."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.central.noise import Sensitivity, calibrate
from hushtally.aggregator.central.privacy import Privacy
from hushtally.aggregator.central.queries.grid import Grid
from hushtally.aggregator.central.queries.groups import Limits
from hushtally.aggregator.central.queries.statistic import Measure, NoisyAnswer, missing_rule
from hushtally.aggregator.central.tables.cells import NO_KEY, Columns
from hushtally.shared.domain import OTHER

# Fine enough that rounding is lost in the noise, and a billion rows still fit in 64 bits.
_GRID_DIGITS = 9


class _NoisyTotals:
    bins: Sequence[str] = ()

    def __init__(self, allowance: Privacy, sensitivity: Sensitivity, *rules: str) -> None:
        self._noise, self.cost = calibrate(allowance, sensitivity)
        self.notes = (f"The noise is {self._noise.name}.", *rules)

    def _noisy(self, total: int) -> NoisyAnswer:
        estimate, half_width = total + self._noise.draw(), self._noise.half_width
        return NoisyAnswer(estimate, estimate - half_width, estimate + half_width, self._noise.std)


class Count(_NoisyTotals):
    def __init__(self, allowance: Privacy, limits: Limits) -> None:
        super().__init__(allowance, Sensitivity(limits.groups, limits.rows))

    def encode(self, cells: Columns) -> Integers:
        return np.zeros(cells.rows, np.int64)

    def answer(self, codes: Integers) -> Iterator[NoisyAnswer]:
        yield self._noisy(len(codes))


class Sum(_NoisyTotals):
    def __init__(self, allowance: Privacy, limits: Limits, measure: Measure) -> None:
        self._measure = measure
        self._grid = Grid.over(measure.bounds, max(map(abs, measure.bounds)), _GRID_DIGITS)
        shift = limits.rows * max(abs(self._grid.first), abs(self._grid.last))
        super().__init__(allowance, Sensitivity(limits.groups, shift), measure.rule())

    def encode(self, cells: Columns) -> Integers:
        return self._measure.offsets(cells, self._grid)

    def answer(self, codes: Integers) -> Iterator[NoisyAnswer]:
        steps = self._noisy(int(codes.sum()) + len(codes) * self._grid.first)
        step = float(self._grid.step)
        ends = (steps.estimate, steps.low, steps.high, self._noise.std)
        yield NoisyAnswer(*(value * step for value in ends)).rounded()


class Mean(_NoisyTotals):
    """From two totals: how far the values are above the low bound, and how far below the high.

    A row adds the same to the pair whatever its value, so both cost no more than one. That halves
    the variance of a noisy sum over a noisy count.
    """

    def __init__(self, allowance: Privacy, limits: Limits, measure: Measure) -> None:
        self._measure = measure
        low, high = measure.bounds
        self._grid = Grid.over(measure.bounds, high - low, _GRID_DIGITS)
        sensitivity = Sensitivity(limits.groups, limits.rows * self._grid.width, spread=True)
        super().__init__(allowance, sensitivity, measure.rule())

    def encode(self, cells: Columns) -> Integers:
        return self._measure.offsets(cells, self._grid)

    def answer(self, codes: Integers) -> Iterator[NoisyAnswer]:
        total = int(codes.sum())
        above = total + self._noise.draw()
        both = above + len(codes) * self._grid.width - total + self._noise.draw()
        bottom, top = self._measure.bounds
        if both <= 0 or both**2 <= 2 * self._noise.half_width**2:
            yield NoisyAnswer((bottom + top) / 2, bottom, top, None)
            return
        share = min(max(above / both, 0), 1)
        shares = (share, *_fieller_interval(above, both, self._noise.half_width))
        values = [self._grid.value(each * self._grid.width) for each in shares]
        error = (top - bottom) * self._noise.std * math.hypot(share, 1 - share) / both
        estimate, low, high = np.clip(values, bottom, top).tolist()
        yield NoisyAnswer(estimate, low, high, error).rounded()


def _fieller_interval(above: int, both: int, half_width: int) -> tuple[float, float]:
    """The shares p for which |above - p both| <= half_width x hypot(p, 1 - p)."""
    square, middle = both**2 - 2 * half_width**2, above * both - half_width**2
    root = math.sqrt(middle**2 - square * (above**2 - half_width**2))
    return (middle - root) / square, (middle + root) / square


class _Histogram(_NoisyTotals):
    def __init__(self, allowance: Privacy, limits: Limits, column: str, rule: str) -> None:
        self._column = column
        super().__init__(allowance, Sensitivity(limits.groups, limits.rows, spread=True), rule)

    def answer(self, codes: Integers) -> Iterator[NoisyAnswer]:
        return map(self._noisy, np.bincount(codes, minlength=len(self.bins)).tolist())


class NumberHistogram(_Histogram):
    def __init__(
        self,
        allowance: Privacy,
        limits: Limits,
        column: str,
        edges: Sequence[float],
        fill: float | None,
    ) -> None:
        rule = f"Values beyond the edges count in the end bins. {missing_rule(fill)}"
        super().__init__(allowance, limits, column, rule)
        self._edges, self._fill = edges, fill
        labels = [f"[{low:.15g}, {high:.15g})" for low, high in pairwise(edges)]
        self.bins = [*labels[:-1], labels[-1].replace(")", "]")]

    def encode(self, cells: Columns) -> Integers:
        values = cells.numbers(self._column)
        if self._fill is not None:
            values[np.isnan(values)] = self._fill
        positions = np.searchsorted(self._edges[1:-1], values, "right")
        positions[np.isnan(values)] = NO_KEY
        return positions


class CategoryHistogram(_Histogram):
    def __init__(
        self, allowance: Privacy, limits: Limits, column: str, values: Sequence[str]
    ) -> None:
        super().__init__(allowance, limits, column, f"Any other cell counts as {OTHER}.")
        self.bins = [*(value for value in values if value != OTHER), OTHER]

    def encode(self, cells: Columns) -> Integers:
        positions = cells.positions(self._column, self.bins)
        return np.where(positions == NO_KEY, len(self.bins) - 1, positions)
