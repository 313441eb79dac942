"""Means, histograms and their intervals, over repeated seeded runs."""

import numpy as np
import pytest

from hushtally.aggregator import decode, tally, write_reports
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.inference.partitions import LevelFit
from hushtally.aggregator.mechanisms.common.partitioned import partitions_of
from hushtally.shared.report import Report
from hushtally.simulations.mechanisms.common.true_shares import TrueShares
from hushtally.simulations.tallies import draw_tally
from support.numeric import histogram, number, simulator_of, vector

NUMBERS = [0, 7.3, 12.9, 21.1, 33.3, 48.2, 95, None]
VECTORS = [(3, 4), (0, 1), (-1, 2), (30, 0), (4, 0), (1, 1), (2, 2), None]
COUNTS = np.array([3, 9, 20, 15, 8, 4, 1, 20]) * 1000


def repeated(metric, recorded, counts, runs, periods=1):
    simulator, rng = simulator_of(metric, recorded), np.random.default_rng(1)
    results = [decode(draw_tally(simulator, counts, rng, periods)) for _ in range(runs)]
    return simulator, results


def column(tables, name):
    return np.array([table[name].to_pylist() for table in tables])


def coverage(tables, truth):
    return np.mean((column(tables, "low") <= truth) & (truth <= column(tables, "high")))


def assert_calibrated(estimates, errors, truth, least=0.85):
    scores = (estimates - truth) / errors
    assert abs(scores.mean()) < 0.25
    assert least < scores.std() < 1.15


@pytest.mark.parametrize("periods", [1, 30])
@pytest.mark.parametrize(
    ("metric", "recorded"),
    [
        (number(epsilon=0.5), NUMBERS),
        (number(epsilon=3), NUMBERS),
        (number(epsilon=2, memoize=False), NUMBERS),
        (number(epsilon=1, mechanism="laplace"), NUMBERS),
        (vector(), VECTORS),
    ],
)
def test_means_totals_and_nones_share_are_as_good_as_they_say(metric, recorded, periods):
    simulator, results = repeated(metric, recorded, COUNTS, 250, periods)
    tables = [each.to_arrow() for each in results]
    truth = np.array(list(simulator.truth(COUNTS).values()))
    errors = column(tables, "std_error")
    # Rounding is allowed for at its worst, and over many periods it is much of the error.
    least = 0.85 if periods == 1 else 0.75
    assert_calibrated(column(tables, "mean"), errors, truth, least)
    assert coverage(tables, truth) > 0.91
    total = truth * COUNTS[:-1].sum() * periods
    assert_calibrated(column(tables, "total"), column(tables, "total_std_error"), total, least)
    none = [each.extras["none"] for each in results]
    assert_calibrated(column(none, "unbiased_share"), column(none, "std_error"), 0.25, least=0.75)
    planned = simulator.std_error(TrueShares(COUNTS / COUNTS.sum()), COUNTS.sum(), periods)
    assert np.std(column(tables, "mean") - truth) == pytest.approx(planned, rel=0.12)
    assert 0.99 * planned < errors.mean() < 1.25 * planned


@pytest.mark.parametrize("steps", [1, 3])
def test_the_allowance_for_rounding_is_exact_halfway_between_levels(steps):
    metric, middle = number(epsilon=12, max_values=steps + 2), 50
    _, results = repeated(metric, [middle], np.array([2000]), 150)
    tables = [each.to_arrow() for each in results]
    assert_calibrated(column(tables, "mean"), column(tables, "std_error"), middle)


@pytest.mark.parametrize("devices", [3, 30, 300])
@pytest.mark.parametrize("keys", [{}, {"epsilon": 8}, {"epsilon": 8, "mechanism": "laplace"}])
def test_intervals_hold_with_few_reports_and_empty_cohorts(keys, devices):
    counts = np.array([devices // 3] * 3)
    _, results = repeated(number(**keys), [11, 62, None], counts, 150)
    assert coverage([each.to_arrow() for each in results], 36.5) > 0.9


@pytest.mark.parametrize("metric", [number(), number(mechanism="laplace"), vector()])
def test_with_no_value_at_all_the_interval_is_the_range(metric):
    _, (result,) = repeated(metric, [None], np.array([5000]), 1)
    row = result.to_arrow().to_pylist()[0]
    assert (row["low"], row["high"]) in ((0, 100), (-5, 5))
    assert "Too few reports hold a value" in result.warnings[0]


@pytest.mark.parametrize(
    ("metric", "value", "mean"),
    [
        (number(), 33.3, 33.3),
        (number(epsilon=0.001, mechanism="laplace"), 33.3, 33.3),
        (vector(epsilon=20), (3.3, 1), 3.3),
    ],
)
def test_a_million_million_reports_neither_overflow_nor_show_bias(metric, value, mean):
    _, (result,) = repeated(metric, [value, None], np.array([10**12, 10**11]), 1)
    row = result.to_arrow().to_pylist()[0]
    assert abs(row["mean"] - mean) < 4 * row["std_error"] < 1


@pytest.mark.parametrize(("epsilon", "periods"), [(0.5, 1), (2, 30), (6, 1)])
def test_a_histograms_shares_and_quantiles_are_as_good_as_they_say(epsilon, periods):
    metric = histogram(epsilon=epsilon)
    simulator, results = repeated(metric, NUMBERS, COUNTS, 25, periods)
    tables = [each.to_arrow() for each in results]
    shares = simulator.truth(COUNTS)
    truth = np.array([shares.get(label, 0) for label in metric.mechanism.domain.labels])
    assert tables[0]["bucket"].to_pylist() == list(range(11))
    assert_calibrated(column(tables, "unbiased_share"), column(tables, "std_error"), truth)
    assert coverage(tables, truth) > 0.91
    assert column(tables, "share").sum(axis=1) == pytest.approx(1)
    quantiles = [each.extras["quantiles"] for each in results]
    assert quantiles[0]["value"].to_pylist() == ["median", "p90", "p99"]
    assert coverage(quantiles, np.array([12.9, 33.3, 95])) > 0.93


def test_empty_buckets_keep_less_than_the_positive_half_of_their_noise():
    _, results = repeated(histogram(epsilon=3, buckets=8), [5, 55, 99], COUNTS[1:4], 12)
    tables, empty = [each.to_arrow() for each in results], [1, 2, 3, 5, 6]
    noise = np.maximum(column(tables, "unbiased_share")[:, empty], 0)
    assert column(tables, "share")[:, empty].mean() < 0.8 * noise.mean()


def test_many_reports_give_a_spiky_histogram_as_it_is():
    counts = np.array([5, 90, 5]) * 10**10
    _, (result,) = repeated(histogram(epsilon=20), [5, 45, 500], counts, 1)
    expected = [0.05, 0, 0, 0, 0.9, 0, 0, 0, 0, 0.05, 0]
    assert result.to_arrow()["share"].to_pylist() == pytest.approx(expected, abs=1e-6)
    median, _, p99 = result.extras["quantiles"].to_pylist()
    assert median == {"value": "median", "estimate": pytest.approx(45), "low": 40, "high": 50}
    assert (p99["low"], p99["high"]) == (90, 100)
    assert result.warnings == ("The p99 may be above 100, where the buckets end.",)


@pytest.mark.parametrize("buckets", [2, 3, 4, 5, 7, 15, 16, 17, 33])
def test_the_cohorts_together_tell_every_bucket_apart(buckets):
    for epsilon in (0.5, 1, 1.5, 2, 2.5, 3, 4, 20):
        mechanism = histogram(buckets=buckets, epsilon=epsilon).mechanism
        fit = LevelFit(partitions_of(mechanism), np.full(mechanism.cohorts, 1e9))
        assert fit.covariance(np.full(buckets + 1, 1 / (buckets + 1)), 1).max() < 1e-7


def stored(metric, folder, reports):
    def report(cohort, bits):
        packed = bits.to_bytes(metric.mechanism.width, "little")
        return Report("m", metric.fingerprint, "2026-01-05", cohort, packed, (), metric.parameters)

    write_reports([report(*each) for each in reports], folder)
    return tally(folder, metric)


@pytest.mark.parametrize(
    "metric", [number(epsilon=3), number(mechanism="laplace"), histogram(), vector()]
)
def test_a_row_with_impossible_bits_is_damage(metric, tmp_path):
    with pytest.raises(DamagedFileError, match="past the last"):
        stored(metric, tmp_path, [(0, (1 << metric.mechanism.bits) - 1)])


def test_a_cell_of_another_cohort_is_left_out_and_spoils_nothing(tmp_path):
    metric = histogram()
    coarsest = metric.mechanism.cohorts - 1
    stray = metric.mechanism.cell_count(coarsest)
    assert metric.mechanism.is_plausible(stray)
    honest = [(cohort, cohort % 2) for cohort in range(coarsest + 1)] * 20
    clean, mixed = (
        decode(stored(metric, tmp_path / name, reports)).to_arrow()["unbiased_share"].to_pylist()
        for name, reports in (("clean", honest), ("mixed", [*honest, (coarsest, stray)]))
    )
    assert mixed == pytest.approx(clean, abs=1e-3)
