import csv
import errno
import io
import os
import shutil
from datetime import UTC, datetime

import pytest

from hushtally.aggregator import decode
from hushtally.aggregator.analysis import results
from hushtally.aggregator.batch import source
from hushtally.aggregator.batch.tables import tables_of
from support.commands import hushtally
from support.job import METRICS, delete, kinds


def test_a_segment_named_like_a_column_keeps_apart_from_it(job, tmp_path):
    job.metrics_file.write_text(METRICS.replace("segments.os", "segments.count"))
    job.add(count="ios")
    metric = ["--metrics", job.metrics_file, "--metric", "theme"]
    hushtally("decode", job.store, *metric, "--by", "count", "--out", tmp_path / "theme.csv")
    assert (tmp_path / "theme.csv").read_text().startswith("segment_count,value,share,count,")


@pytest.mark.usefixtures("plain_page")
class TestPublishing:
    def test_a_formula_stays_text_in_csv_and_as_it_is_in_parquet(self, job):
        job.add()
        job.run()
        rows = list(csv.DictReader(io.StringIO(job.read("estimates.csv").decode())))
        assert "'=1+1" in [row["value"] for row in rows]
        assert len(rows) == len(job.rows("estimates"))
        assert job.rows("estimates", value="=1+1")

    def test_a_second_run_does_nothing(self, job):
        job.add(metric="homepage")
        job.run()
        files = [file for file in job.out.rglob("*") if file.name not in ("summary.json", "lock")]
        before = [file.stat().st_mtime_ns for file in files]
        summary = job.run()
        assert (summary["files_read"], summary["results_decoded"]) == (0, 0)
        assert [file.stat().st_mtime_ns for file in files] == before

    def test_new_candidates_are_decoded_without_reading_reports(self, job):
        job.add(metric="homepage")
        job.add()
        job.run()
        job.candidates.write_text("light\nnew.example\n")
        summary = job.run()
        assert (summary["files_read"], summary["results_decoded"]) == (0, 1)
        assert job.rows("estimates", value="new.example")
        assert len(list(job.out.rglob("*.cache"))) == 2

    def test_deleted_results_come_back(self, job):
        job.add()
        job.run()
        before = job.read("estimates.csv")
        delete(job.out / "estimates.csv")
        shutil.rmtree(job.out / "_state" / "results")
        assert job.run()["files_read"] == 0
        assert job.read("estimates.csv") == before

    def test_only_recent_periods_are_provisional(self, job):
        job.add()
        job.add(day=datetime.now(UTC).date().isoformat())
        job.run()
        assert [row["provisional"] for row in job.rows("overview")] == [False, True]

    def test_since_and_until_are_inclusive_and_forget_nothing(self, job):
        for day in range(1, 5):
            job.add(day=f"2025-03-0{day}")
        assert job.run("--since", "2025-03-02", "--until", "2025-03-03")["files_read"] == 2
        assert [row["period"].day for row in job.rows("overview")] == [2, 3]
        assert job.run()["files_read"] == 2
        assert job.reports() == 4000

    def test_roll_ups_allow_for_repeated_devices(self, job):
        for day in ("2025-02-28", "2025-03-01", "2025-03-03"):
            job.add(day=day)
        job.run("--roll-up", "week", "--roll-up", "month")
        sizes = {
            span: [(str(row["period"]), row["periods"]) for row in job.rows("overview", span=span)]
            for span in ("week", "month")
        }
        assert sizes["week"] == [("2025-02-24", 2), ("2025-03-03", 1)]
        assert sizes["month"] == [("2025-02-01", 1), ("2025-03-01", 2)]
        two_days, one_day = job.rows("estimates", span="week", value="light")
        assert 0.72 < two_days["std_error"] / one_day["std_error"] < 1

    def test_small_groups_are_named_and_stay_in_the_total(self, job):
        job.add(2000, os="android")
        job.add(50, os="ios")
        for _ in range(2):
            assert kinds(job.run("--by", "os")["notices"]) == ["small_group"]
        groups = {row["segment_os"]: row["reports"] for row in job.rows("overview")}
        assert groups == {None: 2050, "android": 2000}
        assert job.run("--by", "os", "--min-group", 50)["files_read"] == 0
        assert job.reports(segment_os="ios") == 50

    def test_versions_are_decoded_apart(self, job, tmp_path):
        job.add(1000)
        earlier = shutil.copy(job.metrics_file, tmp_path / "earlier.toml")
        job.metrics_file.write_text(METRICS.replace("2.0", "1.0"))
        job.add(2000)
        (problem,) = job.run(status=1)["problems"]
        assert "--metrics" in problem["message"]
        job.run("--metrics", earlier)
        sizes = {row["epsilon"]: row["reports"] for row in job.rows("overview")}
        assert sizes == {2.0: 1000, 1.0: 2000}
        job.add(500)
        os.remove(earlier)
        job.prune("--compact")
        job.run()
        assert job.reports() == 3500
        delete(job.out / "_state" / "metrics.json")
        job.add(500)
        assert "--metrics" in job.run(status=1)["problems"][0]["message"]

    def test_a_remembered_version_without_reports_asks_nothing(self, job):
        job.store.mkdir()
        job.run()
        job.metrics_file.write_text('[metrics.homepage]\nkind = "boolean"\nepsilon = 1')
        delete(job.candidates)
        job.add(metric="homepage")
        assert job.run()["ok"]
        assert job.reports("homepage") == 1000

    def test_a_roll_up_that_cannot_apply_is_noticed(self, job):
        job.metrics_file.write_text(METRICS.replace("epsilon", 'period = "week"\nepsilon', 1))
        job.add()
        (notice,) = job.run("--roll-up", "month", "--roll-up", "week")["notices"]
        assert "--roll-up month leaves out theme:" in notice["message"]

    def test_a_full_disk_leaves_no_summary_that_says_ok(self, job, monkeypatch):
        def full(_):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        job.add()
        job.run()
        job.add()
        monkeypatch.setattr(os, "fsync", full)
        assert "No space" in hushtally(*job.arguments(), status=1).stderr
        assert not (job.out / "summary.json").exists()

    @pytest.mark.parametrize("host", ["", "localhost"])
    def test_a_file_address_names_its_folder(self, job, host):
        job.add()
        path = job.store.as_uri().removeprefix("file://")
        job.store = f"file://{host}{path}"
        assert job.run()["reports_read"] == 1000
        job.store = f"file://elsewhere{path}"
        assert "file:///PATH" in hushtally(*job.arguments(), status=1).stderr

    def test_changes_are_between_neighbouring_periods(self, job):
        for day, shares in (("03", (0.6, 0.3, 0.1)), ("04", (0.3, 0.6, 0.1)), ("06", (1, 0, 0))):
            job.add(20_000, f"2025-03-{day}", shares=shares)
        job.run()
        changes = {(row["period"].day, row["value"]): row["change"] for row in job.rows("changes")}
        assert changes == pytest.approx({(4, "light"): -0.3, (4, "dark"): 0.3}, abs=0.04)

    def test_only_changed_windows_are_made_again_and_equal_a_fresh_run(self, job, monkeypatch):
        for day in ("01-15", "02-28", "03-01", "04-20"):
            job.add(5000, f"2025-{day}")
        job.run("--roll-up", "month")
        job.add(20_000, "2025-02-28", shares=(0, 0, 1))
        made = []
        monkeypatch.setattr(source, "tables_of", lambda r, by: made.append(r) or tables_of(r, by))
        job.run("--roll-up", "month")
        assert {result.period for result in made if result.span == "day"} == {
            "2025-02-28",
            "2025-03-01",
        }
        assert job.rows("changes", span="day")
        tables = {file: file.read_bytes() for file in job.out.glob("*.csv")}
        shutil.rmtree(job.out)
        job.run("--roll-up", "month")
        assert {file: file.read_bytes() for file in job.out.glob("*.csv")} == tables

    def test_broken_parts_are_named_and_the_rest_is_published(self, job):
        sound, cut, other_day = job.add(), job.add(), job.add(day="2025-03-04")
        cut.write_bytes(cut.read_bytes()[:-20])
        strays = [sound.with_name("day.parquet"), sound.with_name("metric.parquet")]
        shutil.copy(other_day, strays[0])
        shutil.copy(job.add(metric="homepage"), strays[1])
        loose = shutil.copy(sound, job.store / "loose.parquet")
        shutil.copytree(sound.parent.parent, job.store / "metric=gone")
        delete(job.candidates)
        for _ in range(2):
            problems = job.run(status=1)["problems"]
            named = {file for problem in problems for file in problem["files"]}
            assert named == set(map(str, [cut, *strays, loose]))
            assert {"unknown_metric", "not_decoded"} < set(kinds(problems))
            assert job.reports() == 2000

    def test_a_failing_estimator_stops_no_other(self, job, monkeypatch):
        def decode_but_strings(tally, *arguments, **keys):
            if tally.metric.kind == "string":
                raise ZeroDivisionError
            return decode(tally, *arguments, **keys)

        monkeypatch.setattr(results, "decode", decode_but_strings)
        job.add(metric="homepage")
        job.add()
        (problem,) = job.run(status=1)["problems"]
        assert (problem["metric"], job.reports()) == ("homepage", 1000)
        assert "ZeroDivisionError" in problem["message"]

    def test_a_changed_period_is_noticed(self, job):
        job.add(day="2025-03-04")
        job.metrics_file.write_text(METRICS.replace("epsilon", 'period = "week"\nepsilon'))
        assert kinds(job.run()["notices"]) == ["odd_period"]

    def test_results_may_live_inside_the_store(self, job):
        job.out = job.store / "results"
        job.add()
        job.run()
        assert job.run()["notices"] == []

    def test_an_empty_store_gives_empty_tables(self, job):
        job.store.mkdir()
        job.run()
        assert job.read("changes.csv").startswith(b"metric,fingerprint,span,period,provisional,")
        assert job.rows("estimates") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--since", "yesterday"], "YYYY-MM-DD"),
        (["--since", "2025-03-02", "--until", "2025-03-01"], "is after"),
        (["--by", "oss"], "No metric has the segment"),
        (["--recount", "theme"], "METRIC/DATE"),
        (["--alpha", "2"], "alpha"),
        (["--jobs", "2", "--cluster", "no://where"], "not both"),
        ([], "no such folder"),
    ],
)
def test_bad_arguments_write_nothing(job, arguments, cause):
    assert cause in hushtally(*job.arguments(*arguments), status=1).stderr
    assert not job.out.exists()
