"""Repeated releases with one kind of noise, of which a plan has one or more."""

from dataclasses import KW_ONLY, dataclass

from hushtally.aggregator.central.accounting.privacy_loss import MECHANISMS, PrivacyLoss
from hushtally.aggregator.central.parameters import number, one_of, whole

MULTIPLIER_LIMITS = (1e-3, 1e9)
MIN_SAMPLING_RATE = 1e-9
MAX_STEPS = 10**9


@dataclass(frozen=True)
class Steps:
    """Releases with one kind of noise, each on a fresh Poisson sample of the people.

    Args:
        mechanism: "gaussian", "laplace", "discrete-gaussian" or "discrete-laplace".
        noise_multiplier: Sigma, or the Laplace scale, over the sensitivity: 1 / epsilon for Laplace
            noise.
        count: How many releases.
        sampling_rate: Each person's probability of being in each step.
    """

    mechanism: str
    noise_multiplier: float
    _: KW_ONLY
    count: int = 1
    sampling_rate: float = 1.0

    def __post_init__(self) -> None:
        one_of("the mechanism", self.mechanism, MECHANISMS)
        number("the noise multiplier", self.noise_multiplier, *MULTIPLIER_LIMITS)
        whole("the number of steps", self.count, 1, MAX_STEPS)
        number("the sampling rate", self.sampling_rate, MIN_SAMPLING_RATE, 1)


def mechanism_of(steps: Steps) -> PrivacyLoss:
    return MECHANISMS[steps.mechanism](steps.noise_multiplier)
