"""Suspect reports, limits and the Prometheus file, as an operator meets them."""

import json
import re
import subprocess
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from hushtally.aggregator import analyze, decode, load_metrics, tally, write_reports
from hushtally.aggregator.io.locations import locate
from hushtally.client import Encoder
from hushtally.simulations.bulk import encode_to_store
from support.commands import hushtally
from support.job import DAY, Job
from support.programs import program
from support.reference import ROOT

FORTY = f'[metrics.m]\nkind = "category"\nepsilon = 4\nvalues = {[f"v{n}" for n in range(40)]}\n'
ODD = 'a"b\\n{c="d"} é\n# x'
CRASHES = f"""
[segments.os]
values = ["android", "ios"]
[metrics.crashed]
kind = "boolean"
epsilon = 2
[metrics.odd]
kind = "category"
epsilon = 2
values = {json.dumps([ODD, *map(str, range(600))])}
[metrics.tabs]
kind = "number"
low = 0
high = 10
epsilon = 2
[metrics.start]
kind = "histogram"
low = 0
high = 10
buckets = 4
epsilon = 2
"""


def day(offset, first=DAY):
    return str(date.fromisoformat(first) + timedelta(days=offset))


def job_of(folder, metrics):
    job = Job(folder)
    job.metrics_file.write_text(metrics)
    return job


def add(job, name, counts, period=DAY, **keys):
    metric, rng = load_metrics(job.metrics_file)[name], np.random.default_rng(list(period.encode()))
    values = list(map(metric.mechanism.domain.normalize, counts))
    encode_to_store(
        metric, values, np.array([*counts.values()]), locate(job.store), period, rng, **keys
    )


def gauges(file):
    families = text_string_to_metric_families(file.read_text(encoding="utf-8"))
    return [sample for family in families for sample in family.samples]


def gauge(file, name, **labels):
    return [
        sample.value
        for sample in gauges(file)
        if sample.name == f"hushtally_{name}" and labels.items() <= sample.labels.items()
    ]


@pytest.mark.parametrize("by", [(), ("os",)])
def test_copies_are_traced_to_their_day_and_segment_and_raise_no_change(tmp_path, by):
    job = Job(tmp_path)
    for offset in range(3):
        shares = (0.1, 0.3, 0.6) if offset == 1 else (0.6, 0.3, 0.1)
        for system in ("android", "ios"):
            job.add(10_000, day(offset), "homepage", shares, day(offset + 1), os=system)
    metric = load_metrics(job.metrics_file)["homepage"]
    report = Encoder(metric, bytes(32)).encode("dark", period=day(1))
    # Too few to show in the whole period, let alone in its week.
    copies = [report._replace(segments=(("os", "ios"),))] * 100
    write_reports(copies, job.store, received=day(5))
    flags = [f"--by={name}" for name in by]
    summary = job.run("--roll-up", "week", *flags, "--prometheus", tmp_path / "h.prom")

    where = f"{day(1)}, where os is 'ios', in files received on {day(5)}"
    totals = {"segment_os": None} if by else {}
    for span, expected in (("day", [False, True, False]), ("week", [True])):
        rows = job.rows("overview", span=span, **totals)
        assert [row["suspect"] for row in rows] == expected
        assert [where in row["warnings"].replace('"', "'") for row in rows] == expected
        assert [
            r["suspect"] for r in job.rows("series", span=span, value="dark", **totals)
        ] == expected
    assert {row.get("segment_os") for row in job.rows("changes")} == ({"android"} if by else set())
    assert {n["period"] for n in summary["notices"] if n["kind"] == "suspect"} == {day(1)}
    assert gauge(tmp_path / "h.prom", "suspect_periods", span="day") == [1]
    week = analyze(job.store, job.metrics_file, "homepage", by=by, roll_up="week").select()
    assert week.suspect
    assert where in week.warnings[0].replace('"', "'")


def test_decode_names_the_day_and_the_segment(tmp_path):
    job = Job(tmp_path)
    job.add(20_000, metric="homepage", received=day(1), os="android")
    report = Encoder(load_metrics(job.metrics_file)["homepage"], bytes(32)).encode("a", period=DAY)
    write_reports([report._replace(segments=(("os", "ios"),))] * 1000, job.store, received=day(3))
    out = tmp_path / "out.json"
    hushtally("decode", job.store, "--metrics", job.metrics_file, "--metric=homepage", "--out", out)
    saved = json.loads(out.read_text())
    assert saved["suspect"] is True
    assert re.search(f"os is .ios., in files received on {day(3)}: cohorts", saved["warnings"][0])


@pytest.mark.parametrize(
    ("keys", "nones", "warned"),
    [
        ("", [0, 0, 0.3, 0.68], [False, False, True, True]),
        ("", [0.6] * 4, [False] * 4),
        ("memoize = false", [0, 0, 0.3, 0.68], [False] * 4),
        ("max_values = 42", [0, 0, 0.3, 0.68], [False] * 4),
    ],
)
def test_a_climb_of_none_is_put_down_to_the_cap_only_if_that_can_bind(
    tmp_path, keys, nones, warned
):
    job = job_of(tmp_path, FORTY + keys)
    for week, none in enumerate(nones):
        counts = {f"v{n}": round(250 * (1 - none)) for n in range(40)} | {None: int(10_000 * none)}
        add(job, "m", counts, day(14 * week))
        if week % 2:
            job.run()
    assert ["max_values = 16" in row["warnings"] for row in job.rows("overview")] == warned
    results = analyze(job.store, job.metrics_file, "m")
    assert ["max_values_reached" in r.estimates.warning_codes for r in results] == warned
    last = tally(job.store / "metric=m" / f"period={day(42)}", load_metrics(job.metrics_file)["m"])
    assert ("max_values_reached" in decode(last).warning_codes) == (not keys)


def test_a_budget_is_named_from_the_day_on_which_it_runs_out(tmp_path):
    text = '[budget]\nepsilon = 10\nwindow = "month"\n[metrics.m]\nkind = "boolean"\nepsilon = 1\n'
    job = job_of(tmp_path, text + "memoize = false\n")
    for period in ("2025-03-10", "2025-03-11", "2025-04-01"):
        add(job, "m", {True: 5000}, period)
    job.run()
    assert [row["warning_codes"] for row in job.rows("overview")] == ["", "budget_limited", ""]
    job.metrics_file.write_text(job.metrics_file.read_text().replace("= 10", "= 31"))
    job.run()
    assert [row["warning_codes"] for row in job.rows("overview")] == [""] * 3


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    job, today = job_of(folder, CRASHES), str(datetime.now(UTC).date())
    # Tomorrow cannot have ended, whenever this runs.
    for offset, crashes in ((-50, 200), (-49, 1600), (1, 9000)):
        counts = {True: crashes, False: 10_000 - crashes}
        add(job, "crashed", counts, day(offset, today), segments={"os": "ios"})
    for name, value in (("odd", ODD), ("tabs", 3), ("start", 3)):
        add(job, name, {value: 20_000})
    job.run("--by", "os", "--prometheus", folder / "h.prom")
    return job, folder / "h.prom"


def test_the_prometheus_file_has_the_newest_estimates_that_can_be_relied_on(published):
    job, file = published
    crashed = {"metric": "crashed", "value": "true"}
    assert gauge(file, "estimate", **crashed) == pytest.approx([0.16] * 2, abs=0.02)
    assert gauge(file, "change", **crashed, segment_os="ios") == pytest.approx([0.14], abs=0.03)
    assert gauge(file, "reports", metric="crashed") == [10_000] * 2
    assert gauge(file, "estimate", metric="tabs", value="tabs")[0] == pytest.approx(3, abs=0.2)
    assert 2.5 < gauge(file, "estimate", metric="start", value="median")[0] < 5
    odd = load_metrics(job.metrics_file)["odd"].mechanism.domain.normalize(ODD)
    assert gauge(file, "estimate_low", value=odd)[0] > 0.9
    assert len(gauge(file, "estimate", metric="odd")) <= 550
    assert gauge(file, "estimates_omitted", metric="odd")[0] >= 103
    assert gauge(file, "run_ok") == [1]


def test_a_group_of_small_versions_has_estimates_and_no_false_count(tmp_path):
    job, file = Job(tmp_path), tmp_path / "h.prom"
    job.add(600, os="ios")
    job.run()
    job.metrics_file.write_text(job.metrics_file.read_text().replace("2.0", "4.0"))
    job.add(600, os="ios")
    job.run("--by", "os", "--prometheus", file)
    assert gauge(file, "estimate", segment_os="ios")
    assert gauge(file, "reports") == [1200]


def test_it_is_written_with_nothing_new_and_when_the_run_fails(published, tmp_path):
    job, first = published
    job.run("--by", "os", "--prometheus", file := tmp_path / "h.prom")
    assert gauge(file, "estimate") == gauge(first, "estimate")
    missing = "--metrics", tmp_path / "missing.toml", "--store", job.store
    for out, estimates in ((job.out, gauge(first, "estimate")), (tmp_path / "new", [])):
        hushtally("run", *missing, "--out", out, "--prometheus", file, status=1)
        assert (gauge(file, "run_ok"), gauge(file, "estimate")) == ([0], estimates)
    for wrong in (tmp_path, job.metrics_file, job.out / "summary.json"):
        assert "hushtally.prom" in hushtally(*job.arguments("--prometheus", wrong), status=1).output


def test_promtool_accepts_the_file_and_the_manuals_rules_fire(published, tmp_path):
    promtool, (_, file) = program("promtool"), published
    subprocess.run([promtool, "check", "metrics"], input=file.read_bytes(), check=True)
    pages = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    rules = re.search(r'title="hushtally.rules.yml"\n(.*?)```', pages, re.DOTALL)[1]
    (tmp_path / "rules.yml").write_text(rules)
    lines = [line.rpartition(" ") for line in file.read_text(encoding="utf-8").splitlines()]
    labels = {"metric": "crashed", "span": "day", "value": "true"}
    crashes = [{"exp_labels": labels}, {"exp_labels": labels | {"segment_os": "ios"}}]

    def case(changed, **alerts):
        series = [
            {"series": name, "values": f"{changed.get(name.partition('{')[0], float(value))}"}
            for name, _, value in lines
            if name.startswith("hushtally_run") or 'metric="crashed"' in name
        ]
        expected = [
            {"eval_time": "1m", "alertname": name, "exp_alerts": alerts.get(name, [])}
            for name in ("CrashRateHigh", "SuspectReports", "JobFailing")
        ]
        return {"interval": "1m", "input_series": series, "alert_rule_test": expected}

    suspect = [{"exp_labels": {"metric": "crashed", "span": "day"}}]
    tests = [
        case({}, CrashRateHigh=crashes),
        case({"hushtally_suspect": 1, "hushtally_suspect_periods": 1}, SuspectReports=suspect),
        case({"hushtally_estimate_low": 0.01, "hushtally_run_ok": 0}, JobFailing=[{}]),
    ]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": tests}))
    subprocess.run([promtool, "test", "rules", "test.yml"], cwd=tmp_path, check=True)
