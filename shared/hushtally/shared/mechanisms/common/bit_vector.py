"""What mechanisms share that set a few bits of a vector, and then randomize every bit."""

import math
from abc import abstractmethod
from functools import cached_property

from hushtally.shared.bit_noise import BitNoise
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms import Mechanism

IMPLAUSIBLE = 1e-9


class BitVector(Mechanism):
    noise: BitNoise
    hashes: int = 1
    """The most bits that one value sets."""

    @abstractmethod
    def true_bits(self, value: Value, cohort: int) -> int:
        """The vector before any noise."""

    def parameters(self) -> dict[str, object]:
        return {"bits": self.bits, **self.noise.parameters()}

    def is_plausible(self, bits: int) -> bool:
        return bits.bit_count() in self._plausible_weights

    @cached_property
    def _plausible_weights(self) -> frozenset[int]:
        if_clear, if_set = float(self.noise.rate(0)), float(self.noise.rate(1))

        def mass(weight: int, true_bits: int) -> float:
            return sum(
                _binomial(kept, true_bits, if_set)
                * _binomial(weight - kept, self.bits - true_bits, if_clear)
                for kept in range(true_bits + 1)
            )

        # Hashes can collide, so a value sets anything from one bit to one for each hash.
        return frozenset(
            weight
            for weight in range(self.bits + 1)
            if any(mass(weight, count) >= IMPLAUSIBLE for count in range(1, self.hashes + 1))
        )


def _binomial(hits: int, trials: int, rate: float) -> float:
    if not 0 <= hits <= trials:
        return 0.0
    ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
    return math.exp(ways + hits * math.log(rate) + (trials - hits) * math.log1p(-rate))
