"""Hashed pairs for many devices."""

import math
from functools import cached_property

import numpy as np

from hushtally.aggregator.arrays import Integers, Words
from hushtally.aggregator.mechanisms.common.hashing import digests, positions
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.joint_hashed import (
    COHORT_CYCLE,
    WHOLE_PAIR,
    JointHashed,
    view_in,
    views_of,
)
from hushtally.shared.pairs import PARTS, pair_of
from hushtally.simulations.mechanisms import CountModel, Keys
from hushtally.simulations.mechanisms.common.bit_vector import BitVectorSimulator
from hushtally.simulations.mechanisms.common.collisions import Filters, regression_variance
from hushtally.simulations.mechanisms.common.pairs import example_pairs
from hushtally.simulations.mechanisms.common.true_shares import TrueShares

_VIEWS = np.array([view_in(cohort) for cohort in range(COHORT_CYCLE)])
_SENDING_PAIRS = float(np.mean(_VIEWS == WHOLE_PAIR))
_BITS_TO_TRY = (32, 64, 128, 256, 512, 1024)


class JointHashedSimulator(BitVectorSimulator[JointHashed]):
    @cached_property
    def _digests(self) -> tuple[Words, Words]:
        """[value, view]."""
        starts, strides = digests(text for value in self.values for text in views_of(value))
        return starts.reshape(len(self.values), -1), strides.reshape(len(self.values), -1)

    def positions(self, held: Integers, cohorts: Integers) -> Integers:
        starts, strides = (words[held, _VIEWS[cohorts % COHORT_CYCLE]] for words in self._digests)
        hashes = self.mechanism.hashes
        hash_numbers = cohorts * hashes + np.arange(hashes)[:, None]
        return positions(starts, strides, hash_numbers, self.mechanism.bits)

    def count_model(self, periods: int) -> CountModel:
        rates = bit_rates(self.mechanism.noise, periods)
        return CountModel(rates, self.mechanism.hashes * _SENDING_PAIRS)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        mechanism = self.mechanism
        sample = math.ceil(devices * _SENDING_PAIRS)
        cohorts = round(mechanism.cohorts * _SENDING_PAIRS)
        filters = Filters(mechanism.bits, mechanism.hashes, cohorts)
        if_absent, slope = bit_rates(mechanism.noise, periods).share_variance(sample * periods)
        sampling = self.device_variance(shares) * (1 / sample - 1 / devices)
        return math.sqrt(regression_variance(filters, shares, sample, if_absent, slope) + sampling)

    def candidates(self) -> list[str]:
        pairs = map(pair_of, self.values)
        lines = (f"{part}={text}" for pair in pairs for part, text in zip(PARTS, pair, strict=True))
        return list(dict.fromkeys(lines))

    @classmethod
    def settings(cls, mechanism: JointHashed, count: int) -> list[Keys]:
        return [{"bits": bits} for bits in _BITS_TO_TRY]

    @classmethod
    def examples(cls, mechanism: JointHashed, count: int) -> list[Value]:
        return example_pairs(mechanism.domain, count)


IMPLEMENTATION = JointHashedSimulator
