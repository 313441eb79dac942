"""The tables of the device's database. Specified in docs/reference/storage.md.

An app may be rolled back, or run two versions side by side. So the tables of format 1 never
change, and later features add tables, which earlier versions ignore.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite3 import Connection as Database
else:
    Database = object  # Some builds of Python lack sqlite3, and the app must still start.

__all__ = ["STATE_FORMAT", "Database", "add_missing_tables", "create_tables"]

STATE_FORMAT = 1

_TABLES = (
    """device (secret BLOB NOT NULL, checksum BLOB NOT NULL, consent_day TEXT NOT NULL DEFAULT '',
        failures INTEGER NOT NULL DEFAULT 0, not_before REAL NOT NULL DEFAULT 0)""",
    "days (day TEXT PRIMARY KEY) WITHOUT ROWID",
    """accounts (fingerprint TEXT PRIMARY KEY, metric TEXT NOT NULL, epsilon TEXT NOT NULL,
        delta TEXT NOT NULL, paid_values INTEGER NOT NULL) WITHOUT ROWID""",
    "charges (day TEXT PRIMARY KEY, epsilon TEXT NOT NULL, delta TEXT NOT NULL) WITHOUT ROWID",
    """revealed (fingerprint TEXT, response_id BLOB,
        PRIMARY KEY (fingerprint, response_id)) WITHOUT ROWID""",
    """periods (fingerprint TEXT, period TEXT, ends TEXT NOT NULL, segments TEXT NOT NULL,
        status TEXT NOT NULL, PRIMARY KEY (fingerprint, period)) WITHOUT ROWID""",
    """kept (fingerprint TEXT, period TEXT, expires TEXT NOT NULL, bits BLOB NOT NULL,
        response_id BLOB, weight INTEGER NOT NULL, PRIMARY KEY (fingerprint, period))""",
    """outbox (id TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, expires TEXT NOT NULL,
        not_before REAL NOT NULL DEFAULT 0, body BLOB NOT NULL)""",
    "retired (fingerprint TEXT PRIMARY KEY) WITHOUT ROWID",
)

# Each is made when it is missing. An earlier version may change the other tables at any time.
_ADDITIONS = {
    "fallbacks": """TABLE fallbacks (fingerprint TEXT, period TEXT, metric TEXT NOT NULL,
        cohort INTEGER, value_limit INTEGER NOT NULL, default_bits BLOB NOT NULL, default_id BLOB,
        none_bits BLOB NOT NULL, none_id BLOB, PRIMARY KEY (fingerprint, period))""",
    "running": """TABLE running (fingerprint TEXT, period TEXT, ends TEXT NOT NULL,
        keep TEXT NOT NULL, total BLOB NOT NULL, PRIMARY KEY (fingerprint, period))""",
    # A trigger, so that an earlier version also erases it, when it closes a period or opts out.
    "erase_running": """TRIGGER erase_running AFTER DELETE ON kept BEGIN
        DELETE FROM running WHERE fingerprint = old.fingerprint AND period = old.period; END""",
    "dropped": """TABLE dropped (reason TEXT PRIMARY KEY, reports INTEGER NOT NULL,
        day TEXT NOT NULL) WITHOUT ROWID""",
    "refundable": """TABLE refundable (fingerprint TEXT, period TEXT, metric TEXT NOT NULL,
        day TEXT NOT NULL, epsilon TEXT NOT NULL, delta TEXT NOT NULL,
        PRIMARY KEY (fingerprint, period)) WITHOUT ROWID""",
    "first_runs": """TABLE first_runs (metric TEXT, period TEXT, ends TEXT,
        fingerprint TEXT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (metric, period, ends))
        WITHOUT ROWID""",
    "uploading": "TABLE uploading (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    "routes": "TABLE routes (id TEXT PRIMARY KEY, route TEXT NOT NULL) WITHOUT ROWID",
    "erase_route": """TRIGGER erase_route AFTER DELETE ON outbox BEGIN
        DELETE FROM routes WHERE id = old.id; END""",
    "sealed": """TABLE sealed (id TEXT PRIMARY KEY, has_crowd INTEGER NOT NULL,
        upload BLOB NOT NULL)""",
    "erase_sealed": """TRIGGER erase_sealed AFTER DELETE ON outbox BEGIN
        DELETE FROM sealed WHERE id = old.id; END""",
    "backlog": "TABLE backlog (since TEXT NOT NULL)",
}


def create_tables(database: Database) -> None:
    for table in _TABLES:
        database.execute(f"CREATE TABLE {table}")
    database.execute(f"PRAGMA user_version = {STATE_FORMAT}")
    add_missing_tables(database)


def add_missing_tables(database: Database) -> None:
    present = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    for name, definition in _ADDITIONS.items():
        if name not in present:
            database.execute(f"CREATE {definition}")
