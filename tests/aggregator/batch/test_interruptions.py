"""Runs that die, and runs that overlap."""

import os
import shutil
import signal
import subprocess
from contextlib import nullcontext

import pytest

from hushtally.aggregator.batch import job as job_module
from hushtally.aggregator.batch.state.lock import locked
from hushtally.aggregator.batch.state.manifest import Manifests
from hushtally.aggregator.io.locations import Location, locate
from support.collector import wait_until
from support.commands import hushtally
from support.job import age, delete

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plain_page")]


def test_a_run_may_die_before_any_step(job, tmp_path, monkeypatch):
    """A copy of the folder before each rename or delete is what a kill there would leave."""
    expired, replaced = job.add(), job.add(day="2025-03-04")
    age(expired)
    job.add()
    job.run()
    before = job.rows("estimates")
    delete(expired)
    job.add(300)
    job.add(500, day="2025-03-04").replace(replaced)
    remains = []

    def after_a_copy(step):
        def copy_and_step(*arguments):
            remains.append(shutil.copytree(job.out, tmp_path / f"killed-{len(remains)}"))
            return step(*arguments)

        return copy_and_step

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", after_a_copy(os.replace))
        patch.setattr(Location, "remove", after_a_copy(Location.remove))
        job.run("--recount", "theme/2025-03-04")
    after = job.rows("estimates")
    assert job.reports() == 2800
    assert len(remains) > 15
    for job.out in remains:
        assert job.rows("estimates") in (before, after)
        job.run("--recount", "theme/2025-03-04")
        assert (job.rows("estimates"), job.reports()) == (after, 2800)
        assert not list(job.out.rglob("*.draft"))


def test_a_killed_process_and_then_two_at_once(job):
    for day in range(10, 20):
        job.add(day=f"2025-03-{day}")
    # It blocks on reading its candidates, after the tallies and before any result.
    job.add(metric="homepage")
    candidates = job.candidates.rename(job.candidates.with_suffix(".aside"))
    os.mkfifo(job.candidates)
    with subprocess.Popen(job.command()) as killed:
        try:
            wait_until(lambda: list(job.out.rglob("*.json.gz")))
        finally:
            killed.kill()
    assert killed.returncode == -signal.SIGKILL
    candidates.replace(job.candidates)
    both = [subprocess.Popen(job.command()) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert [row["reports"] for row in job.rows("overview")] == [1000] * 11


def test_a_run_gives_up_waiting(job):
    job.add()
    with locked(locate(job.out) / "_state", 0):
        assert "Another run" in hushtally(*job.arguments("--wait", 0), status=1).stderr
    assert job.run("--wait", 0)["ok"]


@pytest.mark.parametrize("overtaking_runs", [1, 2])
def test_counts_hold_when_a_stalled_run_has_lost_its_lock(job, monkeypatch, overtaking_runs):
    job.add()
    job.run()
    job.add()
    save = Manifests.save

    def stall_and_save(*arguments):
        monkeypatch.setattr(Manifests, "save", save)
        for _ in range(overtaking_runs):
            job.add()
            job.run()
        save(*arguments)

    monkeypatch.setattr(job_module, "locked", lambda *_: nullcontext())
    monkeypatch.setattr(Manifests, "save", stall_and_save)
    job.run()
    delete(*job.store.rglob("*.parquet"))
    job.run()
    assert job.reports() == 2000 + 1000 * overtaking_runs
