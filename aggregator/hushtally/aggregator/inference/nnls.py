"""Plain non-negative least squares, for comparison."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.cells import Cells
from hushtally.aggregator.inference.design import Design
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode

MOST_STEPS = 1000

_TOLERANCE = 1e-12
_NOT_CONVERGED = ResultWarning(
    WarningCode.NOT_CONVERGED,
    "Non-negative least squares did not converge. Its shares are the best that it reached.",
)


def with_nnls_shares(
    shares: Shares, design: Design, cells: Cells, progress: Callable[[], object]
) -> Shares:
    """Replace `share`. Least squares gives no errors, so the intervals only widen to hold it."""
    # This import takes longer than most decodes, which never need it.
    from scipy.optimize import Bounds, minimize

    def loss(share: Floats) -> tuple[float, Floats]:
        residual = design.scatter(share) - cells.observed
        weighted = cells.reports * residual
        return float(np.sum(weighted * residual)) / 2, design.gather(weighted)

    result = minimize(
        loss,
        np.zeros(design.candidates),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, np.inf),
        callback=lambda _: progress(),
        options={"maxiter": MOST_STEPS, "ftol": _TOLERANCE},
    )
    share = result.x.clip(0, 1)
    return replace(
        shares,
        share=share,
        low=np.minimum(shares.low, share),
        high=np.maximum(shares.high, share),
        warnings=shares.warnings + ((_NOT_CONVERGED,) if result.nit >= MOST_STEPS else ()),
    )
