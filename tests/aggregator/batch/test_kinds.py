"""Every kind of metric, through `tally`, `decode` and `run`."""

import csv
import io
import json
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
import pytest

from hushtally.aggregator import decode, load_metrics, tally
from hushtally.aggregator.io.locations import locate
from hushtally.shared.kinds import KINDS
from hushtally.simulations.bulk import encode_to_store
from support.commands import hushtally
from support.job import Job


class Case(NamedTuple):
    keys: str
    rising: object
    falling: object
    row: str | None
    """The row that rises, if it is not the only one."""
    extra: str | None = None


STRING = 'kind = "string"\ncandidates = "hosts.txt"\nbits = 32\n'
NUMBER = 'kind = "number"\nlow = 0\nhigh = 10\n'
JOINT = 'kind = "joint"\nfirst = { kind = "boolean" }\n'
CASES = {
    "boolean": Case('kind = "boolean"', True, False, "true"),
    "category": Case('kind = "category"\nvalues = ["light", "dark"]', "dark", "light", "dark"),
    "rappor": Case(STRING + "cohorts = 8", "dark", "light", "dark"),
    "cms": Case(STRING + 'mechanism = "cms"\nhashes = 8', "dark", "light", "dark"),
    "hcms": Case(STRING + 'mechanism = "hcms"\nhashes = 8', "dark", "light", "dark"),
    "discovery": Case('kind = "discovery"\nmax_length = 4', "dark", "тон", "dark"),
    "set": Case('kind = "set"\nvalues = ["a", "b", "c"]\nmax_items = 2', ["a", "b"], "c", "a"),
    "dither": Case(NUMBER, 9, 1, None, "none"),
    "laplace": Case(NUMBER + 'mechanism = "laplace"', 9, 1, None, "none"),
    "histogram": Case('kind = "histogram"\nedges = [0, 1, 2, 3]', 2.5, 0.5, ">= 2", "quantiles"),
    "vector": Case(
        'kind = "vector"\ndimensions = ["x", "y"]\nmax_norm = 1\ndelta = 1e-6',
        *((1, 0), (0, 1), "x", "none"),
    ),
    "joint_listed": Case(
        JOINT + 'second = { kind = "category", values = ["light", "dark"] }',
        *((True, "dark"), (False, "light"), "true | dark", "margins"),
    ),
    "joint_hashed": Case(
        JOINT + 'second = { kind = "string" }\ncandidates = "hosts.txt"\nbits = 32\ncohorts = 8',
        *((True, "dark"), (False, "light"), "true | dark", "margins"),
    ),
}
DEVICES = {"2025-03-03": [1500, 3500], "2025-03-04": [3500, 1500]}
SYSTEMS = ("android", "ios")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("kinds"))
    tables = [f"[metrics.{name}]\nepsilon = 6\n{case.keys}\n" for name, case in CASES.items()]
    job.metrics_file.write_text('[segments.os]\nvalues = ["android", "ios"]\n' + "".join(tables))
    rng, store = np.random.default_rng(1), locate(job.store)
    for name, metric in load_metrics(job.metrics_file).items():
        values = list(map(metric.mechanism.domain.normalize, CASES[name][1:3]))
        for day, counts in DEVICES.items():
            for system in SYSTEMS:
                segments = {"os": system}
                encode_to_store(
                    metric, values, np.array(counts), store, day, rng, segments=segments
                )
    job.run("--by", "os", "--roll-up", "week")
    return job


def csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode())))


def test_no_kind_is_left_out(job):
    assert {metric.kind for metric in load_metrics(job.metrics_file).values()} == set(KINDS)
    assert all(f'"{name}"'.encode() in job.read("index.html") for name in CASES)


@pytest.mark.parametrize("name", CASES)
def test_a_tally_file_decodes_to_each_format(job, tmp_path, name):
    metric = ["--metrics", job.metrics_file, "--metric", name, "--by", "os"]
    stored = tmp_path / "tally.parquet"
    hushtally("tally", job.store, *metric, "--out", stored)
    shown = hushtally("decode", stored, *metric).stdout
    assert all(f"{name} os={system}: 10,000 device-periods" in shown for system in SYSTEMS)
    for suffix in ("csv", "json", "parquet", "html"):
        hushtally("decode", stored, *metric, "--out", tmp_path / f"out.{suffix}")
    assert f'"{name}"' in (tmp_path / "out.html").read_text("utf-8")

    document = json.loads((tmp_path / "out.json").read_bytes())
    assert [(group["os"], group["reports"]) for group in document["groups"]] == [
        (system, 10_000) for system in SYSTEMS
    ]
    extra = CASES[name].extra
    for stem, key in [("out", "rows")] + ([(f"out.{extra}", extra)] if extra else []):
        rows = pq.read_table(tmp_path / f"{stem}.parquet").to_pylist()
        assert {row["os"] for row in rows} == set(SYSTEMS)
        assert rows == document[key]
        written = csv_rows((tmp_path / f"{stem}.csv").read_bytes())
        assert [float(row["high"]) for row in written] == [row["high"] for row in rows]


@pytest.mark.parametrize("name", CASES)
def test_a_roll_up_equals_a_decode_of_its_days(job, name):
    expected = decode(tally(job.store, load_metrics(job.metrics_file)[name]))
    tables = {"estimates": expected.to_arrow()}
    tables |= {f"estimates.{extra}": table for extra, table in expected.extras.items()}
    for file, table in tables.items():
        rows = job.rows(file, metric=name, span="week", segment_os=None)
        assert [{key: row[key] for key in table.column_names} for row in rows] == table.to_pylist()
        written = [row["value"] for row in csv_rows(job.read(f"{file}.csv"))]
        assert len(written) == len(job.rows(file))
    sizes = sorted(row["reports"] for row in job.rows("overview", metric=name))
    assert sizes == [5000] * 4 + [10_000] * 4 + [20_000]


@pytest.mark.parametrize("name", CASES)
def test_a_change_is_found_in_the_total_and_in_each_group(job, name):
    row = {"value": CASES[name].row} if CASES[name].row else {}
    changes = job.rows("changes", metric=name, **row)
    assert [change["segment_os"] for change in changes] == [None, *SYSTEMS]
    for change in changes:
        truth = 0.4 if row else 0.4 * (CASES[name].rising - CASES[name].falling)
        assert change["change"] == pytest.approx(truth, abs=5 * change["std_error"])
