"""The tables of each SQLite file, from a database that the code has just made."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from hushtally.aggregator.central import Ledger
from hushtally.aggregator.collector.spool import Spool
from hushtally.aggregator.shuffler.pools import Pools
from hushtally.client.schema import create_tables
from tools.reference.page import Page, code, descriptions


def page() -> Page:
    described = descriptions("storage")
    page = Page("SQLite tables", described["introduction"])
    with tempfile.TemporaryDirectory() as folder:
        databases = {name: _tables(path) for name, path in _make_databases(Path(folder))}
    for name, section in page.described(databases, described["databases"]).items():
        page.add(f"## {section['title']}", section["about"])
        tables = page.described(databases[name], section["tables"])
        page.table(
            ("Table", "Columns", "Holds"),
            ((code(table), code(*databases[name][table]), text) for table, text in tables.items()),
        )
    return page


def _make_databases(folder: Path) -> Iterator[tuple[str, Path]]:
    with closing(sqlite3.connect(folder / "device")) as database:
        create_tables(database)
    yield "device", folder / "device"
    Spool(folder / "spool").close()
    yield "spool", folder / "spool" / "spool.sqlite3"
    Pools(folder / "shuffler").close()
    yield "shuffler", folder / "shuffler" / "shuffler.sqlite3"
    Ledger.create(folder / "ledger", epsilon=1, refuse_mixing=True)
    yield "ledger", folder / "ledger"


def _tables(path: Path) -> dict[str, list[str]]:
    query = """SELECT tables.name, columns.name FROM sqlite_master AS tables,
        pragma_table_info(tables.name) AS columns WHERE tables.type = 'table'"""
    tables: dict[str, list[str]] = {}
    with closing(sqlite3.connect(path)) as database:
        for table, column in database.execute(query):
            tables.setdefault(table, []).append(column)
    return tables
