"""The tally on one core beside a bare pyarrow read, and its memory as the reports grow."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hushtally.aggregator import load_metrics, tally
from hushtally.aggregator.io.locations import locate
from hushtally.shared.metric import Metric
from hushtally.simulations.benchmarks.harness import Bench, Figure, best_seconds, measure_command
from hushtally.simulations.bulk import encode_to_store
from hushtally.simulations.processes import hushtally

_VALUES = [f"v{rank}" for rank in range(100)]


def run(bench: Bench) -> Iterator[Figure]:
    reports = 100_000 if bench.quick else 10_000_000
    for bits, target in ((32, 0.5), (128, 0.6)):
        metrics = bench.scratch / f"{bits}.toml"
        metrics.write_text(f'[metrics.m]\nkind = "string"\nepsilon = 2\nbits = {bits}\n')
        metric = load_metrics(metrics)["m"]
        counts = np.full(len(_VALUES), reports // len(_VALUES))
        store, rng = locate(bench.scratch / str(bits)), np.random.default_rng(0)
        file = Path(encode_to_store(metric, _VALUES, counts, store, "2026-01-01", rng).path)
        yield _speed(f"{bits} bits", file, metric, target)
        shuffled = bench.scratch / "shuffled.parquet"
        table = pq.ParquetFile(file).read_row_group(0)
        with pq.ParquetWriter(shuffled, table.schema, compression="zstd") as writer:
            for _ in range(5):
                writer.write_table(table.take(rng.permutation(len(table))))
        yield _speed(f"{bits} bits, rewritten out of cohort order", shuffled, metric, 0.3)
    yield from _memory(file, metrics, reports)


def _speed(case: str, file: Path, metric: Metric, target: float) -> Figure:
    def read() -> None:
        for _ in pq.ParquetFile(file).iter_batches(columns=["cohort", "bits"], use_threads=False):
            pass

    bare, ours = best_seconds(read, lambda: tally(file, metric, jobs=1), rounds=5)
    millions = pq.read_metadata(file).num_rows / 1e6
    detail = f"{millions / ours:.0f} against {millions / bare:.0f} million reports a second"
    return Figure(f"Tally speed over a bare read, {case}", bare / ours, detail, at_least=target)


def _memory(file: Path, metrics: Path, reports: int) -> Iterator[Figure]:
    named = ("--metrics", metrics, "--metric", "m", "--out", metrics.with_suffix(".parquet"))
    small = measure_command(hushtally("tally", file.parent, *named)).peak_megabytes
    for copy in range(9):
        os.link(file, file.with_name(f"{copy}.parquet"))
    large = measure_command(hushtally("tally", file.parent, *named)).peak_megabytes
    detail = f"{large:.0f} MB against {small:.0f} MB; the larger store is ten links to one file"
    name = f"Peak memory, {10 * reports:,} reports over {reports:,}"
    yield Figure(name, large / small, detail, at_most=1.15)
    yield Figure("Peak memory in MB", large, at_most=1000)
