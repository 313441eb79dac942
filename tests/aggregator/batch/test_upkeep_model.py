"""Any order of upkeep: after each run the count is true, or is the earlier one with a problem."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from hushtally.aggregator.commands.root import command
from support.job import DAY, Job, age, delete, merge

SIZES = st.sampled_from([1, 3, 60, 150, 400])
CHOICES = st.integers(1, 2**12 - 1)


class Upkeep(RuleBasedStateMachine):
    """A file is deleted only once a run has seen it, or a compaction has taken it."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.job = Job(self.folder)
        self.true = self.published = 0
        self.counted, self.half_deleted, self.is_restored = set(), set(), False
        self.is_tidy = True
        """No other tool has rewritten files, so no run has cause for a problem."""

    def teardown(self):
        shutil.rmtree(self.folder)

    def some(self, files, choice):
        files = sorted(files, key=lambda file: file.stat().st_mtime_ns)
        return [file for rank, file in enumerate(files) if choice >> rank % 12 & 1]

    @initialize(
        reports=SIZES, metric=st.sampled_from(["theme", "homepage"]), schedule=st.integers(0, 2**30)
    )
    def start(self, reports, metric, schedule):
        self.metric, self.schedule = metric, schedule ^ 0x2D2D2D2D
        self.late_file(reports, False)
        self.run()

    @rule(reports=SIZES, is_old=st.booleans())
    def late_file(self, reports, is_old):
        file = self.job.add(reports, metric=self.metric)
        if is_old and self.is_tidy:
            age(file)
        self.true += reports

    @rule(reports=SIZES)
    def late_foreign_file(self, reports):
        self.job.add_foreign(reports + 1, metric=self.metric)
        self.true += reports + 1
        self.is_tidy = False

    @rule(choice=CHOICES | st.sampled_from([1, 3, 7, 2**12 - 1]))
    def delete_counted_files(self, choice):
        """By age, by period, or half way through either."""
        delete(*self.some(self.counted.intersection(self.job.files()), choice))

    @precondition(lambda self: not self.half_deleted and not self.is_restored)
    @rule(choice=CHOICES, parts=st.integers(1, 2), footer=st.booleans(), deleted=CHOICES)
    def compact_with_another_tool(self, choice, parts, footer, deleted):
        if files := self.some(self.job.files(), choice):
            merge(files, parts, footer)
            delete(*self.some(files, deleted))
            self.half_deleted, self.is_tidy = set(filter(Path.exists, files)), False

    @rule()
    def finish_that_compaction(self):
        delete(*filter(Path.exists, self.half_deleted))
        self.half_deleted = set()

    @rule()
    def back_up_the_store(self):
        for file in self.counted.intersection(self.job.files()):
            (self.folder / "backup").mkdir(exist_ok=True)
            shutil.copy2(file, self.folder / "backup")

    @rule(choice=CHOICES, copy=st.sampled_from([shutil.copy, shutil.copy2]))
    def restore_files(self, choice, copy):
        folder = self.job.store / f"metric={self.metric}" / f"period={DAY}"
        for file in self.some((self.folder / "backup").glob("*"), choice):
            folder.mkdir(exist_ok=True)
            copy(file, folder)
            self.is_restored = True

    @rule(flags=st.sampled_from([("--keep-days", 0), ("--compact",)]))
    def prune(self, flags):
        self.job.prune(*flags)

    @invariant()
    def run_now_and_then(self):
        self.schedule >>= 1
        if self.schedule & 1:
            self.run()

    def run(self):
        result = CliRunner().invoke(command, self.job.arguments())
        problems, count = (
            json.loads(self.job.read("summary.json"))["problems"],
            self.job.reports(self.metric),
        )
        assert result.exit_code == bool(problems), result.output
        assert count == (self.published if problems else self.true), result.output
        assert not (problems and self.is_tidy), result.output
        if problems:
            assert all(problem["files"] and "--" in problem["message"] for problem in problems)
        else:
            self.counted = set(self.job.files())
        self.published = count


@pytest.mark.usefixtures("plain_page")
def test_no_order_of_upkeep_loses_or_doubles_a_report():
    chosen = settings(
        max_examples=15,
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Upkeep, settings=chosen)
