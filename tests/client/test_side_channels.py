"""What an observer of the network, the logs or the disk can tell about values."""

import gc
import json
import logging
import traceback

import pytest

from hushtally.client import ClientError, Response
from hushtally.client.mechanisms.direct import DirectRandomizer
from hushtally.client.record_buffer import RecordBuffer
from support.devices import CLEAR_THEME, App, event, metric_of

CANARY = "canary-7f3a.example"
METRICS = f"""
[budget]
epsilon = 40
window = "lifetime"
[metrics.host]
kind = "string"
epsilon = 1
keep = "last"
cohorts = 8
{event("crashed", 1, 'keep = "any"')}
{event("slow", 0.5, 'keep = "sample"')}
"""


def observe(folder, record):
    """Every request and charge over some weeks of short runs, a long run and an outage."""
    app = App(folder, METRICS)
    seen = []

    def answer(request):
        if 3 <= day <= 4:
            seen.append((day, "outage"))
            return Response(503)
        period = json.loads(request.body)["reports"][0]["period"]
        seen.append((day, metric_of(request), period, len(request.body), *sorted(request.headers)))
        return Response(200)

    app.answer = answer
    client = app.open(strict=False)
    for day in range(14):
        if day in (1, 2, 3, 4, 9):
            client = app.open(strict=False)
        record(client, day)
        if day not in (5, 6, 7):
            client.flush()
            seen.append((day, "spent", client.privacy_spent().epsilon))
        app.wait()
    return sorted(seen)


def test_requests_and_charges_are_the_same_whatever_was_recorded(tmp_path):
    def busy(client, day):
        for name, value in (("host", "x" * day), ("crashed", True), ("slow", day % 2)):
            client.record(name, value)

    def once(client, day):
        if day == 6:
            client.record("crashed", True)

    quiet = observe(tmp_path / "quiet", lambda client, day: None)
    assert len(quiet) > 30
    assert observe(tmp_path / "busy", busy) == observe(tmp_path / "once", once) == quiet


def test_a_record_alone_does_not_make_a_period_count(tmp_path):
    app = App(tmp_path, event("crashed"))
    as_if_killed = app.open()
    app.wait()
    as_if_killed.record("crashed", True)
    app.wait()
    app.run()
    assert [report.period for report in app.sent()] == ["2030-01-07"]


def test_days_left_open_count_at_exit_though_nothing_was_recorded(tmp_path):
    app = App(tmp_path, event("crashed"))
    client = app.open()
    app.wait()
    del client
    gc.collect()
    app.wait()
    app.run()
    assert [report.period for report in app.sent()] == ["2030-01-07", "2030-01-08"]


def test_no_part_of_a_request_id_marks_the_device(tmp_path):
    app = App(tmp_path, "".join(map(event, "abcdefghijkl")))
    app.run()
    app.wait()
    app.run()
    ids = [json.loads(request.body)["id"] for request in app.requests]
    # Twelve random ids agree in some digit twice in 10^12.
    assert [len(set(digits)) > 1 for digits in zip(*ids, strict=True)] == [True] * 32


def test_an_unexpected_error_is_told_without_its_text(tmp_path, monkeypatch, caplog):
    def faulty(keeper, metric, period, value):
        raise ValueError(value)

    monkeypatch.setattr(RecordBuffer, "offer", faulty)
    client = App(tmp_path, METRICS).open(strict=False)
    client.record("host", CANARY)
    assert "ValueError" in client.problem
    assert CANARY not in client.problem + caplog.text


def test_the_order_of_requests_does_not_follow_the_order_of_records(tmp_path):
    app = App(tmp_path, event("a") + event("b"))
    for _ in range(31):
        app.run(a=True)
        app.wait()
    # One order thirty times running happens twice in a billion.
    assert {metric_of(request) for request in app.requests[::2]} == {"a", "b"}


def test_a_value_that_cannot_be_encoded_still_gives_a_report(tmp_path, monkeypatch):
    permanent = DirectRandomizer.permanent

    def faulty(self, point, stream):
        if point == "b":
            raise ValueError(point)
        return permanent(self, point, stream)

    monkeypatch.setattr(DirectRandomizer, "permanent", faulty)
    app = App(tmp_path, CLEAR_THEME)
    app.run(theme="b")
    app.wait()
    app.run()
    assert app.sent_values("theme") == ["(none)"]


def test_no_raw_value_is_in_the_state_the_logs_or_a_request(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    app = App(tmp_path, METRICS)
    client = app.open(strict=False)
    traces = []
    for _ in range(2):
        for name, value in (("host", CANARY), ("slow", CANARY), (CANARY, "host")):
            client.record(name, value)
        client.flush()
        traces += [path.read_bytes() for path in app.state_dir.iterdir()]
        app.wait()
    (app.state_dir / "state.sqlite3").write_bytes(b"")
    client.record("host", CANARY)
    assert len(caplog.records) == 2
    traces += [caplog.text.encode(), *(request.body for request in app.requests)]
    for form in (CANARY.encode(), CANARY.encode("utf-16-le"), CANARY.encode().hex().encode()):
        assert not any(form in trace for trace in traces)


def test_a_strict_error_holds_no_value_even_in_its_frames(tmp_path):
    app = App(tmp_path, METRICS)
    client = app.open()
    (app.state_dir / "state.sqlite3").write_bytes(b"")
    with pytest.raises(ClientError) as caught:
        client.record("host", CANARY)
    error = caught.value
    assert error.__context__ is None
    frames = traceback.StackSummary.extract(
        traceback.walk_tb(error.__traceback__.tb_next), capture_locals=True
    )
    assert CANARY not in str(error) + "".join(frames.format())
