"""Files that arrive late, are replaced, merged or deleted."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from hushtally.aggregator import load_metrics, tally
from support.job import DAY, METRICS, age, delete, kinds, merge

pytestmark = pytest.mark.usefixtures("plain_page")

GOLDEN = Path(__file__).parents[2] / "golden" / "job_state"
PERIOD = f"theme/{DAY}"


@pytest.fixture(params=["new files", "old files"])
def counted(job, request):
    files = [job.add(reports) for reports in (1000, 1100, 1200)]
    age(*files, days=100 if request.param == "old files" else 0.01)
    job.run()
    return files


def assert_follows_the_store(job):
    theme = load_metrics(job.metrics_file)["theme"]
    assert tally(job.out / "_state" / "tallies", theme) == tally(job.store, theme)
    assert job.reports() == tally(job.store, theme).reports


def test_only_a_late_file_is_read(job, counted):
    job.add(300)
    summary = job.run()
    assert (summary["files_read"], summary["reports_read"], summary["notices"]) == (1, 300, [])
    assert_follows_the_store(job)


def held_back(job):
    """The one problem of a run that must leave the period as it was."""
    before = job.reports()
    (problem,) = job.run(status=1)["problems"]
    assert (problem["kind"], job.reports()) == ("not_updated", before)
    return problem


@pytest.mark.parametrize("reports", [10, 1000, 5000])
def test_a_replaced_file_waits_for_a_recount(job, counted, reports):
    job.add(reports).replace(counted[0])
    problem = held_back(job)
    assert str(counted[0]) in problem["files"]
    assert f"--recount {PERIOD} ({2300 + reports:,} as" in problem["message"]
    assert kinds(job.run("--recount", PERIOD)["notices"]) == ["recounted"]
    assert_follows_the_store(job)


def test_a_file_replaced_by_a_broken_one_keeps_its_count(job, counted):
    counted[0].write_bytes(b"broken")
    assert kinds(job.run(status=1)["problems"]) == ["unreadable_file", "not_updated"]
    assert job.reports() == 3300


def test_a_deleted_file_stays_counted_whatever_its_age(job, counted, tmp_path):
    aside = shutil.move(counted[1], tmp_path)
    (notice,) = job.run("--retention-days", 365)["notices"]
    assert (notice["kind"], notice["files"]) == ("files_gone", [str(counted[1])])
    assert job.reports() == 3300
    shutil.move(aside, counted[1])
    job.run()
    assert_follows_the_store(job)


def test_late_reports_after_a_deleted_period_add_to_its_tally(job):
    age(job.add(10_000), days=6)
    folder = job.add(20).parent
    job.run()
    shutil.rmtree(folder)
    job.add(3)
    job.run()
    assert job.reports() == 10_023


@pytest.mark.parametrize("footer", [True, False])
@pytest.mark.parametrize("late", [0, 5])
def test_retention_and_a_compaction_between_two_runs(job, late, footer):
    files = [job.add(10_000), job.add(400), job.add(300)]
    age(*files, days=14)
    job.run("--retention-days", 10)
    first = files[0].read_bytes()
    files += [job.add(late)] if late else []
    (merged,) = merge(files[1:], footer=footer)
    delete(*files)
    if late:
        assert str(merged) in held_back(job)["files"]
        files[0].write_bytes(first)
        held_back(job)
        job.run("--recount", PERIOD)
    assert job.run()["ok"]
    assert job.reports() == 10_700 + late


def test_retention_file_by_file_loses_nothing(job):
    files = [job.add() for _ in range(3)]
    age(*files)
    job.run()
    for file in files:
        delete(file)
        summary = job.run()
        assert kinds(summary["notices"]) == ["files_gone"]
        assert (summary["files_read"], summary["results_decoded"], job.reports()) == (0, 0, 3000)


@pytest.mark.parametrize("deleted", [1, 2])
def test_a_large_late_file_during_retention_is_not_taken_for_a_compaction(job, deleted):
    files = [job.add(10), job.add(20)]
    age(*files)
    job.run()
    delete(*files[:deleted])
    job.add(500)
    assert kinds(job.run()["notices"]) == ["files_gone"]
    assert job.reports() == 530


def test_a_renamed_file_counts_once(job, counted):
    counted[1].rename(counted[1].with_name("renamed.parquet"))
    job.add(70)
    job.run()
    assert_follows_the_store(job)


def test_a_deleted_period_keeps_its_tally_and_takes_late_files(job, counted):
    shutil.rmtree(counted[0].parent)
    job.run()
    job.add(5000)
    job.run()
    assert job.reports() == 8300
    job.run("--recount", f"theme/{DAY}")
    assert_follows_the_store(job)


def test_recount_forgets_a_period_without_files(job, counted):
    delete(*counted)
    job.run("--recount", f"theme/{DAY}")
    assert job.rows("overview") == []
    assert kinds(job.run("--recount", "theme/2020-01-01", status=1)["problems"]) == ["stopped"]


def test_files_restored_after_retention_count_once(job, counted):
    saved = counted[1].read_bytes()
    delete(*counted)
    job.run()
    counted[1].write_bytes(saved)
    assert kinds(job.run()["notices"]) == ["rewritten"]
    assert job.reports() == 3300


def test_a_store_can_move(job, counted, tmp_path):
    job.store = shutil.copytree(job.store, tmp_path / "moved", copy_function=shutil.copyfile)
    assert job.run()["results_decoded"] == 0
    assert job.run()["files_read"] == 0
    assert_follows_the_store(job)


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("late", ["none", "merged too", "beside"])
@pytest.mark.parametrize("chosen", [slice(None), slice(None, None, 2)])
def test_compaction_between_runs(job, counted, parts, late, chosen):
    originals = counted[chosen] + ([job.add(70)] if late == "merged too" else [])
    merge(originals, parts)
    delete(*originals)
    if late == "beside":
        job.add(70)
    if late == "merged too":
        held_back(job)
        job.run("--recount", PERIOD)
    job.run()
    assert_follows_the_store(job)


@pytest.mark.parametrize("footer", [True, False])
def test_a_compaction_with_an_unseen_file_is_not_added_to_its_originals(job, counted, footer):
    late = job.add(70)
    merge([*counted[:2], late], footer=footer)
    delete(late)
    held_back(job)
    job.run("--ignore", PERIOD)
    delete(*counted[:2])
    job.run()
    assert job.reports() == 3300


def test_one_part_of_a_compaction_is_known_by_its_rows(job):
    job.metrics_file.write_text(METRICS.replace("bits = 16", "bits = 64"))
    files = [job.add(metric="homepage") for _ in range(2)]
    job.run()
    delete(*merge(files, parts=5, footer=False)[1:])
    assert kinds(job.run(status=1)["problems"]) == ["not_updated"]
    assert job.reports("homepage") == 2000


def test_one_part_of_a_compaction_of_few_bits_is_not_added(job, counted):
    first, *rest = merge(counted, parts=8, footer=False)
    unfinished = [part.rename(part.with_name(f".{part.name}")) for part in rest]
    assert str(first) in held_back(job)["files"]
    for part, finished in zip(unfinished, rest, strict=True):
        part.rename(finished)
    delete(*counted)
    job.run()
    assert_follows_the_store(job)


@pytest.mark.parametrize("files", [1, 3])
def test_the_first_releases_files_rewritten_under_names_like_ids_count_once(job, files):
    counted = [job.add_released() for _ in range(files)]
    job.run()
    merge(counted, parts=files, prefix="")
    delete(*counted)
    job.add_released(7)
    job.run()
    assert_follows_the_store(job)


@pytest.mark.parametrize(
    ("move", "reports"), [(os.rename, 2), (os.rename, 500), (shutil.copy, 500)]
)
def test_the_first_releases_file_under_another_id_counts_once(job, move, reports):
    file = job.add_released(reports)
    job.run()
    move(file, file.with_name(f"{'a' * 32}.parquet"))
    for flags in ((), ("--recount", PERIOD)):
        job.run(*flags)
        assert job.reports() == reports


def test_the_first_releases_files_with_equal_tallies_all_count(job):
    job.metrics_file.write_text(METRICS.replace("2.0", "20.0"))
    for total in (1, 2, 3):
        job.add_released(1, shares=(1, 0, 0))
        job.run()
        assert job.reports() == total


@pytest.mark.parametrize(("metric", "reports"), [("theme", 300), ("homepage", 5000)])
def test_another_tools_file_is_added_if_it_cannot_hold_a_counted_one(job, metric, reports):
    job.add(metric=metric)
    job.add_foreign(2000, metric=metric)
    job.run()
    job.add_foreign(reports, metric=metric)
    assert job.run()["files_read"] == 1
    job.add(5, metric=metric)
    job.run()
    assert job.reports(metric) == 3005 + reports


@pytest.mark.parametrize("where", [PERIOD, "all"])
def test_another_tools_file_that_could_hold_one_is_added_on_request(job, counted, where):
    job.add_foreign(5000)
    assert f"--add {PERIOD} (making 8,300)" in held_back(job)["message"]
    job.run("--add", where)
    assert job.run()["files_read"] == 0
    assert_follows_the_store(job)


def test_equal_checksums_of_a_few_reports_show_nothing(job):
    job.metrics_file.write_text(METRICS.replace("2.0", "10.0"))
    first = job.add(2, shares=(1, 0, 0))
    job.run()
    delete(first)
    second = job.add(2, shares=(1, 0, 0))
    job.run()
    assert job.reports() == 4
    delete(second)
    job.add_foreign(2, shares=(1, 0, 0))
    held_back(job)


def test_a_copy_under_another_name_counts_once(job, counted):
    shutil.copy(counted[0], counted[0].with_name("copy.parquet"))
    assert kinds(job.run()["notices"]) == ["rewritten"]
    delete(counted[0])
    assert job.run()["notices"] == []
    assert_follows_the_store(job)


def test_files_restored_beside_their_compaction_count_once(job, counted, tmp_path):
    shutil.copytree(job.store, tmp_path / "backup")
    merge(counted, footer=False)
    delete(*counted)
    job.run()
    shutil.copytree(tmp_path / "backup", job.store, dirs_exist_ok=True, copy_function=shutil.copy)
    for flags in ((), ("--recount", PERIOD)):
        job.run(*flags)
        assert job.reports() == 3300


@pytest.mark.parametrize(("copy", "received"), [(shutil.copy2, None), (shutil.copy, DAY)])
def test_a_restored_file_may_be_inside_a_counted_compaction(job, tmp_path, copy, received):
    files = [job.add(), job.add(received=received)]
    age(*files)
    aside = shutil.copy2(files[1], tmp_path)
    merge(files, footer=False)
    delete(*files)
    job.run()
    copy(aside, files[1])
    held_back(job)


def test_a_recount_can_be_undone_for_a_while(job, counted):
    delete(*counted[1:])
    (notice,) = job.run("--recount", PERIOD)["notices"]
    assert f"--restore {PERIOD}/1 " in notice["message"]
    job.run("--recount", PERIOD)
    job.add(5)
    for _ in range(2):
        assert "restored" in kinds(job.run("--restore", PERIOD)["notices"])
        assert job.reports() == 3305
    job.run("--restore", f"{PERIOD}/3")
    assert job.reports() == 1005
    for file in list((job.out / "_state" / "replaced").glob("*/*/*")):
        file.rename(file.with_name(re.sub(r"\.\d{4}-", ".2020-", file.name)))
    (problem,) = job.run("--restore", PERIOD, status=1)["problems"]
    assert "90 days: none" in problem["message"]


def test_runs_in_the_middle_of_a_compaction(job, counted):
    merge(counted)
    for file in counted:
        job.run()
        assert job.reports() == 3300
        delete(file)
    job.run()
    assert_follows_the_store(job)


def test_a_compaction_that_is_called_off(job, counted):
    merge(counted)
    job.run()
    delete(*set(counted[0].parent.iterdir()) - set(counted))
    job.run()
    assert_follows_the_store(job)


def test_a_compaction_that_deletes_first(job, counted, tmp_path):
    aside = [Path(shutil.move(file, tmp_path)) for file in counted]
    job.run()
    for part in merge(aside, parts=2):
        shutil.move(part, counted[0].parent)
    job.run()
    assert_follows_the_store(job)


def test_a_first_run_in_the_middle_of_a_compaction_counts_once(job):
    files = [job.add(), job.add(1200)]
    age(*files)
    merge(files)
    job.run()
    assert job.reports() == 2200
    for file in files:
        delete(file)
        job.run()
    assert_follows_the_store(job)


def test_a_replacement_after_retention_waits_for_the_operator(job):
    first, second = job.add(), job.add()
    age(first, second)
    job.run()
    delete(first)
    job.run()
    job.add(10).replace(second)
    (problem,) = job.run(status=1)["problems"]
    assert f"--recount theme/{DAY}" in problem["message"]
    assert job.reports() == 2000


def test_a_compaction_after_retention_waits_for_the_operator(job):
    first, *rest = [job.add() for _ in range(3)]
    age(first, *rest)
    job.run()
    delete(first)
    job.run()
    rest.append(job.add(70))
    merge(rest)
    delete(*rest)
    assert kinds(job.run(status=1)["problems"]) == ["not_updated"]
    assert job.reports() == 3000


def test_a_new_segment_splits_only_periods_that_have_all_their_files(job):
    old = [job.add(os="ios"), job.add(os="android")]
    age(*old)
    job.add(day="2025-03-04", os="ios")
    job.run()
    delete(old[0])
    job.add(10, os="ios")
    assert kinds(job.run("--by", "os")["notices"]) == ["files_gone", "not_split"]
    assert (job.reports(segment_os=None), job.reports(segment_os="ios")) == (3010, 1000)
    assert job.run()["files_read"] == job.run("--by", "os")["files_read"] == 0


@pytest.mark.parametrize("suffix", ["parquet", "gz"])
def test_damaged_state_is_named_and_can_be_recounted(job, suffix):
    job.add()
    job.run()
    (file,) = (job.out / "_state" / "tallies").rglob(f"*.{suffix}")
    os.truncate(file, 30)
    job.add()
    assert f"--recount theme/{DAY}" in job.run(status=1)["problems"][0]["message"]
    job.run("--recount", f"theme/{DAY}")
    assert_follows_the_store(job)


def test_state_stays_two_small_files(job):
    for _ in range(2):
        for _ in range(100):
            job.add(10)
        job.run()
    stored = list((job.out / "_state" / "tallies").glob("*/*/*"))
    assert job.reports() == 2000
    assert len(stored) == 2
    assert sum(file.stat().st_size for file in stored) < 15_000


@pytest.fixture
def golden_job(job, tmp_path):
    """600 reports that retention deleted, and 400 in a file that is still there."""
    shutil.copytree(GOLDEN, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return job


def test_stored_state_of_format_1_opens(golden_job):
    assert kinds(golden_job.run("--by", "os", "--min-group", 1)["notices"]) == ["rewritten"]
    groups = {row["segment_os"]: row["reports"] for row in golden_job.rows("overview")}
    assert groups == {None: 1000, "android": 600, "ios": 400}


def test_a_later_format_is_refused(golden_job):
    (manifest,) = golden_job.out.rglob("*.json.gz")
    manifest.write_bytes(gzip.compress(b'{"format": 2}'))
    assert "Upgrade" in golden_job.run(status=1)["problems"][0]["message"]


def test_one_flipped_bit_is_noticed(job):
    file = job.add(metric="homepage")
    bits = pq.read_metadata(file).row_group(0).column(6)
    assert bits.path_in_schema == "bits"
    data = bytearray(file.read_bytes())
    data[bits.data_page_offset + bits.total_compressed_size - 50] ^= 1
    file.write_bytes(data)
    (problem,) = job.run(status=1)["problems"]
    assert "checksum" in problem["message"]
