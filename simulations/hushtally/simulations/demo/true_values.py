"""What the made-up devices truly hold.

One extension gains users steadily. The newest release slows start-up, promotes one home page, and
crashes on mobile.
"""

from collections.abc import Callable, Sequence
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats

_TOPICS = "search news mail video maps shop wiki sport music games bank jobs food travel photos"
_PLACES = "www my daily world city open global home top best go get live pro net hub now all one io"
_COMMANDS = "history bookmarks settings print translate zoom find reader поиск búsqueda mute share"

_EXTENSIONS = {
    "adblock": 0.45,
    "passwords": 0.33,
    "translate": 0.15,
    "dark-mode": 0.27,
    "coupons": 0.08,
    "vpn": 0.06,
    "notes": 0.03,
    "assistant": 0.04,
}

EXTENSIONS = list(_EXTENSIONS)
HOSTS = [f"{place}.{topic}.example" for place in _PLACES.split() for topic in _TOPICS.split()]


class Conditions(NamedTuple):
    mobile: bool
    periods_ago: int

    @property
    def released(self) -> bool:
        return self.periods_ago == 0


WeightedValues = tuple[Sequence[object], Floats]
"""What apps record, and a weight for each."""


def _long_tail(count: int) -> Floats:
    return np.arange(1.0, count + 1) ** -1.1


def _homepage(now: Conditions) -> WeightedValues:
    in_use = HOSTS[: len(HOSTS) // 3]
    weights = _long_tail(len(in_use))
    weights[in_use.index("www.mail.example")] *= 0.5 if now.mobile else 1.2
    weights[in_use.index("www.video.example")] *= 2.5 if now.released else 1
    return in_use, weights


def _extensions(now: Conditions) -> WeightedValues:
    usual = _EXTENSIONS | {"dark-mode": _EXTENSIONS["dark-mode"] * 0.88**now.periods_ago}
    rates = np.array(list(usual.values())) * (0.7 if now.mobile else 1.4)
    installed = list(product([False, True], repeat=len(rates)))
    weights = np.where(installed, rates, 1 - rates).prod(axis=1)
    return [list(compress(_EXTENSIONS, each)) for each in installed], weights


def _searches(now: Conditions) -> WeightedValues:
    """The week's total of `record("searches", 1)`."""
    totals = np.arange(101)
    return totals.tolist(), np.exp(-totals / (14 if now.mobile else 25))


def _crashed(now: Conditions) -> WeightedValues:
    rate = 0.16 if now.mobile and now.released else 0.04
    return [True, False], np.array([rate, 1 - rate])


def _startup_ms(now: Conditions) -> WeightedValues:
    median = (620 if now.mobile else 380) * (1.2 if now.released else 1)
    times = np.geomspace(50, 6400, 2000)
    return times.tolist(), np.exp(-0.5 * (np.log(times / median) / 0.6) ** 2)


def _open_tabs(now: Conditions) -> WeightedValues:
    tabs = np.arange(1, 51)
    return tabs.tolist(), np.exp(-tabs / (5 if now.mobile else 11))


def _theme_by_layout(_: Conditions) -> WeightedValues:
    pairs = list(product(["light", "dark", "system"], ["top", "side", "hidden"]))
    return pairs, np.array([31, 3, 1, 14, 13, 5, 26, 6, 1.0])


def _first_command(_: Conditions) -> WeightedValues:
    words = _COMMANDS.split()
    return words, _long_tail(len(words))


TRUE_VALUES: dict[str, Callable[[Conditions], WeightedValues]] = {
    "homepage": _homepage,
    "extensions": _extensions,
    "searches": _searches,
    "crashed": _crashed,
    "startup_ms": _startup_ms,
    "open_tabs": _open_tabs,
    "theme_by_layout": _theme_by_layout,
    "first_command": _first_command,
}
