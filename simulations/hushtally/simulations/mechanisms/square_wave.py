"""Histograms for many devices."""

import math
from functools import cached_property

from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.square_wave import SquareWave
from hushtally.simulations.mechanisms import Keys, listed_indices
from hushtally.simulations.mechanisms.common.numeric import LevelGrid
from hushtally.simulations.mechanisms.common.partitioned import PartitionedSimulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class SquareWaveSimulator(PartitionedSimulator[SquareWave]):
    @cached_property
    def _grid(self) -> LevelGrid:
        mechanism = self.mechanism
        return LevelGrid(listed_indices(mechanism.domain, self.values), mechanism.levels - 1)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        guess = self._grid.shares(shares.each)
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
