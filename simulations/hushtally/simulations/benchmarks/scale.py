"""A billion reports, two cores, DuckDB and 10,000 small files, and a day of 10 billion."""

import os
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from hushtally.aggregator import Tally, load_metrics, tally
from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.inference.parallel import usable_cores
from hushtally.aggregator.io.locations import locate
from hushtally.shared.errors import HushtallyError
from hushtally.shared.metric import Metric
from hushtally.simulations.benchmarks.harness import (
    Bench,
    Figure,
    UnavailableError,
    Usage,
    best_seconds,
    measure_command,
)
from hushtally.simulations.bulk import encode_to_store, file_key
from hushtally.simulations.processes import hushtally

_METRICS = '[metrics.m]\nkind = "string"\nepsilon = 2\nbits = 128\ncandidates = "values.txt"\n'
_VALUES = [f"v{rank}" for rank in range(100)]
_DAY = "2026-01-01"
_DISTINCT_FILES = 4
_SMALL_FILE_REPORTS = 1000
_DAILY_REPORTS = 10**10


class _Stores:
    """Stores of any size, made of hard links to a few files."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._rng = scratch, np.random.default_rng(0)
        self._metrics_file = scratch / "metrics.toml"
        self._metrics_file.write_text(_METRICS)
        (scratch / "values.txt").write_text("\n".join(_VALUES))
        self.metric = load_metrics(self._metrics_file)["m"]

    def encode(self, reports: int, files: int = _DISTINCT_FILES) -> list[Path]:
        counts = np.full(len(_VALUES), reports // len(_VALUES))
        store = locate(self._scratch / "encoded")
        return [
            Path(encode_to_store(self.metric, _VALUES, counts, store, _DAY, self._rng).path)
            for _ in range(files)
        ]

    def link(self, name: str, originals: list[Path], files: int) -> Path:
        store = self._scratch / name
        folder = Path(file_key(self.metric, _DAY).folder(locate(store)).path)
        folder.mkdir(parents=True)
        for rank, original in enumerate(islice(cycle(originals), files)):
            os.link(original, folder / f"{rank}.parquet")
        return store

    def run_job(self, store: Path, reports: int) -> Usage:
        out = store.with_suffix(".out")
        usage = measure_command(
            hushtally("run", "--metrics", self._metrics_file, "--store", store, "--out", out)
        )
        (stored,) = (out / "_state" / "tallies").rglob("*.parquet")
        if tally(stored, self.metric).reports != reports:
            raise HushtallyError(f"The job did not count all {reports:,} reports.")
        return usage

    def run_tally(self, store: Path) -> Usage:
        named = ("--metrics", self._metrics_file, "--metric", "m")
        out = store.with_suffix(".parquet")
        return measure_command(hushtally("tally", store, *named, "--out", out))


def run(bench: Bench) -> Iterator[Figure]:
    stores = _Stores(bench.scratch)
    per_file = 25_000 if bench.quick else 2_500_000
    originals = stores.encode(per_file)
    base = stores.link("base", originals, _DISTINCT_FILES)
    reports = _DISTINCT_FILES * per_file

    yield from _memory(
        stores, base, stores.link("large", originals, 100 * _DISTINCT_FILES), reports
    )
    medium = stores.link("medium", originals, 10 * _DISTINCT_FILES)
    one, two = best_seconds(
        lambda: tally(medium, stores.metric, jobs=1), lambda: tally(medium, stores.metric, jobs=2)
    )
    rate = 10 * reports / one
    speeds = f"{rate * one / two / 1e6:.1f} against {rate / 1e6:.1f} million reports a second"
    yield Figure("Two cores over one", one / two, speeds, at_least=1.6)
    yield from _small_files(stores, 200 if bench.quick else 10_000)
    yield from _sizing(rate, sum(file.stat().st_size for file in originals) / reports)
    yield from _beside_duckdb(originals[0], stores.metric)


def _memory(stores: _Stores, base: Path, large: Path, reports: int) -> Iterator[Figure]:
    small_run, large_run = stores.run_tally(base), stores.run_tally(large)
    if tally(large.with_suffix(".parquet"), stores.metric).reports != 100 * reports:
        raise HushtallyError("The large tally does not hold all of its reports.")
    yield Figure(
        f"Peak memory, {100 * reports:,} reports over {reports:,}",
        large_run.peak_megabytes / small_run.peak_megabytes,
        f"{large_run.peak_megabytes:.0f} MB against {small_run.peak_megabytes:.0f} MB. The larger "
        f"store is 100 hard links to each of {_DISTINCT_FILES} files, so every report is decoded "
        "and counted, but is read from the system's cache",
        at_most=1.15,
    )
    yield Figure(
        f"Seconds to tally {100 * reports:,} reports",
        large_run.seconds,
        f"128 bits, 256 cohorts, {usable_cores()} cores",
    )


def _small_files(stores: _Stores, files: int) -> Iterator[Figure]:
    reports = files * _SMALL_FILE_REPORTS
    store = stores.link("small", stores.encode(_SMALL_FILE_REPORTS, files), files)
    first, second = (stores.run_job(store, reports) for _ in range(2))
    yield Figure(
        f"Seconds for `run` on {files:,} files of {_SMALL_FILE_REPORTS:,} reports",
        first.seconds,
        f"with decoding and the dashboard, in {first.peak_megabytes:.0f} MB",
    )
    yield Figure(
        "A second `run` with nothing new, over the first",
        second.seconds / first.seconds,
        f"{second.seconds:.1f} s",
        at_most=0.5,
    )


def _sizing(rate: float, report_bytes: float) -> Iterator[Figure]:
    detail = f"from {rate / 1e6:.1f} million reports a second on one core"
    yield Figure("Core-minutes for 10 billion reports", _DAILY_REPORTS / rate / 60, detail)
    detail = f"from {report_bytes:.1f} bytes a report at epsilon 2"
    yield Figure("Gigabytes for 10 billion reports", _DAILY_REPORTS * report_bytes / 1e9, detail)


def _beside_duckdb(file: Path, metric: Metric) -> Iterator[Figure]:
    try:
        import duckdb
    except ImportError:
        raise UnavailableError("needs duckdb, from the dev extra") from None
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET enable_progress_bar = false")
    expected = tally(file, metric, jobs=1)
    for name, query, target in (("best", _packed_query, 8), ("plain", _plain_query, None)):
        if not np.array_equal(query(connection, file), _as_rows(expected)):
            raise HushtallyError(f"DuckDB's {name} query gives another tally.")
        ours, theirs = best_seconds(
            lambda: tally(file, metric, jobs=1),
            lambda query=query: query(connection, file),  # type: ignore[misc]
        )
        millions = expected.reports / 1e6
        detail = (
            f"{millions / ours:.1f} against {millions / theirs:.1f} million reports a second, on "
            f"one core each. {query.__doc__}"
        )
        yield Figure(f"Speed over DuckDB's {name} query", theirs / ours, detail, at_least=target)


def _as_rows(counted: Tally) -> Integers:
    return np.column_stack([counted.cohort_reports, counted.sums])


def _plain_query(connection: Any, file: Path) -> Integers:
    """It has a sum of get_bit for each bit"""
    # get_bit counts from the highest bit of each byte.
    sums = ", ".join(f"sum(get_bit(b, {bit ^ 7}))" for bit in range(128))
    reports = "SELECT cohort, bits::BIT AS b FROM read_parquet(?)"
    query = f"SELECT count(*), {sums} FROM ({reports}) GROUP BY cohort ORDER BY cohort"
    return np.array(connection.execute(query, [str(file)]).fetchall())


def _packed_query(connection: Any, file: Path) -> Integers:
    """It reads a report as two words, and adds four bits at a time in 16-bit lanes"""
    # The cast through UUID is DuckDB's quickest way from 16 bytes to a number.
    words = f"""
        SELECT cohort, file_row_number // {2**15 - 1} AS block,
            (number >> 64)::UBIGINT AS w0, (number & {2**64 - 1}::UHUGEINT)::UBIGINT AS w1
        FROM (SELECT *, bits::UUID::UHUGEINT AS number FROM read_parquet(?, file_row_number = true))
    """
    lanes = ", ".join(
        f"sum(((w{word} >> {shift}) & {0x0001000100010001}::UBIGINT)::BIGINT)::BIGINT"
        f" AS s{word}_{shift}"
        for word in range(2)
        for shift in range(16)
    )
    blocks = f"SELECT cohort, count(*) AS n, {lanes} FROM ({words}) GROUP BY cohort, block"
    # The words are big-endian.
    places = [(bit // 64, bit % 64 ^ 56) for bit in range(128)]
    sums = ", ".join(f"sum((s{w}_{at % 16} >> {at // 16 * 16}) & 65535)" for w, at in places)
    query = f"SELECT sum(n), {sums} FROM ({blocks}) GROUP BY cohort ORDER BY cohort"
    return np.array(connection.execute(query, [str(file)]).fetchall())
