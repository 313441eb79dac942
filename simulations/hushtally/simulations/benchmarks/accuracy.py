"""Accuracy: the decoder beside Google's, the default filter beside others, and categories."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from hushtally.aggregator import decode
from hushtally.aggregator.analysis.google import decode_google
from hushtally.aggregator.analysis.google_files import read_counts, read_params
from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.io.candidates import read_candidates
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.benchmarks._categories import category_figures
from hushtally.simulations.benchmarks._trial import column_of
from hushtally.simulations.benchmarks.harness import Bench, Figure
from hushtally.simulations.mechanisms import made_up_texts, simulator_for
from hushtally.simulations.tallies import draw_tally

# What Google's defaults give: 2 hashes, f = 0.5, p = 0.5, q = 0.75.
_GOOGLE_EPSILON = 1.074
_GOOGLE_DEFAULT_CASES = ("browser_os", "device_models", "gov_hostnames", "words_en")
_OTHER_FILTERS = ({"hashes": 2}, {"bits": 32}, {"bits": 512}, {"cohorts": 32}, {"cohorts": 1024})
# Pairs of epsilon and devices: where noise dominates, and where collisions do.
_SETTINGS = ((2, 10**6), (4, 10**8))


class _Score(NamedTuple):
    squared_error: float
    absolute_error: float
    coverage: float
    true_detections: int
    false_detections: int
    covered_detections: int


def run(bench: Bench) -> Iterator[Figure]:
    yield from category_figures(runs=2 if bench.quick else 60)
    yield from _against_other_filters(bench)
    cases = bench.data("bench/decoder_cases")
    yield from _against_google(sorted(cases.glob("paper-*" if bench.quick else "*-*")))
    yield from _against_google_defaults(cases, runs=1 if bench.quick else 12)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _true_counts(case: Path) -> dict[str, int]:
    return {row["value"]: int(row["count"]) for row in _rows(case / "truth.csv")}


def _true_shares(counts: dict[str, int], candidates: Sequence[str]) -> Floats:
    devices = sum(counts.values())
    return np.array([counts.get(value, 0) / devices for value in candidates])


def _score(rows: list[dict[str, Any]], counts: dict[str, int], candidates: Sequence[str]) -> _Score:
    """A candidate that a decoder leaves out counts as an estimate of zero."""
    by_value = {row["value"]: row for row in rows}
    listed = [by_value.get(value, {}) for value in candidates]
    share, low, high = (
        np.array([float(row.get(column, 0)) for row in listed])
        for column in ("share", "low", "high")
    )
    detected = np.array([str(row.get("detected")).lower() == "true" for row in listed])
    truth = _true_shares(counts, candidates)
    covered = (low <= truth) & (truth <= high)
    return _Score(
        squared_error=float(np.sum((share - truth) ** 2)),
        absolute_error=float(np.sum(abs(share - truth))),
        coverage=float(covered.mean()),
        true_detections=int(np.sum(detected & (truth > 0))),
        false_detections=int(np.sum(detected & (truth == 0))),
        covered_detections=int(np.sum(detected & covered)),
    )


def _score_case(case: Path) -> tuple[_Score, _Score]:
    """Our decoder's score and Google's, from the same counts."""
    params, candidates = read_params(case / "params.csv"), read_candidates(case / "candidates.txt")
    counts = read_counts(case / "counts.csv", params)
    ours = decode_google(params, counts, DecodeOptions(tuple(candidates))).to_arrow().to_pylist()
    truth = _true_counts(case)
    return _score(ours, truth, candidates), _score(_rows(case / "google.csv"), truth, candidates)


def _against_google(cases: Sequence[Path]) -> Iterator[Figure]:
    pairs = [_score_case(case) for case in cases]
    squared = [theirs.squared_error / ours.squared_error for ours, theirs in pairs]
    absolute = [theirs.absolute_error / ours.absolute_error for ours, theirs in pairs]
    ours, theirs = (_Score(*np.sum(scores, axis=0)) for scores in zip(*pairs, strict=True))
    found, they_found = (each.true_detections + each.false_detections for each in (ours, theirs))
    mean = f"geometric mean of {len(cases)} cases"
    detail = f"{mean}; the median is {np.median(squared):.2f}"
    yield Figure("Google's squared error over ours", geometric_mean(squared), detail, 2.5)
    yield Figure("The same in our worst case", min(squared), at_least=0.9)
    yield Figure("Google's absolute error over ours", geometric_mean(absolute), mean, 1.2)
    coverage = geometric_mean(score.coverage for score, _ in pairs)
    yield Figure("Intervals that hold the truth", coverage, mean, 0.9)
    detail = f"Google's: {theirs.covered_detections / they_found:.2f}"
    yield Figure("The same for detected values", ours.covered_detections / found, detail, 0.9, 0.98)
    detail = f"Google's: {theirs.false_detections / they_found:.3f}"
    yield Figure("Detections that are false", ours.false_detections / found, detail, at_most=0.05)
    detail = f"{ours.true_detections:,.0f} against {theirs.true_detections:,.0f}"
    ratio = ours.true_detections / theirs.true_detections
    yield Figure("True detections over Google's", ratio, detail, 0.9)


def _squared_error(
    counts: dict[str, int], candidates: Sequence[str], runs: int, column: str, **keys: float
) -> float:
    """Of one column: the mean over simulated runs of a string metric with these keys."""
    simulator = simulator_for(define_metric("m", kind="string", **keys), list(counts))
    rng, devices = np.random.default_rng(0), np.array(list(counts.values()))
    decoded = (decode(draw_tally(simulator, devices, rng), candidates) for _ in range(runs))
    truth = _true_shares(counts, candidates)
    shares = [
        [run[value] for value in candidates] for run in map(column_of, decoded, repeat(column))
    ]
    return float(np.sum((np.array(shares) - truth) ** 2)) / runs


def _ideal_squared_error(truth: Floats, devices: int, runs: int) -> float:
    """With unary encoding, so no collisions, and a decoder that is told the spread of shares."""
    exp_epsilon, rng = np.exp(_GOOGLE_EPSILON), np.random.default_rng(0)
    levels, level_of, holders = np.unique(truth, return_inverse=True, return_counts=True)
    errors = np.sqrt((4 * exp_epsilon / (exp_epsilon - 1) ** 2 + levels) / devices)
    total = 0.0
    for _ in range(runs):
        distance = (rng.normal(truth, errors[level_of])[:, None] - levels) / errors
        weights = holders / errors * np.exp(-(distance**2) / 2)
        total += np.sum((weights @ levels / weights.sum(axis=1) - truth) ** 2)
    return total / runs


def _against_google_defaults(cases: Path, runs: int) -> Iterator[Figure]:
    gains, ceilings = {}, {}
    for name in _GOOGLE_DEFAULT_CASES:
        case = cases / f"real-{name}"
        counts, candidates = _true_counts(case), read_candidates(case / "candidates.txt")
        theirs = _score(_rows(case / "google.csv"), counts, candidates).squared_error
        ours = _squared_error(counts, candidates, runs, "share", epsilon=_GOOGLE_EPSILON)
        ideal = _ideal_squared_error(_true_shares(counts, candidates), sum(counts.values()), runs)
        gains[name], ceilings[name] = theirs / ours, theirs / ideal
    for title, ratios, target in (
        ("Squared error of Google's defaults and decoder over ours, at the same epsilon", gains, 4),
        ("Its ceiling: no collisions, and the true spread of shares given", ceilings, None),
    ):
        detail = ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items())
        yield Figure(title, geometric_mean(ratios.values()), detail, target)


def _against_other_filters(bench: Bench) -> Iterator[Figure]:
    size, runs = (50, 1) if bench.quick else (3000, 3)
    values = made_up_texts(size)
    weights: Floats = 1 / np.arange(1, size + 1)
    for epsilon, devices in _SETTINGS:
        drawn = np.random.default_rng(0).multinomial(devices, weights / weights.sum())
        counts = dict(zip(values, drawn.tolist(), strict=True))
        variance = partial(_squared_error, counts, values, runs, "unbiased_share", epsilon=epsilon)
        default = variance()
        for keys in _OTHER_FILTERS:
            ((key, setting),) = keys.items()
            yield Figure(
                f"Variance with {key} = {setting} over the default's, at epsilon {epsilon}",
                variance(**keys) / default,
                f"{devices:,} devices, {size:,} values by Zipf's law",
            )
