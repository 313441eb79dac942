"""All that a user's program can depend on, one line a promise.

To add to the pinned list: python tests/support/interface.py > tests/golden/interface.txt
"""

import dataclasses
import inspect
from functools import cached_property
from importlib import import_module

import click

from hushtally.aggregator.commands import root as aggregator
from hushtally.simulations.commands import root as simulations

PACKAGES = (
    "hushtally.client",
    "hushtally.client.testing",
    "hushtally.aggregator",
    "hushtally.aggregator.central",
)
PROGRAMS = {"hushtally": aggregator.command, "hushtally-sim": simulations.command}

# Users get these from functions, and never build them.
_RESULTS = {
    "Analysis",
    "Result",
    "Combination",
    "Comparison",
    "Estimates",
    "Metric",
    "Model",
    "Privacy",
    "PrivacySpent",
    "Recorded",
    "Release",
    "Status",
    "Tally",
}
# Reachable, but Hushtally's own: the docs do not name them.
_INTERNAL = {
    "Result.changes",
    "Result.compared",
    "Result.metrics",
    "Result.series_rows",
    "Result.corrected",
    "Result.versions",
    "Result.labelled",
    "Result.with_fit",
    "Result.with_warnings",
    "Estimates.fit",
    "Estimates.tables",
    "Metric.budget",
    "Metric.mechanism",
    "Metric.sealing",
    "Tally.sums",
    "Tally.cohort_reports",
}


def commands(named=PROGRAMS):
    for name, command in named.items():
        yield name, command
        if isinstance(command, click.Group):
            context = click.Context(command)
            inner = command.list_commands(context)
            yield from commands({f"{name} {n}": command.get_command(context, n) for n in inner})


def promises():
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            yield from _promises(f"{package.__name__}.{name}", getattr(package, name))
    for name, command in commands():
        words = (max(each.opts, key=len) for each in command.params)
        yield " ".join([name, *(word if word[0] == "-" else word.upper() for word in words)])


def _promises(name, thing):
    if not inspect.isclass(thing):
        yield name + _signature(thing)
        return
    is_built = thing.__name__ not in _RESULTS and not issubclass(thing, Exception)
    yield name + (_signature(thing) if is_built else "")
    fields = (
        [each.name for each in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    )
    ours = [base for base in thing.__mro__ if base.__module__.startswith("hushtally.aggregator.io")]
    ours += [base for base in thing.__bases__ if base.__name__.startswith("_")]
    for member in sorted({*vars(thing), *fields}.union(*map(vars, ours))):
        if not member.startswith("_") and f"{thing.__name__}.{member}" not in _INTERNAL:
            value = getattr(thing, member, None)
            is_method = inspect.isroutine(value) and not isinstance(value, cached_property)
            yield f"{name}.{member}" + (_signature(value) if is_method else "")


def _signature(function):
    bare = inspect.Parameter.empty
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=bare) for each in parameters]))


if __name__ == "__main__":
    print(*promises(), sep="\n")
