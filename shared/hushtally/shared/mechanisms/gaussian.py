"""A vector on a fine lattice, plus discrete Gaussian noise.

Derived in docs/explanation/proofs.md.
"""

import math
import struct
from typing import cast

from hushtally.shared.domain import NONE, Value
from hushtally.shared.gaussian_calibration import largest_sensitivity
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.numeric_domains import Vectors

# Frozen with the report format. The noise has one size, and the vector is scaled to suit it.
SIGMA = 1 << 24
WORD_BITS = 32
ZERO = 1 << 29
"""A word is a noisy coordinate plus this, clamped to lie from 0 to LAST."""
LAST = 2 * ZERO - 1

# The norm of the noise exceeds its typical size by this many SIGMA less than once in 10^10.
_PLAUSIBLE_EXCESS = 7


class Gaussian(Mechanism):
    name = "gaussian"

    domain: Vectors
    radius: int
    """No rounded vector is longer. The sensitivity is twice this."""

    @property
    def words(self) -> int:
        return self.bits // WORD_BITS

    @property
    def unit(self) -> int:
        """The length that `max_norm` is scaled to, which leaves room for rounding."""
        return self.radius - math.isqrt(self.domain.cells) - 1

    @property
    def presence(self) -> int:
        """The last coordinate of every value: as far from None as the sensitivity allows."""
        return math.isqrt(3 * self.radius**2)

    def point(self, value: Value) -> list[int]:
        """A normalised value before any noise. None is the origin."""
        if value == NONE:
            return [0] * self.words
        unit, max_norm = self.unit, self.domain.max_norm
        vector = cast(tuple[float, ...], value)
        return [*(round(entry / max_norm * unit) for entry in vector), self.presence]

    def pack(self, coordinates: list[int]) -> int:
        words = (min(max(coordinate + ZERO, 0), LAST) for coordinate in coordinates)
        return int.from_bytes(struct.pack(f"<{self.words}I", *words), "little")

    def unpack(self, bits: int) -> list[int]:
        words = struct.unpack(f"<{self.words}I", bits.to_bytes(self.width, "little"))
        return [word - ZERO for word in words]

    def parameters(self) -> dict[str, object]:
        return {"bits": self.bits, "sigma": SIGMA, "radius": self.radius}

    def is_plausible(self, bits: int) -> bool:
        coordinates = self.unpack(bits)
        longest = 2 * self.radius + SIGMA * (math.sqrt(self.words) + _PLAUSIBLE_EXCESS)
        return max(coordinates) + ZERO <= LAST and math.hypot(*coordinates) <= longest


def build(guarantee: Guarantee, domain: Vectors) -> Gaussian:
    # Discrete noise is continuous noise one unit narrower, followed by a random rounding.
    sensitivity = largest_sensitivity(guarantee.epsilon, guarantee.delta, SIGMA - 1)
    return Gaussian(
        domain=domain,
        guarantee=guarantee,
        bits=(domain.cells + 1) * WORD_BITS,
        radius=sensitivity // 2,
    )
