"""Reading a suspect result's files again, to name the day of arrival and the segment at fault."""

from collections.abc import Sequence
from contextlib import suppress

from hushtally.aggregator.analysis.diagnostics import arrival_warnings, with_located
from hushtally.aggregator.io.locations import Location, Path
from hushtally.aggregator.model.catalog import Versions
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.tallying.arrival import AGE, Arrivals
from hushtally.aggregator.tallying.groups import Grouping, segments_of
from hushtally.aggregator.tallying.periods import gather_windows
from hushtally.shared.errors import InputError


def traced(result: Result, places: Sequence[Path | Location], versions: Versions) -> Result:
    """A result that is not suspect is left alone, as is one whose files cannot be read again."""
    estimates = result.estimates
    if not estimates.suspect:
        return result

    def window_of(period: str) -> str | None:
        return period if period in estimates.periods else None

    # A tally file holds only the segments that it was made with.
    for names in dict.fromkeys([tuple(sorted(segments_of(versions))), tuple(result.segments)]):
        with suppress(InputError, OSError):
            windows = gather_windows(places, Grouping(versions, (*names, AGE)), window_of)
            arrivals = (Arrivals(*window) for window in windows)
            warnings = arrival_warnings(
                arrivals, estimates.fingerprint, result.segments, len(estimates.periods)
            )
            return with_located(result, warnings)
    return result
