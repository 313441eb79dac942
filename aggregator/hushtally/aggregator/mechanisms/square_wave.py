"""A histogram and its quantiles, from cells of many widths."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.partitions import LevelFit, possible_shares
from hushtally.aggregator.inference.quantiles import clamping_warnings, quantile_table
from hushtally.aggregator.inference.shares import ERRORS_TO_TAIL, Shares
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.partitioned import PartitionedEstimator, partitions_of
from hushtally.aggregator.model.estimates import Estimates, share_estimates
from hushtally.aggregator.model.tally import Tally, repeats
from hushtally.shared.mechanisms.square_wave import SquareWave


class SquareWaveEstimator(PartitionedEstimator[SquareWave]):
    def estimate(self, tally: Tally, question: DecodeOptions) -> Estimates:
        unbiased, covariance = self._unbiased(tally)
        shares = _shares(unbiased, covariance, tally.reports, question.alpha)
        domain = self.mechanism.domain
        quantiles = quantile_table(
            domain.edges, shares.share[:-1], unbiased[:-1], covariance[:-1, :-1]
        )
        estimates = share_estimates(domain.labels, shares, tally.reports)
        table = estimates.to_arrow()
        buckets = pa.array([domain.index[label] for label in table["value"].to_pylist()])
        return replace(
            estimates,
            _table=table.append_column("bucket", buckets).sort_by("bucket"),
            warnings=(*estimates.warnings, *clamping_warnings(quantiles, domain.edges)),
            extras={"quantiles": quantiles},
        )

    def _unbiased(self, tally: Tally) -> tuple[Floats, Floats]:
        """Shares and their covariance. A first fit gives the weights for the second."""
        partitions, counts = partitions_of(self.mechanism), self.cell_counts(tally)
        cohort_reports = counts.sum(axis=1)
        guess = possible_shares(LevelFit(partitions, cohort_reports).shares(counts), tally.reports)
        fit = LevelFit(partitions, cohort_reports, guess)
        return fit.shares(counts), fit.covariance(guess, repeats(tally))


def _shares(unbiased: Floats, covariance: Floats, reports: int, alpha: float) -> Shares:
    # SciPy is slow to load, and tallying does not need it.
    from hushtally.aggregator.inference.shrinkage import shrink
    from hushtally.aggregator.inference.smoothing import smooth_shares

    # `shrink` says what is detected. It takes no account of order, so smoothing gives the shares.
    shares = shrink(unbiased, covariance.diagonal(), 0.0, complete=True, alpha=alpha)
    smooth = smooth_shares(unbiased, covariance, reports)
    margin = ERRORS_TO_TAIL * shares.std_error
    return replace(
        shares,
        share=smooth,
        low=np.clip(unbiased - margin, 0, smooth),
        high=np.clip(unbiased + margin, smooth, 1),
    )


IMPLEMENTATION = SquareWaveEstimator
