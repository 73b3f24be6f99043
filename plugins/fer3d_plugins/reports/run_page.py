"""`report.html` and `confusion.svg`, for every run."""

from typing import Any

import pandas as pd

from fer3d import Result, Run, write_atomically
from fer3d_plugins.reports.exhibits import Bars, Confusion, Table, percent, scored
from fer3d_plugins.reports.html import render
from fer3d_plugins.reports.sweep import settings_text, sweep_exhibits
from fer3d_plugins.reports.wording import landmark_note

#: Longer lists of skipped scans are in metrics.json.
MOST_FAULTS = 200


def write_report(run: Run, result: Result) -> None:
    predictions, metrics = result.predictions, result.metrics
    confusion = Confusion.of(result.confusion, name="confusion", title="Confusion")
    faces = []
    if run.experiment.show_faces and not run.sweep:
        from fer3d_plugins.reports.faces import example_faces

        faces = example_faces(run.experiment.variants_or_self()[0], result)
    by_intensity = predictions.groupby("intensity")
    page = render(
        "run.html",
        title=metrics["name"],
        caveats=[*result.caveats, *_further_caveats(result)],
        metrics=metrics,
        experiment=(result.variants or [result])[0].experiment,
        splits=predictions.groupby(["repeat", "fold"]).ngroups,
        guessing=predictions["label"].value_counts(normalize=True).max(),
        confusion=confusion,
        classes=class_bars(result, name="classes", title="Accuracy by class"),
        intensities=_bars(
            "intensity",
            {f"Level {level}": rows for level, rows in by_intensity},
            name="intensities",
            title="Accuracy by intensity",
        ),
        subjects=_subjects(predictions),
        sweep=sweep_exhibits(result) if result.variants else [],
        stages=sorted(metrics["seconds"].items(), key=lambda stage: -stage[1]),
        faults=list(metrics["faults"].items())[:MOST_FAULTS],
        landmarks=landmark_note(result),
        faces=faces,
        source=(result.folder / "experiment.toml").read_text(encoding="utf-8").splitlines(),
    )
    write_atomically(result.folder / "report.html", page)
    picture = render("confusion.svg", confusion=confusion, caveats=result.caveats)
    write_atomically(result.folder / "confusion.svg", picture)


def class_bars(result: Result, **fields: Any) -> Bars:
    groups = dict(list(result.predictions.groupby("label")))
    return _bars("class", {c: groups[c] for c in result.classes if c in groups}, **fields)


def _bars(heading: str, groups: dict[Any, pd.DataFrame], **fields: Any) -> Bars:
    rows = [{heading: name, **scored(group)} for name, group in groups.items()]
    return Bars(data=pd.DataFrame(rows), **fields)


def _subjects(predictions: pd.DataFrame) -> Table:
    right = predictions.assign(right=predictions["label"] == predictions["predicted"])
    data = right.groupby("subject").agg(scans=("scan", "nunique"), accuracy=("right", "mean"))
    ranked = data.sort_values("accuracy", kind="stable").reset_index()
    return Table(name="subjects", title="Accuracy by subject", data=ranked)


def _further_caveats(result: Result) -> list[str]:
    metrics, caveats = result.metrics, []
    if "variant" in metrics:
        caveats.append(
            f"One variant of a sweep: {settings_text(metrics['variant'])}. Report the sweep's own "
            "result, since the best of several test scores is too high."
        )
    if corruption := (result.variants or [result])[0].experiment.get("test_augment"):
        text = f"Altered test scans: {settings_text(corruption).removeprefix('use = ')}."
        if lost := metrics["skipped"]:
            floor = metrics["accuracy"] * metrics["scans"] / (metrics["scans"] + lost)
            text += (
                f" Scans left out as unusable: {lost:,}. If they count as wrong, the accuracy is "
                f"{percent(floor)}%."
            )
        caveats.append(text)
    return caveats
