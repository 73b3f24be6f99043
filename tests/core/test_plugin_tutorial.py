"""Runs the files and commands of docs/plugins.md, in their order."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from fer3d import Catalog, hookspecs
from installing import call, site_folder

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text(encoding="utf-8")
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def test_the_tutorial_runs(workspace, empty_database, monkeypatch):
    monkeypatch.setenv("FER3D_CACHE", str(workspace / "cache"))
    outputs = []
    with site_folder(workspace / "site") as site:
        for language, file, text in BLOCK.findall(PAGE):
            if file:
                (workspace / file).write_text(text)
            for program, *words in map(shlex.split, text.splitlines() if language == "sh" else ()):
                if program == "cd":
                    os.chdir(*words)
                elif program == "pip":
                    # Into the test's own folder, and with no download.
                    assert words == ["install", "-e", "."]
                    private = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
                    subprocess.check_output([sys.executable, "-m", "pip", "install", *private, "."])
                else:
                    assert program == "fer3d"
                    if words[0] == "run":
                        shutil.copy(empty_database, ".")
                        words += ["--jobs", "0"]
                    result = call(*words)
                    assert result.exit_code == 0, result.output
                    outputs.append(result.output)
        assert "min_max" in Catalog().versions
        os.chdir(workspace)
        runpy.run_path("test_gaps.py")["test_keeps_the_contract"]()
    text = "".join(outputs)
    assert re.findall(r"passed  \w+ (\w+)", text) == ["gaps", "neighbours", "perceptron", "min_max"]
    accuracies = [float(found) for found in re.findall(r"accuracy ([\d.]+)%", text)]
    assert len(accuracies) == 3
    assert min(accuracies) > 2 * 100 / 6


def test_the_page_names_every_hook():
    hooks = {*vars(hookspecs.EventHooks), *vars(hookspecs.ServiceHooks)}
    assert [hook for hook in hooks if hook.startswith("fer3d_") and hook not in PAGE] == []
