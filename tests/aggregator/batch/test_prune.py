"""`hushtally prune`, on a disk. test_s3.py has the same in an object store."""

import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPException

import pyarrow.parquet as pq
import pytest

from hushtally.aggregator import analyze, tally
from hushtally.aggregator.batch.state.lock import locked
from hushtally.aggregator.io.locations import locate
from hushtally.client import Encoder, load_metrics
from support.collector import Collector, body_of, wait_until
from support.job import DAY, METRICS, check_prune_killed_at_each_step, merge
from support.reference import ROOT

pytestmark = pytest.mark.usefixtures("plain_page")


def days_ago(days):
    return str(datetime.now(UTC).date() - timedelta(days=days))


def contents(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files}


def test_retention_deletes_only_counted_files_of_old_periods(job):
    old, young = job.add(day=days_ago(11)), job.add(day=days_ago(10))
    job.add(day=days_ago(50))
    job.run()
    before = job.read("estimates.csv")
    assert "deleted 1 file(s)" in job.prune(keep_days=40).stdout
    assert len(list(job.store.glob("*/period=*"))) == 2
    assert job.run()["notices"] == []
    assert job.read("estimates.csv") == before

    uncounted = [job.add(5, day=days_ago(11)), job.add(7, day=days_ago(60))]
    job.prune(keep_days=10)
    assert set(job.files()) == {young, *uncounted}
    assert not old.exists()
    job.run()
    assert job.reports() == 3012


def test_a_dry_run_changes_nothing_and_says_the_same(job):
    for day in (DAY, DAY, days_ago(1), days_ago(1)):
        job.add(day=day)
    job.run()
    before = contents(job.store, job.out)
    would = job.prune("--compact", "--dry-run", keep_days=5).stdout
    assert contents(job.store, job.out) == before
    did = job.prune("--compact", keep_days=5).stdout
    assert would.replace("would delete", "deleted").replace("would merge", "merged") == did
    assert len(job.files()) == 1


def test_compaction_keeps_the_results_and_leaves_a_run_nothing_to_read(job, tmp_path):
    for hour in range(6):
        job.add(300, os=("ios", "android")[hour % 2])
        job.add(100, metric="homepage")
    job.add_foreign(50, os="ios")
    job.run("--by", "os", "--min-group", 1)
    before, stored = job.read("estimates.csv"), job.stored()
    job.prune("--compact")
    assert (len(job.files()), job.stored()) == (2, stored)
    summary = job.run("--by", "os", "--min-group", 1)
    assert (summary["files_read"], summary["notices"], summary["published"]) == (0, [], False)
    job.out = tmp_path / "fresh"
    job.run("--by", "os", "--min-group", 1)
    assert job.read("estimates.csv") == before


def test_compaction_of_versions_with_other_widths_and_segments(job, tmp_path):
    earlier = shutil.copy(job.metrics_file, tmp_path / "earlier.toml")
    for _ in range(2):
        job.metrics_file.write_text(METRICS)
        job.add(metric="homepage")
        job.add(metric="homepage", os="ios")
        job.metrics_file.write_text(METRICS.replace("bits = 16", "bits = 32"))
        job.add(metric="homepage")
    job.run("--metrics", earlier)
    before = job.read("estimates.csv")
    job.prune("--compact", "--metrics", earlier)
    assert len(job.files()) == 3
    job.run("--metrics", earlier, "--recount", f"homepage/{DAY}")
    assert job.read("estimates.csv") == before


def test_the_first_releases_files_are_compacted_and_their_copies_known(job):
    golden = ROOT / "tests/golden/format-1"
    job.metrics_file = golden / "metrics.toml"
    folder = job.store / "metric=direct" / "period=2026-06-01"
    shutil.copytree(golden / "reports" / folder.relative_to(job.store), folder)
    table = pq.ParquetFile(folder / "reports.parquet").read().slice(0, 500)
    released = folder / f"{'0' * 32}.parquet"
    with pq.ParquetWriter(released, table.schema.remove_metadata()) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"hushtally.reports": "500"})
    saved, stored = released.read_bytes(), job.stored("direct")
    job.run()
    job.prune("--compact")
    assert len(job.files()) == 1
    released.write_bytes(saved)
    job.run()
    assert (job.stored("direct"), job.reports("direct")) == (stored, stored.reports)


def test_a_period_with_another_tools_uncounted_file_is_left_alone(job):
    files = [job.add(), job.add()]
    job.run()
    merge([*files, job.add(5)])
    before = job.files()
    assert "no run has counted" in job.prune(keep_days=0).stderr
    assert job.files() == before


def test_nothing_is_deleted_without_a_sound_tally(job):
    job.add()
    assert "has no tallies" in job.prune(keep_days=0, status=1).stderr
    job.run()
    (stored,) = job.out.glob("_state/tallies/*/*/*.parquet")
    stored.write_bytes(b"broken")
    assert "keeps its files" in job.prune(keep_days=0, status=1).stderr
    assert len(job.files()) == 1


def test_it_takes_the_jobs_lock(job):
    job.add()
    job.run()
    with locked(locate(job.out) / "_state", 0):
        assert "Another run" in job.prune("--wait", 0, keep_days=0, status=1).stderr
    assert len(job.files()) == 1


@pytest.mark.parametrize("flags", [("--keep-days", 10_000, "--compact"), ("--keep-days", 0)])
def test_an_older_state_catches_up_or_says_what_it_lacks(job, tmp_path, flags):
    job.add()
    job.run()
    shutil.copytree(job.out, tmp_path / "backup")
    job.add(200)
    job.run()
    job.prune(*flags)
    shutil.rmtree(job.out)
    shutil.copytree(tmp_path / "backup", job.out)
    job.add(500)
    if "--compact" in flags:
        job.run()
        assert job.reports() == 1700
    else:
        assert "lacks 200 reports" in job.run(status=1)["problems"][0]["message"]
        job.run("--ignore", f"theme/{DAY}")
        assert (job.run()["ok"], job.reports()) == (True, 1500)


def test_it_may_be_killed_before_any_step(job):
    check_prune_killed_at_each_step(job)


def test_beside_a_collector_that_is_killed(job, tmp_path):
    theme = load_metrics(job.metrics_file)["theme"]
    report = Encoder(theme, bytes(32)).encode("dark")
    collector = Collector(tmp_path, job.metrics_file, options=["--drain-every", "1"])
    taken, stop = [], threading.Event()

    def send():
        body = body_of(report)
        while not stop.wait(0.005):
            with suppress(OSError, HTTPException):  # The same body is tried again.
                taken.append(collector.post(body)[0])
                body = body_of(report)
        taken.append(collector.post(body)[0])

    with collector, ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            for keep_days in (10_000, 0):
                wait_until(lambda: len(job.files()) > 1)
                job.run()
                if not keep_days:
                    collector.stop(signal.SIGKILL)
                    collector.start()
                job.prune("--compact", keep_days=keep_days)
        finally:
            stop.set()
        sender.result()
        assert collector.stop() == 0
    assert set(taken) == {204}
    assert (job.run()["ok"], job.reports()) == (True, len(taken))


def test_reading_a_pruned_store_warns_and_the_results_folder_has_every_period(job, caplog):
    job.add(300, day=days_ago(50))
    job.add(200, day=days_ago(5))
    job.run()
    job.prune(keep_days=40)

    def read(place, **keys):
        caplog.clear()
        results = analyze(place, job.metrics_file, "theme", **keys)
        return [result.estimates.reports for result in results], caplog.text

    reports, warning = read(job.store)
    assert reports == [200]
    assert f"up to {days_ago(50)}. To include them, read {job.out} " in warning
    assert read(job.store, since=days_ago(40)) == ([200], "")
    assert read(job.out) == read(job.out / "_state/tallies") == ([300, 200], "")


def test_tallies_that_a_killed_run_left_are_not_read_beside_the_one_in_force(job, tmp_path):
    job.add(300)
    job.run()
    shutil.copytree(job.out / "_state/tallies", tmp_path / "earlier")
    job.add(200)
    job.run()
    (newest,) = job.out.glob("_state/tallies/*/*/*.json.gz")
    shutil.copytree(tmp_path / "earlier", job.out / "_state/tallies", dirs_exist_ok=True)
    metric = load_metrics(job.metrics_file)["theme"]
    assert tally(job.out / "_state/tallies", metric).reports == 500
    newest.unlink()  # The run died before it wrote its manifest.
    assert tally(job.out, metric).reports == 300
