"""Randomized response on every bit of a vector. docs/specification.md specifies the draws."""

from hashlib import shake_256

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
        # A 32-bit word's first byte settles a bit 255 times in 256. Only a tie draws the rest.
        digits = stream(self._count).translate(self._verdicts)
        while _TIE in digits:
            digits = digits.replace(b"?", b"1" if stream(3) < self._rest else b"0", 1)
        return int(digits, 2)

    def draw_keyed(self, key: bytes) -> tuple[int, bytes]:
        """What `draw` makes of the keyed stream, and its next 4 bytes, with no stream built."""
        shake, used = shake_256(key), self._count
        data = shake.digest(used + 7)
        digits = data[:used].translate(self._verdicts)
        while _TIE in digits:
            if len(data) < used + 7:
                data = shake.digest(used + 135)
            digits = digits.replace(b"?", b"1" if data[used : used + 3] < self._rest else b"0", 1)
            used += 3
        return int(digits, 2), data[used : used + 4]


class BitVectorRandomizer(Randomizer[BitVector, int]):
    def __init__(self, mechanism: BitVector, cohort: int, device: Stream) -> None:
        super().__init__(mechanism, cohort, device)
        permanent, fresh = mechanism.noise
        self._memoize = permanent != NO_NOISE
        self._has_one_true_bit = self._memoize and mechanism.hashes == 1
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

    def memoized(self, point: Value, key: bytes) -> int:
        if not self._has_one_true_bit:
            return super().memoized(point, key)
        # The same as `permanent`, but quicker.
        true_bit = self._true_bits(point, self.cohort)
        rises, word = self._permanent_rises.draw_keyed(key)
        return rises & ~true_bit if word < self._permanent_drop else rises | true_bit

    def fresh(self, response: int, stream: Stream) -> int:
        rises = self._fresh_rises.draw(stream)
        if self._fresh_drops is None:
            return response ^ rises
        return rises & ~response | response & ~self._fresh_drops.draw(stream)
