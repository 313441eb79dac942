import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from hushtally.simulations.bulk import device_batches
from hushtally.simulations.mechanisms import simulator_for
from support.commands import hushtally, hushtally_sim
from support.encoding import real_reports
from support.metrics import define_metric
from support.reference import reference


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "string", "bits": 5, "hashes": 1, "cohorts": 3, "epsilon": 2},
        {"kind": "string", "bits": 3, "hashes": 2, "cohorts": 8, "f": 0.5, "p": 0.2, "q": 0.7},
        {"kind": "category", "values": ["a", "b"], "epsilon": 1, "mechanism": "unary"},
        {"kind": "category", "values": ["a", "b"], "epsilon": 1, "memoize": False},
        {"kind": "category", "values": ["a", "b"], "epsilon": 1},
    ],
)
def test_bulk_reports_are_distributed_as_the_real_encoders_are(keys):
    """Compares how often each whole report, with its cohort, comes up."""
    metric, devices, rng = define_metric("m", **keys), 15_000, np.random.default_rng(0)
    real = [
        report.cohort * 256 + report.bits[0] for report in real_reports(metric, ["a"] * devices)
    ]
    simulator = simulator_for(metric, ["a", "b"])
    held, cohorts = np.zeros(devices, np.int64), simulator.draw_cohorts(devices, rng)

    def agreement(rows):
        table = np.array(
            [np.bincount(x, minlength=2048) for x in (real, cohorts * 256 + rows[:, 0])]
        )
        return chi2_contingency(table[:, table.any(axis=0)]).pvalue

    assert agreement(simulator.encode(held, cohorts, rng)) > 0.001
    assert agreement(simulator.fresh(simulator.permanent(held, cohorts, rng), cohorts, rng)) > 0.001
    assert agreement(simulator.encode(held + (rng.random(devices) < 0.3), cohorts, rng)) < 1e-6


@given(st.lists(st.integers(0, 50), min_size=1).filter(any), st.integers(1, 40))
def test_every_device_is_dealt_once(counts, most):
    hands = list(device_batches(np.array(counts), most, np.random.default_rng(0)))
    assert all(0 < len(hand) <= most for hand in hands)
    assert np.bincount(np.concatenate(hands), minlength=len(counts)).tolist() == counts


def encode(folder, population, *arguments, status=0):
    named = ["--metrics", folder / "metrics.toml", "--metric", "m", "--out", folder / "store"]
    return hushtally_sim("encode", population, *named, *arguments, status=status)


def read_counts(path):
    with path.open(newline="", encoding="utf-8") as file:
        return {row["value"]: int(row["count"]) for row in csv.DictReader(file)}


def test_a_store_grows_by_period_and_is_never_doubled_silently(tmp_path):
    (tmp_path / "metrics.toml").write_text('[metrics.m]\nkind = "string"\nepsilon = 1')
    (tmp_path / "devices.csv").write_text("id,os\n1,linux\n2,macos\n3,linux\n")
    arguments = [tmp_path, tmp_path / "devices.csv", "--column", "os", "--seed", 1, "--period"]
    encode(*arguments, "2026-01-01", "--truth", tmp_path / "truth.csv")
    assert read_counts(tmp_path / "truth.csv") == {"linux": 2, "macos": 1}
    assert "already holds" in encode(*arguments, "2026-01-01", status=1).stderr
    assert "YYYY-MM-DD" in encode(*arguments, "1/2/2026", status=1).stderr
    encode(*arguments, "2026-01-02")
    bits = pq.read_table(tmp_path / "store")["bits"].to_pylist()
    assert bits[:3] == bits[3:], "the same seed gives the same reports"
    encode(*arguments, "2026-01-02", "--append", "--devices", 10)
    assert pq.read_table(tmp_path / "store").num_rows == 16


@pytest.mark.parametrize(
    ("name", "kind"),
    [("gov_hostnames", "string"), ("words_ru", "string"), ("browser_os", "category")],
)
def test_five_million_real_devices(tmp_path, name, kind):
    population = reference(f"data/{name}.csv")
    keys = f'kind = "{kind}"\nepsilon = 2\n'
    if kind == "category":
        keys += f"values = {json.dumps(list(read_counts(population)))}"
    (tmp_path / "metrics.toml").write_text(f"[metrics.m]\n{keys}")
    encode(tmp_path, population, "--devices", 5_000_000, "--seed", 1, "--truth", tmp_path / "t.csv")
    named = ["--metrics", tmp_path / "metrics.toml", "--metric", "m", "--candidates", population]
    hushtally("decode", tmp_path / "store", *named, "--out", tmp_path / "out.parquet")

    truth = read_counts(tmp_path / "t.csv")
    rows = {row["value"]: row for row in pq.read_table(tmp_path / "out.parquet").to_pylist()}
    assert all(rows[value]["detected"] for value in list(truth)[:10])
    held = [rows[v]["low"] <= count / 5e6 <= rows[v]["high"] for v, count in truth.items()]
    assert np.mean(held) >= 0.9
