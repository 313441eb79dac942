"""Pairs that are too many to list, sent by RAPPOR.

One cohort in eight sends the first part alone, and one the second. Margins then count every
device, also those whose other part is not among the candidates.
"""

from hushtally.shared.domain import Value
from hushtally.shared.mechanisms import rappor
from hushtally.shared.pairs import PARTS, Pairs, pair_of
from hushtally.shared.settings import Settings

COHORT_CYCLE = 8
WHOLE_PAIR = len(PARTS)


class JointHashed(rappor.Rappor):
    name = "joint_hashed"

    domain: Pairs

    def true_bits(self, value: Value, cohort: int) -> int:
        return super().true_bits(views_of(value)[view_in(cohort)], cohort)


def views_of(value: Value) -> tuple[str, str, str]:
    """The texts that a cohort may send: either part, or the pair's label."""
    pair = pair_of(value)
    return pair.first, pair.second, str(pair)


def view_in(cohort: int) -> int:
    """Which of `views_of` a cohort sends."""
    return min(cohort % COHORT_CYCLE, WHOLE_PAIR)


def build(settings: Settings, domain: Pairs) -> JointHashed:
    settings.choice("mechanism", (JointHashed.name,), JointHashed.name)
    plain = rappor.build(settings, domain)
    if plain.cohorts % COHORT_CYCLE:
        raise settings.wrong("cohorts", f"a multiple of {COHORT_CYCLE}")
    return JointHashed(**vars(plain))
