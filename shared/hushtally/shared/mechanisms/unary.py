"""Unary encoding: one bit for each listed value, under RAPPOR's two stages of noise."""

from hushtally.shared.bit_noise import read_bit_noise
from hushtally.shared.domain import Listed, Value
from hushtally.shared.mechanisms.common.bit_vector import BitVector
from hushtally.shared.settings import Settings


class Unary(BitVector):
    name = "unary"

    domain: Listed

    def true_bits(self, value: Value, cohort: int) -> int:
        return 1 << self.domain.index[value]


def build(settings: Settings, domain: Listed) -> Unary:
    guarantee, noise = read_bit_noise(settings, hashes=1)
    return Unary(domain=domain, guarantee=guarantee, bits=domain.size, noise=noise)
