"""Merging report files into one that keeps each report's day of arrival, and nothing finer."""

import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa

from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import DRAFT_SUFFIX, Location, whole_file
from hushtally.aggregator.reports.listing import StoredFile
from hushtally.aggregator.reports.origin import COMPACTED_PREFIX, footer, id_in, origin_of
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.aggregator.reports.writing import MAX_GROUP_ROWS, report_writer, secret_order

DRAFT = f".compacting{DRAFT_SUFFIX}"
"""What a killed compaction leaves in the folder."""

# Well under the 5 GB that S3 copies in one request.
_MAX_FILE_BYTES = 1 << 30
_LARGE_ENOUGH_BYTES = _MAX_FILE_BYTES // 4
_BATCH_ROWS = 1 << 14
_GROUP_BYTES = 64 << 20


def mergeable(files: Sequence[StoredFile]) -> list[list[StoredFile]]:
    """Sets of two or more small files that share a folder and their columns."""
    sets: dict[tuple[str, str], list[list[StoredFile]]] = {}
    for file in files:
        if file.size < _LARGE_ENOUGH_BYTES:
            with open_parquet(file.location) as parquet:
                columns = parquet.schema_arrow.remove_metadata()
            if "bits" in columns.names:
                alike = sets.setdefault((file.location.parent.path, str(columns)), [[]])
                if sum(each.size for each in alike[-1]) + file.size > _MAX_FILE_BYTES:
                    alike.append([])
                alike[-1].append(file)
    return [each for alike in sets.values() for each in alike if len(each) > 1]


def compact(files: Sequence[StoredFile], sources: frozenset[str]) -> Location:
    """Write one of the `mergeable` sets as one file, beside them. Readers then pass over them."""
    by_day: dict[str | None, dict[Location, list[int]]] = {}
    replaces: dict[str, int | None] = {}
    for location, size, _ in files:
        with open_parquet(location) as parquet:
            origin, schema = origin_of(parquet, location.name), parquet.schema_arrow
            for row_group in range(parquet.num_row_groups):
                same_day = by_day.setdefault(origin.day_of(row_group), {})
                same_day.setdefault(location, []).append(row_group)
        # A collector that was killed writes its last file again, and the size may differ.
        replaces |= {**origin.replaces, location.name: None if id_in(location.name) else size}
    target = files[0].location.parent / f"{COMPACTED_PREFIX}{secrets.token_hex(16)}.parquet"
    received = []
    with (
        whole_file(target, draft_name="compacting") as stream,
        report_writer(stream, schema.remove_metadata()) as writer,
    ):
        for day in sorted(by_day, key=str):
            for table in _row_groups(by_day[day]):
                # So that the order does not show the hour.
                order = secret_order(table["cohort"].cast(pa.int64()).to_numpy())
                writer.write_table(table.take(order), len(table))
                received.append((day, len(table)))
        writer.add_key_value_metadata(footer(sources, received, replaces))
    return target


def without_merged(files: Sequence[StoredFile]) -> list[StoredFile]:
    """Leaves out files that `prune` merged into another of these, but has not yet deleted."""
    merged: dict[Location, int | None] = {}
    in_folder = Counter(file.location.parent for file in files)
    for location, _, _ in files:
        if location.name.startswith(COMPACTED_PREFIX) and in_folder[location.parent] > 1:
            with suppress(DamagedFileError), open_parquet(location) as parquet:  # Named later.
                for name, size in origin_of(parquet, location.name).replaces.items():
                    merged[location.parent / name] = size
    return [file for file in files if merged.get(file.location, -1) not in (None, file.size)]


def _row_groups(row_groups: dict[Location, list[int]]) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in _batches(row_groups):
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= MAX_GROUP_ROWS or size >= _GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(waiting)


def _batches(row_groups: dict[Location, list[int]]) -> Iterator[pa.RecordBatch]:
    for location, chosen in row_groups.items():
        with open_parquet(location) as parquet:
            for row_group in chosen:
                yield from parquet.iter_batches(_BATCH_ROWS, [row_group], use_threads=False)
