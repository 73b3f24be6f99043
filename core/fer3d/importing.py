"""Importing plugins, so that an edit to one is either picked up or noticed."""

import importlib.util
import sys
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType

from fer3d.digests import digest, note_loaded_code, source_digests
from fer3d.errors import UserError

LOCAL = "fer3d_local_"

#: The folder and digest of each local plugin and helper module, when it was loaded.
_loaded: dict[str, tuple[str, str]] = {}


def import_entry_point(point: EntryPoint) -> ModuleType:
    """An installed plugin's module. Python won't load it again, so its code is noted as it is."""
    module, package = point.load(), point.module.split(".")[0]
    note_loaded_code([name for name in list(sys.modules) if name.split(".")[0] == package])
    return module


def import_file(path: Path) -> ModuleType:
    """A local plugin's module, run again only after an edit. It can import the files beside it."""
    name, folder = f"{LOCAL}{digest(str(path))[:12]}", str(path.parent)
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or not path.is_file():
        raise UserError(f"{path}: no such Python file. Check the plugin's path.")
    if folder not in sys.path:
        sys.path.append(folder)
    known = sys.modules.get(name) if name in _loaded else None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sources = {one: (folder, code) for one, code in source_digests(name).items()}
    if _unload_if_stale(sources, folder) or known is None:
        _loaded.update(sources)
        del _loaded[name]  # Until it has run to its end.
        importlib.invalidate_caches()
        # Not through the loader, whose bytecode cache misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        _loaded.update(sources)
    else:
        sys.modules[name] = known
    return sys.modules[name]


def _unload_if_stale(sources: dict[str, tuple[str, str]], folder: str) -> bool:
    """Drop a plugin's helpers if any of its `sources` was loaded with other code, or elsewhere."""
    stale_folders = {_loaded[k][0] for k, now in sources.items() if _loaded.get(k, now) != now}
    if stale_folders:
        for helper in (name for name in sources if not name.startswith(LOCAL)):
            sys.modules.pop(helper, None)
    for other in (stale_folders - {folder}).intersection(sys.path):
        sys.path.remove(other)  # It has a helper of the same name, which must not be found first.
        sys.path.append(other)
    return bool(stale_folders)
