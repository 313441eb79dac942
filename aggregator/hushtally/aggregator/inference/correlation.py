"""The correlations between the errors of a Bloom filter's largest candidates."""

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.cells import Cells, centre
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.design import Design

# Correlations are about one over the square root of the cells, so beyond this they are negligible.
_MOST_CELLS = 2048
_MOST_LEADERS = 32
_MOST_ENTRIES = 1 << 20
# A vaguer prior changes nothing, and would cost digits.
_VAGUEST = 100


def with_overlaps(noise: Covariance, shares: Floats, design: Design, cells: Cells) -> Covariance:
    """Each candidate is estimated once the likely shares of the others are taken away.

    This is the correlation of such estimates in a linear model, in which each share is known
    beforehand to within its own size.
    """
    count = min(_MOST_LEADERS, design.candidates, _MOST_ENTRIES // design.candidates)
    if cells.observed.size > _MOST_CELLS or count < 2:
        return noise
    leaders = np.argsort(-shares, kind="stable")[:count]
    selection = (np.arange(design.candidates)[:, None] == leaders).astype(np.float64)
    weights = 1 / (cells.variance(design.scatter(shares), shares.sum()) + cells.unlisted_variance)
    columns = np.array([centre(design.scatter(each), weights).ravel() for each in selection.T])
    information = (columns * weights.ravel()) @ columns.T
    prior = np.minimum(shares[leaders] ** 2, _VAGUEST * noise.variances[leaders])
    gain = np.linalg.solve(np.eye(count) + information * prior, information)
    own = 1 / np.maximum(gain.diagonal(), np.finfo(float).eps)
    crossed = gain * (np.outer(own, own) - np.outer(own, prior) - np.outer(prior, own))
    scale = np.sqrt(noise.variances[leaders] / np.maximum(own - prior, own / (2 * _VAGUEST)))
    return Covariance(noise.variances, selection @ (crossed * np.outer(scale, scale)), selection)
