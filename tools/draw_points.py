"""Draw the pictures of docs/points.md from the demo dataset."""

from pathlib import Path

from fer3d import Scan
from fer3d_plugins.augmenters.cpd import Cpd
from fer3d_plugins.augmenters.transfer import Transfer
from fer3d_plugins.datasets.demo import Demo
from fer3d_plugins.pictures.panels import draw
from fer3d_plugins.preprocessors.align import Align
from fer3d_plugins.preprocessors.crop import Crop
from fer3d_plugins.preprocessors.despike import Despike
from fer3d_plugins.preprocessors.fill_holes import FillHoles
from fer3d_plugins.preprocessors.smooth import Smooth
from fer3d_plugins.representations.level_curves import LevelCurves

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def face(name: str) -> Scan:
    demo = Demo()
    scan = demo.load(next(record for record in demo.records() if record.id == name))
    for step in (Align(), Despike(), FillHoles(), Crop(), Smooth()):
        scan = step.apply(scan)
    return scan


def main() -> None:
    target, neutral, reference = map(face, ["S002_surprise_4", "S002_neutral", "S001_neutral"])
    curves = {
        "Scan": target,
        "One curve of 6 mm": LevelCurves(points=3200, curves=1, radius=6).apply(target),
        "Shipped size": LevelCurves(points=204, curves=1, radius=6, cheeks=False).apply(target),
        "Paper's size": LevelCurves().apply(target),
    }
    draw(curves, IMAGES / "level_curves.png", "Level curves on a synthetic face")
    faces = {
        "Reference": reference,
        "Target": target,
        "Target's neutral": neutral,
        "CPD on landmarks": Cpd().build([target, reference]),
        "CPD on dense points": Cpd(fit="dense").build([target, reference]),
        "Transfer": Transfer().build([target, neutral, reference]),
    }
    draw(faces, IMAGES / "synthesis.png", "One expression on another synthetic face")


if __name__ == "__main__":
    main()
