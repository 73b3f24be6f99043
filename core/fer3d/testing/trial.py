"""What the checks of all kinds share."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

import numpy as np

from fer3d.components.base import Component
from fer3d.data.item import Item
from fer3d.data.records import Record, Split
from fer3d.digests import digest
from fer3d.experiment.pipeline import as_table

C = TypeVar("C", bound=Component)

#: Rounding may differ by this share of an array's largest value.
ROUNDING = 1e-5
SAMPLES = 3
CHANGED = "it changed its input. Work on a copy."
MIXED = "a scan's result depends on the other scans in its batch, or on earlier calls."


class Breach(Exception):
    """A component broke its contract."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Breach(otherwise)


def plain(value: Any) -> Any:
    """A copy of items, records or splits that is made of dictionaries, arrays and scalars."""
    if isinstance(value, Item):
        return {name: array.copy() for name, array in value.to_arrays().items()}
    if isinstance(value, Record | Split):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.name != "maker"}
    if isinstance(value, Mapping):
        return {key: plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return dict(enumerate(map(plain, value)))
    return copy.copy(value)


def require_same(a: Any, b: Any, otherwise: str, rounding: float = ROUNDING) -> None:
    def compare(a: Any, b: Any, where: str) -> None:
        if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
            for key in a:
                compare(a[key], b[key], key if isinstance(key, str) else where)
        elif isinstance(a, np.ndarray) and a.dtype.kind == "f" and a.shape == np.shape(b):
            gap = np.abs(a - b).max(initial=0)
            limit = rounding * np.abs(a).max(initial=0)
            require(gap <= limit, f"{otherwise} (`{where}` is off by up to {gap:.3g})")
        else:
            require(np.array_equal(a, b), f"{otherwise} (in `{where}`)" if where else otherwise)

    compare(plain(a), plain(b), "")


def require_json(value: Any, what: str) -> None:
    try:
        digest(value)
    except (TypeError, ValueError) as error:
        raise Breach(f"{what} must be JSON values, as they go into keys: {error}.") from error


@dataclass
class Trial(ABC, Generic[C]):
    """A component on one set of samples. Each check gets the results of one `compute`."""

    component: C
    #: Names the samples, where a component is tried on several.
    label: str

    def fresh(self) -> C:
        """An instance that has computed nothing."""
        return copy.deepcopy(self.component)

    @abstractmethod
    def samples(self) -> Sequence[Any]:
        """New copies of what the component is given."""

    @abstractmethod
    def compute(self, samples: Any, /) -> Any:
        """A fresh instance's results. `UserError` means that it refuses these samples."""

    @abstractmethod
    def types(self, results: Any, /) -> None:
        """The other checks run only if this one passes."""

    def inputs_unchanged(self, given: Any, /) -> None:
        require_same(self.samples(), given, CHANGED, rounding=0)

    def checks(self) -> dict[str, Callable[[Any], None]]:
        return {"parameters": self._parameters, "determinism": self._determinism}

    def _parameters(self, results: Any) -> None:
        table = json.loads(json.dumps(as_table(self.component)))
        again = type(self.component).model_validate({k: table[k] for k in table.keys() - {"use"}})
        require(
            again.model_dump(mode="json") == self.component.model_dump(mode="json"),
            "they change when they are saved and read again, as in a run's experiment.toml.",
        )
        require_json(again.fingerprint(), "fingerprint()")
        require(
            digest(again.fingerprint()) == digest(self.component.fingerprint()),
            "fingerprint() differs between equal instances, so the store would find nothing.",
        )
        strays = self.component.unkeyed - type(self.component).model_fields.keys()
        require(not strays, f"`unkeyed` names {sorted(strays)}, which are not its parameters.")

    def _determinism(self, results: Any) -> None:
        require_same(
            results,
            self.compute(self.samples()),
            "a second run gave other results. Draw random numbers only from the given seed.",
        )
