import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

from hushtally.aggregator.collector import spool as spool_module
from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.draining import write_shuffled
from hushtally.aggregator.collector.spool import DATABASE, Spool
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.service import seen_ids
from hushtally.aggregator.service.database import SpoolError
from hushtally.shared.periods import period_end
from hushtally.shared.upload import expiry, reports_in
from support.collector import body_of, check_upload, stored_rows

GOLDEN = Path(__file__).parents[2] / "golden"
BODY = (GOLDEN / "upload" / "upload-1.json").read_bytes()
REPORTS = reports_in(BODY)
CATALOG = Catalog([GOLDEN / "upload" / "metrics.toml"])
TODAY = date(2030, 1, 7)


@pytest.fixture
def spool(tmp_path):
    with closing(Spool(tmp_path / "_spool")) as spool:
        yield spool


def add(spool, *bodies):
    new = spool.stage([check_upload(body, CATALOG, TODAY) for body in bodies])
    spool.commit()
    return new.uploads


def drain(spool, store):
    for file in spool.finished_files(finish_all=True):
        write_shuffled(spool, file, locate(store))
        spool.remove(file)
    spool.tidy(TODAY)
    return stored_rows(store)


def test_retries_count_once_and_equal_reports_all_count(spool, tmp_path):
    assert add(spool, BODY, BODY, body_of(*REPORTS)) == 2
    assert len(drain(spool, tmp_path)) == 4
    assert add(spool, BODY) == 0


def test_an_id_is_kept_for_longer_than_its_reports_are_taken(spool):
    add(spool, BODY)
    spool.tidy(expiry(period_end("month", TODAY)) + timedelta(days=6))
    assert add(spool, BODY) == 0
    spool.tidy(TODAY + timedelta(days=seen_ids.ID_DAYS + 1))
    assert add(spool, BODY) == 1


def test_ids_are_remembered_across_merges_and_restarts(tmp_path, monkeypatch):
    monkeypatch.setattr(seen_ids, "MAX_RECENT_IDS", 7)
    bodies = [body_of(REPORTS[0]) for _ in range(40)]
    for end in range(4, 41, 4):
        with closing(Spool(tmp_path)) as spool:
            assert (add(spool, *bodies[: end - 1]), add(spool, *bodies[:end])) == (3, 1)


def test_a_drain_that_was_cut_short_doubles_nothing(tmp_path):
    with closing(Spool(tmp_path / "_spool")) as spool:
        add(spool, BODY)
        (file,) = spool.finished_files(finish_all=True)
        write_shuffled(spool, file, locate(tmp_path))
    with closing(Spool(tmp_path / "_spool")) as spool:
        add(spool, body_of(REPORTS[0]))
        assert len(drain(spool, tmp_path)) == 3


def test_rows_are_shuffled_whole_and_leave_no_trace_in_the_spool(spool, tmp_path):
    platforms = ("linux", "mac")
    for start in range(0, 256, 8):
        batch = [
            REPORTS[0]._replace(
                cohort=place % 2,
                bits=REPORTS[0].bits[:-1] + bytes([place]),
                segments=(("platform", platforms[place // 2 % 2]),),
            )
            for place in range(start, start + 8)
        ]
        add(spool, body_of(*batch))
    rows = drain(spool, tmp_path)
    places = [row["bits"][-1] for row in rows]
    assert sorted(places) == list(range(256))
    assert (
        [row["cohort"] for row in rows] == [place % 2 for place in places] == [0] * 128 + [1] * 128
    )
    assert [row["platform"] for row in rows] == [platforms[place // 2 % 2] for place in places]
    # Without a shuffle this is 1. The bound is over six standard errors.
    assert abs(np.corrcoef(places, [*range(128)] * 2)[0, 1]) < 0.4
    traces = [path.read_bytes() for path in tmp_path.glob("_spool/*")]
    assert not any(REPORTS[0].bits[:-1] in trace for trace in traces)


def test_a_full_file_is_finished_early(spool, monkeypatch):
    monkeypatch.setattr(spool_module, "rows_per_group", lambda width: 4)
    add(spool, BODY)
    assert (spool.has_full_file, spool.finished_files(finish_all=False)) == (False, [])
    add(spool, body_of(*REPORTS))
    add(spool, body_of(*REPORTS))
    assert spool.has_full_file
    assert len(spool.finished_files(finish_all=False)) == 1


def test_a_spool_has_one_collector_and_is_private(spool, tmp_path):
    add(spool, BODY)
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))
    with pytest.raises(SpoolError, match="in use by another collector"):
        Spool(tmp_path / "_spool")


def test_commits_are_synced_and_deleted_rows_are_overwritten(spool):
    names = ("synchronous", "fullfsync", "secure_delete")
    assert [spool._database.execute(f"PRAGMA {name}").fetchone()[0] for name in names] == [3, 1, 1]


def test_a_damaged_spool_is_named(tmp_path):
    (tmp_path / DATABASE).write_bytes(b"not a database" * 100)
    with pytest.raises(SpoolError, match=DATABASE):
        Spool(tmp_path)


def test_the_golden_spool_drains_and_remembers_its_id(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.executescript((GOLDEN / "spool" / "spool-1.sql").read_text())
    with closing(Spool(tmp_path)) as spool:
        assert add(spool, BODY) == 0
        rows = drain(spool, tmp_path)
    assert {(row["cohort"], row["bits"], row["platform"]) for row in rows} == {
        (report.cohort, report.bits, report.segments[0][1]) for report in REPORTS
    }
