"""Records, which name scans without loading them, and splits of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fer3d.errors import UserError

if TYPE_CHECKING:
    from fer3d.components.sources import Augmenter, Dataset

EXPRESSIONS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise")
NEUTRAL = "neutral"


@dataclass(frozen=True, eq=False)
class Record:
    """A scan that a dataset can load or, if it has `parents`, a recipe that an augmenter builds.

    The scan may depend on `files`, `parents` and `options` (JSON values), never on the label or
    the names: those three make its key in the store. A `support` record is never scored, but is
    handed to augmenters and fitted steps if its subject trains.
    """

    id: str
    subject: str
    label: str
    intensity: int | None = None
    support: bool = False
    files: tuple[Path, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    parents: tuple[Record, ...] = ()
    #: What loads or builds it. The core sets this for datasets; `Augmenter.recipe` for recipes.
    maker: Dataset | Augmenter | None = field(default=None, repr=False)
    #: Whether it comes from the experiment's `test_dataset`.
    external: bool = False

    @property
    def derived(self) -> bool:
        """Whether it is an extra scan. A recipe with its first parent's id stands in for it."""
        return bool(self.parents) and self.id != self.parents[0].id

    @cached_property
    def subjects(self) -> frozenset[str]:
        """Everyone whose face goes into it."""
        return frozenset({self.subject}).union(*(parent.subjects for parent in self.parents))


@dataclass(frozen=True, eq=False)
class Split:
    """One fold. `train` holds originals, recipes and the training subjects' support records."""

    train: Sequence[Record]
    test: Sequence[Record]
    fold: int = 0
    repeat: int = 0


def subject_folds(subjects: Iterable[str], folds: int, seed: int) -> list[frozenset[str]]:
    """Deal subjects into near-equal groups at random. Their given order has no effect."""
    names = sorted(set(subjects))
    if folds > len(names):
        raise UserError(
            f"{folds} folds by subject need at least {folds} subjects, but there are {len(names)}. "
            "Use fewer folds or more subjects."
        )
    order = np.random.default_rng(seed).permutation(len(names))
    return [frozenset(names[k] for k in order[fold::folds]) for fold in range(folds)]


def inner_splits(
    records: Sequence[Record], folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Indices to train and to validate on, by subject, in at most `folds` folds.

    Validation holds original scans only, and recipes from its subjects leave the training side.
    """
    subjects = {record.subject for record in records if not record.derived and not record.support}
    if len(subjects) < 2:
        raise UserError(
            f"validating by subject needs at least 2 training subjects, but there is "
            f"{len(subjects)}. Add subjects."
        )
    return [
        (
            np.flatnonzero([not record.subjects & held for record in records]),
            np.flatnonzero(
                [r.subject in held and not r.derived and not r.support for r in records]
            ),
        )
        for held in subject_folds(subjects, min(folds, len(subjects)), seed)
    ]
