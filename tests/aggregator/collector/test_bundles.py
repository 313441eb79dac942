"""Several uploads in one request."""

import json
from datetime import date
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.checking import MAX_BUNDLE_UPLOADS, UploadChecker
from hushtally.aggregator.service.refusal import STATUSES, Reason, RefusalError
from hushtally.client import Encoder, load_metrics
from hushtally.shared.upload import ERRORS, bundle_body, reports_in, upload_body
from support.collector import Collector, body_of

GOLDEN = Path(__file__).parents[2] / "golden" / "upload"
METRICS = GOLDEN / "metrics.toml"
REPORTS = reports_in((GOLDEN / "upload-1.json").read_bytes())
CHECKER = UploadChecker(Catalog([METRICS]), date(2030, 1, 7))


def outcomes(body):
    return [
        result.reason if isinstance(result, RefusalError) else (result.id, result.records[0][1])
        for result in CHECKER.check(body).results
    ]


def test_the_golden_bundle_is_written_and_read():
    bodies = [upload_body(f"0{n + 1}" * 16, [report]) for n, report in enumerate(REPORTS)]
    golden = (GOLDEN / "bundle-1.json").read_bytes()
    assert (bundle_body(bodies), reports_in(golden)) == (golden, REPORTS)
    assert [upload_id for upload_id, _ in outcomes(golden)] == [b"\1" * 16, b"\2" * 16]


def test_clients_know_the_collector_s_refusals():
    assert ERRORS.items() <= {(reason.value, STATUSES[reason]) for reason in Reason}


CHANGES = [{}, {"cohort": "0"}, {"cohort": -1}, {"bits": b"\xff" * 16}, {"fingerprint": "0"}]
UPLOADS = [body_of(REPORTS[0]._replace(**change)) for change in CHANGES] + [b'{"format":2}']


@given(st.lists(st.sampled_from(UPLOADS), min_size=1, max_size=5), st.sampled_from([b"7", b"[]"]))
def test_an_upload_fares_in_a_bundle_as_it_would_alone(bodies, junk):
    alone = [outcomes(body)[0] for body in bodies]
    assert outcomes(bundle_body(bodies)) == alone
    assert outcomes(bundle_body([*bodies, junk])) == [*alone, Reason.MALFORMED]


def test_each_upload_gets_its_own_answer_and_is_stored_once(tmp_path):
    report = Encoder(load_metrics(METRICS)["theme"], bytes(32)).encode("dark")
    first, second, third = (body_of(report) for _ in range(3))
    unknown, late = body_of(report._replace(metric="x")), body_of(report._replace(period="2001"))
    with Collector(tmp_path, METRICS) as collector:
        assert collector.post(first)[0] == 204
        status, answer = collector.post(bundle_body([unknown, first, late, second, second]))
        assert (status, answer["id"]) == (200, json.loads(unknown)["id"])
        assert [each["status"] for each in answer["answers"]] == [409, 204, 422, 204, 204]
        assert answer["answers"][0]["retry_after"] == 300
        assert collector.post(bundle_body([third, second]))[0] == 200
        assert collector.post(bundle_body([first] * (MAX_BUNDLE_UPLOADS + 1)))[0] == 413
        series = collector.request("GET", "/metrics")[1]
        assert collector.stop() == 0
    assert len(collector.rows()) == 3
    assert "duplicate_total 3.0" in series
    assert 'reason="bad_period"} 1.0' in series
