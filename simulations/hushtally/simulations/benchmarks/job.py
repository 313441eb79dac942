"""`hushtally run` with many groups, after compaction, and on years of history."""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hushtally.aggregator import load_metrics
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.reports.writing import ReportBatch, write_report_file
from hushtally.shared.errors import HushtallyError
from hushtally.simulations.benchmarks.harness import Bench, Figure, Usage, measure_command
from hushtally.simulations.bulk import file_key
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.processes import hushtally

_VALUES = [f"v{rank}" for rank in range(50)]
_MORE_CATEGORIES = {"two": 2, "five": 5, "ten": 10, "twenty": 20}
_METRICS = f"""
[segments.build]
pattern = "[0-9]+"

[metrics.string]
kind = "string"
epsilon = 2
candidates = "values.txt"

[metrics.category]
kind = "category"
epsilon = 2
values = {_VALUES}
""" + "".join(
    f'[metrics.{name}]\nkind = "category"\nepsilon = 2\nvalues = {_VALUES[:size]}\n'
    for name, size in _MORE_CATEGORIES.items()
)
_ROUNDS = 3


class _Job:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.store, self.out, self._file = folder / "store", folder / "out", folder / "metrics.toml"
        self._file.write_text(_METRICS)
        (folder / "values.txt").write_text("\n".join(_VALUES))
        self._metrics, self._rng = load_metrics(self._file), np.random.default_rng(0)
        self._simulators = {
            name: simulator_for(metric, _VALUES[: _MORE_CATEGORIES.get(name)])
            for name, metric in self._metrics.items()
        }
        self._today = datetime.now(UTC).date()

    def add(self, name: str, reports: int, days_ago: int, age: int = 1, builds: int = 1) -> None:
        simulator = self._simulators[name]
        cohorts = np.sort(simulator.draw_cohorts(reports, self._rng))
        values = _MORE_CATEGORIES.get(name, len(_VALUES))
        held = np.minimum(self._rng.geometric(0.2, reports), values) - 1
        labels = [str(each % builds) for each in self._rng.permutation(reports)]
        batch = ReportBatch(cohorts, simulator.encode(held, cohorts, self._rng), {"build": labels})
        period = self._today - timedelta(days=days_ago)
        key, received = file_key(self._metrics[name], str(period)), period + timedelta(days=age)
        write_report_file(locate(self.store), key, [batch], received=str(received))

    def add_day(self, days_ago: int, metrics: int) -> None:
        for name in list(self._metrics)[-metrics:]:
            self.add(name, 2000, days_ago, builds=3)

    def measure(self, command: str, *more: object) -> Usage:
        places = ("--metrics", self._file, "--store", self.store, "--out", self.out)
        return measure_command(hushtally(command, *places, *more))

    def files(self) -> int:
        return len(locate(self.store).files())


def run(bench: Bench) -> Iterator[Figure]:
    yield _many_groups(_Job(bench.scratch / "groups"), 100 if bench.quick else 10_000)
    yield _compaction(_Job(bench.scratch / "hourly"), 1 if bench.quick else 30)
    yield _history(bench.scratch, *((10, 1, 1) if bench.quick else (3 * 365, _ROUNDS, 6)))


def _many_groups(job: _Job, builds: int) -> Figure:
    job.add("string", 5 * builds, 1, builds=builds)
    usage = job.measure("run", "--by", "build")
    if pq.read_table(job.out / "overview.parquet")["reports"].to_pylist() != [5 * builds]:
        raise HushtallyError("The job did not publish the total.")
    name = f"Peak MB of `run --by` on {builds:,} values and {5 * builds:,} reports"
    return Figure(name, usage.peak_megabytes, f"{usage.seconds:.1f} s", at_most=500)


def _compaction(job: _Job, days: int) -> Figure:
    for day in range(days):
        for hour in range(24):
            job.add("category", 200, day + 3, age=1 + hour % 3)
    job.measure("run")
    files, results = job.files(), (job.out / "estimates.csv").read_bytes()
    usage = job.measure("prune", "--keep-days", 365, "--compact")
    for _ in ("with the job's state", "and without"):
        job.measure("run")
        if (job.out / "estimates.csv").read_bytes() != results:
            raise HushtallyError("Compaction changed the results.")
        shutil.rmtree(job.out)
    detail = f"{job.files():,} of {files:,}, in {usage.seconds:.1f} s; the results are identical"
    name = f"Files left by `prune --compact` of {days} days of hourly files"
    return Figure(name, job.files() / files, detail, at_most=0.1)


def _history(scratch: Path, days: int, rounds: int, metrics: int) -> Figure:
    options = ("--by", "build", "--roll-up", "week")
    jobs = {length: _Job(scratch / f"{length}-days") for length in (7, days)}
    for length, job in jobs.items():
        for day in range(length):
            job.add_day(day + rounds + 1, metrics)
        job.measure("run", *options)
    best = dict.fromkeys(jobs, float("inf"))
    for day in range(rounds, 0, -1):
        for length, job in jobs.items():
            job.add_day(day, metrics)
            best[length] = min(best[length], job.measure("run", *options).seconds)
    detail = f"{best[days]:.2f} s against {best[7]:.2f} s, {metrics} metrics, by group and week"
    name = f"Time of `run` with one new day, on {days:,} days of history over 7"
    return Figure(name, best[days] / best[7], detail, at_most=3)
