"""`hushtally run` with many groups, after compaction, and on years of history."""

import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import tomlkit

from hushtally.aggregator.batch import job as scheduled_job
from hushtally.aggregator.batch.options import RunOptions
from hushtally.aggregator.batch.versions import DeclaredMetrics
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.mechanisms import DEFAULT_ALPHA
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.reports.writing import ReportBatch, write_report_file
from hushtally.aggregator.tallying.groups import DEFAULT_MIN_GROUP
from hushtally.aggregator.tallying.threads import Threads
from hushtally.shared.errors import HushtallyError
from hushtally.simulations.benchmarks.harness import Bench, Figure, Usage, measure_command
from hushtally.simulations.bulk import file_key
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.processes import hushtally

_WORDS = [f"v{rank}" for rank in range(50)]
_NUMBER = {"kind": "number", "low": 0, "high": 50}
# Each metric's keys, and the values that its devices hold, commonest first.
_METRICS: dict[str, tuple[dict[str, object], list[object]]] = {
    "string": ({"kind": "string", "candidates": "values.txt"}, [*_WORDS]),
    "category": ({"kind": "category", "values": _WORDS}, [*_WORDS]),
    "fifty": ({"kind": "category", "values": _WORDS, "segments": []}, [*_WORDS]),
    "twenty": ({"kind": "category", "values": _WORDS[:20]}, [*_WORDS[:20]]),
    "five": ({"kind": "category", "values": _WORDS[:5], "segments": []}, [*_WORDS[:5]]),
    "boolean": ({"kind": "boolean", "segments": []}, [True, False]),
    "number": (_NUMBER, [*range(50)]),
    "total": (_NUMBER | {"segments": []}, [*range(50)]),
}
_APP = ("number", "twenty", "fifty", "five", "boolean", "total")
_BUILDS, _DAILY_REPORTS, _WEEK, _DAYS_LATE = 3, 3600, 7, 30


class _Job:
    """Days are counted back from today."""

    def __init__(self, folder: Path, names: tuple[str, ...], start: "_Job | None" = None) -> None:
        self.store, self.out, self._file = folder / "store", folder / "out", folder / "metrics.toml"
        if start:
            _link_tree(start.store.parent, folder)
        else:
            folder.mkdir()
            metrics = {name: _METRICS[name][0] | {"epsilon": 2} for name in names}
            segments = {"build": {"pattern": "[0-9]+"}}
            self._file.write_text(tomlkit.dumps({"segments": segments, "metrics": metrics}))
            (folder / "values.txt").write_text("\n".join(_WORDS))
        self._declared, self._rng = DeclaredMetrics.load([self._file]), np.random.default_rng(0)
        self._simulators = {}
        for name in names:
            metric = current_version(self._declared[name])
            values = list(map(metric.mechanism.domain.normalize, _METRICS[name][1]))
            self._simulators[name] = simulator_for(metric, values)
        self._now = datetime.now(UTC)

    def add(self, reports: int, days_ago: int, age: int = 1, builds: int = 1) -> None:
        """One file for each metric."""
        period = self._now.date() - timedelta(days=days_ago)
        for simulator in self._simulators.values():
            cohorts = np.sort(simulator.draw_cohorts(reports, self._rng))
            held = np.minimum(self._rng.geometric(0.2, reports), len(simulator.values)) - 1
            labels = (self._rng.permutation(reports) % builds).astype(str).tolist()
            segments = {segment.name: labels for segment in simulator.metric.segments}
            batch = ReportBatch(cohorts, simulator.encode(held, cohorts, self._rng), segments)
            key, received = file_key(simulator.metric, str(period)), period + timedelta(days=age)
            write_report_file(locate(self.store), key, [batch], received=str(received))

    def receive(self, days_ago: int, periods: int = 1) -> None:
        """One day's files, with reports of so many periods before it."""
        for age in range(1, periods + 1):
            self.add(_DAILY_REPORTS // age**2, days_ago + age, age, _BUILDS)

    def run_on(self, days_ago: int) -> None:
        """As `run --by build --roll-up week` would have on that day."""
        options = RunOptions(
            metrics=self._declared,
            store=locate(self.store),
            out=locate(self.out),
            now=self._now - timedelta(days=days_ago),
            since=None,
            until=None,
            roll_ups=("week",),
            by=("build",),
            min_group=DEFAULT_MIN_GROUP,
            alpha=DEFAULT_ALPHA,
            remedies={},
            add_all=False,
            restore={},
        )
        scheduled_job.run(options, Threads(), 0)

    def measure(self, command: str, *more: object, out: Path | None = None) -> Usage:
        places = ("--metrics", self._file, "--store", self.store, "--out", out or self.out)
        return measure_command(hushtally(command, *places, *more))

    def seconds_today(self) -> float:
        """Of today's run, on a copy of the results, so that it can be repeated."""
        copy = self.out.with_name("copy")
        _link_tree(self.out, copy)
        usage = self.measure("run", "--by", "build", "--roll-up", "week", out=copy)
        shutil.rmtree(copy)
        return usage.seconds

    def files(self) -> int:
        return len(locate(self.store).files())


def _link_tree(source: Path, target: Path) -> None:
    """The job replaces files and never changes one, so links do for a copy."""
    shutil.copytree(source, target, copy_function=os.link)


def run(bench: Bench) -> Iterator[Figure]:
    yield _many_groups(_Job(bench.scratch / "groups", ("string",)), 100 if bench.quick else 10_000)
    yield _compaction(_Job(bench.scratch / "hourly", ("category",)), 1 if bench.quick else 30)
    yield from _history(bench)


def _many_groups(job: _Job, builds: int) -> Figure:
    job.add(5 * builds, 1, builds=builds)
    usage = job.measure("run", "--by", "build")
    if pq.read_table(job.out / "overview.parquet")["reports"].to_pylist() != [5 * builds]:
        raise HushtallyError("The job did not publish the total.")
    name = f"Peak MB of `run --by` on {builds:,} values and {5 * builds:,} reports"
    return Figure(name, usage.peak_megabytes, f"{usage.seconds:.1f} s", at_most=500)


def _compaction(job: _Job, days: int) -> Figure:
    for day in range(days):
        for hour in range(24):
            job.add(200, day + 3, age=1 + hour % 3)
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


def _history(bench: Bench) -> Iterator[Figure]:
    names, days, late, rounds = (_APP[:1], 10, 2, 1) if bench.quick else (_APP, 1095, _DAYS_LATE, 3)
    # Decoding the years is most of the work, so both cases start from one copy.
    years = _Job(bench.scratch / "years", names)
    for day in range(days, _WEEK, -1):
        years.receive(day)
    years.run_on(_WEEK + 1)

    def up_to_today(name: str, periods: int, start: _Job | None = None, new: bool = False) -> _Job:
        """A `new` app has no reports of periods before its week."""
        job = _Job(bench.scratch / name, names, start)
        for day in range(_WEEK, -1, -1):
            job.receive(day, min(periods, _WEEK + 1 - day) if new else periods)
            # A daily job reuses the work of these two earlier runs, and seldom of the others.
            if day in (_WEEK, 1):
                job.run_on(day)
        return job

    name = f"Time of `run` with one new day, on {days:,} days of history over {_WEEK}"
    long, short = _best_seconds(rounds, up_to_today("long", 1, years), up_to_today("short", 1))
    yield _ratio(name, long, short, f"{len(names)} metrics, by group and week")
    long, short, new = _best_seconds(
        rounds,
        up_to_today("long-late", late, years),
        up_to_today("short-late", late),
        up_to_today("new-late", late, new=True),
    )
    yield _ratio(f"The same, with late reports for {late} periods", long, short, "equal new files")
    fewer = f"which gets files for only {min(late, _WEEK + 1)} periods"
    yield _ratio("The same, over an app that is a week old", long, new, fewer)


def _best_seconds(rounds: int, *jobs: _Job) -> list[float]:
    times = [[job.seconds_today() for job in jobs] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]


def _ratio(name: str, long: float, short: float, note: str) -> Figure:
    return Figure(name, long / short, f"{long:.2f} s against {short:.2f} s; {note}", at_most=3)
