"""What the protocols share: choosing the scans that an experiment is about."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fer3d import NEUTRAL, Augment, Protocol, Record, Split, UserError, unknown


class SelectingProtocol(Protocol):
    labels: list[str] | None = None
    """The classes to score; all by default. Neutral scans that are left out stay as support."""
    intensities: list[int] | None = None
    """The intensities to score; all by default. Neutral scans are kept."""

    def select(self, records: Sequence[Record]) -> list[Record]:
        chosen = list(records)
        if self.labels is not None:
            present = {record.label for record in records}
            for label in set(self.labels) - present:
                raise UserError(f"labels: {unknown('label', label, present)}")
            chosen = [
                replace(record, support=record.label not in self.labels)
                for record in chosen
                if record.label in (*self.labels, NEUTRAL)
            ]
        if self.intensities is not None:
            levels = {record.intensity for record in chosen} - {None}
            if not levels.issuperset(self.intensities):
                raise UserError(
                    f"intensities: {self.intensities} were asked for, but the dataset has "
                    f"{sorted(levels, key=str) or 'none'}. Change or remove this key."
                )
            chosen = [r for r in chosen if r.intensity in self.intensities or r.label == NEUTRAL]
        return chosen


def scored_subjects(records: Sequence[Record]) -> list[str]:
    return sorted({record.subject for record in records if not record.support})


def holding_out(
    records: Sequence[Record], held: Collection[str], augment: Augment, fold: int, repeat: int
) -> Split:
    """The split that tests on the subjects `held`, and trains on all the others."""
    train = [record for record in records if record.subject not in held]
    test = [record for record in records if record.subject in held and not record.support]
    return Split(augment(train), test, fold, repeat)
