"""Counting the set bits of each cohort, many to a machine word.

Reports are put in cohort order, and cut into blocks of one cohort. A block is a stack of strips,
each a few neighbouring reports. Carry-save adders reduce the stack to the binary digits of each
bit's count, as in the Harley-Seal population count.
"""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import ByteRows, Flags, Integers

# Strips in a block, so that their counts fit in 8 bits.
_MAX_DEPTH = 255
# At most 256, so that a block's counts fit in 16 bits even if a report is one byte.
_MAX_STRIP_BYTES = 256
# Small enough to stay in the processor's caches.
_SLAB_BYTES = 1 << 22
_OPERAND_BYTES = 1 << 18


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
    depth, strip = _block_shape(len(rows) / len(run_starts), width)
    size, origins = depth * strip, run_starts - run_starts % strip
    blocks = -((origins - run_ends) // size)
    first_block = np.cumsum(blocks) - blocks
    starts = np.repeat(origins - first_block * size, blocks) + np.arange(blocks.sum()) * size
    ends = np.minimum(np.repeat(run_ends, blocks), starts + size)
    starts = np.maximum(np.repeat(run_starts, blocks), starts)
    by_block = np.concatenate(
        [
            _count_columns(slab).reshape(-1, strip, 8 * width).sum(axis=1, dtype=np.uint16)
            for slab in _slabs(rows, starts, ends, depth, strip)
        ]
    )
    if len(by_block) == len(blocks):  # reduceat is slow on many short runs.
        return by_block.astype(np.int32)
    totals: Integers = np.add.reduceat(by_block, first_block, axis=0, dtype=np.int32)
    return totals


def _block_shape(mean_run: float, width: int) -> tuple[int, int]:
    """Strips in a block, and reports in a strip, such that little of most blocks is padding."""
    long_run = mean_run + 2 * math.sqrt(mean_run - 1)
    largest = _MAX_DEPTH * max(1, _MAX_STRIP_BYTES // width)
    size = math.ceil(long_run / math.ceil(long_run / largest))
    strip = math.ceil(size / _MAX_DEPTH)
    return math.ceil(size / strip), strip


def _slabs(
    rows: ByteRows, starts: Integers, ends: Integers, depth: int, strip: int
) -> Iterator[ByteRows]:
    """A few blocks at a time, as [strip of block, byte], with zeros outside each block's rows."""
    strip_bytes = strip * rows.shape[1]
    strips = rows[: len(rows) - len(rows) % strip].reshape(-1, strip_bytes)
    first, last = starts // strip, (ends - 1) // strip
    heads, tails = (_cut_strips(rows, each, strip, starts, ends) for each in (first, last))
    ranks = np.arange(depth)[:, None]
    step = math.ceil(len(starts) / math.ceil(len(starts) * depth * strip_bytes / _SLAB_BYTES))
    # Arrow aligns its buffers for vector instructions, and keeps their pages for the next batch.
    space = np.frombuffer(pa.allocate_buffer(depth * step * strip_bytes), np.uint8)
    for start in range(0, len(starts), step):
        part = slice(start, start + step)
        tail_ranks = last[part] - first[part]
        slab = space[: depth * len(tail_ranks) * strip_bytes].reshape(depth, -1, strip_bytes)
        # A read in order brings them into the cache far sooner than the scattered reads of `take`.
        strips[first[start] : last[part][-1]].max(initial=0)
        strips.take(first[part] + ranks, axis=0, out=slab, mode="clip")
        shortest = tail_ranks.min()
        _clear(slab[shortest:], ranks[shortest:] > tail_ranks)
        slab[0] = heads[part]
        slab[tail_ranks, np.arange(len(tail_ranks))] = tails[part]
        yield slab.reshape(depth, -1)


def _cut_strips(
    rows: ByteRows, numbers: Integers, strip: int, starts: Integers, ends: Integers
) -> ByteRows:
    """One strip for each block, with zeros for the rows that are not the block's own."""
    places = numbers[:, None] * strip + np.arange(strip)
    cut = rows.take(places, axis=0, mode="clip")
    _clear(cut, (places < starts[:, None]) | (places >= ends[:, None]))
    return cut.reshape(len(numbers), -1)


def _clear(data: ByteRows, where: Flags) -> None:
    """data[where] = 0, which NumPy does far faster with the last axis as one item."""
    zeros = np.zeros((), f"V{data.shape[-1]}")
    data.view(zeros.dtype)[..., 0][where] = zeros


def _count_columns(rows: ByteRows) -> ByteRows:
    """For each bit of a row, how many of these 255 rows or fewer set it. It overwrites them."""
    digits = []
    while len(rows):
        digit, rows = _add_rows(rows)
        digits.append(digit)
    counts = np.unpackbits(digits.pop(), bitorder="little")
    for digit in reversed(digits):
        counts += counts
        counts += np.unpackbits(digit, bitorder="little")
    return counts


def _add_rows(rows: ByteRows) -> tuple[ByteRows, ByteRows]:
    """The lowest binary digit of each bit's count, and rows that count half of the rest."""
    carries, carried = rows, 0
    most = -(-_OPERAND_BYTES // rows.shape[1])
    while third := min(len(rows) // 3, most):
        a, b, c = rows[:third], rows[third : 2 * third], rows[2 * third : 3 * third]
        b ^= a
        a ^= c
        c ^= b  # The sum of the three.
        a |= b
        # Their carry goes to rows that are used up.
        np.bitwise_xor(a, c, out=carries[carried : carried + third])
        rows, carried = rows[2 * third :], carried + third
    if len(rows) == 2:
        digit = rows[0] ^ rows[1]
        np.bitwise_and(rows[0], rows[1], out=carries[carried])
        return digit, carries[: carried + 1]
    return rows[0], carries[:carried]
