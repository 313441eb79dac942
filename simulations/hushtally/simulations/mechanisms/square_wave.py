"""Histograms for many devices."""

import math
from functools import cached_property

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.square_wave import SquareWave
from hushtally.simulations.mechanisms import Keys, listed_indices, totals_by
from hushtally.simulations.mechanisms.common.partitioned import PartitionedSimulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class SquareWaveSimulator(PartitionedSimulator[SquareWave]):
    @cached_property
    def _levels(self) -> Integers:
        return listed_indices(self.mechanism.domain, self.values)

    def draw_levels(self, held: Integers, rng: Generator) -> Integers:
        return self._levels[held]

    def draw_level_counts(self, counts: Integers, rng: Generator) -> Integers:
        return totals_by(self._levels, counts, self.mechanism.levels + 1)

    def level_shares(self, shares: Floats) -> Floats:
        return np.bincount(self._levels, shares, self.mechanism.levels + 1).astype(float)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        guess = self.level_shares(shares.each)
        covariance = self.level_covariance(shares.each, devices, periods, guess)
        return math.sqrt(max(covariance.diagonal().mean(), 0))

    @classmethod
    def example_keys(cls, kind: str, count: int) -> Keys | None:
        return {"low": 0, "high": 1} if kind == "histogram" else None

    @classmethod
    def examples(cls, mechanism: SquareWave, count: int) -> list[Value]:
        """The two end buckets, and then the others in order."""
        first, *between, last, _ = mechanism.domain.labels
        labels: list[Value] = [first, last, *between]
        return labels[:count]


IMPLEMENTATION = SquareWaveSimulator
