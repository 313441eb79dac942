"""What devices, collectors and jobs keep between runs still opens, and means what it meant.

Never write these files again: add one for a new format.
"""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from hushtally.aggregator import analyze
from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.claims import digest_of
from hushtally.aggregator.collector.spool import DATABASE, Spool
from hushtally.aggregator.io.key_file import read_keys
from hushtally.client import Response
from hushtally.shared.oblivious.binary_http import BinaryRequest, BinaryResponse
from hushtally.shared.upload import reports_in
from support.collector import check_upload
from support.commands import hushtally
from support.devices import App
from support.job import DAY, Job
from support.reference import ROOT

GOLDEN = ROOT / "tests/golden"


def restore(dump, database):
    database.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript((GOLDEN / dump).read_text())


def device(folder, dump, more=""):
    """On 7 January 2030 it recorded true for both metrics, and the collector answered 503."""
    app = App(folder, (GOLDEN / "device_state/delivery.toml").read_text() + more)
    restore(f"device_state/{dump}", app.state_dir / "state.sqlite3")
    return app


def test_a_device_keeps_its_back_off_its_route_its_first_run_and_its_losses(tmp_path):
    app = device(tmp_path, "delivery-plain-1.sql")
    with app.open(strict=False) as client:
        client.record("first", False)
        status = client.status()
    assert (status.waiting, status.dropped, app.requests) == (1, {"expired": 2}, [])
    app.wait()
    app.open(strict=False).close()
    (request,) = app.requests
    assert request.headers["Idempotency-Key"] == "75769612132cc6be23e48346f7dee414"
    assert app.sent_values("first") == ["true"]


def test_a_stored_charge_is_returned_when_a_new_version_takes_its_period_over(tmp_path):
    app = device(tmp_path, "delivery-plain-1.sql")
    app.declare(app.metrics_file.read_text().replace("0.999", "0.9999"))
    with app.open(strict=False) as client:
        client.flush()
        assert client.privacy_spent().by_metric == {"first": 40, "sampled": 40}


def test_a_stored_sealed_report_leaves_sealed(tmp_path):
    sealing = "".join((GOLDEN / "sealed/metrics.toml").read_text().partition("[sealing]")[1:])
    app = device(tmp_path, "delivery-sealed-1.sql", sealing)
    (key,) = read_keys([GOLDEN / "sealed/example.key"])
    bodies = []

    def answer(request):
        plaintext, context = key.open_request(request.body)
        bodies.append(BinaryRequest.from_bytes(plaintext).content)
        return Response(200, None, context.seal(BinaryResponse(204).to_bytes()))

    app.answer = answer
    app.wait()
    with app.open(strict=False) as client:
        assert client.flush() == 1
    (body,) = bodies
    assert json.loads(body)["id"] == "742241857bccdecd4941044de128b4dc"
    assert [(report.metric, report.bits) for report in reports_in(body)] == [("first", b"\x01")]


def test_a_spool_keeps_its_recent_ids_and_the_digests_of_sealed_reports(tmp_path):
    restore("spool/sealed-1.sql", tmp_path / DATABASE)
    catalog = Catalog([GOLDEN / "upload/metrics.toml"])
    retry = check_upload((GOLDEN / "upload/upload-1.json").read_bytes(), catalog, date(2030, 1, 7))
    with closing(Spool(tmp_path)) as spool:
        assert spool.stage([retry]).uploads == 0
        spool.commit()
        (file,) = spool.finished_files(finish_all=True)
        assert [digests for *_, digests in spool.pieces_of(file)] == [digest_of(retry.id)] * 2


@pytest.fixture
def retained(tmp_path):
    """500 reports were recounted as 300 and then pruned. The shuffler had dropped 7."""
    job = Job(tmp_path)
    shutil.copytree(GOLDEN / "retained", tmp_path, dirs_exist_ok=True)
    note = job.store / "_pruned.json"
    note.write_text(note.read_text().replace('"/srv/results"', json.dumps(str(job.out))))
    return job


def test_kept_tallies_losses_and_a_replaced_tally_are_published_in_the_same_columns(retained):
    (result,) = analyze(retained.out, retained.metrics_file, "theme")
    assert (result.estimates.reports, result.dropped) == (300, 7)
    summary = retained.run("--restore", f"theme/{DAY}")
    assert [(row["reports"], row["dropped"]) for row in retained.rows("overview")] == [(500, 7)]

    promised = json.loads((GOLDEN / "retained/columns.json").read_text())
    assert set(promised.pop("summary")) <= summary.keys()
    for table, columns in promised.items():
        header = next(csv.reader(retained.read(f"{table}.csv").decode().splitlines()))
        assert header[: len(columns)] == columns


def test_the_note_of_a_pruned_period_shows_that_its_tally_was_lost(retained):
    shutil.rmtree(retained.out / "_state")
    (problem,) = retained.run(status=1)["problems"]
    assert (problem["metric"], problem["period"]) == ("theme", DAY)


def test_exported_metrics_keep_their_format(tmp_path):
    def without_wording(file):
        document = json.loads(file.read_text())
        document["wording"] = list(document["wording"])
        for metric in document["metrics"]:
            del metric["summary"]
        return document

    out = tmp_path / "metrics.json"
    hushtally("export", "--metrics", GOLDEN / "exported/metrics.toml", "--out", out)
    assert without_wording(out) == without_wording(GOLDEN / "exported/metrics-1.json")
