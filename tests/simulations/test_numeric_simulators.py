"""Bulk encoding beside the real Encoder, and the numeric kinds on real flights."""

import csv
from functools import cache

import numpy as np
import pyarrow.csv
import pytest
from scipy import stats

from hushtally.aggregator import decode
from hushtally.aggregator.mechanisms import add_reports, empty_tally
from hushtally.simulations.mechanisms.common.true_shares import TrueShares
from hushtally.simulations.tallies import draw_tally
from support.commands import hushtally, hushtally_sim
from support.encoding import real_reports
from support.metrics import define_metric
from support.numeric import histogram, number, simulator_of, tally_of, vector
from support.oracles import hybrid_variance, laplace_variance
from support.reference import reference
from support.text import rows_by_value

DEVICES = 3000
FALSE_ALARM = 1e-6
CASES = [
    (number(epsilon=0.8), [13.7, None]),
    (number(epsilon=5, memoize=False), [13.7, None]),
    (number(epsilon=4, mechanism="laplace"), [13.7, None]),
    (histogram(epsilon=3), [35, None]),
    (vector(epsilon=10), [(30, -40), None]),
]


@pytest.mark.parametrize(("metric", "recorded"), CASES)
def test_bulk_reports_are_distributed_as_real_ones(metric, recorded):
    simulator, rng = simulator_of(metric, recorded), np.random.default_rng(0)
    held = np.arange(DEVICES) % 2
    real = real_reports(metric, [recorded[index] for index in held])
    cohorts = np.array([report.cohort for report in real])
    bulk = [row.tobytes() for row in simulator.encode(held, cohorts, rng)]

    def evidence(packed):
        numbers = (int.from_bytes(each, "little") for each in packed)
        return np.array(list(map(simulator.evidence, cohorts, numbers)))

    real_scores, bulk_scores = evidence(report.bits for report in real), evidence(bulk)
    assert real_scores[held == 0].mean() > real_scores[held == 1].mean()
    for index in (0, 1):
        samples = real_scores[held == index], bulk_scores[held == index]
        assert stats.ks_2samp(*samples, method="asymp").pvalue > FALSE_ALARM


@pytest.mark.parametrize(("metric", "recorded"), CASES)
def test_real_bulk_and_drawn_tallies_all_decode_to_the_truth(metric, recorded):
    simulator, rng = simulator_of(metric, recorded), np.random.default_rng(0)
    counts = np.array([3, 1]) * DEVICES // 4
    held = np.repeat([0, 1], counts)
    bulk, cohorts = empty_tally(metric), simulator.draw_cohorts(DEVICES, rng)
    add_reports(bulk, "2026-01-05", cohorts, simulator.encode(held, cohorts, rng))
    real = tally_of(metric, real_reports(metric, [recorded[index] for index in held], seed=1))
    truth = simulator.truth(counts)
    for total in (real, bulk, draw_tally(simulator, counts, rng)):
        for row in decode(total).to_arrow().to_pylist():
            estimate = row.get("mean", row.get("unbiased_share"))
            assert abs(estimate - truth.get(row["value"], 0)) < 4 * row["std_error"]


@pytest.mark.parametrize("epsilon", [0.3, 0.5, 1, 1.5, 2, 3, 4, 6, 8])
def test_the_default_has_less_variance_than_the_published_mechanisms(epsilon):
    """For values spread evenly about the middle, where carrying None costs the least."""
    recorded = np.linspace(0, 100, 201)
    simulator = simulator_of(number(epsilon=epsilon, memoize=False), recorded)
    ours = (simulator.std_error(TrueShares(np.full(201, 1 / 201)), 10**6, 1) / 50) ** 2 * 10**6
    # Neither can send None. Near epsilon 1, a cell for it costs the most.
    allowance = 1.25 if 1 <= epsilon <= 2 else 1
    assert ours < min(allowance * hybrid_variance(epsilon, 1 / 3), laplace_variance(epsilon))


@cache
def flights(column):
    """Its distinct numbers, with NaN for an empty cell, and their counts."""
    options = pyarrow.csv.ConvertOptions(include_columns=[column])
    table = pyarrow.csv.read_csv(reference("data/flights.csv.gz"), convert_options=options)
    return np.unique(table[column].to_numpy().astype(float), return_counts=True)


def repeated(metric, values, counts, runs):
    simulator, rng = simulator_of(metric, values), np.random.default_rng(0)
    return [decode(draw_tally(simulator, counts, rng)) for _ in range(runs)]


def assert_coverage(tables, truth):
    """95%, less three standard errors of so many intervals."""
    held = np.array(
        [(t["low"].to_numpy() <= truth) & (truth <= t["high"].to_numpy()) for t in tables]
    )
    assert held.mean() >= round(0.95 - 3 * np.sqrt(0.95 * 0.05 / held.size), 3)


@pytest.mark.parametrize("epsilon", [0.5, 1, 2, 4])
def test_on_flights_the_default_beats_laplace(epsilon):
    numbers, counts = flights("distance")
    truth, errors = np.average(numbers, weights=counts), []
    for keys in ({"mechanism": "laplace"}, {}):
        metric = number(high=5000, epsilon=epsilon, memoize=False, **keys)
        tables = [each.to_arrow() for each in repeated(metric, numbers.tolist(), counts, 100)]
        errors.append(np.mean([(table["mean"][0].as_py() - truth) ** 2 for table in tables]))
    laplace, default = errors
    assert default <= min(laplace, 2500**2 * laplace_variance(epsilon) / counts.sum())
    assert_coverage(tables, truth)


@pytest.mark.parametrize(
    ("column", "keys"),
    [
        ("dep_delay", {"low": -30, "high": 290}),
        ("air_time", {"low": 20, "high": 700, "scale": "log"}),
    ],
)
def test_on_flights_a_histogram_beats_a_category(column, keys):
    metric, (numbers, sizes) = histogram(epsilon=1, buckets=32, **keys), flights(column)
    domain = metric.mechanism.domain
    buckets = domain.labels[:-1]
    levels = [domain.index[domain.normalize(each)] for each in numbers]
    counts = np.bincount(levels, sizes, domain.size).astype(np.int64)

    def wasserstein(estimates):
        rows = rows_by_value(estimates)
        shares = np.array([rows[label]["share"] for label in buckets])
        gaps = np.cumsum(shares / shares.sum() - counts[:-1] / counts[:-1].sum())
        return np.abs(gaps[:-1]) @ np.diff(np.convolve(domain.edges, [0.5, 0.5], "valid"))

    category = define_metric("m", kind="category", epsilon=1, values=buckets)
    ours, theirs = (repeated(each, domain.labels, counts, 6) for each in (metric, category))
    assert sum(map(wasserstein, ours)) <= sum(map(wasserstein, theirs))
    assert_coverage([each.to_arrow() for each in ours], counts / counts.sum())
    clamped = np.clip(np.repeat(numbers, sizes), keys["low"], keys["high"])
    quantiles = np.nanquantile(clamped, [0.5, 0.9, 0.99])
    assert_coverage([each.extras["quantiles"] for each in ours], quantiles)


def test_a_column_with_gaps_goes_from_the_command_line_to_a_mean(tmp_path):
    (tmp_path / "trips.csv").write_text("id,miles\n" + "a,10\nb,30.5\nc,\nd,900\n" * 5000)
    (tmp_path / "metrics.toml").write_text(
        '[metrics.miles]\nkind = "number"\nlow = 0\nhigh = 50\nepsilon = 4.0\n'
    )
    metric = "--metrics", tmp_path / "metrics.toml", "--metric", "miles"
    store, out = tmp_path / "store", tmp_path / "out.csv"
    population = tmp_path / "trips.csv", "--column", "miles", "--seed", 0
    hushtally_sim("encode", *population, *metric, "--out", store)
    hushtally("decode", store, *metric, "--out", out)
    (row,) = csv.DictReader(out.read_text().splitlines())
    (none,) = csv.DictReader((tmp_path / "out.none.csv").read_text().splitlines())
    assert list(row)[:6] == ["value", "mean", "std_error", "low", "high", "total"]
    assert float(row["mean"]) == pytest.approx(90.5 / 3, abs=0.4)
    assert float(row["total"]) == pytest.approx(90.5 * 5000, rel=0.02)
    assert float(none["share"]) == pytest.approx(0.25, abs=0.01)
