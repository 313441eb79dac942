import io
import sqlite3
from contextlib import closing

import pytest

from hushtally.client import Response, ask_consent, telemetry_command
from support.devices import CLEAR_THEME, App, event


@pytest.fixture
def queued(tmp_path):
    """An app with three reports in its outbox, and today's period open."""
    app = App(tmp_path, event("a") + event("b") + event("c"))
    app.run(a=True)
    app.wait()
    assert len(app.open().pending()) == 3
    return app


def test_without_consent_nothing_is_written_or_sent(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    with app.open(consent=False) as client:
        client.record("theme", "a")
        app.wait()
        assert (client.enabled, client.pending(), client.privacy_spent().epsilon) == (False, [], 0)
    assert not app.state_dir.exists()
    assert app.requests == []


@pytest.mark.parametrize("way", ["argument", "environment", "opt_out"])
def test_withdrawing_empties_the_outbox_and_keeps_secret_and_budget(queued, way, monkeypatch):
    secret = queued.query("SELECT secret FROM device")
    if way == "environment":
        monkeypatch.setenv("DO_NOT_TRACK", "1")
    client = queued.open(consent=way != "argument")
    if way == "opt_out":
        client.opt_out()
    assert queued.query("SELECT * FROM outbox") == []
    client.close()
    monkeypatch.delenv("DO_NOT_TRACK", raising=False)
    client = queued.open()
    client.opt_in()
    assert (client.flush(), queued.requests, client.privacy_spent().epsilon) == (0, [], 6)
    assert queued.query("SELECT secret FROM device") == secret


def test_a_stored_opt_out_wins_until_opt_in(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    app.run(theme="a")
    app.open().opt_out()
    client = app.open()
    client.record("theme", "b")
    assert not client.enabled
    client.opt_in()
    client.record("theme", "c")
    app.wait()
    client.flush()
    assert app.sent_values("theme") == ["c"]


def test_opt_in_does_not_override_do_not_track(tmp_path, monkeypatch):
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    app = App(tmp_path, CLEAR_THEME)
    client = app.open()
    client.opt_in()
    assert not client.enabled
    assert not app.state_dir.exists()


def test_an_opt_out_elsewhere_stops_a_flush_under_way(queued):
    def answer(request):
        queued.open().opt_out()
        return Response(200)

    queued.answer = answer
    assert queued.open().flush() == 1


def test_an_opt_out_is_stored_while_the_database_is_locked(queued):
    client = queued.open(strict=False)
    with closing(sqlite3.connect(queued.state_dir / "state.sqlite3")) as other:
        other.execute("BEGIN EXCLUSIVE")
        client.opt_out()
    client.opt_in()
    assert client.flush() == 0


def test_days_spent_opted_out_are_never_reported(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    idle, settings = app.open(), app.open()
    settings.opt_out()
    app.wait(3)
    settings.opt_in()
    app.wait()
    idle.flush()
    assert [report.period for report in app.sent()] == ["2030-01-10"]


def test_stored_consent_tells_never_asked_from_yes_and_no(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    seen = []
    for action in ("status", "on", "off", "on"):
        telemetry_command(app.open(consent="stored"), action)
        client = app.open(consent="stored")
        seen.append((client.stored_consent, client.enabled, app.state_dir.exists()))
    assert seen == [(None, False, False), (True,) * 3, (False, False, True), (True,) * 3]
    assert not app.open(consent=False).enabled


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "typed", "stored", "questions"),
    [
        (Terminal, "what\n?\n Yes\n", True, 3),
        (Terminal, "\n", False, 1),
        (Terminal, "", None, 2),
        (io.StringIO, "y\n", None, 0),
    ],
)
def test_the_user_is_asked_once(tmp_path, monkeypatch, stream, typed, stored, questions):
    app, screen = App(tmp_path, CLEAR_THEME), Terminal()
    for name, replacement in (("stdin", stream(typed)), ("stdout", screen), ("stderr", screen)):
        monkeypatch.setattr(f"sys.{name}", replacement)
    answers = [ask_consent(app.open(consent="stored"), "Share?") for _ in range(2)]
    assert answers == [bool(stored)] * 2
    assert app.open(consent="stored").stored_consent is stored
    assert screen.getvalue().count("Share?") == questions


def test_a_choice_that_cannot_be_stored_is_not_passed_off_as_lasting(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    app.state_dir.write_text("a file is in the way")
    assert "could not be stored" in telemetry_command(app.open(strict=False), "off")


@pytest.mark.parametrize("consent", [True, False])
def test_a_pause_records_sends_and_erases_nothing(queued, consent):
    before = (queued.state_dir / "state.sqlite3").read_bytes()
    queued.wait()
    with queued.open(consent=consent, paused=True) as client:
        client.record("a", True)
        assert (client.enabled, len(client.pending())) == (False, 3)
    assert (queued.requests, (queued.state_dir / "state.sqlite3").read_bytes()) == ([], before)
    queued.open(paused=True).opt_out()
    assert queued.query("SELECT * FROM outbox") == []
