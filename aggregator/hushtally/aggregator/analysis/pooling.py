"""One fit from those of several versions of a metric, each weighted by its devices.

Tallies of different versions do not add up, but their fits do, once they have the same labels.
Weights by precision would be biased, since early updaters differ from the rest.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import cast

import numpy as np

from hushtally.aggregator.analysis.alignment import align, can_align, common_form
from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.detection import detect
from hushtally.aggregator.inference.moments import LEAST_VARIANCE
from hushtally.aggregator.inference.shares import CRITICAL_Z
from hushtally.aggregator.inference.shrinkage import warn_if_coarse
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.fit import F, Fit, MeanFit, ShareFit
from hushtally.aggregator.model.result import Result, VersionWeight
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.messages import shown

# These say that a version has few reports, which need not be true of the pooled result.
_SIZE_WARNINGS = {
    *(WarningCode.FEW_REPORTS, WarningCode.FEW_VALUES, WarningCode.FEW_COHORTS),
    *(WarningCode.NOTHING_FOUND, WarningCode.QUANTILE_OUT_OF_RANGE, WarningCode.NOT_SPLIT),
    WarningCode.AMBIGUOUS_CANDIDATES,
}
# A version with fewer of the devices than this does not make a pooled value ambiguous.
_NEGLIGIBLE_WEIGHT = 0.01


def pooled_result(results: Sequence[Result], alpha: float) -> Result:
    """Pools one result of each version. Those of another kind than the largest are left out."""
    largest, *_ = results = sorted(results, key=lambda each: -_devices(each.estimates.fit))
    total = sum(_devices(each.estimates.fit) for each in results)
    kept: list[Estimates] = []
    versions = []
    for each in results:
        assert each.metric
        assert largest.metric
        fits = [part.fit for part in (*kept, each.estimates)]
        if is_pooled := each.metric.kind == largest.metric.kind and can_align(fits):
            kept.append(each.estimates)
        versions.append(VersionWeight(each.metric, _devices(fits[-1]) / total, is_pooled))
    estimates = _pooled_estimates(kept, alpha)
    if left_out := sum(each.weight for each in versions if not each.is_pooled):
        estimates = replace(estimates, fit=_without_other_kinds(estimates.fit, left_out))
    return replace(largest, estimates=estimates, versions=versions)


def _devices(fit: Fit) -> float:
    return fit.reports / fit.sample_rate


def _pooled_estimates(parts: Sequence[Estimates], alpha: float) -> Estimates:
    if len(parts) == 1:
        return parts[0]
    periods = sorted({period for each in parts for period in each.periods})
    fit = _pooled([each.fit for each in parts], len(periods), alpha)
    others = (w for each in parts[1:] for w in each.fit.warnings if w.code not in _SIZE_WARNINGS)
    own = (w for w in parts[0].fit.warnings if w.code is not WarningCode.FEW_REPORTS)
    warnings = dict.fromkeys([*own, *others, *fit.warnings, *_warn_of_partial_rows(fit)])
    return Estimates(
        fit=replace(fit, warnings=tuple(warnings)),
        metric=parts[0].metric,
        periods=tuple(periods),
        epsilon=max(each.epsilon for each in parts),
        lifetime_epsilon=max(each.lifetime_epsilon for each in parts),
        delta=max(each.delta for each in parts),
    )


def _pooled(originals: Sequence[F], periods: int, alpha: float) -> F:
    form = common_form(originals)
    fits = [align(fit, form) for fit in originals]
    weights = np.array([_devices(fit) for fit in fits])
    reports, devices = sum(fit.reports for fit in fits), weights.sum()
    weights /= devices
    # A device reports under one version in a period, but may be in every period.
    errors = weights / np.sqrt([fit.effective_size for fit in fits])
    size = float(min(1 / (errors @ errors), max(reports / periods, errors.sum() ** -2)))
    unsampled = errors**2 * [fit.sampling_weight for fit in fits]
    count_variance = sum(fit.active_devices.std_error**2 for fit in fits)
    rate = float(reports / devices)
    effect = count_variance * rate**2 / (reports * (1 - rate)) if rate < 1 else 1
    shifts = weights * reports * [fit.dishonest_shift / fit.reports for fit in fits]
    pooled = replace(
        fits[0],
        unbiased=weights @ [fit.unbiased for fit in fits],
        noise=reduce(add, (fit.noise * w**2 for fit, w in zip(fits, weights, strict=True))),
        reports=reports,
        effective_size=size,
        sample_rate=rate,
        pooled_sampling_weight=float(unsampled.sum() * size),
        pooled_design_effect=float(effect),
        dishonest_shift=float(min(shifts.max(), _range_of(fits[0]))),
        warnings=(),
    ).with_bias(np.tensordot(weights, [fit.bias for fit in fits], 1))
    if isinstance(pooled, MeanFit):
        return replace(pooled, spread=_spread(pooled, fits, errors**2))
    assert isinstance(pooled, ShareFit)
    shares = _with_shares(pooled, cast(list[ShareFit], fits), weights, unsampled, alpha)
    parts = zip(*(fit.margins for fit in cast(list[ShareFit], originals)), strict=True)
    return cast(F, replace(shares, margins=tuple(_pooled(each, periods, alpha) for each in parts)))


def _with_shares(
    pooled: ShareFit, fits: Sequence[ShareFit], weights: Floats, unsampled: Floats, alpha: float
) -> ShareFit:
    def mean(name: str) -> Floats:
        return np.asarray(weights @ np.array([getattr(fit, name) for fit in fits], float))

    share = mean("share")
    # Sampling error follows the shares of the sampled versions, which the pooled ones may hide.
    excess = unsampled @ [fit.share - share for fit in fits] * (1 - 2 * share)
    noise = pooled.noise + Covariance.independent(np.maximum(excess, 0))
    errors = np.sqrt(np.maximum(noise.variances, LEAST_VARIANCE))
    detected, floor = detect(pooled.unbiased, errors, alpha, 0)
    # The versions' intervals combine as independent errors do, each side by itself.
    below, above = (
        np.maximum(np.sqrt(weights**2 @ np.maximum(distances, 0) ** 2), CRITICAL_Z * errors)
        for distances in (
            [fit.unbiased - fit.low for fit in fits],
            [fit.high - fit.unbiased for fit in fits],
        )
    )
    return replace(
        pooled,
        share=share,
        noise=noise,
        complete=all(fit.complete for fit in fits),
        max_items=max(fit.max_items for fit in fits),
        variance_slope=float(weights**2 @ [fit.variance_slope for fit in fits]),
        low=np.maximum(np.minimum(pooled.unbiased - below, share) - pooled.bias[0], 0),
        high=np.minimum(np.maximum(pooled.unbiased + above, share) + pooled.bias[1], 1),
        detected=detected,
        ambiguous=mean("ambiguous") > _NEGLIGIBLE_WEIGHT,
        detection_floor=floor,
        unexplained=float(mean("unexplained")),
        unexplained_error=float(np.linalg.norm(weights * [f.unexplained_error for f in fits])),
        warnings=warn_if_coarse(floor),
    )


def _spread(pooled: MeanFit, fits: Sequence[Fit], weights: Floats) -> float | None:
    """The variance about the pooled mean. Each version weighs as in the sampling error."""
    centre, squares = pooled.means(pooled.noise).values, []
    for fit in fits:
        if not isinstance(fit, MeanFit) or fit.spread is None:
            return None
        squares.append(fit.spread + np.max((fit.means(fit.noise).values.clip(-1, 1) - centre) ** 2))
    return float(np.average(squares, weights=weights))


def _range_of(fit: Fit) -> float:
    return 2 * fit.radius if isinstance(fit, MeanFit) else 1


def _without_other_kinds(fit: Fit, left_out: float) -> Fit:
    message = (
        f"The versions differ in kind. The {left_out:.1%} of the devices that run another kind "
        "are left out."
    )
    fit = fit.with_bias(fit.bias + left_out * (2 if isinstance(fit, MeanFit) else 1))
    if isinstance(fit, ShareFit):
        kept = 1 - left_out
        fit = replace(fit, low=fit.low * kept, high=fit.high * kept + left_out)
    return fit.with_warnings(ResultWarning(WarningCode.VERSIONS_DIFFER, message))


def _warn_of_partial_rows(fit: Fit) -> list[ResultWarning]:
    if not fit.has_bias:
        return []
    if isinstance(fit, MeanFit):
        message = "The versions differ in their ranges, and each clamps its numbers to its own."
    else:
        bias = fit.bias.max(axis=0)
        widest = fit.labels[int(bias.argmax())].as_py()
        message = (
            f"The versions differ in their {'buckets' if fit.edges else 'values'}, so "
            f"{np.count_nonzero(bias):,} row(s), such as {shown(widest)}, are only "
            "partly pooled. Their intervals allow for that."
        )
    return [ResultWarning(WarningCode.VERSIONS_DIFFER, message)]
