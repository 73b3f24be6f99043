"""`fer3d train` and `fer3d predict`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import fer3d
from fer3d.cli import options

app = typer.Typer()
log = logging.getLogger("fer3d")
SYNTHETIC_MODEL = "This model was trained on synthetic faces: don't trust it on real people."


@app.command()
def train(
    experiment: options.Experiment,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    dataset: options.Dataset = None,
    data: options.Data = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    register: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also add it to MLflow's model registry.")
    ] = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
) -> None:
    """Fit an experiment's pipeline on a whole dataset, with automatic landmarks, and save it."""
    from fer3d.experiment.settings import parse_settings

    model = fer3d.train(
        experiment,
        dataset=dataset,
        data=data,
        settings=parse_settings(settings or ()),
        plugins=plugins or (),
        out=out,
        overwrite=overwrite,
        jobs=jobs,
        device=device,
        cluster=cluster,
    )
    if model.synthetic:
        log.warning(SYNTHETIC_MODEL)
    print(f"Saved {out}. In inner folds by subject it scored {model.validation_accuracy:.1%}.")
    if register:
        print(f"Registered as {fer3d.register_model(out, register)}")


@app.command()
def predict(
    model: Annotated[str, typer.Argument(help="A model file, or models:/NAME/VERSION.")],
    scans: Annotated[list[Path], typer.Argument(help="Scan files, in any pose and unit.")],
    as_json: options.Json = False,
    explain: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the regions that decided each label.")
    ] = None,
    plugins: options.Plugins = None,
    device: options.Device = "auto",
) -> None:
    """Label scans. A bad file is reported and the rest go on; the exit status is then 1."""
    loaded = fer3d.load_model(model, plugins=plugins or (), device=device)
    if loaded.synthetic:
        log.warning(SYNTHETIC_MODEL)
    predictions = loaded.predict(scans, explain)
    for prediction in predictions:
        if prediction.error:
            log.error(f"Error: {prediction.error}")
        if prediction.label is not None and not as_json:
            probability = prediction.probabilities[prediction.label]
            print(f"{prediction.scan}: {prediction.label} ({probability:.0%})")
    if as_json:
        print(json.dumps([asdict(one) | {"synthetic": loaded.synthetic} for one in predictions]))
    if any(prediction.error for prediction in predictions):
        raise typer.Exit(1)
