"""From fitted folds to the table of predictions."""

import pandas as pd

from fer3d.engine.evaluation import FittedFold
from fer3d.events import Fold
from fer3d.results.metrics import SCORE


def fold_result(fitted: FittedFold) -> Fold:
    split, scores = fitted.split, fitted.scores()
    predictions = pd.DataFrame(
        {
            "scan": [record.id for record in split.test],
            "subject": [record.subject for record in split.test],
            "repeat": split.repeat,
            "fold": split.fold,
            "label": [record.label for record in split.test],
            "predicted": [fitted.classes[best] for best in scores.argmax(axis=1)],
            **{SCORE + name: scores[:, k] for k, name in enumerate(fitted.classes)},
            "intensity": pd.array([record.intensity for record in split.test], dtype="Int64"),
            "landmarks": [fitted.job.notes[record]["landmarks"] for record in split.test],
            "checksum": [fitted.job.notes[record]["shape"][:12] for record in split.test],
            **fitted.job.flags,
        }
    )
    curves = {
        f"{place.split('.')[0]}/{name}": values
        for place, fit in fitted.fits.items()
        for name, values in fit.state.notes["curves"].items()
    }
    return Fold(split.repeat, split.fold, predictions, curves)
