"""Small, quick components for testing the core. A "face" is a cloud whose class shifts a point."""

import json

import numpy as np

import fer3d

LABELS = ("anger", "fear", "happiness")


def face(subject, label, take=0):
    rng = np.random.default_rng([subject, label, take])
    points = np.random.default_rng(subject).normal(size=(69, 3)) + rng.normal(0, 0.1, (69, 3))
    points[label % 69] += 6
    return points


def as_scan(points):
    return fer3d.Scan(points, [[0, 1, 2]], dict(zip(fer3d.LANDMARK_NAMES, points, strict=True)))


class Toy(fer3d.Dataset):
    name = "toy"
    unkeyed = fer3d.Dataset.unkeyed | {"subjects", "relabel"}
    subjects: int = 6
    first: int = 0
    relabel: dict[str, str] = {}

    def is_synthetic(self):
        return True

    def records(self):
        return [
            fer3d.Record(
                id=f"s{subject}_{label}{take}",
                subject=f"s{subject}",
                label=self.relabel.get(f"s{subject}_{label}{take}", label),
                intensity=take + 1,
                support=label == "neutral",
                options={"subject": subject + self.first, "label": number, "take": take},
            )
            for subject in range(self.subjects)
            for number, label in enumerate((*LABELS, "neutral"))
            for take in range(1 if label == "neutral" else 2)
        ]

    def load(self, record):
        return as_scan(face(**record.options))


class ToyFiles(fer3d.Dataset):
    """Files named SUBJECT_LABEL.json."""

    name = "toy_files"

    def records(self):
        return [
            fer3d.Record(p.stem, *p.stem.split("_")[:2], files=(p,)) for p in self.path.iterdir()
        ]

    def load(self, record):
        return fer3d_read_scan(record.files[0])


class Vertices(fer3d.Landmarker):
    name = "vertices"

    def apply(self, scan):
        return fer3d.Landmarks(as_scan(scan.vertices).landmarks, "automatic")


class Shift(fer3d.Preprocessor):
    name = "shift"
    by: float = 1.0

    def apply(self, scan):
        return scan.moved(lambda points: points + self.by)


class Cloud(fer3d.Representation):
    name = "cloud"
    gives = fer3d.PointSet

    def apply(self, scan):
        return fer3d.PointSet(scan.vertices)


class Flat(fer3d.Extractor):
    name = "flat"
    takes, gives = (fer3d.PointSet,), fer3d.Vector
    points: int = 69

    def apply(self, cloud):
        return fer3d.Vector(cloud.points[: self.points].ravel())


class Centre(fer3d.Transform):
    name = "centre"
    takes, gives = (fer3d.Vector,), fer3d.Vector
    random = False

    def fit(self, training):
        self.state["mean"] = np.mean([item.values for item in training.items], axis=0)

    def transform(self, items):
        return [fer3d.Vector(item.values - self.state["mean"]) for item in items]


class NearestMean(fer3d.Classifier):
    name = "nearest_mean"
    takes = (fer3d.Vector,)
    sign: float = 1.0

    def rows(self, items):
        return np.array([np.concatenate([v.values for v in item.values()]) for item in items])

    def fit(self, training):
        rows = self.rows(training.items)
        means = [rows[training.labels == k].mean(axis=0) for k in range(len(training.classes))]
        self.state["means"] = means + np.random.default_rng(training.seed).normal(
            0, 1e-3, len(rows[0])
        )
        training.log("scans", len(rows))
        training.log("support", len(training.support_items))

    def predict(self, items):
        return -self.sign * np.linalg.norm(self.rows(items)[:, None] - self.state["means"], axis=2)


class Blend(fer3d.Augmenter):
    """Each scan, mixed with the first neutral scan."""

    name = "blend"

    def recipes(self, records, seed):
        neutral = next(record for record in records if record.support)
        return [self.recipe(record, neutral, share=0.1) for record in records if not record.support]

    def build(self, parents, share):
        return as_scan(parents[0].vertices * (1 - share) + parents[1].vertices * share)


class Shake(fer3d.Augmenter):
    name = "shake"
    before_preprocessing = True
    size: float = 1.0

    def recipes(self, records, seed):
        return [self.recipe(record, seed=[seed, *record.id.encode()]) for record in records]

    def build(self, parents, seed):
        return as_scan(
            parents[0].vertices + np.random.default_rng(seed).normal(0, self.size, (69, 3))
        )


class AugmentFirst(fer3d.Protocol):
    """Keeps subjects apart as scans, but not as the parents of recipes."""

    name = "augment_first"

    def splits(self, records, augment, seed):
        train = [record for record in augment(records) if record.subject != "s0"]
        return [fer3d.Split(train, [record for record in records if record.subject == "s0"])]


@fer3d.hookimpl
def fer3d_read_scan(path):
    if path.suffix != ".json":
        return None
    try:
        return as_scan(np.array(json.loads(path.read_text())))
    except (OSError, ValueError) as error:
        raise fer3d.UserError(f"{path}: not a toy scan.") from error


@fer3d.hookimpl
def fer3d_datasets():
    return [Toy, ToyFiles]


@fer3d.hookimpl
def fer3d_landmarkers():
    return [Vertices]


@fer3d.hookimpl
def fer3d_preprocessors():
    return [Shift]


@fer3d.hookimpl
def fer3d_representations():
    return [Cloud]


@fer3d.hookimpl
def fer3d_extractors():
    return [Flat]


@fer3d.hookimpl
def fer3d_transforms():
    return [Centre]


@fer3d.hookimpl
def fer3d_classifiers():
    return [NearestMean]


@fer3d.hookimpl
def fer3d_augmenters():
    return [Blend, Shake]


@fer3d.hookimpl
def fer3d_protocols():
    return [AugmentFirst]
