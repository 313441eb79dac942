"""The files of Google's RAPPOR: params, counts, reports and map.

Described in docs/specification.md.
"""

import os
from itertools import islice
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Filters, Integers
from hushtally.aggregator.io.delimited import Row, at_line, read_headless, read_table
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.io.numbers import is_number, parse_number, read_numbers
from hushtally.aggregator.mechanisms.common.bit_counting import add_bit_counts
from hushtally.aggregator.mechanisms.common.bloom import empty_filters
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.bit_noise import BitNoise, rappor_noise
from hushtally.shared.errors import InputError
from hushtally.shared.mechanisms import MAX_COHORTS, MAX_TALLY_CELLS
from hushtally.shared.mechanisms.rappor import MAX_BITS
from hushtally.shared.messages import shown

MD5_BYTES = 16
_MAX_COUNT = 1 << 46
_BITS_PER_BATCH = 1 << 24


class Params(NamedTuple):
    bits: int
    hashes: int
    cohorts: int
    noise: BitNoise


class Counts(NamedTuple):
    cohort_reports: Integers
    ones: Integers


def read_params(path: Path) -> Params:
    rows = list(islice(read_table(path, "khmpqf").rows, 2))
    if len(rows) != 1:
        raise InputError(f"{os.fspath(path)}: needs exactly one row under its header.")
    line = rows[0].line
    k, h, m, p, q, f = read_numbers(path, rows)
    most_cohorts = min(MAX_COHORTS, int(MAX_TALLY_CELLS // max(k, 1)))
    for name, size, most in (("k", k, MAX_BITS), ("h", h, MD5_BYTES), ("m", m, most_cohorts)):
        if not size.is_integer() or not 1 <= size <= most:
            raise at_line(path, line, f"{name} must be a whole number from 1 to {most:,}.")
    noise = rappor_noise(f, p, q) if all(0 <= each <= 1 for each in (f, p, q)) else None
    if noise is None or max(map(sum, noise)) >= CERTAIN:
        raise at_line(path, line, "needs 0 <= p < q <= 1 and 0 <= f < 1.")
    return Params(int(k), int(h), int(m), noise)


def read_counts(path: Path, params: Params) -> Counts:
    rows = _data_rows(path)
    if len(rows) != params.cohorts:
        raise InputError(f"{os.fspath(path)}: has {len(rows)} rows, and m is {params.cohorts}.")
    for line, cells in rows:
        if len(cells) != params.bits + 1:
            problem = f"has {len(cells) - 1} bit counts after the report count"
            raise at_line(path, line, f"{problem}, and k is {params.bits}.")
    table = _whole_numbers(path, rows).reshape(params.cohorts, -1)
    for index in np.flatnonzero(table.max(axis=1) > table[:, 0]):
        raise at_line(path, rows[index].line, "has a bit count above its report count.")
    return Counts(table[:, 0], table[:, 1:])


def read_reports(path: Path, params: Params) -> Counts:
    """Counts from the `cohort` and `irr` columns. The others may hold true values."""
    counts = Counts(
        np.zeros(params.cohorts, np.int64), np.zeros((params.cohorts, params.bits), np.int64)
    )
    rows = read_table(path, ["cohort", "irr"]).rows
    while batch := list(islice(rows, _BITS_PER_BATCH // (params.bits + 256))):
        parsed = [_report(path, row, params) for row in batch]
        cohorts = np.array([cohort for cohort, _ in parsed])
        bits = np.frombuffer(b"".join([bits for _, bits in parsed]), np.uint8)
        counts.cohort_reports[:] += np.bincount(cohorts, minlength=params.cohorts)
        add_bit_counts(counts.ones, cohorts, bits.reshape(len(batch), -1))
    return counts


def _report(path: Path, row: Row, params: Params) -> tuple[int, bytes]:
    cohort, irr = parse_number(row.cells[0]), row.cells[1].strip()
    if cohort is None or not cohort.is_integer() or not 0 <= cohort < params.cohorts:
        problem = f"the cohort {shown(row.cells[0])} is not one of 0 to {params.cohorts - 1}."
        raise at_line(path, row.line, problem)
    if len(irr) != params.bits or irr.strip("01"):
        raise at_line(path, row.line, f"irr must be k = {params.bits} zeros and ones.")
    return int(cohort), int(irr, 2).to_bytes((params.bits + 7) // 8, "little")


def read_map(path: Path, params: Params) -> tuple[list[str], Filters]:
    rows: dict[str, Row] = {}
    for row in _data_rows(path):
        if rows.setdefault(row.cells[0], row).cells != row.cells:
            raise at_line(path, row.line, f"maps {shown(row.cells[0])} again, to other bits.")
    filters = empty_filters(params.bits, params.hashes, params.cohorts, len(rows))
    for index, (line, cells) in enumerate(rows.values()):
        filled = Row(line, [cell for cell in cells[1:] if cell.strip() not in ("", "NA")])
        cohorts, bits = np.divmod(np.unique(_whole_numbers(path, [filled])) - 1, params.bits)
        present, firsts, sizes = np.unique(cohorts, return_index=True, return_counts=True)
        if not np.array_equal(present, np.arange(params.cohorts)) or sizes.max() > params.hashes:
            wanted = f"1 to {params.hashes} positions in each of {params.cohorts} cohorts"
            raise at_line(path, line, f"needs {wanted} of {params.bits} bits.")
        # Where two hashes met, the cohort's last position stands twice.
        ranks = np.minimum(np.arange(params.hashes), sizes[:, None] - 1)
        filters[:, :, index] = bits[firsts[:, None] + ranks]
    return list(rows), filters


def _data_rows(path: Path) -> list[Row]:
    """The rows from the first that has a number after its first cell: those above are titles."""
    rows = list(read_headless(path))
    for index, (_, cells) in enumerate(rows):
        if any(map(is_number, cells[1:])):
            return rows[index:]
    raise InputError(f"{os.fspath(path)}: holds no rows of numbers.")


def _whole_numbers(path: Path, rows: list[Row]) -> Integers:
    cells = [cell for row in rows for cell in row.cells]
    # Plain digits are the rule, and much faster to read.
    plain = all(cell.isascii() and cell.isdigit() for cell in cells)
    numbers = np.array(cells if plain else read_numbers(path, rows, counts=True), float)
    for index in np.flatnonzero((numbers < 0) | (numbers > _MAX_COUNT) | (numbers % 1 != 0)):
        line = rows[index // len(rows[0].cells)].line
        raise at_line(path, line, f"{shown(cells[index])} is not a count.")
    return numbers.astype(np.int64)
