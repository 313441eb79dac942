"""Junk is flagged, honest reports are not, and liars move a result no further than it says."""

import json
import math
from itertools import product

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import binom

from hushtally.aggregator import compare, decode, tally, write_tally
from hushtally.aggregator.analysis.diagnostics import failed_checks
from hushtally.aggregator.inference.partitions import LevelFit
from hushtally.aggregator.inference.tails import Trials, log_tail
from hushtally.aggregator.mechanisms import add_reports, empty_tally, estimator_for
from hushtally.aggregator.mechanisms.common.hamming_weights import count_weights
from hushtally.aggregator.mechanisms.common.numbered import rows_of
from hushtally.aggregator.mechanisms.common.partitioned import partitions_of
from hushtally.shared.errors import InputError
from hushtally.shared.mechanisms.gaussian import LAST
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.tallies import draw_tally
from hushtally.simulations.trials.comparisons import SETUPS
from hushtally.simulations.trials.dishonest import (
    JUNK,
    PERIOD,
    draw_held,
    example_simulator,
    honest_flagged,
    honest_tally,
    junk_flagged,
    junk_reports,
)
from support.commands import hushtally
from support.metrics import define_metric
from support.reference import ROOT

UNARY = {"kind": "category", "mechanism": "unary", "values": [f"v{n}" for n in range(60)]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def with_reports(honest, cohorts, rows):
    junk = empty_tally(honest.metric)
    add_reports(junk, PERIOD, np.asarray(cohorts), rows)
    return honest + junk


@pytest.mark.parametrize(
    ("keys", "epsilon"),
    [({"kind": "string"}, 1), ({"kind": "string"}, 5.5), (UNARY, 2), (UNARY, 4)],
)
def test_one_percent_of_junk_in_a_million_reports_is_flagged(keys, epsilon, rng):
    metric = define_metric("m", epsilon=epsilon, **keys)
    assert np.mean(list(junk_flagged(metric, 10**6, 0, rng, 20)), axis=0).min() >= 0.95


@pytest.mark.parametrize("name", SETUPS)
def test_honest_tallies_of_any_size_pass(name, rng):
    keys = SETUPS[name].keys
    for epsilon, memoize in product((0.5, 8), {False, "delta" not in keys}):
        metric = define_metric("m", epsilon=epsilon, memoize=memoize, **keys)
        assert honest_flagged(metric, 6, 5000, rng) == 0


@pytest.mark.parametrize("keys", [{"hashes": 4, "bits": 16}, {"f": 0.5, "p": 0.5, "q": 0.75}])
def test_a_billion_devices_with_one_value_pass_whatever_its_hashes(keys, rng):
    metric = define_metric("m", kind="string", **({} if "f" in keys else {"epsilon": 8}), **keys)
    for value, periods in product("abcde", (1, 30)):
        drawn = draw_tally(simulator_for(metric, [value]), np.array([10**9]), rng, periods)
        assert not failed_checks(drawn)


def test_one_device_that_reports_for_a_year_among_many_that_report_once(rng):
    simulator = example_simulator(define_metric("m", kind="string", epsilon=2))
    crowd = honest_tally(simulator, draw_held(simulator, 1000, 1, rng), rng)
    assert not failed_checks(crowd + honest_tally(simulator, np.zeros(1, int), rng, 365))


def test_the_tail_bound_is_above_the_exact_tail_and_close_to_it(rng):
    for size, rate in product((1, 7, 300, 10**6), (1e-4, 0.3, 0.99)):
        for ones in np.unique(binom.isf([0.3, 1e-3, 1e-9], size, rate)):
            bound = log_tail(ones, [Trials(size, rate)], above=True)
            assert 0 <= bound - binom.logsf(ones - 1, size, rate) + 1e-9 < 3.5
            # Five copies of each bit are no more evidence than one.
            copies = log_tail(5 * ones, [Trials(5 * size, rate)], 5, above=True)
            assert copies == pytest.approx(bound, rel=0.01, abs=1e-3)


@pytest.mark.parametrize("width", [1, 3, 8, 15, 32, 77, 128])
def test_weights_are_counted_for_any_width(width, rng):
    rows = rng.integers(256, size=(3000, width), dtype=np.uint8)
    rows[1] = 255
    for stride in (1, 3):
        weights = np.unpackbits(rows[stride // 2 :: stride], axis=1).sum(axis=1)
        found, counts = np.unique(weights, return_counts=True)
        assert count_weights(rows, stride) == dict(zip(found, counts * stride, strict=True))


@pytest.mark.parametrize("kind", JUNK)
def test_a_suspect_result_says_so_and_nothing_in_it_is_significant(kind, rng, tmp_path):
    simulator = example_simulator(define_metric("m", epsilon=2, **UNARY))
    honest = honest_tally(simulator, draw_held(simulator, 200_000, 1, rng), rng)
    junk = junk_reports(simulator, kind, np.zeros(10_000, int), rng)
    write_tally(with_reports(honest, *junk), tmp_path / "t.parquet")
    good, bad = decode(honest), decode(tally(tmp_path / "t.parquet", simulator.metric))
    assert (good.suspect, good.warnings) == (False, ())
    assert bad.summary()["suspect"] is True
    assert "suspect_bits" in bad.warning_codes
    assert not any(compare(good, bad).to_arrow()["significant"].to_pylist())
    assert not compare(good.combine("v0"), bad.combine("v0")).to_arrow()["significant"][0].as_py()


def test_tally_files_keep_weights_and_open_without_them(rng, tmp_path):
    simulator = example_simulator(define_metric("m", epsilon=2, **UNARY))
    honest = honest_tally(simulator, draw_held(simulator, 5000, 0, rng), rng, periods=2)
    write_tally(honest, file := tmp_path / "t.parquet")
    table = pq.read_table(file)
    rows = json.loads(table["weights"][0].as_py())
    assert sum(count for *_, count in rows) == pytest.approx(10_000, rel=0.01)
    pq.write_table(table.drop_columns("weights"), file)
    assert not decode(tally(file, simulator.metric)).suspect
    pq.write_table(
        table.drop_columns("weights").append_column("weights", [['[["", 63, 1]]']]), file
    )
    with pytest.raises(InputError, match="weights"):
        tally(file, simulator.metric)


def test_stored_weights_show_copies_that_the_sums_hide(tmp_path):
    """The golden tally has 200,000 honest reports, and 4,000 copies of one with 8 bits set."""
    metric, file = define_metric("m", epsilon=2, **UNARY), ROOT / "tests/golden/weights-1.parquet"
    assert "exactly 8 bit(s)" in decode(tally(file, metric)).warnings[0]
    pq.write_table(pq.read_table(file).drop_columns("weights"), tmp_path / "t.parquet")
    assert not decode(tally(tmp_path / "t.parquet", metric)).suspect


def test_no_interval_of_a_large_sample_is_a_point(rng):
    simulator = example_simulator(define_metric("m", epsilon=2, **UNARY))
    for _ in range(5):
        drawn = draw_tally(simulator, np.array([10**6] + [0] * (len(simulator.values) - 1)), rng)
        rows = decode(drawn).to_arrow().to_pylist()
        assert all(row["high"] - row["low"] > 0.2 * row["std_error"] for row in rows)


@pytest.mark.parametrize("name", sorted(set(SETUPS) - {"gaussian"}))
def test_many_copies_of_one_report_are_flagged_for_every_mechanism(name, rng):
    simulator = example_simulator(define_metric("m", epsilon=1, **SETUPS[name].keys))
    honest = honest_tally(simulator, np.zeros(20_000, int), rng)
    cohort = np.zeros(1, int)
    row = simulator.encode(cohort, cohort, rng)
    assert failed_checks(with_reports(honest, np.repeat(cohort, 10_000), np.repeat(row, 10_000, 0)))


def test_vectors_without_room_in_the_range_are_flagged(rng):
    simulator = example_simulator(define_metric("m", epsilon=1, **SETUPS["gaussian"].keys))
    honest = honest_tally(simulator, np.zeros(100_000, int), rng)
    rows = np.full((1000, 3), LAST, "<u4").view(np.uint8)
    assert decode(with_reports(honest, np.zeros(1000, int), rows)).suspect


def test_googles_counts_are_checked(tmp_path, rng):
    (tmp_path / "params.csv").write_text("k,h,m,p,q,f\n16,2,8,0.5,0.75,0.5\n")
    (tmp_path / "values.txt").write_text("a\nb\n")
    rates = np.where(np.arange(16) < 2, 0.6875, 0.5625)
    for junk in (0, 2000):
        ones = rng.binomial(100_000, rates, (8, 16)) + junk
        np.savetxt(tmp_path / "counts.csv", np.c_[np.full(8, 100_000 + junk), ones], "%d", ",")
        files = [f"--rappor-{name}={tmp_path / name}.csv" for name in ("params", "counts")]
        output = hushtally("decode", *files, "--candidates", tmp_path / "values.txt").stdout
        assert ("SUSPECT" in output) == bool(junk)


def strongest_lies(simulator, count):
    """Candidates for the optimal liar: cohorts and rows."""
    mechanism = simulator.mechanism
    spread = np.arange(count) % mechanism.cohorts
    if mechanism.name == "gaussian":
        for words in product((0, LAST), repeat=mechanism.words):
            yield spread, np.tile(np.array(words, "<u4").view(np.uint8), (count, 1))
    elif mechanism.name in ("direct", "dither", "square_wave", "laplace"):
        for cohort in range(mechanism.cohorts):
            is_laplace = mechanism.name == "laplace"
            cells = getattr(mechanism, "cell_count", lambda _: mechanism.domain.size)(cohort)
            for number in (0, mechanism.last) if is_laplace else range(cells):
                yield np.full(count, cohort), rows_of(np.full(count, number), mechanism.width)
    elif mechanism.name == "subset":
        for bit in range(mechanism.item_bits):
            bits = np.isin(np.arange(mechanism.bits), bit + np.arange(mechanism.subset_size))
            yield spread, np.tile(np.packbits(bits, bitorder="little"), (count, 1))
    elif mechanism.name == "hcms":
        value, coefficients = simulator.values[0], 1 + np.arange(count) % (mechanism.row_bits - 1)
        pairs = zip(spread.tolist(), coefficients.tolist(), strict=True)
        signs = np.array([mechanism.true_sign(value, *pair) for pair in pairs])
        yield spread, rows_of(2 * coefficients + 1 - signs, mechanism.width)
    else:
        for held in range(len(simulator.values)):
            bits = np.zeros((count, mechanism.bits), bool)
            bits[np.arange(count), simulator.positions(np.full(count, held), spread)] = True
            yield from ((spread, np.packbits(b, 1, "little")) for b in (bits, ~bits))


@pytest.mark.parametrize(
    "name", [n for n in SETUPS if not n.startswith(("joint", "prefixes", "rappor,"))]
)
def test_an_optimal_liar_reaches_the_stated_shift_and_no_more(name, rng):
    setup = SETUPS[name]
    metric = define_metric("m", epsilon=4 if name in ("laplace", "gaussian") else 1, **setup.keys)
    simulator = simulator_for(metric, list(map(metric.mechanism.domain.normalize, setup.recorded)))
    held = rng.choice(5, 396_000, p=[0.5, 0.2, 0.15, 0.1, 0.05])
    honest = honest_tally(simulator, held, rng)
    candidates = (
        simulator.candidates() if estimator_for(metric.mechanism).needs_candidates else None
    )

    stated = decode(honest, candidates)

    def figures(total):
        if name == "square_wave":  # Its smoothing is slow, and is not what is bounded.
            partitions, counts = partitions_of(metric.mechanism), total.sums.astype(float)
            return LevelFit(partitions, counts.sum(axis=1), stated.fit.share + 1e-6).shares(counts)
        estimates = decode(total, candidates)
        is_mean = simulator.measure == "mean"
        return estimates.to_arrow()["mean"].to_numpy() if is_mean else estimates.fit.unbiased

    before, lies = figures(honest), strongest_lies(simulator, 4000)
    moved = max(np.abs(figures(with_reports(honest, *lie)) - before).max() for lie in lies)
    assert 0.8 < moved / stated.dishonest_shift < 1.01


@pytest.mark.parametrize("name", ["dither", "laplace", "gaussian", "square_wave", "direct"])
def test_intervals_of_small_samples_hold_and_never_collapse(name, rng):
    setup, held = SETUPS[name], []
    metric = define_metric("m", epsilon=2, **setup.keys)
    simulator = simulator_for(metric, list(map(metric.mechanism.domain.normalize, setup.recorded)))
    for counts in [(1, 29, 0, 0, 0), (2, 1, 1, 0, 1), (10, 9, 5, 4, 2)] * (
        3 if name == "square_wave" else 25
    ):
        estimates = decode(draw_tally(simulator, np.array(counts), rng))
        assert {"few_reports", "few_values"} & set(estimates.warning_codes)
        truth = {"(none)": counts[-1] / sum(counts)} | simulator.truth(np.array(counts))
        none = estimates.extras["none"].to_pylist() if "none" in estimates.extras else []
        for row in [*estimates.to_arrow().to_pylist(), *none]:
            held.append(row["low"] <= truth.get(row["value"], 0) <= row["high"])
            assert row["high"] - row["low"] >= 0.5 * min(row["std_error"], 1)
    assert np.mean(held) >= 0.95 - 2 * math.sqrt(0.05 / len(held))
