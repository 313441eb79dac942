"""Listed pairs for many devices: the simulator of a category, over the pairs' labels."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.joint_listed import JointListed
from hushtally.shared.metric import Metric
from hushtally.shared.pairs import PARTS
from hushtally.simulations.mechanisms import (
    CountModel,
    Keys,
    Responses,
    Simulator,
    made_up_texts,
    simulator_for,
)
from hushtally.simulations.mechanisms.common.pairs import example_pairs, side_of
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class JointListedSimulator(Simulator[JointListed]):
    def __init__(self, metric: Metric, values: Sequence[Value]) -> None:
        super().__init__(metric, values)
        as_category = replace(metric, mechanism=self.mechanism.table)
        self._table = simulator_for(as_category, [str(value) for value in values])

    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses:
        return self._table.permanent(held, cohorts, rng)

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        return self._table.fresh(responses, cohorts, rng)

    def encode(self, held: Integers, cohorts: Integers, rng: Generator) -> ByteRows:
        return self._table.encode(held, cohorts, rng)

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        return self._table.draw_sums(counts, periods, rng)

    def count_model(self, periods: int) -> CountModel | None:
        return self._table.count_model(periods)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        return self._table.std_error(shares, devices, periods)

    def device_variance(self, shares: TrueShares) -> float:
        """Every cell of the table is a row, also those that are not among the shares."""
        return super().device_variance(shares) * shares.count / self.mechanism.table.domain.size

    def evidence(self, cohort: int, bits: int) -> float:
        return self._table.evidence(cohort, bits)

    @classmethod
    def example_keys(cls, kind: str, count: int) -> Keys | None:
        part = {"kind": "category", "values": made_up_texts(side_of(count))}
        return dict.fromkeys(PARTS, part) if kind == "joint" else None

    @classmethod
    def examples(cls, mechanism: JointListed, count: int) -> list[Value]:
        return example_pairs(mechanism.domain, count)


IMPLEMENTATION = JointListedSimulator
