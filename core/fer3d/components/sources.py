"""Components that decide which scans exist, and on which side of a split."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from fer3d.components.base import Component
from fer3d.data.records import Record, Split
from fer3d.data.scan import Scan

#: Gives the records that it gets, and the experiment's recipes from those records alone.
Augment = Callable[[Sequence[Record]], list[Record]]


class Dataset(Component):
    """Lists records, and loads their scans."""

    kind = "dataset"
    unkeyed = frozenset({"path", "subject_prefix"})

    path: Path | None = None
    """Where the files are; `--data` sets it."""
    subject_prefix: str = ""
    """Put before each subject and scan name, where two datasets name different people alike."""

    def is_synthetic(self) -> bool:
        """Whether its faces are simulated. Every output says so."""
        return False

    @abstractmethod
    def records(self) -> list[Record]:
        """Every record, with a unique id. Report all faults of the listing in one `UserError`."""

    @abstractmethod
    def load(self, record: Record, /) -> Scan:
        """The scan in its file's own frame and unit, with whatever landmarks it has."""


class Augmenter(Component):
    """Derives recipes from records, and builds their scans when they are needed."""

    kind = "augmenter"
    #: If true, `build` gets raw scans and its result is preprocessed. If false, it gets
    #: preprocessed scans and its result is used as it is.
    before_preprocessing: ClassVar[bool] = False

    @abstractmethod
    def recipes(self, records: Sequence[Record], seed: int, /) -> list[Record]:
        """New records, each made by `self.recipe`. `records` includes support records."""

    @abstractmethod
    def build(self, parents: Sequence[Scan], /, **options: Any) -> Scan:
        """The scan for one recipe, from its parents' scans and its options."""

    def build_batch(self, parents: Sequence[Sequence[Scan]], options: Sequence[Any]) -> list[Scan]:
        """Override this where a batch is faster. A parent that recipes share is one object."""
        return [self.build(scans, **given) for scans, given in zip(parents, options, strict=True)]

    def recipe(self, source: Record, /, *others: Record, **options: Any) -> Record:
        """A recipe with `source`'s subject and label. Its parents are `source`, then `others`."""
        details = [other.id for other in others] + [f"{k}={v}" for k, v in options.items()]
        return Record(
            id=f"{source.id}+{self.name}({','.join(details)})",
            subject=source.subject,
            label=source.label,
            intensity=source.intensity,
            options=options,
            parents=(source, *others),
            maker=self,
        )


class Protocol(Component):
    """Splits records into training and test lists."""

    kind = "protocol"
    #: Only a leaky protocol may put a subject on both sides. Every output then says so.
    leaky: ClassVar[bool] = False
    #: If false, it tests on recipes that join a scan with others of its subject. Every
    #: output then says that the run is personalised.
    scans_alone: ClassVar[bool] = True

    def select(self, records: Sequence[Record], /) -> list[Record]:
        """The records that the experiment is about: `splits` gets them, and so does `train`."""
        return list(records)

    @abstractmethod
    def splits(self, records: Sequence[Record], augment: Augment, seed: int, /) -> list[Split]:
        """The folds. Pass each training side, with its support records, through `augment`."""
