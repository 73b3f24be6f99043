"""`fer3d ui` and `fer3d cache`."""

from typing import Annotated

import typer

import fer3d

app = typer.Typer()
cache = typer.Typer(help="Measure or prune the feature store.", no_args_is_help=True)
app.add_typer(cache, name="cache")


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Show this workspace's runs in the MLflow UI, to this machine only."""
    from fer3d.mlflow_client import serve_ui

    serve_ui(port)


@cache.command()
def info() -> None:
    """Show what the feature store holds."""
    from rich.filesize import decimal

    from fer3d.engine.store import cache_folder

    sizes = fer3d.cache_info()
    for step, size in sizes.items():
        print(f"{decimal(size):>10}  {step}")
    print(f"{decimal(sum(sizes.values())):>10}  in all, in {cache_folder()}")


@cache.command()
def prune(
    days: Annotated[float, typer.Option(min=0, help="Keep what was used this recently.")] = 30,
) -> None:
    """Remove features that no run has used lately. Running jobs keep theirs."""
    from rich.filesize import decimal

    print(f"Freed {decimal(fer3d.prune_cache(days))}, unused for {days:g} days or more.")
