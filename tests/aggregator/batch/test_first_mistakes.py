"""What a new user tries, and what they are told."""

import pytest

from hushtally.simulations.commands import root as simulations
from support.commands import hushtally


@pytest.mark.parametrize("inside", ["metric=theme", "_spool"])
def test_a_store_is_refused_as_the_output_folder(job, inside):
    job.store.mkdir()
    (job.out / inside).mkdir(parents=True)
    assert "swapped" in hushtally(*job.arguments(), status=1).stderr
    assert [path.name for path in job.out.iterdir()] == [inside]


@pytest.mark.usefixtures("plain_page")
def test_an_empty_store_with_a_spool_says_where_reports_wait(job):
    def hints():
        named = ["--metrics", job.metrics_file, "--metric", "theme"]
        results = hushtally(*job.arguments()), hushtally("decode", job.store, *named, status=1)
        return ["--drain-every" in result.stderr for result in results]

    job.store.mkdir()
    assert hints() == [False, False]
    (job.store / "_spool").mkdir()
    assert hints() == [True, True]
    job.add()
    assert "--drain-every" not in hushtally(*job.arguments()).stderr


@pytest.mark.usefixtures("plain_page")
def test_an_empty_store_of_shuffled_metrics_says_that_the_shuffler_holds_reports(job):
    job.store.mkdir()
    assert "shuffler" not in hushtally(*job.arguments()).stderr
    text = job.metrics_file.read_text()
    job.metrics_file.write_text(text.replace("epsilon = 2.0", "epsilon = 2.0\ncrowd = 100", 1))
    assert "wait in the shuffler" in hushtally(*job.arguments()).stderr
    job.add()
    assert "wait in the shuffler" not in hushtally(*job.arguments()).stderr


def test_no_reports_in_a_named_file_is_still_one_plain_message(job):
    named = ["--metrics", job.metrics_file, "--metric", "homepage"]
    assert "No reports of homepage" in hushtally("decode", job.add(), *named, status=1).stderr


@pytest.mark.usefixtures("plain_page")
def test_a_total_says_why_it_has_no_groups(job):
    job.add(600, os="android")
    job.add(500, os="ios")
    job.run("--by", "os")
    (total,) = job.rows("overview")
    assert "Not split by os: every group has under 1,000 reports" in total["warnings"]
    job.run("--by", "os", "--min-group", 600)
    assert not any("Not split" in row["warnings"] for row in job.rows("overview"))


@pytest.mark.parametrize("name", sorted(set(simulations.command.list_commands(None)) - {"run"}))
def test_a_simulation_command_points_to_its_program(name):
    assert f"Run: hushtally-sim {name}" in hushtally(name, "--help", status=2).stderr


def test_small_groups_of_two_versions_are_told_apart(job):
    job.add(50, os="ios")
    job.run()
    job.metrics_file.write_text(job.metrics_file.read_text().replace("2.0", "3.0"))
    job.add(60, os="ios")
    (notice,) = [each for each in job.run("--by", "os")["notices"] if each["kind"] == "small_group"]
    for row in job.rows("overview"):
        assert f"os=ios of version {row['fingerprint'][:8]}" in notice["message"]
