"""The positions of `shared.hashing`, for many values at once."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from hushtally.aggregator.arrays import Integers, Words
from hushtally.shared.hashing import MIX_FIRST, MIX_SECOND, digest

_HALF = np.uint64(32)


def digests(texts: Iterable[str]) -> tuple[Words, Words]:
    """Each text's start and stride."""
    return byte_digests(map(str.encode, texts))


def byte_digests(items: Iterable[bytes]) -> tuple[Words, Words]:
    pairs = np.fromiter(chain.from_iterable(map(digest, items)), np.uint64).reshape(-1, 2)
    return pairs[:, 0].copy(), pairs[:, 1].copy()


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
