"""Naming a new plugin, and writing its files."""

import importlib.util
import io
import keyword
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import jinja2
import numpy as np

from fer3d.catalog import KINDS, Catalog
from fer3d.data.records import EXPRESSIONS
from fer3d.errors import UserError, unknown
from fer3d.registry import load_registry
from fer3d.scans import load_dataset


def write_plugin(folder: Path, kind: str) -> str:
    """Write the package in `folder`, after which it is named. Gives the commands to try it."""
    if (spelt := kind.lower().replace("-", "_").removesuffix("s")) not in KINDS:
        raise UserError(f"--kind: {unknown('kind', kind, KINDS)}")
    kind, name = spelt, _component_name(folder.resolve().name)
    # The prefix keeps a plugin called `umap` from replacing that library when it is installed.
    module = f"fer3d_{name}"
    _refuse_clashes(folder, kind, name, module)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    templates.globals.update(
        name=name,
        module=module,
        kind=kind,
        base=KINDS[kind].__name__,
        folder=shlex.quote(str(folder)),
    )

    def render(template: str, cls: str) -> str:
        # A kind's template fills in the blocks of the file that it is told to extend.
        own = templates.get_template(f"kinds/{kind}.jinja")
        return own.render(file=f"{template}.jinja", cls=cls)

    cls = name.title().replace("_", "")
    code = render("component.py", "") + render("test.py", "")
    if not cls.isidentifier() or keyword.iskeyword(cls) or re.search(rf"import .*\b{cls}\b", code):
        cls = f"My{cls}"
    places = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "experiment.toml": "experiment.toml",
        ".gitignore": "gitignore",
        f"src/{module}/__init__.py": "component.py",
        f"tests/test_{name}.py": "test.py",
    }
    files = {place: render(template, cls).encode() for place, template in places.items()}
    if kind == "dataset":
        files |= {f"src/{module}/examples/{file}": scan for file, scan in _example_scans()}
    for place, content in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_bytes(content)
    return render("next_steps", cls).rstrip()


def _component_name(given: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-_. ]+", "_", given).strip("_").lower()
    if not re.fullmatch(r"\w{1,60}", name := words.removeprefix("fer3d_"), re.ASCII):
        raise UserError(
            f"{given!r} can't name a Python package. Use up to 60 letters from a to z, digits, "
            "dashes and underscores."
        )
    return name


def _refuse_clashes(folder: Path, kind: str, name: str, module: str) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists, and is not an empty folder. Choose another name.")
    named = load_registry().datasets if kind == "dataset" else {}
    if name in (*Catalog().names(kind), *named):
        raise UserError(f"there is already a {kind} named {name!r}. Choose another name.")
    # An empty folder of that name looks like a module too, but has no origin.
    if (spec := importlib.util.find_spec(module)) and spec.origin:
        raise UserError(f"the module {module} exists, at {spec.origin}. Choose another name.")


def _example_scans() -> Iterator[tuple[str, bytes]]:
    demo = load_dataset("demo", subjects=4, intensities=[4])
    for number, record in enumerate(demo.records):
        if record.label in EXPRESSIONS[-3:]:
            scan, file = demo[number], io.BytesIO()
            vertices = scan.vertices.astype(np.float32)
            np.savez_compressed(
                file, vertices=vertices, triangles=scan.triangles, landmarks=scan.points()
            )
            yield f"{record.subject}_{record.label}.npz", file.getvalue()
