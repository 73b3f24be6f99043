"""Inputs to try components on: `demo` scans, what steps make of them, and made-up features."""

import copy
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fer3d.catalog import Catalog
from fer3d.components.base import Step
from fer3d.components.per_scan import PerScan
from fer3d.data.features import Covariances, Descriptors, Vector
from fer3d.data.item import Item
from fer3d.data.records import EXPRESSIONS, NEUTRAL, Record
from fer3d.data.scan import Scan
from fer3d.engine.preparing import raw_scan
from fer3d.engine.splitting import list_records
from fer3d.errors import UserError
from fer3d.experiment.pipeline import DEFAULT_PREPROCESS

#: Subjects, regions and size of made-up features. The next is tried if a step refuses one.
SIZES = ((6, 8, 12), (12, 10, 207))
#: Few large matrices, as each takes 2 MB.
MATRIX_SIZES = ((6, 8, 12), (3, 1, 512))

_computed: dict[tuple[str, str], Item] = {}


def demo_records(catalog: Catalog, subjects: int, labels: int = 6, **more: Any) -> list[Record]:
    """Two intensities of some expressions, and a neutral support record, for each subject."""
    demo = {"use": "demo", "subjects": subjects, "intensities": [3, 4], **more}
    kept = (*EXPRESSIONS[:labels], NEUTRAL)
    return [r for r in list_records(catalog.build("dataset", demo)) if r.label in kept]


@dataclass(frozen=True)
class FromScans:
    """What some per-scan steps make of `demo` scans."""

    records: Sequence[Record]
    steps: tuple[PerScan, ...]

    @property
    def label(self) -> str:
        named = [step.name for step in self.steps if step.kind != "preprocessor"]
        return " and ".join(named) or "demo scans"

    def item(self, record: Record) -> Any:
        key = (record.id, repr(self.steps))
        if key not in _computed:
            if self.steps:
                before = replace(self, steps=self.steps[:-1]).item(record)
                [_computed[key]] = self.steps[-1].apply_batch([before])
            else:
                _computed[key] = raw_scan(record)
        return copy.deepcopy(_computed[key])


@dataclass(frozen=True)
class MadeUp:
    """Random features whose variances depend on the label."""

    records: Sequence[Record]
    item_type: type[Item]
    count: int
    size: int
    dense: bool = False

    @property
    def label(self) -> str:
        form = " as matrices" if self.dense else " as observations"
        return f"{self.item_type.noun} of size {self.size}{form * (self.item_type is Covariances)}"

    def item(self, record: Record) -> Any:
        own, shared = (
            np.random.default_rng(zlib.crc32(text.encode())) for text in (record.id, record.label)
        )
        rows = (own.normal(1, 1, (40, self.size)) * shared.uniform(1, 2, self.size)).astype("f4")
        positions = np.linspace((0, 0), (1, 1), self.count)
        if self.item_type is Vector:
            return Vector(np.abs(rows[0]))
        if self.item_type is Descriptors:
            return Descriptors(rows[: self.count], positions)
        item = Covariances(positions, rows, own.random((self.count, len(rows)), np.float32))
        return Covariances(positions, dense=item.matrices()) if self.dense else item


Source = FromScans | MadeUp


def scans(
    catalog: Catalog, preprocess: Sequence[str] = DEFAULT_PREPROCESS, subjects: int = 4
) -> FromScans:
    steps = tuple(catalog.build("preprocessor", name) for name in preprocess)
    return FromScans([r for r in demo_records(catalog, subjects, 3) if r.intensity != 3], steps)


def sources(taker: Step, catalog: Catalog) -> list[list[Source]]:
    """For each form of each type that a step takes, sources to try until it accepts one."""
    return [form for wanted in taker.takes for form in _forms(wanted, catalog, taker)]


def _forms(wanted: type[Item], catalog: Catalog, taker: Step) -> list[list[Source]]:
    clean = scans(catalog)
    if wanted is Scan:
        return [[clean]]
    if wanted in (Vector, Descriptors, Covariances):
        sizes = MATRIX_SIZES if wanted is Covariances else SIZES
        return [
            [MadeUp(demo_records(catalog, n), wanted, count, d, dense) for n, count, d in sizes]
            for dense in ((False, True) if wanted is Covariances else (False,))
        ]
    firsts = list(_built(catalog, "representation", taker))
    chains = [(first,) for first in firsts if issubclass(first.gives, wanted)] or [
        (first, second)
        for second in _built(catalog, "extractor", taker)
        for first in firsts
        if issubclass(second.gives, wanted) and issubclass(first.gives, second.takes)
    ]
    return [[replace(clean, steps=(*clean.steps, *chain)) for chain in chains]]


def _built(catalog: Catalog, kind: str, taker: Step) -> Iterator[Any]:
    """Those of the taker's own plugin come first, as it may be made for them."""
    home = type(taker).__module__.split(".")[0]
    offered = [offer.component for offer in catalog.offers(kind)]
    for one in sorted(offered, key=lambda one: one.__module__.split(".")[0] != home):
        try:
            yield catalog.build(kind, {"use": one.name, **one.check_with})
        except UserError:
            continue
