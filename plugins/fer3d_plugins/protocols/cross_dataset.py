"""Training on one dataset and testing on another."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from fer3d import NEUTRAL, Augment, Record, Split, UserError
from fer3d_plugins.protocols.selection import SelectingProtocol

log = logging.getLogger("fer3d")


class CrossDataset(SelectingProtocol):
    """Trains on `dataset` and tests on `test_dataset`, in the classes that they share."""

    name = "cross_dataset"

    def splits(self, records: Sequence[Record], augment: Augment, seed: int) -> list[Split]:
        ours, theirs = (
            {r.label for r in records if r.external == external and not r.support}
            for external in (False, True)
        )
        if not theirs:
            raise UserError(
                'it needs a second dataset. Add test_dataset = { use = "NAME", path = "PATH" }.'
            )
        shared = ours & theirs
        if len(shared) < 2:
            raise UserError(
                f"the datasets share {len(shared)} labels, and 2 are needed: one has "
                f"{', '.join(sorted(ours))}, and the other {', '.join(sorted(theirs))}. "
                "Name them alike."
            )
        if ours != theirs:
            log.warning(
                f"Not scored, as only one dataset has them: {', '.join(sorted(ours ^ theirs))}."
            )
        train = [
            record if record.label in shared else replace(record, support=True)
            for record in records
            if not record.external and (record.support or record.label in (*shared, NEUTRAL))
        ]
        return [Split(augment(train), [r for r in records if r.external and r.label in shared])]
