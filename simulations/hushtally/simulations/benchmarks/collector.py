"""The collector under load from wrk, beside a Starlette route that does nothing."""

import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from hushtally.aggregator import tally
from hushtally.aggregator.reports.writing import rows_per_group
from hushtally.client import Encoder, load_metrics
from hushtally.shared.errors import HushtallyError
from hushtally.shared.metric import Metric
from hushtally.shared.upload import UPLOAD_PATH, upload_body
from hushtally.simulations.benchmarks.harness import Bench, Figure, UnavailableError, hushtally

_CONNECTIONS = 64
_BATCH = 100
_METRICS = '[metrics.homepage]\nkind = "string"\nepsilon = 2'
_EMPTY_ROUTE = f"""
import sys
import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from hushtally.aggregator.service.server import listen

async def empty(request):
    return Response()

listener = listen("127.0.0.1", 0)
app = Starlette(routes=[Route("{UPLOAD_PATH}", empty, methods=["POST"])])
print(f"Listening on http://127.0.0.1:{{listener.getsockname()[1]}}", file=sys.stderr)
quiet = dict(log_level="error", access_log=False, proxy_headers=False, server_header=False)
uvicorn.Server(uvicorn.Config(app, **quiet)).run([listener])
"""
# Every request has a new id, spread as a client's are.
_WRK_SCRIPT = """
math.randomseed({seed})
local function word() return math.random(0, 0x7fffffff) end
request = function()
    local id = string.format("%08x%08x%08x%08x", word(), word(), word(), word())
    return wrk.format("POST", nil, nil, [==[{before}]==] .. id .. [==[{after}]==])
end
"""


class _RunningServer(NamedTuple):
    url: str
    pid: int

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return _number_after("VmHWM:", status) * 1024 / 1e6


class _Run(NamedTuple):
    acknowledged: int
    rate: float
    """Reports a second."""


class _Load:
    def __init__(self, bench: Bench, metric: Metric) -> None:
        self._script = bench.scratch / "load.lua"
        self._metric = metric

    def apply(self, server: _RunningServer, batch: int, seconds: int) -> _Run:
        reports = [Encoder(self._metric, secrets.token_bytes(32)).encode("a") for _ in range(batch)]
        before, after = upload_body("ID", reports).decode().split("ID")
        seed = secrets.randbits(31)
        self._script.write_text(_WRK_SCRIPT.format(seed=seed, before=before, after=after))
        options = ["-t1", f"-c{_CONNECTIONS}", f"-d{seconds}s", "--timeout=30s"]
        command = ["wrk", *options, "-s", str(self._script), server.url + UPLOAD_PATH]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        if "Non-2xx" in output or "Socket errors" in output:
            raise HushtallyError(f"Some requests failed:\n{output}")
        requests = int(output.partition(" requests in")[0].split()[-1])
        return _Run(requests * batch, _number_after("Requests/sec:", output) * batch)

    def batches(self, server: _RunningServer, reports: int, seconds: int) -> _Run:
        """Runs of so many seconds, until that many reports are acknowledged."""
        runs: list[_Run] = []
        while (total := sum(run.acknowledged for run in runs)) < reports:
            runs.append(self.apply(server, _BATCH, seconds))
        return _Run(total, fmean(run.rate for run in runs))


def run(bench: Bench) -> Iterator[Figure]:
    if sys.platform != "linux" or not shutil.which("wrk"):
        raise UnavailableError("needs Linux and wrk")
    metrics_file, store = bench.scratch / "metrics.toml", bench.scratch / "store"
    metrics_file.write_text(_METRICS)
    metric = load_metrics(metrics_file)["homepage"]
    load = _Load(bench, metric)
    rounds, seconds = (1, 1) if bench.quick else (3, 3)
    # Enough to fill and write two files, so that the early peak includes draining.
    warm_up = 1 if bench.quick else 9 * rows_per_group(metric.mechanism.width) // 4
    serve = hushtally("serve", "--metrics", metrics_file, "--store", store, "--port", 0)
    with _running([sys.executable, "-c", _EMPTY_ROUTE]) as empty, _running(serve) as collector:
        empties, singles = [], []
        for _ in range(rounds):
            empties.append(load.apply(empty, 1, seconds))
            singles.append(load.apply(collector, 1, seconds))
        first = load.batches(collector, warm_up, seconds)
        early_peak = collector.peak_megabytes()
        rest = load.batches(collector, 2 * warm_up, seconds)
        late_peak = collector.peak_megabytes()

    empty_rate, single_rate = (max(rate for _, rate in runs) for runs in (empties, singles))
    yield Figure(
        "Single reports, over an empty Starlette route",
        single_rate / empty_rate,
        f"{single_rate:,.0f} against {empty_rate:,.0f} a second, {_CONNECTIONS} connections",
        at_least=0.5,
    )
    detail = f"{rest.rate:,.0f} reports a second"
    yield Figure(
        "Batches of 100, over single reports", rest.rate / single_rate, detail, at_least=10
    )
    early = sum(count for count, _ in [*singles, first])
    total = early + rest.acknowledged
    detail = f"{early_peak:.0f} MB after {early:,} reports, {late_peak:.0f} MB after {total:,}"
    yield Figure("Peak memory, late over early", late_peak / early_peak, detail, at_most=1.25)
    stored = tally(store, metric).reports
    detail = f"{stored:,} stored; wrk does not count the requests that it abandons"
    yield Figure("Reports stored, over those acknowledged", stored / total, detail, at_least=1)


@contextmanager
def _running(command: Sequence[str]) -> Iterator[_RunningServer]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            announcement = process.stderr.readline()
            if not announcement.startswith("Listening on "):
                raise HushtallyError(f"A server did not start: {announcement}")
            yield _RunningServer(announcement.split()[-1], process.pid)
        finally:
            process.terminate()
            process.communicate()


def _number_after(label: str, text: str) -> float:
    return float(text.partition(label)[2].split()[0])
