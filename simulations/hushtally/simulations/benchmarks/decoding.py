"""Decoding: speed beside pure-ldp's RAPPOR server, and time and memory for many candidates."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hushtally.aggregator import Tally, decode, write_tally
from hushtally.aggregator.inference.parallel import usable_cores
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.benchmarks.harness import Bench, Figure, best_seconds, measure_command
from hushtally.simulations.mechanisms import made_up_texts, simulator_for
from hushtally.simulations.population_file import read_population
from hushtally.simulations.processes import hushtally
from hushtally.simulations.tallies import draw_tally

_DEVICES = 1_000_000
_CANDIDATES = 1000
# pure-ldp has only RAPPOR's permanent stage.
_FLIP = 0.5
# With our 256 cohorts it takes many minutes, so it keeps its own 8 for both comparisons.
_PEER_FILTER = {"bits": 128, "hashes": 2, "cohorts": 8}
_FILTERS = {"the same filter as pure-ldp": _PEER_FILTER, "our default filter": {}}
_HELD_VALUES = 20_000


def run(bench: Bench) -> Iterator[Figure]:
    few, many = (100, 1000) if bench.quick else (100_000, 1_000_000)
    small = measure_command(_decode_command(bench, made_up_texts(few)))
    command = _decode_command(bench, made_up_texts(many))
    large = measure_command(command)
    yield Figure(
        f"Time for {many:,} candidates over time for {few:,}",
        large.seconds / small.seconds,
        f"{large.seconds:.1f} s against {small.seconds:.1f} s; linear growth would give 10",
        at_most=12,
    )
    yield Figure(f"Peak memory for {many:,} candidates, MB", large.peak_megabytes, at_most=4000)
    if hasattr(os, "sched_setaffinity") and usable_cores() > 1:
        on_cores = (partial(measure_command, command, cores) for cores in (1, 2))
        one, two = best_seconds(*on_cores, rounds=1 if bench.quick else 3)
        name = f"Decode {many:,} candidates: speed on two cores over one"
        yield Figure(name, one / two, f"{two:.1f} s against {one:.1f} s", at_least=1.6)
    yield from _against_pure_ldp(bench)
    cells = read_population(bench.data("data/names_all.csv.gz")).cells
    names = [name for (name,) in cells[: few if bench.quick else None]]
    usage = measure_command(_decode_command(bench, names))
    detail = f"{usage.seconds:.1f} s"
    yield Figure(
        f"Peak memory for {len(names):,} names, MB", usage.peak_megabytes, detail, None, 4000
    )


def _zipf_tally(metric: Metric, values: Sequence[str], devices: int) -> Tally:
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, len(values) + 1)
    counts = rng.multinomial(devices, weights / weights.sum())
    return draw_tally(simulator_for(metric, values), counts, rng)


def _against_pure_ldp(bench: Bench) -> Iterator[Figure]:
    values = made_up_texts(50 if bench.quick else _CANDIDATES)
    arguments = (_FLIP, *_PEER_FILTER.values(), len(values), _DEVICES)
    peer = bench.run_peer("pure_ldp_estimate", *arguments)
    for name, sizes in _FILTERS.items():
        metric = define_metric("m", kind="string", f=_FLIP, p=0, q=1, **sizes)
        tally = _zipf_tally(metric, values, _DEVICES)
        (ours,) = best_seconds(partial(decode, tally, values), rounds=5)
        yield Figure(
            f"Decode {len(values):,} candidates with {name}: speed over pure-ldp's",
            peer / ours,
            f"{ours:.3f} s against {peer:.2f} s with 128 bits, 2 hashes and 8 cohorts",
            at_least=10,
        )


def _decode_command(bench: Bench, candidates: Sequence[str]) -> Sequence[object]:
    """With default parameters and ten million devices. The next call replaces its files."""
    metrics, tally, listing, out = (
        bench.scratch / name
        for name in ("metrics.toml", "tally.parquet", "list.txt", "out.parquet")
    )
    metrics.write_text('[metrics.m]\nkind = "string"\nepsilon = 2\n', encoding="utf-8")
    listing.write_text("\n".join(candidates), encoding="utf-8")
    metric = define_metric("m", kind="string", epsilon=2)
    write_tally(_zipf_tally(metric, candidates[:_HELD_VALUES], 10 * _DEVICES), tally)
    options = ["--metrics", metrics, "--metric", "m", "--candidates", listing, "--out", out]
    return hushtally("decode", tally, *options)
