"""Finds the named columns in a CSV file, a Parquet file, or a table in memory."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.central.tables.cells import Columns, cell_text
from hushtally.aggregator.central.tables.csv_file import CsvFile, open_csv
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.reports.listing import PARQUET_SUFFIXES
from hushtally.shared.domain import normalize_text
from hushtally.shared.errors import InputError

Source = Any
"""A path, a CsvFile, an Arrow table, a pandas or Polars frame, or a mapping of names to columns."""

_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
_READABLE_TYPES = (
    pa.types.is_null,
    pa.types.is_primitive,
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_string_view,
    pa.types.is_decimal,
)


def read_cells(
    source: Source, wanted: Sequence[str], *, and_others: bool = False, progress: bool = False
) -> Columns:
    """The wanted columns, and with `and_others` all other named ones, in the table's order."""
    if isinstance(source, str | os.PathLike):
        source = CsvFile(source)
    if not isinstance(source, CsvFile):
        return _from_memory(source, wanted, and_others)
    path = os.fspath(source.path)
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder: give one CSV or Parquet file")
    if path.lower().endswith(_WORKBOOK_SUFFIXES):
        raise InputError(f"{path} is a workbook: save the sheet as CSV")
    try:
        if path.lower().endswith(PARQUET_SUFFIXES):
            return _from_parquet(path, wanted, and_others)
        return _from_csv(source, wanted, and_others, progress)
    except (OSError, UnicodeError, pa.ArrowException) as error:
        # A library's own words might quote the data.
        code = getattr(error, "errno", None)
        reason = os.strerror(code) if code else "it is damaged, or is not what its name says"
        raise InputError(f"cannot read {path}: {reason}") from None


def is_same_table(one: Source, other: Source) -> bool:
    paths = [source.path if isinstance(source, CsvFile) else source for source in (one, other)]
    if all(isinstance(path, str | os.PathLike) and os.path.exists(path) for path in paths):
        return os.path.samefile(*paths)
    return one is other


def _from_csv(file: CsvFile, wanted: Sequence[str], and_others: bool, progress: bool) -> Columns:
    with open_csv(file) as opened, progress_bar("Reading", None, "s", show=progress) as bar:
        # Only the time is shown: a count of rows would be an exact answer.
        bar.bar_format = "{desc}: {elapsed}"
        hint = " If there are lines above the header, skip them (--skip-lines)."
        index_of = _find(opened.names, wanted, and_others, hint)
        indices = sorted(set(index_of.values())) or [0]
        batches = []
        for batch in opened.batches(indices):
            batches.append(batch)
            bar.update()
    schema = pa.schema([(str(index), pa.large_string()) for index in indices])
    table = pa.Table.from_batches(batches, schema)
    columns = {name: table[str(index)] for name, index in index_of.items()}
    return Columns(columns, table.num_rows, opened.decimal)


def _from_parquet(path: str, wanted: Sequence[str], and_others: bool) -> Columns:
    with pq.ParquetFile(path) as file:
        names = file.schema_arrow.names
        index_of = _find(names, wanted, and_others)
        table = file.read(list({names[index] for index in index_of.values()}))
        columns = {name: _readable(name, table[names[index]]) for name, index in index_of.items()}
        return Columns(columns, file.metadata.num_rows)


def _from_memory(source: Source, wanted: Sequence[str], and_others: bool) -> Columns:
    if hasattr(source, "to_arrow"):
        source = source.to_arrow()
    if not isinstance(source, pa.Table) and not hasattr(source, "keys"):
        raise InputError(f"a table must be a path or named columns, not a {type(source).__name__}")
    names = source.column_names if isinstance(source, pa.Table) else list(source.keys())
    lengths = {len(source[name]) for name in names}
    if len(lengths) != 1:
        raise InputError("a table needs at least one column, and all of the same length")
    index_of = _find(list(map(str, names)), wanted, and_others)
    columns = {
        name: _readable(name, _arrow(source[names[index]])) for name, index in index_of.items()
    }
    return Columns(columns, lengths.pop())


def _arrow(column: Any) -> pa.ChunkedArray:
    if isinstance(column, pa.ChunkedArray):
        return column
    if isinstance(column, pa.Array):
        return pa.chunked_array([column])
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb":
        return pa.chunked_array([pa.array(column, from_pandas=True)])
    if hasattr(column, "notna"):
        column = column.astype(object)  # pandas
    # Arrow would infer a type from the cells, and quote one that does not fit it.
    return pa.chunked_array([pa.array(map(cell_text, column), pa.large_string())])


def _readable(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if getattr(column.type, "extension_name", None) == "arrow.uuid":
        column = pa.chunked_array([map(cell_text, column.to_pylist())], pa.large_string())
    if not any(fits(column.type) for fits in _READABLE_TYPES):
        raise InputError(f"the column {name!r} holds {column.type}, not numbers or text")
    return column


def _find(
    header: Sequence[str], wanted: Sequence[str], and_others: bool, hint: str = ""
) -> dict[str, int]:
    names = [normalize_text(name) for name in header]
    index_of = {name: _index(names, name, hint) for name in wanted}
    if and_others:
        taken = set(index_of.values())
        others = [name for index, name in enumerate(names) if name and index not in taken]
        index_of |= {name: _index(names, name, hint) for name in others}
    return index_of


def _index(names: Sequence[str], wanted: str, hint: str) -> int:
    wanted = normalize_text(wanted)
    matches = [index for index, name in enumerate(names) if name == wanted] or [
        index for index, name in enumerate(names) if name.casefold() == wanted.casefold()
    ]
    if len(matches) > 1:
        raise InputError(f"the table has {len(matches)} columns named {wanted!r}")
    if not matches:
        # The header is not listed, for a file without one has a person's row in its place.
        nearest = get_close_matches(wanted, names, n=1)
        advice = f" Did you mean {nearest[0]!r}?" if nearest else hint
        raise InputError(f"the table has no column {wanted!r}.{advice}")
    return matches[0]
