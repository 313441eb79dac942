"""Two values of one device, counted together."""

from hushtally.shared.domain import Domain, Listed, Texts
from hushtally.shared.kinds.boolean import Booleans
from hushtally.shared.kinds.category import build_listed, read_categories
from hushtally.shared.mechanisms import Mechanism, joint_hashed, joint_listed
from hushtally.shared.pairs import PARTS, Pairs
from hushtally.shared.settings import Settings

_HASHING_KEYS = ("bits", "hashes", "cohorts")
KEYS = (*PARTS, "candidates", "candidates_column", *_HASHING_KEYS)

# Frozen with the report format. Past it, a bit for each cell would make reports too long.
MAX_LISTED_CELLS = 4096


def build(settings: Settings) -> Mechanism:
    first, second = (_read_part(settings, name) for name in PARTS)
    domain = Pairs(parts=(first, second))
    if domain.size:
        settings.forbid(
            ["candidates", "candidates_column"], "is for string parts, and this metric has none."
        )
    if not domain.size or domain.size > MAX_LISTED_CELLS:
        return joint_hashed.build(settings, domain)
    settings.forbid(_HASHING_KEYS, "does not apply: these pairs are listed, not hashed.")
    cells = _PairLabels(labels=tuple(map(str, joint_listed.all_pairs(domain))))
    return joint_listed.build(domain, build_listed(settings, cells))


def _read_part(settings: Settings, name: str) -> Domain:
    if name not in settings:
        example = f'{name} = {{ kind = "category", values = ["a", "b"] }}'
        raise settings.error(name, f"is missing. Add, for example, {example}.")
    part = settings.table(name)
    part.allow_only(("kind", "values"))
    kind = part.choice("kind", ("category", "string", "boolean"))
    if kind == "category":
        return read_categories(part)
    part.forbid(["values"], 'needs kind = "category".')
    return Texts() if kind == "string" else Booleans()


class _PairLabels(Listed):
    """The labels of all pairs."""

    def _normalize(self, recorded: object) -> str:
        return str(recorded)
