"""Candidate lists: one value a line, or one column of a CSV file."""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat

from hushtally.aggregator.io.compression import content_name
from hushtally.aggregator.io.delimited import (
    at_line,
    commonest_separator,
    find_header,
    peek,
    read_line_batches,
    require_header,
    select_columns,
    split_rows,
    steadiest_separator,
)
from hushtally.aggregator.io.formulas import unguarded
from hushtally.aggregator.io.locations import Path
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown

MAX_CANDIDATES = 2_000_000
# Blank lines and other columns hold no candidates, but take time and memory too.
MAX_LINES = 5_000_000
MAX_CHARACTERS = 1 << 27
MAX_CANDIDATE_LINE = 1 << 16

_CHOOSE_COLUMN = "Choose one with --column NAME_OR_NUMBER, or candidates_column in metrics.toml."


def read_candidates(
    path: Path, column: str | int | None = None, advice: str = _CHOOSE_COLUMN
) -> list[str]:
    """The values as they are written, without blank ones.

    `column` is a name in the file's header, or a number that counts from 1. `advice` is what
    to do about a file of several columns.
    """
    cells = _values(path, advice) if column is None else _column(path, column)
    values = list(islice(filter(str.strip, cells), MAX_CANDIDATES + 1))
    if not values and column is not None:
        raise InputError(f"{os.fspath(path)}: holds no candidates in column {shown(column)}.")
    if not values:
        raise InputError(f"{os.fspath(path)}: holds no candidates. Give one value a line.")
    if len(values) > MAX_CANDIDATES:
        raise InputError(f"{os.fspath(path)}: is over the limit of {MAX_CANDIDATES:,} candidates.")
    return values


def _limited_lines(path: Path) -> Iterator[str]:
    return chain.from_iterable(_limited_batches(path))


def _limited_batches(path: Path) -> Iterator[list[str]]:
    number = characters = 0
    for lines in read_line_batches(path):
        number += len(lines)
        characters += len("".join(lines))
        if len(lines[-1]) > MAX_CANDIDATE_LINE:
            problem = f"is over {MAX_CANDIDATE_LINE:,} characters long. Give one value a line."
            raise at_line(path, number, problem)
        if number > MAX_LINES or characters > MAX_CHARACTERS:
            limit = f"{MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters"
            raise InputError(f"{os.fspath(path)}: is over the limit of {limit}.")
        yield lines


def _values(path: Path, advice: str) -> Iterator[str]:
    head, lines = peek(_limited_lines(path))
    is_table = content_name(path).lower().endswith((".csv", ".tsv"))
    header = find_header(head, ["value"])
    # In a plain list, "value" may be a candidate like any other.
    if header and (is_table or not "".join(head[: header.line - 1]).strip()):
        if is_table or len(header.names) > 1:
            return (row.cells[0] for row in select_columns(path, lines, header, ["value"]))
        lines = islice(lines, header.line, None)
    if is_table:
        return _only_column(path, lines, commonest_separator(head), advice)
    return map(str.rstrip, lines, repeat("\r\n"))


def _column(path: Path, column: str | int) -> Iterator[str]:
    name = str(column).strip() if isinstance(column, str | int) else ""
    if isinstance(column, bool) or re.fullmatch(r"0*|-\d+", name):
        raise InputError(f"The column must be a name, or a number from 1, not {shown(column)}.")
    head, lines = peek(_limited_lines(path))
    if not re.fullmatch(r"[0-9]{1,9}", name):
        header = require_header(path, head, [name])
        return (row.cells[0] for row in select_columns(path, lines, header, [name]))
    # Nothing shows whether the first row is a header. As a candidate, its name does no harm.
    rows, number = split_rows(path, lines, steadiest_separator(head)), int(name)
    return (unguarded(cells[number - 1]) for _, cells in rows if len(cells) >= number)


def _only_column(path: Path, lines: Iterator[str], separator: str, advice: str) -> Iterator[str]:
    for line, cells in split_rows(path, lines, separator):
        if len(cells) > 1:
            raise at_line(path, line, f"has {len(cells)} columns: {shown(cells)}. {advice}")
        yield cells[0]
