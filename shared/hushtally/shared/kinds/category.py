"""One of a declared list of values."""

from hushtally.shared.arithmetic import exact, exp_below
from hushtally.shared.bit_noise import RAPPOR_KEYS, uses_rappor_keys
from hushtally.shared.domain import NONE, OTHER, Listed, normalize_text, text_of
from hushtally.shared.guarantee import read_guarantee
from hushtally.shared.mechanisms import Mechanism, direct, unary
from hushtally.shared.messages import shown
from hushtally.shared.settings import Settings

KEYS = ("values", *RAPPOR_KEYS)
MAX_CATEGORIES = 10_000


class Categories(Listed):
    def _normalize(self, recorded: object) -> str:
        text = text_of(recorded)
        return text if text in self.index else OTHER

    def holds(self, recorded: object) -> bool:
        return super().holds(recorded) and text_of(recorded) in self.index


def build(settings: Settings) -> Mechanism:
    return build_listed(settings, read_categories(settings))


def read_categories(settings: Settings) -> Categories:
    values = [normalize_text(value) for value in settings.texts("values")]
    if not 0 < len(values) <= MAX_CATEGORIES:
        raise settings.error("values", f"must list 1 to {MAX_CATEGORIES:,} values.")
    seen: set[str] = set()
    for value in values:
        if value in seen:
            raise settings.error("values", f"lists {shown(value)} twice.")
        seen.add(value)
    return Categories(
        labels=(*(value for value in values if value not in (OTHER, NONE)), OTHER, NONE)
    )


def build_listed(settings: Settings, domain: Listed) -> Mechanism:
    """The mechanism that the metric names, or else the one with less variance."""
    use_unary = uses_rappor_keys(settings) or not _direct_is_better(
        domain.size, read_guarantee(settings).epsilon
    )
    name = settings.choice("mechanism", ("direct", "unary"), "unary" if use_unary else "direct")
    if name == "unary":
        return unary.build(settings, domain)
    settings.forbid(RAPPOR_KEYS, 'needs mechanism = "unary".')
    return direct.build(read_guarantee(settings), domain)


def _direct_is_better(size: int, epsilon: float) -> bool:
    """Compares the variances summed over the domain, which no distribution of values changes."""
    ratio = exp_below(exact(epsilon))
    direct_variance = size * (ratio + size - 2) + (size - 2) * (ratio - 1)
    unary_variance = 4 * size * ratio + (ratio - 1) ** 2
    return direct_variance <= unary_variance
