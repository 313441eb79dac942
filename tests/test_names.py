import ast
from collections import defaultdict

from support.reference import ROOT


def test_no_two_source_classes_share_a_name():
    homes = defaultdict(list)
    for part in ("client", "aggregator", "shared", "simulations"):
        for file in (ROOT / part / "hushtally").rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    homes[node.name].append(str(file.relative_to(ROOT)))
    assert "Client" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
