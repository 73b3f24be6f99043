"""What a fitted step learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from fer3d.data.records import Record, inner_splits

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Training(Generic[T]):
    """The training side of a split.

    `items` reads from the store at each access and may be larger than memory: index it or iterate
    over it, and keep only what you need.
    """

    items: Sequence[T]
    records: Sequence[Record]
    classes: tuple[str, ...]
    seed: int = 0
    #: The training subjects' support scans, such as their neutral faces.
    support_items: Sequence[T] = ()
    support_records: Sequence[Record] = ()
    #: A file for unfinished work. It is still there if the run is interrupted and started again.
    checkpoint: Path | None = None
    #: Call it with the work done and the total, and the progress bar estimates the time left.
    progress: Callable[[float, float], None] = lambda done, total: None
    curves: dict[str, list[float]] = field(default_factory=dict)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each item's index in `classes`."""
        return np.array([self.classes.index(record.label) for record in self.records])

    def inner_splits(self, folds: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Indices to train and to validate on, with no subject on both sides."""
        return inner_splits(self.records, folds, self.seed)

    def log(self, name: str, value: float) -> None:
        """Add a value to a curve, which MLflow shows under this fold."""
        self.curves.setdefault(name, []).append(float(value))
