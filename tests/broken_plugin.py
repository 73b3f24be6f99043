"""Components that each break one contract. `caught_by` names the check that must notice."""

import os
import uuid
from dataclasses import replace
from typing import ClassVar

import numpy as np

import fer3d


class Points(fer3d.Representation):
    gives = fer3d.Vector
    caught_by: ClassVar[str]

    def apply(self, scan):
        return fer3d.Vector(scan.points().ravel())


class Undeclared(Points):
    name, caught_by = "undeclared", "types"

    def apply(self, scan):
        return fer3d.PointSet(scan.points())


class NotFlat(Points):
    name, caught_by = "not_flat", "types"

    def apply(self, scan):
        return fer3d.Vector(scan.points())


class NotFinite(Points):
    name, caught_by = "not_finite", "types"

    def apply(self, scan):
        return fer3d.Vector(np.array([np.nan]))


class Crashes(Points):
    name, caught_by = "crashes", "types"

    def apply(self, scan):
        return scan.landmarks["chin"]


class Bytes(fer3d.Extractor):
    name = "bytes"
    caught_by: ClassVar[str] = "types"
    takes, gives = (fer3d.Image,), fer3d.Image

    def apply(self, image):
        return fer3d.Image(image.pixels * 255)


class WrongPlan(Points):
    name, caught_by = "wrong_plan", "shapes"

    def plan(self, shape):
        return fer3d.Shape(shape.scans, size=204)


class Ragged(Points):
    name, caught_by = "ragged", "shapes"

    def apply(self, scan):
        return fer3d.Vector(scan.vertices.ravel())


class Unseeded(Points):
    name, caught_by = "unseeded", "determinism"

    def apply(self, scan):
        return fer3d.Vector(np.random.default_rng().random(3))


class BatchCentred(Points):
    name, caught_by = "batch_centred", "batch"

    def apply_batch(self, scans):
        rows = np.array([scan.points().ravel() for scan in scans])
        return [fer3d.Vector(row) for row in rows - rows.mean(axis=0)]


class ByProcess(Points):
    name, caught_by = "by_process", "worker"

    def apply(self, scan):
        return fer3d.Vector(np.array([os.getpid()]))


class Unpicklable(Points):
    name, caught_by = "unpicklable", "worker"

    def prepare(self):
        self._device = lambda: None


class Unstable(Points):
    name, caught_by = "unstable", "parameters"

    def fingerprint(self):
        return uuid.uuid4().hex


class Namesake(Points):
    name, caught_by = "normals", "declaration"


class InPlace(fer3d.Preprocessor):
    name = "in_place"
    caught_by: ClassVar[str] = "inputs unchanged"

    def apply(self, scan):
        scan.vertices[:, 0] += 1
        return scan


class FixedPoints(fer3d.Landmarker):
    name = "fixed_points"
    caught_by: ClassVar[str] = "landmarks"

    def apply(self, scan):
        points = dict.fromkeys(fer3d.LANDMARK_NAMES, np.zeros(3))
        return fer3d.Landmarks(points | dict(scan.landmarks), "automatic")


class Centring(fer3d.Transform):
    takes, gives = (fer3d.Vector,), fer3d.Vector
    caught_by: ClassVar[str]

    def memory(self):
        return self.state

    def fit(self, training):
        self.memory()["mean"] = np.mean([item.values for item in training.items], axis=0)

    def transform(self, items):
        return [fer3d.Vector(item.values - self.memory().get("mean", 0)) for item in items]


class Forgetful(Centring):
    name, caught_by = "forgetful", "save and load"
    _memory: dict = {}

    def memory(self):
        return self._memory


class Global(Centring):
    name, caught_by = "global", "save and load"
    shared: ClassVar[dict] = {}

    def memory(self):
        return self.shared


class KeepsObjects(Centring):
    name, caught_by = "keeps_objects", "types"

    def fit(self, training):
        self.state["model"] = object()


class Transductive(Centring):
    name, caught_by = "transductive", "batch"

    def transform(self, items):
        mean = np.mean([item.values for item in items], axis=0)
        return [fer3d.Vector(item.values - mean) for item in items]


class TwoScores(fer3d.Classifier):
    name = "two_scores"
    caught_by: ClassVar[str] = "shapes"
    takes = (fer3d.Vector,)

    def fit(self, training):
        pass

    def predict(self, items):
        return np.zeros((len(items), 2))


class LoadsByLabel(fer3d.Dataset):
    name = "loads_by_label"
    caught_by: ClassVar[str] = "keys"

    def records(self):
        return [fer3d.Record(label, "someone", label) for label in fer3d.EXPRESSIONS]

    def load(self, record):
        return fer3d.Scan(np.eye(3) * len(record.label), [[0, 1, 2]])


class RepeatedIds(LoadsByLabel):
    name, caught_by = "repeated_ids", "types"

    def records(self):
        return super().records() * 2


class RemembersReference(fer3d.Augmenter):
    name = "remembers_reference"
    caught_by: ClassVar[str] = "leakage"
    _reference = None

    def recipes(self, records, seed):
        self._reference = self._reference or records[-1]
        return [self.recipe(record, self._reference) for record in records]

    def build(self, parents):
        return parents[0]


class BuildsInPlace(RemembersReference):
    name, caught_by = "builds_in_place", "inputs unchanged"

    def build(self, parents):
        parents[0].vertices[:] *= 2
        return parents[0]


class AugmentsFirst(fer3d.Protocol):
    name = "augments_first"
    caught_by: ClassVar[str] = "leakage"

    def splits(self, records, augment, seed):
        test = [record for record in records if record.subject == records[0].subject]
        return [fer3d.Split([r for r in augment(records) if r.subject != test[0].subject], test)]


class KeepsTestNeutrals(AugmentsFirst):
    name = "keeps_test_neutrals"

    def splits(self, records, augment, seed):
        test = [r for r in records if r.subject == records[0].subject and not r.support]
        return [fer3d.Split(augment([r for r in records if r not in test]), test)]


class NeverAugments(AugmentsFirst):
    name, caught_by = "never_augments", "augmentation"

    def splits(self, records, augment, seed):
        [split] = super().splits(records, list, seed)
        return [replace(split, fold=1)]


BROKEN = [cls for cls in list(vars().values()) if isinstance(cls, type) and "name" in vars(cls)]

for kind in {cls.kind for cls in BROKEN}:
    vars()[f"fer3d_{kind}s"] = fer3d.hookimpl(
        lambda kind=kind: [cls for cls in BROKEN if cls.kind == kind]
    )
