"""Discovery for many devices."""

import hashlib
import math
from functools import cached_property

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.mechanisms.common.hashing import byte_digests, positions
from hushtally.aggregator.mechanisms.common.prefix_reach import search_floor
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.prefixes import (
    BYTE_VALUES,
    ROWS_PER_LEVEL,
    Prefixes,
    split_prefix,
)
from hushtally.simulations.mechanisms.common.bit_vector import BitVectorSimulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares

_EXAMPLE_LENGTH = 12
# A long value must get through every level, so it needs this much more than the search's floor.
_SEARCH_MARGIN = 1.25
# Stands for the whole value, as the check cohorts send it, in place of a prefix's length.
_WHOLE = 0


class PrefixesSimulator(BitVectorSimulator[Prefixes]):
    @cached_property
    def _spellings(self) -> list[bytes]:
        return [self.mechanism.domain.spell(str(value)) for value in self.values]

    @cached_property
    def _lengths(self) -> Integers:
        return np.array([len(spelling) for spelling in self._spellings], np.int64)

    def positions(self, held: Integers, cohorts: Integers) -> Integers:
        levels, rows = np.divmod(cohorts, ROWS_PER_LEVEL)
        searches = cohorts < self.mechanism.search_cohorts
        lengths = np.where(searches, np.minimum(levels + 1, self._lengths[held]), _WHOLE)
        # Many devices send the same prefix, and it is hashed once.
        span = self.mechanism.domain.max_length + 1
        keys, key_of = np.unique(held * span + lengths, return_inverse=True)
        parts = [self._hashed_and_added(*divmod(key, span)) for key in keys.tolist()]
        starts, strides = byte_digests(hashed for hashed, _ in parts)
        added = np.array([byte for _, byte in parts], np.int64)
        hash_numbers = np.where(searches, rows, cohorts)
        shifts = positions(starts[key_of], strides[key_of], hash_numbers, BYTE_VALUES)
        places: Integers = (shifts + added[key_of]) % BYTE_VALUES
        return places[None]

    def _hashed_and_added(self, held: int, length: int) -> tuple[bytes, int]:
        if length == _WHOLE:
            return str(self.values[held]).encode(), 0
        return split_prefix(self._spellings[held], length)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        """Of a value that has been found, which only the check cohorts measure."""
        mechanism = self.mechanism
        checking = 1 - mechanism.search_cohorts / mechanism.cohorts
        if_absent, slope = bit_rates(mechanism.noise, periods).share_variance(devices * periods)
        growth = slope + (1 - checking) / devices
        floor = min(search_floor(mechanism, devices * periods, periods), float(shares.each.max()))
        found = float(shares.each[shares.each >= floor].mean())
        variance = (if_absent + growth * (found + 1 / BYTE_VALUES)) / checking
        return math.sqrt(variance)

    def discoverable_share(self, devices: int, periods: int) -> float:
        return _SEARCH_MARGIN * search_floor(self.mechanism, devices * periods, periods)

    @classmethod
    def examples(cls, mechanism: Prefixes, count: int) -> list[Value]:
        """Unrelated texts, so that none is found by following another."""
        length = min(_EXAMPLE_LENGTH, mechanism.domain.max_length)
        texts = (hashlib.sha256(b"%d" % rank).hexdigest()[:length] for rank in range(count))
        return list(dict.fromkeys(texts))


IMPLEMENTATION = PrefixesSimulator
