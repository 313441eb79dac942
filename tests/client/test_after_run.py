"""`send = "after_run"`: the report covers the period's first run, and leaves as that run ends."""

import gc
import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from hushtally.client import Response
from support.devices import CLEAR_CRASHED, CLEAR_THEME, MONDAY_NOON, App, event, metric_of

AFTER_RUN = 'send = "after_run"\n'
THEME = f'{CLEAR_THEME}keep = "last"\nperiod = "week"\n{AFTER_RUN}'
PROGRAM = """
import os, sys
from hushtally.client import Client, Response, load_metrics

def post(request):
    print(request.body.decode(), flush=True)
    return Response(200)

client = Client(load_metrics(sys.argv[1]), state_dir=sys.argv[2], consent=True, transport=post,
                clock=lambda: {now})
client.record("theme", "a")
"""


@contextmanager
def process(app, ending):
    command = [sys.executable, "-c", PROGRAM.format(now=MONDAY_NOON) + ending]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, app.metrics_file, app.state_dir], **pipes) as running:
        yield running


def test_a_device_that_runs_once_is_counted_and_later_runs_add_nothing(tmp_path):
    app = App(tmp_path, THEME + CLEAR_CRASHED + AFTER_RUN)
    with app.open() as client:
        client.record("theme", "a")
        assert client.flush() == 0
        client.record("theme", "b")
        assert "first run, and sent as that run ends" in " ".join(client.describe().split())
    assert (app.sent_values("theme"), app.sent_values("crashed")) == (["b"], ["false"])
    app.run(theme="c", crashed=True)
    assert len(app.sent()) == 2
    app.wait(7)
    app.run(crashed=True)
    assert app.sent_values("theme") == ["b", "(none)"]
    assert app.sent_values("crashed") == ["false", "true"]
    assert not list(app.state_dir.glob("*.lock"))


def test_requests_and_charges_are_the_same_whatever_was_recorded(tmp_path):
    metrics = event("crashed", 1, f'keep = "any"\n{AFTER_RUN}') + THEME
    metrics += event("slow", 1, f'keep = "sample"\nsample_rate = 0.5\n{AFTER_RUN}')
    first = App(tmp_path / "first", event("only_for_a_secret"))
    first.run()

    def observe(name, record):
        app, seen = App(tmp_path / name, metrics), []
        app.state_dir.mkdir()
        for file in first.state_dir.iterdir():
            (app.state_dir / file.name).write_bytes(file.read_bytes())

        def answer(request):
            (report,) = json.loads(request.body)["reports"]
            seen.append((day, step, metric_of(request), report["period"], len(request.body)))
            return Response(200)

        app.answer = answer
        for day in range(6):
            client = app.open()
            record(client, day)
            step = "flush"
            client.flush()
            if day % 2:  # Open over midnight, and overtaken by a short run.
                app.wait()
                record(client, day)
                step = "other run"
                app.run()
            seen.append((day, "spent", str(client.privacy_spent())))
            step = "close"
            client.close()
            app.wait()
        return sorted(seen)

    def busy(client, day):
        for name, value in (("theme", "abc"[day % 3]), ("crashed", True), ("slow", day % 2)):
            client.record(name, value)

    quiet = observe("quiet", lambda client, day: None)
    assert sum(each[2] == "crashed" for each in quiet) == 9
    assert observe("busy", busy) == quiet


def test_a_run_beside_the_first_neither_adds_to_its_report_nor_cuts_it_short(tmp_path):
    app = App(tmp_path, THEME)
    with app.open() as first:
        app.run(theme="b")
        assert app.sent() == []
        first.record("theme", "a")
        app.run(theme="c")
    assert app.sent_values("theme") == ["a"]


def test_a_long_run_reports_each_period_as_it_ends_and_the_last_at_its_own_end(tmp_path):
    app = App(tmp_path, THEME)
    with app.open() as client:
        for value in "abc":
            app.wait(7 * (value != "a"))
            client.record("theme", value)
            client.flush()
        assert app.sent_values("theme") == ["a", "b"]
    assert app.sent_values("theme") == ["a", "b", "c"]


def test_a_client_that_is_dropped_ends_its_run(tmp_path):
    app = App(tmp_path, THEME)
    app.open().record("theme", "a")
    gc.collect()
    assert app.query("SELECT status FROM periods") == [("closed",)]
    app.wait(0.1)
    app.run(theme="b")
    assert set(app.sent_values("theme")) == {"a"}


@pytest.mark.parametrize(
    "ending",
    [
        "client.record('theme', 'e')",
        "client.record('theme', 'e'); raise RuntimeError",
        # A child's end is not the run's.
        "if not os.fork(): sys.exit()\nos.wait(); client.record('theme', 'e')",
        # A daemon's is.
        "parent = os.getpid()\nif os.fork(): os._exit(0)\n"
        "while os.getppid() == parent: os.sched_yield()\nclient.record('theme', 'e')",
    ],
)
def test_the_report_leaves_at_exit_without_close(tmp_path, ending):
    app = App(tmp_path, THEME)
    with process(app, ending) as running:
        (body,) = running.communicate(timeout=60)[0].splitlines()
    app.requests.append(SimpleNamespace(body=body))
    assert app.sent_values("theme") == ["e"]


def test_the_next_run_sends_what_a_killed_run_had_kept(tmp_path):
    app = App(tmp_path, THEME)
    with process(app, "print(flush=True); input()") as running:
        running.stdout.readline()
        app.run(theme="b")
        assert app.sent() == []
        running.send_signal(signal.SIGKILL)
    app.run(theme="c")
    assert app.sent_values("theme") == ["a"]
    assert not list(app.state_dir.glob("*.lock"))


def test_an_update_within_a_period_counts_and_charges_the_device_once(tmp_path):
    app = App(tmp_path, event("m", 1, AFTER_RUN))
    app.run()
    app.declare(event("m", 2, AFTER_RUN))
    with app.open() as client:
        assert client.privacy_spent().epsilon == 1
    app.wait()
    app.run()
    assert [report.period for report in app.sent()] == ["2030-01-07", "2030-01-08"]


def test_after_an_opt_out_the_first_run_with_consent_is_covered(tmp_path):
    app = App(tmp_path, THEME)
    with app.open() as client:
        client.record("theme", "a")
        client.opt_out()
    assert app.sent() == []
    with app.open() as client:
        client.opt_in()
        client.record("theme", "b")
    assert app.sent_values("theme") == ["b"]
