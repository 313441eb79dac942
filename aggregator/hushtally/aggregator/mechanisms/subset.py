"""The share of devices that hold each item of a set. Derived in docs/explanation/methods.md.

Every device holds `max_items` bits, so shares over `max_items` add up to 1 at the most. At that
scale the estimators for single values apply.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.detection import poisson_step_of
from hushtally.aggregator.inference.shares import Shares, widened
from hushtally.aggregator.inference.shrinkage import shrink, warn_if_coarse
from hushtally.aggregator.inference.tails import Trials, log_tail
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.bit_counting import add_bit_counts
from hushtally.aggregator.mechanisms.common.candidate_check import mismatch_warnings
from hushtally.aggregator.mechanisms.common.honest_counts import (
    CheckOutcome,
    TwoStages,
    counts_in_range,
    never_sent,
    noise_periods,
)
from hushtally.aggregator.mechanisms.common.influence import listed_shift, share_shift
from hushtally.aggregator.mechanisms.common.rates import Rates, two_stage_rates
from hushtally.aggregator.mechanisms.common.set_sizes import cut_share, cut_warnings
from hushtally.aggregator.mechanisms.common.sketch import sketch_shares
from hushtally.aggregator.model.fit import Quantity, ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.arithmetic import probability_of
from hushtally.shared.domain import NONE, OTHER, Listed
from hushtally.shared.mechanisms.subset import SIZE_THRESHOLD, Subset

_Z_SCORE = 3


def fresh_rates(mechanism: Subset) -> tuple[Fraction, Fraction]:
    """The probability that a bit is sent if the permanent subset lacks it, and if it has it."""
    keep = probability_of(mechanism.fresh_keep)
    drawn = (1 - keep) * mechanism.subset_size / mechanism.universe
    return drawn, drawn + keep


def subset_rates(mechanism: Subset, repeats: float = 1) -> Rates:
    return two_stage_rates(mechanism.permanent_rates(), fresh_rates(mechanism), repeats)


class SubsetEstimator(Estimator[Subset]):
    @property
    def needs_candidates(self) -> bool:
        return self.mechanism.is_hashed

    @property
    def columns(self) -> int:
        return self.mechanism.bits

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> Integers | None:
        return add_bit_counts(sums, cohorts, rows)

    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        mechanism, size = self.mechanism, size_of(tally)
        sizes = tally.sums[:, mechanism.universe :]
        reports = np.maximum(tally.cohort_reports - sizes.sum(axis=1), 0)
        listed, rates = mechanism.domain.item, subset_rates(mechanism, repeats(tally))
        labels = listed.labels if isinstance(listed, Listed) else (*options.candidates, NONE)
        if not reports.any():  # The few that there are all give sizes, so any share is possible.
            shares = shrink(np.zeros(len(labels)), 1.0, 0, complete=False, alpha=options.alpha)
        elif mechanism.is_hashed:
            shares = self._hashed(labels, tally, reports, rates, options)
        else:
            shares = self._listed(labels, tally.sums[0], int(reports[0]), rates, options)

        # Which devices gave their size, and which items a cut left, are part of the noise.
        spread = shares.share * (1 - shares.share)
        cut = cut_share(mechanism, sizes.sum(axis=0))
        variance = spread * (size.reports / max(reports.sum(), 1) - 1) + np.minimum(spread, cut / 4)
        shares = _with_error(shares, variance / size.effective_size)
        warnings = (
            *(each for each in shares.warnings if each.code is not WarningCode.FEW_REPORTS),
            *warn_if_coarse(shares.detection_floor),
            *cut_warnings(mechanism, sizes.sum(axis=0), repeats(tally)),
        )
        shares = replace(shares, unexplained=0.0, unexplained_error=0.0, warnings=warnings)
        fit = ShareFit.of(
            labels, shares, size, quantity=Quantity.PREVALENCE, max_items=mechanism.max_items
        )
        used = float(reports.sum() / tally.reports)
        return replace(fit, dishonest_shift=self._dishonest_shift(fit.unbiased, rates, used))

    def _dishonest_shift(self, unbiased: Floats, rates: Rates, used: float) -> float:
        if not self.mechanism.is_hashed:
            return listed_shift(unbiased, rates, used)
        # A report's own bit counts against the mean of its other item bits, scaled as in _hashed.
        bits, most = self.mechanism.item_bits, self.mechanism.max_items
        gap = rates.gap * (bits - 1 - (most - 1) / 2) / (bits - 1)
        return share_shift(unbiased, -self.mechanism.subset_size / (bits - 1) / gap, 1 / gap, used)

    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        mechanism, periods = self.mechanism, noise_periods(tally)
        ones, sizes = np.split(tally.sums, [mechanism.universe], axis=1)
        reports = tally.cohort_reports - sizes.sum(axis=1)
        is_valid = np.array_equal(ones.sum(axis=1), reports * mechanism.subset_size)
        yield never_sent(
            happened=not is_valid,
            evidence=f"some set neither exactly {mechanism.subset_size} bit(s) nor one size bit",
        )
        if not is_valid:
            return
        stages = (mechanism.permanent_rates(), fresh_rates(mechanism))
        rates = TwoStages(*((float(unheld), float(held)) for unheld, held in stages))
        yield from counts_in_range(reports, ones, rates, periods)
        count = int(sizes.sum())
        trials = Trials(tally.reports, float(probability_of(SIZE_THRESHOLD)))
        above = count > trials.expected
        yield CheckOutcome(
            WarningCode.SUSPECT_BITS,
            log_tail(count, [trials], periods, above=above) + math.log(2),
            f"{count:,} give a set's size, where about {trials.expected:,.0f} are expected",
        )

    def _listed(
        self,
        labels: tuple[str, ...],
        counts: Integers,
        reports: int,
        rates: Rates,
        options: DecodeOptions,
    ) -> Shares:
        scaled = _per_held_bit(rates, self.mechanism.max_items)
        shares = shrink(
            (counts[: len(labels)] / reports - scaled.if_clear) / scaled.gap,
            *scaled.share_variance(reports),
            complete=False,
            alpha=options.alpha,
            poisson_step=poisson_step_of(
                scaled.if_clear, scaled.variance_if_clear, reports * scaled.gap
            ),
            often_empty=[labels.index(OTHER), labels.index(NONE)],
        )
        shares = _times(shares, self.mechanism.max_items)
        left = np.column_stack([np.ones(len(labels)), shares.share])
        right = left @ self._pair_covariance(rates) / (reports * rates.gap**2)
        return replace(shares, noise=Covariance(shares.noise.variances, left, right))

    def _pair_covariance(self, rates: Rates) -> Floats:
        """The covariance of two bits of a report is (1, x) @ this @ (1, y), if held as x and y."""
        mechanism, unheld, held = self.mechanism, rates.if_clear, rates.if_set
        others = mechanism.subset_size - 1
        either = held * others / (mechanism.universe - 1)
        neither = (unheld * others - mechanism.max_items * either) / (mechanism.item_bits - 1)
        mixed = either - neither - unheld * rates.gap
        matrix = [[neither - unheld**2, mixed], [mixed, neither - either - rates.gap**2]]
        repeated = rates.variance_if_clear / (unheld * (1 - unheld))
        return np.multiply(matrix, repeated, dtype=np.float64)

    def _hashed(
        self,
        labels: tuple[str, ...],
        tally: Tally,
        reports: Integers,
        rates: Rates,
        options: DecodeOptions,
    ) -> Shares:
        most, bits = self.mechanism.max_items, self.mechanism.item_bits
        ones, total = tally.sums[:, :bits], int(reports.sum())
        scaled = _per_held_bit(rates, most)
        # Padding fills no item bit, so the level of the bits is measured.
        shift = ones.sum() / (total * bits) - scaled.if_clear - scaled.gap / bits
        scaled = scaled._replace(if_clear=scaled.if_clear + shift, if_set=scaled.if_set + shift)
        shares = sketch_shares(reports, ones, scaled, labels, options, repeats(tally) / most)
        # A holder's other items, of which there are 0 to most - 1, also raise that level.
        others = np.where(np.array(labels) == NONE, 0, (most - 1) / 2)
        shares = _times(shares, most * (bits - 1) / (bits - 1 - others))
        shares = _with_error(shares, (shares.share * others / bits) ** 2)
        mismatch = self._mismatch_warnings(labels, shares, tally, total, rates)
        return replace(shares, warnings=(*shares.warnings, *mismatch))

    def _mismatch_warnings(
        self, labels: tuple[str, ...], shares: Shares, tally: Tally, reports: int, rates: Rates
    ) -> tuple[ResultWarning, ...]:
        """Whether the candidates explain the mean number of items, which the padding shows."""
        mechanism = self.mechanism
        padding = tally.sums[:, mechanism.item_bits : mechanism.universe].sum(axis=0)
        items = mechanism.max_items - np.sum(padding / reports - rates.if_clear) / rates.gap
        error = np.sqrt(mechanism.max_items * sum(rates.share_variance(reports)))
        if items - shares.share[-1] <= _Z_SCORE * error:
            return ()
        parts = _times(shares, 1 / items)
        unexplained = max(1 - float(parts.unbiased.sum()), 0)
        error = float(np.sqrt(parts.noise.variances.sum()))
        parts = replace(parts, unexplained=unexplained, unexplained_error=error)
        return mismatch_warnings(labels, parts)


def _per_held_bit(rates: Rates, held: int) -> Rates:
    """The same rates, as a function of the share over `held`."""
    slope = rates.variance_if_set - rates.variance_if_clear
    return rates._replace(
        if_set=rates.if_clear + held * rates.gap,
        variance_if_set=rates.variance_if_clear + held * slope,
    )


def _times(shares: Shares, factor: float | Floats) -> Shares:
    largest, column = float(np.max(factor)), np.reshape(factor, (-1, 1))
    noise = shares.noise
    return replace(
        shares,
        share=np.minimum(shares.share * factor, 1),
        unbiased=shares.unbiased * factor,
        noise=Covariance(noise.variances * factor**2, noise.left * column, noise.right * column),
        variance_slope=shares.variance_slope * largest,
        low=np.minimum(shares.low * factor, 1),
        high=np.minimum(shares.high * factor, 1),
        detection_floor=min(shares.detection_floor * largest, 1),
    )


def _with_error(shares: Shares, variance: Floats) -> Shares:
    low, high = widened(shares.share, shares.low, shares.high, variance)
    noise = shares.noise + Covariance.independent(variance)
    return replace(shares, low=low, high=high, noise=noise)


IMPLEMENTATION = SubsetEstimator
