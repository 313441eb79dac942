"""Tallying the files and folders that a user names."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import Location, Path, locate
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.reports.compaction import without_merged
from hushtally.aggregator.reports.listing import StoredFile, list_files, spool_hint
from hushtally.aggregator.tallying.counting import Advance, ScanResult, Task, Workers, count_files
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.aggregator.tallying.threads import Threads
from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric

log = logging.getLogger(__name__)


def tally(
    reports: Path | Iterable[Path],
    metric: Metric,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Tally:
    """Add up the reports of one version of a metric.

    Args:
        reports: Report files, tally files or folders of them, local or on S3.
        metric: An entry of what `load_metrics` gives.
        jobs: Threads. The default is one a core.
        cluster: The address of a Dask scheduler, in place of threads.
        progress: Show a progress bar on standard error.
    """
    if not isinstance(metric, Metric):
        raise InputError('metric must be one entry of the metrics, as in metrics["homepage"].')
    places = [reports] if isinstance(reports, str | os.PathLike) else list(reports)
    grouping = Grouping({metric.fingerprint: metric})
    (only,) = gather(places, grouping, jobs=jobs, cluster=cluster, progress=progress).values()
    return only


def gather(
    places: Sequence[Path | Location],
    grouping: Grouping,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
    skip_damaged: bool = False,
) -> Tallies:
    files = without_merged(list_files(places, grouping.metric_name))
    task = Task(grouping, (DamagedFileError,) if skip_damaged else ())
    with (
        open_workers(jobs, cluster) as workers,
        progress_bar("Tallying", sum(file.size for file in files), "bytes", show=progress) as bar,
    ):
        tallies = gather_files(files, task, workers, bar.update)
    if not tallies:
        raise no_reports(grouping.metric_name, places)
    return tallies


def gather_files(
    files: Sequence[StoredFile], task: Task, workers: Workers, advance: Advance
) -> Tallies:
    count = count_files(files, task, workers, advance)
    _refuse_mixed_folders(files, count)
    for message in sorted(count.faults.values()):
        log.warning("Skipped %s", message)
    if count.faults:
        log.warning("Skipped %d damaged file(s) of %d.", len(count.faults), len(files))
    return count.tallies


def no_reports(metric: str, places: Sequence[Path | Location], when: str = "") -> InputError:
    searched = list(map(locate, places))
    message = f"No reports of {metric} were found in {', '.join(map(str, searched))}{when}."
    return InputError(f"{message} {spool_hint(searched)}".rstrip())


def open_workers(jobs: int | None, cluster: str | None) -> AbstractContextManager[Workers]:
    if cluster is None:
        return nullcontext(Threads(jobs))
    if jobs is not None:
        raise InputError("Give --jobs or --cluster, not both: a cluster sets its own threads.")
    from hushtally.aggregator.tallying.cluster import connect  # Dask is an extra.

    return connect(cluster)


def _refuse_mixed_folders(files: Sequence[StoredFile], count: ScanResult) -> None:
    holds_tallies: dict[Location, bool] = {}
    for file in files:
        if file.folder and file.location in count.files:
            is_tally = count.files[file.location].is_tally
            if holds_tallies.setdefault(file.folder, is_tally) != is_tally:
                raise InputError(
                    f"{file.folder}: holds both reports and tallies, which could count a report "
                    "twice. Move the tallies out, or name each file."
                )
