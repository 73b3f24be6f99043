"""A fitted pipeline that labels new scans."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from fer3d.catalog import Catalog
from fer3d.data.scan import Scan
from fer3d.engine import steps
from fer3d.engine.preparing import batches
from fer3d.engine.workers import Work
from fer3d.errors import UserError, naming
from fer3d.experiment.pipeline import Pipeline


@dataclass(frozen=True)
class Prediction:
    """A scan's label and calibrated probabilities, or the `error` that prevented them."""

    scan: str
    label: str | None = None
    probabilities: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Model:
    """`fer3d.train` makes one, and `fer3d.load_model` opens a saved one."""

    name: str
    #: Its fitted steps hold their state.
    pipeline: Pipeline
    classes: tuple[str, ...]
    #: Scores are divided by it before the softmax.
    temperature: float
    synthetic: bool
    #: The accuracy on held-out subjects, in the inner folds that gave the temperature.
    validation_accuracy: float
    catalog: Catalog = field(repr=False)

    def preprocess(self, scan: Scan | str | Path) -> Scan:
        """A scan, or a file's, as the training scans were prepared."""
        if not isinstance(scan, Scan):
            scan = self.catalog.ask("read_scan", path=Path(scan), landmarks=None, surface=True)
        preparation, work = self.pipeline.preparation, Work()
        return steps.preprocessed(steps.with_landmarks(scan, preparation, work), preparation, work)

    def probabilities(self, scans: Sequence[Scan]) -> np.ndarray:
        """(scans, classes), for scans that are already preprocessed."""
        return softmax(self.logits(scans), axis=1)

    def logits(self, scans: Sequence[Scan]) -> np.ndarray:
        scores = [row.values for batch in batches(scans) for row in self._scores(batch)]
        return np.reshape(scores, (len(scans), len(self.classes))) / self.temperature

    def _scores(self, scans: Sequence[Scan]) -> list[Any]:
        results = {}
        for name, stream in self.pipeline.streams.items():
            items: Sequence[Any] = scans
            for per_scan in stream.per_scan:
                items = steps.apply(per_scan, items, Work())
            for fitted in stream.fitted:
                items = steps.transform(fitted, items, Work())
            results[name] = items
        joined = [
            dict(zip(results, row, strict=True)) for row in zip(*results.values(), strict=True)
        ]
        return steps.transform(self.pipeline.classifier, joined, Work())

    def predict(
        self,
        scans: Scan | str | Path | Iterable[Scan | str | Path],
        explain: str | Path | None = None,
    ) -> list[Prediction]:
        """A prediction for each scan or file, in order. A bad one gets an error and stops nothing.

        With `explain`, a folder, each also gets a picture of the regions that decided its label.
        """
        given = [scans] if isinstance(scans, Scan | str | Path) else list(scans)
        predictions = []
        pictures: set[str] = set()
        for number, scan in enumerate(given):
            name = f"scan {number}" if isinstance(scan, Scan) else str(scan)
            stem = Path(name).stem
            while stem.lower() in pictures:
                stem = f"{stem}-{number}"
            pictures.add(stem.lower())
            picture = None if explain is None else Path(explain, f"{stem}.png")
            predictions.append(self._predict_one(name, scan, picture))
        return predictions

    def _predict_one(self, name: str, scan: Scan | str | Path, picture: Path | None) -> Prediction:
        prediction = Prediction(name)
        try:
            with naming(name):
                clean = self.preprocess(scan)
                [row] = self.probabilities([clean])
                probabilities = dict(zip(self.classes, row.tolist(), strict=True))
                prediction = Prediction(name, self.classes[row.argmax()], probabilities)
                if picture:
                    picture.parent.mkdir(parents=True, exist_ok=True)
                    self.catalog.ask("explain", model=self, scan=clean, path=picture)
        except UserError as error:
            return replace(prediction, error=str(error))
        except Exception as error:  # Whatever one scan does to a step, the others get an answer.
            return replace(prediction, error=f"{name}: {type(error).__name__}: {error}")
        return prediction
