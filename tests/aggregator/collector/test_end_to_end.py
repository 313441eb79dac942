"""Real clients and a real collector, which is killed under load while replies are dropped."""

import itertools
import os
import signal
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from hushtally.aggregator import decode, tally
from hushtally.client import load_metrics
from support.collector import Collector, wait_until
from support.devices import DAY, PATIENCE_SECONDS, PatientClient
from support.http_server import post

METRICS = """
[metrics.theme]
kind = "category"
values = ["light", "dark"]
epsilon = 20
[metrics.homepage]
kind = "string"
epsilon = 2
"""
DEVICES, DAYS, KILLS = 18, 6, 3
REPORTS = 2 * DEVICES * DAYS
CANARY = "canary-7f3a.example"


class Network:
    """Follows the collector from port to port, and loses every fifth reply."""

    def __init__(self, collector):
        self.collector = collector
        self.answered = 0
        self.allowed = REPORTS // (KILLS + 1)
        self.bodies = set()
        self._turns = itertools.count()
        self._lock = threading.Lock()

    def __call__(self, request):
        # Traffic may run only a little past the next kill, so that every kill meets some.
        wait_until(lambda: self.answered < self.allowed + 20)
        self.bodies.add(request.body)
        with self._lock:
            url = self.collector.url
        response = post(request._replace(url=url + request.url))
        self.answered += 1
        if next(self._turns) % 5 == 0:
            raise ConnectionResetError
        return response

    def kill_and_restart(self):
        wait_until(lambda: self.answered >= self.allowed)
        with self._lock:
            self.collector.stop(signal.SIGKILL)
            self.collector.start()
        self.allowed += REPORTS // (KILLS + 1)


class Device:
    def __init__(self, metrics, folder, theme, network):
        self.now = time.time() - (DAYS + 1) * DAY
        self.database = folder / "state.sqlite3"
        self.client = PatientClient(
            metrics, state_dir=folder, consent=True, transport=network, clock=lambda: self.now
        )
        for _ in range(DAYS):
            self.client.record("theme", theme)
            self.client.record("homepage", CANARY)
            self.now += DAY
        self.now -= self.now % DAY  # Midnight leaves a whole day for backing off.
        self.reports = self.client.pending()

    def send_all(self):
        for _ in range(200):
            self.client.flush()
            self.now += 100
            # Unlike pending(), this cannot take a busy moment for an empty outbox.
            with closing(sqlite3.connect(self.database, timeout=PATIENCE_SECONDS)) as database:
                if not database.execute("SELECT id FROM outbox").fetchall():
                    return True
        return False


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_every_recorded_report_is_stored_exactly_once(tmp_path):
    (tmp_path / "metrics.toml").write_text(METRICS)
    metrics = load_metrics(tmp_path / "metrics.toml")
    themes = ["light", "dark", "dark"] * (DEVICES // 3)
    collector = Collector(tmp_path, tmp_path / "metrics.toml", options=["--drain-every", "1"])
    network = Network(collector)
    devices = [
        Device(metrics, tmp_path / f"device-{number}", theme, network)
        for number, theme in enumerate(themes)
    ]
    with collector, ThreadPoolExecutor(8) as pool:
        finished = pool.map(Device.send_all, devices)
        for _ in range(KILLS):
            network.kill_and_restart()
        network.allowed = float("inf")
        assert all(finished)
        assert collector.stop() == 0

    recorded = Counter(report[:5] for device in devices for report in device.reports)
    columns = ("metric", "fingerprint", "period", "cohort", "bits")
    assert Counter(tuple(row[name] for name in columns) for row in collector.rows()) == recorded
    assert recorded.total() == len(network.bodies) == REPORTS < network.answered

    estimates = decode(tally(collector.store, metrics["theme"])).to_arrow().to_pylist()
    shares = {row["value"]: row["share"] for row in estimates}
    assert (shares["light"], shares["dark"]) == pytest.approx((1 / 3, 2 / 3), abs=0.02)

    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    everything = [*files, *network.bodies, str(collector.rows()).encode()]
    assert not any(CANARY.encode() in data for data in everything)
