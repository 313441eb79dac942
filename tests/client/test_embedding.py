"""What a real app does to a client: homes, signals, event loops and odd builds of Python."""

import asyncio
import enum
import itertools
import logging
import os
import sqlite3
import subprocess
import sys
import threading
import zipfile
from contextlib import closing

import pytest

from hushtally.client import Client, HushtallyError, MetricsError, Response, load_metrics
from hushtally.client.testing import capture
from support.devices import CLEAR_CRASHED, CLEAR_THEME, PATIENCE_SECONDS, App

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and a passwd file")
COUNT = '[metrics.runs]\nkind = "histogram"\nedges = [0, 1, 2, 3]\nepsilon = 20\nkeep = "sum"\n'


@pytest.fixture
def app(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_STATE_HOME", "LOCALAPPDATA", "SUDO_UID"):
        monkeypatch.delenv(name, raising=False)
    return App(tmp_path, CLEAR_THEME + CLEAR_CRASHED + COUNT)


def client_in(app, /, **place):
    return Client(app.metrics, consent=True, transport=app._post, **place)


@posix_only
@pytest.mark.parametrize(
    ("platform", "variable", "value", "base"),
    [
        ("linux", "XDG_STATE_HOME", "relative", "home/.local/state"),
        ("linux", "XDG_STATE_HOME", "{}/xdg", "xdg"),
        ("darwin", "XDG_STATE_HOME", "{}/xdg", "home/Library/Application Support"),
        ("win32", "LOCALAPPDATA", "{}/local", "local"),
        ("win32", "LOCALAPPDATA", "", "home/AppData/Local"),
    ],
)
def test_app_picks_the_users_folder(app, tmp_path, monkeypatch, platform, variable, value, base):
    monkeypatch.setenv(variable, value.format(tmp_path))
    monkeypatch.setattr(sys, "platform", platform)
    client_in(app, app="My Tool", strict=True).close()
    assert list(tmp_path.rglob("in-use")) == [tmp_path / base / "My Tool/hushtally/in-use"]


@pytest.mark.parametrize(
    "place",
    [
        {},
        {"app": "a", "state_dir": "/b"},
        *({"app": name} for name in ("", "..", "a/b", "a\\b", 5)),
    ],
)
def test_a_wrong_place_is_a_set_up_mistake(app, place):
    with pytest.raises(HushtallyError, match="app"):
        client_in(app, **place)


@posix_only
@pytest.mark.parametrize("place", [{"app": "tool"}, {"state_dir": "~/.tool"}])
def test_without_a_home_nothing_is_written_or_sent(app, monkeypatch, place):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    with client_in(app, **place) as client:
        assert "no home folder" in client.problem
        client.record("theme", "a")
        client.opt_out()
    assert (os.listdir(), app.requests) == ([], [])


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
def test_sudo_makes_no_folder_that_would_shut_the_user_out(app, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    os.chown(tmp_path / "home", 1234, -1)
    monkeypatch.setenv("SUDO_UID", "1234")
    assert "sudo" in client_in(app, app="tool").problem
    assert os.listdir(tmp_path / "home") == []


def test_a_relative_folder_still_works_with_a_warning(app, caplog):
    client_in(app, state_dir="telemetry", strict=True).close()
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert "app=" in caplog.text
    assert os.path.exists("telemetry/in-use")


def test_metrics_load_from_a_zip_file(app, tmp_path):
    with zipfile.ZipFile(tmp_path / "tool.zip", "w") as archive:
        archive.write(app.metrics_file, "tool/metrics.toml")
    package = zipfile.Path(tmp_path / "tool.zip", "tool/")
    assert load_metrics(package / "metrics.toml") == app.metrics
    with pytest.raises(MetricsError, match=r"other\.toml: cannot be read: No such file"):
        load_metrics(package / "other.toml")


def run_script(app, script, prelude=""):
    start = f"""
import os, signal, sys, time
{prelude}
from hushtally.client import Client, Response, load_metrics
def open_client(transport=print, consent=True):
    return Client(load_metrics({str(app.metrics_file)!r}), state_dir={str(app.state_dir)!r},
                  consent=consent, transport=transport, clock=lambda: {app.now})
"""
    command = [sys.executable, "-c", start + script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=5 * PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_a_python_without_sqlite_runs_the_app(app):
    script = """
with open_client(consent=False) as client:
    client.record("theme", "a")
    client.describe()
print(client.problem, open_client().problem)
"""
    output = run_script(app, script, "sys.modules['_sqlite3'] = None")
    assert output.startswith("None The state in")
    assert "without sqlite3" in output
    assert not app.state_dir.exists()


HANDLER = """
def handler(*_):
    client.record("crashed", True)
    client.close(3600)
    print(client.problem, flush=True)
    os._exit(0)
signal.signal(signal.SIGTERM, handler)
def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
"""
MOMENTS = {
    "in a transaction": """
from hushtally.client import outbox
client, drop = open_client(), outbox.drop_overflow
outbox.drop_overflow = lambda *arguments: (interrupt(), time.sleep(0.05), drop(*arguments))[-1]
client.flush()
""",
    "in an upload": """
client = open_client(lambda request: (interrupt(), time.sleep(3600)))
client.flush(3600)
""",
    "in a record": """
class Interrupting(float):
    def __float__(self):
        interrupt()
        time.sleep(3600)
client = open_client(lambda request: Response(200))
client.record("runs", Interrupting())
""",
}


@posix_only
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_signal_handler_keeps_its_record_and_never_waits_for_itself(app, moment):
    app.run()
    app.wait()
    assert run_script(app, HANDLER + MOMENTS[moment], "import threading") == "None\n"
    app.wait()
    app.run()
    assert app.sent_values("crashed")[-1] == "true"


def test_async_with_leaves_the_event_loop_free(app):
    app.run()
    app.wait()
    loop_ran = threading.Event()
    app.answer = lambda request: loop_ran.wait(PATIENCE_SECONDS) and Response(200)

    async def main(other):
        # Had any step waited on the loop for this lock, it would have failed.
        other.execute("BEGIN EXCLUSIVE")
        asyncio.get_running_loop().call_soon(other.rollback)
        async with app.open(strict=False) as client:
            other.execute("BEGIN EXCLUSIVE")
            client.record("theme", "b")
            other.rollback()
            asyncio.get_running_loop().call_soon(loop_ran.set)
        return client

    with closing(sqlite3.connect(app.state_dir / "state.sqlite3")) as other:
        assert asyncio.run(main(other)).problem is None
    assert len(app.sent()) == 3
    app.wait()
    app.run()
    assert app.sent_values("theme") == ["(none)", "b"]


def test_an_enum_counts_as_its_value(app):
    values = enum.Enum("Values", {"dark": "d", "yes": True, "two": 2})
    app.run(theme=values.dark, crashed=values.yes, runs=values.two)
    app.wait()
    app.run()
    assert [app.sent_values(name) for name in app.metrics] == [["d"], ["true"], [">= 2"]]


def test_capture_shows_records_and_touches_nothing(app):
    with capture() as recorded:
        client = app.open(consent=False)
        client.opt_in()
        for name, value in [("theme", "z"), ("runs", 0.5), ("theme", "a"), ("runs", 1)]:
            client.record(name, value)
        client.opt_out()
    assert recorded == {"theme": ["z", "a"], "runs": [0.5, 1]}
    assert (recorded.reported("theme"), recorded.reported("runs")) == ("(other)", "[1, 2)")
    client.opt_in()
    client.record("theme", "a")
    client.close()
    assert not app.state_dir.exists()


@pytest.mark.parametrize("consent", [True, "stored", False])
def test_capture_sees_records_that_the_app_guards_with_enabled(app, consent):
    with capture() as recorded, app.open(consent=consent, paused=True) as client:
        if client.enabled:
            client.record("theme", "a")
    assert recorded == ({"theme": ["a"]} if consent else {})
    assert not app.state_dir.exists()


def test_capture_also_holds_back_a_client_that_was_open_before(app):
    client = app.open()
    app.wait()
    with capture() as recorded:
        client.record("theme", "a")
        assert client.flush() == 0
    assert (recorded, client.flush()) == ({"theme": ["a"]}, 3)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("theme", ["a"], "list"), ("runs", "3", "str"), ("crashed", 7, "int"), ("thme", "a", "theme")],
)
def test_capture_fails_a_test_for_a_mistake(app, name, value, message):
    with pytest.raises(AssertionError, match=message), capture():
        app.open().record(name, value)


def test_capture_gives_the_default_of_a_metric_that_was_not_recorded(app):
    with capture() as recorded:
        app.run()
    assert (recorded.reported("crashed"), recorded.reported("theme")) == ("false", "(none)")


def test_capture_takes_an_iterator_only_where_a_client_does(app):
    point = 'kind = "vector"\ndimensions = 2\nmax_norm = 9\nepsilon = 1\ndelta = 1e-6'
    app.declare(f'[metrics.point]\n{point}\n[metrics.items]\nkind = "set"\nepsilon = 1')
    with pytest.raises(AssertionError, match=r"^point is a vector"), capture() as recorded:
        app.run(items=itertools.repeat("a"), point=iter([1, 2]))
    assert (recorded.reported("items"), recorded.reported("point")) == (("a",), "(none)")
