"""Versions of a metric, pooled by their devices."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from hushtally.aggregator import Result, compare, decode
from hushtally.aggregator.analysis.alignment import comparable
from hushtally.aggregator.analysis.comparison import significant_changes
from hushtally.aggregator.analysis.pooling import pooled_result
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.tallies import draw_sampled_tally
from support.metrics import define_metric
from support.text import rows_by_value

ABC = {"kind": "category", "values": ["a", "b", "c"], "epsilon": 3, "memoize": False}
TIMES = {5: 0.2, 12: 0.3, 18: 0.1, 25: 0.25, 70: 0.15}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def version(rng, keys, shares, devices=100_000, candidates=None):
    metric = define_metric("m", **keys)
    held = Counter()
    for value, share in shares.items():
        held[metric.mechanism.domain.normalize(value)] += round(share * devices)
    simulator = simulator_for(metric, list(held))
    tally = draw_sampled_tally(simulator, np.array([*held.values()]), rng)
    return Result(decode(tally, candidates), metric)


def pooled(*results):
    return pooled_result(results, 0.05).estimates


def changes(before, after):
    return {
        each.value: each for each in significant_changes(*comparable(before.fit, after.fit), 0.05)
    }


def test_sample_rates_epsilons_and_orders_pool_exactly(rng):
    other = ABC | {"values": ["c", "b", "a"], "epsilon": 7, "sample_rate": 0.01}
    shares, errors, devices = [], [], []
    for _ in range(60):
        old = version(rng, ABC, {"a": 0.02, "b": 0.98}, 150_000)
        estimates = pooled(old, version(rng, other, {"a": 0.5, "c": 0.5}, 50_000))
        row = rows_by_value(estimates)["a"]
        assert "partial" not in row
        shares.append(row["unbiased_share"])
        errors.append(row["std_error"])
        devices.append(estimates.devices_low <= 200_000 <= estimates.devices_high)
    assert np.mean(shares) == pytest.approx(0.14, abs=0.003)
    assert np.mean(errors) == pytest.approx(np.std(shares), rel=0.25)
    assert np.mean(devices) > 0.85


@pytest.mark.parametrize("old_devices", [30, 40_000, 300_000])
def test_a_value_that_one_version_lacks_is_marked_and_bounded(rng, old_devices):
    shares = {"a": 0.1, "b": 0.4, "c": 0.2, "new": 0.25, "rare": 0.05}
    before = version(rng, ABC, shares).estimates
    listed = ABC | {"values": ["a", "b", "new"]}
    after = pooled(version(rng, ABC, shares, old_devices), version(rng, listed, shares))
    rows = rows_by_value(after)
    assert {value for value in rows if rows[value]["partial"]} == {"new", "c", "(other)"}
    for value, truth in {"c": 0.2, "new": 0.25, "(other)": 0.05, "a": 0.1}.items():
        assert rows[value]["low"] - 0.003 < truth < rows[value]["high"] + 0.003
    assert after.warning_codes == ("versions_differ",)
    assert not changes(before, after)
    for values, truth in {("new",): 0.25, ("c", "a"): 0.3, ("(other)",): 0.05}.items():
        total = after.combine(values)
        assert total.low - 0.003 < truth < total.high + 0.003
    ratio = after.combine("new", over=["new", "b"])
    assert ratio.low - 0.003 < 0.25 / 0.65 < ratio.high + 0.003
    # Together, the partial rows mean the same in both versions.
    rest = after.combine(["new", "c", "(other)"])
    assert (rest.low, rest.high) == pytest.approx((0.5, 0.5), abs=0.01)


def test_devices_that_update_are_no_change_in_a_combination(rng):
    shares, listed = {"a": 0.75, "new": 0.25}, ABC | {"values": ["a", "new"]}
    before, after = (
        pooled(version(rng, ABC, shares, old), version(rng, listed, shares)).combine("new")
        for old in (300_000, 3000)
    )
    (row,) = compare(before, after).to_arrow().to_pylist()
    assert row["low"] < 0 < 0.1 < row["change"] < row["high"] < 0.2
    assert not row["significant"]


def test_compare_merges_buckets_to_those_that_both_sides_have(rng):
    a, b = (
        version(rng, {"kind": "histogram", "epsilon": 4, "edges": edges}, shares).estimates
        for edges, shares in (
            ([0, 10, 20, 40], {5: 0.5, 12: 0.3, 25: 0.2}),
            ([0, 10, 15, 20, 50, 200], {5: 0.5, 12: 0.1, 70: 0.4}),
        )
    )
    comparison = compare(a, b)
    rows = [row for row in rows_by_value(comparison).values() if row["quantity"] == "bucket"]
    found = {row["value"]: row["change"] for row in rows if row["significant"]}
    assert found == pytest.approx({"[10, 20)": -0.2, ">= 20": 0.2}, abs=0.01)
    assert comparison.warning_codes[-1] == "sides_differ"


def test_a_new_value_can_change_while_an_old_version_lingers(rng):
    listed = ABC | {"values": ["a", "b", "c", "new"]}
    before, after = (
        pooled(version(rng, ABC, shares, 1000), version(rng, listed, shares))
        for shares in ({"a": 0.8, "new": 0.2}, {"a": 0.7, "new": 0.3})
    )
    assert changes(before, after).keys() == {"a", "new"}


@pytest.mark.parametrize("edges", [[0, 10, 15, 20, 50, 200], [0, 7, 13, 33, 100], [8, 20, 22]])
def test_changed_buckets_hold_the_truth_and_raise_no_change(rng, edges):
    old, new = ({"kind": "histogram", "epsilon": 4, "edges": e} for e in ([0, 10, 20, 40], edges))
    before = version(rng, old, TIMES).estimates
    for old_devices in (200_000, 50_000, 100):
        after = pooled(version(rng, old, TIMES, old_devices), version(rng, new, TIMES))
        rows, inner = after.to_arrow().to_pylist(), after.fit.edges[1:-1]
        truth = np.bincount(np.searchsorted(inner, [*TIMES], "right"), [*TIMES.values()], len(rows))
        assert all(
            r["low"] - 0.004 < t < r["high"] + 0.004 for r, t in zip(rows, truth, strict=True)
        )
        assert not changes(before, after)
        before = after


def test_a_slower_median_is_a_change_in_its_unit(rng):
    keys = {"kind": "histogram", "epsilon": 4, "edges": list(range(0, 201, 10))}
    before, after = (
        version(rng, keys, {slower * time: 0.01 for time in range(100)}).estimates
        for slower in (1, 1.2)
    )
    median = changes(before, after)["median"]
    assert (median.before, median.change) == pytest.approx((50, 10), abs=2)


def test_wider_bounds_are_marked_and_what_they_unclamp_is_no_change(rng):
    old, new = ({"kind": "number", "epsilon": 4, "low": 0, "high": high} for high in (30, 100))
    before, alone = (version(rng, keys, TIMES) for keys in (old, new))
    both = pooled(before, alone)
    assert rows_by_value(both)["m"]["partial"]
    assert rows_by_value(both)["m"]["mean"] == pytest.approx((17.15 + 23.15) / 2, abs=0.3)
    assert not changes(before.estimates, both)
    assert not changes(before.estimates, alone.estimates)
    assert not changes(alone.estimates, before.estimates)
    for a, b in permutations([before.estimates, alone.estimates, both], 2):
        for comparison in (compare(a, b), compare(a.combine("m"), b.combine("m"))):
            assert not any(comparison.to_arrow()["significant"].to_pylist())


def test_another_kind_is_marked_and_left_out(rng):
    text = version(rng, {"kind": "string", "epsilon": 3}, {"a": 1}, 25_000, ["a", "b"])
    result = pooled_result([text, version(rng, ABC, {"b": 1})], 0.05)
    assert [(each.weight, each.is_pooled) for each in result.versions] == [
        (0.8, True),
        (0.2, False),
    ]
    row = rows_by_value(result.estimates)["b"]
    assert (row["partial"], result.estimates.reports) == (True, 100_000)
    assert row["low"] < 0.8 < 0.99 < row["share"]


def test_strings_pool_across_filters(rng):
    parts = [
        version(rng, {"kind": "string", "epsilon": 3, "bits": bits}, shares, devices, ["a", "b"])
        for bits, shares, devices in (
            (32, {"a": 1}, 75_000),
            (64, {"b": 1}, 25_000),
            (16, {"a": 1}, 3),
        )
    ]
    row = rows_by_value(pooled(*parts))["a"]
    assert (row["share"], row["ambiguous"]) == (pytest.approx(0.75, abs=0.02), False)


def test_a_set_that_gains_a_value_keeps_its_other_intervals(rng):
    shares = {("a", "b"): 0.5, ("a", "c", "new"): 0.3, ("b", "c"): 0.2}
    old, new = (
        version(rng, {"kind": "set", "values": values, "max_items": 3, "epsilon": 4}, shares)
        for values in (["a", "b", "c"], ["a", "b", "c", "new"])
    )
    both = pooled(old, new)
    rows = rows_by_value(both)
    for value, truth in {"a": 0.8, "b": 0.7, "c": 0.5}.items():
        assert truth - 0.03 < rows[value]["low"] < rows[value]["high"] < truth + 0.03
    assert rows["new"]["partial"]
    assert rows["new"]["low"] < 0.3 < rows["new"]["high"]
    assert not changes(old.estimates, both)
