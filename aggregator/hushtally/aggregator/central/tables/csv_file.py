"""A private CSV file. No row is an error, and no format is guessed from the rows."""

import csv
import io
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from hushtally.aggregator.central.parameters import one_of, whole
from hushtally.aggregator.io.delimited import SEPARATORS
from hushtally.shared.errors import InputError
from hushtally.shared.text_encoding import encoding_of

_MAX_SKIPPED_LINES = 1000
_CELLS_PER_BATCH = 1 << 20
_LARGEST_FIELD = 2**31 - 1
_NOT_A_HEADER = re.compile(rf"sep=.|[\s{SEPARATORS}]*")
# Read as text, these would give a wrong answer and still be charged.
_PACKED = re.compile(
    rb"(?P<zip>PK\x03\x04)|(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh.1AY&SY)|(?P<xz>\xfd7zXZ)"
    rb"|(?P<Zstandard>\x28\xb5\x2f\xfd)|(?P<Parquet>PAR1\x15)|(?P<Feather>ARROW1\0)"
    rb"|(?P<SQLite>SQLite for)"
)


@dataclass(frozen=True)
class CsvFile:
    """The CSV file at `path`, with `skip_lines` lines above its header.

    The `decimal` mark settles cells such as 1,234. By default it is a comma if the header is split
    by semicolons, and otherwise a point. The default `encoding` is UTF-8, or UTF-16 if so marked.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    skip_lines: int = 0
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        whole("the number of lines to skip", self.skip_lines, 0, _MAX_SKIPPED_LINES)
        one_of("the decimal mark", self.decimal or ".", ".,")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"there is no text encoding named {self.encoding!r}") from None


class OpenCsv(NamedTuple):
    names: list[str]
    decimal: str
    rows: Iterator[list[str]]

    def batches(self, indices: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """These columns as text. A short row ends in empty cells; a long row's extras are cut."""
        width = len(self.names)
        while rows := list(islice(self.rows, max(1, _CELLS_PER_BATCH // width))):
            for row in rows:
                if len(row) != width:
                    row[:] = (row + [""] * width)[:width]
            cells = pa.array([row[index] for row in rows for index in indices], pa.large_string())
            columns = [cells[start :: len(indices)] for start in range(len(indices))]
            yield pa.record_batch(columns, names=list(map(str, indices)))


@contextmanager
def open_csv(file: CsvFile) -> Iterator[OpenCsv]:
    # The default limit would make one person's long cell an error.
    csv.field_size_limit(_LARGEST_FIELD)
    compression = "gzip" if os.fspath(file.path).lower().endswith(".gz") else None
    with open(file.path, "rb") as raw:
        data = io.BufferedReader(pa.input_stream(raw, compression=compression))
        if packed := _PACKED.match(data.peek(10)):
            raise InputError(
                f"{os.fspath(file.path)} is a {packed.lastgroup} file: give it as plain CSV, as "
                "gzip with the suffix .gz, or as Parquet with the suffix .parquet"
            )
        encoding = file.encoding or encoding_of(data.peek(2))
        text = io.TextIOWrapper(data, encoding, "replace", newline="")
        lines = islice(text, file.skip_lines, None)
        header = next((line for line in lines if not _NOT_A_HEADER.fullmatch(line.strip())), None)
        if header is None:
            raise InputError(f"{os.fspath(file.path)} has no header")
        header = header.removeprefix("\N{BYTE ORDER MARK}")
        separator = max(SEPARATORS, key=lambda mark: len(_split(header, mark)))
        names = _split(header, separator)
        # Files that were joined end to end repeat their header.
        rows = (row for row in _rows(lines, separator) if row != names and "".join(row).strip())
        yield OpenCsv(names, file.decimal or ("," if separator == ";" else "."), rows)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True), [])


def _rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """A row with a stray quotation mark ends at its own line, and does not swallow the next."""
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                taken.clear()
                yield row
            return
        except csv.Error:
            yield _split(taken[0], separator)
            again.extendleft(reversed(taken[1:]))
            taken.clear()
