"""The chain of steps from a scan to its scores: what an experiment tests, and a model saves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from fer3d.catalog import Catalog
from fer3d.components.base import Component, Shape, Step
from fer3d.components.fitted import Classifier, Fitted
from fer3d.components.per_scan import Landmarker, PerScan, Preprocessor
from fer3d.errors import UserError, all_faults, validated

CLASSIFIER = "classifier"
DEFAULT_LANDMARKER = "head_fit"
DEFAULT_PREPROCESS = ("align", "despike", "fill_holes", "crop", "smooth")


class StreamTable(BaseModel):
    model_config = ConfigDict(extra="forbid")

    representation: Any
    extractor: Any = None
    transforms: list[Any] = []
    spd_head: Any = None
    quantizer: Any = None


class PipelineTable(BaseModel):
    model_config = ConfigDict(extra="forbid")

    landmarks: Literal["given", "automatic"] = "given"
    landmarker: Any = DEFAULT_LANDMARKER
    preprocess: list[Any] = list(DEFAULT_PREPROCESS)
    streams: dict[Annotated[str, StringConstraints(pattern=r"^[\w-]{1,60}$")], Any] = Field(
        min_length=1
    )
    classifier: Any


def as_table(component: Component) -> dict[str, Any]:
    """A component as an experiment file names it, with every default filled in."""
    return {"use": component.name, **component.model_dump(mode="json", exclude_none=True)}


@dataclass(frozen=True)
class Preparation:
    """How a scan gets its landmarks, and is aligned and cleaned."""

    landmarks: Literal["given", "automatic"]
    landmarker: Landmarker
    steps: tuple[Preprocessor, ...]


@dataclass(frozen=True)
class Stream:
    per_scan: tuple[PerScan, ...]
    fitted: tuple[Fitted, ...]

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.per_scan, *self.fitted)

    @classmethod
    def build(cls, spec: Any, catalog: Catalog, where: str) -> Self:
        table = validated(StreamTable, spec, where)
        slots = [
            ("representation", "representation", table.representation),
            ("extractor", "extractor", table.extractor),
            *(("transform", f"transforms.{k}", one) for k, one in enumerate(table.transforms)),
            ("spd_head", "spd_head", table.spd_head),
            ("quantizer", "quantizer", table.quantizer),
        ]
        with all_faults() as attempt:
            steps = [
                attempt(catalog.build, kind, given, f"{where}.{key}")
                for kind, key, given in slots
                if given is not None
            ]
        return cls(
            tuple(step for step in steps if isinstance(step, PerScan)),
            tuple(step for step in steps if isinstance(step, Fitted)),
        )

    def to_table(self) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for step in self.steps:
            if step.kind == "transform":
                table.setdefault("transforms", []).append(as_table(step))
            else:
                table[step.kind] = as_table(step)
        return table


@dataclass(frozen=True)
class Pipeline:
    preparation: Preparation
    streams: Mapping[str, Stream]
    classifier: Classifier

    @classmethod
    def build(cls, table: PipelineTable, catalog: Catalog) -> Self:
        with all_faults() as attempt:
            landmarker = attempt(catalog.build, "landmarker", table.landmarker)
            preprocess = tuple(
                attempt(catalog.build, "preprocessor", spec, f"preprocess.{k}")
                for k, spec in enumerate(table.preprocess)
            )
            streams = {
                name: attempt(Stream.build, spec, catalog, f"streams.{name}")
                for name, spec in table.streams.items()
            }
            classifier = attempt(catalog.build, "classifier", table.classifier)
        with all_faults() as attempt:
            for name, stream in streams.items():
                attempt(_check_chain, (*stream.steps, classifier), catalog, f"streams.{name}")
        if len(streams) > (classifier.max_streams or len(streams)):
            raise UserError(
                f"classifier: {classifier.name!r} takes at most {classifier.max_streams} of the "
                f"{len(streams)} streams. Remove the others."
            )
        return cls(Preparation(table.landmarks, landmarker, preprocess), streams, classifier)

    def to_table(self) -> dict[str, Any]:
        return {
            "landmarks": self.preparation.landmarks,
            "landmarker": as_table(self.preparation.landmarker),
            "preprocess": [as_table(step) for step in self.preparation.steps],
            "streams": {name: stream.to_table() for name, stream in self.streams.items()},
            "classifier": as_table(self.classifier),
        }

    def steps(self) -> Iterator[Step]:
        yield self.preparation.landmarker
        yield from self.preparation.steps
        for stream in self.streams.values():
            yield from stream.steps
        yield self.classifier

    def fitted_steps(self) -> dict[str, Fitted]:
        """By place: a stream's name and a number, or "classifier"."""
        steps = {
            f"{name}.{depth}": step
            for name, stream in self.streams.items()
            for depth, step in enumerate(stream.fitted)
        }
        return steps | {CLASSIFIER: self.classifier}

    def with_states(self, states: Mapping[str, Mapping[str, np.ndarray]]) -> Self:
        """A copy whose fitted steps hold `states`, by place."""
        streams = {
            name: Stream(
                stream.per_scan,
                tuple(
                    step.with_state(states[f"{name}.{k}"]) for k, step in enumerate(stream.fitted)
                ),
            )
            for name, stream in self.streams.items()
        }
        return replace(
            self, streams=streams, classifier=self.classifier.with_state(states[CLASSIFIER])
        )

    def check_sizes(self, training_scans: int) -> None:
        """Refuse what could not be fitted on that many scans, before any of them is read."""
        for name, stream in self.streams.items():
            shape = Shape(training_scans)
            for step in (*stream.steps, self.classifier):
                try:
                    shape = step.plan(shape)
                except UserError as error:
                    raise UserError(
                        f"streams.{name}, {step.kind} {step.name!r}: {error}"
                    ) from error


def _check_chain(steps: tuple[Step, ...], catalog: Catalog, where: str) -> None:
    given = steps[0].gives
    for before, after in pairwise(steps):
        if not issubclass(given, after.takes):
            helpful = [
                f"{step.kind} = {step.name!r}"
                for step, _ in catalog.offers("extractor", "spd_head", "quantizer")
                if issubclass(step, Step) and issubclass(given, step.takes)
            ]
            raise UserError(
                f"{where}: {before.kind} {before.name!r} gives {given.noun}, but {after.kind} "
                f"{after.name!r} takes {' or '.join(taken.noun for taken in after.takes)}. "
                f"Steps that take {given.noun}: {', '.join(helpful) or 'none'}."
            )
        given = after.gives
