"""Direct randomized response for many devices."""

import math

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms.common.numbered import rows_of
from hushtally.aggregator.mechanisms.common.rates import direct_rates
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.mechanisms.direct import Direct
from hushtally.simulations.mechanisms import (
    CountModel,
    Keys,
    Responses,
    Simulator,
    listed_indices,
    made_up_texts,
    totals_by,
)
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class DirectSimulator(Simulator[Direct]):
    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses:
        indices = listed_indices(self.mechanism.domain, self.values)
        return respond(
            indices[held], self.mechanism.permanent_keep, self.mechanism.domain.size, rng
        )

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        sent = respond(responses, self.mechanism.fresh_keep, self.mechanism.domain.size, rng)
        return rows_of(sent, self.mechanism.width)

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        domain = self.mechanism.domain

        true = totals_by(listed_indices(domain, self.values), counts, domain.size)
        responses = respond_in_total(true, self.mechanism.permanent_keep, rng)
        sent = respond_in_total(responses * periods, self.mechanism.fresh_keep, rng)
        return sent.sum(keepdims=True), sent[None]

    def count_model(self, periods: int) -> CountModel:
        return CountModel(direct_rates(self.mechanism, periods))

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        if_absent, slope = direct_rates(self.mechanism, periods).share_variance(devices * periods)
        return math.sqrt(if_absent + slope / self.mechanism.domain.size)

    def evidence(self, cohort: int, bits: int) -> float:
        first, second = (self.mechanism.domain.index[value] for value in self.values[:2])
        return (bits == first) - (bits == second)

    @classmethod
    def example_keys(cls, kind: str, count: int) -> Keys | None:
        return {"values": made_up_texts(count)} if kind == "category" else None


def respond(indices: Integers, keep: int, size: int, rng: Generator) -> Integers:
    kept = rng.random(len(indices)) < keep / CERTAIN
    return np.where(kept, indices, rng.integers(size, size=len(indices)))


def respond_in_total(totals: Integers, keep: int, rng: Generator) -> Integers:
    """The last axis has a count for each value."""
    kept, size = rng.binomial(totals, keep / CERTAIN), totals.shape[-1]
    return kept + rng.multinomial((totals - kept).sum(axis=-1), np.full(size, 1 / size))


IMPLEMENTATION = DirectSimulator
