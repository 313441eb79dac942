"""The Hadamard sketch for many devices."""

import math
from functools import cached_property

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import ByteRows, Integers, Words
from hushtally.aggregator.mechanisms.common.hadamard import agreement_noise, transform
from hushtally.aggregator.mechanisms.common.hashing import digests, positions
from hushtally.aggregator.mechanisms.common.numbered import rows_of
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.bit_noise import Stage
from hushtally.shared.mechanisms.hcms import HadamardSketch
from hushtally.simulations.mechanisms import Keys, Responses, Simulator, totals_by
from hushtally.simulations.mechanisms.common.collisions import Filters, regression_variance
from hushtally.simulations.mechanisms.common.sketch import shapes_to_try
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class HadamardSimulator(Simulator[HadamardSketch]):
    @cached_property
    def _digests(self) -> tuple[Words, Words]:
        return digests(map(str, self.values))

    def _positions(self, held: Integers, cohorts: Integers) -> Integers:
        starts, strides = self._digests
        return positions(starts[held], strides[held], cohorts, self.mechanism.row_bits)

    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses:
        coefficients = rng.integers(self.mechanism.row_bits, size=len(held))
        signs = np.bitwise_count(self._positions(held, cohorts) & coefficients) & 1
        return _flip_signs(coefficients << 1 | signs, self.mechanism.noise.permanent, rng)

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        sent = _flip_signs(responses, self.mechanism.noise.fresh, rng)
        return rows_of(sent, self.mechanism.width)

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        """Each device redraws its value from its row's, which adds slightly to the variance."""
        mechanism = self.mechanism
        rows, row_bits = mechanism.cohorts, mechanism.row_bits
        held = np.flatnonzero(counts)
        left = counts[held]
        devices, sums = np.zeros(rows, np.int64), np.zeros((rows, row_bits), np.int64)
        for row in range(rows):
            members = rng.binomial(left, 1 / (rows - row))
            left = left - members
            devices[row] = members.sum()
            if devices[row]:
                true_row = totals_by(self._positions(held, np.array([row])), members, row_bits)
                sums[row] = self._draw_signs(true_row, periods, rng)
        return devices * periods, sums

    def _draw_signs(self, true_row: Integers, periods: int, rng: Generator) -> Integers:
        """The sum of the signs sent for each coefficient of one row."""

        def positive_after(stage: Stage, positive: Integers, total: Integers) -> Integers:
            flip = stage.rise / CERTAIN
            return rng.binomial(positive, 1 - flip) + rng.binomial(total - positive, flip)

        # With a permanent stage, each device sends one coefficient in every period.
        repeats = periods if self.mechanism.guarantee.memoize else 1
        devices, noise = true_row.sum(), self.mechanism.noise
        evenly = np.full(len(true_row), 1 / len(true_row))
        drawn = rng.multinomial(devices * periods // repeats, evenly)
        positive = rng.binomial(drawn, (1 + transform(true_row[None])[0] / devices) / 2)
        kept = positive_after(noise.permanent, positive, drawn)
        return 2 * positive_after(noise.fresh, kept * repeats, drawn * repeats) - drawn * repeats

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        filters = Filters(self.mechanism.row_bits, 1, self.mechanism.cohorts)
        rates = bit_rates(agreement_noise(self.mechanism), periods)
        if_absent, slope = rates.share_variance(devices * periods)
        return math.sqrt(regression_variance(filters, shares, devices, if_absent, slope))

    def evidence(self, cohort: int, bits: int) -> float:
        coefficient, sign = divmod(bits, 2)
        first, second = (self.mechanism.true_sign(v, cohort, coefficient) for v in self.values[:2])
        return (sign == first) - (sign == second)

    @classmethod
    def settings(cls, mechanism: HadamardSketch, count: int) -> list[Keys]:
        return shapes_to_try()


def _flip_signs(numbers: Integers, stage: Stage, rng: Generator) -> Integers:
    return numbers ^ (rng.random(len(numbers)) < stage.rise / CERTAIN)


IMPLEMENTATION = HadamardSimulator
