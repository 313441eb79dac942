"""Population files: `value,count` rows, or one row a device."""

import logging
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, tee

import numpy as np

from hushtally.aggregator.io.delimited import (
    Header,
    Row,
    at_line,
    find_header,
    peek,
    read_lines,
    require_header,
    select_columns,
    split_rows,
)
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.io.numbers import is_number, read_numbers
from hushtally.shared.errors import InputError
from hushtally.simulations.population import Population

MAX_VALUES = 2_000_000
MAX_CHARACTERS = 1 << 27
MAX_COUNT = 1e15

_COUNT_COLUMNS = ("count", "devices", "users")
_SHARE_COLUMNS = ("share", "percent")
_TOTAL_LABELS = ("total", "totals", "grand total", "sum")
# Shares are rounded one by one, so their total need not be exact.
_SHARE_TOLERANCE = 0.01
_FENCE = re.compile(r"\s*(```|~~~)[`~]*\s*")
_RULE = re.compile(r"\s*(:?-+:?)?\s*")
_ROWS_COMPARED = 20

Weights = dict[tuple[str, ...], float]


def read_population(path: Path, columns: Sequence[str] = (), cells: int = 1) -> Population:
    """With `columns`, each row is one device. `cells` is how many columns one value takes."""
    if columns and len(columns) != cells:
        raise InputError(f"This metric's values take {cells} --column(s), not {len(columns)}.")
    if columns:
        weights, are_counts = _count_devices(path, columns), True
    else:
        columns, weights, are_counts = _read_weights(path, cells)
    if not any(weights.values()):
        raise InputError(f"{os.fspath(path)}: holds no devices.")
    numbers = np.array(list(weights.values()), float)
    if numbers.sum() > MAX_COUNT:
        raise InputError(f"{os.fspath(path)}: counts more than {MAX_COUNT:g} devices.")
    return Population(tuple(columns), list(weights), numbers, are_counts)


def read_columns(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    head, lines = peek(read_lines(path))
    header = require_header(path, head, columns)
    return _without_markdown(path, select_columns(path, lines, header, columns), header)


class _Limit:
    """On what is kept in memory, however well the file was compressed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = self._characters = 0

    def count_row(self, row: Row) -> Row:
        self._values += 1
        self._characters += sum(map(len, row.cells)) + len(row.cells)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values, or {MAX_CHARACTERS:,} characters in them"
            raise at_line(self._path, row.line, f"is past the limit of {limit}.")
        return row


def _count_devices(path: Path, columns: Sequence[str]) -> Weights:
    counts: Counter[tuple[str, ...]] = Counter()
    limit = _Limit(path)
    head, lines = peek(read_lines(path))
    header = require_header(path, head, columns)
    lines = _checked_for_units(path, lines, header)
    rows = select_columns(path, lines, header, [header.names[0], *columns])
    row = None
    for row in _without_markdown(path, rows, header):
        value = tuple(row.cells[1:])
        if value not in counts:
            limit.count_row(row)
        counts[value] += 1
    if row and 0 not in map(header.column, columns) and _label(row) in _TOTAL_LABELS:
        _warn(path, row, "is left out as a total.")
        counts -= Counter([value])
    return dict(counts)


def _checked_for_units(path: Path, lines: Iterator[str], header: Header) -> Iterator[str]:
    """The same lines. A row of units looks just like a device with NA, so it is only named."""
    top, lines = tee(lines)
    rows = islice(split_rows(path, top, header.separator, skip=header.line), _ROWS_COMPARED)
    first = next((row for row in rows if not _is_rule(row, header)), None)
    if first and not any(map(is_number, first.cells)):
        pairs = (pair for row in rows for pair in zip(first.cells, row.cells, strict=False))
        if any(above.strip() and is_number(below) for above, below in pairs):
            _warn(path, first, "is counted as a device. If it holds units, delete it.")
    return lines


def _without_markdown(path: Path, rows: Iterable[Row], header: Header) -> Iterator[Row]:
    """Without the rule under a header, and the fence that closes a block."""
    rows = (row for row in rows if not _is_rule(row, header))
    for row in rows:
        if _FENCE.fullmatch(row.cells[0]) and set(row.cells) <= {row.cells[0], ""}:
            if below := next(rows, None):
                _warn(path, row, "is left out as a Markdown fence, but the rows below it count.")
                yield below
            yield from rows
        else:
            yield row


def _is_rule(row: Row, header: Header) -> bool:
    if header.separator != "|" or row.line != header.line + 1:
        return False
    return all(map(_RULE.fullmatch, row.cells)) and "--" in "".join(row.cells)


def _read_weights(path: Path, cells: int) -> tuple[list[str], Weights, bool]:
    """The columns of a value, each value's weight, and whether those are counts."""
    head, lines = peek(read_lines(path))
    header, columns, weight_column = _weighted_header(path, head, cells)
    selected = select_columns(path, lines, header, [*columns, weight_column])
    rows = list(map(_Limit(path).count_row, selected))
    weight_cells = [Row(row.line, row.cells[-1:]) for row in rows]
    if empty := next((row for row in rows if not row.cells[-1].strip()), None):
        raise at_line(path, empty.line, f"has no {weight_column}.")
    says_count = weight_column in _COUNT_COLUMNS
    numbers = read_numbers(path, weight_cells, counts=says_count)
    for row, weight in zip(rows, numbers, strict=True):
        if not 0 <= weight <= MAX_COUNT:
            raise at_line(path, row.line, f"the {weight_column} must be from 0 to {MAX_COUNT:g}.")
    are_counts = says_count and all(map(float.is_integer, numbers))
    if _ends_in_total(rows, numbers, 0 if are_counts else _SHARE_TOLERANCE):
        _warn(path, rows[-1], "is left out as a total.")
        del rows[-1], numbers[-1]
    weights: Weights = {}
    for row, weight in zip(rows, numbers, strict=True):
        value = tuple(row.cells[:-1])
        weights[value] = weights.get(value, 0) + weight
    return columns, weights, are_counts


def _ends_in_total(rows: list[Row], numbers: list[float], tolerance: float) -> bool:
    """Whether the last row is named like a total, and is the sum of two or more above it."""
    if len(rows) < 3 or _label(rows[-1]) not in ("", *_TOTAL_LABELS):
        return False
    return math.isclose(numbers[-1], math.fsum(numbers[:-1]), rel_tol=tolerance)


def _label(row: Row) -> str:
    return row.cells[0].strip(" :").casefold()


def _warn(path: Path, row: Row, problem: str) -> None:
    logging.getLogger(__name__).warning("%s", at_line(path, row.line, problem))


def _weighted_header(path: Path, head: list[str], cells: int) -> tuple[Header, list[str], str]:
    for weight_column in (*_COUNT_COLUMNS, *_SHARE_COLUMNS):
        if cells == 1 and (header := find_header(head, ["value", weight_column])):
            return header, ["value"], weight_column
    for weight_column in (*_COUNT_COLUMNS, *_SHARE_COLUMNS):
        header = find_header(head, [weight_column])
        if header and len(set(header.names)) == len(header.names) == cells + 1:
            weight_index = header.column(weight_column)
            others = [name for index, name in enumerate(header.names) if index != weight_index]
            return header, others, weight_column
    wanted = "value" if cells == 1 else f"{cells} columns of values"
    raise InputError(
        f"{os.fspath(path)}: needs a header with {wanted} and count (or share). "
        "For a file with one row a device, add --column NAME."
    )
