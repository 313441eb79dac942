"""Write the reference, or with --check, say whether it is up to date."""

import click

from tools.reference import api, codes, columns, commands, keys, storage
from tools.reference.page import ROOT

_PAGES = {
    "metrics.md": keys.page,
    "commands.md": commands.page,
    "variables.md": commands.variables_page,
    "api.md": api.page,
    "columns.md": columns.page,
    "codes.md": codes.page,
    "storage.md": storage.page,
}


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and fail if a page is stale.")
def main(check: bool) -> None:
    """Generate docs/reference/ from the code."""
    faults = []
    for name, generate in _PAGES.items():
        page, path = generate(), ROOT / "docs" / "reference" / name
        faults += [f"{name}: {fault}" for fault in page.faults]
        if not check:
            path.write_text(page.text(), encoding="utf-8")
        elif path.read_text(encoding="utf-8") != page.text():
            faults.append(f"{name} is stale: run `python -m tools.reference`.")
    if faults:
        raise click.ClickException("\n".join(faults))


if __name__ == "__main__":
    main()
