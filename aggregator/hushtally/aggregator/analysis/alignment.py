"""Restating a fit on the values, buckets or range of another version of its metric.

Where a version cannot tell the new rows apart, `Fit.bias` bounds the error that this may cause.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.arrays import Flags, Floats
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.shares import CRITICAL_Z
from hushtally.aggregator.model.fit import F, Fit, MeanFit, Quantity, ShareFit
from hushtally.shared.domain import OTHER
from hushtally.shared.numeric_domains import Buckets

# A row that the versions define differently stays `partial`, even if nobody seems to be in it.
_LEAST_BIAS = 1e-9


def can_align(fits: Sequence[Fit]) -> bool:
    if len({(fit.quantity, len(getattr(fit, "margins", ()))) for fit in fits}) > 1:
        return False
    return not isinstance(fits[0], MeanFit) or len(_shared_labels(fits)) > 1


def common_form(fits: Sequence[F]) -> F:
    """A fit for `align` to follow: the buckets or range of the first, or the values of them all."""
    first = fits[0]
    if not isinstance(first, ShareFit):
        return replace(first, labels=_shared_labels(fits))
    shares = [fit for fit in fits if isinstance(fit, ShareFit)]
    margins = tuple(map(common_form, zip(*(fit.margins for fit in shares), strict=True)))
    if first.edges or all(fit.labels.equals(first.labels) for fit in fits):
        return replace(first, margins=margins)
    every = pa.concat_arrays([fit.labels for fit in fits])
    rows = pc.index_in(every.unique(), every)
    texts = {
        name: pa.concat_arrays([getattr(fit, name) for fit in fits]).take(rows)
        for name in ("labels", "first", "second")
        if getattr(first, name) is not None
    }
    return replace(first, margins=margins, **texts)


def comparable(a: Fit, b: Fit) -> tuple[Fit, Fit]:
    """Both fits on the same rows. Buckets are merged where that makes both sides exact."""
    form = common_form([b, a])
    inner = sorted({*a.edges[1:-1]} & {*b.edges[1:-1]})
    if inner and a.edges != b.edges:
        edges = (max(a.edges[0], b.edges[0]), *inner, min(a.edges[-1], b.edges[-1]))
        form = replace(form, edges=edges, labels=pa.array(Buckets(edges=edges).labels))
    return align(a, form), align(b, form)


def align(fit: F, form: F) -> F:
    """The fit restated on the labels and edges of `form`."""
    restated: Fit
    if isinstance(fit, ShareFit) and isinstance(form, ShareFit):
        restated = _with_labels_of(fit, form)
    else:
        assert isinstance(fit, MeanFit)
        restated = fit if _has_form(fit, form) else _rescaled(fit, form)
    return cast(F, restated)


def _has_form(fit: Fit, form: Fit) -> bool:
    return fit.labels.equals(form.labels) and fit.edges == form.edges


def _with_labels_of(fit: ShareFit, form: ShareFit) -> ShareFit:
    if fit.margins:
        fit = replace(fit, margins=tuple(map(align, fit.margins, form.margins)))
    if _has_form(fit, form):
        return fit
    return _rebinned(fit, form) if fit.edges else _relabelled(fit, form)


def _shared_labels(fits: Sequence[Fit]) -> pa.Array:
    labels = fits[0].labels
    for fit in fits[1:]:
        labels = labels.filter(pc.is_in(labels, fit.labels))
    return labels


def _relabelled(fit: ShareFit, form: ShareFit) -> ShareFit:
    """A value that the version does not list is somewhere in its OTHER, or is unexplained."""
    places = pc.index_in(fit.labels, form.labels).fill_null(-1).to_numpy()
    size = len(form.labels)
    if fit.complete and places.min() < 0:
        places = np.where(places < 0, form.labels.index(OTHER).as_py(), places)

    def moved(rows: Floats | Flags) -> Floats:
        sums = np.zeros((size + 1, *rows.shape[1:]))
        np.add.at(sums, places, rows)
        return sums[:-1]

    missing, others = moved(np.ones(len(places))) == 0, _other_rows(form)
    in_others = _upper_limits(fit) * _other_rows(fit)
    hidden = in_others.sum()
    if not fit.complete and fit.quantity is Quantity.SHARE:
        hidden += max(fit.unexplained, 0) + CRITICAL_Z * fit.unexplained_error
    elif not fit.complete:
        hidden = 1.0  # Its OTHER need not stand for each of a set's unlisted items.
    above = missing * np.clip(hidden, _LEAST_BIAS, 1)
    below = others * missing.any() * np.maximum(moved(in_others), _LEAST_BIAS)
    aligned = replace(
        fit,
        labels=form.labels,
        first=form.first,
        second=form.second,
        unbiased=moved(fit.unbiased),
        share=moved(fit.share),
        low=moved(fit.low),
        high=moved(fit.high),
        detected=moved(fit.detected) > 0,
        ambiguous=moved(fit.ambiguous) > 0,
        cut_off=None if fit.cut_off is None else moved(fit.cut_off) > 0,
        noise=fit.noise.summed(moved),
        complete=fit.complete and bool(places.min() >= 0),
    )
    return aligned.with_bias(moved(fit.bias.T).T + np.array([below, above]))


def _other_rows(fit: ShareFit) -> Flags:
    texts = [each for each in (fit.labels, fit.first, fit.second) if each is not None]
    rows: Flags = np.any([pc.equal(each, OTHER).to_numpy(False) for each in texts], axis=0)
    return rows


def _upper_limits(fit: ShareFit) -> Floats:
    most = fit.share + CRITICAL_Z * np.sqrt(fit.noise.variances)
    return np.clip(most, _LEAST_BIAS, 1)


def _rebinned(fit: ShareFit, form: ShareFit) -> ShareFit:
    """A bucket that a new edge cuts is divided evenly, though all of it may be on either side."""
    edges, cuts = np.array(fit.edges), np.array(form.edges[1:-1])[:, None]
    under = np.clip((cuts - edges[:-1]) / np.diff(edges), 0, 1)
    # The end buckets also hold all that is out of range.
    lower, upper = np.append(-np.inf, edges[1:-1]), np.append(edges[1:-1], np.inf)
    touched = (np.vstack([cuts, [np.inf]]) > lower) & (np.vstack([[-np.inf], cuts]) < upper)
    is_split = touched & (touched.sum(axis=0) > 1)
    matrix = np.zeros((len(form.labels), len(fit.labels)))
    matrix[:-1, :-1], matrix[-1, -1] = np.diff(under, axis=0, prepend=0, append=1), 1
    most, given = _upper_limits(fit)[:-1], matrix[:-1, :-1]
    bias = np.array([np.append(is_split * part @ most, 0) for part in (given, 1 - given)])
    aligned = replace(
        fit,
        **{name: matrix @ getattr(fit, name) for name in ("unbiased", "share", "low", "high")},
        labels=form.labels,
        edges=form.edges,
        detected=matrix @ fit.detected > 0,
        ambiguous=matrix @ fit.ambiguous > 0,
        noise=Covariance.dense(fit.noise.of(matrix)),
    )
    return aligned.with_bias(fit.bias @ (matrix > 0).T + bias)


def _rescaled(fit: MeanFit, form: Fit) -> MeanFit:
    """A new range multiplies each scaled number, and shifts it on the devices that have one."""
    target, size = replace(fit, edges=form.edges), len(form.labels)
    places = pc.index_in(fit.labels, form.labels).fill_null(-1).to_numpy()
    rescale = fit.radius / target.radius
    shift = np.append(np.full(size - 1, fit.middle - target.middle), 0) / target.radius
    matrix = (np.arange(size)[:, None] == places) * rescale
    carried = fit.bias @ matrix.T
    matrix[:, -1] = -shift
    matrix[-1, -1] = 1
    aligned = replace(
        target,
        labels=form.labels,
        unbiased=matrix @ fit.unbiased + shift,
        noise=Covariance.dense(fit.noise.of(matrix)),
        spread=(1 if fit.spread is None else fit.spread) * rescale**2,
    )
    # Markov's inequality bounds how many devices are between the two versions' limits.
    means = target.middle + target.radius * aligned.means(aligned.noise).values
    (least, low), (high, most) = (sorted(ends) for ends in zip(fit.edges, form.edges, strict=True))
    position = np.clip((means - fit.edges[0]) / (2 * fit.radius), 0, 1)
    clamped = ((most - high) * position + (low - least) * (1 - position)) / target.radius
    bias = np.append(np.maximum(clamped, _LEAST_BIAS * (rescale != 1)), 0)
    return aligned.with_bias(carried + bias)
