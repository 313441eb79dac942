"""A store, a metrics.toml and `hushtally run` on them."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator import load_metrics, tally
from hushtally.aggregator.io.locations import locate
from hushtally.simulations.bulk import encode_to_store
from support.commands import hushtally

DAY = "2025-03-03"
VALUES = ["light", "dark", "=1+1"]
METRICS = """
[segments.os]
values = ["android", "ios"]

[metrics.theme]
kind = "category"
values = ["light", "dark", "=1+1"]
epsilon = 2.0

[metrics.homepage]
kind = "string"
epsilon = 2.0
bits = 16
cohorts = 8
candidates = "hosts.txt"
"""


class Job:
    def __init__(self, folder, store=None, out=None):
        self.metrics_file = folder / "metrics.toml"
        self.metrics_file.write_text(METRICS)
        self.candidates = folder / "hosts.txt"
        self.candidates.write_text("\n".join(VALUES))
        self.store = store or folder / "store"
        self.out = out or folder / "out"
        self._rng = np.random.default_rng(1)

    def add(
        self,
        reports=1000,
        day=DAY,
        metric="theme",
        shares=(0.6, 0.3, 0.1),
        received=None,
        **segments,
    ):
        """Write one file, and return its path."""
        definition = load_metrics(self.metrics_file)[metric]
        values = [definition.mechanism.domain.normalize(value) for value in VALUES]
        counts, store = self._rng.multinomial(reports, shares), locate(self.store)
        file = encode_to_store(
            definition, values, counts, store, day, self._rng, segments=segments, received=received
        )
        return Path(file.path)

    def add_foreign(self, *arguments, **keys):
        """As `add`, but as another tool would write it: with no trace of Hushtally's footer."""
        ours = self.add(*arguments, **keys)
        theirs = ours.with_name(f"part-{ours.name}")
        pq.write_table(pq.ParquetFile(ours).read().replace_schema_metadata(), theirs)
        ours.unlink()
        return theirs

    def add_released(self, *arguments, **keys):
        """As `add`, but as the first release wrote it: with no id but its name."""
        file = self.add(*arguments, **keys)
        table = pq.ParquetFile(file).read().replace_schema_metadata()
        with pq.ParquetWriter(file, table.schema) as writer:
            writer.write_table(table.take(self._rng.permutation(len(table))))
            writer.add_key_value_metadata({"hushtally.reports": str(len(table))})
        return file

    def arguments(self, *more, command="run"):
        places = ["--metrics", self.metrics_file, "--store", self.store, "--out", self.out]
        return [command, *map(str, [*places, *more])]

    def command(self, *more, **keys):
        return [sys.executable, "-m", "hushtally.aggregator", *self.arguments(*more, **keys)]

    def prune(self, *more, keep_days=10_000, status=0):
        return hushtally(
            *self.arguments("--keep-days", keep_days, *more, command="prune"), status=status
        )

    def files(self):
        return [Path(file.path) for file in locate(self.store).files()]

    def stored(self, metric="theme"):
        """The reports that a reader finds in the store."""
        return tally(self.store, load_metrics(self.metrics_file)[metric])

    def run(self, *more, status=0):
        """Returns the summary."""
        hushtally(*self.arguments(*more), status=status)
        return json.loads(self.read("summary.json"))

    def read(self, name):
        location = locate(self.out) / name
        with location.filesystem.open_input_file(location.path) as file:
            return file.read()

    def rows(self, name, **where):
        rows = pq.read_table(pa.BufferReader(self.read(f"{name}.parquet"))).to_pylist()
        return [row for row in rows if all(row[key] == value for key, value in where.items())]

    def reports(self, metric="theme", **where):
        return sum(row["reports"] for row in self.rows("overview", metric=metric, **where))


def kinds(issues):
    return [issue["kind"] for issue in issues]


def age(*files, days=100):
    """In the order given."""
    for rank, file in enumerate(files):
        moment = time.time() - days * 86_400 + rank
        os.utime(file, (moment, moment))


def merge(files, parts=1, footer=True, prefix="part-"):
    """Write the files' rows anew, shuffled, as a compaction would.

    pyarrow carries the first file's footer over, and DuckDB and Spark do not.
    """
    table = pa.concat_tables(pq.ParquetFile(file).read() for file in files)
    table = table if footer else table.replace_schema_metadata()
    order = np.random.default_rng(2).permutation(len(table))
    written = [files[0].with_name(f"{prefix}{secrets.token_hex(16)}.parquet") for _ in range(parts)]
    for file, rows in zip(written, np.array_split(order, parts), strict=True):
        pq.write_table(table.take(rows), file)
    return written


def delete(*files):
    for file in files:
        file.unlink()


def check_prune_killed_at_each_step(job, steps=range(100)):
    """Each time with a period to compact and one to delete, after all that went before."""
    script = Path(__file__).with_name("killing.py")
    young = str(datetime.now(UTC).date())
    arguments = job.arguments("--keep-days", 5, "--compact", command="prune")[1:]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    theme, added, statuses = load_metrics(job.metrics_file)["theme"], 0, []
    with subprocess.Popen([sys.executable, "-P", script], **pipes) as killer:
        for step in steps:
            for day in (DAY, DAY, young, young):
                job.add(10, day=day)
            added += 20
            job.run()
            assert job.reports() == 2 * added
            print(json.dumps([step, arguments]), file=killer.stdin, flush=True)
            statuses.append(int(killer.stdout.readline()))
            for lease in (locate(job.out) / "_state" / "leases").files():  # As in 30 seconds.
                locate(job.out).filesystem.delete_file(lease.path)
            assert tally(job.store, theme).period_reports[young] == added
            if step % 2:  # A run and a prune must each cope with what is left.
                assert job.run()["ok"]
            job.prune("--compact", keep_days=5)
            assert len(job.files()) == 1
            if statuses[-1] == 0:
                break
    assert (job.run()["ok"], job.reports()) == (True, 2 * added)
    assert set(statuses[:-1]) == {-signal.SIGKILL}
    assert statuses[-1] == 0
