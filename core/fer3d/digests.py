"""Hashes of values, files and source code, from which the store's keys are made."""

import ast
import hashlib
import importlib.util
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def digest(*parts: object) -> str:
    """A key for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_digest(module_name: str) -> str:
    """A key for a module's source and all that it imports from its own package or folder."""
    file = getattr(sys.modules[module_name], "__file__", None)
    if file is None:
        return digest(module_name)
    path = Path(file)
    root = path.parents[module_name.count(".") + (path.stem == "__init__")]
    # A package's root may be site-packages, where its neighbours are other people's libraries.
    own = module_name.split(".")[0] if path.parent != root else ""
    seen, waiting = {path}, [path]
    while waiting:
        current = waiting.pop()
        package = ".".join(current.parent.relative_to(root).parts)
        for name in _imported_names(current.read_bytes(), package):
            if own and name.split(".")[0] != own:
                continue
            stem = root.joinpath(*name.split("."))
            for found in (stem.with_suffix(".py"), stem / "__init__.py"):
                if found not in seen and found.is_file():
                    seen.add(found)
                    waiting.append(found)
    return digest(sorted(file_digest(source) for source in seen))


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
