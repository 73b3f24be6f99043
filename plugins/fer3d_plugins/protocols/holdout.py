"""Single splits: by subject, and paper B's split by sample."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from fer3d import Augment, Record, Split, UserError
from fer3d_plugins.protocols.selection import SelectingProtocol, holding_out, scored_subjects


class Holdout(SelectingProtocol):
    test_share: float = Field(0.2, gt=0, lt=1)
    """The share that is tested on."""
    repeats: int = Field(1, ge=1, le=1000)
    """How often the split is drawn."""

    def draw(self, count: int, seed: int, repeat: int) -> set[int]:
        """Which of `count` are tested on: at least one, and not all."""
        if count < 2:
            raise UserError(
                f"a split needs at least 2 to choose from, but there is {count}. Add more."
            )
        tested = min(max(round(count * self.test_share), 1), count - 1)
        return set(np.random.default_rng([seed, repeat]).permutation(count)[:tested].tolist())


class SubjectHoldout(Holdout):
    """One split that tests on a share of the subjects."""

    name = "subject_holdout"

    def splits(self, records: Sequence[Record], augment: Augment, seed: int) -> list[Split]:
        subjects = scored_subjects(records)
        return [
            holding_out(
                records, {subjects[k] for k in self.draw(len(subjects), seed, r)}, augment, 0, r
            )
            for r in range(self.repeats)
        ]


class SampleSplit(Holdout):
    """Leaky: augments everything, then splits by sample, so near-copies of test faces train."""

    name = "sample_split"
    leaky = True

    def splits(self, records: Sequence[Record], augment: Augment, seed: int) -> list[Split]:
        samples = [record for record in augment(records) if not record.support]
        support = [record for record in records if record.support]
        splits = []
        for repeat in range(self.repeats):
            tested = self.draw(len(samples), seed, repeat)
            train = [record for k, record in enumerate(samples) if k not in tested]
            splits.append(Split(train + support, [samples[k] for k in sorted(tested)], 0, repeat))
        return splits
