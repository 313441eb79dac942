"""True or false: a category of three, with None."""

from hushtally.shared.bit_noise import RAPPOR_KEYS
from hushtally.shared.domain import NONE, Listed, text_of
from hushtally.shared.kinds.category import build_listed
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.settings import Settings

KEYS = RAPPOR_KEYS
FALSE, TRUE = "false", "true"

_WORDS = {"false": FALSE, "no": FALSE, "0": FALSE, "true": TRUE, "yes": TRUE, "1": TRUE}


class Booleans(Listed):
    labels: tuple[str, ...] = (FALSE, TRUE, NONE)

    def _normalize(self, recorded: object) -> str:
        if recorded in (False, True):
            return TRUE if recorded else FALSE
        return _WORDS.get(text_of(recorded).lower(), NONE)


def build(settings: Settings) -> Mechanism:
    return build_listed(settings, Booleans())
