"""Encoding a whole population into a report store."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.reports.writing import (
    FileKey,
    ReportBatch,
    rows_per_group,
    write_report_file,
)
from hushtally.shared.domain import Value
from hushtally.shared.metric import Metric
from hushtally.simulations.mechanisms import simulator_for


def file_key(metric: Metric, period: str) -> FileKey:
    return FileKey(metric.name, metric.fingerprint, metric.parameters, period)


def encode_to_store(
    metric: Metric,
    values: Sequence[Value],
    counts: Integers,
    store: Location,
    period: str,
    rng: np.random.Generator,
    *,
    segments: Mapping[str, str] = {},
    received: str | None = None,
    progress: bool = False,
) -> Location:
    """Write one new file, with a report from each of counts[i] devices that hold values[i]."""
    simulator = simulator_for(metric, values)

    def batches(advance: Callable[[int], object]) -> Iterator[ReportBatch]:
        for held in device_batches(counts, rows_per_group(metric.mechanism.width), rng):
            # Files in cohort order are smaller, and faster to tally.
            cohorts = np.sort(simulator.draw_cohorts(len(held), rng))
            yield ReportBatch(cohorts, simulator.encode(held, cohorts, rng), segments)
            advance(len(held))

    with progress_bar("Encoding", int(counts.sum()), "devices", show=progress) as bar:
        return write_report_file(
            store, file_key(metric, period), batches(bar.update), received=received
        )


def device_batches(counts: Integers, most: int, rng: np.random.Generator) -> Iterator[Integers]:
    """The index of each device's value, in shuffled batches with the same shares as all."""
    batches = -(-int(counts.sum()) // most)
    each, remainders = np.divmod(counts, batches)
    # Remainders go to each batch in turn, so that sizes differ by one device at the most.
    first_batch = (np.cumsum(remainders) - remainders) % batches
    for batch in range(batches):
        sizes = each + ((batch - first_batch) % batches < remainders)
        yield rng.permutation(np.repeat(np.arange(len(counts)), sizes))
