"""One fit from those of several versions of a metric, each weighted by its devices.

Tallies of different versions do not add up, but their fits do, once they have the same labels.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.shrinkage import shrink
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.fit import Fit, MeanFit, Quantity, ShareFit
from hushtally.aggregator.model.tally import SampleSize
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.domain import OTHER
from hushtally.shared.errors import InputError
from hushtally.shared.numeric_domains import Buckets


def pool(parts: Sequence[Estimates], alpha: float, like: Sequence[Estimates] = ()) -> Estimates:
    """On the labels that all of `parts` share with each other, and with any in `like`."""
    every = [*parts, *like]
    if len(parts) == 1 and len({each.fingerprint for each in every}) == 1:
        return parts[0]
    if len({(each.fit.quantity, len(each.extras)) for each in every}) > 1:
        raise InputError(f"The versions of {parts[0].metric} are of kinds that cannot be pooled.")
    fits = [each.fit for each in parts]
    weights = np.array([fit.reports / fit.sample_rate for fit in fits])
    reports, represented = sum(fit.reports for fit in fits), weights.sum()
    weights /= represented
    periods = sorted({period for each in parts for period in each.periods})
    # A device reports under one version in a period, but may be in every period.
    errors = weights / np.sqrt([fit.effective_size for fit in fits])
    fewest = max(reports / len(periods), errors.sum() ** -2)
    size = SampleSize(reports, float(min(1 / (errors @ errors), fewest)))
    fit = _pooled(fits, [each.fit for each in every], weights, size, alpha)
    warnings = [*(warning for each in fits for warning in each.warnings)]
    if any(
        each.fit.edges != fit.edges or len(each.fit.labels) != len(fit.labels) for each in parts
    ):
        message = "The versions differ in their values or ranges, so only what they share is kept."
        warnings.append(ResultWarning(WarningCode.VERSIONS_DIFFER, message))
    return Estimates(
        fit=replace(fit, sample_rate=reports / represented, warnings=(*dict.fromkeys(warnings),)),
        metric=parts[0].metric,
        fingerprint=parts[0].fingerprint if len(parts) == 1 else "",
        periods=tuple(periods),
        epsilon=max(each.epsilon for each in parts),
        lifetime_epsilon=max(each.lifetime_epsilon for each in parts),
        delta=max(each.delta for each in parts),
    )


def _pooled(
    fits: Sequence[Fit], every: Sequence[Fit], weights: Floats, size: SampleSize, alpha: float
) -> Fit:
    labels, edges = _common(every)
    aligned = [_aligned(fit, labels, edges) for fit in fits]
    unbiased = weights @ [vector for vector, _ in aligned]
    noise = reduce(add, (each * w**2 for (_, each), w in zip(aligned, weights, strict=True)))
    shares = [fit for fit in fits if isinstance(fit, ShareFit)]
    if not shares:
        return MeanFit(labels=labels, unbiased=unbiased, noise=noise, edges=edges, **size._asdict())
    places = [_places(fit, labels, edges) for fit in fits]

    def merged(name: str) -> Floats:
        columns = zip(places, (getattr(fit, name) for fit in shares), strict=True)
        return weights @ [_sums(*column, len(labels)) for column in columns]

    complete = all(
        fit.complete and each.min() >= 0 for fit, each in zip(shares, places, strict=True)
    )
    best = shrink(unbiased, noise.variances, 0.0, complete=complete, alpha=alpha)
    share = merged("share")
    first = shares[0].take(pc.index_in(labels, shares[0].labels).drop_null().to_numpy())
    margins = [
        _pooled(each[: len(fits)], each, weights, size, alpha)
        for each in zip(*(getattr(fit, "margins", ()) for fit in every), strict=True)
    ]
    best = replace(
        best,
        share=share,
        noise=noise,
        variance_slope=float(weights**2 @ [fit.variance_slope for fit in shares]),
        low=np.minimum(best.low, share),
        high=np.maximum(best.high, share),
        ambiguous=merged("ambiguous") > 0,
    )
    return replace(
        ShareFit.of(labels, best, size, margins=tuple(margins)),
        quantity=first.quantity,
        edges=edges,
        complete=complete,
        max_items=max(fit.max_items for fit in shares),
        cut_off=first.cut_off,
        first=first.first,
        second=first.second,
    )


def _common(fits: Sequence[Fit]) -> tuple[pa.Array, tuple[float, ...]]:
    """The labels and edges that all can be brought to."""
    labels, edges = fits[0].labels, fits[0].edges
    if edges:
        inner = set(edges[1:-1]).intersection(*(fit.edges[1:-1] for fit in fits))
        edges = (min(f.edges[0] for f in fits), *sorted(inner), max(f.edges[-1] for f in fits))
        if fits[0].quantity is Quantity.BUCKET:
            if not inner:
                raise InputError("The versions' buckets have no edge in common.")
            return pa.array(Buckets(edges=edges).labels), edges
    for fit in fits[1:]:
        labels = labels.filter(pc.is_in(labels, fit.labels))
    return labels, edges


def _places(fit: Fit, labels: pa.Array, edges: tuple[float, ...]) -> Integers:
    """Where each of a fit's labels goes: to OTHER if it is not kept, or else to -1."""
    if fit.quantity is Quantity.BUCKET:
        return np.append(np.searchsorted(edges[1:-1], fit.edges[:-1], "right"), len(labels) - 1)
    other = labels.index(OTHER).as_py() if getattr(fit, "complete", False) else -1
    places: Integers = pc.index_in(fit.labels, labels).fill_null(other).to_numpy()
    return places


def _aligned(fit: Fit, labels: pa.Array, edges: tuple[float, ...]) -> tuple[Floats, Covariance]:
    places, noise = _places(fit, labels, edges), fit.noise
    if isinstance(fit, MeanFit):
        # A scaled number is stretched, and shifted on the devices that have one.
        target = replace(fit, edges=edges)
        shift = np.append(np.full(len(labels) - 1, fit.middle - target.middle), 0) / target.radius
        matrix = (np.arange(len(labels))[:, None] == places) * (fit.radius / target.radius)
        matrix[:, -1] = -shift
        matrix[-1, -1] = 1
        return matrix @ fit.unbiased + shift, Covariance.dense(noise.of(matrix))
    return _sums(places, fit.unbiased, len(labels)), noise.summed(
        lambda rows: _sums(places, rows, len(labels))
    )


def _sums(places: Integers, rows: Floats, size: int) -> Floats:
    sums = np.zeros((size + 1, *rows.shape[1:]))
    np.add.at(sums, places, rows)
    return sums[:-1]
