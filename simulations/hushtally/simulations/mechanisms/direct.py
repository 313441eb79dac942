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
        return self._respond(indices[held], self.mechanism.permanent_keep, rng)

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        sent = self._respond(responses, self.mechanism.fresh_keep, rng)
        return rows_of(sent, self.mechanism.width)

    def _respond(self, indices: Integers, keep: int, rng: Generator) -> Integers:
        kept = rng.random(len(indices)) < keep / CERTAIN
        return np.where(kept, indices, rng.integers(self.mechanism.domain.size, size=len(indices)))

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        domain = self.mechanism.domain

        def respond(totals: Integers, keep: int) -> Integers:
            kept = rng.binomial(totals, keep / CERTAIN)
            evenly = np.full(domain.size, 1 / domain.size)
            return kept + rng.multinomial(totals.sum() - kept.sum(), evenly)

        true = totals_by(listed_indices(domain, self.values), counts, domain.size)
        responses = respond(true, self.mechanism.permanent_keep)
        sent = respond(responses * periods, self.mechanism.fresh_keep)
        return sent.sum(keepdims=True), sent[None]

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        if_absent, slope = direct_rates(self.mechanism, periods).share_variance(devices * periods)
        return math.sqrt(if_absent + slope / self.mechanism.domain.size)

    def evidence(self, cohort: int, bits: int) -> float:
        first, second = (self.mechanism.domain.index[value] for value in self.values[:2])
        return (bits == first) - (bits == second)

    @classmethod
    def example_keys(cls, kind: str, count: int) -> Keys | None:
        return {"values": made_up_texts(count)} if kind == "category" else None


IMPLEMENTATION = DirectSimulator
