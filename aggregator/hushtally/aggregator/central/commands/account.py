"""`hushtally central account`."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Context
from pathlib import Path

import click
import pyarrow as pa

from hushtally.aggregator.central.accounting.accountant import (
    METHODS,
    UnattainableTargetError,
    account,
    noise_for,
)
from hushtally.aggregator.central.accounting.privacy_loss import MECHANISMS
from hushtally.aggregator.central.accounting.renyi import zcdp_epsilon
from hushtally.aggregator.central.accounting.steps import (
    MAX_STEPS,
    MIN_SAMPLING_RATE,
    MULTIPLIER_LIMITS,
    Steps,
    mechanism_of,
)
from hushtally.aggregator.central.commands import options
from hushtally.aggregator.central.commands.output import check_out, show_table
from hushtally.aggregator.central.parameters import number
from hushtally.aggregator.central.privacy import (
    ADD_OR_REMOVE,
    DELTA_LIMITS,
    EPSILON_LIMITS,
    RHO_LIMITS,
)
from hushtally.shared.errors import InputError
from hushtally.shared.settings import Settings
from hushtally.shared.text_encoding import encoding_of

_SHOWN_DIGITS = 6


@click.command(context_settings={"show_default": True})
@click.option("--noise-multiplier", type=float, help="Sigma, or Laplace scale, over sensitivity.")
@click.option("--epsilon-each", type=float, help="Or the epsilon of each Laplace step.")
@click.option("--target-epsilon", type=float, help="Or find the least noise that meets this.")
@click.option("--rho", type=float, help="Or a total in zCDP, to state as epsilon.")
@click.option("--plan", metavar="FILE", help="Or a TOML file of [[steps]] of several kinds.")
@click.option(
    "--mechanism",
    type=click.Choice(list(MECHANISMS)),
    show_default="gaussian, or discrete-laplace with --epsilon-each",
    help="`query` draws discrete noise, and `train` continuous Gaussian.",
)
@click.option("--steps", "count", default=1, help="How many releases.")
@click.option("--sampling-rate", default=1.0, help="The probability that a step samples a person.")
@click.option("--delta", default=1e-6, help="Of the whole plan.")
@click.option(
    "--method",
    "methods",
    type=click.Choice(list(METHODS)),
    multiple=True,
    default=list(METHODS),
    help="Repeatable.",
)
@options.out
def command(
    noise_multiplier: float | None,
    epsilon_each: float | None,
    target_epsilon: float | None,
    rho: float | None,
    plan: str | None,
    mechanism: str | None,
    count: int,
    sampling_rate: float,
    delta: float,
    methods: Sequence[str],
    out: str | None,
) -> None:
    """Give the epsilon of releases that are fixed beforehand, or find their noise. Reads no data.

    Each method gives an upper bound, so the smallest holds.

    \b
    Examples:
      hushtally central account --epsilon-each 0.1 --steps 1000 --delta 1e-6
      hushtally central account --target-epsilon 2 --steps 600 --sampling-rate 0.05
    """
    if [noise_multiplier, epsilon_each, target_epsilon, rho, plan].count(None) != 4:
        raise click.UsageError(
            "Give one of --noise-multiplier, --epsilon-each, --target-epsilon, --rho and --plan."
        )
    describes_all = plan is not None or rho is not None
    if describes_all and (mechanism, count, sampling_rate) != (None, 1, 1):
        raise click.UsageError("--plan and --rho take no --mechanism, --steps or --sampling-rate.")
    check_out(out, plan)
    mechanism = mechanism or ("gaussian" if epsilon_each is None else "discrete-laplace")
    multiplier = 1.0 if noise_multiplier is None else noise_multiplier
    steps = Steps(mechanism, multiplier, count=count, sampling_rate=sampling_rate)
    if target_epsilon is not None:
        found = [_least_noise(steps, target_epsilon, delta, method) for method in methods]
        columns = {"noise_multiplier": pa.array(found, pa.float64())}
    elif rho is not None:
        epsilon = zcdp_epsilon(
            number("rho", rho, *RHO_LIMITS), number("delta", delta, *DELTA_LIMITS)
        )
        methods, columns = ["renyi"], {"epsilon": pa.array([_rounded_up(epsilon)])}
    else:
        all_steps = [_with_epsilon(steps, epsilon_each)] if plan is None else _read_plan(plan)
        epsilons = [account(*all_steps, delta=delta, method=method) for method in methods]
        columns = {"epsilon": pa.array(map(_rounded_up, epsilons))}
    table = pa.table({"method": methods, **columns, "delta": [delta] * len(methods)})
    show_table(table, out, {"neighbours": ADD_OR_REMOVE})
    noise = "" if describes_all else f"The noise is {mechanism}. "
    click.echo(f"{noise}Neighbours {ADD_OR_REMOVE}.", err=True)


def _with_epsilon(steps: Steps, epsilon_each: float | None) -> Steps:
    if epsilon_each is None:
        return steps
    if not mechanism_of(steps).pure:
        raise click.UsageError("--epsilon-each is for Laplace noise. Give --noise-multiplier.")
    return replace(steps, noise_multiplier=1 / number("epsilon", epsilon_each, *EPSILON_LIMITS))


def _least_noise(like: Steps, epsilon: float, delta: float, method: str) -> float | None:
    try:
        steps = noise_for(
            like.mechanism,
            epsilon=epsilon,
            delta=delta,
            count=like.count,
            sampling_rate=like.sampling_rate,
            method=method,
        )
    except UnattainableTargetError as error:
        click.echo(f"Warning: {error}.", err=True)
        return None
    return _rounded_up(steps.noise_multiplier)


def _rounded_up(value: float) -> float:
    # The last bits are only rounding: a thousand times 0.1 is 100.
    context = Context(prec=_SHOWN_DIGITS, rounding=ROUND_CEILING)
    return float(context.create_decimal(f"{value:.14g}"))


def _read_plan(path: str) -> list[Steps]:
    raw = Path(path).read_bytes()
    try:
        document = Settings(tomllib.loads(raw.decode(encoding_of(raw))), path)
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    document.allow_only(["steps"])
    tables = document.get("steps")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise document.wrong("steps", "a list of tables, each headed [[steps]]")
    return [_read_steps(Settings(table, path, "steps")) for table in tables]


def _read_steps(settings: Settings) -> Steps:
    settings.allow_only(["mechanism", "noise_multiplier", "count", "sampling_rate"])
    return Steps(
        settings.choice("mechanism", MECHANISMS),
        settings.number("noise_multiplier", *MULTIPLIER_LIMITS),
        count=settings.integer("count", 1, MAX_STEPS, default=1),
        sampling_rate=settings.number("sampling_rate", MIN_SAMPLING_RATE, 1, default=1),
    )
