"""The ledger and the side channels, through seeded random histories of one device.

They mix versions, period lengths, overlapping and killed clients, consent, the clock and rollbacks.
"""

import json
import random
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from datetime import date

import pytest

from hushtally.client import Request
from hushtally.shared.periods import period_start
from support.devices import PATIENCE_SECONDS, App, event, memory_folder
from support.release import released_imports

HISTORIES, STEPS = 4, 40
NAMES = ("edited", "sampled", "moved", "last")
WEEKLY_BUDGET = 30

RELEASED_APP = f"""
import json
import hushtally.client
from hushtally.client import Client, Response, load_metrics

assert not hasattr(hushtally.client, "Status"), "this is not the release"
for line in sys.stdin:
    file, folder, now, values = json.loads(line)
    sent = []
    client = Client(
        load_metrics(file), state_dir=folder, consent=True, strict=True, clock=lambda: now,
        transport=lambda request: sent.append(request.body.decode()) or Response(200),
    )
    for name, value in values.items():
        client.record(name, value)
    client.close({PATIENCE_SECONDS})
    print(json.dumps(sent), flush=True)
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Runs the app once with the first release of the library."""
    imports = released_imports(tmp_path_factory.mktemp("release") / "source", "client")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", imports + RELEASED_APP], **pipes) as process:

        def run(app, values):
            order = [str(app.metrics_file), str(app.state_dir), app.now, values]
            print(json.dumps(order), file=process.stdin, flush=True)
            bodies = json.loads(process.stdout.readline())
            app.requests += [Request("", {}, body.encode(), 0) for body in bodies]

        yield run


def random_file(generator, is_for_release):
    def choose(*keys, later=()):
        return generator.choice(keys if is_for_release else keys + later)

    def version(name, *keys):
        return event(name, choose(1, 1, 2, 3), "\n".join(keys))

    length = choose("", 'period = "week"')
    return (
        f'[budget]\nepsilon = {WEEKLY_BUDGET}\nwindow = "week"\n'
        + version("edited", length, choose("", 'keep = "any"'), "priority = 1")
        + version("sampled", choose("", later=("sample_rate = 0.6",) * 3), "priority = 1")
        + version("moved", choose("", "", 'send = "now"', later=('send = "after_run"',)))
        + event("last", 1, "priority = -1")
    )


def live(app, release, seed, recorded):
    """Each report but for its bits, and each state of the ledger, with the step that showed it."""
    generator, clients, seen, epsilons = random.Random(seed), [], [], {}
    files = [random_file(generator, is_for_release=number < 2) for number in range(5)]

    def declare(toml):
        app.declare(toml)
        epsilons.update({metric.fingerprint: metric.epsilon for metric in app.metrics.values()})

    def values():
        # A `now` report shows that something was recorded, so only its value may differ.
        return {name: recorded() for name in NAMES if name == "moved" or recorded()}

    with ExitStack() as at_end:
        for step in range(STEPS):
            moves = {"open": 7, "flush": 3, "close": 4, "kill": 1, "wait": 4, "jump": 0.5}
            moves |= {"opt out": 0.7, "roll back": 2}
            (move,) = generator.choices(list(moves), list(moves.values())) if clients else ["open"]
            if move == "open":
                declare(generator.choice(files))
                clients.append(at_end.enter_context(app.open()))
                for name, value in values().items():
                    clients[-1].record(name, value)
                seen.append((step, clients[-1].privacy_spent()))
            elif move == "roll back":
                declare(generator.choice(files[:2]))
                release(app, values())
            elif move in ("wait", "jump"):
                app.wait(generator.choice([1, 1, 2] if move == "wait" else [-9, -1, 9, 40]))
            elif move == "flush":
                generator.choice(clients).flush()
            elif move == "opt out":
                clients[0].opt_out()
                clients[-1].opt_in()
                clients[0].opt_in()
            else:
                client = clients.pop(generator.randrange(len(clients)))
                if move == "close":
                    client.close()
            seen.append((step, sorted(report[:3] for report in app.sent())))
            assert_paid_for(app, epsilons)
    return seen


def assert_paid_for(app, epsilons):
    sent = [(report.fingerprint, report.period) for report in app.sent()]
    assert len(set(sent)) == len(sent)
    by_version, by_week = Counter(), Counter()
    for fingerprint, period in sent:
        by_version[fingerprint] += epsilons[fingerprint]
        by_week[period_start("week", date.fromisoformat(period))] += epsilons[fingerprint]
    assert max(by_week.values(), default=0) <= WEEKLY_BUDGET
    for (fingerprint,) in app.query(
        "SELECT fingerprint FROM periods WHERE status IN ('open', 'withdrawn')"
    ):
        by_version[fingerprint] += epsilons[fingerprint]  # It may yet be sent.
    assert by_version <= Counter(dict(app.query("SELECT fingerprint, 0 + epsilon FROM accounts")))


@pytest.mark.slow
def test_all_that_leaves_is_paid_for_and_only_its_bits_depend_on_values(release, monkeypatch):
    cancelled = reports = 0
    for seed in range(HISTORIES):
        seen = []
        coin = random.Random(seed)
        for recorded in (lambda: False, lambda coin=coin: coin.random() < 0.8):
            monkeypatch.setattr("os.urandom", random.Random(seed).randbytes)  # The same secret.
            with memory_folder() as folder:
                app = App(folder, event("last"))
                seen.append(live(app, release, seed, recorded))
                cancelled += len(app.query("SELECT 1 FROM periods WHERE status = 'cancelled'"))
                reports += len(app.sent())
        assert seen[0] == seen[1], seed
    assert min(cancelled, reports) > 10 * HISTORIES
