"""What augmenters that put one person's expression on another's face have in common."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from fer3d import NEUTRAL, Augmenter, Record, Scan, UserError


class ReferenceAugmenter(Augmenter):
    """Pairs each scan with neutral references. A recipe's last parent is its reference."""

    unkeyed = frozenset({"references"})

    references: int = Field(16, ge=1, le=1000)
    """How many training subjects lend their neutral face. Each gives a new scan for every scan."""

    def neutrals(self, records: Sequence[Record]) -> dict[str, Record]:
        """Each subject's first neutral scan, be it a support record or one of a class."""
        found = (record for record in records if record.label == NEUTRAL and not record.derived)
        return {r.subject: r for r in sorted(found, key=lambda r: r.id, reverse=True)}

    def pairs(self, records: Sequence[Record], seed: int) -> Iterator[tuple[Record, Record]]:
        """Every scored scan with every reference.

        A subject's rank depends on the seed alone, so folds and sweeps share most of their pairs.
        """
        neutrals = self.neutrals(records)
        if len(neutrals) < self.references:
            raise UserError(
                f"augmenter {self.name}: references = {self.references} needs as many training "
                f"subjects with a neutral scan, but there are {len(neutrals)}. Use fewer "
                f"references, or add scans labelled {NEUTRAL}."
            )
        ranked = sorted(
            neutrals, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest()
        )
        for subject in ranked[: self.references]:
            yield from ((target, neutrals[subject]) for target in records if not target.support)

    def build(self, parents: Sequence[Scan], /, **options: Any) -> Scan:
        return self.build_batch([parents], [options])[0]

    def build_batch(self, parents: Sequence[Sequence[Scan]], options: Sequence[Any]) -> list[Scan]:
        groups: dict[Scan, list[int]] = {}
        for number, scans in enumerate(parents):
            groups.setdefault(scans[-1], []).append(number)
        built = {}
        for reference, numbers in groups.items():
            points = np.vstack([reference.vertices, reference.points(reference.landmarks)])
            moved = self.deform(reference, points, [parents[number][:-1] for number in numbers])
            for number, places in zip(numbers, moved, strict=True):
                built[number] = _with_points(reference, places)
        return [built[number] for number in range(len(parents))]

    @abstractmethod
    def deform(
        self, reference: Scan, points: np.ndarray, others: Sequence[Sequence[Scan]]
    ) -> Iterator[np.ndarray]:
        """Where the reference's `points` go, for each recipe's other parents."""


def _with_points(reference: Scan, points: np.ndarray) -> Scan:
    """The reference with new vertices and landmarks, and its nose tip where it was."""
    count = len(reference.vertices)
    nose = points[count + list(reference.landmarks).index("nose_tip")]
    points = points + (reference.landmarks["nose_tip"] - nose)
    landmarks = dict(zip(reference.landmarks, points[count:], strict=True))
    return replace(reference, vertices=points[:count], landmarks=landmarks)
