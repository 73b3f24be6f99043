"""`fer3d compare`, `fer3d reproduce` and `fer3d robustness`."""

from pathlib import Path
from typing import Annotated

import typer

import fer3d
from fer3d.cli import options

app = typer.Typer()
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the tables, figures and page go.")]


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(help="Folders of results, or names under runs/.")],
    paired: Annotated[
        bool, typer.Option("--paired/--unpaired", help="Test each two runs against each other.")
    ] = True,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write CSV, LaTeX and a page here.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Tabulate runs with their intervals, and test their differences by subject."""
    print(fer3d.compare(*runs, paired=paired, out=out, overwrite=overwrite).text)


@app.command()
def reproduce(
    paper: Annotated[str, typer.Argument(help="covariance or points.")],
    out: Out,
    quick: Annotated[
        bool, typer.Option("--quick", help="Few subjects and short training, to try it out.")
    ] = False,
    dataset: options.Dataset = None,
    data: options.Data = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
) -> None:
    """Make a paper's tables and figures. The same command resumes after an interruption."""
    from fer3d.experiment.settings import parse_settings

    study = fer3d.reproduce(
        paper,
        out=out,
        quick=quick,
        dataset=dataset,
        data=data,
        settings=parse_settings(settings or ()),
        plugins=plugins or (),
        overwrite=overwrite,
        jobs=jobs,
        device=device,
        cluster=cluster,
    )
    print(study.text)


@app.command()
def robustness(
    experiment: options.Experiment,
    out: Out,
    levels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=LIST", help="Draw only these curves, as in 'pose.degrees=[15,30,45]'."
        ),
    ] = None,
    dataset: options.Dataset = None,
    data: options.Data = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
) -> None:
    """Plot accuracy against noise, pose, occlusion and resolution of the test scans."""
    from fer3d.experiment.settings import parse_settings

    study = fer3d.robustness(
        experiment,
        out=out,
        levels=parse_settings(levels or ()),
        dataset=dataset,
        data=data,
        settings=parse_settings(settings or ()),
        plugins=plugins or (),
        overwrite=overwrite,
        jobs=jobs,
        device=device,
        cluster=cluster,
    )
    print(study.text)
