"""Devices, a shuffler and a collector on loopback, as three processes."""

import json
import os
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from hushtally.aggregator import decode, load_metrics, tally
from hushtally.aggregator.batch.publish import DASHBOARD
from hushtally.aggregator.commands import run
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.output.presentation import summary_lines
from hushtally.client import Encoder
from hushtally.client.arguments import checked_uploader
from hushtally.client.delivery import Delivery, deliver
from hushtally.client.outbox import Claim, Upload
from hushtally.shared.errors import HushtallyError
from hushtally.shared.oblivious import require_extra
from hushtally.shared.upload import ID_BYTES, upload_body
from hushtally.simulations.demo.pipeline import beside_truth, new_folder
from hushtally.simulations.processes import hushtally, prometheus_values, running

_SHELLS = {"bash": 0.46, "zsh": 0.34, "fish": 0.11, "pwsh": 0.06, "nu": 0.03}
_METRICS = f"""[metrics.shell]
kind = "category"
description = "The shell that started the tool"
values = {json.dumps(list(_SHELLS))}
epsilon = 3.0
period = "month"
crowd = {{crowd}}
"""
_THREADS = 32
_FLUSH_SECONDS = 60


def run_shuffled_demo(out: Path, devices: int, seed: int) -> Iterator[str]:
    """Yields lines to print, as they become known."""
    require_extra("--shuffled")
    folder, crowd = new_folder(out), devices // 2
    metrics_file, key, store = folder / "metrics.toml", folder / "collector.key", folder / "store"
    sealing = subprocess.run(hushtally("keygen", "--out", key), capture_output=True, check=True)
    metrics_file.write_bytes(_METRICS.format(crowd=crowd).encode() + sealing.stdout)
    values = np.random.default_rng(seed).choice(list(_SHELLS), devices, p=list(_SHELLS.values()))
    common = ("--metrics", metrics_file, "--port", 0)

    with running(hushtally("serve", *common, "--store", store, "--key", key)) as collector:
        yield f"The collector, at {collector.url}, has the private key and sees no device."
        forward = ("--forward", collector.url, "--spool", folder / "held", "--release-every", 0.5)
        with running(hushtally("shuffle", *common, *forward)) as shuffler:
            yield f"The shuffler, at {shuffler.url}, sees the devices and can read no report."
            yield f"{devices:,} made-up devices (seed {seed}) each send one sealed report...\n"
            _run_devices(metrics_file, shuffler.url, values.tolist())
            yield "The shuffler holds one crowd back for late reports, until reports stop coming..."
            forwarded = _wait_for_release(shuffler.url, crowd)
    yield f"It forwarded {forwarded:,} reports, shuffled, in batches of at least {crowd:,}.\n"

    estimates = decode(tally(store, load_metrics(metrics_file)["shell"]))
    yield from summary_lines(estimates)
    truth = {value: count / devices for value, count in Counter(values.tolist()).items()}
    yield from beside_truth(estimates, truth)
    places = [f"--metrics={metrics_file}", f"--store={store}", f"--out={folder / 'results'}"]
    run.command.main(places, standalone_mode=False)
    yield f"Open the dashboard: {folder / 'results' / DASHBOARD}"


def _run_devices(metrics_file: Path, endpoint: str, values: list[str]) -> None:
    """With the client's encoder and uploader, but no state folder, which would be slow to sync."""
    metric = load_metrics(metrics_file)["shell"]
    uploader = checked_uploader([metric], endpoint, None)

    def run_device(value: str) -> int:
        report, name = Encoder(metric, os.urandom(32)).encode(value), os.urandom(ID_BYTES).hex()
        upload = Upload(name, metric.fingerprint, upload_body(name, [report]), name, has_crowd=True)
        delivery = Delivery(Claim([upload], {}), time.monotonic() + _FLUSH_SECONDS, lambda: True)
        (outcome,) = deliver(uploader, delivery)
        if outcome.problem:
            raise HushtallyError(outcome.problem)
        return 1

    pool = ThreadPoolExecutor(_THREADS)
    try:
        with progress_bar("Reporting", len(values), "devices") as bar:
            for sent in pool.map(run_device, values):
                bar.update(sent)
    finally:
        pool.shutdown(cancel_futures=True)


def _wait_for_release(url: str, crowd: int) -> int:
    """Gives the number of reports forwarded."""
    while True:
        counts = prometheus_values(url)
        if counts["hushtally_reports_held"] < crowd:
            return int(counts["hushtally_reports_forwarded_total"])
        if counts["hushtally_forward_failures_total"]:
            raise HushtallyError("The shuffler could not reach the collector.")
        time.sleep(0.1)
