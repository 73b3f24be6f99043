"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Experiment = Annotated[str, Argument(help="A TOML file, or the name of a shipped experiment.")]
Dataset = Annotated[
    str | None, Option(metavar="NAME", help="demo, bu3dfe, bosphorus, folder, or a registry name.")
]
Data = Annotated[Path | None, Option(metavar="PATH", help="Where the dataset's files are.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key, as in protocol.folds=5."),
]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE", help="Load a local plugin file.")
]
Jobs = Annotated[
    int | None,
    Option(min=0, help="Worker processes: one a core by default, and 0 to debug in this process."),
]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where the networks run.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler, or on `local`.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out already holds.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Scan = Annotated[Path, Argument(help="An OBJ, PLY, STL, OFF, GLB, VRML or BNT file.")]
Picture = Annotated[Path | None, Option(metavar="FILE", help="Draw it, as PNG or PDF.")]
