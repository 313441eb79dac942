"""From a budget and true values through noisy reports and the batch job to a dashboard."""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from hushtally.aggregator import Estimates, decode, load_metrics, tally
from hushtally.aggregator.batch.publish import DASHBOARD
from hushtally.aggregator.commands import run
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.io.output import terminal_text
from hushtally.aggregator.output.presentation import summary_lines
from hushtally.shared.metric import Metric
from hushtally.shared.yearly_cost import yearly_cost
from hushtally.simulations.demo.devices import DemoDevices, newest_period
from hushtally.simulations.demo.true_values import EXTENSIONS, HOSTS
from hushtally.simulations.planning.document import MetricsDocument
from hushtally.simulations.planning.whole_file import FileGoal, FilePlanner

_BUDGET = 16
_FEATURED = {"homepage": 2.0, "extensions": 1.0}
"""The metrics that are shown beside the truth, and their weights in the plan."""
_SHOWN_ROWS = 8


def run_demo(out: Path, devices: int, seed: int) -> Iterator[str]:
    """Yields lines to print, as they become known."""
    folder = new_folder(out)
    yield f"A made-up browser has {devices:,} active devices (seed {seed}). Planning its metrics..."
    metrics_file, earlier_file = _plan(folder, devices)
    metrics, earlier = load_metrics(metrics_file), load_metrics(earlier_file)
    yield from _plan_lines(metrics.values())
    rng, today = np.random.default_rng(seed), datetime.now(UTC).date()

    # The reports are not kept.
    with tempfile.TemporaryDirectory(prefix="hushtally-demo-") as store:
        senders = DemoDevices(devices, today, locate(store), rng)
        for name, metric in metrics.items():
            truth = senders.send_reports(metric, earlier[name])
            if name not in _FEATURED:
                continue
            newest = Path(store, f"metric={name}", f"period={newest_period(metric, today)}")
            yield ""
            if newest.exists():
                estimates = decode(tally(newest, metric))
                yield from summary_lines(estimates)
                yield from beside_truth(estimates, truth)
            else:
                yield f"{name}: none of so few devices was drawn in the newest period."
        yield f"\nNow the batch job, over all {len(metrics)} metrics and their earlier periods..."
        places = [f"--metrics={file}" for file in (metrics_file, earlier_file)]
        places += [f"--store={store}", f"--out={folder}"]
        run.command.main([*places, "--by=platform", "--min-group=200"], standalone_mode=False)
    yield f"Open the dashboard: {folder / DASHBOARD}"


def _plan(folder: Path, devices: int) -> tuple[Path, Path]:
    """What `hushtally-sim plan --budget --out` does. An earlier file lacks the last extension."""
    file = folder / "metrics.toml"
    (folder / "hosts.txt").write_text("\n".join(HOSTS) + "\n", encoding="utf-8")
    text = (files("hushtally.simulations.demo") / file.name).read_text(encoding="utf-8")
    goal = FileGoal(devices, _BUDGET, weights=_FEATURED)
    planned = FilePlanner(MetricsDocument.parse(text, str(file)), goal, {}).plan()
    file.write_text(planned.text(), encoding="utf-8")
    earlier, document = folder / "earlier.toml", MetricsDocument.read(str(file))
    keys = document.definition("extensions").keys
    edited = document.with_metrics({"extensions": {**keys, "values": EXTENSIONS[:-1]}})
    earlier.write_text(edited.text(), encoding="utf-8")
    return file, earlier


def _plan_lines(metrics: Collection[Metric]) -> Iterator[str]:
    rows = [
        {"metric": each.name, "kind": each.kind, "period": each.period, "epsilon": each.epsilon}
        | {"sample_rate": each.sample_rate}
        for each in metrics
    ]
    yield ""
    yield terminal_text(pa.Table.from_pylist(rows), ("sample_rate",))
    yield (
        "\nEach device answers only a few questions, drawn at random, and spends at most epsilon "
        f"{float(yearly_cost(metrics).epsilon):g} a year.\n"
        "The estimates come from their noisy reports alone. The truth is that of all the devices."
    )


def new_folder(out: Path) -> Path:
    """Each run has a folder of its own, so that no file is ever replaced or deleted."""
    out.mkdir(parents=True, exist_ok=True)
    numbers = count(1)
    while True:
        folder = out.absolute() / f"run-{next(numbers)}"
        with suppress(FileExistsError):
            folder.mkdir()
            return folder


def beside_truth(estimates: Estimates, truth: Mapping[str, float]) -> Iterator[str]:
    table = estimates.to_arrow().select(["value", "share", "low", "high", "detected"])
    table = table.rename_columns({"share": "estimate"})
    true_shares = np.array([truth.get(value, 0.0) for value in table["value"].to_pylist()])
    table = table.add_column(1, "truth", pa.array(true_shares))
    held = (table["low"].to_numpy() <= true_shares) & (true_shares <= table["high"].to_numpy())
    yield ""
    yield terminal_text(table.slice(0, _SHOWN_ROWS), ("truth", "estimate", "low", "high"))
    yield ""
    yield f"{held.sum()} of the {len(held)} intervals hold the truth, where 95% should."
