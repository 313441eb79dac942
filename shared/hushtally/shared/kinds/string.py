"""Any text, counted later against a list of candidates."""

from hushtally.shared.bit_noise import RAPPOR_KEYS
from hushtally.shared.domain import Texts
from hushtally.shared.mechanisms import Mechanism, cms, hcms, rappor
from hushtally.shared.settings import Settings

KEYS = ("candidates", "candidates_column", "bits", "hashes", "cohorts", *RAPPOR_KEYS)

_BUILDERS = {"rappor": rappor.build, "cms": cms.build, "hcms": hcms.build}


def build(settings: Settings) -> Mechanism:
    return _BUILDERS[settings.choice("mechanism", _BUILDERS, "rappor")](settings, Texts())
