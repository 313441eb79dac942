import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from hushtally.aggregator import InputError, decode, load_metrics, tally
from hushtally.aggregator.io.candidates import read_candidates
from hushtally.client import MetricsError
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.tallies import draw_tally
from support.commands import hushtally, hushtally_sim
from support.job import METRICS, Job
from support.metrics import define_metric

RANKING = b"1,light\n2,dark\n3,other\n"
NAMES = ["light", "dark", "other"]
MISMATCH = "explain almost nothing"


def zipped(data, *names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names or ("top/top.csv", "__MACOSX/top/._top.csv"):
            archive.writestr(name, data)
    return buffer.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd, zipped])
def test_a_compressed_list_is_read_whole_or_refused(tmp_path, pack):
    (tmp_path / "top").write_bytes(pack(RANKING))
    assert read_candidates(tmp_path / "top", 2) == NAMES
    (tmp_path / "top").write_bytes(pack(RANKING * 50)[:-7])
    with pytest.raises(InputError, match="cannot be read"):
        read_candidates(tmp_path / "top", 2)


@pytest.mark.parametrize(
    ("data", "column"),
    [
        (b"download_count,project\n9,light\n8,dark\n7,other", "Project"),
        (b"Top sites\n\n1;light\n2;dark\n3;other\n", "2"),
        (b"1,000,000\tlight\n2,000\tdark\n3\tother\n", 2),
        (b'"light",1\n"dark",2\nother\n', 1),
    ],
)
def test_a_column_by_name_or_number(tmp_path, data, column):
    (tmp_path / "top.txt").write_bytes(data)
    assert read_candidates(tmp_path / "top.txt", column) == NAMES


@pytest.mark.parametrize(
    ("data", "column", "words"),
    [
        (RANKING, 3, "no candidates in column 3"),
        (RANKING, "0", "a number from 1"),
        (RANKING, "host", "needs a header with host. It begins with '1,light'"),
        (zipped(RANKING), None, "2 columns.*--column"),
        (zipped(RANKING, "a", "b"), 2, "zip archive of 2 files"),
        (zipped(b"", "[Content_Types].xml", "xl/workbook.xml"), 2, "spreadsheet"),
        (gzip.compress(tarfile.TarInfo("top.csv").tobuf()), 2, "tar archive"),
    ],
    ids=range(7),
)
def test_a_wrong_column_or_archive_is_named(tmp_path, data, column, words):
    (tmp_path / "top").write_bytes(data)
    with pytest.raises(InputError, match=words):
        read_candidates(tmp_path / "top", column)


def homepage_tally(job):
    return tally(job.store, load_metrics(job.metrics_file)["homepage"])


@pytest.mark.parametrize("mechanism", ["rappor", "cms", "hcms"])
@pytest.mark.parametrize("spare", [0, 2000])
def test_candidates_that_explain_nothing_are_quoted(tmp_path, mechanism, spare):
    job = Job(tmp_path)
    job.metrics_file.write_text(
        f'[metrics.homepage]\nkind = "string"\nepsilon = 2.0\nmechanism = "{mechanism}"'
    )
    job.add(20_000, metric="homepage")
    job.candidates.write_bytes(RANKING + b"".join(b"%d,x%d\n" % (i, i) for i in range(spare)))
    total = homepage_tally(job)
    (warning,) = decode(total, job.candidates).warnings
    assert MISMATCH in warning
    assert "'1,light'" in warning
    assert not decode(total, job.candidates, column=2).warnings


def test_few_reports_are_not_blamed_on_the_candidates(tmp_path):
    job = Job(tmp_path)
    job.add(10, metric="homepage")
    assert MISMATCH not in str(decode(homepage_tally(job)).warnings)


def test_the_declared_column_serves_decode_python_and_simulations(tmp_path, caplog):
    job = Job(tmp_path)
    job.add(5000, metric="homepage", os="ios")
    job.candidates.write_bytes(RANKING)
    named = ["--metrics", job.metrics_file, "--metric", "homepage"]
    assert MISMATCH in hushtally("decode", job.store, *named).stderr + caplog.text
    chosen = hushtally("decode", job.store, *named, "--column", 2).stdout
    job.metrics_file.write_text(METRICS + "candidates_column = 2")
    assert hushtally("decode", job.store, *named).stdout == chosen
    total = homepage_tally(job)  # The fingerprint is the same, or no report would match.
    (tmp_path / "plain.txt").write_text("\n".join(NAMES))
    for source in (None, job.candidates, tmp_path / "plain.txt"):
        assert decode(total, source).to_arrow()["value"][0].as_py() == "light"
    job.candidates.write_text("1,light\n2,light\n3,dark\n")
    assert " 2 values" in hushtally_sim("run", *named, "--devices", 500, "--trials", 1).stdout


def test_run_warns_and_then_reads_the_declared_column_for_every_version(tmp_path):
    job = Job(tmp_path)
    job.add(5000, metric="homepage", os="ios")
    job.candidates.write_bytes(RANKING)
    assert "'1,light'" in hushtally(*job.arguments()).stderr
    assert MISMATCH in str(job.run()["notices"])
    (tmp_path / "old.toml").write_text(METRICS)
    current = METRICS.replace("bits = 16", "bits = 32") + "candidates_column = 2"
    job.metrics_file.write_text(current)
    assert MISMATCH not in str(job.run("--metrics", tmp_path / "old.toml"))
    assert job.rows("estimates", value="light")[0]["share"] == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize("mechanism", ["rappor", "cms"])
def test_a_long_tail_of_right_candidates_gets_no_warning(mechanism):
    values = [f"host{number}" for number in range(500)]
    metric = define_metric("m", kind="string", epsilon=2, mechanism=mechanism)
    total = draw_tally(simulator_for(metric, values), np.full(500, 100), np.random.default_rng(0))
    assert MISMATCH not in str(decode(total, values).warnings)


@pytest.mark.parametrize("column", ["0", "true", '""', "1.5"])
def test_a_declared_column_is_checked(tmp_path, column):
    (tmp_path / "metrics.toml").write_text(f"{METRICS}candidates_column = {column}")
    with pytest.raises(MetricsError, match="candidates_column"):
        load_metrics(tmp_path / "metrics.toml")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_long_list_reads_whole_wherever_its_lines_end(tmp_path, ending):
    for shift in range(1, 9):
        values = ["é" * shift, *(f"{n:06}" for n in range(10_000))]
        (tmp_path / "list.txt").write_bytes(ending.join(values).encode())
        assert read_candidates(tmp_path / "list.txt") == values


def test_an_overlong_line_is_named_by_its_number(tmp_path):
    (tmp_path / "list.txt").write_bytes(b"1234567\r\n" * 40_000 + b"x" * 70_000 + b"\r\nlast\r\n")
    with pytest.raises(InputError, match="line 40001: is over 65,536"):
        read_candidates(tmp_path / "list.txt")
