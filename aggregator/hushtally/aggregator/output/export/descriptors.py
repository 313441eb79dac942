"""Descriptors, from which a client derives no probability. Specified in docs/specification.md."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from hushtally.aggregator.output.export.patterns import portable_pattern
from hushtally.shared.arithmetic import exact
from hushtally.shared.budget import Budget
from hushtally.shared.costs import check_budget, frame_of, value_limit
from hushtally.shared.domain import NONE, Domain, Texts
from hushtally.shared.errors import MetricsError
from hushtally.shared.item_sets import ItemSets
from hushtally.shared.kinds.boolean import Booleans
from hushtally.shared.kinds.category import Categories
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.mechanisms.common.bit_vector import BitVector
from hushtally.shared.mechanisms.common.partitioned import Partitioned, direct_response
from hushtally.shared.mechanisms.direct import Direct
from hushtally.shared.mechanisms.dither import Dither
from hushtally.shared.mechanisms.gaussian import SIGMA, ZERO, Gaussian
from hushtally.shared.mechanisms.hcms import HadamardSketch
from hushtally.shared.mechanisms.joint_listed import JointListed
from hushtally.shared.mechanisms.laplace import Laplace
from hushtally.shared.mechanisms.square_wave import SquareWave
from hushtally.shared.mechanisms.subset import SIZE_THRESHOLD, Subset
from hushtally.shared.metric import Metric
from hushtally.shared.numeric_domains import Buckets, Numbers, Vectors
from hushtally.shared.pairs import Pairs
from hushtally.shared.sampling import sampling_window
from hushtally.shared.sealing import Sealing
from hushtally.shared.segments import Segment
from hushtally.shared.short_texts import ShortTexts
from hushtally.shared.wording import (
    INTRODUCTION,
    central_cost_in_words,
    local_cost_in_words,
    metric_in_words,
)

DESCRIPTOR_FORMAT = 1

Descriptor = dict[str, Any]


def compile_metrics(metrics: Sequence[Metric]) -> Descriptor:
    """The descriptor of a whole file. Raises MetricsError for one that a client would refuse."""
    budget = metrics[0].budget
    if budget:
        check_budget(metrics, budget)
    live = [metric for metric in metrics if not metric.retired]
    sealing = next((metric.sealing for metric in metrics if metric.sealing), None)
    frame = frame_of(live, sampling_window(budget))
    return {
        "format": DESCRIPTOR_FORMAT,
        "budget": budget and _budget(budget),
        "key": sealing and _key(sealing),
        "segments": {each.name: _segment(each) for m in metrics for each in m.segments},
        "sampling": {
            "window": frame.window,
            "blocks": [
                {
                    "period": block.period,
                    "entries": [[entry.name, entry.threshold] for entry in block.entries],
                }
                for block in frame.blocks
            ],
        },
        "wording": {
            "introduction": INTRODUCTION,
            "local": local_cost_in_words(metrics),
            "central": central_cost_in_words(metrics),
        },
        "metrics": [_metric(m) for m in sorted(live, key=lambda m: (-m.priority, m.name))],
        "retired": [metric.name for metric in metrics if metric.retired],
    }


def _metric(metric: Metric) -> Descriptor:
    epsilon = metric.lifetime_epsilon if metric.memoize else metric.epsilon
    return {
        "name": metric.name,
        "fingerprint": metric.fingerprint,
        "summary": metric_in_words(metric),
        "unit": metric.unit,
        "period": metric.period,
        "keep": metric.keep,
        "send": metric.send,
        "default": None if metric.default == NONE else metric.default,
        "segments": [segment.name for segment in metric.segments],
        "crowd": metric.crowd,
        "cost": [_fraction(exact(epsilon)), _fraction(exact(metric.delta))],
        "value_limit": value_limit(metric),
        "cohorts": metric.mechanism.cohorts,
        "bits": metric.mechanism.bits,
        "domain": _domain(metric.mechanism.domain),
        "mechanism": _mechanism(metric.mechanism),
    }


def _domain(domain: Domain) -> Descriptor:
    match domain:
        case Texts():
            return {"type": "text"}
        case ShortTexts():
            return {"type": "short_text", "max_length": domain.max_length}
        case Booleans():
            return {"type": "boolean", "labels": domain.labels}
        case Categories():
            return {"type": "category", "labels": domain.labels}
        case Numbers():
            return {"type": "number", "low": domain.low, "high": domain.high}
        case Buckets():
            return {"type": "buckets", "edges": domain.edges, "labels": domain.labels}
        case Vectors():
            return {"type": "vector", "dimensions": domain.dimensions, "max_norm": domain.max_norm}
        case Pairs():
            return {"type": "pair", "parts": [_domain(part) for part in domain.parts]}
        case ItemSets():
            return {"type": "set", "item": _domain(domain.item)}
    raise NotImplementedError(type(domain).__name__)


def _mechanism(mechanism: Mechanism) -> Descriptor:
    if isinstance(mechanism, JointListed):
        return _mechanism(mechanism.table)
    return {"name": mechanism.name, **_constants(mechanism)}


def _constants(mechanism: Mechanism) -> Descriptor:
    match mechanism:
        case Direct():
            return {"size": mechanism.domain.size, "keep": _keep(mechanism)}
        case BitVector():
            return {"hashes": mechanism.hashes, **mechanism.noise.parameters()}
        case HadamardSketch():
            return {"flip": [stage.rise for stage in mechanism.noise]}
        case Dither():
            return {**_cells(mechanism), "shifts": mechanism.shifts}
        case SquareWave():
            return {**_cells(mechanism), "widest": mechanism.widest}
        case Laplace():
            return {
                "steps": mechanism.steps,
                "scale": _fraction(mechanism.scale),
                "permanent_scale": _fraction(mechanism.permanent_scale),
                "fresh_keep": mechanism.fresh_keep,
                "reach": mechanism.reach,
            }
        case Gaussian():
            lattice = {"unit": mechanism.unit, "presence": mechanism.presence}
            return {**lattice, "sigma": SIGMA, "zero": ZERO}
        case Subset():
            return {
                "max_items": mechanism.max_items,
                "item_bits": mechanism.item_bits,
                "subset_size": mechanism.subset_size,
                "keep": _keep(mechanism),
                "size_threshold": SIZE_THRESHOLD,
                "size_keep": _keep(mechanism.size_response),
            }
    raise NotImplementedError(mechanism.name)


def _cells(mechanism: Partitioned) -> Descriptor:
    counts = sorted({mechanism.cell_count(cohort) for cohort in range(mechanism.cohorts)})
    return {
        "levels": mechanism.levels,
        "most_cells": mechanism.most_cells,
        "none_apart": bool(mechanism.none_apart),
        "keep": {str(n): _keep(direct_response(mechanism.guarantee, n)) for n in counts},
    }


def _keep(mechanism: Direct | Subset) -> list[int]:
    return [mechanism.permanent_keep, mechanism.fresh_keep]


def _budget(budget: Budget) -> Descriptor:
    limit = [_fraction(exact(budget.epsilon)), _fraction(exact(budget.delta))]
    return {"limit": limit, "window": budget.window}


def _key(sealing: Sealing) -> Descriptor:
    if not sealing.key:
        raise MetricsError(
            "Metrics with a crowd or [sealing] are never sent in the clear, and metrics.toml has "
            "no [sealing] key. `hushtally keygen` makes one."
        )
    return {"header": sealing.key.header.hex(), "public_key": sealing.key.public_key.hex()}


def _segment(segment: Segment) -> Descriptor:
    pattern = segment.pattern and portable_pattern(segment.pattern, segment.name)
    return {"values": segment.values, "pattern": pattern}


def _fraction(number: Fraction) -> str:
    """As text, since either part may be past what a double holds exactly."""
    return f"{number.numerator}/{number.denominator}"
