"""Apple's sketches: variance against the paper, memory at Apple's sizes, and pure-ldp."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow.parquet as pq

from hushtally.aggregator import decode, tally
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.benchmarks._trial import Trial, column_of
from hushtally.simulations.benchmarks.harness import Bench, Figure, best_seconds, measure_command
from hushtally.simulations.definition import Definition
from hushtally.simulations.processes import hushtally

EPSILON = 4.0
_POPULATION = "data/gov_hostnames.csv"


class Sketch(NamedTuple):
    mechanism: str
    bits: int
    hashes: int

    def __str__(self) -> str:
        return f"{self.mechanism}, {self.bits:,} bits by {self.hashes:,} hashes"

    @property
    def keys(self) -> dict[str, object]:
        return {"kind": "string", "epsilon": EPSILON, **self._asdict()}

    @property
    def metric(self) -> Metric:
        return define_metric("host", **self.keys)

    def paper_variance(self, truth: dict[str, float], devices: int) -> float:
        """The paper's bound on the variance of a count, as that of a share."""
        if self.mechanism == "cms":
            root = math.exp(EPSILON / 2)
            noise = root / (root - 1) ** 2 + 1 / self.bits
        else:
            noise = 1 / math.tanh(EPSILON / 2) ** 2
        collisions = sum(share**2 for share in truth.values()) / (self.hashes * self.bits)
        return (self.bits / (self.bits - 1)) ** 2 * (noise / devices + collisions)


APPLES = (Sketch("cms", 1024, 65_536), Sketch("hcms", 32_768, 1024))
DEFAULTS = (Sketch("cms", 1024, 256), Sketch("hcms", 1024, 256))


def run(bench: Bench) -> Iterator[Figure]:
    for sketch in DEFAULTS if bench.quick else APPLES:
        yield from _through_the_commands(bench, sketch)
    for sketch in DEFAULTS:
        yield _error_against_peer(bench, sketch)
    # pure-ldp cannot hold Apple's hcms: it builds the whole Hadamard matrix, of 8 GB.
    for sketch in DEFAULTS if bench.quick else (*DEFAULTS, APPLES[0]):
        yield _speed_against_peer(bench, sketch)


def _through_the_commands(bench: Bench, sketch: Sketch) -> Iterator[Figure]:
    devices = 10_000 if bench.quick else 1_000_000
    trial = Trial(sketch.metric, bench.data(_POPULATION), devices)
    folder = bench.scratch / sketch.mechanism
    store, saved, out = trial.store(folder / "store"), folder / "t.parquet", folder / "out.parquet"
    (folder / "metrics.toml").write_text(Definition("host", sketch.keys).toml())
    named = ("--metrics", folder / "metrics.toml", "--metric", "host")
    listed = ("--candidates", bench.data(_POPULATION))
    tallying = measure_command(hushtally("tally", store, *named, "--out", saved))
    decoding = measure_command(hushtally("decode", saved, *named, *listed, "--out", out))
    yield Figure(
        f"Peak megabytes, {sketch}",
        max(tallying.peak_megabytes, decoding.peak_megabytes),
        f"{devices:,} reports tallied and saved in {tallying.seconds:.1f} s, loaded and decoded "
        f"against {len(trial.candidates):,} candidates in {decoding.seconds:.1f} s",
        at_most=2000,
    )
    shares = pq.read_table(out, columns=["value", "unbiased_share"]).to_pydict().values()
    variance = trial.squared_error(dict(zip(*shares, strict=True)))
    bound = sketch.paper_variance(trial.truth, devices)
    detail = f"{variance:.3g} against {bound:.3g}, at epsilon {EPSILON:g}"
    yield Figure(f"Variance over the paper's, {sketch}", variance / bound, detail, 0.9, 1.1)


def _error_against_peer(bench: Bench, sketch: Sketch) -> Figure:
    devices = 2000 if bench.quick else 100_000
    trial = Trial(sketch.metric, bench.data(_POPULATION), devices)
    ours = trial.squared_error(column_of(decode(trial.tally(), trial.candidates), "share"))
    population = trial.for_peer(bench.scratch / "population.json")
    tables = bench.run_peer("pure_ldp_sketches", "estimate", *sketch, EPSILON, population)
    errors = [trial.squared_error(table) for table in tables]
    detail = f"{ours:.3g} against {min(errors):.3g} at its best and {errors[0]:.3g} by default"
    return Figure(f"Squared error over pure-ldp's, {sketch}", ours / min(errors), detail, at_most=1)


def _speed_against_peer(bench: Bench, sketch: Sketch) -> Figure:
    devices = 10_000 if bench.quick else 2_000_000
    trial = Trial(sketch.metric, bench.data(_POPULATION), devices)
    store = trial.store(bench.scratch / "-".join(map(str, sketch)))
    (seconds,) = best_seconds(lambda: tally(store, trial.metric, jobs=1))
    theirs = bench.run_peer("pure_ldp_sketches", "aggregate", *sketch, EPSILON, devices // 20)
    ours = devices / seconds
    detail = f"{ours:,.0f} reports/s from Parquet on one core, against {theirs:,.0f} from memory"
    return Figure(f"Aggregation speed over pure-ldp's, {sketch}", ours / theirs, detail, 20)
