"""`fer3d compare` and `fer3d reproduce`."""

import typer

app = typer.Typer()
