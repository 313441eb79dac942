"""How two results differ."""

from dataclasses import dataclass

import pyarrow as pa

from hushtally.aggregator.io.frames import Tabular
from hushtally.aggregator.result_warnings import ResultWarning


@dataclass(frozen=True, eq=False)
class Comparison(Tabular):
    """A table with one row a value, where `change` is b minus a."""

    _table: pa.Table
    _warnings: tuple[ResultWarning, ...] = ()

    def to_arrow(self) -> pa.Table:
        """The table, with the columns in docs/reference/columns.md."""
        return self._table

    def __repr__(self) -> str:
        significant = self._table.filter(self._table["significant"])
        return f"Comparison({len(self._table):,} values, {len(significant):,} significant)"
