"""Tables of estimates, of any kind, in the one shape that the page's scripts read."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.arrays import Flags, Floats

_ESTIMATE_COLUMNS = ("share", "mean", "estimate")
_TEXT_COLUMNS = ("value", "first", "second", "part")
_PLAIN_COLUMNS = ("ambiguous", "cut_off", "total", "total_std_error")
# Digits far below the width of an interval are noise, and would only make the page larger.
_DIGITS_OF_WIDTH = 3
_MOST_DECIMALS = 12


def estimate_column(table: pa.Table) -> str:
    return next(name for name in _ESTIMATE_COLUMNS if name in table.column_names)


def is_histogram(table: pa.Table) -> bool:
    return "bucket" in table.column_names


def in_display_order(table: pa.Table) -> pa.Table:
    """Buckets in their natural order, other shares largest first, and means as they come."""
    if is_histogram(table):
        return table.sort_by("bucket")
    return table.sort_by([("share", "descending")]) if "share" in table.column_names else table


def leading_rows(table: pa.Table, count: int, also: Collection[str] = ()) -> pa.Table:
    """A copy of the first rows and those of some named values. A histogram stays whole."""
    if len(table) <= count or is_histogram(table):
        return table
    named = pc.is_in(table["value"], pa.array(list(also), table["value"].type)).to_numpy()
    return table.filter(named | (np.arange(len(table)) < count))


def within_noise(table: pa.Table) -> Flags:
    """The shares that were not detected, or whose interval reaches zero all the same."""
    if "share" not in table.column_names:
        return np.zeros(len(table), bool)
    noise: Flags = table["low"].to_numpy() <= 0
    if "detected" in table.column_names:
        noise |= ~table["detected"].to_numpy()
    return noise


def table_data(table: pa.Table) -> dict[str, Any]:
    """The columns as lists, with shares and means alike under `estimate`."""
    names = table.column_names
    measure = estimate_column(table)
    estimate, low, high = (table[n].to_numpy().astype(float) for n in (measure, "low", "high"))
    scale = 10.0 ** _useful_decimals(high - low)
    columns = {
        "estimate": _json_numbers(np.rint(estimate * scale) / scale),
        "low": _json_numbers(np.rint(low * scale) / scale),
        "high": _json_numbers(np.rint(high * scale) / scale),
        "isNoise": within_noise(table).tolist(),
        **{n: table[n].cast(pa.string()).to_pylist() for n in _TEXT_COLUMNS if n in names},
        **{n: table[n].to_pylist() for n in _PLAIN_COLUMNS if n in names},
    }
    return {"isShare": measure == "share", "isHistogram": is_histogram(table), "columns": columns}


def _useful_decimals(widths: Floats) -> Floats:
    measurable = np.isfinite(widths) & (widths > 0)
    magnitudes = np.floor(np.log10(np.where(measurable, widths, 10.0**-_MOST_DECIMALS)))
    decimals: Floats = np.clip(_DIGITS_OF_WIDTH - 1 - magnitudes, 0, _MOST_DECIMALS)
    return decimals


def _json_numbers(numbers: Floats) -> list[float | None]:
    """JSON has no infinity: the open end of an interval is null."""
    listed: list[float | None] = pa.array(numbers, mask=~np.isfinite(numbers)).to_pylist()
    return listed
