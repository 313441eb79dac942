"""What a release may spend, and what it turns out to cost."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from typing import NamedTuple

from hushtally.aggregator.central.parameters import number
from hushtally.shared.arithmetic import exact
from hushtally.shared.errors import InputError

EPSILON_LIMITS = (1e-4, 1000.0)
RHO_LIMITS = (1e-9, 1e6)
DELTA_LIMITS = (1e-20, 0.5)
ADD_OR_REMOVE = "add or remove one person"
REPLACE = "replace one person"

_KEPT_DIGITS = 12


@dataclass(frozen=True)
class Privacy:
    """A privacy loss: `epsilon` with its `delta`, or zCDP's `rho`, or both if both hold."""

    epsilon: Fraction | None = None
    delta: Fraction = Fraction(0)
    rho: Fraction | None = None

    def stated(self) -> dict[str, Fraction]:
        """The terms to show: epsilon and delta where there are any, else rho."""
        if self.epsilon is None:
            return {"rho": self.rho or Fraction(0)}
        return {"epsilon": self.epsilon} | ({"delta": self.delta} if self.delta else {})

    def __str__(self) -> str:
        return ", ".join(f"{name} {float(value):.12g}" for name, value in self.stated().items())


class Charge(NamedTuple):
    """A release, as the ledger sees it. The description holds declared parameters only."""

    description: str
    cost: Privacy
    unprotected: str = ""
    person: str | None = None
    """The column that names people, if each row is not one."""


def declare(epsilon: float | None, delta: float | None, rho: float | None) -> Privacy:
    """Checks a caller's allowance, and takes it as the decimals that they wrote."""
    if rho is not None and epsilon is None and not delta:
        return Privacy(rho=exact(number("rho", rho, *RHO_LIMITS)))
    if epsilon is None or rho is not None:
        raise InputError("give one of: epsilon; epsilon and delta; or rho")
    return Privacy(
        epsilon=exact(number("epsilon", epsilon, *EPSILON_LIMITS)),
        delta=exact(number("delta", delta, *DELTA_LIMITS)) if delta else Fraction(0),
    )


def round_up(amount: Fraction) -> Fraction:
    """A short decimal that is no smaller, so that a ledger's sums stay short."""
    context = Context(prec=_KEPT_DIGITS, rounding=ROUND_CEILING)
    return Fraction(context.divide(amount.numerator, amount.denominator))
