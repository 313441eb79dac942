"""Quantiles and maxima, which choose a point of a grid by how near its rank is to a target."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.central.noise import MISS_PROBABILITY
from hushtally.aggregator.central.privacy import Privacy, round_up
from hushtally.aggregator.central.queries.exponential import choose
from hushtally.aggregator.central.queries.grid import Grid
from hushtally.aggregator.central.queries.groups import Limits
from hushtally.aggregator.central.queries.statistic import Measure, NoisyAnswer
from hushtally.aggregator.central.tables.cells import Columns

_GRID_DIGITS = 5
_HALF = Fraction(1, 2)
# A quantile's estimate gets half of epsilon, and each end of its interval gets this much.
_END_SHARE = Fraction(1, 4)
_ROOT_PLACES = 10**12


class _RankSearch:
    bins: Sequence[str] = ()

    def __init__(
        self,
        allowance: Privacy,
        limits: Limits,
        measure: Measure,
        quantile: Fraction,
        shares: Sequence[Fraction],
    ) -> None:
        self._measure, self._quantile = measure, quantile
        low, high = measure.bounds
        self._grid = Grid.over(measure.bounds, high - low, _GRID_DIGITS)
        epsilon, self.cost = _epsilon_per_group(allowance, limits.groups, shares)
        self._rate = epsilon / (2 * limits.rows * max(quantile, 1 - quantile))
        self.notes: tuple[str, ...] = (
            "Answers are chosen by the exponential mechanism, which needs no delta.",
            measure.rule(),
        )

    def encode(self, cells: Columns) -> Integers:
        return self._measure.offsets(cells, self._grid)

    def _margin(self, share: Fraction, miss_probability: float) -> int:
        """A choice is this many ranks from its target with at most this probability."""
        return math.ceil(math.log((self._grid.width + 1) / miss_probability) / (self._rate * share))

    def _choose(self, codes: Integers, share: Fraction, shift: int = 0) -> int:
        penalties = rank_penalties(codes, self._grid.width + 1, self._quantile, shift)
        return choose(penalties, self._rate * share / self._quantile.denominator)

    def _answer(self, estimate: int, low: int, high: int) -> NoisyAnswer:
        # Half a step each way allows for the rounding of values to the grid.
        offsets = (estimate, min(low, estimate) - _HALF, max(high, estimate) + _HALF)
        values = np.clip([self._grid.value(offset) for offset in offsets], *self._measure.bounds)
        return NoisyAnswer(float(values[0]), float(values[1]), float(values[2]), None)


class Quantile(_RankSearch):
    def __init__(
        self, allowance: Privacy, limits: Limits, measure: Measure, quantile: Fraction
    ) -> None:
        super().__init__(allowance, limits, measure, quantile, (_HALF, _END_SHARE, _END_SHARE))

    def answer(self, codes: Integers) -> Iterator[NoisyAnswer]:
        margin = self._margin(_END_SHARE, MISS_PROBABILITY / 2)
        low, high = (self._choose(codes, _END_SHARE, shift) for shift in (-margin, margin))
        yield self._answer(self._choose(codes, _HALF), low, high)


class Max(_RankSearch):
    """Aims a little under the top: all points above the largest value have the same rank."""

    def __init__(self, allowance: Privacy, limits: Limits, measure: Measure) -> None:
        super().__init__(allowance, limits, measure, Fraction(1), (Fraction(1),))
        self._under = self._margin(Fraction(1), MISS_PROBABILITY)
        self.notes += (
            f"The largest value is one person's, so the estimate aims {self._under:,} rows below "
            "it, and the interval runs to the declared bound.",
        )

    def answer(self, codes: Integers) -> Iterator[NoisyAnswer]:
        estimate = self._choose(codes, Fraction(1), -self._under)
        yield self._answer(estimate, estimate, self._grid.width)


def rank_penalties(codes: Integers, points: int, quantile: Fraction, shift: int) -> Integers:
    """How far each point's ranks are from quantile x rows + shift, times the denominator."""
    ranks = np.bincount(codes, minlength=points).cumsum()[:-1] * quantile.denominator
    excess = ranks - (len(codes) * quantile.numerator + shift * quantile.denominator)
    # The first point is never too high, nor the last too low, so some point has no penalty.
    too_high, too_low = np.concatenate([[0], excess]), np.concatenate([-excess, [0]])
    return np.asarray(np.maximum(np.maximum(too_high, too_low), 0))


def _epsilon_per_group(
    allowance: Privacy, groups: int, shares: Sequence[Fraction]
) -> tuple[Fraction, Privacy]:
    """With the total cost. A choice at epsilon is epsilon^2 / 8 in zCDP (Cesar, Rogers 2021)."""
    rho_at_one = groups * sum(share**2 for share in shares) / Fraction(8)
    if allowance.epsilon is None:
        assert allowance.rho is not None
        scaled = math.floor(allowance.rho / rho_at_one * _ROOT_PLACES**2)
        return Fraction(math.isqrt(scaled), _ROOT_PLACES), allowance
    epsilon = allowance.epsilon / groups
    return epsilon, Privacy(allowance.epsilon, rho=round_up(rho_at_one * epsilon**2))
