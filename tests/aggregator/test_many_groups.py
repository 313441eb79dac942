"""Groups that are too small for a whole tally count just as those that have one."""

import tracemalloc

import numpy as np
import pytest

from hushtally.aggregator import load_metrics, tally
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.reports.writing import ReportBatch, write_report_file
from hushtally.aggregator.tallying import groups
from hushtally.aggregator.tallying.checksum import checksum_of
from hushtally.aggregator.tallying.gather import gather
from hushtally.aggregator.tallying.groups import Group, Grouping, Tallies
from hushtally.simulations.bulk import file_key
from support.commands import hushtally
from support.job import DAY, Job, kinds
from support.metrics import define_metric
from support.reference import ROOT

GOLDEN = ROOT / "tests/golden/format-1"
METRICS = load_metrics(GOLDEN / "metrics.toml")


@pytest.mark.parametrize("name", METRICS)
def test_sparse_tallies_equal_whole_ones(name, monkeypatch):
    metric = METRICS[name]
    whole = tally(GOLDEN / "reports", metric)
    monkeypatch.setattr(Tallies, "_whole", lambda *_: None)
    assert tally(GOLDEN / "reports", metric) == tally(GOLDEN / "tallies.parquet", metric) == whole
    parts = Tallies({Group(metric.fingerprint): whole}).slices()
    assert sum(checksum_of(part).value for _, part in parts) % 2**64 == checksum_of(whole).value


def write_builds(store, metric, builds, reports):
    rng = np.random.default_rng(0)
    cohorts = rng.integers(metric.mechanism.cohorts, size=reports)
    rows = rng.integers(256, size=(reports, metric.mechanism.width), dtype=np.uint8)
    labels = {"build": [str(each % builds) for each in range(reports)]}
    write_report_file(locate(store), file_key(metric, DAY), [ReportBatch(cohorts, rows, labels)])


def test_memory_follows_the_reports(tmp_path):
    metric = define_metric("home", kind="string", epsilon=2, bits=256, cohorts=256)
    write_builds(tmp_path, metric, 500, 2000)
    tracemalloc.start()
    tallies = gather([tmp_path], Grouping({metric.fingerprint: metric}, ("build",)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(tallies) * groups.tally_bytes(metric) / 5
    assert tallies.total(metric.fingerprint) == tally(tmp_path, metric)


def test_small_groups_get_one_notice_and_the_total_is_published(tmp_path):
    job = Job(tmp_path)
    job.metrics_file.write_text(
        '[segments.build]\npattern = "[0-9]+"\n' + job.metrics_file.read_text()
    )
    write_builds(job.store, load_metrics(job.metrics_file)["homepage"], 200, 1001)
    notices = job.run("--by", "build")["notices"]
    assert kinds(notices).count("small_group") == 1
    assert job.reports("homepage") == 1001
    named = ["--metrics", job.metrics_file, "--metric", "homepage", "--by", "build"]
    said = hushtally("decode", job.store, *named, "--min-group", 6).stderr
    assert said.count("Left out") == 1
    assert "196 more: 995 reports" in said
