"""A sweep's result: in each fold, the variant that did best in inner folds by subject."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fer3d.engine.evaluation import Job
from fer3d.engine.splitting import check_splits, validation_splits
from fer3d.errors import naming
from fer3d.events import Fold
from fer3d.results.result import Result

# These change what is tested, so they are conditions to report and not settings to choose.
CONDITIONS = ("dataset", "test_dataset", "protocol", "test_augment", "skip_faulty")

Point = Mapping[str, Any]


def contenders(points: Sequence[Point]) -> list[list[int]]:
    """For each seed, the variants to choose among: those under the conditions' first values."""
    conditions = [key for key in points[0] if key.split(".")[0] in CONDITIONS]
    by_seed = defaultdict(list)
    for number, point in enumerate(points):
        if all(point[key] == points[0][key] for key in conditions):
            by_seed[point.get("seed")].append(number)
    return list(by_seed.values())


def inner_jobs(points: Sequence[Point], jobs: Sequence[Job]) -> dict[tuple[int, int], Job]:
    """The checked inner folds that the choice needs, by the numbers of their variant and split."""
    inner = {}
    for number in (number for group in contenders(points) if len(group) > 1 for number in group):
        experiment = jobs[number].experiment
        for position, split in enumerate(jobs[number].splits):
            with naming("in the inner folds that choose a setting"):
                splits = validation_splits(split, experiment.inner_folds, experiment.seed)
                check_splits(experiment, splits)
            inner[number, position] = replace(jobs[number], splits=splits)
    return inner


def choose(
    points: Sequence[Point],
    jobs: Sequence[Job],
    folds: Sequence[Sequence[Fold]],
    evaluate: Callable[[Sequence[Job]], list[list[Fold]]],
) -> tuple[list[Fold], list[dict[str, Any]]]:
    """The chosen variants' folds, with each seed as a further repeat, and the choices made."""
    groups = contenders(points)
    inner = inner_jobs(points, jobs)
    accuracies = {
        place: np.average([f.accuracy for f in held], weights=[len(f.predictions) for f in held])
        for place, held in zip(inner, evaluate(list(inner.values())) if inner else [], strict=True)
    }
    chosen: list[Fold] = []
    choices = []
    for group in groups:
        first_repeat = max((fold.repeat + 1 for fold in chosen), default=0)
        for position in range(len(folds[group[0]])):
            best = group[
                int(np.argmax([accuracies.get((number, position), 0) for number in group]))
            ]
            fold = folds[best][position]
            repeat = first_repeat + fold.repeat
            chosen.append(
                replace(fold, repeat=repeat, predictions=fold.predictions.assign(repeat=repeat))
            )
            choices.append({"repeat": repeat, "fold": fold.fold, "settings": points[best]})
    return chosen, choices


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def variant_table(variants: Sequence[Result]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "variant": variant.folder.name,
            **{
                key: value if isinstance(value, int | float) else as_text(value)
                for key, value in variant.metrics["variant"].items()
            },
            **{key: variant.metrics[key] for key in ("accuracy", "mean_recall")},
            **dict(zip(("ci95_low", "ci95_high"), variant.metrics["ci95"], strict=True)),
            **variant.flags,
        }
        for variant in variants
    )
