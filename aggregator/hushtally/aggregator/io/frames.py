"""Results as data frames, and in a notebook."""

from abc import ABC, abstractmethod
from html import escape
from importlib import import_module
from typing import Any

import pyarrow as pa

from hushtally.aggregator.result_warnings import ResultWarning
from hushtally.shared.errors import HushtallyError

_NOTEBOOK_ROWS = 60


class Tabular(ABC):
    _warnings: tuple[ResultWarning, ...]

    @abstractmethod
    def to_arrow(self) -> pa.Table: ...

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a reader should know."""
        return tuple(warning.message for warning in self._warnings)

    @property
    def warning_codes(self) -> tuple[str, ...]:
        """One for each of the warnings. The words may change, and these do not."""
        return tuple(str(warning.code) for warning in self._warnings)

    def to_pandas(self) -> Any:
        """The table as a pandas frame. It needs pandas."""
        _library("pandas")
        return self.to_arrow().to_pandas(date_as_object=False)

    def to_polars(self) -> Any:
        """The table as a Polars frame. It needs Polars."""
        return _library("polars").from_arrow(self.to_arrow())

    def _repr_html_(self) -> str:
        from tabulate import tabulate  # Slow to import.

        table = self.to_arrow()
        rows = [list(map(_cell, row.values())) for row in table[:_NOTEBOOK_ROWS].to_pylist()]
        notes = [f"Warning: {warning}" for warning in self.warnings]
        if len(table) > len(rows):
            notes.insert(0, f"The first {len(rows)} of {len(table):,} rows.")
        html = tabulate(rows, table.column_names, tablefmt="html", disable_numparse=True)
        return html + "".join(f"<p>{escape(note)}</p>" for note in notes)


def _cell(value: object) -> object:
    return f"{value:.6g}" if isinstance(value, float) else value


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise HushtallyError(f"to_{name} needs {name}: pip install {name}") from None
