"""Randomized response on the bit vectors of many devices."""

from abc import abstractmethod
from fractions import Fraction
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.bit_noise import NO_NOISE, Stage
from hushtally.shared.mechanisms.common.bit_vector import BitVector
from hushtally.simulations.mechanisms import Responses, Simulator

B = TypeVar("B", bound=BitVector)

_WORDS_PER_CHUNK = 1 << 14
_POSITIONS_PER_STEP = 1 << 20


class BitVectorSimulator(Simulator[B]):
    @abstractmethod
    def positions(self, held: Integers, cohorts: Integers) -> Integers:
        """[hash, device]: the bits that are set before any noise."""

    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses:
        return self._noisy(held, cohorts, *_rates(self.mechanism.noise.permanent), rng)

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        rise, drop = self.mechanism.noise.fresh
        rises = random_bits(len(responses), self.mechanism.bits, rise, rng)
        drops = rises
        if drop != rise:
            drops = random_bits(len(responses), self.mechanism.bits, drop, rng)
        kept: ByteRows = responses
        return kept ^ (rises & ~kept | drops & kept)

    def encode(self, held: Integers, cohorts: Integers, rng: Generator) -> ByteRows:
        noise = self.mechanism.noise
        return self._noisy(held, cohorts, float(noise.rate(0)), float(noise.rate(1)), rng)

    def _noisy(
        self, held: Integers, cohorts: Integers, if_clear: float, if_set: float, rng: Generator
    ) -> ByteRows:
        rows = random_bits(len(held), self.mechanism.bits, round(if_clear * CERTAIN), rng)
        flat, starts = rows.reshape(-1), np.arange(len(held)) * rows.shape[1]
        # Where hashes collide, the later draw replaces the earlier, and the bit is drawn just once.
        for bits in self.positions(held, cohorts):
            places, masks = starts + (bits >> 3), (1 << (bits & 7)).astype(np.uint8)
            flat[places] = flat[places] & ~masks | masks * (rng.random(len(held)) < if_set)
        return rows

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        devices, true_ones = self._true_ones(counts, rng)

        def after(stage: Stage, ones: Integers, total: Integers) -> Integers:
            if stage == NO_NOISE:
                return ones
            if_clear, if_set = _rates(stage)
            return rng.binomial(ones, if_set) + rng.binomial(total[:, None] - ones, if_clear)

        noise = self.mechanism.noise
        kept = after(noise.permanent, true_ones, devices)
        return devices * periods, after(noise.fresh, kept * periods, devices * periods)

    def _true_ones(self, counts: Integers, rng: Generator) -> tuple[Integers, Integers]:
        """The devices in each cohort, and how many of them have each bit set before any noise."""
        cohort_count, bit_count = self.mechanism.cohorts, self.mechanism.bits
        devices = np.zeros(cohort_count, np.int64)
        ones = np.zeros((cohort_count, bit_count), np.int64)
        present = np.flatnonzero(counts)
        step = max(1, _POSITIONS_PER_STEP // cohort_count)
        for first in range(0, len(present), step):
            held = present[first : first + step]
            spread = rng.multinomial(counts[held], np.full(cohort_count, 1 / cohort_count))
            devices += spread.sum(axis=0)
            rows, cohorts = np.nonzero(spread)
            positions = self.positions(held[rows], cohorts)
            for index, bits in enumerate(positions):
                new = np.all(positions[:index] != bits, axis=0)
                np.add.at(ones.reshape(-1), cohorts * bit_count + bits, spread[rows, cohorts] * new)
        return devices, ones

    def evidence(self, cohort: int, bits: int) -> float:
        first, second = (self.mechanism.true_bits(value, cohort) for value in self.values[:2])
        return (bits & first & ~second).bit_count() - (bits & second & ~first).bit_count()


def random_bits(count: int, length: int, threshold: int, rng: Generator) -> ByteRows:
    """Packed rows in which each bit is set with probability threshold / 2**32."""
    width = (length + 7) // 8
    words = np.zeros(-(-count * width // 8), np.uint64)
    # From its lowest set digit up, each binary digit of the threshold ORs or ANDs in random bits.
    digits = f"{threshold:032b}".rstrip("0")[::-1]
    for first in range(0, len(words), _WORDS_PER_CHUNK):
        chunk = words[first : first + _WORDS_PER_CHUNK]
        for digit in digits:
            combine = np.bitwise_or if digit == "1" else np.bitwise_and
            combine(chunk, rng.bit_generator.random_raw(len(chunk)), out=chunk)
    rows = words.view(np.uint8)[: count * width].reshape(count, width)
    rows[:, -1] &= 0xFF >> (-length % 8)
    return rows


def _rates(stage: Stage) -> tuple[float, float]:
    return float(stage.after(Fraction(0))), float(stage.after(Fraction(1)))
