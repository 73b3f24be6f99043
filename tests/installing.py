"""Installing plugins into a folder of a test's own, and calling the CLI in this process."""

import sys
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from fer3d.cli import app


@contextmanager
def site_folder(folder):
    """A folder on the import path. Afterwards, what was imported from beside it is forgotten."""
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield folder
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder.parent)):
            del sys.modules[name]


def register(site, distribution, **entry_points):
    """The metadata that pip would write."""
    folder = site / f"{distribution}-1.2.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(f"Name: {distribution}\nVersion: 1.2\n")
    lines = [f"{name} = {module}" for name, module in entry_points.items()]
    (folder / "entry_points.txt").write_text("\n".join(["[fer3d]", *lines]))


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
