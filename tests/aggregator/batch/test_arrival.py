"""The day on which reports arrived, from a store and from the job's state."""

import json
import shutil
from datetime import UTC, date, datetime

import pyarrow.parquet as pq
import pytest

from hushtally.aggregator import load_metrics, write_reports
from hushtally.aggregator.batch.options import Partition
from hushtally.aggregator.batch.state.listing import list_state
from hushtally.aggregator.batch.state.manifest import Manifests
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.tallying.arrival import AGE, MAX_AGE, PERIOD, by_period
from hushtally.aggregator.tallying.gather import gather
from hushtally.aggregator.tallying.groups import Grouping
from support.commands import hushtally_sim
from support.encoding import real_reports
from support.job import DAY
from support.reference import ROOT

pytestmark = pytest.mark.usefixtures("plain_page")


def grouping(job, *segments):
    theme = load_metrics(job.metrics_file)["theme"]
    return Grouping({theme.fingerprint: theme}, segments)


def in_store(job, *segments):
    (only,) = by_period(gather([job.store], grouping(job, PERIOD, *segments, AGE)))
    return only


def in_state(job, *segments):
    state = locate(job.out) / "_state"
    manifests = Manifests(state, list_state(state))
    return manifests.arrivals(Partition("theme", DAY), grouping(job, *segments))


def test_days_survive_compaction_and_retention(job):
    for reports, day in ((100, 4), (200, 4), (30, 6), (40, 6)):
        job.add(reports, received=f"2025-03-0{day}", os="android" if reports < 40 else "ios")
    job.add_foreign(7, os="ios")
    job.add(5, received="2025-12-01", os="ios")
    job.run("--by", "os")
    expected = in_store(job, "os")
    assert expected.reports() == {None: 7, 1: 300, 3: 70, MAX_AGE: 5}
    assert expected.reports(segments={"os": "android"}) == {3: 30}
    assert [expected.up_to(age).reports() for age in (0, 2, 3, None)] == [7, 307, 377, 382]
    (fingerprint,) = grouping(job).versions
    assert {age: t.reports for age, t in expected.by_age(fingerprint)} == expected.reports()
    assert expected.up_to().total(fingerprint) == job.stored()
    assert expected.day(3) == date(2025, 3, 6)

    job.prune("--compact")
    assert len(job.files()) == 1
    assert in_store(job, "os") == expected
    job.prune(keep_days=0)
    assert in_state(job, "os") == expected


def test_writers_note_today_and_nothing_finer(job, tmp_path):
    today = datetime.now(UTC).date()
    reports = real_reports(load_metrics(job.metrics_file)["theme"], ["dark"] * 3, period=DAY)
    write_reports(reports, job.store)
    (file,) = job.files()
    origin = json.loads(pq.read_metadata(file).metadata[b"hushtally.origin"])
    assert origin.pop("received") in ([[str(day), 3]] for day in (today, datetime.now(UTC).date()))
    assert origin == {"sources": [file.stem], "replaces": {}}

    write_reports(reports, job.store, received=date(2025, 3, 4))
    (tmp_path / "people.csv").write_text("value,count\ndark,10\n")
    named = ["--metrics", job.metrics_file, "--metric", "theme", "--out", job.store, "--append"]
    encode = ["encode", tmp_path / "people.csv", *named, "--period", DAY, "--received"]
    hushtally_sim(*encode, "2025-03-05")
    assert "before the period" in hushtally_sim(*encode, "2025-03-02", status=1).stderr
    assert in_store(job).reports() == {1: 3, 2: 10, MAX_AGE: 3}


def test_the_first_releases_state_has_unknown_days(job, tmp_path):
    shutil.copytree(ROOT / "tests/golden/job_state", tmp_path, dirs_exist_ok=True)
    assert (in_state(job).reports(), in_store(job).reports()) == ({None: 1000}, {None: 400})
    job.add(20, received="2025-03-05")
    job.run()
    assert in_state(job).reports() == {None: 1000, 2: 20}


def test_a_stored_compaction_and_its_state_open(job, tmp_path):
    """Files of 100 and 200 reports were merged, and one is still beside the result."""
    shutil.copytree(ROOT / "tests/golden/pruned_store", tmp_path, dirs_exist_ok=True)
    assert len(job.files()) == 2
    job.metrics_file.write_text(job.metrics_file.read_text().replace("2.0", "3.0"))
    job.run()
    assert job.rows("overview")[0]["epsilon"] == 2
    shutil.copy(ROOT / "tests/golden/pruned_store/metrics.toml", tmp_path)
    assert in_store(job).reports() == in_state(job).reports() == {1: 100, 3: 200}
