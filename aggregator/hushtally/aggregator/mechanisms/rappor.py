"""Shares from RAPPOR, by regressing the bit counts on the candidates' Bloom filters."""

from hushtally.aggregator.mechanisms import METHODS, DecodeOptions
from hushtally.aggregator.mechanisms.common.bit_vector import BitVectorEstimator
from hushtally.aggregator.mechanisms.common.bloom import filters_in, regress_counts
from hushtally.aggregator.mechanisms.common.candidate_check import with_mismatch_warning
from hushtally.aggregator.mechanisms.common.influence import hashed_shift
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.domain import NONE
from hushtally.shared.mechanisms.rappor import Rappor


class RapporEstimator(BitVectorEstimator[Rappor]):
    methods = METHODS

    @property
    def needs_candidates(self) -> bool:
        return True

    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        mechanism, values = self.mechanism, (*options.candidates, NONE)
        filters = filters_in(
            range(mechanism.cohorts), values, mechanism.bits, mechanism.hashes, options.progress
        )
        repeated = repeats(tally)
        rates = bit_rates(mechanism.noise, repeated)
        shares = regress_counts(tally.cohort_reports, tally.sums, rates, filters, options, repeated)
        shift = hashed_shift(shares.unbiased, rates.gap)
        shares = with_mismatch_warning(values, shares)
        return ShareFit.of(values, shares, size_of(tally), dishonest_shift=shift)


IMPLEMENTATION = RapporEstimator
