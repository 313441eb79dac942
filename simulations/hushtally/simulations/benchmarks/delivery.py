"""How soon a short-lived app gets its reports to a distant collector."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hushtally.aggregator import tally
from hushtally.client import Client, load_metrics
from hushtally.simulations.benchmarks._servers import distant
from hushtally.simulations.benchmarks.harness import Bench, Figure, UnavailableError
from hushtally.simulations.processes import hushtally, running

_ROUND_TRIP = 0.1
_DEADLINE = 0.5
_DAY = 86_400
_MOST_RUNS = 10
# A process of its own, so that importing HTTP counts against the deadline.
_RUN = f"""
import sys, time
from hushtally.client import Client, load_metrics
metrics, state, endpoint, now = sys.argv[1:]
client = Client(load_metrics(metrics), state_dir=state, endpoint=endpoint, consent=True,
                clock=lambda: float(now))
start = time.perf_counter()
client.close(deadline={_DEADLINE})
print(time.perf_counter() - start, client.status().waiting)
"""


class _AppRun(NamedTuple):
    seconds: float
    left: int


def run(bench: Bench) -> Iterator[Figure]:
    metrics_file, store = bench.scratch / "metrics.toml", bench.scratch / "store"
    metrics_file.write_text(
        "".join(f'[metrics.m{n}]\nkind = "string"\nepsilon = 2\n' for n in range(100))
    )
    metrics, now = load_metrics(metrics_file), time.time()
    backlog_days = 2 if bench.quick else 20

    def device_with(days: int) -> Path:
        """It has run on each of so many days, and has sent nothing."""
        state = bench.scratch / f"state-{days}"
        for day in range(days, 0, -1):
            then = now - day * _DAY
            client = Client(
                metrics,
                state_dir=state,
                consent=True,
                endpoint="http://127.0.0.1",
                clock=then.__float__,
            )
            if not client.enabled:
                raise UnavailableError("DO_NOT_TRACK is set")
            client.close(deadline=0)
        return state

    def run_app(state: Path, endpoint: str, minute: int = 0) -> _AppRun:
        arguments = map(str, (metrics_file, state, endpoint, now + 60 * minute))
        output = subprocess.check_output([sys.executable, "-c", _RUN, *arguments], text=True)
        seconds, left = output.split()
        return _AppRun(float(seconds), int(left))

    serve = hushtally("serve", "--metrics", metrics_file, "--store", store, "--port", 0)
    with running(serve) as collector, distant(collector.url, _ROUND_TRIP) as endpoint:
        daily = run_app(device_with(1), endpoint)
        state = device_with(backlog_days)
        runs = [run_app(state, endpoint)]
        while runs[-1].left and len(runs) < _MOST_RUNS:
            runs.append(run_app(state, endpoint, len(runs)))

    detail = f"close() took {daily.seconds:.2f} s, of which the network takes {3 * _ROUND_TRIP:.1f}"
    yield Figure("Of 100 due reports, confirmed in one run", 100 - daily.left, detail, at_least=100)
    detail = f"close() took {', '.join(f'{each.seconds:.2f}' for each in runs)} s"
    yield Figure(f"Runs to clear a backlog of {100 * backlog_days:,}", len(runs), detail, at_most=3)
    stored = sum(tally(store, metric).reports for metric in metrics.values())
    made = 100 * (1 + backlog_days)
    yield Figure("Reports stored, over those made", stored / made, f"{stored:,}", 1, 1)
