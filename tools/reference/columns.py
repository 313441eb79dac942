"""The columns of every output table, taken from real results of each kind."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from click.testing import CliRunner

from hushtally.aggregator import compare, decode, load_metrics, tally, write_reports
from hushtally.aggregator.batch.summary import Summary
from hushtally.aggregator.batch.tables import empty_tables
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import Result, label_schema
from hushtally.client import Encoder
from hushtally.simulations.commands.root import command as simulations
from tools.reference.keys import EXAMPLE
from tools.reference.page import Page, code, descriptions

_BY = ["NAME"]
_REPORTS = 20


def page() -> Page:
    described = descriptions("columns")
    page = Page("Output columns", described["introduction"])
    tables = _columns()
    for name, section in page.described(tables, described["tables"]).items():
        page.add(f"## {section.get('title', name)}", section["about"])
        columns = page.described(tables[name], section["columns"])
        page.table(("Name", "Meaning"), ((code(each), text) for each, text in columns.items()))
    return page


def _columns() -> dict[str, set[str]]:
    results = _results()
    labels = set(label_schema(_BY).names)
    published = {name: _names([table]) - labels for name, table in empty_tables(_BY)}
    estimates = _names(each.to_arrow() for each in results.values())
    category = results["category"]
    extras = {
        name: _names([rows]) for each in results.values() for name, rows in each.extras.items()
    }
    summary = {key for each in results.values() for key in each.summary()}
    trials = _simulated("run --kind boolean --epsilon 1 --devices 100 --trials 2 --jobs 1")
    return {
        "estimates": estimates,
        **extras,
        "labels": labels,
        "series": _series_columns(category) - labels - estimates,
        "overview": (published["overview"] | summary) - labels,
        "changes": published["changes"],
        "summary": {*Summary().document(), "started"},
        "compare": _names([compare(category, category).to_arrow()]),
        "trials": {name for name in trials if not name.endswith("_sd")},
    }


def _results() -> dict[str, Estimates]:
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, metric in load_metrics(EXAMPLE).items():
            encoder, store = Encoder(metric, bytes(32)), Path(folder, name)
            write_reports([encoder.encode(None) for _ in range(_REPORTS)], store)
            candidates = ["a"] if name in ("string", "joint", "set") else None
            results[name] = decode(tally(store, metric), candidates)
    return results


def _series_columns(estimates: Estimates) -> set[str]:
    return _names([Result(estimates, period="2026-01-01").series_rows("", _BY)])


def _simulated(arguments: str) -> list[str]:
    done = CliRunner().invoke(simulations, [*arguments.split(), "--json"], catch_exceptions=False)
    return list(json.loads(done.stdout)["rows"][0])


def _names(tables: Iterable[pa.Table]) -> set[str]:
    return {name for table in tables for name in table.column_names}
