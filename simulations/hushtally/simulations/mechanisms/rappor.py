"""RAPPOR for many devices."""

import math
from functools import cached_property
from itertools import product

import numpy as np

from hushtally.aggregator.arrays import Integers, Words
from hushtally.aggregator.mechanisms.common.hashing import digests, positions
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.shared.mechanisms.rappor import Rappor
from hushtally.simulations.mechanisms import CountModel, Keys
from hushtally.simulations.mechanisms.common.bit_vector import BitVectorSimulator
from hushtally.simulations.mechanisms.common.collisions import Filters, regression_variance
from hushtally.simulations.mechanisms.common.true_shares import TrueShares

_BITS_TO_TRY = (8, 16, 32, 64, 128, 256, 512, 1024)
_HASHES_TO_TRY = (1, 2)
# Fewer cohorts would let a common unlisted value add error to the others.
_COHORTS_TO_TRY = (256, 1024)
# With more candidates times cohorts than this, decoding takes minutes and gigabytes.
_QUICK_POSITIONS = 1 << 27


class RapporSimulator(BitVectorSimulator[Rappor]):
    @cached_property
    def _digests(self) -> tuple[Words, Words]:
        return digests(map(str, self.values))

    def positions(self, held: Integers, cohorts: Integers) -> Integers:
        starts, strides = self._digests
        hashes = self.mechanism.hashes
        hash_numbers = cohorts * hashes + np.arange(hashes)[:, None]
        return positions(starts[held], strides[held], hash_numbers, self.mechanism.bits)

    def count_model(self, periods: int) -> CountModel:
        return CountModel(bit_rates(self.mechanism.noise, periods), self.mechanism.hashes)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        mechanism = self.mechanism
        filters = Filters(mechanism.bits, mechanism.hashes, mechanism.cohorts)
        if_absent, slope = bit_rates(mechanism.noise, periods).share_variance(devices * periods)
        return math.sqrt(regression_variance(filters, shares, devices, if_absent, slope))

    @classmethod
    def settings(cls, mechanism: Rappor, count: int) -> list[Keys]:
        sizes = product(_BITS_TO_TRY, _COHORTS_TO_TRY)
        return [
            {"bits": bits, "hashes": hashes, "cohorts": cohorts}
            for bits, cohorts in sizes
            if count * cohorts <= _QUICK_POSITIONS or cohorts == _COHORTS_TO_TRY[0]
            for hashes in _HASHES_TO_TRY
        ]


IMPLEMENTATION = RapporSimulator
