"""Which components `fer3d plugin check` means."""

import re
import sys
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from fer3d.catalog import Catalog, Offer
from fer3d.errors import UserError, unknown
from fer3d.files import expanded
from fer3d.tomlfile import read_toml


def find_target(target: str | Path | None) -> tuple[Catalog, list[Offer], dict[str, str]]:
    """A catalog that holds the target, the target's components, and its broken plugins."""
    path = expanded(target or ".").resolve()
    files, points = [], []
    if path.is_dir():
        for folder in [path] if target else [path, *path.parents]:
            if points := _declared(folder):
                break
        else:
            files = [file for file in sorted(path.glob("*.py")) if _has_hooks(file)]
    elif path.suffix == ".py":
        files = [path]
    catalog = Catalog(files, points)
    plugins = {point.name for point in points} | {str(file) for file in catalog.files}
    if not plugins:
        plugins = _installed(str(target)) if target else {*catalog.versions, *catalog.broken}
    offers = [offer for offer in catalog.offers() if offer.plugin in plugins]
    if target and not plugins:
        offers = [offer for offer in catalog.offers() if offer.component.name == str(target)]
        if not offers and path.is_dir():
            raise UserError(
                f"{path} holds no plugin: neither a pyproject.toml with a fer3d entry point, nor a "
                "Python file with hooks. Give the plugin's own folder or file."
            )
        if not offers:
            names = {*catalog.versions, *(offer.component.name for offer in catalog.offers())}
            raise UserError(unknown("plugin or component", str(target), names))
    return catalog, offers, {name: why for name, why in catalog.broken.items() if name in plugins}


def _declared(folder: Path) -> list[EntryPoint]:
    """A project's fer3d entry points, made to load from its folder even if it is installed."""
    file = folder / "pyproject.toml"
    project = read_toml(file).get("project", {}) if file.is_file() else {}
    declared = project.get("entry-points", {}).get("fer3d", {})
    if declared:
        sys.path.insert(0, str(folder / "src" if (folder / "src").is_dir() else folder))
    return [EntryPoint(name, value, "fer3d") for name, value in declared.items()]


def _has_hooks(file: Path) -> bool:
    return bool(re.search(rb"(?m)^@(fer3d\.)?hookimpl", file.read_bytes()))


def _installed(name: str) -> set[str]:
    """The plugins that go by this name, or whose distribution does."""

    def spelt(name: str) -> str:
        return re.sub(r"[-_.]+", "_", name).lower()

    return {
        point.name
        for point in entry_points(group="fer3d")
        if spelt(name) in (spelt(point.name), point.dist and spelt(point.dist.name))
    }
