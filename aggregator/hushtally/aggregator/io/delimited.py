"""Text and CSV files as people save them: any common separator, a BOM, title rows."""

import csv
import io
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from hushtally.aggregator.io.compression import decompressed
from hushtally.aggregator.io.formulas import unguarded
from hushtally.aggregator.io.locations import Path
from hushtally.shared.domain import normalize_text
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.text_encoding import encoding_of

MAX_LINE_LENGTH = 1 << 22
MAX_TITLE_LINES = 30
SEPARATORS = ",;\t|"
# A batch has this many characters, and the rest of its last line. Only that line can be longer.
_BATCH_LENGTH = 1 << 15


class Row(NamedTuple):
    line: int
    cells: list[str]


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    """Without the empty cells that spreadsheets add at the end."""

    def column(self, name: str) -> int:
        """A name's column: the one with the same case, or else the first in any case."""
        if name in self.names:
            return self.names.index(name)
        return [_folded(found) for found in self.names].index(_folded(name))


class Table(NamedTuple):
    header: Header
    rows: Iterator[Row]
    """The cells of the columns that were asked for, in that order."""


def read_lines(path: Path) -> Iterator[str]:
    """Each line with its ending. The file is read once, so it may be a pipe."""
    return chain.from_iterable(read_line_batches(path))


def read_line_batches(path: Path) -> Iterator[list[str]]:
    """The same lines many at a time, so that no Python code runs for each."""
    number = 0
    try:
        with decompressed(path) as data:
            text = io.TextIOWrapper(data, encoding_of(data.peek(2)), newline="")
            while batch := text.read(_BATCH_LENGTH) + text.readline(MAX_LINE_LENGTH + 1):
                lines = io.StringIO(batch, newline="").readlines()
                number += len(lines)
                if len(lines[-1]) > MAX_LINE_LENGTH:
                    raise at_line(path, number, f"is over {MAX_LINE_LENGTH:,} characters long.")
                if "\0" in batch:
                    raise UnicodeError
                yield lines
    except UnicodeError:
        raise InputError(f"{os.fspath(path)}: is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{os.fspath(path)}: cannot be read: {reason}.") from None


def at_line(path: Path, line: int, problem: str) -> InputError:
    return InputError(f"{os.fspath(path)}, line {line}: {problem}")


def split_rows(path: Path, lines: Iterable[str], separator: str, skip: int = 0) -> Iterator[Row]:
    """The rows that are not blank, without empty cells at their ends."""
    reader = csv.reader(islice(lines, skip, None), delimiter=separator, skipinitialspace=True)
    ended = skip
    try:
        for cells in reader:
            line, ended = ended + 1, skip + reader.line_num
            if ended > line and any(cell.endswith(("\n", "\r")) for cell in cells[-1:]):
                raise at_line(path, line, "opens a quotation mark that is never closed.")
            if "".join(cells).strip():
                while not cells[-1].strip():
                    cells.pop()
                yield Row(line, cells)
    except csv.Error as error:
        raise at_line(path, ended + 1, f"is not valid CSV: {error}.") from None


def peek(lines: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    """The first lines, among which a header may be, and an iterator over all lines."""
    head = list(islice(lines, MAX_TITLE_LINES))
    return head, chain(head, lines)


def find_header(head: Sequence[str], columns: Sequence[str]) -> Header | None:
    """The first line that names all these columns. It alone decides the separator."""
    wanted = {_folded(column) for column in columns}
    for number, line in enumerate(head, start=1):
        splits = [Header(number, mark, _names(line, mark)) for mark in SEPARATORS]
        fitting = [split for split in splits if wanted <= set(map(_folded, split.names))]
        if fitting:
            return max(fitting, key=lambda split: len(split.names))
    return None


def read_table(path: Path, columns: Sequence[str]) -> Table:
    """Named columns of a CSV file that has a header."""
    head, lines = peek(read_lines(path))
    header = require_header(path, head, columns)
    return Table(header, select_columns(path, lines, header, columns))


def require_header(path: Path, head: Sequence[str], columns: Sequence[str]) -> Header:
    header = find_header(head, columns)
    if header is None:
        first = next((line.strip() for line in head if line.strip()), None)
        found = f"It begins with {shown(first)}." if first else "It is empty."
        raise InputError(f"{os.fspath(path)}: needs a header with {', '.join(columns)}. {found}")
    return header


def select_columns(
    path: Path, lines: Iterable[str], header: Header, columns: Sequence[str]
) -> Iterator[Row]:
    indices = [header.column(name) for name in columns]
    width = len(header.names)
    for line, cells in split_rows(path, lines, header.separator, skip=header.line):
        if len(cells) > width:
            problem = f"has {len(cells)} cells, and the header {width}."
            raise at_line(path, line, f"{problem} Quote any that holds {header.separator!r}.")
        if width == 1 or cells != header.names:  # Joined files repeat their header.
            cells += [""] * (width - len(cells))
            yield Row(line, [unguarded(cells[index]) for index in indices])


def read_headless(path: Path) -> Iterator[Row]:
    """The rows of a CSV file with no header, split at its most common separator."""
    head, lines = peek(read_lines(path))
    return split_rows(path, lines, commonest_separator(head))


def commonest_separator(head: Sequence[str]) -> str:
    return max(SEPARATORS, key="".join(head).count)


def steadiest_separator(head: Sequence[str]) -> str:
    """The one that splits the most lines into one number of columns. Values may hold the others."""

    def agreeing_lines(separator: str) -> int:
        widths = Counter(len(_names(line, separator)) for line in head)
        return max((lines for width, lines in widths.items() if width > 1), default=0)

    return max("\t;,|", key=agreeing_lines)


def _names(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _folded(name: str) -> str:
    return normalize_text(name).casefold()
