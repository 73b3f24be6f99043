"""The `fer3d` command. Each command imports what it needs, so that `--help` answers at once."""

import io
import logging
import os
import signal
import sys

import typer

from fer3d.cli import experiments, models, plugins, scans, studies, workspace

app = typer.Typer(
    help="Experiments in 3D facial expression recognition.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (experiments, scans, models, studies, plugins, workspace):
    app.add_typer(commands.app)


def main() -> None:
    log = logging.getLogger("fer3d")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app()
    except Exception as error:
        from fer3d.errors import UserError

        if os.environ.get("FER3D_DEBUG") or not isinstance(error, UserError | OSError):
            raise
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            remedy = "Check the path, its permissions and the free space. Finished work is kept."
            sys.exit(f"Error: {place}{error.strerror or error}. {remedy}")
        sys.exit(f"Error: {error}")
