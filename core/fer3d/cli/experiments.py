"""`fer3d run` and `fer3d check`."""

from pathlib import Path
from typing import Annotated

import typer

import fer3d
from fer3d.cli import options

app = typer.Typer()


@app.command()
def run(
    experiment: options.Experiment,
    dataset: options.Dataset = None,
    data: options.Data = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where results go: under runs/ by default.")
    ] = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
) -> None:
    """Run an experiment, and write its results."""
    from fer3d.experiment.settings import parse_settings

    result = fer3d.run(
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
    metrics = result.metrics
    low, high = metrics["ci95"]
    marks = "".join(f" [{flag}]" for flag, holds in result.flags.items() if holds)
    print(
        f"{metrics['name']}{marks}: accuracy {metrics['accuracy']:.1%} (95% interval {low:.1%} to "
        f"{high:.1%}) on {metrics['scans']:,} scans of {metrics['subjects']:,} subjects"
        + (f", {metrics['skipped']:,} skipped" if metrics["skipped"] else "")
    )
    if result.variants:
        print("Any choice among settings was made in inner folds. sweep.csv lists the variants.")
    print(f"Results: {result.folder}")


@app.command()
def check(
    experiment: options.Experiment,
    dataset: options.Dataset = None,
    data: options.Data = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """Validate an experiment and count its scans, computing nothing."""
    from fer3d.engine.splitting import classes_of
    from fer3d.experiment.settings import parse_settings
    from fer3d.results.result import caveats
    from fer3d.runner import plan

    loaded = fer3d.load_experiment(
        experiment,
        dataset=dataset,
        data=data,
        settings=parse_settings(settings or ()),
        plugins=plugins or (),
    )
    splits = plan(loaded)[0].splits
    records = {record for split in splits for record in (*split.train, *split.test)}
    originals = [record for record in records if not record.derived]
    support = sum(record.support for record in originals)
    lines = {
        "Scans": f"{len(originals) - support:,}, and {support:,} for support",
        "Derived scans": f"{len(records) - len(originals):,}",
        "Subjects": f"{len({record.subject for record in records}):,}",
        "Classes": ", ".join(classes_of(splits)),
        "Splits": f"{len(splits):,} by {loaded.protocol.name}; the first trains on "
        f"{sum(not r.support for r in splits[0].train):,} and tests on {len(splits[0].test):,}",
        **{
            f"Stream {name}": " -> ".join(step.name for step in stream.steps)
            for name, stream in loaded.pipeline.streams.items()
        },
        "Classifier": loaded.pipeline.classifier.name,
        **({"Variants": f"{len(loaded.variants):,}"} if loaded.variants else {}),
    }
    print(f"{loaded.name} is valid.")
    for name, text in lines.items():
        print(f"  {name}: {text}")
    for caveat in caveats(loaded.flags):
        print(caveat)
