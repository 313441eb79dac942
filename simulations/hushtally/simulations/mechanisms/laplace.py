"""Discrete Laplace noise for many devices."""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.mechanisms.common.numbered import rows_of
from hushtally.aggregator.mechanisms.laplace import laplace_averages
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.mechanisms.laplace import Laplace
from hushtally.simulations.mechanisms import Responses
from hushtally.simulations.mechanisms.common.numeric import LevelGrid, NumberSimulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class LaplaceSimulator(NumberSimulator[Laplace]):
    @cached_property
    def _grid(self) -> LevelGrid:
        return LevelGrid.of_numbers(self.mechanism.domain, self.values, self.mechanism.steps)

    @cached_property
    def _points(self) -> Integers:
        """[cohort, level]: what is sent before any noise. The last level is None."""
        steps = self.mechanism.steps
        return np.array([[*range(steps + 1), none] for none in (0, steps)])

    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses:
        points = self._points[cohorts, self._grid.draw_levels(held, rng)]
        return points + _noise(self.mechanism.permanent_scale, np.ones_like(points), rng)

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        mechanism = self.mechanism
        sent = responses + self._fresh_noise(np.ones_like(responses), rng) + mechanism.reach
        return rows_of(np.clip(sent, 0, mechanism.last), mechanism.width)

    def _fresh_noise(self, reports: Integers, rng: Generator) -> Integers:
        noisy = rng.binomial(reports, 1 - self.mechanism.fresh_keep / CERTAIN)
        return _noise(self.mechanism.scale, noisy, rng)

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        spread = rng.multinomial(self._grid.draw_counts(counts, rng), [0.5, 0.5]).T
        devices = spread.sum(axis=1)
        kept = (spread * self._points).sum(axis=1) + self.mechanism.reach * devices
        kept += _noise(self.mechanism.permanent_scale, devices, rng)
        sums = kept * periods + self._fresh_noise(devices * periods, rng)
        return devices * periods, sums[:, None]

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        present = self._grid.shares(shares.each)[:-1]
        places = np.linspace(-1, 1, len(present))
        rounding = self._grid.rounding_variance(shares.each)
        averages = laplace_averages(
            self.mechanism,
            float(present @ places),
            present.sum(),
            np.full(2, devices * periods / 2),
            periods,
            rounding=rounding,
            square=float(present @ places**2) - rounding * (2 / self.mechanism.steps) ** 2,
        )
        return self.radius * float(averages.std_errors[0])

    def evidence(self, cohort: int, bits: int) -> float:
        first, second = self._first_points[cohort]
        noisy = bits - self.mechanism.reach
        return float(abs(noisy - second) - abs(noisy - first))

    @cached_property
    def _first_points(self) -> Floats:
        """[cohort, value]: the average point of each of the first two values."""
        shares = np.array([self._grid.shares(row) for row in np.eye(2, len(self.values))])
        points: Floats = self._points @ shares.T
        return points


def _noise(scale: Fraction, draws: Integers, rng: Generator) -> Integers:
    """Each entry is the sum of so many draws. One draw is the difference of two geometric ones."""
    if not scale:
        return np.zeros_like(draws)
    up, down = rng.negative_binomial(np.maximum(draws, 1), -math.expm1(-1 / scale), (2, len(draws)))
    return np.where(draws > 0, up - down, 0)


IMPLEMENTATION = LaplaceSimulator
