"""A whole app under one yearly budget: the plan beside encoded, stored and decoded reports."""

import json
import math
import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from hushtally.aggregator import tally
from hushtally.aggregator.checks.costs import cost_text
from hushtally.aggregator.io.locations import locate
from hushtally.shared.central_guarantee import yearly_guarantee
from hushtally.shared.costs import cost_of_report
from hushtally.shared.metric import Metric
from hushtally.shared.shuffling import Shuffle, central_epsilon
from hushtally.shared.yearly_cost import most_charges
from hushtally.simulations.benchmarks.harness import Bench, Figure, measure_command
from hushtally.simulations.bulk import encode_to_store
from hushtally.simulations.definition import Definition
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.planning.accuracy import EVEN_BOOLEAN, ErrorModel
from hushtally.simulations.planning.document import MetricsDocument
from hushtally.simulations.planning.whole_file import FileGoal, FilePlanner
from hushtally.simulations.population_spec import PopulationSpec
from hushtally.simulations.sampling import draw_sample
from hushtally.simulations.tallies import decode_simulated

_DEVICES = 150_000
_BUDGET = 16
# So many estimates of each kind measure its error to about 2.5%.
_ESTIMATES = 800
_PERIOD = "2026-01-01"


def run(bench: Bench) -> Iterator[Figure]:
    document = MetricsDocument.read(str(bench.data("bench/developer_tool.toml")))
    yield from _local(document, bench)
    yield from _shuffled(document.with_table("segments", {}), bench)
    yield _one_category()
    yield from _reference_values(bench)
    yield _seconds(document, bench)


def _local(document: MetricsDocument, bench: Bench) -> Iterator[Figure]:
    planner = FilePlanner(document, FileGoal(_DEVICES, _BUDGET), {})
    planned = planner.plan()
    metrics = planned.metrics()
    errors = {name: _error(planner, planned.definition(name)) for name in metrics}
    worst = max(errors[name] for name, metric in metrics.items() if metric.kind == "boolean")
    yield Figure("Largest standard error of a boolean, in points", 100 * worst, at_most=1.5)
    gains = [(_evenly_split(planner, name) / errors[name]) ** 2 for name in metrics]
    gain = statistics.geometric_mean(gains)
    yield Figure("Variance of an even split over the plan's, geometric mean", gain, at_least=30)
    yield from _simulated(metrics, errors, bench, _ESTIMATES)


def _evenly_split(planner: FilePlanner, name: str) -> float:
    """The error with every device asked: with the given noise or with fresh, whichever is less."""
    given, share = planner.document.definition(name), _BUDGET / len(planner.given)
    errors = []
    for definition in (given, given.changed({"memoize": False})):
        metric = definition.metric()
        cost = float(cost_of_report(metric).epsilon) * most_charges(metric)
        errors.append(
            _error(planner, definition.changed({"epsilon": metric.epsilon * share / cost}))
        )
    return min(errors)


def _shuffled(document: MetricsDocument, bench: Bench) -> Iterator[Figure]:
    planner = FilePlanner(document, FileGoal(_DEVICES, 1, shuffled=True), {})
    planned = planner.plan()
    metrics = planned.metrics()
    booleans = {name: metric for name, metric in metrics.items() if metric.kind == "boolean"}
    errors = {name: _error(planner, planned.definition(name)) for name in booleans}
    central = yearly_guarantee(metrics.values())
    yield Figure(
        "Shuffled: largest standard error of a boolean, in points",
        100 * max(errors.values()),
        f"a year's central {cost_text(central)}" if central else "",
        at_most=0.2,
    )
    for figure in _simulated(booleans, errors, bench, _ESTIMATES // 2):
        yield figure._replace(name=f"Shuffled: {figure.name.lower()}")


def _one_category() -> Figure:
    devices = 10_000
    definition = Definition("m", {"kind": "category", "memoize": False}).completed(16)
    local = max(
        tenths / 10
        for tenths in range(10, 70)
        if central_epsilon({Shuffle(tenths / 10, devices): 1}, 1e-6) <= 1
    )
    model = ErrorModel(definition, PopulationSpec(), None)
    alone, shuffled = (
        model.accuracy(definition.changed({"epsilon": epsilon}), devices).std_error
        for epsilon in (1, local)
    )
    return Figure(
        "One category: variance at a local epsilon of 1 over that at a central epsilon of 1",
        (alone / shuffled) ** 2,
        f"16 values, a crowd of {devices:,}, local epsilon {local:g}",
        at_least=30,
    )


def _reference_values(bench: Bench) -> Iterator[Figure]:
    cases = json.loads(bench.data("bench/shuffle_reference.json").read_text(encoding="utf-8"))
    for name, column in (("single", "clones"), ("composed", "central_epsilon")):
        ratios = [
            central_epsilon(
                {Shuffle(case["local_epsilon"], case["crowd"]): case.get("reports", 1)},
                case["delta"],
            )
            / case[column]
            for case in cases[name]
        ]
        yield Figure(
            f"Central epsilon, {name}: most % above the reference",
            100 * (max(ratios) - 1),
            f"{len(ratios)} cases; the least is {100 * (min(ratios) - 1):.2f}% above",
            at_most=2,
        )


def _simulated(
    metrics: dict[str, Metric], errors: dict[str, float], bench: Bench, estimates: int
) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    squares: dict[str, list[float]] = defaultdict(list)
    covered: dict[str, list[bool]] = defaultdict(list)
    wanted = 1 if bench.quick else estimates
    while short := [metric for metric in metrics.values() if len(squares[metric.kind]) < wanted]:
        for metric in short:
            for error, holds in _trial(metric, bench, rng):
                squares[metric.kind].append((error / errors[metric.name]) ** 2)
                covered[metric.kind].append(holds)
    ratios = {kind: 1 / math.sqrt(statistics.fmean(each)) for kind, each in squares.items()}
    yield Figure(
        "Planned error: the most that it is off",
        max(abs(ratio - 1) for ratio in ratios.values()),
        "planned over simulated: " + ", ".join(f"{k} {ratio:.2f}" for k, ratio in ratios.items()),
        at_most=0.1,
    )
    shares = {kind: statistics.fmean(each) for kind, each in covered.items()}
    yield Figure(
        "Intervals that hold, for the worst kind",
        min(shares.values()),
        ", ".join(f"{kind} {share:.1%}" for kind, share in shares.items()),
        at_least=0.93,
    )


def _trial(metric: Metric, bench: Bench, rng: Generator) -> Iterator[tuple[float, bool]]:
    """Each unbiased estimate's error, and whether its interval holds the truth of all devices."""
    is_boolean = metric.kind == "boolean"
    values, shares, *_ = (EVEN_BOOLEAN if is_boolean else PopulationSpec()).distribution(metric)
    simulator, counts = simulator_for(metric, values), rng.multinomial(_DEVICES, shares)
    store = bench.scratch / "reports"
    encode_to_store(metric, values, draw_sample(metric, counts, rng), locate(store), _PERIOD, rng)
    estimates = decode_simulated(simulator, tally(store, metric))
    shutil.rmtree(store)
    truth = simulator.truth(counts)
    for row in estimates.to_arrow().to_pylist():
        if row["value"] in truth and (row["value"] == "true" or not is_boolean):
            true = truth[row["value"]]
            yield (
                row.get("unbiased_share", row.get("mean")) - true,
                row["low"] <= true <= row["high"],
            )


def _error(planner: FilePlanner, definition: Definition) -> float:
    return planner.models[definition.name].accuracy(definition, _DEVICES).std_error


def _seconds(document: MetricsDocument, bench: Bench) -> Figure:
    """Copies of the metrics, with three periods and lists of many lengths."""
    names, count = list(document.tables["metrics"]), 3 if bench.quick else 100
    tables = []
    for number in range(count):
        keys = {**document.definition(names[number % len(names)]).keys}
        keys["period"] = ("day", "week", "month")[number // len(names) % 3]
        if "values" in keys:
            keys["values"] = [*keys["values"], *map(str, range(number))]
        tables.append(Definition(f"m{number}", keys).toml())
    file = bench.scratch / "many.toml"
    file.write_text("\n".join(tables), encoding="utf-8")
    plan = ["plan", "--metrics", file, "--devices", _DEVICES, "--budget", _BUDGET]
    usage = measure_command([sys.executable, "-m", "hushtally.simulations", *plan])
    return Figure(f"Seconds for a plan of {count} metrics", usage.seconds)
