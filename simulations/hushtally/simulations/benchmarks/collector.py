"""The collector under load from wrk, beside a Starlette route that does nothing."""

import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from hushtally.aggregator import tally
from hushtally.aggregator.reports.writing import rows_per_group
from hushtally.client import Encoder, load_metrics
from hushtally.shared.metric import Metric
from hushtally.shared.upload import UPLOAD_PATH, bundle_body, upload_body
from hushtally.simulations.benchmarks._servers import (
    CONNECTIONS,
    EMPTY_ROUTE,
    peak_megabytes,
    run_wrk,
)
from hushtally.simulations.benchmarks.harness import Bench, Figure, UnavailableError
from hushtally.simulations.processes import RunningServer, hushtally, running

_BATCH = 100
_BUNDLE = 30
_METRICS = "".join(f'[metrics.m{n}]\nkind = "string"\nepsilon = 2\n' for n in range(_BUNDLE))
# Every upload has a new id, spread as a client's are.
_WRK_SCRIPT = """
math.randomseed({seed})
local parts = {{{parts}}}
local function word() return math.random(0, 0x7fffffff) end
request = function()
    local body = {{parts[1]}}
    for i = 2, #parts do
        body[2 * i - 2] = string.format("%08x%08x%08x%08x", word(), word(), word(), word())
        body[2 * i - 1] = parts[i]
    end
    return wrk.format("POST", nil, nil, table.concat(body))
end
"""


class _Run(NamedTuple):
    acknowledged: int
    rate: float
    """Reports a second."""


class _Load:
    def __init__(self, bench: Bench, metrics: Sequence[Metric]) -> None:
        self._scratch = bench.scratch
        self._metrics = metrics

    def apply(
        self,
        server: RunningServer,
        seconds: int,
        batch: int = 1,
        bundle: int = 1,
        reconnect: bool = False,
    ) -> _Run:
        """Each request has `bundle` uploads, each of `batch` reports and of another metric."""
        bodies = [
            upload_body(
                "ID", [Encoder(metric, secrets.token_bytes(32)).encode("a") for _ in range(batch)]
            )
            for metric in self._metrics[:bundle]
        ]
        parts = ",".join(f"[==[{part}]==]" for part in bundle_body(bodies).decode().split("ID"))
        script = _WRK_SCRIPT.format(seed=secrets.randbits(31), parts=parts)
        if reconnect:
            script += 'wrk.headers["Connection"] = "close"'
        requests, rate = run_wrk(self._scratch, script, server.url + UPLOAD_PATH, seconds)
        return _Run(requests * batch * bundle, rate * batch * bundle)

    def batches(self, server: RunningServer, reports: int, seconds: int) -> _Run:
        """Runs of so many seconds, until that many reports are acknowledged."""
        runs: list[_Run] = []
        while (total := sum(run.acknowledged for run in runs)) < reports:
            runs.append(self.apply(server, seconds, batch=_BATCH))
        return _Run(total, fmean(run.rate for run in runs))


def run(bench: Bench) -> Iterator[Figure]:
    if sys.platform != "linux" or not shutil.which("wrk"):
        raise UnavailableError("needs Linux and wrk")
    metrics_file, store = bench.scratch / "metrics.toml", bench.scratch / "store"
    metrics_file.write_text(_METRICS)
    metrics = list(load_metrics(metrics_file).values())
    load = _Load(bench, metrics)
    rounds, seconds = (1, 1) if bench.quick else (3, 3)
    # Enough to fill and write two files, so that the early peak includes draining.
    warm_up = 1 if bench.quick else 9 * rows_per_group(metrics[0].mechanism.width) // 4
    serve = hushtally("serve", "--metrics", metrics_file, "--store", store, "--port", 0)
    with running([sys.executable, "-c", EMPTY_ROUTE]) as empty, running(serve) as collector:
        empties, singles = [], []
        for _ in range(rounds):
            empties.append(load.apply(empty, seconds))
            singles.append(load.apply(collector, seconds))
        first = load.batches(collector, warm_up, seconds)
        early_peak = peak_megabytes(collector)
        rest = load.batches(collector, 2 * warm_up, seconds)
        late_peak = peak_megabytes(collector)
        pairs = {
            reconnect: [
                [load.apply(collector, seconds, 1, size, reconnect) for size in (1, _BUNDLE)]
                for _ in range(rounds)
            ]
            for reconnect in (True, False)
        }

    empty_rate, single_rate = (max(rate for _, rate in runs) for runs in (empties, singles))
    yield Figure(
        "Single reports, over an empty Starlette route",
        single_rate / empty_rate,
        f"{single_rate:,.0f} against {empty_rate:,.0f} a second, {CONNECTIONS} connections",
        at_least=0.5,
    )
    for reconnect, runs in pairs.items():
        alone, bundled = (max(rate for _, rate in column) for column in zip(*runs, strict=True))
        how = "a new connection for each request" if reconnect else "on open connections"
        detail = f"{bundled:,.0f} against {alone:,.0f} reports a second"
        yield Figure(f"Bundles of 30, over single reports, {how}", bundled / alone, detail, 10)
    detail = f"{rest.rate:,.0f} reports a second"
    yield Figure(
        "Batches of 100, over single reports", rest.rate / single_rate, detail, at_least=10
    )
    early = sum(count for count, _ in [*singles, first])
    total = early + rest.acknowledged
    detail = f"{early_peak:.0f} MB after {early:,} reports, {late_peak:.0f} MB after {total:,}"
    yield Figure("Peak memory, late over early", late_peak / early_peak, detail, at_most=1.25)
    total += sum(count for runs in pairs.values() for pair in runs for count, _ in pair)
    stored = sum(tally(store, metric).reports for metric in metrics)
    detail = f"{stored:,} stored; wrk does not count the requests that it abandons"
    yield Figure("Reports stored, over those acknowledged", stored / total, detail, at_least=1)
