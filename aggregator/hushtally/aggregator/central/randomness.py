"""Arrays of random numbers from the operating system's generator."""

import math
import os

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers, Words

_WORD_BITS = 64
_FRACTION_BITS = 53


def random_words(count: int) -> Words:
    return np.frombuffer(os.urandom(count * _WORD_BITS // 8), np.uint64)


def uniforms(count: int) -> Floats:
    """Above 0, and at most 1."""
    numerators = (random_words(count) >> _WORD_BITS - _FRACTION_BITS) + 1
    return np.asarray(numerators / 2**_FRACTION_BITS)


def normals(count: int) -> Floats:
    """Box-Muller, in floating point. docs/explanation/threat-model.md states the limits."""
    pairs = (count + 1) // 2
    radii = np.sqrt(-2 * np.log(uniforms(pairs)))
    angles = math.tau * uniforms(pairs)
    return np.concatenate([radii * np.cos(angles), radii * np.sin(angles)])[:count]


def poisson_sample(rows: int, rate: float) -> Integers:
    """Each row on its own, with a probability of at most `rate`. The sample may be empty."""
    # One random byte settles nearly every row.
    tie, rest = divmod(rate * 256, 1)
    draws = np.frombuffer(os.urandom(rows), np.uint8)
    chosen, tied = draws < int(tie), np.flatnonzero(draws == int(tie))
    chosen[tied] = uniforms(len(tied)) <= rest
    return np.flatnonzero(chosen)
