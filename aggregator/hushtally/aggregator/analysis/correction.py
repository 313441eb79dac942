"""Correcting a young period by what late reports did to an earlier one: the chain-ladder method."""

from dataclasses import replace
from typing import cast

import numpy as np

from hushtally.aggregator.analysis.alignment import align
from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.shares import CRITICAL_Z
from hushtally.aggregator.model.fit import F, ShareFit

# The standard error of assuming that two periods develop alike, as a part of the correction.
_MODEL_ERROR = 0.1
# Of a change that the early reports show, the late ones may have none, or twice as much.
_LATE_CHANGE_ERROR = 0.5
# How far devices that no period has heard from yet may differ, in standard deviations of a device.
_UNSEEN_ERROR = 0.3


def corrected(
    whole: F, early: F, reference: tuple[F, F, F], complete: float, unseen: float
) -> F | None:
    """The fit that a period is expected to end with, or None if a vector's dimensions differ.

    Args:
        whole: The period so far.
        early: The same up to the last whole day.
        reference: An earlier period at the age of `early`, as it is now, and as corrected itself.
        complete: The fraction of all the period's reports that `early` holds.
        unseen: The fraction of the reference that has neither arrived nor been corrected for.
    """
    every = (early, *reference)
    if not isinstance(whole, ShareFit) and any(
        not set(whole.labels.to_pylist()) <= set(fit.labels.to_pylist()) for fit in every
    ):
        return None
    early, then, now, final = (align(fit, whole) for fit in every)
    shift = final.unbiased - then.unbiased
    # The reference's early reports are among its later ones, so the variances subtract.
    variances = (
        np.maximum(then.population_error.variances - now.population_error.variances, 0)
        + np.maximum(final.noise.variances - now.noise.variances, 0)
        + early.sampling.variances * (1 - complete)
        + early.sampling.variances * early.effective_size * (_UNSEEN_ERROR * unseen) ** 2
    )
    # Where the reference lacks a value, its correction is in another row.
    lacks = then.bias.max(axis=0) - early.bias.max(axis=0) > _MODEL_ERROR * np.abs(shift)
    variances += lacks * np.abs(shift[lacks]).max(initial=0) ** 2
    change = early.unbiased - then.unbiased
    noise = early.population_error.variances + then.population_error.variances
    change = np.sign(change) * np.sqrt(np.maximum(change**2 - CRITICAL_Z**2 * noise, 0))
    added = (
        Covariance.independent(variances)
        + _along(_MODEL_ERROR * shift)
        + _along(_LATE_CHANGE_ERROR * (1 - complete) * change)
    )
    fit = replace(whole, unbiased=early.unbiased + shift, noise=early.noise + added)
    if not isinstance(fit, ShareFit):
        return fit
    parts = cast(list[ShareFit], [early, then, now, final])
    return cast(F, _with_shares(fit, parts, added.variances, complete, unseen))


def _with_shares(
    fit: ShareFit, parts: list[ShareFit], added: Floats, complete: float, unseen: float
) -> ShareFit:
    early, then, _, final = parts
    share = np.clip(early.share + final.share - then.share, 0, 1)
    share /= share.sum() if fit.complete else max(share.sum() / fit.max_items, 1)
    least, more = (CRITICAL_Z * np.sqrt(each) for each in (early.noise.variances, added))
    below = np.hypot(np.maximum(early.unbiased - early.low, least), more)
    above = np.hypot(np.maximum(early.high - early.unbiased, least), more)
    margins = (
        corrected(own, base, (a, b, c), complete, unseen) or own
        for own, base, a, b, c in zip(fit.margins, *(each.margins for each in parts), strict=True)
    )
    return replace(
        fit,
        share=share,
        low=np.clip(fit.unbiased - below, 0, share),
        high=np.clip(fit.unbiased + above, share, 1),
        margins=tuple(margins),
    )


def _along(error: Floats) -> Covariance:
    """The covariance of this vector times one random number of variance 1."""
    return Covariance(error**2, error[:, None], error[:, None])
