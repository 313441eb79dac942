"""Prefix extension in one round, for strings that nobody has listed.

See docs/explanation/methods.md.

The cohorts form one sketch for each length of prefix, in which the aggregator searches byte by
byte. The cohorts after those form a sketch of whole values, which checks what the search found.
"""

from hushtally.shared.bit_noise import optimised_noise
from hushtally.shared.domain import Value
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.hashing import HASH_VERSION, digest, position
from hushtally.shared.mechanisms.common.bit_vector import BitVector
from hushtally.shared.short_texts import ShortTexts

# Frozen with the report format.
BYTE_VALUES = 256
ROWS_PER_LEVEL = 128
_LEVELS_PER_CHECK = 3


class Prefixes(BitVector):
    name = "prefixes"

    domain: ShortTexts

    @property
    def search_cohorts(self) -> int:
        """Cohorts below this number send a prefix, and the others a whole value."""
        return self.domain.max_length * ROWS_PER_LEVEL

    def true_bits(self, value: Value, cohort: int) -> int:
        if cohort >= self.search_cohorts:
            return 1 << position(*digest(str(value).encode()), cohort, self.bits)
        level, row = divmod(cohort, ROWS_PER_LEVEL)
        stem, last_byte = split_prefix(self.domain.spell(str(value)), level + 1)
        # The 256 extensions of a stem lie side by side, so the search reads them all at once.
        return 1 << (position(*digest(stem), row, self.bits) + last_byte) % self.bits

    def parameters(self) -> dict[str, object]:
        return {**super().parameters(), "cohorts": self.cohorts, "hash_version": HASH_VERSION}


def split_prefix(spelling: bytes, length: int) -> tuple[bytes, int]:
    """The stem and the last byte of a spelling's first `length` bytes."""
    prefix = spelling[:length]
    return stem_of(prefix[:-1], ends=prefix == spelling), prefix[-1]


def stem_of(head: bytes, *, ends: bool) -> bytes:
    """What is hashed: all before the last byte, and whether the value ends with that byte."""
    return head + bytes([ends])


def build(guarantee: Guarantee, domain: ShortTexts) -> Prefixes:
    check_levels = -(-domain.max_length // _LEVELS_PER_CHECK)
    return Prefixes(
        domain=domain,
        guarantee=guarantee,
        bits=BYTE_VALUES,
        cohorts=(domain.max_length + check_levels) * ROWS_PER_LEVEL,
        noise=optimised_noise(guarantee, hashes=1),
    )
