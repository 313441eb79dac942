"""The first release, from the repository's history."""

import subprocess

import pytest

from support.collector import patched_program
from support.reference import ROOT

RELEASE = "b738f4d"


def released_imports(folder, part):
    """A line of Python after which `shared` and this part are the release's."""
    parts = ("shared", part)
    archive = subprocess.run(["git", "archive", RELEASE, *parts], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return f"import sys; sys.path[:0] = {[str(folder / part) for part in parts]}"


def released_program(folder):
    """The command line of the release's `hushtally`."""
    return patched_program(released_imports(folder, "aggregator"))
