"""What a mechanism makes of a tally: unbiased estimates with their covariance."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import Flags, Floats, Integers
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.population import PopulationSize, population_size
from hushtally.aggregator.inference.quantiles import Quantiles
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.inference.shares import CRITICAL_Z, Shares
from hushtally.aggregator.model.tally import SampleSize
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.domain import NONE
from hushtally.shared.pairs import Pair

_FEW_VALUES = ResultWarning(
    WarningCode.FEW_VALUES,
    "Too few reports hold a value to say anything of the mean: its interval is the range.",
)

# As a fraction of the range: about as coarse as the shares that get the same warning.
_COARSE_WIDTH = 0.2
# Of fewer devices, one or two unusual ones can decide a mean.
_FEW_DEVICES = 100


class Quantity(StrEnum):
    SHARE = auto()
    """The fraction of devices that hold a value, where each device holds one."""
    PREVALENCE = auto()
    """The same, where each device may hold several."""
    BUCKET = auto()
    MEAN = auto()
    QUANTILE = auto()

    @property
    def is_share(self) -> bool:
        return self not in (Quantity.MEAN, Quantity.QUANTILE)

    @property
    def column(self) -> str:
        """The column of a table that holds the best estimate."""
        return "share" if self.is_share else "mean" if self is Quantity.MEAN else "estimate"


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit(ABC):
    """Each device holds a vector with an entry for each label. This estimates their average."""

    quantity: Quantity
    labels: pa.Array
    unbiased: Floats
    noise: Covariance
    """The noise error of `unbiased`, as an estimate for just the devices that reported."""
    reports: int
    effective_size: float
    """How many independent devices the reports are worth, at the least."""
    sample_rate: float = 1.0
    """The probability with which each active device reported."""
    is_panel: bool = False
    """Whether a device is drawn once for all periods, and not anew for each."""
    edges: tuple[float, ...] = ()
    """The edges of a histogram's buckets, or the two ends of a mean's range."""
    warnings: tuple[ResultWarning, ...] = ()
    dishonest_shift: float = 1.0
    """The most that 1% of dishonest reports could move one share, or one mean in its own unit."""
    bias_below: Floats | None = None
    bias_above: Floats | None = None
    """How far below and above each estimate the truth may be, where versions differ."""
    pooled_sampling_weight: float | None = None
    pooled_design_effect: float | None = None
    """`sampling_weight` and the design effect of `active_devices`, if versions are pooled."""

    @property
    def has_bias(self) -> bool:
        return self.bias_below is not None

    @property
    def bias(self) -> Floats:
        """[below or above, label], with zeros if no version differs."""
        if not self.has_bias:
            return np.zeros((2, len(self.labels)))
        return np.array([self.bias_below, self.bias_above])

    def with_bias(self, bias: Floats) -> Self:
        below, above = bias if bias.any() else (None, None)
        return replace(self, bias_below=below, bias_above=above)

    @property
    def suspect(self) -> bool:
        return any(warning.code.is_failed_check for warning in self.warnings)

    @property
    @abstractmethod
    def sampling(self) -> Covariance:
        """The sampling error, if the devices that reported stand for an infinite population."""

    @property
    def sampling_weight(self) -> float:
        """The finite population correction: the part of `sampling` that `error` includes."""
        if self.pooled_sampling_weight is not None:
            return self.pooled_sampling_weight
        # Where each period has its own draw, a device that recurs adds nothing to this error.
        return (1 - self.sample_rate) * (1 if self.is_panel else self.effective_size / self.reports)

    @property
    def active_devices(self) -> PopulationSize:
        """Over several periods, these are device-periods."""
        repeats = self.reports / self.effective_size if self.is_panel else 1
        return population_size(self.reports, self.sample_rate, self.pooled_design_effect or repeats)

    @property
    def error(self) -> Covariance:
        """The error of an estimate for all active devices. Tables and `combine` state this."""
        if self.sample_rate == 1:
            return self.noise
        return self.noise + self.sampling * self.sampling_weight

    @property
    def population_error(self) -> Covariance:
        """The error of an estimate for an infinite population. Comparisons need this."""
        return self.noise + self.sampling

    def covariance(self, weights: Floats, *, population: bool = False) -> Floats:
        """The covariance of the sums that the rows of `weights` give: see the two errors above."""
        unsampled = 1 if population else self.sampling_weight
        return self.noise.of(weights) + (unsampled * self.sampling.of(weights) if unsampled else 0)

    def take(self, rows: Integers) -> Self:
        """A copy with just these labels."""
        parts: dict[str, Any] = {
            name: each[rows] if isinstance(each, np.ndarray) else each.take(rows)
            for name, each in vars(self).items()
            if isinstance(each, np.ndarray | pa.Array | Covariance)
        }
        return replace(self, **parts)

    def with_warnings(self, *warnings: ResultWarning) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))


F = TypeVar("F", bound=Fit)


@dataclass(frozen=True, kw_only=True, eq=False)
class ShareFit(Fit, Shares):
    """A device's vector is 1 at each label that it holds.

    docs/reference/columns.md explains the fields.
    """

    quantity: Quantity = Quantity.SHARE
    complete: bool = False
    """Whether every device holds exactly one of the labels, so that the true shares add up to 1."""
    max_items: int = 1
    """The most labels that one device holds, which bounds the total."""
    cut_off: Flags | None = None
    first: pa.Array | None = None
    second: pa.Array | None = None
    """The parts of each pair of a joint metric."""
    margins: tuple["ShareFit", ...] = ()

    @classmethod
    def of(cls, labels: Sequence[str], shares: Shares, size: SampleSize, **more: Any) -> Self:
        return cls(labels=pa.array(labels, pa.string()), **size._asdict(), **vars(shares), **more)

    def as_cross_table(self, pairs: Sequence[Pair], margins: Sequence["ShareFit"]) -> Self:
        first, second = (pa.array(part, pa.string()) for part in zip(*pairs, strict=True))
        return replace(self, first=first, second=second, margins=tuple(margins))

    @property
    def sampling(self) -> Covariance:
        if self.max_items > 1:
            return Covariance.independent(self.share * (1 - self.share) / self.effective_size)
        return Covariance.from_moments(self.share, self.share) * (1 / self.effective_size)

    def covariance(self, weights: Floats, *, population: bool = False) -> Floats:
        """Reports do not show which items of a set are held together.

        That lowers the noise of a sum by as much as it raises its sampling error. So the two
        together are known, and they bound the noise.
        """
        is_bound = self.max_items > 1 and weights.any(axis=0).sum() > 1
        return super().covariance(weights, population=population or bool(is_bound))

    def quantiles(self, covariance: Covariance) -> Quantiles:
        """The quantiles of a histogram, whose last label is NONE."""
        buckets = np.arange(len(self.edges) - 1)
        covariance = covariance.take(buckets)
        if self.has_bias:
            # Devices may be on the wrong side of an edge that some version lacks.
            bias = self.bias.max(axis=0)
            at_edges = np.minimum(bias[:-2], bias[1:-1]) / CRITICAL_Z
            moves = np.diff(np.eye(len(buckets)), axis=1) * at_edges
            covariance += Covariance(np.sum(moves**2, axis=1), moves, moves)
        return Quantiles(self.edges, self.share[:-1], self.unbiased[:-1], covariance)


@dataclass(frozen=True, kw_only=True, eq=False)
class MeanFit(Fit):
    """A device's vector is its numbers, scaled from `edges` to -1 and 1, and then a 0.

    A device without a value has zeros and then a 1, under the label NONE.
    """

    quantity: Quantity = Quantity.MEAN
    spread: float | None = None
    """The variance of the scaled number between devices, if the reports show it."""

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        means: Ratios,
        edges: tuple[float, float],
        size: SampleSize,
        spread: float | None = None,
        dishonest_shift: float = math.inf,
    ) -> Self:
        """`means` are the scaled averages, over the share of devices that have a value."""
        variances = np.full(len(names) + 1, means.denominator_variance)
        variances[:-1] = means.numerator_variance
        left = np.zeros((len(variances), 2))
        left[:-1, 0], left[-1, 1] = means.covariance, -1
        return cls(
            labels=pa.array([*names, NONE], pa.string()),
            unbiased=np.append(means.numerators, 1 - means.denominator),
            noise=Covariance(variances, left, left[:, ::-1]),
            edges=edges,
            spread=spread,
            warnings=_mean_warnings(means, edges, size),
            dishonest_shift=min(dishonest_shift, edges[1] - edges[0]),
            **size._asdict(),
        )

    @property
    def middle(self) -> float:
        return (self.edges[0] + self.edges[1]) / 2

    @property
    def radius(self) -> float:
        return (self.edges[1] - self.edges[0]) / 2

    @property
    def sampling(self) -> Covariance:
        """If `spread` is unknown, this is an upper bound: no device's vector is longer than 1."""
        none = float(np.clip(self.unbiased[-1], 0, 1))
        means = self.means(self.noise).values
        means /= max(float(np.linalg.norm(means)), 1)
        squares = np.ones_like(means) if self.spread is None else self.spread + means**2
        moments = (np.append((1 - none) * each, none) for each in (means, squares))
        return Covariance.from_moments(*moments) * (1 / self.effective_size)

    def means(self, covariance: Covariance) -> Ratios:
        """The scaled means, among the devices that have a value."""
        crossed = -covariance.left[:-1] @ covariance.right[-1]
        variances = covariance.variances
        presence = 1 - self.unbiased[-1]
        return Ratios(self.unbiased[:-1], presence, variances[:-1], variances[-1], crossed)


def _mean_warnings(
    means: Ratios, edges: tuple[float, float], size: SampleSize
) -> tuple[ResultWarning, ...]:
    if not means.is_measurable:
        return (_FEW_VALUES,)
    low, high = means.intervals()
    width = float((high - low).max()) / 2
    if width < _COARSE_WIDTH and size.effective_size * means.denominator >= _FEW_DEVICES:
        return ()
    message = (
        f"Too few reports to say much: with {size.reports:,}, the interval of a mean spans "
        f"{width:.0%} of the range from {edges[0]:g} to {edges[1]:g}."
    )
    return (ResultWarning(WarningCode.FEW_REPORTS, message),)
