"""The picture that `fer3d predict --explain` draws."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fer3d import Model, Scan
from fer3d_plugins.explanations.regions import region_evidence
from fer3d_plugins.pictures.panels import Painted, draw

#: Millimetres from the nose tip. A pipeline that doesn't crop would otherwise show the shoulders.
_FACE_REACH = 115


def explain(model: Model, scan: Scan, path: Path) -> Figure:
    probabilities, evidence = region_evidence(scan, model.classes, model.probabilities)
    label = model.classes[probabilities.argmax()]
    near = np.linalg.norm(scan.vertices - scan.landmarks["nose_tip"], axis=1) < _FACE_REACH
    face = replace(scan, triangles=scan.triangles[near[scan.triangles].all(axis=1)])
    painted = Painted(face, evidence, "log-odds by region: red for, blue against")
    remark = ", by a model of synthetic faces" if model.synthetic else ""
    title = f"{label} ({probabilities.max():.0%}){remark}"
    return draw({path.stem: face, f"what decided {label}": painted}, path, title)
