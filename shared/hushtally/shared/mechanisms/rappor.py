"""RAPPOR (Erlingsson, Pihur, Korolova 2014): a Bloom filter under two stages of noise."""

from hushtally.shared.bit_noise import read_bit_noise
from hushtally.shared.domain import Domain, Value
from hushtally.shared.hashing import HASH_VERSION, digest, position
from hushtally.shared.mechanisms import MAX_COHORTS, MAX_TALLY_CELLS
from hushtally.shared.mechanisms.common.bit_vector import BitVector
from hushtally.shared.settings import Settings

# Frozen with the report format: devices in the field derive their parameters from them.
DEFAULT_BITS = 128
DEFAULT_HASHES = 1
DEFAULT_COHORTS = 256

MAX_BITS = 32_768
MAX_HASHES = 8


class Rappor(BitVector):
    name = "rappor"

    def true_bits(self, value: Value, cohort: int) -> int:
        start, stride = digest(str(value).encode())
        if self.hashes == 1:
            return 1 << position(start, stride, cohort, self.bits)
        bloom = 0
        for number in range(cohort * self.hashes, (cohort + 1) * self.hashes):
            bloom |= 1 << position(start, stride, number, self.bits)
        return bloom

    def parameters(self) -> dict[str, object]:
        return {
            **super().parameters(),
            "hashes": self.hashes,
            "cohorts": self.cohorts,
            "hash_version": HASH_VERSION,
        }


def build(settings: Settings, domain: Domain) -> Rappor:
    bits = settings.integer("bits", 2, MAX_BITS, DEFAULT_BITS)
    hashes = settings.integer("hashes", 1, min(MAX_HASHES, bits - 1), DEFAULT_HASHES)
    most_cohorts = min(MAX_COHORTS, MAX_TALLY_CELLS // bits)
    cohorts = settings.integer("cohorts", 1, most_cohorts, DEFAULT_COHORTS)
    guarantee, noise = read_bit_noise(settings, hashes)
    return Rappor(
        domain=domain, guarantee=guarantee, bits=bits, cohorts=cohorts, noise=noise, hashes=hashes
    )
