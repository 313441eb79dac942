"""Candidates that the data cannot tell apart: find them, and share their total evenly."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.cells import Cells, centre
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.design import Design
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode

Indices = NDArray[np.intp]

# Sums of such integers are exact in floating point, whatever their order.
_SIGNATURE_RANGE = 2**36
# Unrelated columns have a contrast of 2, and identical ones of 0.
_COLLINEAR_CONTRAST = 0.4
_CLEAR = 4**2
_MOST_COLLINEAR_CHECKS = 200


def identical_columns(design: Design) -> tuple[Indices, Indices]:
    """One candidate for each distinct column, and each candidate's place among those."""
    marks = np.random.default_rng(0).integers(_SIGNATURE_RANGE, size=(2, *design.cells_shape))
    signatures = design.gather(marks[0].astype(np.float64)).astype(np.complex128)
    ordered = np.sort(signatures.real)
    matching = np.isin(signatures.real, ordered[1:][np.diff(ordered) == 0])
    if matching.any():  # A second signature only rules out matches at random.
        signatures.imag = design.gather(marks[1].astype(np.float64))
    if len(np.unique(signatures[matching])) == matching.sum():
        return np.arange(design.candidates), np.arange(design.candidates)
    _, distinct, column_of = np.unique(signatures, return_index=True, return_inverse=True)
    return distinct, column_of


def collinear_columns(design: Design, cells: Cells, share: Floats) -> Indices:
    """A group for each column. Together they clearly hold a share, but which does is unclear."""
    weights = cells.weights()
    group_of = np.arange(design.candidates)
    for column in np.argsort(-share, kind="stable")[:_MOST_COLLINEAR_CHECKS]:
        cover = design.scatter((np.arange(design.candidates) == column).astype(np.float64))
        overlap = design.gather(weights * centre(cover, weights))
        # In squared standard errors: how clearly a pair shows, and which of the two holds it.
        joint = (share[column] + share) ** 2
        seen, told_apart = joint * overlap[column], joint * 2 * (overlap[column] - overlap)
        collinear = (
            (told_apart < _COLLINEAR_CONTRAST * seen) & (told_apart < _CLEAR) & (seen > _CLEAR)
        )
        group_of[np.isin(group_of, group_of[collinear])] = group_of[column]
    return group_of


def share_evenly(shares: Shares, column_of: Indices, group_of: Indices | None) -> Shares:
    """Turn shares of distinct columns into shares of candidates, flagging those in a group."""
    groups = np.arange(len(shares.share)) if group_of is None else group_of
    group = groups[column_of]
    size = np.bincount(group)[group]
    ambiguous = size > 1

    def total(by_column: Floats) -> Floats:
        return np.bincount(groups, by_column)[group].astype(np.float64)

    share = total(shares.share) / size
    # Any one member may hold the whole of its group's share.
    variance = total(shares.noise.variances) / size**2 + (size - 1) * share**2
    noise, warnings = shares.noise.take(column_of), shares.warnings
    if ambiguous.any():
        message = (
            f"{ambiguous.sum():,} candidates cannot be told from another, and are marked "
            "ambiguous. Each has an even part of their joint share."
        )
        warnings += (ResultWarning(WarningCode.AMBIGUOUS_CANDIDATES, message),)
    return replace(
        shares,
        share=share,
        unbiased=total(shares.unbiased) / size,
        noise=Covariance(
            variance, noise.left * ~ambiguous[:, None], noise.right * ~ambiguous[:, None]
        ),
        low=np.where(ambiguous, 0, shares.low[column_of]),
        high=np.minimum(total(shares.high), 1),
        detected=shares.detected[column_of] & ~ambiguous,
        ambiguous=ambiguous,
        warnings=warnings,
    )
