"""Hashes of values, files and source code, from which the store's keys are made."""

import ast
import hashlib
import importlib.util
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

from fer3d.errors import RunError

_as_loaded: WeakKeyDictionary[ModuleType, str] = WeakKeyDictionary()


def digest(*parts: object) -> str:
    """A key for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_digests(module_name: str) -> dict[str, str]:
    """By name, the digests of a module and all that it imports from its own package or folder."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file is None:
        return {}
    path = Path(file)
    is_package = path.stem == "__init__" and module_name.split(".")[-1] == path.parent.name
    root = path.parents[module_name.count(".") + is_package]
    # The neighbours of a package, or of an installed module, are other people's libraries.
    is_loose = path.parent == root and not root.name.endswith("-packages")
    own = "" if is_loose else module_name.split(".")[0]
    digests, waiting = {}, {module_name: path}
    while waiting:
        name, path = waiting.popitem()
        source = path.read_bytes()
        digests[name] = hashlib.sha256(source).hexdigest()
        for imported in _imported_names(source, ".".join(path.parent.relative_to(root).parts)):
            if imported not in digests and own in ("", imported.split(".")[0]):
                stem = root.joinpath(*imported.split("."))
                for found in (stem.with_suffix(".py"), stem / "__init__.py"):
                    if found.is_file():
                        waiting[imported] = found
    return digests


def code_digest(module_name: str) -> str:
    """A key for a module's code, wherever it lies."""
    return digest(sorted(source_digests(module_name).values()))


def note_loaded_code(names: Iterable[str]) -> dict[str, str]:
    """For those of the modules that are loaded: their digests when they were first noted."""
    digests = {}
    for name in names:
        module = sys.modules.get(name)
        if module and (file := getattr(module, "__file__", None)):
            if module not in _as_loaded and Path(file).is_file():
                _as_loaded[module] = file_digest(Path(file))
            digests[name] = _as_loaded.get(module, "")
    return digests


def check_loaded_code(expected: Mapping[str, str]) -> None:
    """Refuse to go on if this process runs other code than the keys were made from."""
    for name, loaded in note_loaded_code(expected).items():
        if loaded != expected[name]:
            raise RunError(
                f"{sys.modules[name].__file__} was edited after it was loaded, or during the run. "
                "Run again, with a restarted notebook or cluster if you use one."
            )


@cache
def _imported_names(source: bytes, package: str) -> tuple[str, ...]:
    def names() -> Iterator[str]:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield base
                yield from (f"{base}.{alias.name}" for alias in node.names)

    return tuple(names())
