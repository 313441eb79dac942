"""On the server: noisy reports become tallies, and tallies become estimates."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hushtally.aggregator.analysis.analyze import Analysis, analyze
    from hushtally.aggregator.analysis.comparison import compare
    from hushtally.aggregator.analysis.decode import decode
    from hushtally.aggregator.model.combination import Combination
    from hushtally.aggregator.model.comparison import Comparison
    from hushtally.aggregator.model.estimates import Estimates
    from hushtally.aggregator.model.result import Result
    from hushtally.aggregator.model.tally import Tally
    from hushtally.aggregator.reports.writing import write_reports
    from hushtally.aggregator.tallying.gather import tally
    from hushtally.aggregator.tallying.tally_file import write_tally
    from hushtally.shared.errors import HushtallyError, InputError
    from hushtally.shared.metrics_file import load_metrics

__all__ = [
    "Analysis",
    "Combination",
    "Comparison",
    "Estimates",
    "HushtallyError",
    "InputError",
    "Result",
    "Tally",
    "analyze",
    "compare",
    "decode",
    "load_metrics",
    "tally",
    "write_reports",
    "write_tally",
]

# Names load on first use, so that a command can say which extra is missing before NumPy fails.
_HOMES = {
    "Analysis": "aggregator.analysis.analyze",
    "Combination": "aggregator.model.combination",
    "Comparison": "aggregator.model.comparison",
    "Estimates": "aggregator.model.estimates",
    "HushtallyError": "shared.errors",
    "InputError": "shared.errors",
    "Result": "aggregator.model.result",
    "Tally": "aggregator.model.tally",
    "analyze": "aggregator.analysis.analyze",
    "compare": "aggregator.analysis.comparison",
    "decode": "aggregator.analysis.decode",
    "load_metrics": "shared.metrics_file",
    "tally": "aggregator.tallying.gather",
    "write_reports": "aggregator.reports.writing",
    "write_tally": "aggregator.tallying.tally_file",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"hushtally.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
