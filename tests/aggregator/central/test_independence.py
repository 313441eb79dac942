"""A release depends on the rows only through what the noise hides."""

import os
import random
import re
import warnings
from decimal import Decimal
from fractions import Fraction
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hushtally.aggregator.central import query, topdown
from support.commands import hushtally

HEADER = ("id", "region", "town", "plan", "age")
ROW = st.tuples(
    st.sampled_from(["1", "2", "2.0", "x", ""]),
    st.sampled_from(["north", "south"]),
    st.sampled_from(["2", "10", "010", "é", "e\u0301"]),
    st.sampled_from(["free", "paid", "secret", ""]),
    st.sampled_from(["0", "7", "33.3", "90", "1e9", "", "secret"]),
)
TABLES = st.lists(ROW, min_size=1, max_size=12)
PERSON = "--person id --max-rows 2 --by plan=free,paid"
RELEASES = [
    "query count --by plan=free,paid --where region=north",
    f"query sum age --bounds 0 100 {PERSON}",
    f"query mean age --bounds 0 100 {PERSON} --max-groups 2",
    f"query quantile age --bounds 0 100 {PERSON}",
    "query max age --bounds 0 100",
    "query histogram age --edges 0,10,100 --person id",
    "query histogram plan --values free,paid",
    "topdown --levels region,town --counts age --invariant region",
    "topdown --levels region,town --by plan=free,paid --places {places}",
    "train --label plan --classes free,paid --number age 0 100 --category town=2,10 --hidden 2 "
    "--epochs 20 --sampling-rate 1 --delta 1e-6",
]


def same_noise():
    return mock.patch.object(os, "urandom", random.Random(1).randbytes)


def published(folder, line, rows):
    """The file, and the messages without any line of progress."""
    table, places, out = folder / "table.csv", folder / "places.csv", folder / "out.json"
    table.write_text("\n".join(map(",".join, [HEADER, *rows])), encoding="utf-8")
    places.write_bytes(table.read_bytes())
    command, *rest = [word.format(places=places) for word in line.split()]
    with same_noise():
        done = hushtally(
            "central", command, table, *rest, "--epsilon=9", "--no-ledger", "--out", out
        )
    return out.read_bytes(), done.stdout, re.sub(r".*\d\d:\d\d.*\n", "", done.stderr)


@pytest.mark.slow
@pytest.mark.parametrize("line", RELEASES)
@settings(max_examples=6, phases=[Phase.generate])
@given(rows=TABLES, data=st.data())
def test_no_release_depends_on_the_order_of_rows(tmp_path, line, rows, data):
    rows = [("1", "south", "10", "free", "7"), *rows, ("2", "north", "2", "paid", "90")]
    first = published(tmp_path, line, rows)
    assert published(tmp_path, line, rows[::-1]) == first
    assert published(tmp_path, line, data.draw(st.permutations(rows))) == first


@pytest.mark.parametrize("line", [line for line in RELEASES if not line.startswith("topdown")])
@settings(max_examples=4)
@given(rows=TABLES)
def test_no_message_depends_on_the_rows(tmp_path, line, rows):
    file, *messages = published(tmp_path, line, rows)
    assert messages == list(published(tmp_path, line, [])[1:])
    assert b"secret" not in file


def test_places_come_out_by_label_and_not_by_count():
    table = {"place": ["b", "a10", "a2"], "n": [12, 11, 10]}
    release = topdown(table, ["place"], counts=["n"], epsilon=0.001, ledger=None)
    assert release.table["place"].to_pylist() == [None, "a2", "a10", "b"]


class Unprintable:
    def __str__(self):
        raise RuntimeError("secret")


ODD_CELLS = [10**5000, Fraction(10**5000, 3), Decimal("sNaN"), Unprintable(), np.ones(2), pd.NA]
EXTREMES = pa.array([2**63 - 1, -(2**63), None])


@pytest.mark.parametrize(
    "column",
    [
        ODD_CELLS,
        pd.Series(ODD_CELLS, dtype=object),
        *(EXTREMES.view(pa.timestamp(u, z)) for u in ("s", "ns") for z in (None, "Asia/Tokyo")),
        EXTREMES.view(pa.date64()),
        EXTREMES.view(pa.time64("us")),
        pa.array([b"\xff", b""]).view(pa.string()),
    ],
    ids=range(9),
)
def test_no_cell_causes_an_error_or_a_warning(column):
    table, exactly = {"x": column}, {"epsilon": 1000, "ledger": None}
    with warnings.catch_warnings(action="error"):
        filled = query(table, "mean", "x", bounds=(0, 1), fill=1, **exactly)
        keyed = query(table, "count", by={"x": ["a"]}, person="x", **exactly)
    assert filled.table["estimate"].to_pylist() == pytest.approx([1], abs=0.05)
    assert keyed.table["estimate"].to_pylist() == [0]
