"""Finding plugins and their components."""

import importlib.util
import inspect
import logging
import sys
from collections.abc import Iterable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy
from pydantic import ValidationError

from fer3d import hookspecs
from fer3d.components import fitted, per_scan, sources
from fer3d.components.base import Component, Step
from fer3d.digests import code_digest, digest
from fer3d.errors import UserError, invalid, unknown

log = logging.getLogger("fer3d")

KINDS: dict[str, type[Component]] = {
    base.kind: base
    for base in (
        sources.Dataset,
        per_scan.Landmarker,
        per_scan.Preprocessor,
        sources.Augmenter,
        per_scan.Representation,
        per_scan.Extractor,
        fitted.Transform,
        fitted.SpdHead,
        fitted.Quantizer,
        fitted.Classifier,
        sources.Protocol,
    )
}


def import_file(path: Path) -> ModuleType:
    """Run a local plugin file as a module. It can import the modules that lie beside it."""
    name = f"fer3d_local_{digest(str(path))[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or not path.is_file():
        raise UserError(f"{path}: no such Python file. Check the plugin's path.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Not through the loader, whose bytecode cache misses an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


class Catalog:
    """The components of the installed plugins, and of the local plugin `files`."""

    def __init__(self, files: Iterable[Path | str] = ()) -> None:
        self.files = tuple(dict.fromkeys(Path(file).resolve() for file in files))
        self.manager = pluggy.PluginManager("fer3d")
        for specs in (hookspecs.ComponentHooks, hookspecs.EventHooks, hookspecs.ServiceHooks):
            self.manager.add_hookspecs(specs)
        self.versions: dict[str, str] = {}
        #: Why each plugin that could not be loaded failed.
        self.broken: dict[str, str] = {}
        self._offers: dict[str, dict[str, dict[str, type[Component]]]] = {k: {} for k in KINDS}
        for point in entry_points(group="fer3d"):
            if self._add(point.name, point.load):
                self.versions[point.name] = point.dist.version if point.dist else "unknown"
            else:
                log.warning(f"Plugin {point.name} is left out: {self.broken[point.name]}")
        for file in self.files:
            if not (module := self._add(str(file), partial(import_file, file))):
                raise UserError(f"Plugin {file} can't be used: {self.broken[str(file)]}")
            self.versions[file.name] = f"local file {code_digest(module.__name__)[:12]}"

    def _add(self, plugin: str, load: Any) -> ModuleType | None:
        """Register a plugin whole, or not at all."""
        try:
            module = load()
            self.manager.register(module, plugin)
            if not self.manager.get_hookcallers(module):
                raise UserError("it has no hook. Mark its hook functions with @fer3d.hookimpl.")
            hooks = {name: hook for name, hook in vars(self.manager.hook).items() if hook.spec}
            for caller in self.manager.get_hookcallers(module) or ():
                if caller.name not in hooks:
                    raise UserError(unknown("hook", caller.name, hooks))
            offered = [
                _checked(component, base)
                for kind, base in KINDS.items()
                for hook in hooks[f"fer3d_{kind}s"].get_hookimpls()
                if hook.plugin is module
                for component in hook.function()
            ]
        except (Exception, SystemExit) as error:
            if self.manager.has_plugin(plugin):
                self.manager.unregister(name=plugin)
            cause = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
            self.broken[plugin] = f"{cause}{error}"
            return None
        for component in offered:
            owner = f"{component.__qualname__} in {plugin}"
            self._offers[component.kind].setdefault(component.name, {})[owner] = component
        return module

    def names(self, kind: str) -> list[str]:
        return sorted(self._offers[kind])

    def find(self, kind: str, name: str) -> type[Component]:
        offers = self._offers[kind].get(name)
        if not offers:
            notes = [f"{name!r} is a {other}." for other in KINDS if name in self._offers[other]]
            notes += [f"Plugin {plugin} is broken: {why}" for plugin, why in self.broken.items()]
            raise UserError(" ".join([unknown(kind, name, self._offers[kind]), *notes]))
        if len(offers) > 1:
            raise UserError(
                f"the {kind} name {name!r} is taken twice, by {' and by '.join(offers)}. "
                "Rename or uninstall one."
            )
        return next(iter(offers.values()))

    def build(self, kind: str, spec: Any, where: str = "") -> Any:
        """The component for a bare name, or for a table of `use` and parameters."""
        where = where or kind
        parameters = dict(spec) if isinstance(spec, dict) else {"use": spec}
        name = parameters.pop("use", None)
        if not isinstance(name, str):
            raise UserError(
                f'{where}: give a name, or a table with use = "NAME" and its parameters. '
                f"The names are: {', '.join(self.names(kind))}."
            )
        try:
            component = self.find(kind, name)
            return component.model_validate(parameters)
        except ValidationError as error:
            raise invalid(error, component, where) from error
        except UserError as error:
            raise UserError(f"{where}: {error}") from error


def _checked(component: Any, base: type[Component]) -> type[Component]:
    if not (isinstance(component, type) and issubclass(component, base)):
        raise UserError(
            f"its {base.kind} hook gives {component!r}, not a fer3d.{base.__name__} class."
        )
    declared = ("name", "takes", "gives") if issubclass(base, Step) else ("name",)
    missing = [name for name in declared if not hasattr(component, name)]
    if inspect.isabstract(component) or missing:
        lacks = ", ".join([*missing, *sorted(component.__abstractmethods__)])
        raise UserError(f"{component.__qualname__} must define: {lacks}.")
    return component
