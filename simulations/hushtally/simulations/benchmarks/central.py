"""Central queries against theory and OpenDP, the accountants, and census tables."""

import json
import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.central import Steps, account, query, topdown
from hushtally.simulations.benchmarks.harness import Bench, Figure, best_seconds

OLDEST = 100
LEVELS = ["county", "tract", "block"]
GROUPS = ["white_nh", "black_nh", "asian_nh", "hispanic", "other_nh"]
DELTA = 1e-5
# Balle and Wang's sigma for epsilon 1 and DELTA.
EXACT_SIGMA = 3.73063


def run(bench: Bench) -> Iterator[Figure]:
    yield from _accounting(bench)
    yield from _census(bench)
    yield from _queries(bench)


def _accounting(bench: Bench) -> Iterator[Figure]:
    rows = json.loads(bench.data("bench/accounting_reference.json").read_text())["composition"]

    def ratios(method: str, reference: str) -> list[float]:
        return [
            account(_steps(row), delta=row["delta"], method=method) / row[reference] for row in rows
        ]

    for method, name, most in (("tight", "pld", 2), ("renyi", "rdp", 1)):
        excess = 100 * (max(ratios(method, f"{name}_epsilon")) - 1)
        title = f"Accounting, {method}: most % above dp-accounting's {name.upper()} epsilon"
        yield Figure(title, round(excess, 4), f"{len(rows)} plans", at_most=most)
    methods = ("basic", "advanced", "renyi", "tight")
    shortfall = 100 * (1 - min(min(ratios(method, "pld_epsilon")) for method in methods))
    yield Figure("Accounting, any method: most % below its PLD epsilon", shortfall, at_most=0.5)


def _steps(row: dict[str, Any]) -> Steps:
    multiplier = row.get("noise_multiplier") or 1 / row["epsilon_each"]
    rate = row.get("sampling_rate", 1)
    return Steps(row["mechanism"], multiplier, count=row["steps"], sampling_rate=rate)


def _census(bench: Bench) -> Iterator[Figure]:
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(LEVELS, pa.string()))
    blocks = pyarrow.csv.read_csv(bench.data("data/census2010_blocks.csv.gz"), None, None, as_text)
    blocks = blocks.slice(0, 2000) if bench.quick else blocks
    release = partial(topdown, levels=LEVELS, counts=GROUPS, ledger=None)
    for rho in (0.1, 1):
        tables = release(blocks, rho=rho).table
        for depth, level in enumerate(LEVELS[:-1], start=1):
            places = blocks.group_by(LEVELS[:depth]).aggregate([(name, "sum") for name in GROUPS])
            rows = tables.filter(np.array(tables["level"]) == level).join(places, LEVELS[:depth])
            ours = _rms([np.subtract(rows[name], rows[f"{name}_sum"]) for name in GROUPS])
            # With the whole budget, a block's count has noise of variance 1 / rho.
            summed = math.sqrt(len(blocks) / len(places) / rho)
            title = f"Topdown at rho {rho}: {level} error over that of summing noisy blocks"
            stated = rows["level_error"][0].as_py()
            detail = f"{ours:.2f} people against {summed:.2f}; the output says {stated:g}"
            yield Figure(title, ours / summed, detail, at_most=1)
    parts = (blocks.slice(0, len(blocks) // 4), blocks)
    releases = (partial(release, part, rho=1) for part in parts)
    quarter, whole = best_seconds(*releases, rounds=2, clock=time.process_time)
    detail = f"{whole:.2f} CPU s for {len(blocks):,} blocks, {quarter:.2f} for a quarter"
    title = "Topdown: time for each block, at four times the blocks"
    yield Figure(title, whole / quarter / 4, detail, at_most=1.3)


def _queries(bench: Bench) -> Iterator[Figure]:
    ages = np.array(pyarrow.csv.read_csv(bench.data("data/acs2019_persons.csv.gz"))["AGEP"])
    runs = 20 if bench.quick else 4000
    share = ages.mean() / OLDEST
    # Each statistic's true value, and its error in units of the noise for sensitivity 1.
    truths: dict[str, tuple[Any, float]] = {
        "count": (len(ages), 1),
        "sum": (ages.sum(), OLDEST),
        "mean": (ages.mean(), OLDEST * math.hypot(share, 1 - share) / len(ages)),
        "histogram": (np.histogram(ages, 10, (0, OLDEST))[0], 1),
    }
    errors = {}
    for statistic, (truth, unit) in truths.items():
        on_integers = statistic in ("count", "histogram")
        laplace = math.sqrt(2 / math.e) / (1 - 1 / math.e) if on_integers else math.sqrt(2)
        for noise, delta, deviation in (("Laplace", 0, laplace), ("Gaussian", DELTA, EXACT_SIGMA)):
            answers = pa.concat_tables(_ask(ages, statistic, delta) for _ in range(runs))
            estimates, lows, highs = (
                np.reshape(answers[name], (runs, -1)) for name in ("estimate", "low", "high")
            )
            errors[statistic, noise] = error = _rms(estimates - truth)
            held = np.mean((lows <= truth) & (truth <= highs))
            detail = f"{error:.3g} against {unit * deviation:.3g}; {held:.1%} of intervals hold"
            title = f"ACS ages, {statistic}, {noise}: error over theory's"
            yield Figure(title, error / (unit * deviation), detail, at_least=0.9, at_most=1.1)
    many = np.resize(ages, 10**4 if bench.quick else 10**6)
    np.savez(bench.scratch / "ages.npz", ages, many)
    peers = bench.run_peer("opendp_queries", bench.scratch / "ages.npz", runs)
    for statistic, peer in peers.items():
        ours = errors[statistic, "Laplace"]
        theirs = _rms(np.array(peer["answers"]) - truths[statistic][0])
        title = f"ACS ages, {statistic}: error over OpenDP's"
        yield Figure(title, ours / theirs, f"{ours:.3g} against {theirs:.3g}", at_most=1.1)
        ask = partial(_ask, many, statistic, 0)
        (seconds,) = best_seconds(ask, rounds=5, clock=time.process_time)
        detail = f"{seconds * 1e3:.1f} CPU ms against {peer['seconds'] * 1e3:.1f}"
        title = f"{len(many):,} rows in memory, {statistic}: speed over OpenDP's"
        yield Figure(title, peer["seconds"] / seconds, detail)


def _ask(ages: Integers, statistic: str, delta: float) -> pa.Table:
    column, bounds = (None, None) if statistic == "count" else ("age", (0, OLDEST))
    table = {"age": ages}
    return query(table, statistic, column, bounds=bounds, epsilon=1, delta=delta, ledger=None).table


def _rms(errors: Floats | list[Floats]) -> float:
    return math.sqrt(np.mean(np.square(errors)))
