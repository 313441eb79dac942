"""The ids of the uploads that a spool has taken.

Each random id would rewrite another page of the index, which would dominate the cost of a commit.
So ids are first appended to the table `recent`, and move into `seen` many at a time, sorted.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Protocol, TypeVar

from hushtally.shared.periods import LONGEST_PERIOD_DAYS
from hushtally.shared.upload import ID_BYTES, MAX_DAYS_LATE

ID_DAYS = LONGEST_PERIOD_DAYS + MAX_DAYS_LATE + 7
"""An id is kept this long from its period's first day: a week longer than any report is taken."""
MAX_RECENT_IDS = 1 << 16

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS seen (period TEXT, id BLOB, PRIMARY KEY (period, id)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS recent (period TEXT, ids BLOB);
"""
# One statement for many ids, which come joined in one blob.
_EACH = f"""WITH RECURSIVE each(at) AS (
    SELECT 1 UNION ALL SELECT at + {ID_BYTES} FROM each WHERE at + {ID_BYTES} < :length)"""
_ID = f"substr(:ids, at, {ID_BYTES})"
_FIND = f"{_EACH} SELECT id FROM each CROSS JOIN seen ON period = :period AND id = {_ID}"
_INSERT = f"{_EACH} INSERT OR IGNORE INTO seen SELECT :period, {_ID} FROM each"


class _HasId(Protocol):
    id: bytes
    latest_period: str


Identified = TypeVar("Identified", bound=_HasId)


class SeenIds:
    """The caller holds the transactions."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(_SCHEMA)
        self._recent: dict[str, set[bytes]] | None = None

    @property
    def needs_merge(self) -> bool:
        return sum(map(len, self._recent_ids().values())) >= MAX_RECENT_IDS

    def add_new(self, uploads: Sequence[Identified]) -> list[Identified]:
        """Note and return the uploads that are not retries."""
        by_period: dict[str, dict[bytes, Identified]] = defaultdict(dict)
        for upload in reversed(uploads):
            by_period[upload.latest_period][upload.id] = upload
        new: list[Identified] = []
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

    def forget_expired(self, today: date) -> None:
        oldest = today - timedelta(days=ID_DAYS)
        self._database.execute("DELETE FROM seen WHERE period < ?", (str(oldest),))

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
