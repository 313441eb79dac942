"""A real collector process on loopback, and a plain way to talk to it."""

import http.client
import json
import re
import secrets
import signal
import subprocess
import sys
import time

import pyarrow.parquet as pq

from hushtally.aggregator.collector.checking import UploadChecker
from hushtally.aggregator.service.refusal import RefusalError
from hushtally.shared.upload import upload_body
from support.devices import PATIENCE_SECONDS

_PROGRAM = [sys.executable, "-m", "hushtally.aggregator"]


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
    return result


def patched_program(setup):
    """`hushtally`, after some lines of Python."""
    main = "from hushtally.aggregator.__main__ import main; main()"
    return [sys.executable, "-c", f"{setup}\n{main}"]


def body_of(*reports):
    return upload_body(secrets.token_hex(16), reports)


class Collector:
    def __init__(self, folder, *metrics_files, options=(), program=_PROGRAM):
        self.store = folder / "store"
        self.log = folder / "collector.log"
        self.command = [*program, "serve", "--store", self.store, "--port", "0", *options]
        for path in metrics_files:
            self.command += ["--metrics", path]
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop(signal.SIGKILL)

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r'Listening on (https?://127.0.0.1:(\d+))["\n]', self.log.read_text())

        self.url, port = wait_until(announced).groups()
        self.port = int(port)
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE_SECONDS)

    def reload(self):
        """Sends SIGHUP, and gives what the collector then logs."""
        before = len(self.log.read_text())
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: re.match(r"(?is).*reload.*\n", self.log.read_text()[before:]))[0]

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path, body, headers or {})
            answer = connection.getresponse()
            return answer.status, answer.read().decode(), answer.headers
        finally:
            connection.close()

    def post(self, body, headers=None):
        status, text, _ = self.request("POST", "/v1/reports", body, headers)
        return status, json.loads(text or "null")

    def rows(self):
        return stored_rows(self.store)


def stored_rows(store, metric="*"):
    files = sorted(store.glob(f"metric={metric}/period=*/*.parquet"))
    return [row for path in files for row in pq.ParquetFile(path).read().to_pylist()]


def check_upload(body, catalog, today):
    """The first upload in a body, checked. Raises its refusal."""
    result = UploadChecker(catalog, today).check(body).results[0]
    if isinstance(result, RefusalError):
        raise result
    return result
