"""From true values through noisy reports and the batch job to a dashboard."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from hushtally.aggregator import decode, load_metrics, tally
from hushtally.aggregator.batch.publish import DASHBOARD
from hushtally.aggregator.commands import run
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.io.output import terminal_text
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.output.presentation import summary_lines
from hushtally.shared.domain import Value
from hushtally.simulations.demo.devices import newest_period, send_reports
from hushtally.simulations.demo.habits import HOSTS

_FEATURED = "homepage"
_SHOWN_ROWS = 15


def run_demo(out: Path, devices: int, seed: int) -> Iterator[str]:
    """Yields lines to print, as they become known."""
    folder = new_folder(out)
    metrics_file = folder / "metrics.toml"
    metrics_file.write_bytes((files("hushtally.simulations.demo") / "metrics.toml").read_bytes())
    (folder / "hosts.txt").write_text("\n".join(HOSTS) + "\n", encoding="utf-8")
    metrics = dict(load_metrics(metrics_file))
    rng, today = np.random.default_rng(seed), datetime.now(UTC).date()

    # The reports are bulky, and are not kept.
    with tempfile.TemporaryDirectory(prefix="hushtally-demo-") as store:
        featured = metrics.pop(_FEATURED)
        yield (
            f"{devices:,} made-up devices (seed {seed}) each send a noisy report of their home "
            "page.\nThe estimates come from those reports alone, read back from Parquet.\n"
        )
        truth = send_reports(featured, devices, today, locate(store), rng)
        newest = Path(store, f"metric={_FEATURED}", f"period={newest_period(featured, today)}")
        estimates = decode(tally(newest, featured, progress=True), progress=True)
        yield from summary_lines(estimates)
        yield from beside_truth(estimates, truth)

        yield f"\nNow {len(metrics)} more metrics, and the batch job over a week of reports..."
        for metric in metrics.values():
            send_reports(metric, devices, today, locate(store), rng)
        places = [f"--metrics={metrics_file}", f"--store={store}", f"--out={folder}"]
        run.command.main([*places, "--by=platform"], standalone_mode=False)
    yield f"Open the dashboard: {folder / DASHBOARD}"


def new_folder(out: Path) -> Path:
    """Each run has a folder of its own, so that no file is ever replaced or deleted."""
    out.mkdir(parents=True, exist_ok=True)
    numbers = count(1)
    while True:
        folder = out.absolute() / f"run-{next(numbers)}"
        with suppress(FileExistsError):
            folder.mkdir()
            return folder


def beside_truth(estimates: Estimates, truth: Counter[Value]) -> Iterator[str]:
    table = estimates.to_arrow().select(["value", "share", "low", "high", "detected"])
    table = table.rename_columns({"share": "estimate"})
    true_shares = np.array([truth[value] for value in table["value"].to_pylist()]) / truth.total()
    table = table.add_column(1, "truth", pa.array(true_shares))
    held = (table["low"].to_numpy() <= true_shares) & (true_shares <= table["high"].to_numpy())
    yield ""
    yield terminal_text(table.slice(0, _SHOWN_ROWS), ("truth", "estimate", "low", "high"))
    yield ""
    yield f"{held.sum()} of the {len(held)} intervals hold the truth, where 95% should."
