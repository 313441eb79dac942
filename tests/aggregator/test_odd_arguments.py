"""Honest mistakes and unusual arguments get a right result or one message."""

import os
import subprocess
import sys

import pyarrow as pa
import pytest

from hushtally.aggregator import InputError, decode, tally, write_reports
from support.collector import wait_until
from support.devices import PATIENCE_SECONDS
from support.encoding import real_reports
from support.metrics import define_metric

METRIC = define_metric("home", kind="string", epsilon=4)
REPORTS = real_reports(METRIC, ["a", "a", "b"] * 100)


def test_candidates_may_be_an_arrow_column_but_not_rows(tmp_path):
    write_reports(REPORTS, tmp_path)
    counted = tally(tmp_path, METRIC)
    expected = decode(counted, ["a", "b"]).to_arrow()
    assert decode(counted, pa.chunked_array([["a"], ["b"]])).to_arrow() == expected
    with pytest.raises(InputError, match="must be text, not a list"):
        decode(counted, [["a", "3"], ["b", "4"]])


def test_a_name_is_not_a_metric(tmp_path):
    with pytest.raises(InputError, match="one entry of the metrics"):
        tally(tmp_path, "home")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_reports(REPORTS, "~/store")
    assert tally(tmp_path / "store", METRIC).reports == len(REPORTS)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_path_that_is_not_utf8_is_named(tmp_path):
    odd = tmp_path / os.fsdecode(b"r\xe9")
    with pytest.raises(InputError, match=r"r\\xe9: .* not UTF-8"):
        write_reports(REPORTS, odd)
    odd.touch()
    with pytest.raises(InputError, match=r"r\\xe9: .* not UTF-8"):
        tally(tmp_path, METRIC)


# Waits before it renames its first draft, so that the signal always finds one.
STALLED_ENCODE = """
import os, time
os.replace = lambda *_: time.sleep(600)
from hushtally.simulations.__main__ import main
main()
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")
def test_sigterm_leaves_no_draft(tmp_path):
    (tmp_path / "m.toml").write_text('[metrics.m]\nkind = "string"\nepsilon = 2')
    (tmp_path / "p.csv").write_text("value,count\na,100")
    arguments = ["encode", "p.csv", "--metrics", "m.toml", "--metric", "m", "--out", "store"]
    process = subprocess.Popen([sys.executable, "-c", STALLED_ENCODE, *arguments], cwd=tmp_path)
    try:
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.rglob("*.draft")))
        process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 143
    finally:
        process.kill()
    assert not [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
