"""Tables of estimates, of any kind, in the one shape that the page's scripts read."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.arrays import Flags, Floats
from hushtally.aggregator.model.fit import Quantity
from hushtally.aggregator.model.tables import EstimateTable

_TEXT_COLUMNS = ("value", "first", "second", "part")
_PLAIN_COLUMNS = ("ambiguous", "cut_off", "partial", "total", "total_std_error")
# Digits far below the width of an interval are noise, and would only make the page larger.
_DIGITS_OF_WIDTH = 3
_MOST_DECIMALS = 12
# Intervals are rounded outward, but not for the last bit of a float.
_SLACK = 1e-7


def leading_rows(table: EstimateTable, count: int, also: Collection[str] = ()) -> EstimateTable:
    """A copy of the first rows and those of some named values. A histogram stays whole."""
    quantity, rows = table
    if len(rows) <= count or quantity is Quantity.BUCKET:
        return table
    named = pc.is_in(rows["value"], pa.array(list(also), pa.string())).to_numpy()
    return EstimateTable(quantity, rows.filter(named | (np.arange(len(rows)) < count)))


def within_noise(table: EstimateTable) -> Flags:
    """The shares that were not detected, or whose interval reaches zero all the same."""
    quantity, rows = table
    if not quantity.is_share:
        return np.zeros(len(rows), bool)
    noise: Flags = rows["low"].to_numpy() <= 0
    if "detected" in rows.column_names:
        noise |= ~rows["detected"].to_numpy()
    return noise


def table_data(table: EstimateTable) -> dict[str, Any]:
    """The columns as lists, with shares and means alike under `estimate`."""
    quantity, rows = table
    names = rows.column_names
    estimate, low, high = (
        rows[name].to_numpy().astype(float) for name in (quantity.column, "low", "high")
    )
    # The lower end of a wide interval keeps digits of its own.
    scale = 10.0 ** _useful_decimals(np.where(low > 0, np.minimum(high - low, low), high - low))
    columns = {
        "estimate": (np.rint(estimate * scale) / scale).tolist(),
        "low": (np.floor(low * scale + _SLACK) / scale).tolist(),
        "high": (np.ceil(high * scale - _SLACK) / scale).tolist(),
        "isNoise": within_noise(table).tolist(),
        **{n: rows[n].cast(pa.string()).to_pylist() for n in _TEXT_COLUMNS if n in names},
        **{n: rows[n].to_pylist() for n in _PLAIN_COLUMNS if n in names},
    }
    return {"quantity": str(quantity), "columns": columns}


def _useful_decimals(widths: Floats) -> Floats:
    measurable = np.isfinite(widths) & (widths > 0)
    magnitudes = np.floor(np.log10(np.where(measurable, widths, 10.0**-_MOST_DECIMALS)))
    decimals: Floats = np.clip(_DIGITS_OF_WIDTH - 1 - magnitudes, 0, _MOST_DECIMALS)
    return decimals
