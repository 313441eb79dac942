"""A sweep as a picture, or as one page that needs no other file."""

import base64
import io
import logging
import warnings
from typing import Any

import jinja2
import matplotlib
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from hushtally.aggregator.io.output import printable
from hushtally.simulations.trials.render import (
    heading,
    legend,
    readable_table,
    setting_text,
    value_text,
)
from hushtally.simulations.trials.sweep import Sweep
from hushtally.simulations.trials.trial import ROWS_KEPT

_WIDTH_INCHES, _PANEL_INCHES = 11, 4.4
_DOTS_PER_INCH = 130
_LONGEST_LABEL = 18
_MOST_LINES_NAMED = 12
_TRUTH_COLOUR, _MEAN_COLOUR, _ESTIMATE_COLOUR = "#c5cdd6", "#6b7785", "#0b5cad"
_STYLE: Any = {
    "text.parse_math": False,  # A value with dollar signs stays text.
    "svg.hashsalt": "hushtally",  # The same seed gives the same file.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
}

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Hushtally trials</title>
<style>
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 1rem }
  div { overflow-x: auto }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
  th, td { padding: .25rem .7rem; text-align: right; border-bottom: 1px solid #dde1e6 }
  p { white-space: pre-line }
  img { width: 100% }
</style>
<h1>Hushtally trials</h1>
<p>{{ heading }}</p>
<div><table>
  <tr>{% for name in table.column_names %}<th>{{ name }}</th>{% endfor %}</tr>
  {% for row in table.to_pylist() %}
  <tr>{% for cell in row.values() %}<td>{{ cell }}</td>{% endfor %}</tr>
  {% endfor %}
</table></div>
<p>{{ legend }}</p>
<img src="data:image/svg+xml;base64,{{ picture }}" alt="Estimates against the truth, and errors">
</html>
"""


def page(sweep: Sweep) -> bytes:
    html: str = jinja2.Template(_PAGE, autoescape=True).render(
        heading=heading(sweep),
        table=readable_table(sweep),
        legend=legend(sweep),
        picture=base64.b64encode(picture(sweep, "svg")).decode(),
    )
    return html.encode()


def picture(sweep: Sweep, image_format: str) -> bytes:
    """Truth against estimate and, if a number was swept, the curve of error along it."""
    along = _curve_axis(sweep)
    panels = 2 if along else 1
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = Figure((_WIDTH_INCHES, _PANEL_INCHES * panels), layout="constrained")
        figure.suptitle(heading(sweep), fontsize=11, fontweight="bold", wrap=True)
        _draw_estimates(figure.add_subplot(panels, 1, 1), sweep)
        if along:
            _draw_curve(figure.add_subplot(panels, 1, 2), sweep, along)
        figure.savefig(image, format=image_format, dpi=_DOTS_PER_INCH, metadata={"Date": None})
    if any("Glyph" in str(warning.message) for warning in caught):
        logging.getLogger(__name__).warning("The plot's font lacks some letters of the values.")
    return image.getvalue()


def _curve_axis(sweep: Sweep) -> str | None:
    def is_positive(name: str) -> bool:
        values = sweep.table[name].to_pylist()
        return all(type(value) in (int, float) and value > 0 for value in values)

    return next(filter(is_positive, sorted(sweep.swept, key="epsilon".__ne__)), None)


def _draw_estimates(axes: Axes, sweep: Sweep) -> None:
    point = sweep.points[len(sweep.points) // 2]
    rows = point.outcomes[0].rows.to_pydict()
    title = "Truth and estimate in one trial"
    if sweep.measure == "mean" and len(rows["value"]) == 1:
        rows = pa.concat_tables(each.rows for each in point.outcomes[:ROWS_KEPT]).to_pydict()
        rows["value"] = [str(number + 1) for number in range(len(rows["value"]))]
        title = "Truth and estimate in each trial"
    places = range(len(rows["value"]))
    if sweep.measure == "share":
        axes.bar(places, rows["truth"], color=_TRUTH_COLOUR, label="truth")
    else:  # A bar would rise from zero, which may be far from a mean.
        axes.plot(places, rows["truth"], "_", color=_MEAN_COLOUR, ms=16, mew=2, label="truth")
    axes.vlines(
        places, rows["low"], rows["high"], color=_ESTIMATE_COLOUR, label="95% confidence interval"
    )
    axes.plot(places, rows["estimate"], "o", color=_ESTIMATE_COLOUR, ms=3.5, label="estimate")
    is_crowded = len(places) > 6 and max(map(len, rows["value"])) > 2
    axes.set_xticks(places, map(_label, rows["value"]), rotation=90 * is_crowded, size=8)
    axes.set_xlim(-1, len(places))
    setting = [setting_text(name, point.setting[name]) for name in sweep.swept]
    axes.set_title(", ".join([title, *setting]))
    _finish(axes, sweep, sweep.measure)


def _draw_curve(axes: Axes, sweep: Sweep, along: str) -> None:
    lines: dict[str, list[dict[str, Any]]] = {}
    for row in sweep.table.sort_by(along).to_pylist():
        others = (setting_text(name, row[name]) for name in sweep.swept if name != along)
        if row["error"] is not None:
            lines.setdefault(", ".join(others) or "error", []).append(row)
    for number, (name, rows) in enumerate(lines.items()):
        axes.errorbar(
            [row[along] for row in rows],
            [row["error"] for row in rows],
            [row["error_sd"] or 0 for row in rows],
            marker="o",
            capsize=3,
            label=name if number < _MOST_LINES_NAMED else None,
        )
    axes.set(xscale="log", yscale="log", xlabel=along)
    ticks = sweep.table[along].unique().to_pylist()
    axes.set_xticks(ticks, map(value_text, ticks))
    axes.set_xticks([], minor=True)
    low, high = axes.get_ylim()
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
    axes.yaxis.set_major_locator(LogLocator(subs=steps))
    axes.yaxis.set_minor_formatter(NullFormatter())
    title = "Privacy against utility" if along == "epsilon" else f"Error against {along}"
    axes.set_title(f"{title}, with the spread between trials")
    _finish(axes, sweep, "root mean square error")


def _finish(axes: Axes, sweep: Sweep, label: str) -> None:
    def tick(number: float, _: int) -> str:
        return f"{100 * number:.4g}%" if sweep.measure == "share" else f"{number:,.6g}"

    axes.yaxis.set_major_formatter(FuncFormatter(tick))
    axes.set_ylabel(label)
    axes.grid(axis="y")
    axes.legend(loc="best", fontsize=9)


def _label(value: str) -> str:
    text = printable(value)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
