"""Any text, of which the popular values are found without a list of candidates."""

from hushtally.shared.guarantee import read_guarantee
from hushtally.shared.mechanisms import Mechanism, prefixes
from hushtally.shared.settings import Settings
from hushtally.shared.short_texts import ShortTexts

KEYS = ("max_length",)

DEFAULT_LENGTH = 16
MIN_LENGTH = 4  # Any one character fits.
MAX_LENGTH = 128


def build(settings: Settings) -> Mechanism:
    settings.choice("mechanism", ("prefixes",), "prefixes")
    max_length = settings.integer("max_length", MIN_LENGTH, MAX_LENGTH, DEFAULT_LENGTH)
    return prefixes.build(read_guarantee(settings), ShortTexts(max_length=max_length))
