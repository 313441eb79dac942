import ast
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.reference import ROOT

_OPTIONAL = {"encapsulation.py": {"cryptography", "pyhpke"}, "http_connection.py": {"certifi"}}


def test_the_layers_in_pyproject_hold():
    command = [Path(sysconfig.get_path("scripts"), "lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("part", ["shared", "client"])
def test_the_device_needs_only_the_standard_library_and_mmh3(part):
    allowed = {*sys.stdlib_module_names, "hushtally", "mmh3"}
    for file in (ROOT / part).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in node.names:
                    module = getattr(node, "module", name.name).split(".")[0]
                    assert module in allowed | _OPTIONAL.get(file.name, set()), (file, module)


@pytest.mark.parametrize("part", ["aggregator", "simulations"])
def test_a_command_without_its_extra_says_what_to_install(part):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["click", "numpy", "pyarrow", "scipy"]))
import sysconfig
from pathlib import Path
from hushtally.{part}.__main__ import main
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip install '.[aggregator]'" in done.stderr
    assert "'FILE.whl[aggregator]'" in done.stderr
    assert "'hushtally[aggregator] @ git+URL'" in done.stderr
    assert "Traceback" not in done.stderr
