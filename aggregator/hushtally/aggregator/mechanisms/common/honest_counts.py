"""Checks of a tally against what honest devices must send, whatever values they hold.

docs/explanation/results.md derives them.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.inference.tails import Trials, binomial_exponents, log_tail
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.result_warnings import WarningCode
from hushtally.shared.arithmetic import probability_of
from hushtally.shared.bit_noise import BitNoise
from hushtally.shared.mechanisms.direct import Direct

# The probability that a value's own hashes collide more often than the checks allow for.
_LOG_RARE_COLLISIONS = math.log(1e-7)


class CheckOutcome(NamedTuple):
    code: WarningCode
    log_p: float
    """Bounds the log probability that honest reports are this far off, in any cell or direction."""
    evidence: str
    """What to say if it fails."""


class TwoStages(NamedTuple):
    """Each stage's probability of a 1 from a 0, and of a 1 from a 1."""

    permanent: tuple[float, float]
    fresh: tuple[float, float]

    @classmethod
    def of_bits(cls, noise: BitNoise) -> "TwoStages":
        return cls(*((float(s.after(Fraction(0))), float(s.after(Fraction(1)))) for s in noise))

    @classmethod
    def of_direct(cls, mechanism: Direct) -> "TwoStages":
        keeps = (float(probability_of(k)) for k in (mechanism.permanent_keep, mechanism.fresh_keep))
        size = mechanism.domain.size
        return cls(*(((1 - keep) / size, (1 - keep) / size + keep) for keep in keeps))

    def trials(self, count: float, *, held: bool) -> Trials:
        return Trials(count, self.permanent[held], self.fresh)


def noise_periods(tally: Tally) -> int:
    """How many reports may share one draw of permanent noise."""
    return max(len(tally.period_reports), 1) if tally.metric.memoize else 1


def cohort_periods(tally: Tally) -> int:
    """How many reports may share one draw of a cohort."""
    return 1 if tally.metric.crowd else max(len(tally.period_reports), 1)


def even_cohorts(sizes: Integers, periods: int) -> CheckOutcome:
    largest, rate = int(sizes.argmax()), 1 / len(sizes)
    trials = Trials(float(sizes.sum()), rate)
    return CheckOutcome(
        WarningCode.SUSPECT_COHORTS,
        log_tail(float(sizes[largest]), [trials], periods, above=True) - math.log(rate),
        f"cohorts are uneven: cohort {largest} has {sizes[largest]:,} reports, where about "
        f"{trials.expected:,.0f} are expected, as when one report is sent many times",
    )


def total_bits(
    sizes: Integers, ones: Integers, stages: TwoStages, held: tuple[float, float], periods: int
) -> Iterator[CheckOutcome]:
    """Tests the number of set bits. Before noise, the average report sets held[0] to held[1]."""
    reports, total, bits = float(sizes.sum()), float(ones.sum()), ones.shape[1]
    for above, count in enumerate(held):
        trials = [
            stages.trials(reports * count, held=True),
            stages.trials(reports * (bits - count), held=False),
        ]
        yield CheckOutcome(
            WarningCode.SUSPECT_BITS,
            log_tail(total, trials, periods, above=bool(above)),
            f"too {'many' if above else 'few'} bits are set: {total / reports:,.3f} a report, "
            f"where honest noise gives {sum(each.expected for each in trials) / reports:,.3f}",
        )


def held_bits(hashes: int, bits: int, cohorts: int) -> tuple[float, float]:
    """The least and most bits that a value's Bloom filters set, on average over the cohorts."""
    pairs = cohorts * math.comb(hashes, 2)
    if not pairs:
        return hashes, hashes
    collisions = np.arange(pairs + 1.0)
    is_possible = binomial_exponents(collisions, pairs, 1 / bits) < -_LOG_RARE_COLLISIONS
    return max(hashes - float(collisions[is_possible].max()) / cohorts, 1), hashes


def counts_in_range(
    sizes: Integers, ones: Integers, stages: TwoStages, periods: int, tables: int = 1
) -> Iterator[CheckOutcome]:
    """Tests that no count is below what noise alone gives, or above what a share of 100% would.

    `tables` is how many such tables the tally is checked as.
    """
    for above, extremes in enumerate((ones.min(axis=1), ones.max(axis=1))):
        rate = stages.trials(1, held=bool(above)).expected
        exponents = binomial_exponents(extremes.astype(float), sizes.astype(float), rate)
        cohort = int(exponents.argmax() if above else exponents.argmin())
        count, trials = int(extremes[cohort]), stages.trials(float(sizes[cohort]), held=bool(above))
        yield CheckOutcome(
            WarningCode.SUSPECT_RANGE,
            log_tail(count, [trials], periods, above=bool(above)) + math.log(ones.size * tables),
            f"a share is far {'above 100%' if above else 'below 0'}: a count is {count:,}, where "
            f"honest reports give {'at most' if above else 'at least'} about "
            f"{trials.expected:,.0f}",
        )


def averages_in_range(averages: Ratios, skew: float = 0.0) -> CheckOutcome:
    """Tests that the share with a value is from 0 to 1, and that each mean is in its range.

    Each error's tail at z standard errors must be under exp(-z^2 / (2 + 2 * skew * z)).
    """
    presence, error = averages.denominator, math.sqrt(averages.denominator_variance)
    scores: list[Floats] = [np.array([-presence, presence - 1]) / error]
    for side in (-1, 1):
        errors = np.sqrt(averages.variance_at(side))
        scores.append((side * averages.numerators - presence) / errors)
    every = np.concatenate(scores)
    z = max(float(every.max()), 0.0)
    what = "the share with a value" if every.argmax() < len(scores[0]) else "a mean"
    return CheckOutcome(
        WarningCode.SUSPECT_RANGE,
        math.log(len(every)) - z**2 / (2 + 2 * skew * z),
        f"{what} is {z:,.0f} standard errors outside its range",
    )


def never_sent(*, happened: bool, evidence: str) -> CheckOutcome:
    return CheckOutcome(WarningCode.SUSPECT_BITS, -math.inf if happened else 0.0, evidence)
