"""Reports that other tools have rewritten give the same tally."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from hushtally.aggregator import write_reports
from hushtally.aggregator.reports.validation import checked_columns
from hushtally.aggregator.tallying.gather import gather
from hushtally.aggregator.tallying.groups import Grouping
from support.encoding import real_reports
from support.metrics import define_metric

METRIC = define_metric("home", kind="string", epsilon=2, bits=20, cohorts=200)
GROUPING = Grouping({METRIC.fingerprint: METRIC}, ("region",))
REWRITERS = {}


def rewriter(function):
    REWRITERS[function.__name__] = function
    return function


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    for metric in (METRIC, define_metric("other", kind="string", epsilon=1, bits=20)):
        for period in ("2026-01-05", "2026-01-06"):
            reports = real_reports(metric, ["a", "b"] * 150, period=period)
            regions = ["01", "1", "a/b =é"] * 100
            pairs = zip(reports, regions, strict=True)
            write_reports([r._replace(segments=(("region", x),)) for r, x in pairs], folder)
    return folder


def with_duckdb(store, target, options=""):
    source = f"read_parquet('{store}/**/*.parquet')"
    duckdb.sql(f"COPY (FROM {source} ORDER BY bits) TO '{target}' (FORMAT parquet {options})")


@rewriter
def duckdb_one_file(store, out):
    with_duckdb(store, out / "all.parquet")


@rewriter
def duckdb_keys_in_folders(store, out):
    with_duckdb(store, out, ", PARTITION_BY (metric, period, region, fingerprint)")


@rewriter
def pandas_with_extras(store, out):
    frame = pd.read_parquet(store).sample(frac=1, random_state=0)
    frame["period"] = pd.to_datetime(frame["period"].astype(str))
    frame.astype({"cohort": "float64"}).assign(note="x").to_parquet(out / "all.parquet")


@rewriter
def pandas_partitioned(store, out):
    pd.read_parquet(store).to_parquet(out, partition_cols=["metric", "period", "region"])


@rewriter
def polars(store, out):
    frame = pl.read_parquet(store)
    frame.with_columns(pl.col("cohort").cast(pl.UInt8)).write_parquet(out / "all.parquet")


@rewriter
def as_spark_writes(store, out):
    table = pq.read_table(store)
    types = {"bits": pa.binary(), "cohort": pa.int64(), "format": pa.int64()}
    table = table.cast(pa.schema({n: types.get(n, pa.string()) for n in table.column_names}))
    ds.write_dataset(
        table,
        out,
        format="parquet",
        partitioning=["metric", "period"],
        partitioning_flavor="hive",
        basename_template="part-0000{i}.c000.snappy.parquet",
    )
    (out / "_SUCCESS").touch()
    (out / ".part-00000.crc").touch()


def with_bits(convert, **options):
    def rewrite(store, out):
        table = pq.read_table(store).combine_chunks()
        table = table.drop_columns("bits").append_column("bits", convert(table["bits"]))
        pq.write_table(table, out / "all.parquet", row_group_size=77, **options)

    return rewrite


REWRITERS["dictionary_bits"] = with_bits(lambda b: b.cast(pa.binary()).dictionary_encode())
REWRITERS["large_bits"] = with_bits(lambda b: b.cast(pa.large_binary()), write_statistics=False)
REWRITERS["no_footer_schema"] = with_bits(lambda bits: bits, store_schema=False)


@pytest.mark.parametrize("name", REWRITERS)
def test_the_tally_is_the_same(store, tmp_path, name):
    expected = gather([store], GROUPING)
    assert [tally.reports for tally in expected.values()] == [200] * 3
    assert all(set(tally.period_reports.values()) == {100} for tally in expected.values())
    REWRITERS[name](store, tmp_path)
    assert gather([tmp_path], GROUPING) == expected


@pytest.mark.parametrize("kind", [pa.binary(), pa.binary(3)])
def test_a_sliced_array_is_read_from_its_offset(kind):
    bits = pa.array([b"\1\0\0", b"\2\0\0", b"\3\0\0"], kind)
    batch = pa.record_batch({"cohort": [0, 1, 2], "bits": bits}).slice(1)
    cohorts, rows = checked_columns(batch, METRIC)
    assert (cohorts.tolist(), rows[:, 0].tolist()) == ([1, 2], [2, 3])


@pytest.mark.parametrize("rewrite", [duckdb_keys_in_folders, pandas_partitioned])
def test_reports_without_a_segment_stay_without(store, tmp_path, rewrite):
    table = pq.read_table(store)
    table = table.drop_columns("region").append_column("region", pa.nulls(len(table), pa.string()))
    (tmp_path / "bare").mkdir()
    pq.write_table(table, tmp_path / "bare" / "all.parquet")
    rewrite(tmp_path / "bare", tmp_path / "out")
    assert gather([tmp_path / "out"], GROUPING) == gather([tmp_path / "bare"], GROUPING)
