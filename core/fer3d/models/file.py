"""The saved model: one safetensors file, with the pipeline described in its JSON header.

It holds numbers and names only. Components are looked up by name among the installed plugins and
the files that the user passes, so opening a model runs no code from it.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fer3d.catalog import Catalog
from fer3d.components.base import Device
from fer3d.digests import digest
from fer3d.engine.shards import content_key
from fer3d.errors import UserError, naming, validated
from fer3d.experiment.pipeline import Pipeline, PipelineTable
from fer3d.files import write_atomically
from fer3d.models.model import Model
from fer3d.models.probe import PLACE, Probe, check_probe, make_probe

FORMAT = 1


class Header(BaseModel):
    format: int
    fer3d: str
    name: str
    pipeline: PipelineTable
    classes: tuple[str, ...] = Field(min_length=2)
    temperature: float = Field(gt=0, allow_inf_nan=False)
    synthetic: bool
    validation_accuracy: float
    #: What each step needs beyond this file, such as the checksum of pretrained weights.
    needs: list[Any]
    probe: Probe
    checksum: str = ""

    def checksum_with(self, arrays: Mapping[str, np.ndarray]) -> str:
        return digest(self.model_dump(mode="json", exclude={"checksum"}), content_key(arrays))


def _needs(pipeline: Pipeline) -> list[Any]:
    streams = pipeline.streams.values()
    steps = [*(step for stream in streams for step in stream.steps), pipeline.classifier]
    return json.loads(json.dumps([[step.name, step.fingerprint()] for step in steps]))


def save_model(model: Model, path: str | Path) -> None:
    probe, face = make_probe(model)
    states = {place: step.state for place, step in model.pipeline.fitted_steps().items()}
    arrays = {
        f"{place}/{name}": np.array(array, order="C")
        for place, state in (states | {PLACE: face}).items()
        for name, array in state.items()
    }
    header = Header(
        format=FORMAT,
        fer3d=version("fer3d"),
        name=model.name,
        pipeline=PipelineTable.model_validate(model.pipeline.to_table()),
        classes=model.classes,
        temperature=model.temperature,
        synthetic=model.synthetic,
        validation_accuracy=model.validation_accuracy,
        needs=_needs(model.pipeline),
        probe=probe,
    )
    header.checksum = header.checksum_with(arrays)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(Path(path), save(arrays, {"fer3d": header.model_dump_json()}))


def load_model(
    source: str | Path, *, plugins: Iterable[str | Path] = (), device: Device = "auto"
) -> Model:
    """Open a model file, or a `models:/NAME/VERSION` of MLflow's model registry."""
    with naming(source), tempfile.TemporaryDirectory() as scratch:
        path = Path(source)
        if str(source).startswith("models:/"):
            from fer3d.models.registered import download

            path = download(str(source), Path(scratch))
        header, arrays = read_model_file(path)
        catalog = Catalog(plugins)
        try:
            pipeline = Pipeline.build(header.pipeline, catalog)
        except UserError as error:
            raise UserError(
                f"{error} Install the plugin that it needs, or pass --plugin."
            ) from error
        for step in pipeline.steps():
            step.use_device(device)
            step.prepare()
        for saved, here in zip(header.needs, _needs(pipeline), strict=False):
            if saved != here:
                raise UserError(
                    f"it was trained with {saved}, but this workspace has {here}. Supply the same "
                    "weights in registry.toml, or train again."
                )
        states: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in arrays.items():
            place, _, name = key.partition("/")
            states[place][name] = array
        model = Model(
            header.name,
            pipeline.with_states(states),
            header.classes,
            header.temperature,
            header.synthetic,
            header.validation_accuracy,
            catalog,
        )
        check_probe(model, header.probe, states[PLACE])
    return model


def read_model_file(path: Path) -> tuple[Header, dict[str, np.ndarray]]:
    if not path.is_file():
        raise UserError(
            "no such file. Give a file that fer3d train wrote, or models:/NAME/VERSION."
        )
    try:
        with safe_open(path, "numpy") as file:
            table = json.loads((file.metadata() or {})["fer3d"])
            if table["format"] > FORMAT:
                raise UserError(f"saved by fer3d {table['fer3d']}. Upgrade fer3d to open it.")
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError, TypeError, RecursionError) as error:
        raise UserError(
            f"not a fer3d model, or damaged ({error}). Give a file that fer3d train wrote."
        ) from error
    header = validated(Header, table)
    if header.checksum_with(arrays) != header.checksum:
        raise UserError("it is damaged: its checksum is wrong. Copy it again.")
    return header, arrays
