import json
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from hushtally.client import ClientError, outbox
from hushtally.client.state import State
from support.devices import CLEAR_THEME, PATIENCE_SECONDS, App, event

GOLDEN = Path(__file__).parents[1] / "golden" / "device_state"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or file modes")

SCRIPT_START = """
import os, signal, sys, threading
from hushtally.client import Client, Response, load_metrics

def send(request):
    os.write(1, request.body + b"\\n")
    return Response(200)

now = float(sys.argv[3])
def open_client():
    return Client(load_metrics(sys.argv[1]), state_dir=sys.argv[2], consent=True,
                  transport=send, clock=lambda: now)
"""


def start(app, script, prelude=""):
    arguments = [app.metrics_file, app.state_dir, str(app.now)]
    command = [sys.executable, "-c", prelude + SCRIPT_START + script, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def bodies_from(process):
    return process.communicate(timeout=5 * PATIENCE_SECONDS)[0].splitlines()


def flip_secret(path):
    with closing(sqlite3.connect(path)) as database:
        (secret,) = database.execute("SELECT secret FROM device").fetchone()
    path.write_bytes(path.read_bytes().replace(secret, bytes([secret[0] ^ 1]) + secret[1:]))


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "overwritten": lambda path: path.write_bytes(b"not a database" * 1000),
    "deleted": lambda path: path.unlink(),
    "secret changed": flip_secret,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_state_sends_nothing_says_why_and_is_not_replaced(tmp_path, damage, caplog):
    app = App(tmp_path, CLEAR_THEME)
    app.run(theme="a")
    DAMAGE[damage](app.state_dir / "state.sqlite3")
    before = {path: path.read_bytes() for path in app.state_dir.iterdir()}
    for _ in range(2):
        app.wait()
        with app.open(strict=False) as client:
            client.record("theme", "b")
            assert (client.pending(), client.privacy_spent()) == ([], None)
    assert app.requests == []
    assert str(app.state_dir) in client.problem
    assert "Nothing is sent" in caplog.text
    assert {path: path.read_bytes() for path in app.state_dir.iterdir()} == before
    with pytest.raises(ClientError):
        app.open()


def test_each_device_has_a_secret_of_its_own(tmp_path):
    secrets = []
    for name in "abcdefgh":
        app = App(tmp_path / name, CLEAR_THEME)
        app.run()
        secrets += app.query("SELECT secret FROM device")[0]
    assert [len(set(column)) > 1 for column in zip(*secrets, strict=True)] == [True] * 32


def test_commits_are_synced_and_deleted_rows_are_overwritten(tmp_path):
    def settings(database):
        names = ("synchronous", "fullfsync", "secure_delete")
        return [database.execute(f"PRAGMA {name}").fetchone()[0] for name in names]

    assert State(str(tmp_path)).run(settings) == [3, 1, 1]


def test_state_from_a_later_version_is_left_alone(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    app.run()
    app.query("PRAGMA user_version = 2")
    with pytest.raises(ClientError, match="format 2"):
        app.open()


def test_a_folder_that_cannot_be_made_sends_nothing(tmp_path):
    app = App(tmp_path, f'{CLEAR_THEME}send = "now"')
    app.state_dir.write_text("a file is in the way")
    with app.open(strict=False) as client:
        client.record("theme", "a")
    assert app.requests == []
    assert "cannot be used" in client.problem


def test_an_open_client_does_not_make_a_new_secret(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    client = app.open(strict=False)
    shutil.rmtree(app.state_dir)
    client.record("theme", "a")
    client.close()
    assert not app.state_dir.exists()


@posix_only
def test_the_state_is_private(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    app.run(theme="a")
    paths = [app.state_dir, *app.state_dir.iterdir()]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize(
    "lock", ["BEGIN EXCLUSIVE", "BEGIN"], ids=["at the start", "at the commit"]
)
def test_a_record_outlasts_a_locked_database(tmp_path, lock):
    app = App(tmp_path, CLEAR_THEME)
    client = app.open(strict=False)
    with closing(sqlite3.connect(app.state_dir / "state.sqlite3")) as other:
        other.execute(lock).execute("SELECT * FROM device").fetchall()
        client.record("theme", "a")
        app.wait()
        assert client.flush(deadline=0.01) == 0
    assert "locked" in client.problem
    app.wait()
    client.flush()
    assert app.sent_values("theme") == ["a", "(none)"]


def test_a_step_that_fails_midway_is_undone_and_sends_nothing(tmp_path, monkeypatch):
    def full_disk(*arguments):
        raise sqlite3.OperationalError("database or disk is full")

    app = App(tmp_path, event("crashed"))
    app.run(crashed=True)
    app.wait()
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "drop_overflow", full_disk)
        app.open(strict=False).close()
    assert (app.requests, app.query("SELECT epsilon FROM accounts")) == ([], [("1",)])
    app.run()
    assert len(app.sent()) == 1


def test_threads_share_one_report(tmp_path):
    app = App(tmp_path, f'{CLEAR_THEME}keep = "sample"')
    client = app.open(strict=False)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: client.record("theme", "a"), range(2000)))
        client.flush()
        assert app.query("SELECT weight FROM kept") == [(2000,)]
        app.wait()
        list(pool.map(lambda _: client.flush(), range(8)))
    assert app.sent_values("theme") == ["a"]


def test_processes_that_start_together_share_one_secret_and_report(tmp_path):
    app = App(tmp_path, event("crashed", 1, 'send = "now"'))
    script = "with open_client() as client: client.record('crashed', True)"
    processes = [start(app, script) for _ in range(4)]
    bodies = {body for process in processes for body in bodies_from(process)}
    app.run(crashed=True)
    assert len(bodies | {request.body for request in app.requests}) == 1
    assert app.query("SELECT count(*) FROM device") == [(1,)]
    assert app.open().privacy_spent().epsilon == 1


@posix_only
def test_forks_neither_hang_nor_count_a_record_twice(tmp_path):
    app = App(tmp_path, f'{CLEAR_THEME}keep = "sample"')
    script = """
client = open_client()
for _ in range(10):
    client.record("theme", "a")
done = threading.Event()
def keep_busy():
    while not done.wait(0.01):
        client.pending()
threading.Thread(target=keep_busy).start()
for _ in range(5):
    client.record("theme", "a")
    if (child := os.fork()) == 0:
        client.record("theme", "b")
        any(client.privacy_spent() for _ in range(30))  # Saves, once the parent lets it.
        os._exit(0)
    os.waitpid(child, 0)
done.set()
"""
    assert bodies_from(start(app, script)) == []
    assert app.query("SELECT weight FROM kept") == [(20,)]


@posix_only
def test_a_kill_at_any_statement_loses_no_charge_and_repeats_no_report(tmp_path):
    app = App(tmp_path, event("crashed"))
    # Each child has a folder of its own, and dies one SQL statement later than the one before.
    script = """
import itertools, sqlite3
connect, first_day, folder = sqlite3.connect, now, sys.argv[2]

def live_two_days():
    global now
    with open_client() as client:
        client.record("crashed", True)
        now = first_day + 86400
        client.flush(60)

def die_at(fatal):
    count = itertools.count()
    def trace(statement):
        if not statement.startswith(("PRAGMA", "SELECT", "--")) and next(count) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA cache_size = 0")  # Changes reach the file before the commit.
        database.set_trace_callback(trace)
        return database
    sqlite3.connect = traced

for fatal in itertools.count():
    sys.argv[2], now = f"{folder}/{fatal}", first_day
    if (child := os.fork()) == 0:
        die_at(fatal)
        live_two_days()
        os._exit(0)
    was_killed = os.waitpid(child, 0)[1]
    now = first_day + 90000
    with open_client() as client:
        os.write(1, b"%d\\n" % client.privacy_spent().epsilon)
        client.flush(60)
    os.write(1, b"end\\n")
    if not was_killed:
        break
"""
    *lives, _ = b" ".join(bodies_from(start(app, script))).split(b"end")
    assert len(lives) > 40
    for life in lives:
        bodies = {word for word in life.split() if word.startswith(b"{")}
        (spent,) = {int(word) for word in life.split() if word.isdigit()}
        assert len(bodies) == spent - 1 <= 1  # The second day is paid for, and not yet over.


def test_the_client_needs_nothing_that_windows_lacks(tmp_path):
    app = App(tmp_path, event("crashed", 1, 'send = "now"'))
    as_on_windows = """
import os, sys, threading, random, sqlite3, urllib.request
for name in ("fcntl", "grp", "pwd", "resource", "termios"):
    sys.modules[name] = None
for name in ("fork", "register_at_fork", "getuid", "fchmod", "fdatasync", "lockf", "O_DIRECTORY",
             "O_NOFOLLOW", "O_CLOEXEC", "O_NONBLOCK", "getrandom", "uname"):
    vars(os).pop(name, None)
def open_no_folder(path, *arguments, open=os.open):
    assert not os.path.isdir(path)
    return open(path, *arguments)
os.open, sys.platform = open_no_folder, "win32"
"""
    script = """
import hushtally.client.http_transport
client = open_client()
client.opt_out()
client.opt_in()
client.record("crashed", True)
client.close(60)
sys.exit(client.problem)
"""
    process = start(app, script, as_on_windows)
    assert (len(bodies_from(process)), process.returncode) == (1, 0)


def test_importing_is_light_and_writes_nothing(tmp_path):
    script = "import sys, json, hushtally.client; print(json.dumps(list(sys.modules)))"
    environment = os.environ | {"HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path)
    assert not {"numpy", "ssl", "logging", "sqlite3", "dataclasses", "hushtally.aggregator"} & set(
        json.loads(output)
    )
    assert list(tmp_path.iterdir()) == []


def test_the_golden_state_opens_and_carries_on(tmp_path):
    app = App(tmp_path, (GOLDEN / "metrics.toml").read_text())
    app.state_dir.mkdir()
    with closing(sqlite3.connect(app.state_dir / "state.sqlite3")) as database:
        database.executescript((GOLDEN / "state-1.sql").read_text())
    app.wait(2)
    client = app.open()
    assert client.flush() == 4
    assert app.sent_values("theme") == ["a", "b"]
    assert app.sent_values("crashed") == ["true", "false"]
    assert client.privacy_spent().by_metric == {"crashed": 60, "theme": 120}
    for value in "ca":
        client.record("theme", value)
        app.wait()
    client.flush()
    assert app.sent_values("theme")[2:] == ["(none)", "a"]
