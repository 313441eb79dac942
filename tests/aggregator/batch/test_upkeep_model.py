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
from support.job import DAY, Job, age, delete, kinds, merge

SIZES = st.sampled_from([1, 3, 60, 150, 400])
CHOICES = st.integers(1, 2**12 - 1)


class Upkeep(RuleBasedStateMachine):
    """A file is deleted only once a run has seen it, or a compaction has taken it."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.job = Job(self.folder)
        self.true = self.published = 0
        self.counted, self.half_deleted, self.unfinished = set(), set(), []
        self.has_foreign_writer = False
        self.saved_state = None
        """A backup's count, for as long as it and the store together hold all."""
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
        self.period = self.job.store / f"metric={metric}" / f"period={DAY}"
        self.late_file(reports, False, schedule % 2)
        self.run()

    @rule(reports=SIZES, is_old=st.booleans(), is_released=st.booleans())
    def late_file(self, reports, is_old, is_released):
        file = (self.job.add_released if is_released else self.job.add)(reports, metric=self.metric)
        if is_old and self.is_tidy:
            age(file)
        self.true += reports

    @precondition(lambda self: not self.unfinished)
    @rule(reports=SIZES)
    def late_foreign_file(self, reports):
        self.job.add_foreign(reports + 1, metric=self.metric)
        self.true += reports + 1
        self.is_tidy, self.has_foreign_writer = False, True

    @rule(choice=CHOICES | st.sampled_from([1, 3, 7, 2**12 - 1]))
    def delete_counted_files(self, choice):
        """By age, by period, or half way through either."""
        delete(*self.some(self.counted.intersection(self.job.files()), choice))
        self.saved_state = None

    @precondition(lambda self: self.counted.issuperset(self.job.files()) and not self.unfinished)
    @rule()
    def delete_the_period(self):
        shutil.rmtree(self.period, ignore_errors=True)
        self.saved_state = None

    @precondition(lambda self: not self.half_deleted)
    @rule(
        choice=CHOICES,
        parts=st.integers(1, 3),
        footer=st.booleans(),
        prefix=st.sampled_from(["part-", ""]),
        deleted=CHOICES | st.none(),
    )
    def compact_with_another_tool(self, choice, parts, footer, prefix, deleted):
        """With `deleted` None, it has written only its first part so far."""
        if files := self.some(self.job.files(), choice):
            _, *later = merge(files, parts, footer, prefix)
            if deleted:
                delete(*self.some(files, deleted))
            elif not self.has_foreign_writer:  # A limit that the manual states.
                self.unfinished = [part.rename(part.with_name(f".{part.name}")) for part in later]
            self.half_deleted, self.is_tidy = set(filter(Path.exists, files)), False

    @rule()
    def finish_that_compaction(self):
        for part in self.unfinished:
            part.rename(part.with_name(part.name[1:]))
        delete(*filter(Path.exists, self.half_deleted))
        self.half_deleted, self.unfinished = set(), []

    @rule()
    def recount_and_undo_it(self):
        period = f"{self.metric}/{DAY}"
        CliRunner().invoke(command, self.job.arguments("--recount", period))
        notices = json.loads(self.job.read("summary.json"))["notices"]
        self.run(*(("--restore", period) if "recounted" in kinds(notices) else ()))

    @rule()
    def back_up_the_state(self):
        shutil.rmtree(self.folder / "state", ignore_errors=True)
        shutil.copytree(self.job.out / "_state", self.folder / "state")
        self.saved_state = self.published

    @precondition(lambda self: self.saved_state is not None and self.is_tidy)
    @rule()
    def restore_the_state(self):
        shutil.rmtree(self.job.out / "_state")
        shutil.copytree(self.folder / "state", self.job.out / "_state")
        self.published, self.counted = self.saved_state, set()
        self.run()

    @rule()
    def back_up_the_store(self):
        for file in self.counted.intersection(self.job.files()):
            (self.folder / "backup").mkdir(exist_ok=True)
            shutil.copy2(file, self.folder / "backup")

    @rule(choice=CHOICES, copy=st.sampled_from([shutil.copy, shutil.copy2]))
    def restore_files(self, choice, copy):
        for file in self.some((self.folder / "backup").glob("*"), choice):
            self.period.mkdir(exist_ok=True)
            copy(file, self.period)

    @rule(flags=st.sampled_from([("--keep-days", 0), ("--compact",)]))
    def prune(self, flags):
        self.job.prune(*flags)
        if "--compact" not in flags:
            self.saved_state = None

    @invariant()
    def run_now_and_then(self):
        self.schedule >>= 1
        if self.schedule & 1:
            self.run()

    def run(self, *flags):
        result = CliRunner().invoke(command, self.job.arguments(*flags))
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
