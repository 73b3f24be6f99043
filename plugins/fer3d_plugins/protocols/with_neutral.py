"""The easier task of labelling a scan when its subject's neutral scan is known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from fer3d import NEUTRAL, Augment, Record, Split
from fer3d_plugins.augmenters.minus_neutral import MinusNeutral
from fer3d_plugins.protocols.subject_kfold import SubjectKFold


class SubjectKFoldWithNeutral(SubjectKFold):
    """Folds by subject in which every scan, test scans too, is seen with its subject's neutral.

    Its accuracies can't be compared with those of single scans. Neutral is never a class: a scan
    less itself would give its label away.
    """

    name = "subject_kfold_with_neutral"
    scans_alone: ClassVar[bool] = False

    def select(self, records: Sequence[Record]) -> list[Record]:
        return [
            replace(r, support=r.support or r.label == NEUTRAL) for r in super().select(records)
        ]

    def splits(self, records: Sequence[Record], augment: Augment, seed: int) -> list[Split]:
        # Support scans are converted too, so that fitted steps see the face at rest.
        recipes = MinusNeutral().recipes([replace(r, support=False) for r in records], seed)
        converted = [
            replace(recipe, id=record.id, support=record.support, external=record.external)
            for record, recipe in zip(records, recipes, strict=True)
        ]
        return super().splits(converted, augment, seed)
