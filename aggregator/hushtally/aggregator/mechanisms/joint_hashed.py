"""A cross-table of hashed pairs: the margins first, and then the pairs of their commonest values.

Margins and pairs come from different devices, so the choice of pairs does not bias their shares.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product, starmap

import numpy as np

from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.mechanisms import METHODS, DecodeOptions
from hushtally.aggregator.mechanisms.common.bit_vector import BitVectorEstimator
from hushtally.aggregator.mechanisms.common.candidate_check import mismatch_warnings
from hushtally.aggregator.mechanisms.common.subsample import cohorts_shift, regress_cohorts
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally, size_of
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.domain import NONE, Listed, normalize_text
from hushtally.shared.mechanisms.joint_hashed import WHOLE_PAIR, JointHashed, view_in
from hushtally.shared.pairs import PARTS, Pair

MAX_CELLS = 10_000


class JointHashedEstimator(BitVectorEstimator[JointHashed]):
    methods = METHODS

    @property
    def needs_candidates(self) -> bool:
        return self.mechanism.domain.size is None

    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        def cohorts_of(view: int) -> list[int]:
            return [c for c in range(self.mechanism.cohorts) if view_in(c) == view]

        def shares_in(view: int, values: Sequence[str]) -> Shares:
            return regress_cohorts(tally, self.mechanism, cohorts_of(view), values, options)

        listed = [
            part.labels if isinstance(part, Listed) else candidates_of(name, options.candidates)
            for name, part in zip(PARTS, self.mechanism.domain.parts, strict=True)
        ]
        margins = [(values, shares_in(view, values)) for view, values in enumerate(listed)]
        crossed = [_commonest(margins[0], len(listed[1])), _commonest(margins[1], len(listed[0]))]
        pairs = list(starmap(Pair, product(*crossed)))
        labels, size = list(map(str, pairs)), size_of(tally)
        shares = shares_in(WHOLE_PAIR, labels)
        shift = cohorts_shift(tally, self.mechanism, cohorts_of(WHOLE_PAIR), shares)
        cells = ShareFit.of(labels, shares, size, dishonest_shift=shift)
        cells = cells.with_warnings(*_warn_of_gaps(listed, crossed))
        for part, margin in zip(self.mechanism.domain.parts, margins, strict=True):
            if not isinstance(part, Listed):
                cells = cells.with_warnings(*mismatch_warnings(*margin))
        return cells.as_cross_table(pairs, [ShareFit.of(*margin, size) for margin in margins])


def candidates_of(part: str, candidates: Sequence[str]) -> list[str]:
    """`first=VALUE` and `second=VALUE` are for that part. Any other candidate is for both."""
    values = []
    for candidate in candidates:
        name, equals, value = candidate.partition("=")
        if not equals or name.strip() not in PARTS:
            values.append(candidate)
        elif name.strip() == part:
            values.append(normalize_text(value))
    return list(dict.fromkeys([*values, NONE]))


def _commonest(margin: tuple[Sequence[str], Shares], other_values: int) -> list[str]:
    """As many of a part's values as the table has room for."""
    values, shares = margin
    room = MAX_CELLS // min(other_values, math.isqrt(MAX_CELLS))
    return [values[index] for index in np.argsort(-shares.unbiased)[:room]]


def _warn_of_gaps(
    listed: Sequence[Sequence[str]], crossed: Sequence[Sequence[str]]
) -> Iterator[ResultWarning]:
    for part, values, kept in zip(PARTS, listed, crossed, strict=True):
        if len(values) == 1:
            message = f"No candidate is for the {part} part. Add lines like {part}=VALUE."
            yield ResultWarning(WarningCode.CANDIDATES_MISSING, message)
        if len(kept) < len(values):
            yield ResultWarning(
                WarningCode.CROSS_TABLE_CUT,
                f"The table crosses the commonest {len(kept):,} values of the {part} part. "
                f"The margins have all {len(values):,}.",
            )


IMPLEMENTATION = JointHashedEstimator
