"""What a shuffler dropped, and batches that fell short, reach the results."""

import json
import os
import re
import shutil
from datetime import timedelta

import pyarrow.parquet as pq
import pytest

from hushtally.aggregator import analyze, load_metrics
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.reports.losses import Losses, note_losses
from hushtally.shared.shuffling import Shuffle, central_epsilon
from support.commands import hushtally
from support.job import DAY, METRICS, Job
from support.sealing import CROWD, Deployment, post, today


def test_the_results_say_what_was_lost(tmp_path):
    site, out = Deployment(tmp_path), tmp_path / "results"
    good = [site.sealed(site.report(number % 2)) for number in range(CROWD - 1)]
    earlier = today() - timedelta(days=3)

    def count(dropped, period):
        return json.dumps(site.labelled(site.report(0, period=period), format=1, dropped=dropped))

    def run():
        places = ("--metrics", site.metrics_file, "--store", collector.store, "--out", out)
        hushtally("run", *places, "--by", "os", "--min-group", 1)
        rows = pq.read_table(out / "overview.parquet").to_pylist()
        return {row["segment_os"]: row for row in rows}

    with site.collector() as collector:
        post(collector.port, "/v1/batches", site.batch([*good, os.urandom(len(good[0]))]))
        collector.stop()
        assert run()[None]["dropped"] == 0
        collector.start()
        retried = count(7, today())
        for body in (retried, retried, count(4, today()), count(5, earlier)):
            assert post(collector.port, "/v1/dropped", body)[0] == 204

    overview = run()
    assert (overview[None]["dropped"], overview["linux"]["dropped"]) == (11, None)
    codes = {"reports_dropped", "reports_held", "reports_invalid", "small_crowd"}
    assert codes <= set(overview[None]["warning_codes"].split())
    assert "dropped 11 report(s) over all segments" in overview["linux"]["warnings"]
    assert "central epsilons of the smaller crowd" in (out / "index.html").read_text()
    assert overview[None]["crowd"] == CROWD - 1
    notices = json.loads((out / "summary.json").read_text())["notices"]
    assert [n["kind"] for n in notices if n["period"] == str(earlier)] == ["reports_dropped"]

    chosen = ("--metrics", site.metrics_file, "--metric", "serial")
    assert "dropped 16 report(s)" in hushtally("decode", collector.store, *chosen).stderr
    period = collector.store / "metric=serial" / f"period={today()}"
    assert "dropped 11 report(s)" in hushtally("decode", period, *chosen).stderr
    (result,) = analyze(collector.store, site.metrics_file, "serial", since=today(), roll_up="all")
    assert result.dropped == 11


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    job.metrics_file.write_text(METRICS.replace("2.0\n", "2.0\ncrowd = 1000\n", 1))
    job.add()
    return job


def note(job, losses, day=DAY):
    fingerprint = load_metrics(job.metrics_file)["theme"].fingerprint
    note_losses(locate(job.store), fingerprint, day, os.urandom(16).hex(), losses)


def test_compare_warns_of_the_losses_of_its_own_periods(job):
    for day, dropped in (("2025-03-04", 700), ("2025-03-05", 31)):
        job.add(day=day, os="ios")
        job.add(day=day, os="android")
        note(job, Losses(dropped=dropped), day)

    def dropped(*groups):
        chosen = ("--metrics", job.metrics_file, "--metric", "theme")
        warnings = hushtally("compare", job.store, *chosen, "--by", *groups).stderr
        return re.findall(r"dropped (\d+) report", warnings)

    assert dropped("period", "--groups", DAY, "2025-03-04") == ["700"]
    assert dropped("os", "--groups", "ios", "android") == ["731"]
    assert dropped("os", "--groups", "ios", "android", "--since", "2025-03-05") == ["31"]


def test_a_pooled_result_counts_a_version_whose_reports_were_all_dropped(job, tmp_path):
    note(job, Losses(dropped=24))
    earlier = shutil.copy(job.metrics_file, tmp_path / "earlier.toml")
    job.metrics_file.write_text(job.metrics_file.read_text().replace("2.0", "3.0", 1))
    note(job, Losses(dropped=33))
    analysis = analyze(job.store, [job.metrics_file, earlier], "theme")
    assert [result.dropped for result in analysis] == [24]
    assert any("dropped 57 report(s)" in warning for warning in analysis.select(DAY).warnings)


def test_check_warns_that_a_new_key_or_version_splits_the_crowds(job, tmp_path):
    def warned(current, earlier):
        report = hushtally("check", "--json", "--metrics", current, "--metrics", earlier).stdout
        lints = json.loads(report)["lints"]
        return [each["metrics"] for each in lints if each["code"] == "update_splits_crowd"]

    current, keyless = job.metrics_file, shutil.copy(job.metrics_file, tmp_path / "keyless.toml")
    hushtally("keygen", "--out", tmp_path / "1.key", "--metrics", current)
    earlier = shutil.copy(current, tmp_path / "earlier.toml")
    assert warned(current, earlier) == warned(current, keyless) == []
    current.write_text(current.read_text().replace("2.0", "3.0"))
    assert warned(current, earlier) == [["theme"]]
    hushtally("keygen", "--out", tmp_path / "2.key", "--metrics", current)
    assert warned(current, earlier) == [[], ["theme"]]


@pytest.mark.parametrize("valid", [1, 300, 1200])
def test_the_central_epsilon_is_that_of_the_valid_reports(job, valid):
    job.run()
    (declared,) = job.rows("overview")
    note(job, Losses(invalid=999, smallest_batch=valid))
    job.run()
    (row,) = job.rows("overview")
    crowd = min(valid, 1000)
    assert row["crowd"] == crowd
    assert row["central_epsilon"] == central_epsilon({Shuffle(2, crowd): 1}, 1e-6)
    assert (row["yearly_central_epsilon"] > declared["yearly_central_epsilon"]) == (valid < 1000)


def test_losses_outlast_retention_and_prune_removes_only_those_that_a_run_has_seen(job):
    note(job, Losses(dropped=5))
    job.run()
    note(job, Losses(dropped=2))
    for keep_days, left in ((10_000, 2), (45, 1)):
        job.prune(keep_days=keep_days)
        assert len(list((job.store / "_shuffled").iterdir())) == left
    job.run()
    shutil.rmtree(job.store / "_shuffled")
    job.run()
    assert [row["dropped"] for row in job.rows("overview")] == [7]
