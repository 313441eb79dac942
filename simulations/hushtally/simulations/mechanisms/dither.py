"""Dithered numbers for many devices."""

from functools import cached_property

from hushtally.aggregator.mechanisms.dither import level_averages
from hushtally.shared.mechanisms.dither import Dither
from hushtally.simulations.mechanisms.common.numeric import LevelGrid, NumberSimulator
from hushtally.simulations.mechanisms.common.partitioned import PartitionedSimulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class DitherSimulator(NumberSimulator[Dither], PartitionedSimulator[Dither]):
    @cached_property
    def _grid(self) -> LevelGrid:
        return LevelGrid.of_numbers(self.mechanism.domain, self.values, self.mechanism.levels - 1)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        covariance = self.level_covariance(shares.each, devices, periods)
        rounding = self._grid.rounding_variance(shares.each) / devices
        averages = level_averages(self._grid.shares(shares.each), covariance, rounding)
        return self.radius * float(averages.std_errors[0])


IMPLEMENTATION = DitherSimulator
