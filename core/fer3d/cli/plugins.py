"""`fer3d list` and `fer3d plugin`."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import fer3d
from fer3d.cli import options

app = typer.Typer()
plugin = typer.Typer(help="Start a plugin, or check one.", no_args_is_help=True)
app.add_typer(plugin, name="plugin")


@app.command("list")
def list_choices(
    wanted: Annotated[
        str | None,
        typer.Argument(
            metavar="[KIND|NAME]",
            help="Only this: a kind (classifiers, models, experiments, plugins...) or a name.",
        ),
    ] = None,
    plugins: options.Plugins = None,
) -> None:
    """Show components with their parameters, and datasets, models, experiments and plugins."""
    from fer3d import listing

    catalog = fer3d.Catalog(plugins or ())
    sections = listing.sections(catalog.offers(), fer3d.load_registry())
    sections.append(listing.plugin_section(catalog))
    width = min(shutil.get_terminal_size((100, 0)).columns, 100)
    lines = listing.as_text(listing.chosen(sections, wanted) if wanted else sections, width)
    print("\n".join(lines).rstrip())


@plugin.command()
def new(
    name: Annotated[Path, typer.Argument(help="The new folder, which also names the component.")],
    kind: Annotated[
        str,
        typer.Option(
            help="dataset, landmarker, preprocessor, augmenter, representation, extractor, "
            "transform, spd_head, quantizer, classifier or protocol."
        ),
    ],
) -> None:
    """Write an installable package with a working component, a test and an experiment."""
    from fer3d.scaffold import write_plugin

    print(write_plugin(name, kind))


@plugin.command()
def check(
    target: Annotated[
        str | None,
        typer.Argument(
            help="A plugin's folder or .py file, or the name of an installed plugin or component. "
            "By default, the plugin in this folder or, if there is none, all that are installed."
        ),
    ] = None,
    data: options.Data = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Check with this parameter."),
    ] = None,
) -> None:
    """Check that components keep their contracts, on simulated scans."""
    from fer3d.experiment.settings import parse_settings
    from fer3d.testing.checker import check_target

    parameters = parse_settings(settings or ()) | ({"path": data.absolute()} if data else {})
    counts: Counter[str] = Counter()
    for report in check_target(target, parameters):
        print(report, flush=True)
        counts["failed" if report.failures else "skipped" if report.skipped else "passed"] += 1
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    if counts["failed"] or not counts["passed"]:
        raise typer.Exit(1)
