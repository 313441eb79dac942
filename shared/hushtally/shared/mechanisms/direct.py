"""Direct randomized response: a report is the index of a listed value.

Each of the two stages keeps its input with some probability, and otherwise draws any value of the
domain evenly. Derived in docs/explanation/proofs.md.
"""

from fractions import Fraction

from hushtally.shared.arithmetic import CERTAIN, exact, exp_below, probability_of, threshold_below
from hushtally.shared.domain import Listed
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.mechanisms import Mechanism


class Direct(Mechanism):
    name = "direct"

    domain: Listed
    permanent_keep: int
    fresh_keep: int

    def rate(self, held: int) -> Fraction:
        """The probability that a report names a value that is held (1) or not (0)."""
        kept = probability_of(self.permanent_keep) * probability_of(self.fresh_keep)
        return kept * held + (1 - kept) / self.domain.size

    def parameters(self) -> dict[str, object]:
        return {
            "bits": self.bits,
            "permanent_keep": self.permanent_keep,
            "fresh_keep": self.fresh_keep,
        }

    def is_plausible(self, bits: int) -> bool:
        return bits < self.domain.size


def build(guarantee: Guarantee, domain: Listed) -> Direct:
    def most_kept(epsilon: float) -> Fraction:
        gain = exp_below(exact(epsilon)) - 1
        return gain / (gain + domain.size)

    permanent = CERTAIN
    if guarantee.memoize:
        permanent = threshold_below(most_kept(guarantee.lifetime_epsilon))
    fresh = min(CERTAIN, threshold_below(most_kept(guarantee.epsilon) / probability_of(permanent)))
    return Direct(
        domain=domain,
        guarantee=guarantee,
        bits=(domain.size - 1).bit_length(),
        permanent_keep=permanent,
        fresh_keep=fresh,
    )
