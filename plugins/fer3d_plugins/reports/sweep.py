"""A sweep's part of its report: the variants, and curves over its numeric axes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import pandas as pd

from fer3d import Result
from fer3d_plugins.reports.exhibits import Curves, Exhibit, Table, printable

MOST_LINES, MOST_CHARTS = 6, 4


def settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {_shown(value)}" for key, value in settings.items())


def _shown(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(one, str) for one in value):
        return " + ".join(value)
    return printable(value)


def sweep_exhibits(result: Result) -> list[Exhibit]:
    variants = result.variants
    points = [variant.metrics["variant"] for variant in variants]
    scores = pd.DataFrame(
        [(variant.accuracy, *variant.metrics["ci95"]) for variant in variants],
        columns=["accuracy", "ci95_low", "ci95_high"],
    )
    chosen = Counter(printable(choice["settings"]) for choice in result.metrics["choices"])
    table = pd.DataFrame(
        {
            "variant": [variant.folder.name for variant in variants],
            **{key: [_shown(point[key]) for point in points] for key in points[0]},
            **dict(scores.items()),
            "folds_chosen": [chosen[printable(point)] for point in points],
        }
    )
    charts = (islice(_curves(axis, points, scores), MOST_CHARTS) for axis in points[0])
    return [
        *(chart for some in charts for chart in some),
        Table(name="variants", title="Every variant's test score", data=table),
    ]


def _curves(axis: str, points: list[dict[str, Any]], scores: pd.DataFrame) -> Iterator[Curves]:
    values = [point[axis] for point in points]
    if axis == "seed" or not all(type(v) in (int, float) for v in values) or len(set(values)) < 2:
        return
    others = [{key: value for key, value in point.items() if key != axis} for point in points]
    names = [settings_text(settings) or "Accuracy" for settings in others]
    data = pd.concat([pd.DataFrame({"series": names, "value": values}), scores], axis=1)
    lines = list(dict.fromkeys(names))
    for start in range(0, len(lines), MOST_LINES):
        shown = lines[start : start + MOST_LINES]
        part = f" (lines {start + 1} to {start + len(shown)} of {len(lines)})"
        yield Curves(
            name="sweep",
            title=f"Accuracy against {axis}{part if len(lines) > MOST_LINES else ''}",
            data=data[data["series"].isin(shown)],
            x_label=axis,
        )
