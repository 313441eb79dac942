"""The areas of a web site that each visitor saw, as a set."""

import math
from collections.abc import Iterator

import numpy as np

from hushtally.aggregator.mechanisms.subset import subset_rates
from hushtally.shared.domain import Texts
from hushtally.shared.item_sets import ItemSets
from hushtally.shared.mechanisms.subset import Subset
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.audit.attack import DEVICES as AUDITED_DEVICES
from hushtally.simulations.audit.attack import Audit, pair_of
from hushtally.simulations.benchmarks.harness import Bench, Figure
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.parallel import Workers
from hushtally.simulations.population import Population
from hushtally.simulations.set_populations import population_for
from hushtally.simulations.tallies import decode_simulated, encoded_tally

EPSILON = 2.0
MAX_ITEMS = 6
_TOP = 5


def run(bench: Bench) -> Iterator[Figure]:
    population = population_for(ItemSets(item=Texts()), bench.data("data/msweb.csv.gz"))
    items = sorted({item for cells in population.cells for item in cells})
    for name, keys in (("listed", {"values": items}), ("hashed", {})):
        metric = define_metric(name, kind="set", epsilon=EPSILON, max_items=MAX_ITEMS, **keys)
        yield from _accuracy(bench, metric, population)
        yield _audit(bench, metric, items)
    for epsilon in (1, 2, 4):
        yield _against_sampling_one_item(items, epsilon)


def _accuracy(bench: Bench, metric: Metric, population: Population) -> Iterator[Figure]:
    devices, trials = (10_000, 1) if bench.quick else (150_000, 20)
    simulator = simulator_for(metric, population.values(metric.mechanism.domain))
    rng = np.random.default_rng(0)
    largest, found, warned, covered, scores = 0.0, 0, 0, [], []
    for _ in range(trials):
        counts = population.draw(devices, rng)
        tally = encoded_tally(simulator, counts, rng)
        estimates, truth = decode_simulated(simulator, tally), simulator.truth(counts)
        rows = estimates.to_arrow().to_pylist()
        top = sorted(truth, key=truth.__getitem__)[-_TOP:]
        found += {row["value"] for row in rows if row["detected"]} >= set(top)
        warned += "sets_cut" in estimates.warning_codes
        for row in rows:
            true = truth.get(row["value"], 0)
            largest = max(largest, row["std_error"])
            covered.append(row["low"] <= true <= row["high"])
            scores.append((row["unbiased_share"] - true) / row["std_error"])
    name, detail = metric.name, f"{trials} trials of {devices:,} devices"
    yield Figure(f"Largest standard error, {name}, points", 100 * largest, detail, at_most=1.4)
    yield Figure(f"Real error over stated, {name}", float(np.std(scores)), detail, 0.9, 1.05)
    yield Figure(f"Intervals that hold, {name}", float(np.mean(covered)), detail, at_least=0.93)
    yield Figure(f"Trials that detect the top five, {name}", found / trials, detail, at_least=1)
    yield Figure(f"Trials that warn of cut sets, {name}", warned / trials, detail, at_least=1)


def _audit(bench: Bench, metric: Metric, items: list[str]) -> Figure:
    devices = 500 if bench.quick else AUDITED_DEVICES
    with Workers(1) as workers:
        pair = pair_of(metric, items[:1], items[1:5])
        (result,) = Audit(metric, workers, devices).results(pair)
    detail = f"sets of 1 and 4 items, {devices:,} devices each"
    return Figure(
        f"Audit, {metric.name}: bound over epsilon", result.bound / EPSILON, detail, 0.85, 1
    )


def _against_sampling_one_item(items: list[str], epsilon: float) -> Figure:
    keys = {"values": items, "epsilon": epsilon, "max_items": MAX_ITEMS}
    mechanism = define_metric("listed", kind="set", **keys).mechanism
    assert isinstance(mechanism, Subset)
    gain = MAX_ITEMS * math.expm1(epsilon)
    theirs = MAX_ITEMS**2 * (mechanism.universe + gain - 1) / gain**2
    ours, _ = subset_rates(mechanism).share_variance(1)
    name = f"Variance of padding and sampling over this, a rare item at epsilon {epsilon}"
    return Figure(
        name, theirs / ours, f"by formula; subsets of {mechanism.subset_size}", at_least=0.99
    )
