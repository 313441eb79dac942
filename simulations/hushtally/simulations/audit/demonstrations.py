"""Two attacks on simulated people, whose reports come from the real Encoder."""

import os
from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from hushtally.aggregator import decode
from hushtally.aggregator.io.output import terminal_text
from hushtally.aggregator.mechanisms import add_reports, empty_tally
from hushtally.client.encoder import SECRET_BYTES, Encoder
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import define_metric
from hushtally.shared.report import Report

_PEOPLE = 400
_EPSILON = 1.0
_ANSWERS = ["red", "orange", "yellow", "green", "blue", "violet"]
_REPORTS_SEEN = (1, 4, 16, 64, 256)
_LOWEST_PAY, _HIGHEST_PAY = 20_000, 200_000
_COLLEAGUES = 100
_CLOSE = 1000


def recovery_rates(memoize: bool) -> list[float]:
    """How often a person's most frequent report is the truth, after each number of reports."""
    keys = {"values": _ANSWERS, "mechanism": "direct", "memoize": memoize}
    metric = define_metric("colour", kind="category", epsilon=_EPSILON, **keys)
    recovered = np.zeros(len(_REPORTS_SEEN))
    for person in range(_PEOPLE):
        truth = person % len(_ANSWERS)
        encoder = Encoder(metric, os.urandom(SECRET_BYTES))
        named = [encoder.encode(_ANSWERS[truth]).bits[0] for _ in range(max(_REPORTS_SEEN))]
        recovered += [Counter(named[:seen]).most_common(1)[0][0] == truth for seen in _REPORTS_SEEN]
    return list(recovered / _PEOPLE)


def averaging() -> str:
    table = {
        "reports seen": _REPORTS_SEEN,
        "without permanent noise": [f"{rate:.0%}" for rate in recovery_rates(memoize=False)],
        "with it": [f"{rate:.0%}" for rate in recovery_rates(memoize=True)],
    }
    return (
        f"Averaging. {_PEOPLE} people each report one of {len(_ANSWERS)} colours every day, at "
        f"epsilon {_EPSILON:g}.\nAn observer guesses the colour that each names most often, and is "
        f"right this often:\n\n{terminal_text(pa.table(table))}\n\n"
        "Fresh noise averages away. Permanent noise does not, so more reports stop helping."
    )


def differencing_errors() -> dict[str, list[float]]:
    """How far off each person's pay is, as read from the averages with and without them."""
    keys = {"low": _LOWEST_PAY, "high": _HIGHEST_PAY, "epsilon": _EPSILON}
    metric = define_metric("pay", kind="number", **keys)
    pay = np.random.default_rng().integers(_LOWEST_PAY, _HIGHEST_PAY, _COLLEAGUES).tolist()
    reports = [Encoder(metric, os.urandom(SECRET_BYTES)).encode(each) for each in pay]

    def errors(mean_of: Callable[[list[int]], float]) -> list[float]:
        everyone = list(range(_COLLEAGUES))
        total = _COLLEAGUES * mean_of(everyone)
        without = (everyone[:person] + everyone[person + 1 :] for person in everyone)
        read = [total - len(others) * mean_of(others) for others in without]
        return [abs(guess - true) for guess, true in zip(read, pay, strict=True)]

    middle = (_LOWEST_PAY + _HIGHEST_PAY) / 2
    return {
        "exact averages": errors(lambda people: sum(pay[i] for i in people) / len(people)),
        "private averages": errors(lambda people: _mean(metric, [reports[i] for i in people])),
        "a blind guess": [abs(middle - true) for true in pay],
    }


def differencing() -> str:
    errors = differencing_errors()
    table = {
        "from": list(errors),
        "median error": [round(float(np.median(each))) for each in errors.values()],
        f"within {_CLOSE:,}": [f"{np.mean(np.less(e, _CLOSE)):.0%}" for e in errors.values()],
    }
    return (
        f"Differencing. A firm of {_COLLEAGUES} publishes its average pay before and after one "
        "person leaves.\nAn observer works out that person's pay from the two, for each person in "
        f"turn:\n\n{terminal_text(pa.table(table))}\n\nExact averages give the pay away. Private "
        f"ones, at epsilon {_EPSILON:g}, give away only one noisy report."
    )


def _mean(metric: Metric, reports: list[Report]) -> float:
    tally = empty_tally(metric)
    rows = np.array([list(report.bits) for report in reports], np.uint8)
    add_reports(tally, reports[0].period, np.array([each.cohort for each in reports]), rows)
    return float(decode(tally).to_arrow()["mean"][0].as_py())


DEMONSTRATIONS = {"averaging": averaging, "differencing": differencing}
