"""Commands whose every flag can come from a HUSHTALLY_* variable."""

import os
from typing import Any

import click

_EPILOG = (
    "Each flag can come from a variable: --some-flag is HUSHTALLY_SOME_FLAG. A flag wins over its "
    f"variable. Separate repeated files by '{os.pathsep}', and other repeated values by spaces."
)


class EnvironmentCommand(click.Command):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.epilog = _EPILOG
        for option in self.params:
            name = f"HUSHTALLY_{max(option.opts, key=len).lstrip('-').replace('-', '_').upper()}"
            # Kubernetes sets HUSHTALLY_PORT=tcp://... beside any service named hushtally.
            if name != "HUSHTALLY_PORT" or "://" not in os.environ.get(name, ""):
                option.envvar = name
            # Click splits a list of paths as PATH is split, so a path may hold a space.
            if option.type is click.STRING and (option.metavar or "").endswith("FILE"):
                option.type = click.Path(readable=False)
