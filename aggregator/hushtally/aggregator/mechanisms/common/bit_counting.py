"""Counting the set bits of each cohort, many to a machine word.

Reports are put in cohort order, and cut into blocks of one cohort. A block is a stack of strips,
each a few neighbouring reports. The strips are added as 64-bit words whose lanes widen from 1 bit
to 2, 4 and 8, each time just before they could overflow.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers, Words

# The width of a lane, the mask of every other lane, and how many of those fit in twice the width.
_WIDENINGS = ((1, 0x5555555555555555, 3), (2, 0x3333333333333333, 5), (4, 0x0F0F0F0F0F0F0F0F, 17))
_MAX_DEPTH = math.prod(most for _, _, most in _WIDENINGS)
_MAX_STRIP_BYTES = 512
# So that a block's counts fit in 16 bits.
_MAX_STRIP_REPORTS = 256
# Small enough to stay in the processor's cache.
_SLAB_BYTES = 1 << 18


class _BlockShape(NamedTuple):
    strip: int
    """Reports in a strip."""
    groups: list[int]
    """How many are added at each widening. Their product is the number of strips."""


def cohort_sizes(cohorts: Integers, cohort_count: int) -> Integers:
    if _in_order(cohorts):
        return np.diff(_bounds(cohorts, cohort_count))
    return np.bincount(cohorts, minlength=cohort_count)


def add_bit_counts(counts: Integers, cohorts: Integers, rows: ByteRows) -> Integers:
    """Add to counts[c, i] the number of rows in cohort c with bit i set. Gives cohort sizes."""
    if not len(rows):
        return np.zeros(len(counts), np.int64)
    order = None
    if not _in_order(cohorts):
        cohorts = cohorts.astype(np.min_scalar_type(len(counts) - 1))  # Narrow keys sort by radix.
        order = np.argsort(cohorts, kind="stable")
        rows = rows.take(order, axis=0, mode="clip")
    bounds = _bounds(cohorts, len(counts), order)
    sizes = np.diff(bounds)
    present = np.flatnonzero(sizes)
    totals = _count_runs(np.ascontiguousarray(rows), bounds[present], bounds[present + 1])
    counts[present] += totals[:, : counts.shape[1]]
    return sizes


def _in_order(cohorts: Integers) -> bool:
    """True of the files that Hushtally writes. Shuffled rows give themselves away at once."""
    return all((part[:-1] <= part[1:]).all() for part in (cohorts[:64], cohorts))


def _bounds(cohorts: Integers, cohort_count: int, order: Integers | None = None) -> Integers:
    """Where each cohort begins in that order, and where the last one ends."""
    numbers = np.arange(cohort_count, dtype=cohorts.dtype)  # Another type would copy `cohorts`.
    return np.append(cohorts.searchsorted(numbers, sorter=order), len(cohorts))


def _count_runs(rows: ByteRows, run_starts: Integers, run_ends: Integers) -> Integers:
    """[run, bit]: how many of the run's rows have the bit set."""
    width = rows.shape[1]
    shape = _block_shape(len(rows) / len(run_starts), width)
    size = shape.strip * math.prod(shape.groups)
    blocks = -((run_starts - run_ends) // size)
    first_block = np.cumsum(blocks) - blocks
    blocks[-1] += -blocks.sum() % _blocks_for_whole_words(shape.strip * width)  # Empty ones.
    starts = np.repeat(run_starts - first_block * size, blocks) + np.arange(blocks.sum()) * size
    lengths = (np.repeat(run_ends, blocks) - starts).clip(0, size)

    slabs = _slabs(rows, starts, lengths, shape)
    planes = np.concatenate([_add_strips(slab, shape.groups) for slab in slabs], axis=1)
    # Plane p holds, in each byte, the count of that byte's bit p.
    by_strip = planes.view(np.uint8).reshape(8, len(starts), shape.strip, width)
    by_bit = np.ascontiguousarray(by_strip.transpose(2, 1, 3, 0)).sum(axis=0, dtype=np.uint16)
    by_block = by_bit.reshape(len(starts), width * 8)
    totals: Integers = np.add.reduceat(by_block, first_block, axis=0, dtype=np.int32)
    return totals


def _blocks_for_whole_words(strip_bytes: int) -> int:
    return 8 // math.gcd(8, strip_bytes)


def _block_shape(mean_run: float, width: int) -> _BlockShape:
    """Blocks that nearly every run fills a whole number of, so that little is padding."""
    long_run = mean_run + 2 * math.sqrt(mean_run - 1)
    largest = _MAX_DEPTH * min(max(1, _MAX_STRIP_BYTES // width), _MAX_STRIP_REPORTS)
    size = math.ceil(long_run / math.ceil(long_run / largest))
    strip = math.ceil(size / _MAX_DEPTH)
    depth, groups = math.ceil(size / strip), []
    for _, _, most in _WIDENINGS:
        groups.append(min(most, depth))
        depth = math.ceil(depth / groups[-1])
    return _BlockShape(strip, groups)


def _slabs(
    rows: ByteRows, starts: Integers, lengths: Integers, shape: _BlockShape
) -> Iterator[Words]:
    """A few blocks at a time, as [strip of block, word], with zeros past each block's length."""
    strip, width, depth = shape.strip, rows.shape[1], math.prod(shape.groups)
    strip_type = np.dtype(f"V{strip * width}")
    strips = np.ndarray(len(rows) - strip + 1, strip_type, rows, strides=(width,))
    ranks = np.arange(depth)[:, None]
    index = np.minimum(starts + ranks * strip, len(strips) - 1)

    # A block that is not full has whole strips, then one that is cut short, then only zeros.
    whole, spare = np.divmod(lengths, strip)
    places, past_end = np.arange(strip), ranks > whole
    tails = rows.take((starts + whole * strip)[:, None] + places, axis=0, mode="clip")
    tails[places >= spare[:, None]] = 0
    tail_strips = tails.reshape(-1).view(strip_type)

    fewest = _blocks_for_whole_words(strip * width)
    step = -(-_SLAB_BYTES // (fewest * depth * strip * width)) * fewest
    for first in range(0, len(starts), step):
        slab = slice(first, first + step)
        stacked = strips[index[:, slab]]
        stacked[past_end[:, slab]] = np.zeros((), strip_type)
        (short,) = (whole[slab] < depth).nonzero()
        stacked[whole[slab][short], short] = tail_strips[slab][short]
        yield np.frombuffer(stacked, np.uint64).reshape(depth, -1)


def _add_strips(slab: Words, groups: list[int]) -> Words:
    """[plane, word]: the sum of the strips, in lanes of a byte. It overwrites the slab."""
    words = slab.reshape(1, -1)
    for (lane, mask, _), group in zip(_WIDENINGS, groups, strict=True):
        grouped = words.reshape(len(words), group, -1)
        words = np.empty((2 * len(words), grouped.shape[2]), np.uint64)
        even, odd = words[: len(grouped)], words[len(grouped) :]
        _add_along(grouped, even)
        grouped >>= np.uint64(lane)
        grouped &= np.uint64(mask)
        _add_along(grouped, odd)
        # The plain sum, less what the odd lanes gave to it, is the sum of the even lanes.
        even -= np.left_shift(odd, np.uint64(lane), out=grouped[:, 0])
    return words


def _add_along(grouped: Words, total: Words) -> None:
    if grouped.shape[1] == 3:  # The commonest case, and the one where reduce's copy costs most.
        np.add(grouped[:, 0], grouped[:, 1], out=total)
        total += grouped[:, 2]
    else:
        np.add.reduce(grouped, axis=1, out=total)
