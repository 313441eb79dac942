"""Keys, sealed messages, and real gateway and shuffler processes whose date a test can move."""

import base64
import http.client
import json
import re
import secrets
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from hushtally.aggregator.io.key_file import write_new_key
from hushtally.client import load_metrics
from hushtally.shared.oblivious import GATEWAY_PATH, REQUEST_TYPE
from hushtally.shared.oblivious.binary_http import BinaryRequest, BinaryResponse
from hushtally.shared.oblivious.encapsulation import seal_request
from hushtally.shared.oblivious.shuffling import shuffled_request
from hushtally.shared.report import Report
from support.collector import Collector, patched_program
from support.devices import PATIENCE_SECONDS
from support.http_server import serving

CROWD = 20
# At epsilon 20 a report names its value, so a test can follow each one.
METRICS = f"""
[segments.os]
values = ["linux", "darwin", "a longer name"]

[metrics.serial]
kind = "category"
values = {json.dumps([str(number) for number in range(1000)])}
mechanism = "direct"
epsilon = 20
send = "now"
crowd = {CROWD}

[metrics.theme]
kind = "category"
values = ["light", "dark"]
epsilon = 20
send = "now"
"""

_MOVED_CLOCK = """
import datetime, pathlib
from hushtally.aggregator.collector import intake
class Moved(datetime.datetime):
    @classmethod
    def now(cls, zone):
        days = pathlib.Path({days!r}).stat().st_size
        return datetime.datetime.now(zone) + datetime.timedelta(days=days)
intake.datetime = Moved
"""


def today():
    return datetime.now(UTC).date()


class Deployment:
    """A key, a metrics.toml that names it, and the services that use them."""

    def __init__(self, folder, toml=METRICS, key_id=1):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.key_file = folder / "collector.key"
        self.key = write_new_key(self.key_file, key_id)
        self.toml = f'{toml}\n[sealing]\nkey = "{self.key.config.text}"\n'
        self.metrics_file = folder / "metrics.toml"
        self.metrics_file.write_text(self.toml)
        self.metrics = load_metrics(self.metrics_file)
        self.move_to_day(0)
        self._program = patched_program(_MOVED_CLOCK.format(days=str(folder / "days")))

    def move_to_day(self, days):
        with (self.folder / "days").open("ab") as file:
            file.truncate(days)

    def collector(self, *options, name="collector"):
        options = ["--key", self.key_file, "--spool", self.folder / name, *map(str, options)]
        collector = Collector(
            self.folder, self.metrics_file, options=options, program=self._program
        )
        collector.log = self.folder / f"{name}.log"
        return collector

    def shuffler(self, forward, *options):
        shuffler = Collector(self.folder)
        shuffler.spool, shuffler.log = self.folder / "held", self.folder / "shuffler.log"
        shuffler.command = [*self._program, "shuffle", "--metrics", self.metrics_file]
        shuffler.command += ["--forward", forward, "--spool", shuffler.spool, "--port", "0"]
        shuffler.command += ["--release-every", "0.1", *map(str, options)]
        return shuffler

    def report(self, number, metric="serial", period=None, os="linux"):
        declared = self.metrics[metric]
        bits = number.to_bytes(declared.mechanism.width, "little")
        return Report(metric, declared.fingerprint, str(period or today()), 0, bits, (("os", os),))

    def sealed(self, report):
        return seal_request(self.key.config, shuffled_request(report))[0]

    def labelled(self, report, **changes):
        """As a device gives it to a shuffler."""
        return {
            "id": secrets.token_hex(16),
            **{name: getattr(report, name) for name in ("metric", "fingerprint", "period")},
            "segments": dict(report.segments),
            "sealed": base64.b64encode(self.sealed(report)).decode(),
        } | changes

    def batch(self, messages, **changes):
        """As a shuffler gives it to the collector."""
        head = {"format": 1, "key": self.key.config.text, "reports": len(messages)}
        head |= self.labelled(self.report(0), **changes)
        del head["sealed"]
        return json.dumps(head).encode() + b"\n" + b"".join(messages)

    def opened(self, batch):
        """A forwarded batch's head, and its reports' numbers in order."""
        line, _, data = batch.partition(b"\n")
        head = json.loads(line)
        size = len(data) // head["reports"]
        plain = [self.key.open_request(data[at : at + size])[0] for at in range(0, len(data), size)]
        return head, [int.from_bytes(text[-3:-1], "little") for text in plain]


class Exchange(NamedTuple):
    path: str
    headers: dict
    body: bytes


def post(port, path, body, headers=None, source="127.0.0.1"):
    connection = http.client.HTTPConnection("127.0.0.1", port, PATIENCE_SECONDS, (source, 0))
    try:
        connection.request("POST", path, body, headers or {})
        answer = connection.getresponse()
        return answer.status, answer.read(), answer.headers
    finally:
        connection.close()


def hand_over(shuffler, *labelled, **options):
    body = json.dumps({"format": 1, "reports": labelled}).encode()
    status, text, _ = post(shuffler.port, "/v1/shuffle", body, **options)
    assert status == 200, text
    return json.loads(text)["statuses"]


def upload_request(body):
    return BinaryRequest(b"POST", b"https", b"", b"/v1/reports", (), body)


def through_gateway(collector, key, plaintext):
    sealed, context = seal_request(key.config, plaintext)
    status, body, _ = post(collector.port, GATEWAY_PATH, sealed, {"Content-Type": REQUEST_TYPE})
    assert status == 200, body
    return BinaryResponse.from_bytes(context.open(body))


def series(service, name):
    text = service.request("GET", "/metrics")[1]
    return float(re.search(rf"^hushtally_{re.escape(name)} (.*)$", text, re.MULTILINE)[1])


def stored_numbers(collector, metric="serial"):
    rows = [row for row in collector.rows() if row["metric"] == metric]
    return sorted(int.from_bytes(row["bits"], "little") for row in rows)


@contextmanager
def recording_server(answer, tls=None):
    """`answer(exchange)` gives a status, a body and headers, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            length = int(self.headers["Content-Length"])
            exchange = Exchange(self.path, dict(self.headers), self.rfile.read(length))
            self.close_connection = True
            if len(exchange.body) < length:
                return
            server.seen.append(exchange)
            with suppress(OSError, http.client.HTTPException):
                if answered := answer(exchange):
                    status, body, headers = answered
                    self.send_response_only(status)
                    self.send_header("Content-Type", headers.get("Content-Type", "text/plain"))
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)
                    self.close_connection = False

        def handle(self):
            with suppress(OSError):  # The peer may have been killed.
                super().handle()

    with serving(Handler, tls) as server:
        server.seen = []
        yield server


def passed_on(exchange, port):
    kept = {name: value for name, value in exchange.headers.items() if name == "Content-Type"}
    return post(port, exchange.path, exchange.body, kept)
