"""The ids of the uploads that a spool has taken.

A random id changes a page of the index of its own, which would cost more than all else in a commit.
So ids are first appended to the table `recent`, and move into `seen` many at a time, in order.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Protocol, TypeVar

from hushtally.shared.upload import ID_BYTES

MAX_RECENT_IDS = 1 << 16

# One statement for many ids, which come joined in one blob.
_EACH = f"""WITH RECURSIVE each(at) AS (
    SELECT 1 UNION ALL SELECT at + {ID_BYTES} FROM each WHERE at + {ID_BYTES} < :length)"""
_ID = f"substr(:ids, at, {ID_BYTES})"
_FIND = f"{_EACH} SELECT id FROM each CROSS JOIN seen ON period = :period AND id = {_ID}"
_INSERT = f"{_EACH} INSERT OR IGNORE INTO seen SELECT :period, {_ID} FROM each"


class _Identified(Protocol):
    id: bytes
    latest_period: str


_Upload = TypeVar("_Upload", bound=_Identified)


class SeenIds:
    """The caller holds the transactions."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS recent (period TEXT, ids BLOB)")
        self._recent: dict[str, set[bytes]] | None = None

    @property
    def needs_merge(self) -> bool:
        return sum(map(len, self._recent_ids().values())) >= MAX_RECENT_IDS

    def add_new(self, uploads: Sequence[_Upload]) -> list[_Upload]:
        """Note and return the uploads that are not retries."""
        by_period: dict[str, dict[bytes, _Upload]] = defaultdict(dict)
        for upload in reversed(uploads):
            by_period[upload.latest_period][upload.id] = upload
        new: list[_Upload] = []
        for period, by_id in by_period.items():
            recent = self._recent_ids()[period]
            ids = set(by_id) - recent
            if ids:
                ids -= {found for (found,) in self._run(_FIND, period, b"".join(ids))}
            if ids:
                self._database.execute("INSERT INTO recent VALUES (?, ?)", (period, b"".join(ids)))
                recent |= ids
                new += map(by_id.__getitem__, ids)
        return new

    def merge(self) -> None:
        for period, ids in self._recent_ids().items():
            if ids:
                self._run(_INSERT, period, b"".join(sorted(ids)))
        self._database.execute("DELETE FROM recent WHERE true")
        self._recent = None

    def forget_before(self, day: date) -> None:
        self._database.execute("DELETE FROM seen WHERE period < ?", (str(day),))

    def roll_back(self) -> None:
        self._recent = None

    def _recent_ids(self) -> dict[str, set[bytes]]:
        if self._recent is None:
            recent = defaultdict[str, set[bytes]](set)
            for period, ids in self._database.execute("SELECT period, ids FROM recent"):
                recent[period].update(
                    ids[at : at + ID_BYTES] for at in range(0, len(ids), ID_BYTES)
                )
            self._recent = recent
        return self._recent

    def _run(self, statement: str, period: str, ids: bytes) -> sqlite3.Cursor:
        return self._database.execute(statement, {"period": period, "ids": ids, "length": len(ids)})
