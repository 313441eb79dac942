"""A joint metric's results: one row a pair, with the margins beside them."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.model.estimates import Estimates, share_estimates
from hushtally.shared.pairs import PARTS, Pair

_MARGIN_COLUMNS = ["value", "share", "std_error", "low", "high"]

Margin = tuple[Sequence[str], Shares]
"""The values of one part, and their shares."""


def cross_table(cells: Estimates, pairs: Sequence[Pair], margins: Sequence[Margin]) -> Estimates:
    """`cells` has a row for the label of each pair."""
    table = cells.to_arrow()
    by_label = {str(pair): pair for pair in pairs}
    rows = [by_label[label] for label in table["value"].to_pylist()]
    for index, part in enumerate(PARTS):
        table = table.add_column(index + 1, part, pa.array([row[index] for row in rows]))
    margin_tables = []
    for part, (values, shares) in zip(PARTS, margins, strict=True):
        margin = share_estimates(values, shares, cells.reports).to_arrow().select(_MARGIN_COLUMNS)
        margin_tables.append(margin.add_column(0, "part", pa.repeat(part, len(margin))))
    return replace(cells, _table=table, extras={"margins": pa.concat_tables(margin_tables)})
