"""`hushtally export`."""

import click

from hushtally.aggregator.io.output import output_location, suffix_of, write_text
from hushtally.aggregator.output.export.descriptors import compile_metrics
from hushtally.aggregator.output.export.typescript import SUFFIXES, exported_files
from hushtally.shared.metrics_file import load_metrics


@click.command()
@click.option("--metrics", "source", metavar="FILE", required=True, help="metrics.toml.")
@click.option(
    "--out",
    metavar="FILE",
    required=True,
    help="A .ts module, which holds the types too. Or .json or .js, with the types beside it.",
)
def command(source: str, out: str) -> None:
    """Compile metrics.toml into descriptors, for clients in other languages.

    \b
    Examples:
      hushtally export --metrics metrics.toml --out metrics.json
      hushtally export --metrics metrics.toml --out src/metrics.ts
    """
    target = output_location(out, SUFFIXES)
    compiled = compile_metrics(list(load_metrics(source).values()))
    stem = target.name.rpartition(".")[0]
    for suffix, text in exported_files(compiled, suffix_of(target)).items():
        file = target if suffix == suffix_of(target) else target.parent / (stem + suffix)
        write_text(text, file)
        click.echo(f"Wrote {file}", err=True)
