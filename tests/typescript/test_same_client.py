"""Both clients send, drop and spend the same through random histories of one device."""

import itertools
import random

import pytest

from hushtally.client import Response
from support.devices import CLEAR_CRASHED, CLEAR_THEME, App, event, memory_folder
from support.typescript import ask, bundled, descriptors

HISTORIES, STEPS = 8, 40
# At epsilon 20, the secret and the value all but fix a report's bits.
COMMON = f"""
[segments.build]
pattern = '\\d'
{CLEAR_CRASHED}keep = "any"
priority = 5
{event("now", 20, 'send = "now"')}
[metrics.runs]
kind = "histogram"
edges = [0, 1, 2, 3, 4, 5]
epsilon = 20
memoize = false
keep = "sum"
period = "week"
default = 0
[metrics.peak]
kind = "number"
low = 0
high = 4
epsilon = 20
memoize = false
keep = "max"
[metrics.items]
kind = "set"
max_items = 2
epsilon = 20
memoize = true
lifetime_epsilon = 20
max_values = 4
period = "month"
"""
BUDGET = '[budget]\nepsilon = 700\nwindow = "week"\n'


def version(epsilon, more):
    return f"""{more}{COMMON}
{event("first_run", epsilon, 'send = "after_run"')}keep = "last"
{event("moved", epsilon, 'send = "after_run"' if epsilon == 20 else "")}
{event("drawn", epsilon, "sample_rate = 0.6")}
{event("changed", epsilon, 'period = "week"')}
{CLEAR_THEME}keep = "last"\nmax_values = 3\nlifetime_epsilon = {epsilon + 1}\nsample_rate = 0.8
"""


VALUES = {
    **dict.fromkeys(("crashed", "now", "first_run", "drawn", "changed"), (True, False, None)),
    **dict.fromkeys(("runs", "peak"), (1, 1, 2.5, -1, None)),
    "items": ("a", ["b", "c"], ["d", "e", "f"], [], None),
    "theme": (*"abcde", None),
}


def history(generator):
    def opening():
        options = {
            "consent": generator.choices([True, "stored", False], [12, 1, 1])[0],
            "paused": generator.random() < 0.05,
            "segments": {"build": generator.choice("12x")},
        }
        return ["open", generator.choices([0, 1], [3, 1])[0], options]

    def records():
        names = generator.choices(list(VALUES), k=4)
        return [["record", name, generator.choice(VALUES[name])] for name in names]

    moves = {
        lambda: [*records(), ["flush"]]: 5,
        lambda: [["wait", generator.choice([1, 1, 1, 2, 6])], ["flush"]]: 4,
        lambda: [*records(), ["close"], ["wait", generator.choice([0, 1, 1, 3])], opening()]: 5,
        lambda: [["wait", generator.choice([-20, -3, -1, 12, 40])], ["flush"]]: 1,
        lambda: [["answer", generator.choice([204] * 6 + [409, 410, 422, 503])]]: 1,
        lambda: [["opt_out"], ["wait", generator.choice([0, 2])], ["opt_in"]]: 0.5,
    }
    chosen = generator.choices(list(moves), list(moves.values()), k=STEPS)
    return [opening(), *itertools.chain(*(move() for move in chosen)), ["close"]]


def in_python(app, files, steps):
    """What can be seen after each flush and close."""
    status, client = 204, None
    app.answer = lambda request: Response(status)
    for name, *arguments in steps:
        if name == "open":
            app.metrics = files[arguments[0]]
            client = app.open(strict=False, **arguments[1])
        elif name == "wait":
            app.wait(*arguments)
        elif name == "answer":
            (status,) = arguments
        else:
            getattr(client, name)(*arguments)
        if name in ("flush", "close"):
            sent = [
                [r.metric, r.fingerprint, r.period, r.cohort, r.bits.hex(), dict(r.segments)]
                for r in (app.sent() if status == 204 else [])
            ]
            app.requests.clear()
            seen = {"sent": sorted(sent, key=lambda report: " ".join(report[:3]))}
            if name == "flush":
                now = client.status()
                seen |= {"waiting": now.waiting, "dropped": now.dropped}
                seen |= {"over": list(now.over_budget), "spent": client.privacy_spent().epsilon}
            yield seen


@pytest.fixture
def folder():
    with memory_folder() as path:
        yield path


@pytest.mark.slow
def test_random_histories_come_out_the_same(folder, monkeypatch):
    monkeypatch.setattr("os.urandom", random.Random(0).randbytes)
    requests, expected = [], []
    for seed in range(HISTORIES):
        app, files = App(folder / str(seed), CLEAR_THEME), []
        for epsilon in (20, 19.5):
            app.declare(version(epsilon, BUDGET if seed % 2 else ""))
            files.append(app.metrics)
        steps, start = history(random.Random(seed)), app.now
        expected.append(list(in_python(app, files, steps)))
        ((secret,),) = app.query("SELECT secret FROM device")
        setting = {"now": start, "secret": secret.hex(), "stateDir": str(app.state_dir / "node")}
        requests.append(setting | {"files": list(map(descriptors, files)), "steps": steps})
    answers = ask(bundled("history", folder), requests)
    for seed, (ours, theirs) in enumerate(zip(answers, expected, strict=True)):
        for number, (seen, wanted) in enumerate(zip(ours, theirs, strict=True)):
            assert seen == wanted, (seed, number)
    assert sum(len(seen["sent"]) for each in expected for seen in each) > 50 * HISTORIES
