"""What a report file's footer says of where its reports came from, and on which day."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from hushtally.shared.errors import InputError
from hushtally.shared.periods import parse_day

COMPACTED_PREFIX = "compacted-"

_KEY = b"hushtally.origin"
# The first release wrote only this, and the file's id as its name.
_COUNT_KEY = b"hushtally.reports"
_NAMED_BY_ID = re.compile(r"(?:.*/)?([0-9a-f]{32})\.parquet")


class Origin(NamedTuple):
    sources: frozenset[str] = frozenset()
    """The ids of the files in which its reports arrived. Empty if another tool wrote it."""
    received: tuple[str | None, ...] = ()
    """The day of arrival of each row group, or one day for all."""
    replaces: Mapping[str, int | None] = {}
    """The files that `prune` merged into it: their names, and sizes unless the name is an id."""
    copied_from: frozenset[str] | None = None
    """Set if another tool carried a footer over to other rows: the ids in that footer."""
    is_named_only: bool = False
    """Its id is only its name, so a copy under another such name would seem to be new."""

    def day_of(self, row_group: int) -> str | None:
        return self.received[min(row_group, len(self.received) - 1)] if self.received else None


def footer(
    sources: frozenset[str],
    received: Sequence[tuple[str | None, int]],
    replaces: Mapping[str, int | None] = {},
) -> dict[bytes, str]:
    """`received` has a day and a number of reports for each row group, or for the whole file."""
    origin = json.dumps({"sources": sorted(sources), "received": received, "replaces": replaces})
    count = str(sum(reports for _, reports in received))
    return {_KEY: origin} if replaces else {_KEY: origin, _COUNT_KEY: count}


def origin_of(file: pq.ParquetFile, name: str) -> Origin:
    metadata = file.metadata
    keys = metadata.metadata or {}
    if _KEY in keys:
        try:
            return _parse(json.loads(keys[_KEY]), metadata)
        except (InputError, ValueError, TypeError, KeyError, RecursionError):
            return Origin()
    if _COUNT_KEY not in keys:
        return Origin()
    # Hushtally adds the count last. A tool that carries it over also stores it in the schema.
    is_carried_over = _COUNT_KEY in base64.b64decode(keys.get(b"ARROW:schema", b""))
    if is_carried_over or keys[_COUNT_KEY] != str(metadata.num_rows).encode():
        return Origin(copied_from=frozenset())
    file_id = id_in(name)
    return Origin(frozenset([file_id]), is_named_only=True) if file_id else Origin()


def id_in(name: str) -> str | None:
    """If the file is named as Hushtally names new reports."""
    match = _NAMED_BY_ID.fullmatch(name)
    return match[1] if match else None


def _parse(stored: Any, metadata: Any) -> Origin:
    sources = frozenset(map(str, stored["sources"]))
    days = tuple(day and parse_day(day).isoformat() for day, _ in stored["received"])
    sizes = [reports for _, reports in stored["received"]]
    if sum(sizes) != metadata.num_rows:
        return Origin(copied_from=sources)
    if len(set(days)) == 1:
        days = days[:1]
    elif sizes != [metadata.row_group(each).num_rows for each in range(metadata.num_row_groups)]:
        days = ()  # Another tool has regrouped the rows.
    return Origin(sources, days, dict(stored["replaces"]))
