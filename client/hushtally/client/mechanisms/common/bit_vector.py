"""Randomized response on every bit of a vector. docs/specification.md specifies the draws."""

from hushtally.client.mechanisms import Randomizer
from hushtally.client.randomness import Stream
from hushtally.shared.bit_noise import NO_NOISE
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.common.bit_vector import BitVector

_TIE = ord("?")


class BernoulliBits:
    """Independent bits, each set with probability threshold / 2**32."""

    def __init__(self, count: int, threshold: int) -> None:
        first, rest = divmod(threshold, 1 << 24)
        self._count = count
        self._verdicts = (b"1" * first + (b"?" if rest else b"")).ljust(256, b"0")
        self._rest = rest.to_bytes(3, "big")

    def draw(self, stream: Stream) -> int:
        # A 32-bit word's first byte settles a coin 255 times in 256. Only a tie draws the rest.
        digits = stream(self._count).translate(self._verdicts)
        while _TIE in digits:
            digits = digits.replace(b"?", b"1" if stream(3) < self._rest else b"0", 1)
        return int(digits, 2)


class BitVectorRandomizer(Randomizer[BitVector, int]):
    def __init__(self, mechanism: BitVector, cohort: int, device: Stream) -> None:
        super().__init__(mechanism, cohort, device)
        permanent, fresh = mechanism.noise
        self._memoize = permanent != NO_NOISE
        self._true_bits = mechanism.true_bits
        # Big-endian bytes compare as their numbers do, and need no converting.
        self._permanent_drop = permanent.drop.to_bytes(4, "big")
        self._permanent_rises = BernoulliBits(mechanism.bits, permanent.rise)
        self._fresh_rises = BernoulliBits(mechanism.bits, fresh.rise)
        self._fresh_drops = (
            None if fresh.drop == fresh.rise else BernoulliBits(mechanism.bits, fresh.drop)
        )

    def permanent(self, point: Value, stream: Stream) -> int:
        true_bits = self._true_bits(point, self.cohort)
        if not self._memoize:
            return true_bits
        response = self._permanent_rises.draw(stream) | true_bits
        while true_bits:
            higher = true_bits & (true_bits - 1)
            if stream(4) < self._permanent_drop:
                response ^= true_bits ^ higher
            true_bits = higher
        return response

    def fresh(self, response: int, stream: Stream) -> int:
        rises = self._fresh_rises.draw(stream)
        if self._fresh_drops is None:
            return response ^ rises
        return rises & ~response | response & ~self._fresh_drops.draw(stream)
