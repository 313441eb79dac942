"""The public names that tests/golden/interface.txt pins, with their docstrings."""

import ast
import inspect
import re
import textwrap
from importlib import import_module
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any

from tools.reference.page import ROOT, Page, code, markdown

_LINE_LENGTH = 76


def page() -> Page:
    page = Page("Python API", "These names are public and stable. All other modules may change.")
    seen: dict[int, str] = {}
    for package, names in _pinned().items():
        module = import_module(package)
        page.add(f"## {package}", _prose(module.__doc__))
        for name, (signature, members) in names.items():
            thing = getattr(module, name)
            page.add(f"### {name}")
            if seen.setdefault(id(thing), package) != package:
                page.add(f"The same as `{seen[id(thing)]}.{name}`.")
                continue
            _add_callable(page, name, signature, thing, members)
            _add_members(page, thing, members)
    return page


def _pinned() -> dict[str, dict[str, tuple[str, dict[str, str]]]]:
    """Each package's names, with their signatures and those of their members."""
    packages: dict[str, dict[str, tuple[str, dict[str, str]]]] = {}
    lines = (ROOT / "tests" / "golden" / "interface.txt").read_text(encoding="utf-8")
    for owner, name, signature in re.findall(r"^(hushtally[\w.]*)\.(\w+)(.*)$", lines, re.M):
        if inspect.ismodule(resolve_name(owner)):
            packages.setdefault(owner, {})[name] = (signature, {})
        else:
            package, _, parent = owner.rpartition(".")
            packages[package][parent][1][name] = signature
    return packages


def _add_callable(page: Page, name: str, signature: str, thing: Any, fields: Any = ()) -> None:
    prose, _, listed = (inspect.getdoc(thing) or "").partition("\nArgs:\n")
    if not prose or prose.startswith(f"{name}("):
        page.faults.append(f"{name} has no docstring.")
    described = dict(re.findall(r"^    \**(\w+): (.*(?:\n {8}.*)*)", listed, re.M))
    parameters = inspect.signature(thing).parameters if signature else {}
    if signature:
        shown = re.sub(r"<built-in function (\w+)>", r"\1", re.sub(r"\bself(, )?", "", signature))
        lines = textwrap.wrap(name + shown, _LINE_LENGTH, subsequent_indent="    ")
        page.add("\n".join(["```text", *lines, "```"]))
    page.add(_prose(prose))
    # An argument needs no row if the text names it, or if it is described as a field.
    names = [
        each for each in parameters if each != "self" and (each in described or each not in fields)
    ]
    page.table(
        ("Argument", "Meaning"),
        (
            (f"`{each}`", markdown(described.get(each, "")))
            for each in names
            if each in described or f"`{each}`" not in prose
        ),
    )


def _add_members(page: Page, owner: Any, members: dict[str, str]) -> None:
    fields = _field_docstrings(owner) if members else {}
    attributes = {
        name: fields.get(name) or _getter_doc(owner, name)
        for name, signature in members.items()
        if not signature
    }
    all_text = " ".join([owner.__doc__, *attributes.values()])
    page.table(
        ("Attribute", "Meaning"),
        (
            (code(name), markdown(text))
            for name, text in attributes.items()
            if text or not re.search(f"`{name}`|  {name}: ", all_text)
        ),
    )
    for name, signature in members.items():
        if signature:
            page.add(f"#### {owner.__name__}.{name}")
            _add_callable(page, name, signature, getattr(owner, name))


def _getter_doc(owner: Any, name: str) -> str:
    member = getattr(owner, name, None)
    if isinstance(member, property) or hasattr(member, "attrname"):
        return inspect.getdoc(member) or ""
    return ""


def _field_docstrings(owner: Any) -> dict[str, str]:
    """The strings that follow annotated fields, which Python does not keep."""
    found = {}
    for base in reversed(owner.__mro__):
        if base.__module__.startswith("hushtally"):
            (definition,) = ast.parse(inspect.getsource(base)).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    return found


def _prose(docstring: str | None) -> str:
    return "\n\n".join(map(markdown, (docstring or "").strip().split("\n\n")))
