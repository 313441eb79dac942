import json
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.checking import MAX_UPLOAD_REPORTS
from hushtally.aggregator.service.refusal import RefusalError
from hushtally.client import Encoder, load_metrics
from hushtally.shared.upload import MAX_DAYS_EARLY, MAX_DAYS_LATE
from support.collector import body_of, check_upload

GOLDEN = Path(__file__).parents[2] / "golden" / "upload"
METRICS = GOLDEN / "metrics.toml"
CATALOG = Catalog([METRICS])
PERIOD = date(2030, 1, 7)


def changed(upload=(), report=()):
    body = json.loads((GOLDEN / "upload-1.json").read_bytes())
    body["reports"][1].update(report)
    body.update(upload)
    return json.dumps(body).encode()


def verdict(body, catalog=CATALOG, today=PERIOD):
    try:
        check_upload(body, catalog, today)
    except RefusalError as refusal:
        return refusal.reason.value
    return "accepted"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (changed(), "accepted"),
        (b"\xef\xbb\xbf" + changed(), "accepted"),
        (b"", "malformed"),
        (b"\xff", "malformed"),
        (b"[" * 100_000, "malformed"),
        (b"9" * 100_000, "malformed"),
        (changed({"id": "1"}), "malformed"),
        (changed({"reports": []}), "malformed"),
        (changed({"reports": [{}] * (MAX_UPLOAD_REPORTS + 1)}), "too_large"),
        (changed({"format": 2}), "unknown_version"),
        (changed({"fingerprint": "0" * 32}), "unknown_version"),
        (changed({"metric": "../theme"}), "unknown_version"),
        (changed(report={"cohort": 256}), "malformed"),
        (changed(report={"cohort": True}), "malformed"),
        (changed(report={"bits": "ff00"}), "malformed"),
        (changed(report={"bits": "ff" * 16}), "implausible"),
        (changed(report={"segments": {"platform": [[]]}}), "malformed"),
        (changed(report={"period": "20300107"}), "bad_period"),
        (changed(report={"period": "2040-01-07"}), "bad_period"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_each_fault_has_its_reason(body, reason):
    assert verdict(body) == reason


def test_spare_bits_and_values_outside_the_domain_are_refused():
    report = Encoder(load_metrics(METRICS)["theme"], bytes(32)).encode("dark", period=PERIOD)
    found = [verdict(body_of(report._replace(bits=bytes([bits])))) for bits in (4, 5, 8)]
    assert found == ["accepted", "implausible", "malformed"]


def test_periods_are_taken_within_the_stated_days():
    days = (-MAX_DAYS_EARLY - 1, -MAX_DAYS_EARLY, MAX_DAYS_LATE, MAX_DAYS_LATE + 1)
    found = [verdict(changed(), today=PERIOD + timedelta(days=day)) for day in days]
    assert found == ["bad_period", "accepted", "accepted", "bad_period"]


def test_only_declared_segment_text_is_kept():
    body = changed(report={"segments": {"platform": "alice-laptop", "user": "alice"}})
    records = check_upload(body, CATALOG, PERIOD).records
    assert [dict(destination.segments) for destination, _ in records] == [
        {"platform": "linux"},
        {"platform": "(other)"},
    ]


def test_versions_live_side_by_side_until_retired(tmp_path):
    def variant(name, old, new):
        (tmp_path / name).write_text(METRICS.read_text().replace(old, new))
        return tmp_path / name

    newer = variant("newer", "epsilon = 2.0", "epsilon = 3.0")
    retired = variant("retired", "epsilon = 2.0", "epsilon = 2.0\nretired = true")
    monthly = variant("monthly", "epsilon = 2.0", 'epsilon = 2.0\nperiod = "month"')
    catalogs = ([newer], [newer, METRICS], [METRICS, retired], [monthly], [monthly, METRICS])
    assert [verdict(changed(), Catalog(files)) for files in catalogs] == [
        *("unknown_version", "accepted", "retired", "bad_period", "accepted")
    ]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.just("platform"), inner),
    max_leaves=3,
)


@given(
    st.dictionaries(st.sampled_from(["id", "metric", "format", "reports"]), JSON, max_size=1),
    st.dictionaries(st.sampled_from(["period", "cohort", "bits", "segments"]), JSON, min_size=1),
)
def test_no_json_gets_past_the_checks_as_an_exception(upload, report):
    harmless = report.keys() <= {"cohort", "segments"}
    assert verdict(changed(upload, report)) != "accepted" or harmless
