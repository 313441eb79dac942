"""What the app and its user can see of the client's work."""

import re

import pytest

from hushtally.client import Encoder, Response, Status, load_metrics
from hushtally.client.answers import answer_in_words
from support.devices import CLEAR_THEME, App, event
from support.metrics import define_metric
from support.reference import ROOT


def test_a_healthy_client_has_no_problems(tmp_path):
    app = App(tmp_path, event("a"))
    for _ in range(3):
        app.wait()
        with app.open() as client:
            client.record("a", True)
    assert (client.status(), client.problem) == (Status(0, {}, (), {}), None)


def test_a_backlog_shows_until_it_clears(tmp_path):
    app = App(tmp_path, event("a"))
    seen = []
    for _ in range(4):
        app.wait()
        client = app.open()
        client.flush(0)
        seen.append((client.status().waiting, *client.status().problems))
    assert seen == [(0,), (1,), (2, "backlog"), (3, "backlog")]
    assert "holds 3" in client.problem
    client.flush()
    assert client.status().problems == {}


@pytest.mark.parametrize(
    ("answer", "days", "dropped"),
    [(422, 1, {"refused": 1}), (410, 1, {"retired": 1}), (200, 40, {"expired": 1})],
)
def test_dropped_reports_are_counted_across_runs(tmp_path, answer, days, dropped):
    app = App(tmp_path, event("a"))
    app.answer = lambda request: Response(answer)
    app.run()
    app.wait(days)
    app.open(strict=False).close()
    status = app.open().status()
    assert (status.dropped, list(status.problems)) == (dropped, ["dropped"])
    app.wait(7)
    assert app.open().status().problems == {}


def test_a_spent_budget_shows_and_does_not_raise(tmp_path):
    app = App(tmp_path, '[budget]\nepsilon = 3\nwindow = "week"\n' + event("a") + event("b"))
    app.run()
    app.wait()
    client = app.open()
    assert "budget is spent" in client.problem
    assert (client.status().over_budget, list(client.status().problems)) == (("b",), ["budget"])
    app.wait(6)
    assert app.open().status().over_budget == ()


def test_other_problems_have_categories_too(tmp_path):
    app = App(tmp_path, event("a", 1, 'send = "now"'))
    app.answer = lambda request: Response(503)
    client = app.open(strict=False)
    client.record("b", True)
    client.record("a", True)
    client.flush()
    (app.state_dir / "state.sqlite3").unlink()
    assert set(client.status().problems) == {"usage", "upload", "state"}


def test_describe_shows_the_noisy_answers_that_will_be_sent(tmp_path):
    values = [f"v{number}" for number in range(8)]
    app = App(
        tmp_path,
        f'[segments.os]\nvalues = ["linux"]\n{CLEAR_THEME}description = "Your theme"\n'
        f'[metrics.noisy]\nkind = "category"\nvalues = {values}\nepsilon = 0.01\n'
        'mechanism = "direct"\nmemoize = false',
    )
    client = app.open(segments={"os": "linux"})
    for _ in range(20):
        client.record("noisy", "v0")
        app.wait()
        client.flush(0)
    client.record("theme", "c")
    text = client.describe()
    client.flush()
    for words in ("is on", "theme: Your theme", "os: linux", "Epsilon 0.01 (51%)", "01-27: c"):
        assert words in text
    shown = re.findall(r"noisy, 2030-\d\d-\d\d: (.*)", text)
    words = {"(none)": "no value", "(other)": "something else"}
    assert shown == [words.get(value, value) for value in app.sent_values("noisy")]
    assert len(shown) == 20


@pytest.mark.parametrize(
    ("keys", "value", "words"),
    [
        ({"kind": "histogram", "edges": [0, 5, 9, 20], "unit": "ms"}, 6, "5 to under 9 ms"),
        ({"kind": "histogram", "edges": [0, 5, 9, 20]}, 50, "at least 9"),
        ({"kind": "number", "low": 10, "high": 20}, 20, "about 20"),
        ({"kind": "number", "low": 10, "high": 20}, None, "no value"),
        ({"kind": "boolean"}, True, "true"),
    ],
)
def test_an_answer_without_noise_reads_as_its_value(keys, value, words):
    metric = define_metric("m", epsilon=20, **keys)
    assert answer_in_words(metric, Encoder(metric, bytes(32)).encode(value)) == words


def test_every_mechanisms_answers_have_words():
    for metric in load_metrics(ROOT / "tests/golden/format-1/metrics.toml").values():
        for device in range(30):
            report = Encoder(metric, bytes([device]) * 32).encode(1)
            assert 0 < len(answer_in_words(metric, report)) < 500
