"""Real clients, a real shuffler and a real collector, under kills and lost answers."""

import itertools
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from scipy.stats import spearmanr

from support.collector import wait_until
from support.commands import hushtally_sim
from support.devices import PATIENCE_SECONDS, App
from support.sealing import (
    CROWD,
    Deployment,
    passed_on,
    recording_server,
    series,
    stored_numbers,
)

pytestmark = pytest.mark.slow

DEVICES = 90


def losing_answers(service, every):
    """A proxy, to wherever the service now listens."""
    counter = itertools.count(1)

    def answer(exchange):
        answered = passed_on(exchange, service.port)
        return None if next(counter) % every == 0 else answered

    return recording_server(answer)


def test_each_report_is_stored_once_and_leaves_only_in_a_shuffled_crowd(tmp_path):
    site, finished = Deployment(tmp_path), threading.Semaphore(0)

    def run_device(number):
        app = App(tmp_path / "devices" / str(number), site.toml)
        app.now, give_up = time.time(), time.monotonic() + 3 * PATIENCE_SECONDS
        options = {"endpoint": front.url, "transport": None, "strict": False}
        with app.open(segments={"os": "linux"}, **options) as client:
            client.record("serial", number)
            client.record("theme", "dark")
            while client.flush() < 2 and client.pending():
                assert time.monotonic() < give_up
                time.sleep(0.1)
                app.query("UPDATE device SET not_before = 0, failures = 0")
        order.append(number)
        finished.release()

    def kill_and_restart(service, after_devices):
        for _ in range(after_devices):
            assert finished.acquire(timeout=2 * PATIENCE_SECONDS)
        assert service.stop(signal.SIGKILL) == -signal.SIGKILL
        logs.append(service.log.read_text())
        service.start()

    order, logs = [], []
    (tmp_path / "devices").mkdir()
    with (
        site.collector("--drain-every", 1) as collector,
        losing_answers(collector, every=3) as back,
        site.shuffler(back.url) as shuffler,
        losing_answers(shuffler, every=11) as front,
        ThreadPoolExecutor(6) as devices,
    ):
        runs = devices.map(run_device, range(DEVICES))
        for service in (shuffler, collector, shuffler, collector):
            kill_and_restart(service, after_devices=DEVICES // 5)
        list(runs)
        site.move_to_day(32)
        wait_until(lambda: series(shuffler, "reports_held") == 0)
        assert shuffler.stop() == collector.stop() == 0

    sent = {seen.body for seen in back.seen if seen.path == "/v1/batches"}
    batches = [site.opened(body) for body in sent]
    assert len({head["id"] for head, _ in batches}) == len(batches)
    assert all(len(numbers) >= CROWD for _, numbers in batches)
    released = sorted(number for _, numbers in batches for number in numbers)
    assert stored_numbers(collector) == released == sorted(set(released))
    dropped = {seen.body for seen in back.seen if seen.path == "/v1/dropped"}
    assert DEVICES - len(released) == sum(json.loads(body)["dropped"] for body in dropped) < CROWD
    assert stored_numbers(collector, "theme") == [1] * DEVICES

    # Within each batch, rank by arrival against rank by leaving. Each term is about normal.
    scores = [
        spearmanr([order.index(number) for number in numbers], range(len(numbers))).statistic
        * (len(numbers) - 1) ** 0.5
        for _, numbers in batches
    ]
    assert abs(sum(scores)) < 5 * len(scores) ** 0.5

    def disk(*folders):
        paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
        return b"".join(path.read_bytes() for path in paths)

    handed = (json.loads(seen.body) for seen in front.seen if seen.path == "/v1/shuffle")
    ids = {report["id"] for request in handed for report in request["reports"]}
    assert len(ids) == DEVICES
    logged = "".join([*logs, shuffler.log.read_text(), collector.log.read_text()]).encode()
    collectors = disk(collector.store, tmp_path / "collector") + logged
    collectors += b"".join(seen.body + str(seen.headers).encode() for seen in back.seen)
    assert not any(each.encode() in collectors or bytes.fromhex(each) in collectors for each in ids)
    assert b"127.0.0.1" not in disk(collector.store, tmp_path / "collector", shuffler.spool)
    assert b"theme" not in disk(shuffler.spool)
    assert b"Traceback" not in logged


def test_the_demo_runs_all_three_parties(tmp_path):
    printed = hushtally_sim("demo", "--shuffled", "--devices", 100, "--out", tmp_path).stdout
    assert "in batches of at least 50" in printed
    assert "intervals hold the truth" in printed
    assert (tmp_path / "run-1/results/index.html").exists()
