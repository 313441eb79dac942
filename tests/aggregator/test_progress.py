import itertools
import re

import pytest
import tqdm.std

from hushtally.aggregator import central
from hushtally.aggregator.io.progress import progress_bar


@pytest.fixture
def slow(monkeypatch):
    """Ten seconds pass whenever a bar looks at the clock."""
    monkeypatch.setattr(tqdm.std, "time", itertools.count(step=10).__next__)


def test_quick_work_shows_nothing(capsys):
    with progress_bar("Reading", 2, "files") as bar:
        bar.update()
    assert capsys.readouterr().err == ""


def test_a_log_gets_plain_lines_also_from_nested_bars(slow, capsys):
    with progress_bar("Outer", 2, "periods") as outer:
        for _ in range(2):
            with progress_bar("Inner", None, "steps") as inner:
                inner.update()
            outer.update()
    lines = capsys.readouterr().err.split("\n")
    assert [" ".join(line.partition(" [")[0].split()) for line in lines] == [
        *("Inner: 1 steps", "Outer: 50% 1/2", "Inner: 1 steps", "Outer: 100% 2/2", "")
    ]
    assert all(map(str.isprintable, lines))


def test_reading_a_private_table_shows_only_the_time(slow, capsys, tmp_path):
    (tmp_path / "people.csv").write_text("age\n1\n2\n")
    central.query(tmp_path / "people.csv", "count", ledger=None, epsilon=1, progress=True)
    assert re.match(r"Reading: \d\d:\d\d\n", capsys.readouterr().err)
