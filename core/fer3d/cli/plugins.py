"""`fer3d list` and `fer3d plugin`."""

import typer

app = typer.Typer()
