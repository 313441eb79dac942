"""Several items at once, such as the plugins that are installed."""

from hushtally.shared.domain import Texts
from hushtally.shared.guarantee import read_guarantee
from hushtally.shared.item_sets import ItemSets
from hushtally.shared.kinds.category import read_categories
from hushtally.shared.mechanisms import MAX_COHORTS, MAX_TALLY_CELLS, Mechanism, subset
from hushtally.shared.settings import Settings

_HASHING_KEYS = ("candidates", "candidates_column", "bits", "cohorts")
KEYS = ("values", "max_items", *_HASHING_KEYS)

# Frozen with the report format: devices in the field derive their parameters from them.
DEFAULT_MAX_ITEMS = 8
DEFAULT_BITS = 1024
DEFAULT_COHORTS = 256

LARGEST_MAX_ITEMS = 128
MAX_BITS = 16_384
_BITS_PER_ITEM = 8


def build(settings: Settings) -> Mechanism:
    settings.choice("mechanism", ("subset",), "subset")
    guarantee = read_guarantee(settings.with_default("memoize", False))
    max_items = settings.integer("max_items", 1, LARGEST_MAX_ITEMS, DEFAULT_MAX_ITEMS)
    if "values" in settings:
        settings.forbid(_HASHING_KEYS, "cannot go with values: listed items are not hashed.")
        listed = read_categories(settings)
        # No set has more than the listed values and (other).
        max_items = min(max_items, listed.size - 1)
        return subset.build(guarantee, ItemSets(item=listed), max_items, listed.size, cohorts=1)
    bits = settings.integer("bits", _BITS_PER_ITEM * max_items, MAX_BITS, DEFAULT_BITS)
    most_cohorts = min(MAX_COHORTS, MAX_TALLY_CELLS // (bits + max_items + subset.SIZE_CLASSES))
    cohorts = settings.integer("cohorts", 1, most_cohorts, DEFAULT_COHORTS)
    return subset.build(guarantee, ItemSets(item=Texts()), max_items, bits, cohorts)
