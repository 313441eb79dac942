"""Sets through the commands, and the honesty of their estimates."""

import csv
import json

import numpy as np
import pytest

from hushtally.aggregator import decode
from hushtally.aggregator.mechanisms import add_reports, empty_tally
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.tallies import draw_tally
from support.commands import hushtally, hushtally_sim
from support.metrics import define_metric

ITEMS = [f"i{number}" for number in range(12)]
SETS = [("i0", "i1"), ("i0", "i1", "i2"), ("i3",), (), "(none)", tuple(sorted(ITEMS[:8]))]
COUNTS = np.array([1200, 600, 400, 200, 200, 400])
HASHED = {"bits": 128, "cohorts": 8}


def estimates_of(keys, counts, rng, periods=1):
    """From each device's own reports, and the truth."""
    metric = define_metric("m", kind="set", max_items=3, **keys)
    simulator, tally = simulator_for(metric, SETS), empty_tally(metric)
    held = np.repeat(np.arange(len(SETS)), counts)
    cohorts = simulator.draw_cohorts(len(held), rng)
    responses = simulator.permanent(held, cohorts, rng)
    for day in range(periods):
        add_reports(tally, f"2026-01-0{day + 1}", cohorts, simulator.fresh(responses, cohorts, rng))
    return decode(tally, None if "values" in keys else ITEMS), simulator.truth(counts)


@pytest.mark.parametrize(
    ("keys", "periods"),
    [
        ({"values": ITEMS, "epsilon": 0.7}, 1),
        ({"values": ITEMS, "epsilon": 6}, 1),
        ({"values": ITEMS, "epsilon": 1, "memoize": True}, 4),
        (HASHED | {"epsilon": 2}, 1),
    ],
)
def test_errors_are_as_stated_also_for_sums_and_differences(keys, periods):
    rng, scores, covered, combined = np.random.default_rng(0), [], [], []
    for _ in range(25):
        estimates, truth = estimates_of(keys, COUNTS, rng, periods)
        for row in estimates.to_arrow().to_pylist():
            true = truth.get(row["value"], 0)
            scores.append((row["unbiased_share"] - true) / row["std_error"])
            covered.append(row["low"] <= true <= row["high"])
        for weights in ({"i0": 1, "i1": -1}, dict.fromkeys(ITEMS, 1)):
            total = estimates.combine(weights)
            true = sum(weight * truth.get(item, 0) for item, weight in weights.items())
            combined.append(total.low <= true <= total.high)
    assert abs(np.mean(scores)) < 0.15
    assert 0.85 < np.std(scores) < 1.1
    assert np.mean(covered) >= 0.93
    assert np.mean(combined) >= 0.9


def shaping(estimates):
    """Drawn sums lack the exact total of real reports, so they fail that check."""
    return tuple(code for code in estimates.warning_codes if code != "suspect_bits")


@pytest.mark.parametrize("keys", [{"values": ITEMS}, {}])
@pytest.mark.parametrize(("cut", "codes"), [(0, ()), (400, ("sets_cut",))])
def test_a_billion_devices_show_no_bias_and_any_cut(keys, cut, codes):
    metric = define_metric("m", kind="set", max_items=3, epsilon=2, **keys)
    simulator, counts = simulator_for(metric, SETS), np.array([*COUNTS[:-1], cut]) * 400_000
    tally = draw_tally(simulator, counts, np.random.default_rng(0))
    estimates, truth = decode(tally, None if keys else ITEMS), simulator.truth(counts)
    for row in estimates.to_arrow().to_pylist():
        assert abs(row["share"] - truth.get(row["value"], 0)) < 4 * row["std_error"] < 0.004
    assert shaping(estimates) == codes
    assert not cut or "about 13% of devices" in estimates.warnings[-1]


def test_wrong_candidates_are_noticed_and_empty_sets_are_not_taken_for_that():
    metric = define_metric("m", kind="set", max_items=3, epsilon=4)
    simulator, rng = simulator_for(metric, SETS), np.random.default_rng(0)
    wrong = decode(draw_tally(simulator, COUNTS * 100, rng), ["x", "y"])
    assert "candidates_mismatch" in wrong.warning_codes
    mostly_empty = draw_tally(simulator, np.array([5, 0, 0, 95, 0, 0]) * 10_000, rng)
    assert shaping(decode(mostly_empty, ITEMS)) == ()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(device, item) for item in "abcd" for device in range(1000 // (ord(item) - 96))]
    rows += [(0, "a"), (1000, "")]
    (tmp_path / "people.csv").write_text("device,value\n" + "".join(f"{d},{v}\n" for d, v in rows))
    (tmp_path / "metrics.toml").write_text(
        '[metrics.m]\nkind = "set"\nvalues = ["a", "b", "c", "d"]\nepsilon = 8\n'
    )
    return "--metrics", "metrics.toml", "--metric", "m"


def read(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def test_encode_counts_the_devices_that_hold_each_value(files):
    hushtally_sim("encode", "people.csv", *files, "--out", "store", "--truth", "t.csv", "--seed", 1)
    truth = {row["value"]: int(row["count"]) for row in read("t.csv")}
    assert truth == {"a": 1000, "b": 500, "c": 333, "d": 250, "(none)": 1}
    hushtally("decode", "store", *files, "--out", "e.csv")
    shares = {row["value"]: float(row["share"]) for row in read("e.csv")}
    assert shares["a"] > 0.8
    assert 1.8 < sum(shares.values()) < 2.4
    refusal = hushtally_sim("encode", "metrics.toml", *files, "--out", "other", status=1)
    assert "device and value" in refusal.output


def test_plan_trades_noise_against_cut_sets(files):
    def chosen(devices):
        options = "--population", "people.csv", "--devices", devices, "--epsilon", 1, "--json"
        plan = json.loads(hushtally_sim("plan", *files, *options).stdout)
        assert plan["max_items"][2]["sets_cut"] == pytest.approx(250 / 1001)
        return int(plan["toml"].partition("max_items = ")[2].split()[0])

    assert chosen(100) < chosen("10m") == 4


def test_the_audit_compares_sets_of_different_sizes(files):
    options = "--epsilon", 2, "--devices", 4000, "--jobs", 1, "--json"
    (finding,) = json.loads(hushtally_sim("audit", *files, *options).stdout)["findings"]
    assert 1 < finding["lower_bound"] <= 2
    assert len({value.count(",") for value in finding["values"]}) == 2


@pytest.mark.parametrize("keys", [{"values": ITEMS}, HASHED])
@pytest.mark.parametrize("bit", [0, -1], ids=["an item", "a size"])
def test_one_report_gives_wide_intervals_and_no_error(keys, bit):
    tally = empty_tally(define_metric("m", kind="set", epsilon=8, **keys))
    tally.cohort_reports[0] = tally.sums[0, bit] = tally.period_reports["2026-01-01"] = 1
    estimates = decode(tally, None if "values" in keys else ITEMS)
    assert "few_reports" in estimates.warning_codes
    assert min(estimates.to_arrow()["high"].to_pylist()) > 0.5
