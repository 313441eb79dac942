"""`hushtally serve`, as a process."""

import gzip
import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

import pytest

from hushtally.aggregator.service.body import MAX_BODY_BYTES
from hushtally.client import Encoder, load_metrics
from hushtally.shared.report import COLUMNS
from support.collector import Collector, body_of, wait_until
from support.commands import hushtally

METRICS = Path(__file__).parents[2] / "golden" / "upload" / "metrics.toml"
ENCODER = Encoder(load_metrics(METRICS)["homepage"], bytes(32))

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def upload(count=1):
    return body_of(*(ENCODER.encode("example.org") for _ in range(count)))


def test_what_was_acknowledged_survives_any_stop_and_is_stored_once(tmp_path):
    first, second = upload(100), upload(50)
    with Collector(tmp_path, METRICS) as collector:
        assert collector.post(first) == (204, None)
        assert collector.stop(signal.SIGTERM) == 0
        assert len(collector.rows()) == 100
        collector.start()
        assert collector.post(second)[0] == 204
        collector.stop(signal.SIGKILL)
        collector.start()
        assert [collector.post(body)[0] for body in [first, second] * 5] == [204] * 10
        assert collector.post(upload(1))[0] == 204
        while collector.process.poll() is None:  # An impatient Ctrl-C must not skip the drain.
            collector.process.send_signal(signal.SIGINT)
            time.sleep(0.02)
    assert "Every accepted report is in the store" in collector.log.read_text()
    assert len(collector.rows()) == 151


def test_bad_requests_are_refused_and_counted_and_only_reports_are_kept(tmp_path):
    zipped = {"Content-Encoding": "gzip"}
    report = ENCODER.encode("example.org")
    refused = [
        (gzip.compress(b" " * 5 * MAX_BODY_BYTES), zipped, 413),
        (iter([b" " * (MAX_BODY_BYTES // 2)] * 4), {}, 413),
        (b"", {"Content-Length": str(2 * MAX_BODY_BYTES)}, 413),
        (gzip.compress(upload())[:-4], zipped, 400),
        (upload(), {"Content-Encoding": "br"}, 415),
        (b"{}", {"Content-Length": "0" * 5000 + "2"}, 400),
        (body_of(report, report._replace(bits=b"\xff" * 16)), {}, 422),
        (body_of(report._replace(period="2001-01-01")), {}, 422),
    ]
    good = upload()
    marks = {"User-Agent": "agent-canary", "X-Forwarded-For": "203.0.113.9"}
    with Collector(tmp_path, METRICS, options=["--drain-every", "1"]) as collector:
        for body, headers, status in refused:
            assert collector.post(body, headers)[0] == status
        unknown = body_of(report._replace(fingerprint="0" * 32))
        assert collector.post(unknown)[1]["error"] == "unknown_version"
        status, _, headers = collector.request("POST", "/v1/reports", unknown)
        assert (status, headers["Retry-After"]) == (409, "300")
        assert collector.post(gzip.compress(good), zipped | marks)[0] == 204
        wait_until(lambda: "stored_total 1.0" in collector.request("GET", "/metrics")[1])
        counters = collector.request("GET", "/metrics")[1]
        assert 'refused_total{reason="too_large"} 3.0' in counters
        assert 'refused_total{reason="implausible"} 1.0' in counters
        assert collector.request("GET", "/health")[:2] == (200, '{"status":"ok"}')
    (row,) = collector.rows()
    assert set(row) == {*COLUMNS, "platform"}
    assert json.loads(good)["id"] not in str(row)
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(mark.encode() in data for mark in marks.values() for data in files)
    _, _, warning = collector.log.read_text().splitlines()  # Two lines announce the start.
    assert "no --metrics file" in warning


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_gets_a_retryable_answer_and_loses_nothing(tmp_path):
    import resource

    def limit_files(size):
        resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, (size, unlimited))

    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    body = upload(10)
    with Collector(tmp_path, METRICS) as collector:
        assert collector.post(upload())[0] == 204
        limit_files(2000)
        status, _, headers = collector.request("POST", "/v1/reports", body)
        assert (status, headers["Retry-After"]) == (503, "30")
        assert collector.request("GET", "/health")[0] == 503
        limit_files(unlimited)
        assert collector.post(body)[0] == 204
        assert collector.request("GET", "/health")[0] == 200
        assert collector.stop() == 0
    assert len(collector.rows()) == 11


def test_reports_wait_in_the_spool_while_the_store_cannot_be_written(tmp_path):
    with Collector(tmp_path, METRICS, options=["--drain-every", "1"]) as collector:
        obstacle = collector.store / "metric=homepage"
        obstacle.touch()
        assert collector.post(upload(3))[0] == 204
        wait_until(lambda: "cannot_drain" in collector.request("GET", "/health")[1])
        assert collector.stop() == 1
        assert "Error: Reports stay in the spool" in collector.log.read_text()
        obstacle.unlink()
        assert collector.start().stop() == 0
    assert len(collector.rows()) == 3


def test_set_up_mistakes_get_one_message(tmp_path):
    def message(store, port=0):
        arguments = ["--metrics", METRICS, "--store", store, "--port", port]
        return hushtally("serve", *arguments, status=1).output

    (tmp_path / "file").touch()
    assert "cannot be written" in message(tmp_path / "file")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in message(tmp_path / "store", taken.getsockname()[1])
    assert not (tmp_path / "store").exists()
