import logging
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest

from hushtally.client import load_metrics
from hushtally.client.sampling import is_sampled
from hushtally.shared.central_guarantee import period_guarantee, yearly_guarantee
from hushtally.shared.periods import period_start
from hushtally.shared.shuffling import Shuffle, central_epsilon
from hushtally.shared.yearly_cost import metric_cost, most_charges, yearly_cost, yearly_demand
from support.devices import App, event

LONGEST_YEAR = datetime(2040, 1, 1, 12, tzinfo=UTC).timestamp()
MONTHLY, WEEKLY = 'period = "month"\n', 'period = "week"\n'
PERMANENT_EVENT = '[metrics.crashed]\nkind = "boolean"\nepsilon = 1\nkeep = "any"\n'


def spent_in_a_year(app):
    """By a real client that is open on every day."""
    app.now = LONGEST_YEAR
    with app.open() as client:
        for days in [25] * 14 + [15]:
            app.wait(days)
            spent = client.privacy_spent()
    return spent


def test_it_is_what_a_real_client_is_charged(tmp_path):
    app = App(
        tmp_path,
        event("daily", 0.1)
        + event("weekly", 0.5, WEEKLY)
        + event("old", 1, "retired = true")
        + '[metrics.s]\nkind = "string"\nepsilon = 0.1\nmax_values = 3\n'
        + '[metrics.v]\nkind = "vector"\ndimensions = 1\nmax_norm = 1\nepsilon = 1\ndelta = 1e-6\n'
        + MONTHLY,
    )
    assert tuple(map(float, yearly_cost(app.metrics.values()))) == spent_in_a_year(app)[:2]


def test_a_budget_caps_it(tmp_path):
    app = App(tmp_path, event("daily") + '[budget]\nepsilon = 5\nwindow = "month"')
    assert yearly_cost(app.metrics.values()).epsilon == spent_in_a_year(app).epsilon == 60
    assert yearly_demand(app.metrics.values()).epsilon == 366


def test_sampled_devices_reach_it_and_never_pass_it(tmp_path):
    toml = event("a", 3, f"{MONTHLY}sample_rate = 0.11") + event("b", 2, "sample_rate = 0.004")
    toml += event("c", 2, f"{WEEKLY}sample_rate = 0.01")
    metrics = App(tmp_path, toml).metrics
    days = [date(2040, 1, 1) + timedelta(days=offset) for offset in range(366)]
    units = {(m.name, period_start(m.period, day)): day for m in metrics.values() for day in days}
    draws = [
        Counter(n for (n, _), day in units.items() if is_sampled(metrics[n], day, bytes([i]) * 32))
        for i in range(60)
    ]
    for names in ("abc", "bc", "a"):
        spends = [sum(drawn[name] * metrics[name].epsilon for name in names) for drawn in draws]
        bound = yearly_cost(metrics[name] for name in names).epsilon
        assert max(spends) == bound if names == "abc" else max(spends) <= bound
    for name, metric in metrics.items():
        assert max(drawn[name] for drawn in draws) <= most_charges(metric) <= 4


def test_no_metric_is_said_to_cost_more_than_its_whole_file(tmp_path):
    vector = 'kind = "vector"\ndimensions = 1\nmax_norm = 1\nepsilon = 4\ndelta = 1e-6\n'
    rate = f"{MONTHLY}sample_rate = 0.0666\n"
    metrics = App(tmp_path, "[metrics.v]\n" + vector + rate + event("a", 4, rate)).metrics
    assert metric_cost(metrics["v"]).delta == yearly_demand(metrics.values()).delta
    assert [most_charges(metric) for metric in metrics.values()] == [1, 2]


def test_the_central_epsilon_composes_periods_and_adds_unshuffled_metrics(tmp_path):
    shuffled = "".join(event(name, 2, f"{MONTHLY}crowd = 10000") for name in "ab")
    metrics = App(tmp_path, shuffled + event("plain", 0.25, MONTHLY)).metrics
    shuffle = Shuffle(2, 10_000)
    assert period_guarantee(metrics["a"]) == (central_epsilon({shuffle: 1}, 1e-6), 1e-6)
    year = pytest.approx((central_epsilon({shuffle: 24}, 1e-6) + 3, 1e-6))
    assert yearly_guarantee(metrics.values()) == year
    assert period_guarantee(metrics["plain"]) is yearly_guarantee([metrics["plain"]]) is None


def test_sampling_earns_only_fewer_reports(tmp_path):
    metrics = App(tmp_path, event("a", 2, f"{MONTHLY}crowd = 10000\nsample_rate = 0.25")).metrics
    assert period_guarantee(metrics["a"]).epsilon == central_epsilon({Shuffle(2, 10_000): 1}, 1e-6)
    three = central_epsilon({Shuffle(2, 10_000): 3}, 1e-6)
    assert yearly_guarantee(metrics.values()).epsilon == three


def test_an_event_with_permanent_noise_is_logged_once(tmp_path, caplog):
    file = App(tmp_path, PERMANENT_EVENT + event("fine", 1, 'keep = "any"')).metrics_file
    load_metrics(file)
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert ": crashed: " in record.message
    assert "memoize = false" in record.message


@pytest.mark.parametrize(("folder", "is_shown"), [("checkout", True), ("site-packages", False)])
def test_that_warning_reaches_a_developers_terminal_and_not_a_users(tmp_path, folder, is_shown):
    file = App(tmp_path / folder, PERMANENT_EVENT).metrics_file
    program = f"from hushtally.client import load_metrics; load_metrics({str(file)!r})"
    done = subprocess.run([sys.executable, "-Werror", "-c", program], capture_output=True)
    assert (done.returncode, b"memoize = false" in done.stderr) == (0, is_shown)
