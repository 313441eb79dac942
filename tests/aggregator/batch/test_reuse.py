"""Whatever a run reuses, its output is that of a run from nothing."""

import shutil
from datetime import UTC, date, datetime, time, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from hushtally.aggregator import load_metrics
from hushtally.aggregator.analysis import results
from hushtally.aggregator.batch import blocks
from hushtally.aggregator.commands import run
from hushtally.aggregator.io.locations import locate
from hushtally.simulations.bulk import encode_to_store

FIRST = date(2025, 12, 20)
OPTIONS = ("--by", "os", "--min-group", 300, "--roll-up", "week")
# A number is the quickest kind to decode.
METRICS = """
[segments.os]
values = ["android", "ios"]

[metrics.m]
kind = "number"
low = 0
high = {high}
epsilon = 4.0
"""


class Days:
    """A job whose clock the test sets."""

    def __init__(self, job, monkeypatch, seed=0):
        self.job, self.rng, self.today = job, np.random.default_rng(seed), 0
        clock = SimpleNamespace(now=lambda _: datetime.combine(self.day(self.today), time(), UTC))
        monkeypatch.setattr(run, "datetime", clock)
        self.declare(high=1)

    def day(self, number):
        return FIRST + timedelta(int(number))

    def declare(self, high):
        self.job.metrics_file.write_text(METRICS.format(high=high))
        self.metric = load_metrics(self.job.metrics_file)["m"]

    def add(self, period, reports, os="ios", share=0.5):
        counts = self.rng.multinomial(reports, [1 - share, share])
        values = [self.metric.mechanism.domain.normalize(value) for value in (0, 1)]
        place = (locate(self.job.store), str(self.day(period)))
        more = {"segments": {"os": os}, "received": str(self.day(self.today))}
        encode_to_store(self.metric, values, counts, *place, self.rng, **more)

    def output(self):
        notices = self.job.run(*OPTIONS)["notices"]
        files = (file for file in self.job.out.glob("*.*") if file.name != "summary.json")
        return {"notices": notices} | {file.name: file.read_bytes() for file in files}

    def check(self):
        """The job goes on from what it had, and not from the run that it is checked against."""
        reused, out = self.output(), self.job.out
        self.job.out = out.with_name("fresh")
        shutil.copytree(out / "_state", self.job.out / "_state", ignore=lambda *_: ["results"])
        fresh = self.output()
        shutil.rmtree(self.job.out)
        self.job.out = out
        differing = [name for name in reused | fresh if reused.get(name) != fresh.get(name)]
        assert not differing, f"on day {self.today}"


def live(days, runs, check_every=1):
    """With gaps, weekly patterns, steps, late reports, growing groups and a new version."""
    rng = days.rng
    for number in range(1, runs + 1):
        for _ in range(rng.choice([1, 1, 2, 3])):
            days.today += int(rng.choice([1] * 11 + [20]))
            for age in {1, *rng.choice([0, 2, 2, 3, 7, 8, 25], rng.integers(3))}:
                period = days.today - age
                share = 0.2 + 0.3 * (period % 7 == 0) + 0.3 * (period % 11 > 5)
                days.add(period, rng.integers(100, 600), rng.choice(["android", "ios"]), share)
        if number == runs // 2:
            days.declare(high=2)
        days.output() if number % check_every else days.check()


def test_random_days_give_the_output_of_a_fresh_run(job, monkeypatch):
    live(Days(job, monkeypatch, seed=1), runs=8, check_every=4)
    assert job.rows("changes")
    assert job.rows("series", corrected=True)


@pytest.mark.usefixtures("plain_page")
def test_a_group_that_grows_large_is_compared_at_equal_age(job, monkeypatch):
    days = Days(job, monkeypatch)
    for today, period, reports, os in [
        *((1, 0, 1000, "ios"), (1, 0, 250, "android"), (5, 0, 10, "ios")),
        *((6, 1, 5000, "android"), (7, 0, 10, "ios"), (7, 0, 100, "android")),
    ]:
        days.today = today
        days.add(period, reports, os, share=0.9 * period)
        days.output()
    days.check()


@pytest.mark.usefixtures("plain_page")
def test_a_later_period_or_a_higher_limit_withdraws_a_warning_of_max_values(job, monkeypatch):
    days, values = Days(job, monkeypatch), list("abcdefgh")
    keys = f'kind = "category"\nvalues = {values}\nmax_values = 2'
    job.metrics_file.write_text(METRICS.replace('kind = "number"\nlow = 0\nhigh = {high}', keys))
    metric, counts = load_metrics(job.metrics_file)["m"], np.array([500] * 8 + [16_000])
    for period, os in enumerate(["android", "ios", "ios", "android"]):
        if period == 3:
            days.output()
            assert "max_values" in job.rows("overview", segment_os="android")[0]["warning_codes"]
        place = (locate(job.store), str(days.day(period)))
        encode_to_store(metric, [*values, "(none)"], counts, *place, days.rng, segments={"os": os})
    days.check()
    job.metrics_file.write_text(job.metrics_file.read_text().replace("values = 2", "values = 9"))
    days.check()


@pytest.mark.usefixtures("plain_page")
def test_late_reports_decode_each_period_once(job, monkeypatch):
    days, decode, decoded = Days(job, monkeypatch), results.decode, []
    monkeypatch.setattr(results, "decode", lambda *a, **k: decoded.append(a) or decode(*a, **k))
    for days.today in range(1, 5):
        decoded.clear()
        for period in range(days.today):
            days.add(period, 100)
        job.run()
    assert len(decoded) == 4


@pytest.mark.usefixtures("plain_page")
def test_blocks_may_be_damaged_or_too_large_to_keep(job, monkeypatch):
    for day in ("2025-03-03", "2025-03-04", "2025-03-05"):
        job.add(day=day)
    job.run()
    before = job.read("estimates.csv")
    for most_rows in (100, 15):
        monkeypatch.setattr(blocks, "_MAX_ROWS", most_rows)
        for file in (job.out / "_state" / "results").glob("_*/*"):
            file.write_bytes(file.read_bytes()[:-1] + b"?")
        (job.out / "estimates.csv").unlink()
        job.run()
        assert job.read("estimates.csv") == before
