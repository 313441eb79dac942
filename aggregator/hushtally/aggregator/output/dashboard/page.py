"""Writing the page: one file, with its data, styles, scripts and charting library inside."""

import base64
import hashlib
import re
from collections.abc import Iterable
from importlib.resources import files

import jinja2

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.output import json_text, printable, write_text
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.dashboard.history import Earlier, histories_of
from hushtally.aggregator.output.dashboard.page_data import packed_results, page_contents
from hushtally.shared.metric import Metric

_ASSETS = files("hushtally.aggregator.output.dashboard") / "assets"
_STYLES = ("page.css", "parts.css")
_MAIN_SCRIPT = "main.js"
_IMPORT = re.compile(r'^import [^;]+ from "\./([^"]+)";\n', re.MULTILINE)


def write_dashboard(
    results: Iterable[Result],
    target: Location,
    problems: Iterable[str] = (),
    current: Iterable[Metric] = (),
    earlier: Earlier | None = None,
) -> None:
    """`results` are pooled over versions: one for each metric, span, period and group.

    `problems` are messages about broken files or metrics. `current` are the versions in use now.

    `results` may come in any order. They are read once and only their leading rows are kept, so
    a generator of large tables needs little memory.
    """
    histories = histories_of(results, earlier)
    messages = [printable(problem) for problem in problems]
    contents = page_contents(histories, current) | {"problemCount": len(messages)}
    library = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    script = _bundle(_MAIN_SCRIPT, set())
    template = jinja2.Template(
        _asset("page.html.jinja"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = template.render(
        summaries=contents["summaries"],
        # Inside a script element, only "<" could end the data early.
        contents_json=json_text(contents).replace("<", "\\u003c"),
        packed_results=map(packed_results, histories),
        problems=messages,
        styles="\n".join(map(_asset, _STYLES)),
        library=library,
        script=script,
        allowed_scripts=" ".join(map(_policy_hash, (library, script))),
    )
    write_text(page, target)


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _bundle(name: str, included: set[str]) -> str:
    """A module with its imports pasted in, since a page opened from a file cannot load any."""
    if name in included:
        return ""
    included.add(name)
    return _IMPORT.sub(lambda found: _bundle(found[1], included), _asset(name))


def _policy_hash(script: str) -> str:
    """How a Content-Security-Policy names the one inline script that may run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
