"""Apple's Hadamard Count Mean Sketch: the noisy sign of one coefficient of the device's row.

Bit 0 of a report is set for a negative sign. The bits above it say which coefficient it is.
"""

from hushtally.shared.bit_noise import BitNoise
from hushtally.shared.domain import Domain, Value
from hushtally.shared.guarantee import read_guarantee
from hushtally.shared.hashing import HASH_VERSION, digest, position
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.mechanisms.common.sketch import read_shape, symmetric_noise
from hushtally.shared.settings import Settings


class HadamardSketch(Mechanism):
    name = "hcms"

    noise: BitNoise
    """What happens to the sign."""

    @property
    def row_bits(self) -> int:
        return 1 << (self.bits - 1)

    def true_sign(self, value: Value, cohort: int, coefficient: int) -> int:
        """1 where the Hadamard matrix is negative, at this coefficient and the value's position."""
        place = position(*digest(str(value).encode()), cohort, self.row_bits)
        return (place & coefficient).bit_count() & 1

    def parameters(self) -> dict[str, object]:
        return {
            "bits": self.row_bits,
            "cohorts": self.cohorts,
            "hash_version": HASH_VERSION,
            **self.noise.parameters(),
        }

    def is_plausible(self, bits: int) -> bool:
        return bits < 1 << self.bits


def build(settings: Settings, domain: Domain) -> HadamardSketch:
    rows, row_bits = read_shape(settings)
    if row_bits.bit_count() != 1:
        raise settings.wrong("bits", "a power of two")
    guarantee = read_guarantee(settings)
    noise = symmetric_noise(guarantee, differing_bits=1)
    return HadamardSketch(
        domain=domain, guarantee=guarantee, bits=row_bits.bit_length(), cohorts=rows, noise=noise
    )
