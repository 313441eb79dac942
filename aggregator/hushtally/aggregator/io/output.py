"""Tables as aligned text, CSV, JSON or Parquet."""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import fs

from hushtally.aggregator.io.formulas import guarded
from hushtally.aggregator.io.locations import Location, Path, locate, whole_file
from hushtally.shared.errors import InputError

TABLE_SUFFIXES = (".csv", ".json", ".parquet")

_WIDEST_TEXT = 48
# Many spreadsheets split at semicolons or tabs, which would let a formula start in mid-text.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


def output_location(out: Path | Location, suffixes: Collection[str] = TABLE_SUFFIXES) -> Location:
    """Checks where a result is to go, before the work that makes it."""
    location = locate(out)
    if suffix_of(location) not in suffixes:
        raise InputError(f"{location}: the name must end in {' or '.join(suffixes)}.")
    if location.info().type == fs.FileType.Directory:
        raise InputError(f"{location}: is a folder. Name a file to write.")
    return location


def refuse_to_replace(target: Location | None, inputs: Iterable[Path | None]) -> None:
    """A result must not take the place of a file that it is made from."""
    if target and any(name and locate(name).real_path == target.real_path for name in inputs):
        raise InputError(f"--out would replace {target}, which this command reads.")


def suffix_of(location: Location) -> str:
    return "." + location.name.rpartition(".")[2].lower()


def write_table(table: pa.Table, out: Path | Location, about: Mapping[str, Any] = {}) -> None:
    """Write by the name's ending. JSON and Parquet also carry the facts in `about`."""
    location = output_location(out)
    with whole_file(location) as stream:
        if suffix_of(location) == ".parquet":
            table = table.replace_schema_metadata({"hushtally": json_text(about)})
            # Estimates seldom repeat, and looking for repeats would take half of the time.
            repeating = [f.name for f in table.schema if not pa.types.is_floating(f.type)]
            pq.write_table(table, stream, compression="zstd", use_dictionary=repeating)
        elif suffix_of(location) == ".json":
            stream.write(json_text({**about, "rows": table.to_pylist()}).encode())
        else:
            stream.write(csv_text(table).encode())


def write_text(text: str, out: Path | Location) -> None:
    locate(out).write(text.encode())


def json_text(document: Any) -> str:
    """Strict JSON, which has no infinity: a bound that does not exist is null."""
    return json.dumps(_finite(document), ensure_ascii=False, allow_nan=False) + "\n"


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isinf(value) else value
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value


def csv_text(table: pa.Table) -> str:
    header = pa.table([[name] for name in table.column_names], table.column_names)
    return str(b"".join(map(csv_rows, (header, table))), "utf-8")


def csv_rows(table: pa.Table) -> pa.Buffer:
    """Made a column at a time, since the job's tables have millions of rows."""
    *others, last = (_csv_column(column.combine_chunks()) for column in table.columns)
    if not others:  # A lone empty cell would read as a blank line.
        last = pc.if_else(pc.equal(last, ""), '""', last)
    rows = pc.binary_join_element_wise(*others, pc.binary_join_element_wise(last, "", "\r\n"), ",")
    return rows.buffers()[2].slice(0, pc.sum(pc.binary_length(rows), min_count=0).as_py())


def _csv_column(column: pa.Array) -> pa.Array:
    if column.null_count == len(column):
        return pa.repeat("", len(column))
    if pa.types.is_floating(column.type):
        cells = column.cast(pa.string())
        # The ".0" keeps other programs from taking a column of round numbers for integers.
        is_round = pc.equal(pc.floor(column), column).fill_null(False)
        marked = pc.replace_substring_regex(cells.filter(is_round), r"^-?\d+$", r"\0.0")
        cells = pc.replace_with_mask(cells, is_round, marked)
    elif pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        cells = column.cast(pa.string())
    else:
        encoded = column.dictionary_encode()
        texts = encoded.dictionary.cast(pa.string()).to_pylist()
        written = pa.array([_csv_cell(text or "") for text in texts], pa.string())
        cells = written.take(encoded.indices)
    return cells.fill_null("")


def _csv_cell(text: str) -> str:
    text = guarded(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def terminal_text(table: pa.Table, percent: Collection[str] = ()) -> str:
    """Aligned columns. Those named in `percent` are shown as percentages."""
    from tabulate import tabulate  # Slow to import.

    columns = [
        [printable(name), *(_shown(cell, name in percent) for cell in column.to_pylist())]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    # The names go in as a row, since tabulate would widen the columns under a header.
    return tabulate(
        zip(*columns, strict=True),
        tablefmt="plain",
        colalign=["left" if pa.types.is_string(kind) else "right" for kind in table.schema.types],
        disable_numparse=True,
        preserve_whitespace=True,
    )


def printable(text: str) -> str:
    """With control characters escaped, so that a terminal does not act on them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _shown(value: object, percent: bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if percent:
            return f"{value:z.3%}"
        return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:,.6g}"
    if isinstance(value, int):
        return f"{value:,}"
    text = "" if value is None else printable(str(value))
    return text if len(text) <= _WIDEST_TEXT else text[: _WIDEST_TEXT - 3] + "..."
