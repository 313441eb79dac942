"""The series and its changes, despite late reports and changing versions."""

import json
import shutil
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
import tomlkit

from hushtally.aggregator import analyze, compare, load_metrics
from hushtally.aggregator.analysis.timeline import Cut
from hushtally.aggregator.io.locations import locate
from hushtally.simulations.trials.trends import (
    MONDAY,
    SimulatedJob,
    Visits,
    late_reports,
    mixed_visits,
    python_versions,
    row_of,
    store_arrivals,
    updating_devices,
)
from support.commands import hushtally
from support.job import Job
from support.metrics import define_metric

FEATURE = {"kind": "boolean", "epsilon": 2.0}


def day(number):
    return MONDAY + timedelta(number)


def declare(job, keys):
    job.metrics_file.write_text(tomlkit.dumps({"metrics": {"m": keys}}))
    return load_metrics(job.metrics_file)["m"]


def simulated(days, period="day", step=(date.max, 0), visits=None):
    rng, metric = np.random.default_rng(2), define_metric("m", period=period, **FEATURE)
    return SimulatedJob(list(late_reports(metric, visits or mixed_visits(days, rng), rng, step)))


def results(series):
    return [series.results(start)[0] for start in series.timeline.young_windows()]


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    """A simulated of 18 days, with a step in its last two. The last day came in its own run."""
    job, rng = Job(tmp_path_factory.mktemp("late")), np.random.default_rng(1)
    metric = declare(job, FEATURE)
    arrivals = list(late_reports(metric, mixed_visits(19, rng), rng, (day(16), 0.06)))
    for is_last in (False, True):
        store_arrivals([a for a in arrivals if (a.day == day(18)) == is_last], locate(job.store))
        job.run("--roll-up", "week")
    return job


def test_the_job_draws_no_trend_and_finds_a_step(late):
    raw, series = (late.rows(name, span="day", value="true") for name in ("estimates", "series"))
    assert raw[15]["share"] - raw[0]["share"] > 0.05
    assert all(abs(row["share"] - series[0]["share"]) < 0.03 for row in series[:16])
    assert [row["corrected"] for row in series] == [False] + [True] * 17
    assert set(series[0]) - set(raw[0]) == {
        "partial",
        "quantity",
        "complete",
        "corrected",
        "suspect",
    }
    assert set(raw[0]) - set(series[0]) == {"fingerprint"}
    (change,) = late.rows("changes", span="day", value="true")
    assert (change["period"], change["change"]) == (day(16), pytest.approx(0.06, abs=0.025))
    overview = late.rows("overview", span="day")
    assert [overview[n]["complete"] for n in (0, -1)] == pytest.approx([0.94, 0.41], abs=0.03)
    assert "incomplete" in overview[-1]["warning_codes"]
    weeks = late.rows("overview", span="week")
    assert (weeks[-1]["periods"], weeks[-1]["complete"]) == (4, pytest.approx(0.33, abs=0.04))
    assert not late.rows("changes", span="week", period=day(7))


def test_runs_add_up_to_a_fresh_one_and_then_rest(late, tmp_path):
    assert not late.run("--roll-up", "week")["published"]
    fresh = Job(tmp_path, store=late.store)
    shutil.copy(late.metrics_file, fresh.metrics_file)
    fresh.run("--roll-up", "week")
    for name in ("series", "changes", "overview"):
        assert fresh.read(f"{name}.csv") == late.read(f"{name}.csv")


def test_analyze_and_compare_take_periods_at_equal_age(late):
    analysis = analyze(late.store, late.metrics_file, "m")
    published = [row["share"] for row in late.rows("series", span="day")]
    assert analysis.series["share"].to_pylist() == pytest.approx(published)
    apart = [
        analyze(late.store, late.metrics_file, "m", since=day(n), until=day(n)) for n in (1, 15)
    ]
    versions = [result.estimates for result in analysis]
    for a, b in (
        [analysis.select(day(n)) for n in (1, 15)],
        [each.select() for each in apart],
        versions[15::-14],
    ):
        for comparison in (compare(a, b), compare(a.combine("true"), b.combine("true"))):
            assert "equal age" in comparison.warnings[-1]
            assert np.abs(comparison.to_arrow()["change"]).max() < 0.03
    assert any(
        compare(analysis.select(day(2)), analysis.select(day(16)))
        .to_arrow()["significant"]
        .to_pylist()
    )


@pytest.mark.parametrize(
    ("first", "second", "change"),
    [((1, 1), (15, 15), 0), ((2, 8), (9, 15), 0), ((13, 15), (0, 9), 0), ((0, 9), (16, 17), 0.06)],
)
def test_the_compare_command_takes_periods_at_equal_age(late, tmp_path, first, second, change):
    groups = [f"{day(start)}..{day(end)}" for start, end in (first, second)]
    more = ["--metric", "m", "--by", "period", "--groups", *groups, "--out", tmp_path / "c.json"]
    hushtally("compare", late.store, "--metrics", late.metrics_file, *more)
    document = json.loads((tmp_path / "c.json").read_text())
    (row,) = (row for row in document["rows"] if row["value"] == "true")
    assert (row["change"], row["significant"]) == (pytest.approx(change, abs=0.025), bool(change))


@pytest.mark.parametrize(("period", "today"), [("day", 44), ("week", 50), ("month", 86)])
def test_young_periods_hold_their_final_share(period, today):
    source = simulated(today + 31, period)
    young, final = results(source.series(day(today))), source.series(day(today + 31))
    assert sum(bool(each.changes) for each in young) <= len(young) / 10
    start = max(source.series(day(today)).timeline.periods)
    row, truth = row_of(young[-1], "true"), row_of(final.pooled(Cut(start))[()], "true")
    assert row["low"] < truth["share"] < row["high"]
    arrived = young[-1].estimates.reports / source.reports(start)
    assert (young[-1].compared, young[-1].complete) == (True, pytest.approx(arrived, abs=0.03))


@pytest.mark.slow
def test_quiet_weekends_and_an_outage_are_no_change():
    rng = np.random.default_rng(3)
    devices, days, usage = mixed_visits(40, rng, 2)
    kept = (days % 7 != 5) & ((days % 7 != 6) | (rng.random(len(days)) < 0.3)) & (days != 30)
    source = simulated(40, visits=Visits(devices[kept], days[kept], usage))
    found = []
    for today in (27, 28, 30, 31, 32, 33):
        series = source.series(day(today))
        found += [series.results(start)[0] for start in series.timeline.young_windows()[-3:]]
    assert sum(each.compared for each in found) > 14
    assert sum(bool(each.changes) for each in found) <= 2


def test_a_weekly_pattern_is_news_once(tmp_path):
    job = Job(tmp_path)
    for number in range(23):
        shares = (
            (0.3, 0.6, 0.1)
            if number == 19
            else (0.5, 0.4, 0.1)
            if number % 7 == 5
            else (0.6, 0.3, 0.1)
        )
        job.add(20_000, str(day(number)), shares=shares, received=str(day(number + 1)))
    job.run()
    assert {row["period"] for row in job.rows("changes", value="dark")} == {day(5), day(6), day(19)}
    assert {(row["complete"], row["corrected"]) for row in job.rows("series")} == {(1, False)}


def test_a_step_that_a_weekly_pattern_hides_is_found(tmp_path):
    job = Job(tmp_path)
    for number in range(23):
        dark = 0.4 - 0.1 * (number % 7 == 5) + 0.1 * (number >= 19)
        shares = (0.9 - dark, dark, 0.1)
        job.add(50_000, str(day(number)), shares=shares, received=str(day(number + 1)))
    job.run("--alpha", 0.001)
    found = {row["period"]: row["change"] for row in job.rows("changes", value="dark")}
    assert min(period for period in found if period > day(6)) == day(19)
    assert found[day(19)] == pytest.approx(0.1, abs=0.02)


def test_the_first_hours_of_a_day_are_not_compared(tmp_path):
    job, today = Job(tmp_path), datetime.now(UTC).date()
    for ago in range(9, 0, -1):
        period, received = (str(today - timedelta(n)) for n in (ago, ago - 1))
        job.add(4000, period, shares=(0.2, 0.7, 0.1), received=received, os="ios")
        if ago > 1:
            job.add(12_000, period, received=received, os="android")
    job.run("--by", "os")
    newest = job.rows("series", period=today - timedelta(1), segment_os=None)[0]
    assert (newest["complete"], newest["corrected"]) == (pytest.approx(0.25), False)
    assert not job.rows("changes", period=today - timedelta(1))


@pytest.mark.parametrize("add", [Job.add, Job.add_foreign])
def test_history_that_is_stored_at_once_is_compared_as_it_is(tmp_path, add):
    job, today = Job(tmp_path), datetime.now(UTC).date()
    for ago in (100, 99, 2, 1, 0):
        shares = (0.6, 0.3, 0.1) if ago in (100, 2) else (0.4, 0.5, 0.1)
        add(job, 10_000, str(today - timedelta(ago)), shares=shares)
    job.run("--add", "all")
    assert [(today - row["period"]).days for row in job.rows("changes", value="dark")] == [99, 1]
    assert [row["complete"] for row in job.rows("overview")] == [1, 1, None, None, None]
    assert [row["share"] for row in job.rows("series")] == [
        r["share"] for r in job.rows("estimates")
    ]


def test_three_versions_are_one_line(tmp_path):
    job, versions = Job(tmp_path), []
    job.store.mkdir()
    for keys in python_versions():
        versions.append(declare(job, keys))
        job.run()
    arrivals = updating_devices(versions, 13, 60_000, np.random.default_rng(1))
    store_arrivals(list(arrivals), locate(job.store))
    job.run()
    line = job.rows("series", value="3.9")
    assert [row["partial"] for row in line] == [False] * 13
    assert sum(row["low"] <= 0.1 <= row["high"] for row in line) >= 11
    assert [row["partial"] for row in job.rows("series", value="3.14")] == [True] * 9
    assert all(row["low"] <= 0.2 <= row["high"] for row in job.rows("series", value="3.14"))
    assert not job.rows("changes")


def test_a_group_pools_a_version_that_is_too_small_to_stand_alone(tmp_path):
    job = Job(tmp_path)
    job.add(900, shares=(1, 0, 0), os="ios")
    job.run()
    job.metrics_file.write_text(job.metrics_file.read_text().replace("2.0", "4.0"))
    job.add(1100, shares=(0, 1, 0), os="ios")
    job.run("--by", "os")
    (row,) = job.rows("series", value="light", segment_os="ios")
    assert row["share"] == pytest.approx(0.45, abs=0.04)


def test_one_late_batch_does_not_make_a_lone_period_incomplete(tmp_path):
    job = Job(tmp_path)
    for age in (1, 24):
        job.add(5000, str(day(0)), received=str(day(age)))
    job.run()
    assert [row["complete"] for row in job.rows("overview")] == [1]
