"""A table's columns, read as numbers or as keys by rules that look at one cell at a time."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.central.parameters import declared_text, distinct
from hushtally.aggregator.io.numbers import parse_number
from hushtally.shared.domain import normalize_text

NO_KEY = -1

_PLAIN_NUMBER = {
    ".": r"^-?[0-9]{1,30}(\.[0-9]{1,30})?$",
    ",": r"^-?[0-9]{1,30}$",
}
_PLAIN_CHARACTERS = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-", "$€£¥₹")
_ACCOUNTANTS_MINUS = re.compile(r"\(([^-+]+)\)|([^-+]+)-")
_WHOLE_AS_FLOAT = re.compile(r"-?[0-9]+\.0")
_TIMESTAMP = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]([0-9:]{8})(?:\.0+)?(Z?)")
_TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Columns:
    columns: dict[str, pa.ChunkedArray]
    rows: int
    decimal: str = "."

    def numbers(self, name: str) -> Floats:
        """A new array, with NaN where a cell is empty, infinite or not a number."""
        column = self.columns[name]
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            with np.errstate(invalid="ignore"):
                numbers: Floats = column.to_numpy().astype(np.float64)
            numbers[np.isinf(numbers)] = np.nan
            return numbers
        texts, codes = self._distinct(name)
        plain = pc.match_substring_regex(texts, _PLAIN_NUMBER[self.decimal])
        numbers = np.empty(len(texts))
        is_plain = plain.to_numpy(zero_copy_only=False)
        numbers[is_plain] = texts.filter(plain).cast(pa.float64()).to_numpy()
        numbers[~is_plain] = [
            self._parse(text) for text in _decoded(texts.filter(pc.invert(plain)))
        ]
        return np.asarray(numbers[codes])

    def positions(self, name: str, keys: Sequence[str]) -> Integers:
        """Each cell's position among the keys, or NO_KEY."""
        positions = {_comparable(key): position for position, key in enumerate(keys)}
        texts, codes = self._distinct(name)
        found = [positions.get(_comparable(text), NO_KEY) for text in _decoded(texts)]
        return np.array(found, np.int64)[codes]

    def identities(self, name: str) -> Integers:
        """Each cell's rank among the distinct cells, and NO_KEY for empty ones."""
        texts, codes = self._distinct(name)
        labels = pa.array(map(_comparable, _decoded(texts)), pa.large_string())
        ranks = pc.rank(labels, tiebreaker="dense").cast(pa.int64())
        return np.asarray(pc.if_else(pc.equal(labels, ""), NO_KEY, ranks).to_numpy()[codes])

    def labels(self, name: str) -> list[str]:
        """Equal text for equal cells."""
        texts, codes = self._distinct(name)
        labels = list(map(_comparable, _decoded(texts)))
        return [labels[code] for code in codes.tolist()]

    def _distinct(self, name: str) -> tuple[pa.Array, Integers]:
        texts = _as_text(self.columns[name]).fill_null("")
        encoded = texts.combine_chunks().dictionary_encode()
        return encoded.dictionary, encoded.indices.to_numpy()

    def _parse(self, text: str) -> float:
        text = text.translate(_PLAIN_CHARACTERS).strip()
        if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
            text = "-" + (negative[1] or negative[2]).strip()
        for mark in (self.decimal, "," if self.decimal == "." else "."):
            if (number := parse_number(text, mark)) is not None:
                return number
        return _TRUTHS.get(text.lower(), math.nan)


def cell_text(value: object) -> str:
    """A Python value as it would stand in a file. Never raises, for that would be about one row."""
    try:
        if value is None or value != value:  # Only NaN and its like differ from themselves.
            return ""
        # str() refuses an integer of thousands of digits.
        return (
            str(Decimal(value) if type(value) is int else value).encode(errors="replace").decode()
        )
    except Exception:
        return ""


def public_keys(name: str, keys: Iterable[object]) -> tuple[str, ...]:
    """Declared keys as text. No cell may match two of them."""
    checked = distinct(name, keys if isinstance(keys, str) else map(_key_text, keys))
    distinct(name, map(_comparable, checked))
    return checked


def _key_text(key: object) -> str:
    return normalize_text(declared_text(key) if isinstance(key, str) else cell_text(key))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A whole number reads alike in any type: one person's gap can turn a column into floats."""
    texts = column.cast(pa.large_string())
    if pa.types.is_decimal(column.type):
        return pc.replace_substring_regex(texts, r"\.0+$", "")
    if not pa.types.is_floating(column.type):
        return texts
    numbers = column.cast(pa.float64())
    is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
    wholes = pc.if_else(is_whole, numbers, 0).cast(pa.int64()).cast(pa.large_string())
    return pc.if_else(pc.is_nan(numbers), None, pc.if_else(is_whole, wholes, texts))


def _comparable(text: str) -> str:
    """Tools differ over True and true, and pandas may save 7 as 7.0, and a day as its midnight."""
    text = normalize_text(text)
    if moment := _TIMESTAMP.fullmatch(text):
        day, time, zone = moment.groups()
        return day if time == "00:00:00" else f"{day} {time}{zone}"
    if _WHOLE_AS_FLOAT.fullmatch(text):
        return text.removesuffix(".0")
    return text.lower() if text.lower() in _TRUTHS else text


def _decoded(texts: pa.Array) -> list[str]:
    # Parquet does not check that its strings are UTF-8.
    return [raw.decode(errors="replace") for raw in texts.cast(pa.large_binary()).to_pylist()]
