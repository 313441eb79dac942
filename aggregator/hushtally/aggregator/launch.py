"""Starting a command line, also where only the client's dependencies are installed."""

import io
import signal
import sys
from importlib import import_module


def launch(commands: str, program: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console that cannot show a value should not lose the whole result.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Schedulers stop a job with SIGTERM, which would otherwise leave temporary files behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        import_module(commands).command(prog_name=program)
    except ModuleNotFoundError as error:
        missing = (error.name or "hushtally").partition(".")[0]
        if missing == "hushtally":
            raise
        extra = "cluster" if missing in ("dask", "distributed") else "aggregator"
        sys.exit(
            f"Error: this command needs Hushtally's '{extra}' extra ({missing} is missing). "
            "Install it from where you got Hushtally:\n"
            f"  in a checkout:   pip install '.[{extra}]'\n"
            f"  from a wheel:    pip install 'FILE.whl[{extra}]'\n"
            f"  from a git URL:  pip install 'hushtally[{extra}] @ git+URL'"
        )
