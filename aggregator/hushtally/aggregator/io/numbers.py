"""Numbers as people type them: 1,234.5 or 1.234,5 or 1 234, and 12%."""

import math
import re
from collections.abc import Sequence

from hushtally.aggregator.io.delimited import Row, at_line
from hushtally.aggregator.io.locations import Path
from hushtally.shared.messages import shown

_GROUP_MARKS = " \xa0\u2009\u202f'\u2019_"


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    mark = f"[{group}{_GROUP_MARKS}]"
    whole = rf"[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}|\d*"
    return re.compile(rf"([+-]?)({whole})(?:[{decimal}](\d*))?([eE][+-]?\d+)?\s?(%?)", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_MAX_LENGTH = 100


def parse_number(text: str, decimal: str = ".") -> float | None:
    """A finite number written with this decimal mark, or None."""
    text = text.strip().replace("\u2212", "-")
    match = _PATTERNS[decimal].fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if match is None or not (match[2] or match[3]):
        return None
    sign, whole, fraction, exponent, percent = match.groups("")
    number = float(f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction}0{exponent}")
    return number / (100 if percent else 1) if math.isfinite(number) else None


def is_number(text: str) -> bool:
    return any(parse_number(text, mark) is not None for mark in _PATTERNS)


def readings(cells: Sequence[str]) -> list[list[float | None]]:
    """The cells as numbers, under each decimal mark."""
    return [[parse_number(cell, mark) for cell in cells] for mark in _PATTERNS]


def read_numbers(path: Path, rows: Sequence[Row], *, counts: bool = False) -> list[float]:
    """Every cell of these rows, under the one decimal mark that fits them all.

    Where both marks fit and disagree, `counts` lets the one that gives whole numbers win.
    """
    cells = [(row.line, cell) for row in rows for cell in row.cells]
    both = readings([cell for _, cell in cells])
    fitting = [[n for n in numbers if n is not None] for numbers in both if None not in numbers]
    if not fitting:
        line, cell = cells[min(both, key=lambda numbers: numbers.count(None)).index(None)]
        raise at_line(path, line, f"{shown(cell)} is not a number like the others.")
    if counts:
        fitting = [numbers for numbers in fitting if all(map(float.is_integer, numbers))] or fitting
    for (line, cell), one, other in zip(cells, fitting[0], fitting[-1], strict=True):
        if one != other:
            problem = f"{shown(cell)} could be {one:g} or {other:g}."
            raise at_line(path, line, f"{problem} Write it without thousands separators.")
    return fitting[0]
