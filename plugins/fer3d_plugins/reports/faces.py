"""Pictures of test scans for a report, which only `show_faces = true` asks for."""

import base64
import io
from dataclasses import dataclass

from matplotlib.image import imsave

from fer3d import Experiment, Result, UserError, preprocess
from fer3d_plugins.pictures.shading import shade, window_around

PIXELS, MOST_CLASSES = 280, 12


@dataclass(frozen=True)
class Face:
    scan: str
    label: str
    predicted: str
    png: str


def example_faces(experiment: Experiment, result: Result) -> list[Face]:
    """The surest right answer of each class, then the surest wrong one."""
    records = {
        dataset.subject_prefix + record.id: (dataset, record)
        for dataset in (experiment.dataset, experiment.test_dataset)
        if dataset is not None
        for record in dataset.records()
    }
    rows = result.predictions[result.predictions["scan"].isin(records)]
    scores = rows[[f"score_{label}" for label in result.classes]]
    rows = rows.assign(sure=scores.max(axis=1) - scores.mean(axis=1))
    rows = rows.sort_values("sure", ascending=False, kind="stable")
    right = rows["label"] == rows["predicted"]
    faces = []
    for side in (rows[right], rows[~right]):
        for label in result.classes[:MOST_CLASSES]:
            for row in side[side["label"] == label].head(1).to_dict("records"):
                dataset, record = records[row["scan"]]
                try:
                    scan = preprocess(dataset.load(record))
                except UserError:  # The default steps refuse what this experiment's own accept.
                    continue
                file = io.BytesIO()
                image = shade(scan, window_around(scan.vertices, PIXELS))
                imsave(file, image, format="png")
                png = base64.b64encode(file.getvalue()).decode()
                faces.append(Face(row["scan"], label, row["predicted"], png))
    return faces
