"""Streaming a report file, as Hushtally wrote it or as another tool rewrote it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.listing import folder_keys

_BATCH_BYTES = 16 << 20
_MAX_BATCH_ROWS = 1 << 20
# Without a buffer size, Arrow holds a whole column chunk, which another writer may make huge.
# Pages larger than the buffer are read without a copy, but on S3 each read is a request.
_LOCAL_BUFFER_BYTES = 64 << 10
_REMOTE_BUFFER_BYTES = 4 << 20

Labels = dict[str, str | None]


class LabelledRows(NamedTuple):
    """Rows that agree on every label."""

    labels: Labels
    batch: pa.RecordBatch


@contextmanager
def open_parquet(location: Location) -> Iterator[pq.ParquetFile]:
    """Whatever goes wrong with the file inside this block is reported under its name."""
    try:
        with location.filesystem.open_input_file(location.path) as source:
            yield pq.ParquetFile(
                source,
                buffer_size=_LOCAL_BUFFER_BYTES if location.is_local else _REMOTE_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
    except DamagedFileError as error:
        raise DamagedFileError(f"{location}: {error}") from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise DamagedFileError(f"{location}: cannot be read as Parquet: {reason}") from None


def read_runs(
    file: pq.ParquetFile, location: Location, row_group: int, labels: Sequence[str], width: int
) -> Iterator[LabelledRows]:
    """A row group's `cohort` and `bits`, split by the text of the columns in `labels`."""
    columns = file.schema_arrow.names
    for needed in ("cohort", "bits"):
        if needed not in columns:
            raise DamagedFileError(f"is not a report file: it has no column '{needed}'.")
    in_folders = folder_keys(location)
    known: Labels = {name: in_folders.get(name) for name in labels if name not in columns}
    known |= _constant_texts(file.metadata.row_group(row_group), labels)
    varying = [name for name in labels if name not in known]
    for batch in file.iter_batches(
        max(1, min(_MAX_BATCH_ROWS, _BATCH_BYTES // width)),
        row_groups=[row_group],
        columns=["cohort", "bits", *varying],
        use_threads=False,
    ):
        if batch.num_rows:
            yield from _split(LabelledRows(known, batch), varying)


def _constant_texts(row_group: Any, names: Sequence[str]) -> Labels:
    """Columns whose statistics show one text in every row, and which need no reading."""
    constants: Labels = {}
    for column in map(row_group.column, range(row_group.num_columns)):
        if column.path_in_schema in names and column.is_stats_set:
            seen = column.statistics
            complete = seen.has_min_max and seen.has_null_count and seen.null_count == 0
            if complete and isinstance(seen.min, str) and seen.min == seen.max:
                constants[column.path_in_schema] = seen.min
    return constants


def _split(rows: LabelledRows, names: Sequence[str]) -> Iterator[LabelledRows]:
    if not names:
        yield rows
        return
    column = _encoded(rows.batch[names[0]])
    codes = column.indices.fill_null(len(column.dictionary)).to_numpy()
    texts = [*_texts(column.dictionary), None]
    sizes = np.bincount(codes)
    batch = rows.batch.drop_columns([names[0]])
    if np.count_nonzero(sizes) > 1:
        batch = batch.take(np.argsort(codes, kind="stable"))
    starts = np.cumsum(sizes) - sizes
    for code in np.flatnonzero(sizes):
        part = batch.slice(starts[code], sizes[code])
        yield from _split(LabelledRows({**rows.labels, names[0]: texts[code]}, part), names[1:])


def _encoded(column: pa.Array) -> pa.DictionaryArray:
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices.cast(pa.int32()), column.dictionary)
    return column.dictionary_encode()


def _texts(values: pa.Array) -> list[str | None]:
    # Tools that read period=DATE from a folder's name write it back as a date or a timestamp.
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.date32())
    texts: list[str | None] = values.cast(pa.string()).to_pylist()
    return texts
