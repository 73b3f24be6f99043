"""Filling in the templates. Pages hold no script, and their charts are CSS and inline SVG."""

from functools import cache
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from fer3d_plugins.reports.exhibits import Curves, percent, printable

#: The least room between two labels of an x axis, as a percentage of its length.
_LABEL_GAP = 9


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda v: printable(v) if isinstance(v, str) and not isinstance(v, Markup) else v,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "count": "{:,}".format, "duration": _duration}
    environment.globals["plot"] = _plot
    return environment


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _plot(curves: Curves) -> dict[str, Any]:
    """Ticks and points, as percentages of the chart from its top left, so it fits any width."""
    values, ticks, lines = curves.x_values(), curves.y_ticks(), curves.lines()
    scale = np.log if curves.is_logarithmic() else np.asarray
    first, last = scale(values[[0, -1]])

    def left(x: float) -> float:
        return 5 + 90 * float((scale(x) - first) / (last - first)) if last > first else 50

    def top(share: float) -> float:
        return round(100 * (ticks[-1] - 100 * share) / (ticks[-1] - ticks[0]), 2)

    x_ticks: list[tuple[float, str]] = []
    for value in values:
        if not x_ticks or left(value) - x_ticks[-1][0] >= _LABEL_GAP:
            x_ticks.append((round(left(value), 2), f"{value:g}"))
    drawn = {}
    for number, (name, line) in enumerate(lines):
        shift = 0.7 * (number - (len(lines) - 1) / 2)
        drawn[name] = [
            {
                "left": round(left(point["x"]) + shift, 2),
                **{key: top(point[key]) for key in ("accuracy", "ci95_low", "ci95_high")},
                "hint": f"{name}, {point['x']:g}: {percent(point['accuracy'])}%",
            }
            for point in line.to_dict("records")
        ]
    return {"x_ticks": x_ticks, "y_ticks": [(top(t / 100), t) for t in ticks], "lines": drawn}
