import ast
import subprocess
import sys

import pytest

from support.reference import ROOT

MAY_IMPORT = {
    "shared": {"shared"},
    "client": {"client", "shared"},
    "aggregator": {"aggregator", "shared"},
    "simulations": {"simulations", "aggregator", "client", "shared"},
}


def imports(part):
    for file in (ROOT / part).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{file} has a relative import"
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    for file, module in imports(part):
        if module.startswith("hushtally."):
            assert module.split(".")[1] in MAY_IMPORT[part], f"{file} imports {module}"


@pytest.mark.parametrize("part", ["shared", "client"])
def test_the_device_needs_only_the_standard_library_and_mmh3(part):
    allowed = {*sys.stdlib_module_names, "hushtally", "mmh3"}
    for file, module in imports(part):
        extra = {"encapsulation.py": {"pyhpke"}, "http_connection.py": {"certifi"}}.get(
            file.name, set()
        )
        assert module.split(".")[0] in allowed | extra, f"{file} imports {module}"


def test_the_pipeline_never_imports_central():
    for file, module in imports("aggregator"):
        if "central" not in file.relative_to(ROOT).parts:
            assert not module.startswith("hushtally.aggregator.central"), file


@pytest.mark.parametrize("part", ["aggregator", "simulations"])
def test_a_command_without_its_extra_says_what_to_install(part):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["click", "numpy", "pyarrow", "scipy"]))
from hushtally.{part}.__main__ import main
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip install '.[aggregator]'" in done.stderr
    assert "'FILE.whl[aggregator]'" in done.stderr
    assert "'hushtally[aggregator] @ git+URL'" in done.stderr
    assert "Traceback" not in done.stderr
