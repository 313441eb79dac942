"""From a plan to its epsilon, and from a target epsilon to the noise."""

import math
from collections.abc import Callable, Sequence

from hushtally.aggregator.central.accounting.classic import advanced_epsilon, basic_epsilon
from hushtally.aggregator.central.accounting.renyi import renyi_epsilon
from hushtally.aggregator.central.accounting.steps import MULTIPLIER_LIMITS, Steps
from hushtally.aggregator.central.accounting.tight import tight_epsilon
from hushtally.aggregator.central.parameters import number, one_of
from hushtally.aggregator.central.privacy import DELTA_LIMITS, EPSILON_LIMITS
from hushtally.aggregator.central.search import least_safe
from hushtally.shared.errors import InputError

METHODS: dict[str, Callable[[Sequence[Steps], float], float]] = {
    "basic": basic_epsilon,
    "advanced": advanced_epsilon,
    "renyi": renyi_epsilon,
    "tight": tight_epsilon,
}
_NOISE_TOLERANCE = 2e-5


class UnattainableTargetError(InputError):
    """No noise is enough for the target, as far as the method can show."""


def account(*plan: Steps, delta: float, method: str = "tight") -> float:
    """An upper bound on the epsilon of all these steps together, for adding or removing a person.

    The noise and the number of steps must be fixed before any answer is seen. Where they are not,
    use a `Ledger`.

    Args:
        plan: `Steps`, or several of them.
        delta: Of the whole plan.
        method: "basic", "advanced", "renyi" or "tight".
    """
    if not plan:
        raise InputError("the plan has no steps")
    compose = METHODS[one_of("the method", method, METHODS)]
    return compose(plan, number("delta", delta, *DELTA_LIMITS))


def noise_for(
    mechanism: str,
    *,
    epsilon: float,
    delta: float,
    count: int = 1,
    sampling_rate: float = 1.0,
    method: str = "tight",
) -> Steps:
    """The `Steps` with the least noise that `account` finds within `epsilon` and `delta`.

    `mechanism`, `count` and `sampling_rate` are as for `Steps`, and `method` as for `account`.
    """
    number("epsilon", epsilon, *EPSILON_LIMITS)

    def steps_with(multiplier: float) -> Steps:
        return Steps(mechanism, multiplier, count=count, sampling_rate=sampling_rate)

    def search(method: str, start: float) -> float:
        return least_safe(
            lambda multiplier: (
                account(steps_with(multiplier), delta=delta, method=method) - epsilon
            ),
            start,
            MULTIPLIER_LIMITS,
            _NOISE_TOLERANCE,
        )

    # The tight method is the slow one, so it starts from the result of a quick one.
    multiplier = search(method, search("renyi", 1.0) if method == "tight" else 1.0)
    if math.isinf(multiplier):
        raise UnattainableTargetError(
            f"no amount of noise reaches epsilon {epsilon:g} by the {method} method"
        )
    return steps_with(multiplier)
