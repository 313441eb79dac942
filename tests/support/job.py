"""A store, a metrics.toml and `hushtally run` on them."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator import load_metrics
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

    def add(self, reports=1000, day=DAY, metric="theme", shares=(0.6, 0.3, 0.1), **segments):
        """Write one file, and return its path."""
        definition = load_metrics(self.metrics_file)[metric]
        values = [definition.mechanism.domain.normalize(value) for value in VALUES]
        counts, store = self._rng.multinomial(reports, shares), locate(self.store)
        file = encode_to_store(definition, values, counts, store, day, self._rng, segments=segments)
        return Path(file.path)

    def arguments(self, *more):
        places = ["--metrics", self.metrics_file, "--store", self.store, "--out", self.out]
        return ["run", *map(str, [*places, *more])]

    def command(self, *more):
        return [sys.executable, "-m", "hushtally.aggregator", *self.arguments(*more)]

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


def kinds(remarks):
    return [remark["kind"] for remark in remarks]


def age(*files, days=100):
    """In the order given."""
    for rank, file in enumerate(files):
        moment = time.time() - days * 86_400 + rank
        os.utime(file, (moment, moment))


def merge(files, parts=1):
    """Write the files' rows anew, shuffled, as a compaction would."""
    table = pa.concat_tables(pq.ParquetFile(file).read() for file in files)
    order = np.random.default_rng(2).permutation(len(table))
    for rank, rows in enumerate(np.array_split(order, parts)):
        pq.write_table(table.take(rows), files[0].with_name(f"{rank}-{files[0].name}"))


def delete(*files):
    for file in files:
        file.unlink()
