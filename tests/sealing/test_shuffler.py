"""`hushtally shuffle` as a process, in front of a server that records what leaves it."""

import base64
import json
import os
import secrets
import signal
import socket
import sys
import tracemalloc
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from hushtally.aggregator.shuffler.labels import LabelChecker
from support.collector import wait_until
from support.commands import hushtally
from support.devices import PATIENCE_SECONDS
from support.sealing import (
    CROWD,
    METRICS,
    Deployment,
    hand_over,
    post,
    recording_server,
    series,
    today,
)

TAKEN = (204, b"", {})


def batches(site, server):
    return [site.opened(seen.body) for seen in server.seen if seen.path == "/v1/batches"]


def after_releases(shuffler, count=3):
    for _ in range(count):
        before = series(shuffler, "last_release_timestamp_seconds")
        wait_until(lambda at=before: series(shuffler, "last_release_timestamp_seconds") > at)


def is_unordered(arrivals):
    """Fails a random order under once in a million times."""
    return abs(spearmanr(arrivals, range(len(arrivals))).statistic) < 5.2 / len(arrivals) ** 0.5


def test_only_a_crowd_of_distinct_reports_with_one_label_leaves(tmp_path):
    site, newer = Deployment(tmp_path), Deployment(tmp_path / "newer", key_id=2)
    sent = [site.labelled(site.report(number)) for number in range(CROWD - 1)]
    with (
        recording_server(lambda exchange: TAKEN) as collector,
        site.shuffler(collector.url, "--metrics", newer.metrics_file) as shuffler,
    ):
        not_counted = [
            site.labelled(site.report(0), id=sent[0]["id"]),
            newer.labelled(site.report(1), id=sent[1]["id"]),
            sent[2] | {"id": secrets.token_hex(16)},
            site.labelled(site.report(900, os="darwin")),
            site.labelled(site.report(901, period=today() - timedelta(days=1))),
            newer.labelled(site.report(902)),
        ]
        assert set(hand_over(shuffler, *sent, *not_counted)) == {204}
        after_releases(shuffler, 5)
        assert not collector.seen
        hand_over(shuffler, site.labelled(site.report(CROWD - 1)))
        wait_until(lambda: series(shuffler, "reports_forwarded_total"))
        ((head, numbers),) = batches(site, collector)
        assert (head["segments"], sorted(numbers)) == ({"os": "linux"}, list(range(CROWD)))
        assert not any(report["id"] in str(collector.seen) for report in sent)

        site.move_to_day(31)
        assert hand_over(shuffler, site.labelled(site.report(5))) == [422]
        wait_until(lambda: len(collector.seen) == 3)
        counts = [json.loads(seen.body) for seen in collector.seen[1:]]
        assert sorted(count["dropped"] for count in counts) == [1, 2]
        assert "darwin" not in str(counts)
        after_releases(shuffler)
        assert series(shuffler, "reports_dropped_total") == 3
        assert series(shuffler, "reports_held") == 0


def test_a_batch_is_retried_as_the_same_bytes_whatever_the_collector_says(tmp_path):
    site = Deployment(tmp_path)
    answers = [None, (409, b"", {}), (410, b"gone", {}), (413, b"", {}), (200, b"<html>", {})]
    with (
        recording_server(lambda exchange: answers.pop(0) if answers else (503, b"", {})) as server,
        site.shuffler(server.url) as shuffler,
    ):
        hand_over(shuffler, *(site.labelled(site.report(number)) for number in range(CROWD)))
        wait_until(lambda: not answers)
        hand_over(shuffler, site.labelled(site.report(999)))
        assert "cannot_forward" in shuffler.request("GET", "/health")[1]
        shuffler.stop(signal.SIGKILL)
        answers.append(TAKEN)
        shuffler.start()
        wait_until(lambda: series(shuffler, "reports_forwarded_total") == CROWD)
        assert len({seen.body for seen in server.seen}) == 1
        assert shuffler.stop() == 0
        assert "1 reports stay in the spool" in shuffler.log.read_text()


def test_neither_the_disk_nor_a_batch_keeps_the_order_or_an_address(tmp_path):
    site = Deployment(tmp_path, METRICS.replace(f"crowd = {CROWD}", "crowd = 400"))
    sent = [site.labelled(site.report(number)) for number in range(400)]
    with (
        recording_server(lambda exchange: TAKEN) as collector,
        site.shuffler(collector.url, "--sender-limit", 1000) as shuffler,
    ):
        headers = {"User-Agent": "telltale", "X-Forwarded-For": "203.0.113.9"}
        for start in range(0, 399, 7):
            hand_over(shuffler, *sent[start : start + 7], source="127.9.8.7", headers=headers)
        after_releases(shuffler)
        shuffler.stop(signal.SIGKILL)
        disk = b"".join(path.read_bytes() for path in [*shuffler.spool.iterdir(), shuffler.log])
        places = [disk.find(base64.b64decode(report["sealed"])) for report in sent[:399]]
        assert is_unordered([place for place in places if place >= 0])
        assert places.count(-1) < 40  # Some lie across two pages.
        for trace in (b"127.9.8.7", bytes([127, 9, 8, 7]), b"telltale", b"203.0.113.9"):
            assert trace not in disk

        hand_over(shuffler.start(), sent[399])
        wait_until(lambda: series(shuffler, "reports_forwarded_total"))
        assert shuffler.stop() == 0
    ((_, numbers),) = batches(site, collector)
    assert sorted(numbers) == list(range(400))
    assert is_unordered(numbers)
    disk = b"".join(path.read_bytes() for path in shuffler.spool.iterdir())
    assert not any(base64.b64decode(report["sealed"])[7:39] in disk for report in sent)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    site = Deployment(tmp_path_factory.mktemp("shuffler"))
    with (
        recording_server(lambda exchange: TAKEN) as collector,
        site.shuffler(collector.url, "--trusted-proxy", "127.0.0.2") as shuffler,
    ):
        yield site, shuffler
        assert "Traceback" not in shuffler.log.read_text()


def test_one_bad_report_spoils_no_request(running):
    site, shuffler = running
    report, theme = site.report(1), site.metrics["theme"]

    def sealed(data):
        return base64.b64encode(data).decode()

    cases = [
        ({}, 204),
        ({"segments": {"os": "undeclared", "name": "Ada"}}, 204),
        ({"id": "ab"}, 400),
        ({"sealed": "!"}, 400),
        ({"sealed": sealed(site.sealed(report) + b"\0")}, 400),
        ({"sealed": sealed(b"\x09" + site.sealed(report)[1:])}, 409),
        ({"fingerprint": "0"}, 409),
        ({"period": "2001-01-01"}, 422),
        ({"metric": "theme", "fingerprint": theme.fingerprint}, 422),
    ]
    statuses = hand_over(shuffler, *(site.labelled(report, **change) for change, _ in cases))
    assert statuses == [status for _, status in cases]
    assert not any(b"Ada" in path.read_bytes() for path in shuffler.spool.iterdir())
    for body, status in [
        (b"", 400),
        (b"[" * 100_000, 400),
        (b'{"format": 2, "reports": []}', 409),
        (json.dumps({"format": 1, "reports": [0] * 1001}).encode(), 413),
        (os.urandom(1 << 20) + b"!", 413),
    ]:
        assert post(shuffler.port, "/v1/shuffle", body)[0] == status


def test_undeclared_labels_are_not_kept_in_memory(tmp_path):
    site = Deployment(tmp_path)
    checker, report = LabelChecker([site.metrics_file]), site.labelled(site.report(1))
    tracemalloc.start()
    try:
        for number in range(20):
            checker.check(report | {"segments": {"os": f"{number:100000}"}}, today())
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 1_000_000


def metrics_status(shuffler, source, rest="HTTP/1.1"):
    address = ("127.0.0.1", shuffler.port)
    with socket.create_connection(address, PATIENCE_SECONDS, (source, 0)) as connection:
        connection.sendall(f"GET /metrics {rest}\r\nHost: shuffler\r\n\r\n".encode())
        return int(connection.recv(12).split()[1])


def test_metrics_are_shown_only_to_this_machine_and_through_no_proxy(running):
    _, shuffler = running
    assert metrics_status(shuffler, "127.0.0.1") == 200
    for sign in ("HTTP/1.0", "HTTP/1.1\r\nX-Forwarded-For: 10.0.0.1", "HTTP/1.1\r\nVia: 1.1 a"):
        assert metrics_status(shuffler, "127.0.0.1", sign) == 403
    assert shuffler.request("GET", "/health", None, {"X-Forwarded-For": "10.0.0.1"})[0] == 200


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_a_private_address_such_as_dockers_gateway_sees_metrics_only_if_listed(running, tmp_path):
    assert metrics_status(running[1], "127.0.0.2") == 403
    with (
        recording_server(lambda exchange: TAKEN) as collector,
        Deployment(tmp_path).shuffler(collector.url, "--monitor-from", "127.0.0.2") as shuffler,
    ):
        assert [metrics_status(shuffler, f"127.0.0.{last}") for last in (1, 2)] == [403, 200]


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("os"), inner),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.sampled_from(["id", "metric", "fingerprint", "period", "segments", "sealed"]), anything)
def test_any_label_gets_a_status(running, key, value):
    site, shuffler = running
    statuses = hand_over(shuffler, site.labelled(site.report(1)) | {key: value}, value)
    assert statuses[0] in ((204, 400) if key == "segments" else (400, 409, 422))
    assert statuses[1] == 400


def test_each_sender_has_a_limit_also_behind_a_trusted_proxy(running):
    site, shuffler = running

    def taken(source, forwarded):
        reports = [site.labelled(site.report(1)) for _ in range(15)]
        headers = {"X-Forwarded-For": forwarded}
        statuses = hand_over(shuffler, *reports, source=source, headers=headers)
        assert set(statuses) <= {204, 429}
        return statuses.count(204)

    assert [taken("127.0.0.3", f"192.0.2.{n}") for n in range(3)] == [15, 5, 0]
    assert [taken("127.0.0.2", f"192.0.2.{n}") for n in range(2)] == [15, 15]
    assert taken("127.0.0.2", "198.51.100.1, 192.0.2.0:4711") == 5
    assert [taken("127.0.0.2", f"2001:db8::{n}") for n in range(2)] == [15, 5]


@pytest.mark.parametrize(
    ("toml", "forward", "message"),
    [
        (METRICS, "http://127.0.0.1:1", "has a [sealing] key"),
        (METRICS.replace("crowd", "#"), "http://127.0.0.1:1", "nothing to shuffle"),
        (METRICS, "127.0.0.1:1", "--forward must be"),
    ],
    ids=["no key", "no crowd", "no scheme"],
)
def test_a_shuffler_that_could_do_nothing_does_not_start(tmp_path, toml, forward, message):
    (tmp_path / "metrics.toml").write_text(toml)
    options = ["--metrics", tmp_path / "metrics.toml", "--spool", tmp_path / "held", "--port", 0]
    assert message in hushtally("shuffle", *options, "--forward", forward, status=1).output
