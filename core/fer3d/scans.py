"""Working with single scans and datasets, for notebooks and for `fer3d inspect`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fer3d.catalog import Catalog
from fer3d.data.features import Vector
from fer3d.data.item import Item
from fer3d.data.records import Record
from fer3d.data.scan import Scan
from fer3d.engine import steps
from fer3d.engine.preparing import raw_scan
from fer3d.engine.splitting import list_records
from fer3d.engine.workers import Work
from fer3d.errors import UserError, naming
from fer3d.experiment.experiment import build_dataset
from fer3d.experiment.pipeline import DEFAULT_LANDMARKER, DEFAULT_PREPROCESS, Preparation

log = logging.getLogger("fer3d")


def read_scan(
    path: str | Path, landmarks: str | Path | None = None, *, surface: bool = True
) -> Scan:
    """A scan in its file's own frame and unit. `surface` gives a point cloud triangles."""
    return Catalog().ask(
        "read_scan",
        path=Path(path),
        landmarks=Path(landmarks) if landmarks else None,
        surface=surface,
    )


def _default_preparation(catalog: Catalog) -> Preparation:
    preprocessors = tuple(catalog.build("preprocessor", name) for name in DEFAULT_PREPROCESS)
    return Preparation("given", catalog.build("landmarker", DEFAULT_LANDMARKER), preprocessors)


def find_landmarks(scan: Scan) -> Scan:
    """The scan with the whole landmark set. Those that it has are kept."""
    return steps.with_landmarks(scan, _default_preparation(Catalog()), Work())


def preprocess(scan: Scan) -> Scan:
    """The scan after the default steps: landmarked, aligned, cleaned and cropped."""
    return steps.preprocessed(find_landmarks(scan), _default_preparation(Catalog()), Work())


def describe(scan: Scan) -> dict[str, Any]:
    """Counts, area and bounds, in the scan's own unit."""
    a, b, c = (scan.vertices[scan.triangles[:, corner]] for corner in range(3))
    return {
        "vertices": len(scan.vertices),
        "triangles": len(scan.triangles),
        "area": float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2),
        "bounds": [scan.vertices.min(axis=0).tolist(), scan.vertices.max(axis=0).tolist()],
        "landmarks": len(scan.landmarks),
    }


def stages(scan: Scan) -> dict[str, Item]:
    """The scan as read, as preprocessed, and in each representation that can be drawn."""
    catalog = Catalog()
    panels: dict[str, Item] = {"as read": scan}
    try:
        clean = panels["preprocessed"] = preprocess(scan)
    except UserError as error:
        log.warning(f"Only the scan itself is drawn: {error}")
        return panels
    for name in catalog.names("representation"):
        try:
            with naming(name):
                step = catalog.build("representation", name)
                if step.gives is not Vector:
                    [panels[name]] = steps.apply(step, [clean], Work())
        except UserError as error:
            log.warning(f"Not drawn: {error}")
    return panels


def draw(items: Item | Mapping[str, Item], path: str | Path | None = None, title: str = "") -> Any:
    """A matplotlib figure of a scan or of titled panels, saved at `path` if there is one."""
    panels = {"": items} if isinstance(items, Item) else items
    return Catalog().ask("draw", panels=panels, path=path and Path(path), title=title)


@dataclass(frozen=True)
class LoadedDataset(Sequence[Scan]):
    """A dataset's records. Indexing it reads that record's scan."""

    records: Sequence[Record]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.records[index]
        return LoadedDataset(chosen) if isinstance(index, slice) else raw_scan(chosen)


def load_dataset(
    name: str,
    path: str | Path | None = None,
    *,
    plugins: Iterable[str | Path] = (),
    **parameters: Any,
) -> LoadedDataset:
    """A dataset that the registry or a plugin names."""
    spec = {"use": name, **parameters, **({"path": path} if path else {})}
    return LoadedDataset(list_records(build_dataset(spec, Catalog(plugins))))
