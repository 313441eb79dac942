"""Unary encoding for many devices."""

import math

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.shared.mechanisms.unary import Unary
from hushtally.simulations.mechanisms import CountModel, listed_indices
from hushtally.simulations.mechanisms.common.bit_vector import BitVectorSimulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class UnarySimulator(BitVectorSimulator[Unary]):
    def positions(self, held: Integers, cohorts: Integers) -> Integers:
        return listed_indices(self.mechanism.domain, self.values)[None, held]

    def count_model(self, periods: int) -> CountModel:
        return CountModel(bit_rates(self.mechanism.noise, periods))

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        if_absent, slope = bit_rates(self.mechanism.noise, periods).share_variance(
            devices * periods
        )
        return math.sqrt(if_absent + slope / self.mechanism.domain.size)


IMPLEMENTATION = UnarySimulator
