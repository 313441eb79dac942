import bz2
import csv
import gzip
import io
import uuid
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator.central import CsvFile
from hushtally.aggregator.central.tables.reading import read_cells
from hushtally.shared.errors import InputError

CLEAN = "city,pay\nZürich,1234.5\nOslo,\nOslo,-7\n"
COLUMNS = {"city": ["Zürich", "Oslo", "Oslo"], "pay": [1234.5, None, -7]}
EXPECTED = [(0, 1234.5), (1, None), (1, -7)]


def read(source):
    cells = read_cells(source, ["city", "pay"])
    pay = [None if np.isnan(number) else number for number in cells.numbers("pay")]
    return list(zip(cells.positions("city", ["Zürich", "Oslo"]), pay, strict=True))


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", CLEAN.encode(), {}),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0), {}),
        ("bom.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), {}),
        ("named.csv", CLEAN.encode("utf-8-sig"), {"encoding": "utf-8"}),
        ("unicode.txt", CLEAN.replace(",", "\t").encode("utf-16"), {}),
        ("windows.csv", CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("german.csv", "sep=;\ncity;pay\nZürich;1.234,5\nOslo\n;\nOslo;-7;\n".encode(), {}),
        ("title.csv", f"Export, March\n\n{CLEAN}".encode(), {"skip_lines": 1}),
        ("typed.csv", 'City , PAY\n Zu\u0308rich , "$1,234.50"\nOslo,n/a\nOslo,(7)'.encode(), {}),
        ("joined.csv", "city,pay\nZürich,１２３４.5\ncity,pay\nOslo,\nOslo,7-\n".encode(), {}),
        ("stray.csv", 'city,pay,n\nZürich,1234.5,"so\nOslo,,\nOslo,-7,"a\nb"\n'.encode(), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_as_people_save_them_read_alike(tmp_path, name, content, options):
    (tmp_path / name).write_bytes(content)
    assert read(CsvFile(tmp_path / name, **options)) == EXPECTED


def test_parquet_and_tables_in_memory_read_alike(tmp_path):
    typed = pa.table(
        {
            "city": pa.array(COLUMNS["city"]).dictionary_encode(),
            "pay": [Decimal("1234.5"), None, Decimal(-7)],
        }
    )
    pq.write_table(typed, tmp_path / "a.parquet")
    frames = [pd.DataFrame(COLUMNS), pd.DataFrame(COLUMNS).convert_dtypes(), pl.DataFrame(COLUMNS)]
    for source in (tmp_path / "a.parquet", typed, COLUMNS, *frames, frames[-1].to_dict()):
        assert read(source) == EXPECTED


def test_the_header_or_an_option_settles_the_decimal_mark(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("city;pay\nOslo;1.234\n")
    assert read(path) == [(1, 1234)]
    assert read(CsvFile(path, decimal=".")) == [(1, 1.234)]


def test_one_person_is_one_person_however_a_tool_wrote_them():
    people = read_cells({"id": [7, "7.0", " 7", "007", "", None]}, ["id"]).identities("id")
    first, other = people[0], people[3]
    assert people.tolist() == [first, first, first, other, -1, -1]
    assert len({first, other, -1}) == 3


@given(st.lists(st.text(st.sampled_from('1,;."\n\r\t\0 é-e')), max_size=4), st.integers(0, 3))
def test_no_row_is_an_error_or_changes_how_the_others_read(tmp_path, cells, place):
    rows = list(csv.reader(CLEAN.splitlines()))
    rows.insert(place + 1, ["intruder", *cells])
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    (tmp_path / "a.csv").write_bytes(text.getvalue().encode())
    found = read(tmp_path / "a.csv")
    del found[place]
    assert found == EXPECTED


def test_bad_bytes_and_a_huge_cell_are_no_error(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN.encode() + b"\xff\xfe," + b"9" * 300_000)
    assert read(tmp_path / "a.csv") == [*EXPECTED, (-1, None)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "no header"),
        ("a.csv", b"Secret,5\n", "no column 'city'"),
        ("a.csv", b"city,pay,pay\n", "2 columns named 'pay'"),
        ("a.csv.gz", gzip.compress(b"city,pay\nSecret,5\n", mtime=0)[:-9], "damaged"),
        ("a.parquet", b"city,pay\nSecret,5\n", "damaged"),
        ("a.xlsx", b"", "save the sheet as CSV"),
        ("a.csv.bz2", bz2.compress(b"city,pay\nSecret,5\n"), "is a bzip2 file"),
        ("a.csv", gzip.compress(b"city,pay\nSecret,5\n", mtime=0), "is a gzip file"),
        ("a.zip", b"PK\x03\x04Secret", "is a zip file"),
    ],
    ids=range(9),
)
def test_an_unreadable_file_is_refused_without_quoting_it(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path / name)
    assert "Secret" not in str(caught.value)


def test_an_unknown_encoding_is_refused():
    with pytest.raises(InputError, match="no text encoding"):
        CsvFile("a.csv", encoding="klingon")


@pytest.mark.parametrize("kind", [pa.float64(), pa.decimal128(20, 2), pa.string()])
def test_keys_read_alike_when_one_persons_cell_changes_the_columns_type(kind):
    keys = [7, -12, 12_345_678_901, None]
    cells = read_cells({"key": pa.array(keys, pa.decimal128(20)).cast(kind)}, ["key"])
    assert cells.labels("key") == ["7", "-12", "12345678901", ""]


def test_nan_names_nobody_and_no_float_gives_a_warning():
    signalling_nan = np.array([0x7FA00000], np.uint32).view(np.float32)
    column = pa.array(np.append(signalling_nan, np.array([np.nan, -0.0, 0.5, np.inf], np.float32)))
    cells = read_cells({"x": column}, ["x"])
    with warnings.catch_warnings(action="error"):
        assert cells.labels("x") == ["", "", "0", "0.5", "inf"]
        assert np.isnan(cells.numbers("x")).tolist() == [True, True, False, False, True]


def test_a_column_that_nobody_filled_in_is_no_error(tmp_path):
    pq.write_table(pa.table({"city": [None], "pay": [None]}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [(-1, None)]


def test_parquet_under_another_name_and_a_folder_are_refused(tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "table")
    with pytest.raises(InputError, match="is a Parquet file"):
        read(tmp_path / "table")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)


def test_timestamps_and_uuids_match_their_usual_text():
    times = pa.array(np.array(["2026-01-01T00:00", "2026-01-01T09:30"], "datetime64[us]"))
    ids = pa.array([uuid.UUID(int=1).bytes, None], pa.binary(16)).cast(pa.uuid())
    cells = read_cells({"time": times, "id": ids}, ["time", "id"])
    assert cells.positions("time", ["2026-01-01", "2026-01-01T09:30:00"]).tolist() == [0, 1]
    assert cells.labels("id") == [str(uuid.UUID(int=1)), ""]
