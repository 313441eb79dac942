import math
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from hushtally.aggregator import InputError, compare, decode
from hushtally.simulations.tallies import draw_tally
from hushtally.simulations.trials.comparisons import SETUPS, Experiment, false_alarms
from support.metrics import define_metric
from support.numeric import histogram, number, simulator_of
from support.text import joint, rows_by_value

TIMES = np.arange(0.5, 100)


def sample(metric, recorded, shares, devices=50_000, seed=0, candidates=None):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(devices, np.divide(shares, np.sum(shares)))
    return decode(draw_tally(simulator_of(metric, recorded), counts, rng), candidates)


def category(*values, **keys):
    return define_metric("m", **{"kind": "category", "values": [*values], "epsilon": 4} | keys)


def significant(comparison):
    return {value for value, row in rows_by_value(comparison).items() if row["significant"]}


@pytest.mark.slow
@pytest.mark.parametrize("name", SETUPS)
def test_every_mechanism_in_a_few_trials(name):
    """`hushtally-sim bench analysis` has enough trials for close bounds."""
    experiment = Experiment(SETUPS[name], 8, np.random.default_rng(1))
    samples = experiment.draw(150 if name in ("dither", "laplace", "gaussian") else 12)
    coverage, width = np.mean(list(experiment.intervals(samples)), axis=0)
    assert coverage >= 0.85
    assert 0.7 <= width <= 1.6
    assert false_alarms(samples) <= (0.08 if len(samples) > 100 else 0.25)
    assert experiment.power(samples, 3) >= 0.65


def test_the_error_of_a_share_includes_sampling_error():
    metric = category("x", "y", epsilon=12)
    a, b = (sample(metric, "xy", [1, 1], 10_000, seed) for seed in (1, 2))
    row = rows_by_value(compare(a, b))["x"]
    assert row["std_error"] == pytest.approx(math.sqrt(2 * 0.25 / 10_000), rel=0.01)
    assert row["change"] == pytest.approx(b.combine("x").value - a.combine("x").value)
    (of_sums,) = compare(a.combine("x"), b.combine("x")).to_arrow().to_pylist()
    assert of_sums["std_error"] == pytest.approx(row["std_error"], rel=0.01)


def test_a_small_group_without_a_rare_value_is_no_finding():
    metric = category("x", "rare", epsilon=12)
    large = sample(metric, ["x", "rare"], [999, 1], 1_000_000)
    assert not significant(compare(large, sample(metric, ["x"], [1], 1000)))


def test_absent_candidates_hide_no_change():
    metric = define_metric("m", kind="string", epsilon=4, cohorts=32)
    candidates = ["x", "y", *map(str, range(2000))]
    a = sample(metric, "xy", [0.5, 0.5], seed=1, candidates=candidates)
    b = sample(metric, "xy", [0.47, 0.53], seed=2, candidates=candidates[::-1])
    comparison = compare(a, b)
    assert significant(comparison) == {"x", "y"}
    assert not comparison.warnings


def test_a_slower_median_is_found_with_its_size():
    a, b = (
        sample(histogram(buckets=20), TIMES, np.exp(-(((TIMES - middle) / 15) ** 2)), seed=middle)
        for middle in (40, 44)
    )
    row = rows_by_value(compare(a, b))["median"]
    assert (row["quantity"], row["significant"]) == ("quantile", True)
    assert 2 < row["low"] < 4 < row["high"] < 6
    assert rows_by_value(compare(b, a))["median"]["low"] == pytest.approx(-row["high"])
    assert not significant(compare(a, a))


def test_a_mean_and_its_share_without_a_value():
    a = sample(number(), [20, 60, None], [0.45, 0.45, 0.1], seed=1)
    b = sample(number(epsilon=3), [20, 60, None], [0.2, 0.6, 0.2], seed=2)
    rows = rows_by_value(compare(a, b))
    assert rows["m"]["low"] < 10 < rows["m"]["high"]
    assert significant(compare(a, b)) == {"m", "(none)"}


def test_a_mean_that_nobody_holds_is_not_compared():
    row = rows_by_value(compare(sample(number(), [90], [1]), sample(number(), [None], [1])))["m"]
    assert (row["significant"], row["high"]) == (False, math.inf)


def test_margins_are_compared_too():
    pairs = [("Safari", "iOS"), ("Chrome", "iOS")]
    a, b = (sample(joint(), pairs, [share, 1 - share]) for share in (0.3, 0.5))
    expected = {"Safari | iOS", "Chrome | iOS", "first=Safari", "first=Chrome"}
    assert significant(compare(a, b)) == expected


def test_a_value_that_leaves_other_is_no_change():
    a = sample(category("x"), "xy", [1, 1], seed=1)
    comparison = compare(a, sample(category("x", "y"), "xy", [1, 1], seed=2))
    assert set(rows_by_value(comparison)) == {"x", "(none)"}
    assert set(comparison.warning_codes) == {"not_compared"}
    assert "such as 'y'" in comparison.warnings[-1]


@pytest.mark.parametrize(("days_ago", "codes"), [(1, ("incomplete",)), (300, ())])
def test_recent_periods_of_unknown_age_get_a_warning(days_ago, codes):
    estimates, last = sample(category("x"), "x", [1]), date.today() - timedelta(days_ago)
    a, b = (replace(estimates, periods=(str(last - timedelta(back)),)) for back in (7, 0))
    assert compare(a, b).warning_codes == codes
    assert compare(b, b).warning_codes == ()


def test_two_sums_of_the_same_reports_are_not_taken_as_independent():
    estimates = sample(define_metric("m", kind="boolean", epsilon=1), [True, False], [1, 1])
    comparison = compare(estimates.combine("true"), estimates.combine("false"))
    exact = estimates.combine({"true": -1, "false": 1})
    assert comparison.to_arrow()["std_error"][0].as_py() > exact.std_error


def test_mistakes_are_named():
    shares, mean = sample(category("x"), "x", [1]), sample(number(), [1], [1])
    with pytest.raises(InputError, match="A share cannot be compared with a mean"):
        compare(shares, mean)
    with pytest.raises(InputError, match="two Estimates"):
        compare(shares, shares.combine("x"))
    other = define_metric("other", kind="number", low=0, high=1, epsilon=1)
    with pytest.raises(InputError, match="no value in common"):
        compare(mean, sample(other, [1], [1]))
