"""Cross-validation by subject, and the settings that the literature uses."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from fer3d import EXPRESSIONS, NEUTRAL, Augment, Record, Split, UserError, subject_folds
from fer3d_plugins.protocols.selection import SelectingProtocol, holding_out, scored_subjects

_SIX = {"labels": list(EXPRESSIONS)}
_STRONG = _SIX | {"intensities": [3, 4]}
_SIXTY = _STRONG | {"subjects": 60, "repeats": 100}
PRESETS: dict[str, dict[str, Any]] = {
    "bu3dfe_all": _SIX,
    "bu3dfe_strong": _STRONG,
    "bu3dfe_60": _SIXTY,
    "bu3dfe_60_redrawn": _SIXTY | {"redraw": True},
    "bosphorus_7": {"labels": [*EXPRESSIONS, NEUTRAL]},
    "bosphorus_6": _SIX,
}


class SubjectKFold(SelectingProtocol):
    """Folds by subject: each subject is tested once in each repeat."""

    name = "subject_kfold"

    preset: Literal[*PRESETS] | None = None  # type: ignore[valid-type]
    """A setting from the literature. It fills in the parameters that are left out."""
    folds: int = Field(10, ge=2)
    """The number of folds."""
    repeats: int | None = Field(None, ge=1, le=1000)
    """How often the subjects are dealt into folds afresh; once by default."""
    subjects: int | None = Field(None, ge=2)
    """Use only this many subjects, drawn at random."""
    redraw: bool | None = None
    """If true, draw those subjects again in each repeat."""

    def _filled_in(self) -> Self:
        # Not in the parameters themselves, where its values would outlive a change of preset.
        preset = PRESETS.get(str(self.preset), {})
        return self.model_copy(update=preset | self.model_dump(exclude_none=True))

    def select(self, records: Sequence[Record]) -> list[Record]:
        return SelectingProtocol.select(self._filled_in(), records)

    def splits(self, records: Sequence[Record], augment: Augment, seed: int) -> list[Split]:
        return self._filled_in()._deal(records, augment, seed)

    def _deal(self, records: Sequence[Record], augment: Augment, seed: int) -> list[Split]:
        everyone = scored_subjects(records)
        if self.subjects and self.subjects > len(everyone):
            raise UserError(
                f"it draws {self.subjects} subjects, but there are {len(everyone)}. Lower "
                "protocol.subjects."
            )
        splits = []
        for repeat in range(self.repeats or 1):
            drawn, used = everyone, records
            if self.subjects:
                rng = np.random.default_rng([seed, repeat if self.redraw else 0, 1])
                drawn = rng.choice(everyone, self.subjects, replace=False).tolist()
                used = [record for record in records if record.subject in drawn]
            # Seeds are below 2**32, so no repeat of one seed is a repeat of another.
            groups = subject_folds(drawn, self.folds, seed + (repeat << 32))
            splits += [holding_out(used, held, augment, k, repeat) for k, held in enumerate(groups)]
        return splits
