"""Decoded results, kept so that a tally is decoded once. They can be deleted at any time."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.batch.summary import Issue
from hushtally.aggregator.batch.windows import Window
from hushtally.aggregator.io.locations import Location, whole_file
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.reports.reading import DamagedFileError, open_parquet


class CacheKey(NamedTuple):
    stretch: Window
    key: str
    """A digest of all that the result depends on."""


@dataclass
class Decoded:
    groups: list[tuple[dict[str, str], Estimates]] = field(default_factory=list)
    """Each with its segments, which are empty for a version's total."""
    notices: list[Issue] = field(default_factory=list)


class Cache:
    def __init__(self, state: Location) -> None:
        self._root = state / "results"
        self._paths = {info.path for info in self._root.files()}

    def __contains__(self, slot: CacheKey) -> bool:
        return self._location(slot).path in self._paths

    def put(self, slot: CacheKey, decoded: Decoded) -> None:
        about = {
            "notices": decoded.notices,
            "groups": [[segments, e.summary(), list(e.extras)] for segments, e in decoded.groups],
        }
        tables = [t for _, e in decoded.groups for t in (e.to_arrow(), *e.extras.values())]
        cells = [json.dumps(about).encode(), *map(pack, tables)]
        with whole_file(self._location(slot)) as stream:
            table = pa.table({"cells": pa.array(cells, pa.large_binary())})
            pq.write_table(
                table, stream, compression="zstd", write_statistics=False, write_page_checksum=True
            )

    def get(self, slot: CacheKey) -> Decoded:
        with open_parquet(self._location(slot)) as file:
            return _decoded(file.read().column("cells").to_pylist())

    def drop_damaged(self, slots: Collection[CacheKey]) -> list[CacheKey]:
        """Gives the slots that it emptied."""
        damaged = []
        for slot in slots:
            try:
                self.get(slot)
            except DamagedFileError:
                self._paths.discard(self._location(slot).path)
                damaged.append(slot)
        return damaged

    def drop_replaced(self, slots: Collection[CacheKey]) -> None:
        """Earlier results for the same stretches. Those of other stretches may serve again."""
        current = {self._location(slot).path for slot in slots}
        stems = {path.rpartition("-")[0] for path in current}
        for path in self._paths - current:
            if path.rpartition("-")[0] in stems:
                Location(self._root.filesystem, path).remove()

    def _location(self, slot: CacheKey) -> Location:
        metric, roll_up, start, _ = slot.stretch
        return self._root / f"metric={metric}" / f"{roll_up or 'period'}-{start}-{slot.key}.cache"


def pack(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def unpack(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def _decoded(cells: Sequence[bytes]) -> Decoded:
    about, tables = json.loads(cells[0]), map(unpack, cells[1:])
    decoded = Decoded(notices=[Issue(*map(_tupled, fields)) for fields in about["notices"]])
    for segments, facts, extras in about["groups"]:
        estimates = Estimates(
            _table=next(tables),
            extras={name: next(tables) for name in extras},
            **{name: _tupled(fact) for name, fact in facts.items()},
        )
        decoded.groups.append((segments, estimates))
    return decoded


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
