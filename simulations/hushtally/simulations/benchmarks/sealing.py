"""The gateway beside its library's decryption, and the shuffler beside an empty route."""

import base64
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from hushtally.aggregator import tally
from hushtally.client import Encoder, load_metrics
from hushtally.shared.errors import HushtallyError
from hushtally.shared.metric import Metric
from hushtally.shared.oblivious import (
    ENCAPSULATED_KEY_BYTES,
    GATEWAY_PATH,
    HEADER_BYTES,
    REQUEST_TYPE,
    SHUFFLE_PATH,
)
from hushtally.shared.oblivious.shuffling import MAX_SHUFFLE_REPORTS, sealed_length
from hushtally.shared.upload import UPLOAD_PATH, upload_body
from hushtally.simulations.benchmarks._servers import EMPTY_ROUTE, peak_megabytes, run_wrk
from hushtally.simulations.benchmarks.harness import Bench, Figure, UnavailableError
from hushtally.simulations.processes import RunningServer, hushtally, prometheus_values, running

_METRICS = """
[segments.os]
values = ["linux", "darwin", "win32"]
[metrics.sealed]
kind = "string"
epsilon = 2
[metrics.shuffled]
kind = "string"
epsilon = 4
crowd = {crowd}
"""
_SEGMENTS = (("os", "linux"),)
# Each request is the next of many that were sealed beforehand.
_FROM_FILE = """
local file = io.open([==[{path}]==], "rb")
local headers = {{["Content-Type"] = "{media_type}"}}
request = function()
    local body = file:read({length})
    if not body then
        file:seek("set")
        body = file:read({length})
    end
    return wrk.format("POST", nil, headers, body)
end
"""
# The shuffler cannot tell random bytes from a sealed report.
_NEW_IDS = """
math.randomseed({seed})
local function word() return math.random(0, 0x7fffffff) end
request = function()
    local id = string.format("%08x%08x%08x%08x", word(), word(), word(), word())
    return wrk.format("POST", nil, nil, [==[{0}]==] .. id .. [==[{1}]==] .. id .. [==[{2}]==])
end
"""
_TAKES_ALL = """
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        left = int(self.headers["Content-Length"])
        while left > 0:
            left -= len(self.rfile.read(min(left, 1 << 20))) or left
        self.send_response_only(204)
        self.end_headers()

server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"Listening on http://127.0.0.1:{server.server_port}", file=sys.stderr)
server.serve_forever()
"""


def run(bench: Bench) -> Iterator[Figure]:
    if sys.platform != "linux" or not shutil.which("wrk"):
        raise UnavailableError("needs Linux and wrk")
    key_file, metrics_file = bench.scratch / "key", bench.scratch / "metrics.toml"
    keygen = subprocess.run(hushtally("keygen", "--out", key_file), capture_output=True)
    if keygen.returncode:
        raise UnavailableError("needs hushtally[sealed]")
    crowd = 2000 if bench.quick else 1_000_000
    metrics_file.write_bytes(_METRICS.format(crowd=crowd).encode() + keygen.stdout)
    yield from _gateway(bench, metrics_file, key_file)
    with running([sys.executable, "-c", _TAKES_ALL]) as sink:
        shuffle = ["shuffle", "--metrics", metrics_file, "--port", 0, "--forward", sink.url]
        shuffle += ["--sender-limit", 1 << 30, "--spool"]
        metric = load_metrics(metrics_file)["shuffled"]
        yield _intake(bench, hushtally(*shuffle, bench.scratch / "intake"), metric)
        yield _release(hushtally(*shuffle, bench.scratch / "release"), metric, crowd)


def _gateway(bench: Bench, metrics_file: Path, key_file: Path) -> Iterator[Figure]:
    from hushtally.aggregator.io.key_file import read_keys
    from hushtally.client.sealed_uploads import padded_request
    from hushtally.shared.oblivious.encapsulation import REQUEST_LABEL, SUITE, seal_request

    metric, (key,) = load_metrics(metrics_file)["sealed"], read_keys([key_file])
    report = Encoder(metric, secrets.token_bytes(32)).encode("a")._replace(segments=_SEGMENTS)
    info, start = REQUEST_LABEL + key.config.header, HEADER_BYTES + ENCAPSULATED_KEY_BYTES
    private_key = SUITE.kem.deserialize_private_key(key.private_key.private_bytes_raw())
    rounds, seconds, count = (1, 1, 300) if bench.quick else (7, 1, 10_000)
    store, path = bench.scratch / "store", bench.scratch / "sealed"
    serve = ("serve", "--metrics", metrics_file, "--store", store, "--key", key_file, "--port", 0)
    library_rates, runs = [], []
    with running(hushtally(*serve)) as collector:
        for _ in range(rounds):
            bodies = (upload_body(secrets.token_hex(16), [report]) for _ in range(count))
            sealed = [seal_request(key.config, padded_request(body, {}))[0] for body in bodies]
            path.write_bytes(b"".join(sealed))
            sample, began = sealed[: count // 2], time.perf_counter()
            for message in sample:
                encapsulated = message[HEADER_BYTES:start]
                context = SUITE.create_recipient_context(encapsulated, private_key, info)
                context.open(message[start:])
            library_rates.append(len(sample) / (time.perf_counter() - began))
            script = _FROM_FILE.format(path=path, media_type=REQUEST_TYPE, length=len(sealed[0]))
            runs.append(run_wrk(bench.scratch, script, collector.url + GATEWAY_PATH, seconds))
    rate, library_rate = median(rate for _, rate in runs), median(library_rates)
    detail = f"{rate:,.0f} requests against {library_rate:,.0f} decryptions a second"
    yield Figure("Gateway, over pyhpke's decryption", rate / library_rate, detail, at_least=0.5)
    answered, stored = sum(min(count, done) for done, _ in runs), tally(store, metric).reports
    # wrk asks its script for one request that it never sends.
    ratio = (stored + rounds) / answered
    yield Figure("Sealed reports stored, over those answered", ratio, f"{stored:,}", at_least=1)


def _labelled(metric: Metric, report_id: str, sealed: str) -> dict[str, object]:
    period = Encoder(metric, bytes(32)).encode("a").period
    labels = {"metric": metric.name, "fingerprint": metric.fingerprint, "period": period}
    return {"id": report_id, **labels, "segments": dict(_SEGMENTS), "sealed": sealed}


def _random_message(metric: Metric) -> str:
    key = metric.sealing.key if metric.sealing else None
    assert key
    noise = os.urandom(sealed_length(metric) - HEADER_BYTES)
    return base64.b64encode(key.header + noise).decode()


def _intake(bench: Bench, command: Sequence[str], metric: Metric) -> Figure:
    message = _random_message(metric)
    # The id's 32 digits also stand in the message, so that no two are alike.
    report = _labelled(metric, "|", f"{message[:12]}|{message[44:]}")
    parts = json.dumps({"format": 1, "reports": [report]}, separators=(",", ":")).split("|")
    rounds, seconds = (1, 1) if bench.quick else (7, 1)
    empties, runs = [], []
    with running([sys.executable, "-c", EMPTY_ROUTE]) as empty, running(command) as shuffler:
        for _ in range(rounds):
            script = _NEW_IDS.format(*parts, seed=secrets.randbits(31))
            empties.append(run_wrk(bench.scratch, script, empty.url + UPLOAD_PATH, seconds))
            runs.append(run_wrk(bench.scratch, script, shuffler.url + SHUFFLE_PATH, seconds))
        accepted = prometheus_values(shuffler.url)["hushtally_reports_accepted_total"]
    if accepted < sum(count for count, _ in runs):
        raise HushtallyError("The shuffler refused some reports.")
    rate, empty_rate = (median(rate for _, rate in each) for each in (runs, empties))
    detail = f"{rate:,.0f} against {empty_rate:,.0f} requests a second, of one report each"
    return Figure(
        "Shuffler, over an empty Starlette route", rate / empty_rate, detail, at_least=0.4
    )


def _release(command: Sequence[str], metric: Metric, count: int) -> Figure:
    """One batch of them all, which is the hardest case."""
    template = _labelled(metric, "", "")
    with running([*command, "--release-every", "5"]) as shuffler:
        with closing(HTTPConnection(shuffler.url.removeprefix("http://"))) as connection:
            for _ in range(count // MAX_SHUFFLE_REPORTS):
                reports = [
                    template | {"id": secrets.token_hex(16), "sealed": _random_message(metric)}
                    for _ in range(MAX_SHUFFLE_REPORTS)
                ]
                body = json.dumps({"format": 1, "reports": reports})
                connection.request("POST", SHUFFLE_PATH, body)
                connection.getresponse().read()
        _wait_for(shuffler, count)
        peak = peak_megabytes(shuffler)
    detail = f"taking, shuffling and forwarding {count:,} reports of {sealed_length(metric)} bytes"
    return Figure("The shuffler's peak memory, in MB", peak, detail, at_most=500)


def _wait_for(shuffler: RunningServer, count: int) -> None:
    give_up = time.monotonic() + 300
    while prometheus_values(shuffler.url)["hushtally_reports_forwarded_total"] < count:
        if time.monotonic() > give_up:
            raise HushtallyError("The shuffler did not forward its reports.")
        time.sleep(0.2)
