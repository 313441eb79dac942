"""Real clients over a year, with a file that `plan` fitted to a budget."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

from hushtally.client import Client, Request, Response, load_metrics
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_start
from hushtally.shared.upload import reports_in
from hushtally.simulations.benchmarks.harness import Bench, Figure
from hushtally.simulations.planning.document import MetricsDocument
from hushtally.simulations.planning.whole_file import FileGoal, FilePlanner

_BUDGET = 16
_YEAR = [date(2030, 1, 1) + timedelta(days=offset) for offset in range(365)]
_RARE_RUNS = 3


class _DeviceYear(NamedTuple):
    spent: float
    refusals: int
    answers: int
    expected_answers: float


def run(bench: Bench) -> Iterator[Figure]:
    document = MetricsDocument.read(str(bench.data("bench/developer_tool.toml")))
    planned = FilePlanner(document, FileGoal(150_000, _BUDGET), {}).plan()
    (bench.scratch / "metrics.toml").write_text(planned.text(), encoding="utf-8")
    # Or the answers of a device that is away for long would expire unsent.
    metrics = {
        name: replace(metric, send="after_run")
        for name, metric in load_metrics(bench.scratch / "metrics.toml").items()
    }
    rng = random.Random(1)
    daily, rare = (1, 10) if bench.quick else (6, 500)
    schedules = {
        "daily": [_YEAR] * daily,
        "rare": [sorted(rng.sample(_YEAR, _RARE_RUNS)) for _ in range(rare)],
    }
    everyone = []
    for users, each in schedules.items():
        years = [
            _live(metrics, bench.scratch / f"{users}-{number}", days)
            for number, days in enumerate(each)
        ]
        answers = sum(year.answers for year in years)
        yield Figure(
            f"Answers of {users} users, over those that the rates promise",
            answers / sum(year.expected_answers for year in years),
            f"{answers:,} answers from {len(years):,} devices with {len(each[0])} runs each",
            at_least=0.9,
            at_most=1.1,
        )
        everyone += years
    most = max(year.spent for year in everyone)
    yield Figure("The most epsilon that a device spent", most, at_most=_BUDGET)
    yield Figure("Answers that the budget refused", sum(y.refusals for y in everyone), at_most=0)


def _live(metrics: Mapping[str, Metric], folder: Path, days: Sequence[date]) -> _DeviceYear:
    answered: set[tuple[str, str]] = set()

    def post(request: Request) -> Response:
        answered.update((report.metric, report.period) for report in reports_in(request.body))
        return Response(204)

    asked, spent, refusals = set(), 0.0, 0
    for day in days:
        asked |= {(name, period_start(each.period, day)) for name, each in metrics.items()}
        now = datetime.combine(day, time(12), UTC).timestamp
        with Client(
            metrics,
            state_dir=folder,
            consent=True,
            segments={"os": "linux"},
            transport=post,
            clock=now,
        ) as client:
            client.record("crashed", day.day == 1)
            refusals += len(client.status().over_budget)
            if day == days[-1] and (charged := client.privacy_spent()):
                spent = charged.epsilon
    expected = sum(metrics[name].sample_rate for name, _ in asked)
    return _DeviceYear(spent, refusals, len(answered), expected)
