"""Reports whose bits are one unsigned little-endian number."""

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.errors import DamagedFileError


def numbers_of(rows: ByteRows, bound: int) -> Integers:
    """Each row as a number, which must be below `bound`."""
    numbers = rows[:, 0].astype(np.int64)
    for byte in range(1, rows.shape[1]):
        numbers |= rows[:, byte].astype(np.int64) << (8 * byte)
    if len(numbers) and numbers.max() >= bound:
        raise DamagedFileError(f"has a report of {numbers.max()}, past the last, {bound - 1}.")
    return numbers


def rows_of(numbers: Integers, width: int) -> ByteRows:
    return np.ascontiguousarray(numbers.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width])
