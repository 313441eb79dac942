"""`sample_rate` in encode, run, plan and audit."""

import json

import pyarrow.csv
import pytest
from scipy import stats

from hushtally.aggregator import load_metrics, tally
from support.commands import hushtally_sim
from support.devices import event


def printed(*arguments):
    return json.loads(hushtally_sim(*arguments, "--json").stdout)


def test_encode_samples_the_devices_and_the_truth_counts_them_all(tmp_path):
    file, people, truth = (tmp_path / name for name in ("metrics.toml", "people.csv", "truth.csv"))
    file.write_text(event("m", 2, "sample_rate = 0.02"))
    people.write_text("value,count\ntrue,30000\nfalse,70000\n")
    encode = ("encode", people, "--metrics", file, "--metric", "m", "--seed", 1)
    result = hushtally_sim(*encode, "--out", tmp_path / "store", "--truth", truth)
    reports = tally(tmp_path / "store", load_metrics(file)["m"]).reports
    assert stats.binomtest(reports, 100_000, 0.02).pvalue > 0.001
    assert f"Wrote {reports:,} reports" in result.stderr
    assert sum(pyarrow.csv.read_csv(truth)["count"].to_pylist()) == 100_000
    result = hushtally_sim(*encode, "--out", tmp_path / "none", "--devices", 1, status=1)
    assert "No device answered" in result.stderr


@pytest.mark.parametrize(
    "keys",
    [
        "--kind boolean --set memoize=false",
        "--kind boolean --set memoize=false --periods 4",
        "--kind category --periods 4",
        "--kind number",
        "--kind histogram --set buckets=6",
    ],
)
def test_plan_and_trials_agree_where_sampling_error_is_most_of_the_error(keys):
    common = (*keys.split(), "--epsilon", 6, "--devices", "100k", "--set", "sample_rate=0.03")
    (row,) = printed("run", *common, "--trials", 120, "--seed", 1, "--jobs", 1)["rows"]
    assert row["unbiased_error"] == pytest.approx(row["predicted_error"], rel=0.15)
    assert printed("plan", *common)["std_error"] == pytest.approx(row["predicted_error"], rel=0.06)


def test_the_audit_gives_no_discount_for_sampling():
    keys = ("--kind", "boolean", "--set", "memoize=false", "--set", "sample_rate=0.01")
    audit = printed("audit", *keys, "--devices", 4000, "--jobs", 1)
    (finding,) = audit["findings"]
    assert (audit["sample_rate"], finding["claimed"]) == (0.01, 1)
    assert finding["lower_bound"] > 0.4
