import csv
import gzip
import io

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator.io import candidates
from hushtally.aggregator.io.candidates import read_candidates
from hushtally.aggregator.io.delimited import MAX_LINE_LENGTH, Row
from hushtally.aggregator.io.formulas import unguarded
from hushtally.aggregator.io.numbers import read_numbers
from hushtally.aggregator.io.output import csv_text, terminal_text, write_table
from hushtally.shared.errors import InputError

VALUES = ["Nan", "a, b", "007", "é"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("plain.txt", "Nan\na, b\n007\né".encode()),
        ("windows.txt", "Nan\r\n\r\na, b\r\n007\r\né\r\n".encode("utf-16")),
        ("old-mac.txt", "Nan\ra, b\r007\ré\r".encode("utf-8-sig")),
        ("headed.txt", "value\nNan\na, b\n007\né".encode()),
        ("headless.csv", 'Nan\n"a, b"\n007\né'.encode()),
        ("counts.csv", 'value,count\nNan,1\n"a, b",2\n,\n007,3\né,4'.encode()),
        ("excel.csv", "sep=;\nMy list;\nid; Value ;\n1;Nan;\n2;a, b;\n3;007;\n4;é;".encode()),
        ("packed.tsv.gz", gzip.compress("value\tn\nNan\t1\na, b\t2\n007\t3\né\t4".encode())),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_candidates_as_people_save_them(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read_candidates(tmp_path / name) == VALUES


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.csv", b"host,n\na,1", "line 1: has 2 columns.*--column"),
        ("a.csv", b"value,n\na,b,1", "line 2: has 3 cells, and the header 2"),
        ("a.csv", b'value\na\n"b\nc\nd\n', "line 3: opens a quotation mark"),
        ("a.txt", "é".encode("cp1252"), "not UTF-8"),
        ("a.txt", b"PK\3\4\0\0", "archive is damaged"),
        ("a.txt.gz", gzip.compress(b"a\n" * 100)[:-9], "cannot be read"),
        ("a.txt", b"a" * (MAX_LINE_LENGTH + 1), "characters long"),
    ],
    ids=range(7),
)
def test_unclear_candidates_say_what_is_unclear(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=words):
        read_candidates(tmp_path / name)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "5"], [1234, 5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1 234", "1'234", "12,34,567"], [1234, 1234, 1234567]),
        (["0,25", "0,125"], [0.25, 0.125]),
        (["12.5%", "1e-3", ".5", "\u22122"], [0.125, 0.001, 0.5, -2]),
    ],
)
def test_numbers_as_people_type_them(cells, numbers):
    assert read_numbers("f", [Row(1, cells)], counts=True) == numbers


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1.000"], "could be 1 or 1000"),
        (["nan"], "not a number"),
        (["1.5", "1,5"], "'1,5' is not"),
    ],
)
def test_unclear_numbers_are_not_guessed(cells, words):
    with pytest.raises(InputError, match=words):
        read_numbers("f", [Row(1, cells)], counts=True)


def test_formulas_stay_text_in_a_spreadsheet():
    table = pa.table({"value": ["=1+1", "+1", "-1+1", "@a", " =1", "-5", "a=b"]})
    assert csv_text(table).split("\r\n")[1:-1] == [
        *("'=1+1", "'+1", "'-1+1", "'@a", "' =1"),
        *("-5", "a=b"),
    ]


@given(st.lists(st.text("'=-a,\"", min_size=1), min_size=1))
def test_a_written_csv_reads_back_as_candidates(tmp_path, values):
    write_table(pa.table({"value": values, "count": [1] * len(values)}), tmp_path / "out.csv")
    assert read_candidates(tmp_path / "out.csv") == values


@given(st.lists(st.tuples(st.none() | st.text(), st.none() | st.floats(allow_nan=False))))
def test_a_written_csv_holds_every_cell_exactly(rows):
    schema = pa.schema({"text": pa.string(), "number": pa.float64()})
    rows = [(text and text.replace("\0", ""), number) for text, number in rows]
    table = pa.Table.from_pylist([dict(zip(schema.names, r, strict=True)) for r in rows], schema)
    _, *read = csv.reader(io.StringIO(csv_text(table), newline=""))
    assert [(unguarded(text), float(number) if number else None) for text, number in read] == [
        (text or "", number) for text, number in rows
    ]


def test_a_formula_cannot_start_after_another_separator():
    table = pa.table({"value": ["a;=1+1", "a\t=1+1", ""]})
    assert csv_text(table).split("\r\n")[1:-1] == ['"a;=1+1"', '"a\t=1+1"', '""']


@pytest.mark.parametrize("limit", ["MAX_LINES", "MAX_CHARACTERS", "MAX_CANDIDATE_LINE"])
def test_lines_without_candidates_count_toward_the_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(candidates, limit, 50)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"a\n" + (b" " * 60 + b"\n") * 60))
    with pytest.raises(InputError, match=r"is over .*\b50 "):
        read_candidates(tmp_path / "a.txt.gz")


PIECES = [b"value", b"a", b"\xff\xfe", b"\x1f\x8b", *(bytes([c]) for c in b",;\t\"' \r\n\0")]


@given(st.lists(st.sampled_from(PIECES), max_size=20), st.sampled_from(["a.txt", "a.csv"]))
def test_any_file_gives_candidates_or_a_message(tmp_path, pieces, name):
    (tmp_path / name).write_bytes(b"".join(pieces))
    try:
        said = read_candidates(tmp_path / name)
    except InputError as error:
        said = [str(error).partition(name)[2]]
    assert said
    assert all(map(str.strip, said))


def test_a_terminal_table_is_aligned_and_keeps_text_as_text():
    table = pa.table({"value": ["007", " a", "日本", "\x1b[2J"], "n": [1, None, 3, 4000]})
    assert terminal_text(table).splitlines() == [
        "value        n",
        "007          1",
        " a",
        "日本         3",
        "\\x1b[2J  4,000",
    ]
