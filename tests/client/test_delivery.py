import threading

import pytest

from hushtally.client import ClientError, Response, outbox
from hushtally.shared.upload import MAX_DAYS_LATE
from support.collector import wait_until
from support.devices import PATIENCE_SECONDS, App, event, metric_of


@pytest.fixture
def app(tmp_path):
    """Six reports are due."""
    app = App(tmp_path, "".join(map(event, "abcdef")))
    app.run()
    app.wait()
    return app


def flush(app, **options):
    return app.open(strict=False).flush(**options)


def test_an_app_s_transport_gets_one_report_for_each_request(app):
    assert flush(app) == len(app.requests) == len(app.sent()) == 6
    assert len({request.headers["Idempotency-Key"] for request in app.requests}) == 6


def test_a_retry_is_the_same_bytes_and_costs_nothing(app):
    def lost_reply(request):
        raise ConnectionResetError

    spent = app.open().privacy_spent()
    app.answer = lost_reply
    for _ in range(5):
        flush(app)
        app.now += 100
    assert [request.body for request in app.requests] == [app.requests[0].body] * 5
    assert app.open().privacy_spent() == spent


@pytest.mark.parametrize(("status", "left"), [(400, 0), (422, 0), (409, 1), (413, 1)])
def test_one_bad_report_does_not_hold_up_the_others(app, status, left):
    app.answer = lambda request: Response(status if metric_of(request) == "c" else 200)
    assert (flush(app), flush(app), len(app.requests)) == (5, 0, 6)
    app.answer = lambda request: Response(200)
    app.now += 200
    assert flush(app) == left


@pytest.mark.parametrize("status", [301, 404, 429, 500, 503])
def test_back_off_doubles_with_jitter_and_survives_restarts(app, status):
    app.answer = lambda request: Response(status)
    fractions = set()
    for attempt in range(1, 6):
        flush(app)
        flush(app)
        assert len(app.requests) == attempt
        ((not_before,),) = app.query("SELECT not_before FROM device")
        fractions.add((not_before - app.now) / 2**attempt)
        app.now = not_before
    assert len(fractions) > 1
    assert 0.5 <= min(fractions) <= max(fractions) <= 1
    app.answer = lambda request: Response(200)
    assert flush(app) == 6
    assert app.query("SELECT failures FROM device") == [(0,)]


def test_an_unknown_version_is_explained(app):
    app.answer = lambda request: Response(409)
    with pytest.raises(ClientError, match="409, since it has not been given this version"):
        app.open().flush()


def test_retry_after_is_obeyed_for_up_to_a_day(app):
    app.answer = lambda request: Response(429, float("inf"))
    flush(app)
    app.answer = lambda request: Response(200)
    app.wait(0.99)
    assert flush(app) == 0
    app.wait(0.02)
    assert flush(app) == 12


def test_a_wait_set_under_a_wrong_clock_does_not_last(app):
    app.open()
    app.query(f"UPDATE device SET not_before = {app.now + 1e8}")
    assert flush(app) == 6


def test_a_retired_metric_stops_for_good(app):
    app.answer = lambda request: Response(410 if metric_of(request) == "c" else 200)
    for _ in range(3):
        app.run(c=True)
        app.wait()
    assert (len(app.sent("c")), len(app.sent("a"))) == (1, 3)
    assert app.open().privacy_spent().by_metric["c"] == 2


def test_the_outbox_is_bounded_in_age_and_size(app, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_REPORTS", 8)
    app.open()
    app.wait()
    periods = [report.period for report in app.open().pending()]
    assert periods == ["2030-01-07"] * 2 + ["2030-01-08"] * 6
    app.wait(MAX_DAYS_LATE)
    assert {report.period for report in app.open().pending()} == {"2030-01-09"}


def test_a_transport_that_hangs_does_not_hang_the_app(app):
    released = threading.Event()
    app.answer = lambda request: released.wait(PATIENCE_SECONDS) and Response(200)
    client = app.open()
    with pytest.raises(ClientError, match="deadline"):
        client.flush(deadline=0.5)
    assert len(client.pending()) == 6
    released.set()


def test_background_flushing_sends_and_stops(app):
    others = set(threading.enumerate())
    with app.open(flush_every=0.05):
        wait_until(lambda: len(app.requests) == 6)
        app.wait()
        wait_until(lambda: len(app.requests) == 12)
    wait_until(lambda: set(threading.enumerate()) <= others)


def test_a_flush_with_no_thread_to_be_had_still_sends(app, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert flush(app) == 6
