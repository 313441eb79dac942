"""A pair of listed values, sent as one cell of their cross-table by a category's mechanism."""

from itertools import product, starmap

from hushtally.shared.domain import Listed
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.mechanisms.direct import Direct
from hushtally.shared.mechanisms.unary import Unary
from hushtally.shared.pairs import Pair, Pairs


class JointListed(Mechanism):
    name = "joint_listed"

    domain: Pairs
    table: Direct | Unary
    """Its values are the labels of `all_pairs`."""

    def parameters(self) -> dict[str, object]:
        return {"encoding": self.table.name, **self.table.parameters()}

    def is_plausible(self, bits: int) -> bool:
        return self.table.is_plausible(bits)


def part_labels(domain: Pairs) -> list[tuple[str, ...]]:
    return [part.labels for part in domain.parts if isinstance(part, Listed)]


def all_pairs(domain: Pairs) -> list[Pair]:
    """Row by row, so that NONE is the last."""
    return list(starmap(Pair, product(*part_labels(domain))))


def build(domain: Pairs, table: Mechanism) -> JointListed:
    assert isinstance(table, Direct | Unary)
    return JointListed(domain=domain, guarantee=table.guarantee, bits=table.bits, table=table)
