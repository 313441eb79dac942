"""The candidates' true shares, and what the formulas for error need to know of them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats

# Shares within this ratio of each other are treated as one group.
_GROUP_RATIO = 1.4
_LEAST_SHARE = 1e-12


class ShareGroups(NamedTuple):
    """One entry for each group of like shares."""

    means: Floats
    sizes: Floats
    variances: Floats


class TrueShares:
    """Summarised once, because `plan` tries hundreds of settings on millions of candidates."""

    def __init__(self, each: Floats) -> None:
        self.each = each
        """Zero for a candidate that nobody holds."""
        self.count = len(each)
        self.total = float(each.sum())
        """What this leaves of 1 is held by unlisted values."""
        self.least = float(each.min())
        self.squares = float(each @ each)
        self.variance = float(each.var())

    @cached_property
    def groups(self) -> ShareGroups:
        logs = np.log(np.maximum(self.each, _LEAST_SHARE))
        levels = (logs / -np.log(_GROUP_RATIO)).astype(np.int64)
        sizes = np.bincount(levels).astype(np.float64)
        used = sizes > 0
        means = np.bincount(levels, self.each)[used] / sizes[used]
        squares = np.bincount(levels, self.each**2)[used] / sizes[used]
        return ShareGroups(means, sizes[used], squares - means**2)
