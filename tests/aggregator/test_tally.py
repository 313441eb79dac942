import shutil
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hushtally.aggregator import InputError, tally, write_reports, write_tally
from hushtally.aggregator.mechanisms import empty_tally
from hushtally.aggregator.mechanisms.common.bit_counting import add_bit_counts
from hushtally.aggregator.model.tally import repeats
from support.commands import hushtally
from support.encoding import bit_matrix, real_reports
from support.metrics import define_metric

KEYS = {"kind": "string", "bits": 13, "cohorts": 4, "f": 0.5, "p": 0.25, "q": 0.75}
METRIC = define_metric("home", **KEYS)
REPORTS = real_reports(METRIC, ["a", "b", None] * 100)


@pytest.fixture
def store(tmp_path):
    write_reports(REPORTS, tmp_path / "store")
    return tmp_path / "store"


def only_file(store):
    (file,) = store.rglob("*.parquet")
    return file


def replace_column(store, name, values):
    table = pq.ParquetFile(only_file(store)).read()
    pq.write_table(table.drop_columns(name).append_column(name, [values]), only_file(store))


@given(
    st.sampled_from([1, 17, 300, 5000, 70_000]),
    st.sampled_from([1, 3, 256, 700]),
    st.integers(1, 130),
    st.sampled_from([0.1, 1.0]),
    st.booleans(),
)
@example(200_000, 1, 8, 1.0, True)
@example(50_000, 7, 20, 0.5, True)
@example(300_000, 3, 128, 0.9, True)  # More than one slab.
def test_bit_counts_equal_plain_sums(reports, cohort_count, length, density, in_order):
    rng = np.random.default_rng(length)
    cohorts = rng.integers(cohort_count, size=reports)
    cohorts = np.sort(cohorts) if in_order else cohorts
    bits = rng.random((reports, length), np.float32) < density
    counts = np.ones((cohort_count, length), np.int64)
    sizes = add_bit_counts(counts, cohorts, np.packbits(bits, axis=1, bitorder="little"))
    assert np.array_equal(sizes, np.bincount(cohorts, minlength=cohort_count))
    expected = np.stack([np.bincount(cohorts, column, cohort_count) for column in bits.T], axis=1)
    assert np.array_equal(counts, expected + 1)


def test_a_tally_counts_every_bit_by_cohort(store):
    result = tally(store, METRIC)
    bits = bit_matrix([report.bits for report in REPORTS], 13)
    cohorts = np.array([report.cohort for report in REPORTS])
    assert result.reports == 300
    assert np.array_equal(result.sums, [bits[cohorts == c].sum(axis=0) for c in range(4)])


def test_zero_bytes_survive(tmp_path):
    metric = define_metric("m", kind="string", bits=32, cohorts=1, epsilon=1)
    packed = list(map(bytes.fromhex, ["00ff00ff", "ff000000", "00000000"]))
    (template,) = real_reports(metric, ["a"])
    write_reports([template._replace(bits=bits) for bits in packed], tmp_path)
    assert pq.read_table(tmp_path)["bits"].to_pylist() == packed
    assert tally(tmp_path, metric).sums.tolist() == [[1] * 16 + [0] * 8 + [1] * 8]


def test_tallies_merge_in_memory_and_from_files(tmp_path, store):
    parts = []
    for name, reports in (("a", REPORTS[:100]), ("b", REPORTS[100:])):
        write_reports(reports, tmp_path / name)
        write_reports(reports, tmp_path / "both")
        parts.append(tally(tmp_path / name, METRIC))
        write_tally(parts[-1], tmp_path / "tallies" / f"{name}.parquet")
    whole = tally(store, METRIC)
    assert parts[0] + parts[1] == whole != parts[0]
    assert tally(tmp_path / "both", METRIC, jobs=2) == whole
    assert tally(tmp_path / "tallies", METRIC) == whole
    assert tally([tmp_path / "a", tmp_path / "tallies/b.parquet"], METRIC) == whole
    with pytest.raises(InputError, match="do not add up"):
        whole + empty_tally(define_metric("home", **KEYS | {"f": 0.4}))


def test_nothing_counts_twice(store):
    assert tally([store, store, only_file(store)], METRIC).reports == 300
    write_tally(tally(store, METRIC), store / "tally.parquet")
    with pytest.raises(InputError, match="both reports and tallies"):
        tally(store, METRIC)


def test_metrics_named_by_digits_stay_apart(tmp_path):
    metrics = [define_metric(name, **KEYS) for name in ("007", "7")]
    for count, metric in enumerate(metrics, start=1):
        write_reports(real_reports(metric, ["a"] * count), tmp_path)
    assert [tally(tmp_path, metric).reports for metric in metrics] == [1, 2]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"bits": 16}, "bits is 13, not 16"),
        ({"f": 0.25}, "permanent_rise (set by the epsilons, or by f, p and q) is 0.25, not 0.125"),
    ],
)
def test_other_parameters_are_never_mixed_in(tmp_path, store, change, words):
    write_tally(tally(store, METRIC), tmp_path / "tally.parquet")
    for file in (only_file(store), tmp_path / "tally.parquet"):
        with pytest.raises(InputError) as caught:
            tally(file, define_metric("home", **KEYS | change))
        assert str(file) in str(caught.value)
        assert words in str(caught.value)


@pytest.mark.parametrize(
    ("column", "last", "words"),
    [
        ("cohort", 4, "in cohort 4, and the cohorts of home are 0 to 3"),
        ("cohort", -1, "in cohort -1"),
        ("cohort", None, "no value in 'cohort'"),
        ("bits", b"abc", "3 bytes wide, and those of home are 2"),
        ("bits", b"\0\xff", "more than the 13 bits"),
        ("bits", None, "no value in 'bits'"),
        ("period", "soon", "wrong period"),
        ("fingerprint", None, "no 'fingerprint'"),
        ("fingerprint", "0" * 32, "other parameters"),
    ],
)
def test_one_bad_row_names_its_file_and_fault(store, column, last, words):
    values = [getattr(report, column) for report in REPORTS[:-1]]
    replace_column(store, column, pa.array([*values, last]))
    with pytest.raises(InputError, match=words) as caught:
        tally(store, METRIC)
    assert only_file(store).name in str(caught.value)


def test_a_cut_off_file_is_named_and_skipped_only_on_request(tmp_path, store):
    metrics = tmp_path / "metrics.toml"
    metrics.write_text("[metrics.home]\n" + "".join(f"{k} = {v!r}\n" for k, v in KEYS.items()))
    file = only_file(store)
    shutil.copy(file, file.with_name(".unfinished.draft"))
    file.with_name("cut.parquet").write_bytes(file.read_bytes()[:-20])
    out = tmp_path / "tally.parquet"
    command = ["tally", store, "--metrics", metrics, "--metric", "home", "--out", out]
    assert "cut.parquet: cannot be read as Parquet" in hushtally(*command, status=1).stderr
    assert not out.exists()
    assert "Skipped 1 damaged file(s) of 2" in hushtally(*command, "--skip-damaged").stderr
    assert tally(out, METRIC).reports == 300


def test_an_empty_or_missing_folder(tmp_path):
    with pytest.raises(InputError, match="No reports of home"):
        tally(tmp_path, METRIC)
    with pytest.raises(InputError, match="no such file"):
        tally(tmp_path / "nowhere", METRIC)


def test_a_tally_that_lost_rows_or_is_too_new_is_refused(tmp_path, store):
    file = tmp_path / "tally.parquet"
    write_tally(tally(store, METRIC), file)
    table = pq.read_table(file)
    pq.write_table(table.slice(1), file)
    with pytest.raises(InputError, match="not a whole tally"):
        tally(file, METRIC)
    pq.write_table(table.set_column(0, "tally_format", [[2] * len(table)]), file)
    with pytest.raises(InputError, match=r"format 2\. Upgrade"):
        tally(file, METRIC)


def test_a_tally_never_replaces_reports(tmp_path, store):
    metrics = tmp_path / "metrics.toml"
    metrics.write_text("[metrics.home]\n" + "".join(f"{k} = {v!r}\n" for k, v in KEYS.items()))
    file = only_file(store)
    before = file.read_bytes()
    for source in (file, store):
        arguments = [source, "--metrics", metrics, "--metric", "home", "--out", file]
        assert "holds reports" in hushtally("tally", *arguments, status=1).stderr
    assert file.read_bytes() == before


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="widths"):
        write_reports([*REPORTS, REPORTS[0]._replace(bits=b"x")], tmp_path)
    with pytest.raises(InputError, match="not the name of a metric"):
        write_reports([REPORTS[0]._replace(metric="../up")], tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("sizes", "expected"), [([5], 1), ([5] * 30, 30), ([1, 3], 6 / 4)])
def test_repeats_assume_that_periods_overlap_completely(sizes, expected):
    result = empty_tally(METRIC)
    result.period_reports = Counter(dict(enumerate(sizes)))
    assert repeats(result) == expected
