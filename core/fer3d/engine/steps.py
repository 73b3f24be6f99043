"""Calling steps. Evaluation and prediction both go through here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fer3d.components.base import Step
from fer3d.components.fitted import Fitted
from fer3d.components.per_scan import PerScan
from fer3d.data.item import Item
from fer3d.data.scan import LANDMARK_NAMES, Landmarks, Scan
from fer3d.engine.workers import Work
from fer3d.errors import RunError, UserError
from fer3d.experiment.pipeline import Preparation


def label(step: Step) -> str:
    return f"{step.kind} {step.name}"


def checked(step: Step, results: Sequence[Any], count: int) -> list[Any]:
    """A step's results, unless it broke its contract."""
    if len(results) != count:
        raise RunError(f"{label(step)} gave {len(results)} results for {count} scans. Fix it.")
    for result in results:
        if not isinstance(result, step.gives):
            raise RunError(
                f"{label(step)} gave a {type(result).__name__}, but declares "
                f"fer3d.{step.gives.__name__}. Fix the plugin."
            )
        for name, array in result.to_arrays().items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise UserError(
                    f"{label(step)} gave NaN or infinity in its {name}. Check its parameters and "
                    "the scan (fer3d inspect --picture)."
                )
    return list(results)


def apply(step: PerScan, items: Sequence[Item], work: Work) -> list[Any]:
    if not items:
        return []
    with work.timing(label(step), len(items)):
        return checked(step, step.apply_batch(items), len(items))


def transform(step: Fitted, items: Sequence[Any], work: Work) -> list[Any]:
    with work.timing(label(step), 0):
        return checked(step, step.transform(items), len(items))


def with_landmarks(
    scan: Scan,
    preparation: Preparation,
    work: Work,
    recall: Callable[[Callable[[], Landmarks]], Landmarks] = lambda find: find(),
) -> Scan:
    """The scan with the whole landmark set. `recall` may stand a stored answer in for a search."""
    if preparation.landmarks == "automatic":
        scan = replace(scan, landmarks={})
    if scan.landmarks.keys() >= set(LANDMARK_NAMES):
        return scan
    found = recall(lambda: apply(preparation.landmarker, [scan], work)[0])
    return replace(scan, landmarks=found.points, landmark_source=found.source)


def preprocessed(scan: Scan, preparation: Preparation, work: Work) -> Scan:
    for step in preparation.steps:
        [scan] = apply(step, [scan], work)
    return scan


def learnt_arrays(step: Fitted) -> dict[str, np.ndarray]:
    arrays = {name: np.asarray(value) for name, value in step.state.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise UserError(
                f"{label(step)}: state[{name!r}] is not an array of numbers, so it can't be saved "
                "without pickle. Store bytes as np.frombuffer(data, np.uint8)."
            )
    return arrays
