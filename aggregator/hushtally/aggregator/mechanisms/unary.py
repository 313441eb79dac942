"""Shares from unary encoding: each bit counts one value."""

from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.bit_vector import BitVectorEstimator
from hushtally.aggregator.mechanisms.common.rates import bit_rates, listed_shares
from hushtally.aggregator.model.estimates import Estimates, share_estimates
from hushtally.aggregator.model.tally import Tally, repeats
from hushtally.shared.mechanisms.unary import Unary


class UnaryEstimator(BitVectorEstimator[Unary]):
    def estimate(self, tally: Tally, question: DecodeOptions) -> Estimates:
        rates = bit_rates(self.mechanism.noise, repeats(tally))
        labels = self.mechanism.domain.labels
        shares = listed_shares(tally.sums[0], tally.reports, rates, question.alpha, labels)
        return share_estimates(labels, shares, tally.reports)


IMPLEMENTATION = UnaryEstimator
