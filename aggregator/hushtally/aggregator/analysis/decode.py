"""From a tally to estimates, for any kind of metric."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from numbers import Number

from hushtally.aggregator.analysis.diagnostics import failed_checks, suspect_warnings
from hushtally.aggregator.analysis.limits import limit_warnings
from hushtally.aggregator.io.candidates import MAX_CANDIDATES, read_candidates
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.mechanisms import (
    DEFAULT_ALPHA,
    DEFAULT_METHOD,
    DecodeOptions,
    estimator_for,
)
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.fit import F, ShareFit
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.central_guarantee import shuffled_guarantees
from hushtally.shared.domain import NONE, text_of
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.metric import Metric

MAX_ALPHA = 0.5

Candidates = Iterable[str] | Path | None


def decode(
    tally: Tally,
    candidates: Candidates = None,
    *,
    alpha: float = DEFAULT_ALPHA,
    method: str = DEFAULT_METHOD,
    progress: bool = False,
    column: str | int | None = None,
) -> Estimates:
    """Estimate what the devices behind a tally hold.

    Args:
        tally: What `tally` gives.
        candidates: For hashed values, those to look for, or the path of a file of them. The default
            is the file that metrics.toml names.
        alpha: The false discovery rate of `detected`.
        method: "bayes", or "nnls" for plain non-negative least squares.
        progress: Show a progress bar on standard error.
        column: That file's column, by its name or by a number from 1.
    """
    metric = tally.metric
    estimator = estimator_for(metric.mechanism)
    check_alpha(alpha)
    if method not in estimator.methods:
        raise InputError(f"The method for {metric.name} must be {' or '.join(estimator.methods)}.")
    if not tally.reports:
        raise InputError(f"The tally of {metric.name} holds no reports.")
    listed = candidates_for(metric, candidates, column) if estimator.needs_candidates else []
    values, warnings = distinct(map(text_of, listed))
    options = DecodeOptions(tuple(v for v in values if v != NONE), alpha, method, progress)
    fit = _as_sample(estimator.fit(tally, options), metric)
    if candidates is not None and not estimator.needs_candidates:
        message = f"The candidates were not used: a {metric.kind} metric needs none."
        warnings += (ResultWarning(WarningCode.CANDIDATES_UNUSED, message),)
    periods = tuple(sorted(tally.period_reports))
    warnings += tuple(limit_warnings(metric, fit, periods))
    shuffled = shuffled_guarantees(metric)
    return Estimates(
        fit=replace(
            fit, warnings=(*suspect_warnings(failed_checks(tally)), *warnings, *fit.warnings)
        ),
        metric=metric.name,
        fingerprint=metric.fingerprint,
        periods=periods,
        epsilon=metric.epsilon,
        lifetime_epsilon=metric.lifetime_epsilon,
        delta=metric.delta,
        **(shuffled._asdict() if shuffled else {}),
    )


def _as_sample(fit: F, metric: Metric) -> F:
    """Under `sample_rate`, estimates are for all the active devices."""
    if isinstance(fit, ShareFit):
        fit = replace(fit, margins=tuple(_as_sample(each, metric) for each in fit.margins))
    return replace(fit, sample_rate=metric.sample_rate, is_panel=metric.memoize)


def check_alpha(alpha: float) -> None:
    if not 0 < alpha <= MAX_ALPHA:
        raise InputError(f"alpha must be above 0 and at most {MAX_ALPHA}, not {alpha}.")


def candidates_for(
    metric: Metric, candidates: Candidates, column: str | int | None = None
) -> list[str]:
    """The candidates that were given, or else those that metrics.toml names."""
    if candidates is None:
        candidates = metric.candidates
    if isinstance(candidates, str | os.PathLike):
        column = declared_column(metric, candidates) if column is None else column
        return read_candidates(candidates, column)
    if column is not None and candidates is not None:
        raise InputError("`column` is for a file of candidates, and these are values.")
    values = [] if candidates is None else _listed(candidates)
    if not values:
        raise InputError(
            f"Decoding {metric.name} needs candidates: the values to look for. Give them with "
            '--candidates FILE, or with candidates = "FILE" in metrics.toml.'
        )
    if len(values) > MAX_CANDIDATES:
        raise InputError(f"The limit is {MAX_CANDIDATES:,} candidates, not {len(values):,}.")
    return values


def declared_column(metric: Metric, path: Path) -> str | int | None:
    """`candidates_column` describes the file that metrics.toml names, or any if it names none."""
    is_declared = os.path.realpath(metric.candidates or path) == os.path.realpath(path)
    return metric.candidates_column if is_declared else None


def _listed(candidates: Iterable[str]) -> list[str]:
    """The candidates as Python's own objects, also if they come as an Arrow array."""
    values = list(getattr(candidates, "to_pylist", lambda: candidates)())
    for kind in set(map(type, values)):
        if not issubclass(kind, str | bytes | Number | None):
            raise InputError(f"Each candidate must be text, not a {kind.__name__}.")
    return values


def distinct(candidates: Iterable[str]) -> tuple[list[str], tuple[ResultWarning, ...]]:
    """Each candidate once, and a warning if any was repeated."""
    listed = list(candidates)
    if len(set(listed)) == len(listed):
        return listed, ()
    counts = Counter(listed)
    example = next(candidate for candidate, count in counts.items() if count > 1)
    repeats = len(listed) - len(counts)
    warning = f"{repeats:,} duplicate candidate(s), such as {shown(example)}, count once."
    return list(counts), (ResultWarning(WarningCode.DUPLICATE_CANDIDATES, warning),)
