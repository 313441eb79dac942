"""Where sealed reports are durable until the collector has them.

Specified in docs/reference/storage.md.

A pool holds the reports of one label. A batch is fixed here before it first leaves, so that every
retry is the same bytes.
"""

import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.service.database import SpoolDatabase
from hushtally.aggregator.shuffler.labels import PoolLabel, SealedReport
from hushtally.aggregator.shuffler.release import PoolTraffic, batch_sizes
from hushtally.shared.upload import ID_BYTES

POOLS_FORMAT = 1
DATABASE = "shuffler.sqlite3"
PIECE_BYTES = 1 << 18
BUCKET_BYTES = 1 << 24
"""About as much as is ever shuffled in memory."""

_UNSENT = "unsent "
_LABEL = ", ".join(PoolLabel._fields)
_LABEL_VALUES = ", ".join("?" * len(PoolLabel._fields))
_TRAFFIC = ", ".join(PoolTraffic._fields)
_SCHEMA = f"""
    CREATE TABLE pools (name TEXT PRIMARY KEY, {_LABEL}, shuffled DEFAULT 0, counted DEFAULT 0,
        {", ".join(f"{name} DEFAULT 0" for name in PoolTraffic._fields)},
        UNIQUE ({_LABEL})) WITHOUT ROWID;
    CREATE TABLE batches (id TEXT PRIMARY KEY, reports, {_LABEL}) WITHOUT ROWID;
    CREATE TABLE pieces (owner TEXT NOT NULL, sealed BLOB NOT NULL);
    CREATE INDEX pieces_by_owner ON pieces (owner);
    CREATE TABLE dropped (id TEXT PRIMARY KEY, metric, fingerprint, period, dropped) WITHOUT ROWID;
    CREATE TABLE schedule (last_release REAL NOT NULL);
    INSERT INTO schedule VALUES (0);
"""


class ShuffledBatch(NamedTuple):
    id: str
    reports: int
    label: PoolLabel


class DropNotice(NamedTuple):
    id: str
    metric: str
    fingerprint: str
    period: str
    dropped: int


class Pools(SpoolDatabase):
    """One caller at a time, from any thread. Only `pieces_of` may run alongside."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / DATABASE, _SCHEMA, POOLS_FORMAT, "shuffler")
        self._execute = self._database.execute

    def stage(self, reports: Sequence[SealedReport]) -> int:
        """Add and count the reports that are not retries. None is durable before `commit`."""
        by_label: dict[PoolLabel, list[bytes]] = {}
        with self._staging(reports) as new:
            for report in new:
                by_label.setdefault(report.label, []).append(report.sealed)
            for label, messages in by_label.items():
                self._add(self._pool_for(label), b"".join(messages))
            return len(new)

    def names(self) -> list[str]:
        return [name for (name,) in self._execute("SELECT name FROM pools")]

    def held(self) -> int:
        """Reports that wait for a crowd, or for the collector."""
        pools = self._execute("SELECT name, length FROM pools").fetchall()
        (batched,) = self._execute("SELECT total(reports) FROM batches").fetchone()
        return int(batched) + sum(self._bytes_of(name) // length for name, length in pools)

    def shuffle(self, pool: str) -> None:
        """Rewrite a pool in a new random order, if reports have come since the last time."""
        with self._transaction():
            self._shuffle(pool)

    def release(self, pool: str, today: date, *, was_listening: bool) -> int:
        """Form the pool's batches at the end of an interval. Gives the number dropped.

        An interval with no reports counts as idle only if the shuffler `was_listening` throughout.
        """
        with self._transaction():
            held = self._shuffle(pool)
            row = self._execute(
                f"SELECT counted, {_TRAFFIC}, {_LABEL} FROM pools WHERE name = ?", (pool,)
            )
            counted, *values = row.fetchone()
            split = len(PoolTraffic._fields)
            traffic, label = PoolTraffic(*values[:split]), PoolLabel(*values[split:])
            if held > counted or was_listening:
                traffic = traffic.after_interval(held > counted)
            has_expired = str(today) >= label.expires
            keep_reserve = not (has_expired or traffic.have_stopped)
            for size in batch_sizes(held, label.crowd, keep_reserve=keep_reserve):
                self._form_batch(pool, label, size)
                held -= size
            if has_expired:
                self._execute("DELETE FROM pools WHERE name = ?", (pool,))
                self._drop(pool, label, held)
                return held
            self._execute(
                f"UPDATE pools SET (shuffled, counted, {_TRAFFIC}) = (?, ?, ?, ?, ?) "
                "WHERE name = ?",
                (held, held, *traffic, pool),
            )
            return 0

    def last_release(self) -> float:
        return float(self._execute("SELECT last_release FROM schedule").fetchone()[0])

    def note_release(self, moment: float) -> None:
        with self._transaction():
            self._execute("UPDATE schedule SET last_release = ?", (moment,))

    def batches(self) -> list[ShuffledBatch]:
        rows = self._execute("SELECT * FROM batches ORDER BY id")
        return [ShuffledBatch(name, count, PoolLabel(*label)) for name, count, *label in rows]

    def pieces_of(self, batch: ShuffledBatch) -> Iterator[bytes]:
        # A piece at a time, since an open read would keep the write-ahead log from being emptied.
        with closing(sqlite3.connect(self._path, check_same_thread=False)) as reader:
            yield from (sealed for _, sealed in _pieces(reader, batch.id))

    def remove_batch(self, batch: ShuffledBatch, *, is_dropped: bool) -> None:
        with self._transaction():
            self._execute("DELETE FROM batches WHERE id = ?", (batch.id,))
            self._drop(batch.id, batch.label, batch.reports if is_dropped else 0)

    def notices(self) -> list[DropNotice]:
        """Counts of dropped reports. Each now gets its id and stops growing, so retries match."""
        with self._transaction():
            self._execute(
                f"UPDATE dropped SET id = lower(hex(randomblob({ID_BYTES}))) WHERE id LIKE ?",
                (f"{_UNSENT}%",),
            )
        return [DropNotice(*row) for row in self._execute("SELECT * FROM dropped ORDER BY id")]

    def remove_notice(self, notice: DropNotice) -> None:
        with self._transaction():
            self._execute("DELETE FROM dropped WHERE id = ?", (notice.id,))

    def _pool_for(self, label: PoolLabel) -> str:
        query = f"SELECT name FROM pools WHERE ({_LABEL}) = ({_LABEL_VALUES})"
        if row := self._execute(query, label).fetchone():
            return str(row[0])
        name = secrets.token_hex(8)
        statement = f"INSERT INTO pools (name, {_LABEL}) VALUES (?, {_LABEL_VALUES})"
        self._execute(statement, (name, *label))
        return name

    def _add(self, owner: str, sealed: bytes) -> None:
        self._execute("INSERT INTO pieces VALUES (?, ?)", (owner, sealed))

    def _bytes_of(self, owner: str) -> int:
        query = "SELECT total(length(sealed)) FROM pieces WHERE owner = ?"
        return int(self._execute(query, (owner,)).fetchone()[0])

    def _take(self, owner: str, length: int) -> Iterator[list[bytes]]:
        """Removes an owner's reports, and gives them a piece at a time."""
        for row, sealed in _pieces(self._database, owner):
            self._execute("DELETE FROM pieces WHERE rowid = ?", (row,))
            yield [sealed[at : at + length] for at in range(0, len(sealed), length)]

    def _shuffle(self, pool: str) -> int:
        """Gives the number held. A message that was replayed under another id is kept once."""
        query = "SELECT length, shuffled FROM pools WHERE name = ?"
        length, shuffled = self._execute(query, (pool,)).fetchone()
        size = self._bytes_of(pool)
        if size == shuffled * length:
            return int(shuffled)
        held, step = 0, max(1, PIECE_BYTES // length)
        for bucket in self._scatter(pool, length, count=size // BUCKET_BYTES + 1):
            messages = _in_random_order({m for piece in self._take(bucket, length) for m in piece})
            for start in range(0, len(messages), step):
                self._add(pool, b"".join(messages[start : start + step]))
            held += len(messages)
        self._execute("UPDATE pools SET shuffled = ? WHERE name = ?", (held, pool))
        return held

    def _scatter(self, pool: str, length: int, count: int) -> list[str]:
        """Split a pool into buckets that fit in memory, by a salted hash of each message."""
        if count == 1:
            return [pool]
        names, salt = [f"{pool}/{index}" for index in range(count)], os.urandom(16)
        buckets: list[list[bytes]] = [[] for _ in names]

        def write_out() -> None:
            for name, bucket in zip(names, buckets, strict=True):
                self._add(name, b"".join(bucket))
                bucket.clear()

        for piece in self._take(pool, length):
            for message in piece:
                buckets[hash(salt + message) % count].append(message)
            if len(buckets[0]) * count * length > BUCKET_BYTES:
                write_out()
        write_out()
        return names

    def _form_batch(self, pool: str, label: PoolLabel, size: int) -> None:
        """From the front of a shuffled pool, which is a random sample of it."""
        batch, wanted = secrets.token_hex(ID_BYTES), size * label.length
        statement = f"INSERT INTO batches VALUES (?, ?, {_LABEL_VALUES})"
        self._execute(statement, (batch, size, *label))
        for row, sealed in _pieces(self._database, pool):
            self._add(batch, sealed[:wanted])
            if len(sealed) > wanted:
                update = "UPDATE pieces SET sealed = ? WHERE rowid = ?"
                self._execute(update, (sealed[wanted:], row))
            else:
                self._execute("DELETE FROM pieces WHERE rowid = ?", (row,))
            if (wanted := wanted - len(sealed)) <= 0:
                return

    def _drop(self, owner: str, label: PoolLabel, count: int) -> None:
        self._execute("DELETE FROM pieces WHERE owner = ?", (owner,))
        if count:
            # One sum for a period: a count for each pool would show the size of each small segment.
            labels = (label.metric, label.fingerprint, label.period)
            self._execute(
                "INSERT INTO dropped VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET dropped = dropped + excluded.dropped",
                (_UNSENT + "/".join(labels), *labels, count),
            )


def _pieces(database: sqlite3.Connection, owner: str) -> Iterator[tuple[int, bytes]]:
    query = "SELECT rowid, sealed FROM pieces WHERE owner = ? AND rowid > ? ORDER BY rowid LIMIT 1"
    row = 0
    while found := database.execute(query, (owner, row)).fetchall():
        row, sealed = found[0]
        yield row, sealed


def _in_random_order(messages: Iterable[bytes]) -> list[bytes]:
    listed = list(messages)
    # A seeded generator's shuffle could be undone by whoever works out its state.
    order = np.argsort(np.frombuffer(os.urandom(8 * len(listed)), np.uint64))
    return [listed[index] for index in order.tolist()]
