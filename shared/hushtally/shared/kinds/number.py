"""A number in a range, for its mean and total."""

from hushtally.shared.guarantee import read_guarantee
from hushtally.shared.mechanisms import Mechanism, dither, laplace
from hushtally.shared.metric import DEFAULT_MAX_VALUES, LARGEST_MAX_VALUES
from hushtally.shared.numeric_domains import Numbers, read_range
from hushtally.shared.settings import Settings

KEYS = ("low", "high")


def build(settings: Settings) -> Mechanism:
    low, high = read_range(settings)
    name = settings.choice("mechanism", ("dither", "laplace"), "dither")
    guarantee = read_guarantee(settings)
    builder = dither.build if name == "dither" else laplace.build
    most_steps = _read_most_steps(settings) if guarantee.memoize else LARGEST_MAX_VALUES
    return builder(guarantee, Numbers(low=low, high=high), most_steps)


def _read_most_steps(settings: Settings) -> int:
    """The grid must fit `max_values`, or a number that drifts would fall back to None."""
    spare = Numbers.RESPONSES_BEYOND_STEPS
    return settings.integer("max_values", spare + 1, LARGEST_MAX_VALUES, DEFAULT_MAX_VALUES) - spare
