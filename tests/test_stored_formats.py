"""Files in report and tally format 1 open whole, and still say what they said.

Never write these files again: add a folder for a new format. The device's state, the upload body,
the spool, the job's state and the central ledger have golden files beside their own tests.
"""

import json

import pyarrow as pa
import pytest

from hushtally.aggregator import decode, load_metrics, tally
from support.reference import ROOT

GOLDEN = ROOT / "tests/golden/format-1"
METRICS = load_metrics(GOLDEN / "metrics.toml")
EXPECTED = json.loads((GOLDEN / "expected.json").read_text(encoding="utf-8"))
RELEASED = json.loads((GOLDEN.parent / "results-1/estimates.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", METRICS)
def test_stored_reports_and_tallies_decode_to_what_the_devices_held(name):
    metric, expected = METRICS[name], EXPECTED[name]
    assert metric.fingerprint == expected["fingerprint"]
    stored = tally(GOLDEN / "tallies.parquet", metric)
    assert stored.reports == expected["reports"]
    assert tally(GOLDEN / "reports", metric) == stored

    rows = decode(stored, expected.get("candidates")).to_arrow().to_pylist()
    (row,) = [row for row in rows if row["value"] == expected["value"]]
    assert row.get("share", row.get("mean")) == pytest.approx(expected["truth"], rel=0.25)


@pytest.mark.parametrize("case", RELEASED)
def test_every_figure_of_the_first_release_stands(case):
    """results-1 holds that release's estimates, from its own tallies and from format-1's."""
    folder, name = case.split("/")
    metric, released = METRICS[name], RELEASED[case]
    needs_candidates = metric.kind == "string" or name == "joint_hashed"
    stored = tally(GOLDEN.parent / folder / "tallies.parquet", metric)
    estimates = decode(stored, ["a", "b", "é", "absent"] if needs_candidates else None)

    summary = json.loads(json.dumps(estimates.summary()))
    facts = released["summary"]
    # That release did not warn of a budget, or of a mean from few reports.
    added = {"budget_limited", *(["few_reports"] if name == "gaussian" else [])}
    codes = zip(estimates.warning_codes, estimates.warnings, strict=True)
    summary["warnings"] = [text for code, text in codes if code not in added]
    _assert_close({key: summary[key] for key in facts}, facts)
    tables = {"": estimates.to_arrow(), **estimates.extras}
    assert list(tables) == list(released["tables"])
    for title, columns in released["tables"].items():
        assert tables[title].column_names == list(columns)
        # Rows that tie may come in any order.
        rows = sorted(tables[title].to_pylist(), key=_label)
        expected = sorted(pa.table(columns).to_pylist(), key=_label)
        for row, then in zip(rows, expected, strict=True):
            if "share" in then and then["high"] < row["high"] <= row["std_error"]:
                then["high"] = row["high"]  # Its intervals collapsed for estimates below 0.
            if "share" in then and then["low"] > row["low"] >= 1 - row["std_error"]:
                then["low"] = row["low"]  # Likewise above 1.
            _assert_close(row, then)
    assert tables[""]["value"][0].as_py() == released["tables"][""]["value"][0]


def _label(row):
    return row.get("part", ""), row["value"]


def _assert_close(found, expected):
    assert found == {
        key: pytest.approx(each, rel=1e-5, abs=1e-8) if isinstance(each, float) else each
        for key, each in expected.items()
    }
