"""The picture that `fer3d predict --explain` draws."""

from pathlib import Path

from matplotlib.figure import Figure

from fer3d import Model, Scan
from fer3d_plugins.explanations.regions import region_evidence
from fer3d_plugins.pictures.panels import Painted, draw


def explain(model: Model, scan: Scan, path: Path) -> Figure:
    probabilities, evidence = region_evidence(scan, model.classes, model.probabilities)
    label = model.classes[probabilities.argmax()]
    painted = Painted(scan, evidence, "log-odds by region: red for, blue against")
    remark = ", by a model of synthetic faces" if model.synthetic else ""
    title = f"{label} ({probabilities.max():.0%}){remark}"
    return draw({path.stem: scan, f"what decided {label}": painted}, path, title)
