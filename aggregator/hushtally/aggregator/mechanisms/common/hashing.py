"""The positions of `shared.hashing`, for many values at once."""

from collections.abc import Iterable
from itertools import repeat

import mmh3
import numpy as np

from hushtally.aggregator.arrays import Integers, Words
from hushtally.shared.hashing import MIX_FIRST, MIX_SECOND, SEED

_HALF = np.uint64(32)


def digests(texts: Iterable[str]) -> tuple[Words, Words]:
    """Each text's start and stride."""
    return byte_digests(map(str.encode, texts))


def byte_digests(items: Iterable[bytes]) -> tuple[Words, Words]:
    joined = b"".join(map(mmh3.mmh3_x64_128_digest, items, repeat(SEED)))
    pairs = np.frombuffer(joined, "<u8").reshape(-1, 2)
    return pairs[:, 0].astype(np.uint64), pairs[:, 1].astype(np.uint64)


def positions(starts: Words, strides: Words, hash_numbers: Integers, size: int) -> Integers:
    """`shared.hashing.position`, with NumPy's broadcasting."""
    words = starts + hash_numbers.astype(np.uint64) * (strides | np.uint64(1))
    spare = np.empty_like(words)
    for shift, factor in ((30, MIX_FIRST), (27, MIX_SECOND)):
        words ^= np.right_shift(words, np.uint64(shift), out=spare)
        words *= np.uint64(factor)
    words >>= _HALF
    words *= np.uint64(size)
    words >>= _HALF
    return words.view(np.int64)
