"""Accuracy against corruption of the test scans, with training left clean."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from fer3d import Experiment, Result, Study, StudyRequest, UserError
from fer3d_plugins.reports.exhibits import Curves, Table, scored
from fer3d_plugins.reports.wording import protocol_note
from fer3d_plugins.studies.folder import Findings, publish
from fer3d_plugins.studies.rows import Rows, run_rows

LEVELS: dict[str, Sequence[float]] = {
    "noise.sigma": (0.25, 0.5, 1, 2),
    "pose.degrees": (15, 30, 45, 60),
    "occlusion.diameter": (20, 40, 60, 80),
    "resolution.spacing": (2, 4, 6, 8),
}
#: Each axis's label, and whether the clean scans stand at its zero.
AXES = {
    "noise.sigma": ("Noise in depth (standard deviation, mm)", True),
    "pose.degrees": ("Turn from the front (degrees)", True),
    "occlusion.diameter": ("Diameter of the hidden disc (mm)", True),
    "resolution.spacing": ("Distance between samples (mm)", False),
}
CLEAN, MOST_LEVELS = "clean", 100
GIVEN_LANDMARKS = (
    "Given landmarks: they stay exact however the surface is corrupted, so these curves flatter "
    "whatever rests on them. Set landmarks=automatic to find them on the corrupted scans."
)


def robustness(
    source: Any, levels: Mapping[str, Sequence[float]] | None, request: StudyRequest
) -> Study:
    clean = request.load(source)
    if any(variant.test_augment for variant in clean.variants_or_self()):
        raise UserError("test_augment: robustness curves set this key themselves. Remove it.")
    curves = {key: _checked(key, values) for key, values in (levels or LEVELS).items()}
    experiments: dict[str, Experiment] = {CLEAN: clean}
    for key, values in curves.items():
        augmenter, parameter = key.split(".")
        for value in values:
            corrupted = {"test_augment": {"use": augmenter, parameter: value}, "skip_faulty": True}
            experiments[_row_name(key, value)] = request.load(source, corrupted)
    with run_rows(experiments, request) as rows:
        return publish(_findings(clean.name, curves, rows), rows.folder)


def _checked(key: str, values: Any) -> list[float]:
    if not (
        re.fullmatch(r"[\w-]+\.\w+", key)
        and isinstance(values, list | tuple)
        and 1 <= len(values) <= MOST_LEVELS
        and all(isinstance(value, int | float) for value in values)
    ):
        raise UserError(
            f"--levels {key}: give an augmenter's parameter and a list of 1 to {MOST_LEVELS} "
            "numbers, as in 'pose.degrees=[15,30,45]'."
        )
    return sorted(set(values))


def _row_name(key: str, value: float) -> str:
    return f"{key}-{value}"


def _scores(clean: Result, corrupted: Result) -> dict[str, float]:
    """Scored on the clean run's test scans, so that one that became unusable counts as wrong."""
    keys = ["scan", "repeat", "fold"]
    rows = clean.predictions[[*keys, "subject", "label"]].merge(
        corrupted.predictions[[*keys, "predicted"]], how="left", on=keys
    )
    return {**scored(rows), "unusable": rows.loc[rows["predicted"].isna(), "scan"].nunique()}


def _findings(name: str, curves: Mapping[str, list[float]], rows: Rows) -> Findings:
    clean = rows.results[CLEAN]
    baseline = {"corruption": "none", "level": float("nan"), **_scores(clean, clean)}
    table, figures = [baseline], []
    for key, values in curves.items():
        points = []
        for value in values:
            row = _row_name(key, value)
            scores = _scores(clean, rows.results[row]) if row in rows.results else rows.scores(row)
            points.append({"corruption": key, "level": value, **scores})
        table += points
        label, starts_clean = AXES.get(key, (key, False))
        if starts_clean and 0 not in values:
            points.insert(0, baseline | {"corruption": key, "level": 0})
        if (data := pd.DataFrame(points))["accuracy"].notna().any():
            title = f"{key.partition('.')[0].capitalize()}: accuracy of {name}"
            note = f"On clean scans it is {clean.accuracy:.1%}."
            figures.append(Curves(name=key, title=title, data=data, x_label=label, notes=[note]))
    given = set(clean.predictions["landmarks"]) != {"automatic"}
    notes = [
        f"Protocol: {protocol_note(clean)}",
        "Training scans are clean. A test scan that becomes unusable counts as wrong.",
    ]
    summary = Table(name="robustness", title="All levels", data=pd.DataFrame(table))
    return Findings(
        f"Robustness of {name}",
        list(rows.results.values()),
        [*figures, summary, *rows.not_run()],
        notes,
        [GIVEN_LANDMARKS] if given else [],
    )
