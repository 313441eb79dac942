"""A histogram and its quantiles, from cells of many widths."""

from dataclasses import replace

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.partitions import LevelFit, possible_shares
from hushtally.aggregator.inference.shares import CRITICAL_Z, Shares
from hushtally.aggregator.inference.shrinkage import shrink
from hushtally.aggregator.inference.smoothing import smooth_shares
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.influence import DISHONEST
from hushtally.aggregator.mechanisms.common.partitioned import PartitionedEstimator, partitions_of
from hushtally.aggregator.model.fit import Quantity, ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.mechanisms.square_wave import SquareWave


class SquareWaveEstimator(PartitionedEstimator[SquareWave]):
    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        unbiased, covariance, shift = self._unbiased(tally)
        shares = _shares(unbiased, covariance, tally.reports, options.alpha)
        domain = self.mechanism.domain
        fit = ShareFit.of(domain.labels, shares, size_of(tally), complete=True)
        fit = replace(fit, quantity=Quantity.BUCKET, edges=domain.edges, dishonest_shift=shift)
        return fit.with_warnings(*fit.quantiles(fit.noise).warnings())

    def _unbiased(self, tally: Tally) -> tuple[Floats, Floats, float]:
        """Shares, their covariance and `dishonest_shift`. A first fit weights the second."""
        partitions, counts = partitions_of(self.mechanism), self.cell_counts(tally)
        cohort_reports = counts.sum(axis=1)
        guess = possible_shares(LevelFit(partitions, cohort_reports).shares(counts), tally.reports)
        fit = LevelFit(partitions, cohort_reports, guess)
        effects = fit.report_effects(np.eye(len(guess)), guess)
        shift = min(DISHONEST * max(float(np.abs(each).max()) for each in effects), 1.0)
        return fit.shares(counts), fit.covariance(guess, repeats(tally)), shift


def _shares(unbiased: Floats, covariance: Floats, reports: int, alpha: float) -> Shares:
    # `shrink` says what is detected. It takes no account of order, so smoothing gives the shares.
    shares = shrink(unbiased, covariance.diagonal(), 0.0, complete=True, alpha=alpha)
    smooth = smooth_shares(unbiased, covariance, reports)
    margin = CRITICAL_Z * shares.std_error
    return replace(
        shares,
        share=smooth,
        noise=replace(Covariance.dense(covariance), variances=shares.noise.variances),
        low=np.clip(np.minimum(unbiased - margin, 1 - shares.std_error), 0, smooth),
        high=np.clip(np.maximum(unbiased + margin, shares.std_error), smooth, 1),
    )


IMPLEMENTATION = SquareWaveEstimator
