"""The checks of per-scan and fitted steps."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from scipy.spatial import KDTree

from fer3d.components.base import Shape, Step
from fer3d.components.fitted import Classifier, Fitted
from fer3d.components.per_scan import PerScan
from fer3d.components.training import Training
from fer3d.data.features import Covariances, Descriptors, Vector
from fer3d.data.records import Record
from fer3d.data.scan import LANDMARK_NAMES, Scan
from fer3d.engine import steps
from fer3d.engine.fitting import Joined
from fer3d.engine.shards import Row, Shelf, View
from fer3d.testing.items import require_well_formed, shape_of
from fer3d.testing.samples import Source
from fer3d.testing.trial import MIXED, SAMPLES, Trial, require, require_same

S = TypeVar("S", bound=Step)


@dataclass
class StepTrial(Trial[S]):
    source: Source

    def samples(self) -> list[Any]:
        return [self.source.item(record) for record in self.source.records[-SAMPLES:]]

    def types(self, results: Any) -> None:
        for item in steps.checked(self.component, results, SAMPLES):
            require_well_formed(item)

    def checks(self) -> dict[str, Callable[[Any], None]]:
        return {"shapes": self._shapes, **super().checks()}

    def _shapes(self, results: Any) -> None:
        scans = len(self.source.records)
        found = shape_of(results, scans)
        if isinstance(results[0], Vector | Descriptors | Covariances):
            require(found.size, "its results differ in size from scan to scan, or are empty.")
        for given in (shape_of(self.samples(), scans), Shape(scans)):
            planned = self.component.plan(given)
            for key, value in vars(planned).items():
                require(
                    value in (None, getattr(found, key)),
                    f"plan({given}) promises {key} = {value}, but it is {getattr(found, key)}.",
                )


@dataclass
class PerScanTrial(StepTrial[PerScan]):
    def compute(self, samples: Any) -> Any:
        return self.fresh().apply_batch(samples)

    def checks(self) -> dict[str, Callable[[Any], None]]:
        return {**super().checks(), "batch": self._batch}

    def _batch(self, results: Any) -> None:
        step = self.fresh()
        alone = [step.apply_batch([item])[0] for item in reversed(self.samples())]
        require_same(results, alone[::-1], MIXED)


@dataclass
class LandmarkerTrial(PerScanTrial):
    def samples(self) -> list[Any]:
        """Bare scans, one of them in metres and far from the origin, and one with a landmark."""
        first, second, third = super().samples()
        return [
            replace(first, landmarks={}),
            replace(second, landmarks={}).moved(lambda points: points / 1000 + 2),
            replace(third, landmarks={"nose_tip": third.landmarks["nose_tip"] + 0.5}),
        ]

    def checks(self) -> dict[str, Callable[[Any], None]]:
        return {**super().checks(), "landmarks": self._landmarks}

    def _landmarks(self, results: Any) -> None:
        scan: Scan
        for scan, found in zip(self.samples(), results, strict=True):
            missing = [name for name in LANDMARK_NAMES if name not in found.points]
            require(not missing, f"it must give all of LANDMARK_NAMES, but lacks {missing[:3]}.")
            kept = {name: found.points[name] for name in scan.landmarks}
            require_same(scan.landmarks, kept, "it must keep the landmarks that a scan has.")
            gaps = KDTree(scan.vertices).query([found.points[name] for name in LANDMARK_NAMES])[0]
            require(
                np.median(gaps) < 0.1 * np.ptp(scan.vertices, axis=0).max(),
                "its points lie far from the surface. Give them in the scan's own frame and unit.",
            )


@dataclass
class FittedTrial(StepTrial[Fitted]):
    """Fits on all subjects but the last, as a run does: from the store, and into it."""

    #: The names of a classifier's streams, which all hold the same items.
    streams: tuple[str, ...] = ()

    def samples(self) -> list[Any]:
        return [
            dict.fromkeys(self.streams, item) if self.streams else item
            for item in super().samples()
        ]

    def compute(self, samples: Any) -> Any:
        self._fitted, self._state = self._fit(self.source.records[-1].subject)
        return self._restored(self._state).transform(samples)

    def checks(self) -> dict[str, Callable[[Any], None]]:
        return {**super().checks(), "batch": self._batch, "save and load": self._save_and_load}

    @property
    def _classes(self) -> tuple[str, ...]:
        return tuple(sorted({record.label for record in self.source.records if not record.support}))

    def _restored(self, state: Mapping[str, np.ndarray]) -> Fitted:
        return self.fresh().with_state({name: array.copy() for name, array in state.items()})

    def _fit(self, held_out: str) -> tuple[Fitted, dict[str, np.ndarray]]:
        chosen = [record for record in self.source.records if record.subject != held_out]
        records, support = ([r for r in chosen if r.support == flag] for flag in (False, True))
        step = self._restored({})
        with _shelf() as shelf:
            items = {record: self.source.item(record) for record in chosen}
            entries = shelf.write(Row(r.id, r.id, item.to_arrays()) for r, item in items.items())

            def stored(records: Sequence[Record]) -> Sequence[Any]:
                view = View(type(items[chosen[0]]), [entries[record.id] for record in records])
                return Joined(dict.fromkeys(self.streams, view)) if self.streams else view

            checkpoint = shelf.folder / "checkpoint"
            step.fit(
                Training(
                    stored(records), records, self._classes, 0, stored(support), support, checkpoint
                )
            )
            state = shelf.write([Row("state", "", steps.learnt_arrays(step))])["state"]
            return step, state.read()

    def _shapes(self, results: Any) -> None:
        if not isinstance(self.component, Classifier):
            return super()._shapes(results)
        shape, classes = results[0].values.shape, len(self._classes)
        require(shape == (classes,), f"it gave {shape[0]} scores a scan for {classes} classes.")
        self.component.plan(Shape(len(self.source.records)))

    def _batch(self, results: Any) -> None:
        step = self._restored(self._state)
        alone = [step.transform([item])[0] for item in reversed(self.samples())]
        require_same(results, alone[::-1], MIXED)

    def _save_and_load(self, results: Any) -> None:
        lost = "it gives other results once it is saved and loaded. Keep all it learns in `state`."
        require_same(self._fitted.transform(self.samples()), results, lost)
        self._fit(self.source.records[0].subject)  # This upsets what is kept in a class or module.
        state = safetensors.numpy.load(safetensors.numpy.save(self._state))
        require_same(results, self._restored(state).transform(self.samples()), lost)


@contextmanager
def _shelf() -> Iterator[Shelf]:
    with tempfile.TemporaryDirectory() as folder:
        yield Shelf(Path(folder), "the check")
