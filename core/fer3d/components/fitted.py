"""Steps that learn from the training side, afresh in each fold."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PrivateAttr

from fer3d.components.base import Step
from fer3d.components.training import Training
from fer3d.data.features import Covariances, Descriptors, Vector


class Fitted(Step):
    """`fit` puts all that it learns in `state`, as numeric arrays.

    Only `state` is stored: results always come from a fresh instance that was given it.
    """

    #: If false, `training.seed` is always 0, and runs with other seeds share the fitted step.
    random: ClassVar[bool] = True

    _state: dict[str, np.ndarray] = PrivateAttr(default_factory=dict)

    @property
    def state(self) -> dict[str, np.ndarray]:
        return self._state

    def with_state(self, state: Mapping[str, np.ndarray]) -> Self:
        """A fresh instance with the same parameters, which holds `state`."""
        fresh = self.model_copy()
        fresh._state = dict(state)
        return fresh

    @abstractmethod
    def fit(self, training: Training[Any], /) -> None: ...

    @abstractmethod
    def transform(self, items: Sequence[Any], /) -> list[Any]:
        """A result for each item. No result may depend on the other items."""


class Transform(Fitted):
    """Scaling, PCA and the like."""

    kind = "transform"


class SpdHead(Fitted):
    """Maps covariance matrices to flat descriptors."""

    kind = "spd_head"
    takes = (Covariances,)
    gives = Descriptors


class Quantizer(Fitted):
    """Pools a scan's descriptors into one vector."""

    kind = "quantizer"
    takes = (Descriptors,)
    gives = Vector


class Classifier(Fitted):
    """Scores scans. Each of its items maps the streams' names to their results for one scan."""

    kind = "classifier"
    gives = Vector
    #: The most streams that it can take, if it has a limit.
    max_streams: ClassVar[int | None] = None

    @abstractmethod
    def predict(self, items: Sequence[Mapping[str, Any]], /) -> np.ndarray:
        """Finite scores (items, classes) that act as logits: the largest is the prediction."""

    def transform(self, items: Sequence[Mapping[str, Any]], /) -> list[Vector]:
        return [Vector(scores) for scores in np.asarray(self.predict(items), dtype=float)]
