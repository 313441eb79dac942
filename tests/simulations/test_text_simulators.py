"""Bulk encoding beside the real Encoder, and the text kinds on real data."""

from collections import Counter

import numpy as np
import pytest

from hushtally.aggregator import decode
from hushtally.aggregator.mechanisms import add_reports, empty_tally
from hushtally.shared.pairs import Pair
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.mechanisms.common.true_shares import TrueShares
from hushtally.simulations.population_file import read_population
from hushtally.simulations.tallies import draw_tally, encoded_tally
from support.encoding import real_reports
from support.numeric import simulator_of, tally_of
from support.reference import reference
from support.text import STRING, discovery, joint, rows_by_value, sketch

TEXTS = ["привет", None]
PAIRS = [("Safari", "iOS"), ("a|b", None)]
CASES = {
    "cms": (sketch("cms", bits=20, hashes=16, epsilon=4), TEXTS),
    "hcms": (sketch("hcms", bits=32, hashes=16), TEXTS),
    "hcms once": (sketch("hcms", bits=32, hashes=16, memoize=False), TEXTS),
    "discovery": (discovery(max_length=5), TEXTS),
    "direct pairs": (joint(mechanism="direct"), PAIRS),
    "unary pairs": (joint(mechanism="unary"), PAIRS),
    "hashed pairs": (joint(STRING, bits=20, hashes=2, cohorts=16, epsilon=4), PAIRS),
}
DEVICES = 3000


@pytest.mark.parametrize(
    ("metric", "recorded"),
    [
        (discovery(max_length=5), ["", None, "a", "abcde", "abcdef", "ab😀", "привет"]),
        (joint(STRING, hashes=3), [None, *PAIRS]),
        (sketch("cms"), TEXTS),
    ],
)
def test_bulk_encoding_sets_the_bits_that_a_device_sets(metric, recorded):
    simulator = simulator_of(metric, recorded)
    held, cohorts = np.indices((len(recorded), metric.mechanism.cohorts)).reshape(2, -1)
    bulk = [
        sum({1 << bit for bit in bits}) for bits in simulator.positions(held, cohorts).T.tolist()
    ]
    values = [simulator.values[index] for index in held]
    assert bulk == list(map(metric.mechanism.true_bits, values, cohorts.tolist()))


@pytest.mark.parametrize("case", CASES)
def test_real_and_bulk_reports_are_alike_and_all_tallies_decode_to_the_truth(case):
    (metric, recorded), rng = CASES[case], np.random.default_rng(0)
    simulator, counts = simulator_of(metric, recorded), np.array([2, 1]) * DEVICES // 3
    held = np.repeat([0, 1], counts)
    real = real_reports(metric, [recorded[index] for index in held])
    cohorts = np.array([report.cohort for report in real])
    at_once = simulator.encode(held, cohorts, rng)
    in_stages = simulator.fresh(simulator.permanent(held, cohorts, rng), cohorts, rng)

    def traits(packed):
        """[device, trait]: how well a report fits its own value, and its number of set bits."""
        numbers = [int.from_bytes(bytes(each), "little") for each in packed]
        evidence = np.array(list(map(simulator.evidence, cohorts.tolist(), numbers)))
        return np.column_stack([evidence * (1 - 2 * held), [n.bit_count() for n in numbers]])

    expected = traits(report.bits for report in real)
    error = expected.std(axis=0) * np.sqrt(2 / DEVICES)
    assert expected[:, 0].mean() > 10 * error[0]
    for rows in (at_once, in_stages):
        assert np.all(np.abs(traits(rows).mean(axis=0) - expected.mean(axis=0)) < 5 * error)

    bulk = empty_tally(metric)
    add_reports(bulk, "2026-01-05", cohorts, at_once)
    for total in (tally_of(metric, real), bulk, draw_tally(simulator, counts, rng)):
        rows = rows_by_value(decode(total, simulator.candidates()))
        for value, share in simulator.truth(counts).items():
            assert abs(rows[value]["unbiased_share"] - share) < 5 * rows[value]["std_error"]


@pytest.mark.parametrize("periods", [1, 10])
@pytest.mark.parametrize(
    "metric",
    [
        sketch("cms", bits=64),
        sketch("hcms", bits=64),
        discovery(max_length=4),
        joint(),
        joint(STRING),
    ],
    ids=lambda metric: metric.mechanism.name,
)
def test_the_planner_predicts_the_errors_that_decoding_states(metric, periods):
    values = type(simulator_for(metric, [])).examples(metric.mechanism, 16)
    simulator, counts = simulator_for(metric, values), np.full(16, 20_000)
    total = draw_tally(simulator, counts, np.random.default_rng(0), periods)
    rows = rows_by_value(decode(total, simulator.candidates()))
    stated = np.mean([rows[str(value)]["std_error"] for value in values])
    planned = simulator.std_error(TrueShares(counts / counts.sum()), counts.sum(), periods)
    assert planned == pytest.approx(stated, rel=0.15)


def decoded_million(metric, file):
    """The estimates by value, and the true shares."""
    domain, rng = metric.mechanism.domain, np.random.default_rng(0)
    population = read_population(reference(f"data/{file}.csv"), cells=domain.cells)
    simulator = simulator_for(metric, population.values(domain))
    counts = population.draw(1_000_000, rng)
    candidates = simulator.candidates() if metric.kind == "joint" else None
    estimates = decode(encoded_tally(simulator, counts, rng), candidates)
    return rows_by_value(estimates), simulator.truth(counts)


@pytest.mark.parametrize("name", ["words_en", "words_ru", "gov_hostnames"])
def test_discovery_finds_the_top_ten_of_a_million_devices(name):
    rows, truth = decoded_million(discovery(max_length=16), name)
    found = rows.keys() - {"(none)"}
    assert len(found.intersection(sorted(truth, key=truth.get)[-10:])) >= 9
    assert np.mean([not truth.get(value) for value in found]) <= 0.05


def test_joint_counts_beat_the_product_of_the_true_margins():
    population = read_population(reference("data/joint_browser_os.csv"), cells=2)
    browsers, systems = Counter(), Counter()
    for (browser, system), share in zip(population.cells, population.shares, strict=True):
        browsers[browser] += share
        systems[system] += share
    metric = joint(STRING, {"kind": "category", "values": list(systems)})
    rows, truth = decoded_million(metric, "joint_browser_os")
    product = {str(Pair(a, b)): browsers[a] * systems[b] for a in browsers for b in systems}
    ours = sum((rows[cell]["share"] - truth.get(cell, 0)) ** 2 for cell in product)
    assert ours < 0.1 * sum((product[cell] - truth.get(cell, 0)) ** 2 for cell in product)
