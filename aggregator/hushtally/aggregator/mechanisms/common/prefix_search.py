"""A beam search for popular values, one byte at a time. Explained in docs/explanation/methods.md.

Its odds only steer the search. Other devices' reports decide what is shown, so a poor guess here
can lose a value, but cannot invent one.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.special import expit, log_expit

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.mechanisms.common.prefix_reach import FAINT_SCORE, search_floor
from hushtally.aggregator.mechanisms.common.prefix_sketches import PrefixSketches
from hushtally.aggregator.model.tally import Tally, repeats
from hushtally.shared.mechanisms.prefixes import BYTE_VALUES, Prefixes
from hushtally.shared.short_texts import PADDING, RESERVED_SPELLINGS

# One for each sweep. The narrow ones take out popular values, and learn which bytes are common.
_BEAM_WIDTHS = (16, 64, 512)
# The most values that a level's cells can tell apart, and the width of a last, slow sweep.
_MOST_VALUES = 4096
_LEAST_LOG_ODDS = -1.0
# So much of the prior is spread over all bytes, for the sake of a script that few devices use.
_EVEN_PRIOR = 0.2
_EVENLY = np.full(BYTE_VALUES, 1 / BYTE_VALUES)


def _byte_mask(*groups: Sequence[int]) -> Floats:
    mask = np.zeros(BYTE_VALUES)
    mask[[byte for group in groups for byte in group]] = 1
    return mask


_CHARACTER_STARTS = (range(0x80), range(0xC2, 0xF5))
_FIRST_BYTES = _byte_mask(*_CHARACTER_STARTS, *RESERVED_SPELLINGS.values())
_AFTER_CHARACTER = _byte_mask(*_CHARACTER_STARTS, PADDING)
_WITHIN_CHARACTER = _byte_mask(range(0x80, 0xC0))
_AFTER_PADDING = _byte_mask(PADDING)


def shortlist(mechanism: Prefixes, tally: Tally, progress: Callable[[], object]) -> list[str]:
    """Values that may be popular, likeliest first. It reads the search cohorts only."""
    sketches = PrefixSketches(mechanism, tally)
    bytes_seen = _EVENLY
    long_findable = 1 / search_floor(mechanism, tally.reports, repeats(tally))
    # Every level counts the shortest values. Past this many, few reports suggest only noise.
    findable = min(math.ceil(long_findable * mechanism.domain.max_length), _MOST_VALUES)
    for width in (*_BEAM_WIDTHS, _MOST_VALUES):
        sketches.refit()
        sweep = _Sweep(sketches, width, bytes_seen)
        for _ in range(mechanism.domain.max_length):
            sweep.descend()
            progress()
        bytes_seen = sweep.bytes_seen
        needs_room = sweep.crowded and long_findable > width
        if width >= findable or (width == _BEAM_WIDTHS[-1] and not needs_room):
            break
    values = map(mechanism.domain.value_spelled, sweep.spellings())
    return [value for value in values if value is not None][:findable]


class _Sweep:
    """One pass from the shortest prefixes to the longest."""

    def __init__(self, sketches: PrefixSketches, width: int, bytes_seen: Floats) -> None:
        self._sketches = sketches
        self._width = width
        self._byte_prior = _EVEN_PRIOR * _EVENLY + (1 - _EVEN_PRIOR) * bytes_seen / bytes_seen.sum()
        self.bytes_seen = _EVENLY.copy()
        self.crowded = False
        """Whether a likely prefix was dropped for want of room."""
        # The log odds of the prefixes that go on, and of those that are whole values.
        self._beam = {b"": np.inf}
        self._ended: dict[bytes, float] = {}

    def descend(self) -> None:
        heads = list(self._beam)
        weights = self._byte_prior * np.array([_next_bytes(head) for head in heads])
        with np.errstate(divide="ignore"):
            prior = np.log(weights / weights.sum(axis=1, keepdims=True))
        prior += log_expit(np.array(list(self._beam.values())))[:, None]
        self._ended.update(self._likeliest(heads, prior, ends=True))
        self._beam = dict(self._likeliest(heads, prior, ends=False))

    def _likeliest(
        self, heads: Sequence[bytes], prior: Floats, *, ends: bool
    ) -> Iterator[tuple[bytes, float]]:
        log_odds = (prior + _log_likelihood_ratio(self._sketches.extend(heads, ends=ends))).ravel()
        kept = min(self._width, int(np.count_nonzero(log_odds > -np.inf)))
        self.crowded |= int(np.count_nonzero(log_odds > 0)) > kept
        best = np.argpartition(log_odds, -kept)[-kept:]
        indices, last_bytes = np.divmod(best, BYTE_VALUES)
        np.add.at(self.bytes_seen, last_bytes, expit(log_odds[best]))
        spellings = (heads[i] + bytes([byte]) for i, byte in zip(indices, last_bytes, strict=True))
        return zip(spellings, log_odds[best].tolist(), strict=True)

    def spellings(self) -> list[bytes]:
        """After the last level, what still goes on has been cut off."""
        found = self._ended | {head + PADDING: odds for head, odds in self._beam.items()}
        likely = [spelling for spelling, odds in found.items() if odds > _LEAST_LOG_ODDS]
        return sorted(likely, key=found.__getitem__, reverse=True)


def _log_likelihood_ratio(scores: Floats) -> Floats:
    """The evidence for the likeliest share that is worth following, against a share of zero."""
    assumed = np.maximum(scores, FAINT_SCORE)
    return assumed * (scores - assumed / 2)


def _next_bytes(head: bytes) -> Floats:
    """A mask of the bytes that UTF-8 allows next."""
    if not head:
        return _FIRST_BYTES
    if head.endswith(PADDING):
        return _AFTER_PADDING
    whole = head.decode(errors="ignore").encode() == head
    return _AFTER_CHARACTER if whole else _WITHIN_CHARACTER
