"""Discovery: some cohorts suggest values, and the others check and measure them."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrik, log_ndtr, ndtri

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.shares import TAIL, Shares
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.bit_vector import BitVectorEstimator
from hushtally.aggregator.mechanisms.common.prefix_reach import search_floor
from hushtally.aggregator.mechanisms.common.prefix_search import shortlist
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.aggregator.mechanisms.common.subsample import cohorts_shift, regress_cohorts
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.domain import NONE
from hushtally.shared.mechanisms.prefixes import Prefixes

_BISECTIONS = 40
_NOTHING_FOUND = ResultWarning(
    WarningCode.NOTHING_FOUND,
    "No value was found. Discovery needs many reports: `hushtally-sim plan` says how many.",
)


class PrefixesEstimator(BitVectorEstimator[Prefixes]):
    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        with progress_bar("Searching", None, "levels", show=options.progress) as bar:
            suggested = shortlist(self.mechanism, tally, bar.update)
        values = [*(value for value in suggested if value != NONE), NONE]
        cohorts = range(self.mechanism.search_cohorts, self.mechanism.cohorts)
        shares = regress_cohorts(tally, self.mechanism, cohorts, values, options)
        shares = self._confirm(tally, shares, options.alpha)
        cut_off = np.array([self.mechanism.domain.is_cut_off(value) for value in values])
        shift = cohorts_shift(tally, self.mechanism, cohorts, shares)
        fit = ShareFit.of(values, shares, size_of(tally), cut_off=cut_off, dishonest_shift=shift)
        return fit.take(np.flatnonzero(np.append(shares.detected[:-1], True)))

    def _confirm(self, tally: Tally, shares: Shares, alpha: float) -> Shares:
        """Bonferroni's test of the shortlist, whose last entry, NONE, is shown in any case."""
        unbiased, error = shares.unbiased, shares.std_error
        level = alpha / len(unbiased)
        threshold = np.maximum(-ndtri(level) * error, self._noise_ceiling(tally, level))
        detected = (unbiased > threshold) & ~shares.ambiguous
        found = np.flatnonzero(detected[:-1])
        low = shares.low.copy()
        low[found] = low_given_selection(unbiased[found], error[found], threshold[found])
        shown = [*found, -1]
        search_limit = search_floor(self.mechanism, tally.reports, repeats(tally))
        return replace(
            shares,
            low=np.minimum(low, shares.share),
            detected=detected,
            detection_floor=min(1.0, max(float(threshold.min()), search_limit)),
            unexplained=float(np.clip(1 - shares.share[shown].sum(), 0, 1)),
            unexplained_error=float(np.linalg.norm(error[shown])),
            warnings=shares.warnings if len(found) or detected[-1] else (_NOTHING_FOUND,),
        )

    def _noise_ceiling(self, tally: Tally, level: float) -> float:
        """The estimate that an absent value exceeds with this probability, even with few counts."""
        rates = bit_rates(self.mechanism.noise, repeats(tally))
        rate = rates.if_clear + rates.gap / self.mechanism.bits
        reports = tally.cohort_reports[self.mechanism.search_cohorts :].sum()
        # As many independent reports would have the same variance.
        trials = max(1, reports * rates.if_clear * (1 - rates.if_clear) / rates.variance_if_clear)
        return float(((bdtrik(1 - level, trials, rate) + 1) / trials - rate) / rates.gap)


def low_given_selection(estimate: Floats, error: Floats, threshold: Floats) -> Floats:
    """The low end of an interval that holds among just the estimates that pass the threshold."""
    low, high = np.zeros_like(estimate), estimate
    for _ in range(_BISECTIONS):
        share = (low + high) / 2
        log_tail = log_ndtr((share - estimate) / error) - log_ndtr((share - threshold) / error)
        too_small = log_tail < np.log(TAIL)
        low, high = np.where(too_small, share, low), np.where(too_small, high, share)
    return low


IMPLEMENTATION = PrefixesEstimator
