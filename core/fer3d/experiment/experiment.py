"""The experiment file, validated whole before any work."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import Field

from fer3d.catalog import Catalog
from fer3d.components.base import Component, Device
from fer3d.components.sources import Augmenter, Dataset, Protocol
from fer3d.errors import UserError, all_faults, naming, unknown, validated
from fer3d.experiment.pipeline import Pipeline, PipelineTable, as_table
from fer3d.experiment.settings import axes_left_free, with_settings
from fer3d.files import expanded
from fer3d.registry import load_registry
from fer3d.tomlfile import SHIPPED, read_toml

MAX_VARIANTS = 1000


class ExperimentTable(PipelineTable):
    name: str = Field(min_length=1, max_length=200)
    seed: int = Field(0, ge=0, lt=2**32)
    plugins: list[Path] = []
    dataset: Any = "demo"
    test_dataset: Any = None
    skip_faulty: bool = False
    show_faces: bool = False
    augment: list[Any] = []
    test_augment: Any = None
    protocol: Any = "subject_kfold"
    inner_folds: int = Field(3, ge=2)
    sweep: dict[str, Any] = {}


@dataclass(frozen=True)
class Experiment:
    name: str
    seed: int
    catalog: Catalog
    dataset: Dataset
    test_dataset: Dataset | None
    skip_faulty: bool
    #: Whether reports may picture faces, which databases' licences restrict.
    show_faces: bool
    augment: tuple[Augmenter, ...]
    test_augment: Augmenter | None
    pipeline: Pipeline
    protocol: Protocol
    inner_folds: int
    #: The values to try, by dotted key.
    sweep: Mapping[str, list[Any]]
    #: Each point of the sweep's grid, and the experiment that it makes.
    variants: tuple[tuple[dict[str, Any], "Experiment"], ...] = ()

    @property
    def flags(self) -> dict[str, bool]:
        """What every output must say of it, or of any of its variants."""
        runs = self.variants_or_self()
        datasets = (one for run in runs for one in (run.dataset, run.test_dataset) if one)
        return {
            "synthetic": any(dataset.is_synthetic() for dataset in datasets),
            "leaky": any(run.protocol.leaky for run in runs),
            "personalised": any(not run.protocol.scans_alone for run in runs),
        }

    def variants_or_self(self) -> list["Experiment"]:
        return [variant for _, variant in self.variants] or [self]

    def components(self) -> Iterator[Component]:
        sources = (self.dataset, self.test_dataset, *self.augment, self.test_augment, self.protocol)
        yield from (source for source in sources if source is not None)
        yield from self.pipeline.steps()

    def make_ready(self, device: Device = "auto") -> None:
        """Tell the components their device, and let them fetch or verify what they need."""
        for variant in self.variants_or_self():
            for component in variant.components():
                component.use_device(device)
                component.prepare()

    def to_table(self) -> dict[str, Any]:
        """The experiment as its file would give it, with every default filled in."""
        table = {
            "name": self.name,
            "seed": self.seed,
            "plugins": [str(file) for file in self.catalog.files],
            "dataset": as_table(self.dataset),
            "test_dataset": self.test_dataset and as_table(self.test_dataset),
            "skip_faulty": self.skip_faulty,
            "show_faces": self.show_faces,
            "augment": [as_table(augmenter) for augmenter in self.augment],
            "test_augment": self.test_augment and as_table(self.test_augment),
            **self.pipeline.to_table(),
            "protocol": as_table(self.protocol),
            "inner_folds": self.inner_folds,
            "sweep": dict(self.sweep) or None,
        }
        return {key: value for key, value in table.items() if value is not None}


#: A file's path, the name of a shipped experiment, or the table that a file would hold.
ExperimentSource = str | Path | Mapping[str, Any]


def load_experiment(
    source: ExperimentSource,
    *,
    dataset: str | None = None,
    data: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Iterable[str | Path] = (),
) -> Experiment:
    """Read and validate an experiment. `dataset`, `data` and `settings` act as on the CLI."""
    path = None if isinstance(source, Mapping) else _find(Path(source))
    defaults = {
        key: ExperimentTable.model_fields[key].default
        for key in ("dataset", "landmarker", "preprocess", "protocol")
    }
    given = dict(source) if isinstance(source, Mapping) else _read(path or Path(source))
    options = {"dataset.use": dataset, "dataset.path": data}
    changes = {k: value for k, value in options.items() if value is not None} | dict(settings or {})
    with naming(path.name if path else "experiment"):
        if isinstance(given.get("sweep"), dict) and "sweep" not in changes:
            given["sweep"] = axes_left_free(dict(_axes(given["sweep"])), changes)
        table = with_settings(defaults | {"name": "experiment"} | given, changes)
        parsed = validated(ExperimentTable, table)
        experiment = _build(parsed, Catalog([*parsed.plugins, *plugins]))
        return replace(experiment, variants=tuple(_variants(table, experiment)))


def _find(path: Path) -> Path:
    if path.is_file():
        return path
    folder = SHIPPED / "experiments"
    shipped = {p.relative_to(folder).with_suffix("").as_posix(): p for p in folder.rglob("*.toml")}
    name = path.as_posix().removeprefix("experiments/").removesuffix(".toml")
    if name not in shipped:
        raise UserError(f"{path}: no such file, and {unknown('shipped experiment', name, shipped)}")
    return shipped[name]


def _read(path: Path) -> dict[str, Any]:
    """The file's table. A relative path in it may start at its folder or at the workspace."""

    def located(given: Any) -> Any:
        if not isinstance(given, str):
            return given
        places = {(start / expanded(given)).resolve() for start in (path.parent, Path())}
        found = sorted(str(place) for place in places if place.exists())
        if len(found) > 1:
            raise UserError(f"{path}: {given!r} could be {' or '.join(found)}. Give its full path.")
        return found[0] if found else given

    table = {"name": path.stem} | read_toml(path)
    if isinstance(table.get("plugins"), list):
        table["plugins"] = [located(file) for file in table["plugins"]]
    for spec in (table.get("dataset"), table.get("test_dataset")):
        if isinstance(spec, dict) and "path" in spec:
            spec["path"] = located(spec["path"])
    return table


def build_dataset(spec: Any, catalog: Catalog, where: str = "dataset") -> Dataset:
    """The reader for a dataset that the registry or a plugin names."""
    named = load_registry().datasets
    table = dict(spec) if isinstance(spec, dict) else {"use": spec}
    name = table.get("use")
    if isinstance(name, str) and name in named:
        entry = named[name].model_dump(exclude={"licence", "apply_at"}, exclude_none=True)
        reader = entry.pop("reader")
        table = entry | table | {"use": reader}
    elif isinstance(name, str) and name not in catalog.names("dataset") and not catalog.broken:
        raise UserError(f"{where}: {unknown('dataset', name, {*named, *catalog.names('dataset')})}")
    if isinstance(table.get("path"), str | Path):
        table["path"] = expanded(table["path"]).absolute()
    return catalog.build("dataset", table, where)


def _build(table: ExperimentTable, catalog: Catalog) -> Experiment:
    with all_faults() as attempt:
        experiment = Experiment(
            name=table.name,
            seed=table.seed,
            catalog=catalog,
            dataset=attempt(build_dataset, table.dataset, catalog),
            test_dataset=attempt(build_dataset, table.test_dataset, catalog, "test_dataset")
            if table.test_dataset
            else None,
            skip_faulty=table.skip_faulty,
            show_faces=table.show_faces,
            augment=tuple(
                attempt(catalog.build, "augmenter", spec, f"augment.{k}")
                for k, spec in enumerate(table.augment)
            ),
            test_augment=attempt(catalog.build, "augmenter", table.test_augment, "test_augment")
            if table.test_augment
            else None,
            pipeline=attempt(Pipeline.build, table, catalog),
            protocol=attempt(catalog.build, "protocol", table.protocol),
            inner_folds=table.inner_folds,
            sweep=dict(_axes(table.sweep)),
        )
    return experiment


def _axes(sweep: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML nests a dotted key that has no quotes; both spellings mean the same here."""
    for key, values in sweep.items():
        if isinstance(values, dict):
            yield from _axes(values, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", values


def _variants(
    table: Mapping[str, Any], base: Experiment
) -> Iterator[tuple[dict[str, Any], Experiment]]:
    for key, values in base.sweep.items():
        if not (isinstance(values, list) and values):
            raise UserError(f"sweep.{key}: give a list of the values to try, as in [16, 32].")
        try:
            tomli_w.dumps({key: values})
        except TypeError as error:
            raise UserError(
                f"sweep.{key}: an experiment file can't hold these values ({error}). Use numbers, "
                "text, lists and tables, and false for no component."
            ) from error
        if key.split(".")[0] in ("name", "plugins", "sweep"):
            raise UserError(f"sweep.{key}: this key can't be swept. Use separate experiments.")
    if (size := math.prod(map(len, base.sweep.values()))) > MAX_VARIANTS:
        raise UserError(f"sweep: {size:,} variants, and the limit is {MAX_VARIANTS:,}. Try fewer.")
    for chosen in itertools.product(*base.sweep.values()) if base.sweep else ():
        point = dict(zip(base.sweep, chosen, strict=True))
        with naming("sweep"):
            changed = with_settings({**table, "sweep": {}}, point)
            yield point, _build(validated(ExperimentTable, changed), base.catalog)
