"""The exponential mechanism, sampled exactly."""

from fractions import Fraction

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.shared.discrete_noise import bernoulli_exp, system

_MAX_LEVEL = 40
_JUST_UNDER = 1 - 1e-9


def choose(penalties: Integers, rate: Fraction) -> int:
    """An index, with probability exactly proportional to exp(-rate x penalty).

    An index is proposed with weight 2^-level, for a whole level no greater than rate x penalty,
    and kept with probability (2/e)^level x exp(level - rate x penalty).
    """
    penalties = penalties - penalties.min()
    levels = np.minimum(penalties * (float(rate) * _JUST_UNDER), _MAX_LEVEL).astype(np.int64)
    running_weights = np.cumsum(1 << (_MAX_LEVEL - levels))
    while True:
        index = int(np.searchsorted(running_weights, system(int(running_weights[-1])), "right"))
        level = int(levels[index])
        rest = rate * int(penalties[index]) - level
        if all(_two_in_e() for _ in range(level)) and bernoulli_exp(rest):
            return index


def _two_in_e() -> bool:
    """Trial k, from 3 on, passes one time in k. The first to fail is odd with probability 2/e."""
    trial = 3
    while system(trial) == 0:
        trial += 1
    return trial % 2 == 1
