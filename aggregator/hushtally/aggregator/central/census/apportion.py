"""Splits known totals into non-negative integers that stay near noisy estimates."""

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.central.census.hierarchy import Level

# Enough to narrow a range of 1e12 people to a millionth of one.
_MAX_HALVINGS = 60
_BALANCING_ROUNDS = 8


def apportion(
    level: Level,
    estimates: Floats,
    variances: Floats,
    totals: Integers,
    caps: Integers | None = None,
) -> tuple[Integers, Floats]:
    """The integers with least weighted squared error that add up to each parent's total.

    All siblings move by one multiplier times their variance, and are then rounded and clipped;
    bisection finds the multiplier. Returns the integers, and the moves. There is a row for each
    place, and a column for each group.
    """
    ceilings = totals[level.parents] if caps is None else caps

    def rounded(multipliers: Floats) -> Integers:
        moved = np.rint(estimates + variances * multipliers[level.parents])
        return np.asarray(np.clip(moved, 0, ceilings).astype(np.int64))

    low = np.minimum.reduceat((-1 - estimates) / variances, level.first_children)
    high = np.maximum.reduceat((ceilings + 1 - estimates) / variances, level.first_children)
    for _ in range(_MAX_HALVINGS):
        middle = (low + high) / 2
        sums = level.add_up(rounded(middle))
        low, high = np.where(sums <= totals, middle, low), np.where(sums >= totals, middle, high)
        if (sums == totals).all():
            break
    # Ties can leave a few people over. They go to the places that were about to round up.
    counts = rounded(low)
    room = rounded(high) - counts
    room_before = room.cumsum(axis=0) - room
    room_before -= room_before[level.first_children][level.parents]
    left_over = (totals - level.add_up(counts))[level.parents]
    moves = variances * low[level.parents]
    return counts + np.clip(left_over - room_before, 0, room), moves


def among_groups(estimates: Floats, totals: Integers) -> tuple[Integers, Floats]:
    """Like `apportion`, but splits each place's own total among its groups."""
    groups = estimates.shape[1]
    one_parent = Level([], np.zeros(groups, np.int64), np.zeros(1, np.int64))
    counts, moves = apportion(one_parent, estimates.T, np.ones((groups, 1)), totals[None, :])
    return counts.T, moves.T


def apportion_both_ways(
    level: Level, estimates: Floats, variances: Floats, totals: Integers, place_totals: Integers
) -> Integers:
    """Integers that add up to each parent's count in each group, and to each place's total."""
    moves_down = np.zeros_like(estimates)
    for _ in range(_BALANCING_ROUNDS):
        _, moves_across = among_groups(estimates + moves_down, place_totals)
        _, moves_down = apportion(level, estimates + moves_across, variances, totals)
    targets = np.maximum(estimates + moves_across + moves_down, 0)
    # Group by group, within what each place has left, which always has a solution. The last
    # group takes up the slack, so the largest goes last.
    counts = np.zeros(estimates.shape, np.int64)
    left = place_totals[:, None].copy()
    for group in np.argsort(totals.sum(axis=0)):
        only = [group]
        counts[:, only], _ = apportion(level, targets[:, only], variances, totals[:, only], left)
        left -= counts[:, only]
    return counts
