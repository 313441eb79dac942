"""What a shuffler dropped, and batches that fell short, reach the results."""

import json
import os
from datetime import timedelta

import pyarrow.parquet as pq

from hushtally.aggregator import analyze
from support.commands import hushtally
from support.sealing import CROWD, Deployment, post, today


def test_the_results_say_what_was_lost(tmp_path):
    site, out = Deployment(tmp_path), tmp_path / "results"
    good = [site.sealed(site.report(number % 2)) for number in range(CROWD - 1)]
    earlier = today() - timedelta(days=3)

    def count(dropped, period):
        return json.dumps(site.labelled(site.report(0, period=period), format=1, dropped=dropped))

    def run():
        places = ("--metrics", site.metrics_file, "--store", collector.store, "--out", out)
        hushtally("run", *places, "--by", "os", "--min-group", 1)
        rows = pq.read_table(out / "overview.parquet").to_pylist()
        return {row["segment_os"]: row for row in rows}

    with site.collector() as collector:
        post(collector.port, "/v1/batches", site.batch([*good, os.urandom(len(good[0]))]))
        collector.stop()
        assert run()[None]["dropped"] == 0
        collector.start()
        retried = count(7, today())
        for body in (retried, retried, count(4, today()), count(5, earlier)):
            assert post(collector.port, "/v1/dropped", body)[0] == 204

    overview = run()
    assert (overview[None]["dropped"], overview["linux"]["dropped"]) == (11, None)
    codes = {"reports_dropped", "reports_invalid", "small_crowd"}
    assert codes <= set(overview[None]["warning_codes"].split())
    assert "dropped 11 report(s) over all segments" in overview["linux"]["warnings"]
    assert "central epsilon does not hold" in (out / "index.html").read_text()
    notices = json.loads((out / "summary.json").read_text())["notices"]
    assert [n["kind"] for n in notices if n["period"] == str(earlier)] == ["reports_dropped"]

    chosen = ("--metrics", site.metrics_file, "--metric", "serial")
    assert "dropped 16 report(s)" in hushtally("decode", collector.store, *chosen).stderr
    period = collector.store / "metric=serial" / f"period={today()}"
    assert "dropped 11 report(s)" in hushtally("decode", period, *chosen).stderr
    (result,) = analyze(collector.store, site.metrics_file, "serial", since=today(), roll_up="all")
    assert result.dropped == 11
