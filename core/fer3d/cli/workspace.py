"""`fer3d ui`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Show this workspace's runs in the MLflow UI, to this machine only."""
    from fer3d.mlflow_client import serve_ui

    serve_ui(port)
