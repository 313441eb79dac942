"""Noticing a list of candidates that matches next to none of the reports."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.domain import NONE
from hushtally.shared.messages import shown

# These two are fractions of the reports that hold a value.
_ALMOST_NOTHING = 0.1
_USEFUL_FLOOR = 0.25
_Z_SCORE = 3


def mismatch_warnings(values: Sequence[str], shares: Shares) -> tuple[ResultWarning, ...]:
    """A warning if the candidates explain almost nothing. NONE, if it is a value, comes last."""
    listed = len(values) - (values[-1] == NONE)
    holders = 1 - max(float(shares.unbiased[listed:].sum()), 0)
    if not listed or holders <= _Z_SCORE * shares.std_error[listed:].sum():
        return ()
    detected = float(np.sum(shares.share[:listed], where=shares.detected[:listed]))
    # Many rare values can explain much between them, although none is detected.
    total, margin = holders - shares.unexplained, _Z_SCORE * shares.unexplained_error
    if max(detected, total - margin) >= _ALMOST_NOTHING * holders:
        return ()
    if shares.detection_floor > _USEFUL_FLOOR * holders and total + margin > holders / 2:
        return ()  # With so few reports, the right candidates would look the same.
    message = (
        f"The candidates explain almost nothing: those detected hold {detected:.1%} of the "
        f"reports. The first candidate is {shown(values[0])}. Check that devices record values "
        "written that way. If the file has several columns, choose one with --column, or with "
        "candidates_column in metrics.toml."
    )
    return (ResultWarning(WarningCode.CANDIDATES_MISMATCH, message),)


def with_mismatch_warning(values: Sequence[str], shares: Shares) -> Shares:
    return replace(shares, warnings=(*shares.warnings, *mismatch_warnings(values, shares)))
