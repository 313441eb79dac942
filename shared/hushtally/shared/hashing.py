"""Where a value's bits lie in each cohort's filter. Specified in docs/specification.md."""

import mmh3

HASH_VERSION = 1

# mmh3's halves are tied when a small seed equals the key's length, so the seed is large.
SEED = 0x48555348
_WORD = (1 << 64) - 1
MIX_FIRST = 0xBF58476D1CE4E5B9
MIX_SECOND = 0x94D049BB133111EB


def digest(data: bytes) -> tuple[int, int]:
    """Two unsigned 64-bit words, a start and a stride, from which all positions follow."""
    return mmh3.mmh3_x64_128_utupledigest(data, SEED)


def position(start: int, stride: int, number: int, size: int) -> int:
    """A position below `size`. Hash j of cohort c has the number c * hashes + j."""
    # SplitMix64's mixing keeps hashes independent, which plain double hashing would not.
    word = (start + number * (stride | 1)) & _WORD
    word = ((word ^ (word >> 30)) * MIX_FIRST) & _WORD
    word = ((word ^ (word >> 27)) * MIX_SECOND) & _WORD
    return ((word >> 32) * size) >> 32
