"""A joint metric's fit: one label a pair, with the margins beside them."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from hushtally.aggregator.model.fit import ShareFit
from hushtally.shared.pairs import Pair


def cross_table(cells: ShareFit, pairs: Sequence[Pair], margins: Sequence[ShareFit]) -> ShareFit:
    first, second = (pa.array(part, pa.string()) for part in zip(*pairs, strict=True))
    return replace(cells, first=first, second=second, margins=tuple(margins))
