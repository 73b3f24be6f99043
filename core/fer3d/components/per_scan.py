"""Steps that run once a scan, never see a label, and are shared by all folds."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from fer3d.components.base import Step
from fer3d.data.scan import Landmarks, Scan


class PerScan(Step):
    @abstractmethod
    def apply(self, item: Any, /) -> Any:
        """The result for one item, which it must leave unchanged."""

    def apply_batch(self, items: Sequence[Any], /) -> list[Any]:
        """Override this where a batch is faster. No result may depend on the other items."""
        return [self.apply(item) for item in items]


class Landmarker(PerScan):
    """Gives all of `LANDMARK_NAMES` in the scan's own frame and unit, and keeps any that it has."""

    kind = "landmarker"
    takes = (Scan,)
    gives = Landmarks


class Preprocessor(PerScan):
    """Aligns or cleans a scan."""

    kind = "preprocessor"
    takes = (Scan,)
    gives = Scan


class Representation(PerScan):
    """Turns a preprocessed scan into an image, a point set or a vector."""

    kind = "representation"
    takes = (Scan,)


class Extractor(PerScan):
    """Computes features from a representation."""

    kind = "extractor"
