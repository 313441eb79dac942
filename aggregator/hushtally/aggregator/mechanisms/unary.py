"""Shares from unary encoding: each bit counts one value."""

from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.bit_vector import BitVectorEstimator
from hushtally.aggregator.mechanisms.common.influence import listed_shift
from hushtally.aggregator.mechanisms.common.rates import bit_rates, listed_shares
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.mechanisms.unary import Unary


class UnaryEstimator(BitVectorEstimator[Unary]):
    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        rates = bit_rates(self.mechanism.noise, repeats(tally))
        labels = self.mechanism.domain.labels
        shares = listed_shares(tally.sums[0], tally.reports, rates, options.alpha, labels)
        shift = listed_shift(shares.unbiased, rates)
        return ShareFit.of(labels, shares, size_of(tally), complete=True, dishonest_shift=shift)


IMPLEMENTATION = UnaryEstimator
