"""Finding plugins and their components."""

import inspect
import logging
from collections.abc import Iterable
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import pluggy
from pydantic import ValidationError

from fer3d import hookspecs
from fer3d.components import fitted, per_scan, sources
from fer3d.components.base import Component, Step
from fer3d.data.item import Item
from fer3d.digests import code_digest, source_digests
from fer3d.errors import UserError, invalid, unknown
from fer3d.importing import import_entry_point, import_file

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


class Offer(NamedTuple):
    component: type[Component]
    #: An entry point's name, or a local file's path.
    plugin: str


class Catalog:
    """The components of the installed plugins, and of the local plugin `files`.

    `in_development` are entry points that need not be installed, and stand in for any that are.
    """

    def __init__(
        self, files: Iterable[Path | str] = (), in_development: Iterable[EntryPoint] = ()
    ) -> None:
        self.files = tuple(dict.fromkeys(Path(file).resolve() for file in files))
        self.manager = pluggy.PluginManager("fer3d")
        for specs in (hookspecs.ComponentHooks, hookspecs.EventHooks, hookspecs.ServiceHooks):
            self.manager.add_hookspecs(specs)
        self.versions: dict[str, str] = {}
        #: Why each plugin that could not be loaded failed.
        self.broken: dict[str, str] = {}
        self._offers: dict[str, dict[str, list[Offer]]] = {kind: {} for kind in KINDS}
        points = {point.name: point for point in in_development}
        for point in [one for one in entry_points(group="fer3d") if one.name not in points]:
            points[f"{point.name} ({point.value})" if point.name in points else point.name] = point
        for plugin, point in points.items():
            if self._add(plugin, partial(import_entry_point, point)):
                self.versions[plugin] = point.dist.version if point.dist else "unknown"
            else:
                log.warning(f"Plugin {plugin} is left out: {self.broken[plugin]}")
        users: dict[str, Path] = {}
        for file in self.files:
            if not (module := self._add(str(file), partial(import_file, file))):
                raise UserError(f"Plugin {file} can't be used: {self.broken[str(file)]}")
            self.versions[file.name] = f"local file {code_digest(module.__name__)[:12]}"
            for helper in source_digests(module.__name__):
                # Python holds one module of a name, so the two would share one of them.
                if users.setdefault(helper, file).parent != file.parent:
                    raise UserError(
                        f"{users[helper]} and {file} each import their own {helper}. Rename one."
                    )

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
                checked_class(component, base)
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
            offers = self._offers[component.kind].setdefault(component.name, [])
            if all(offer.component is not component for offer in offers):
                offers.append(Offer(component, plugin))
        return module

    def offers(self, *kinds: str) -> list[Offer]:
        """Every component, or those of `kinds`, by kind and name. A name may come twice."""
        return [
            offer
            for kind in kinds or KINDS
            for name in self.names(kind)
            for offer in self._offers[kind][name]
        ]

    def ask(self, service: str, **arguments: Any) -> Any:
        """The first plugin's answer to a service hook, such as `read_scan`."""
        answer = getattr(self.manager.hook, f"fer3d_{service}")(**arguments)
        if answer is None:
            raise UserError(
                f"no working plugin offers {service}. See fer3d list, or reinstall fer3d."
            )
        return answer

    def names(self, kind: str) -> list[str]:
        return sorted(self._offers[kind])

    def find(self, kind: str, name: str) -> type[Component]:
        offers = self._offers[kind].get(name)
        if not offers:
            notes = [f"{name!r} is a {other}." for other in KINDS if name in self._offers[other]]
            notes += [f"Plugin {plugin} is broken: {why}" for plugin, why in self.broken.items()]
            raise UserError(" ".join([unknown(kind, name, self._offers[kind]), *notes]))
        if len(offers) > 1:
            owners = (f"{offer.component.__qualname__} in {offer.plugin}" for offer in offers)
            raise UserError(
                f"the {kind} name {name!r} is taken twice, by {' and by '.join(owners)}. "
                "Rename or uninstall one."
            )
        return offers[0].component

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


def checked_class(component: Any, base: type[Component]) -> type[Component]:
    """The class, unless it lacks what its kind must declare."""
    if not (isinstance(component, type) and issubclass(component, base)):
        raise UserError(
            f"its {base.kind} hook gives {component!r}, not a fer3d.{base.__name__} class."
        )
    declared = ("name", "takes", "gives") if issubclass(base, Step) else ("name",)
    missing = [name for name in declared if not hasattr(component, name)]
    if inspect.isabstract(component) or missing:
        lacks = ", ".join([*missing, *sorted(component.__abstractmethods__)])
        raise UserError(f"{component.__qualname__} must define: {lacks}.")
    if not (isinstance(component.name, str) and component.name):
        raise UserError(f"{component.__qualname__}.name must be the text that experiments use.")
    if issubclass(component, Step):
        takes = component.takes if isinstance(component.takes, tuple) else ()
        types = (*takes, component.gives)
        if not (takes and all(isinstance(one, type) and issubclass(one, Item) for one in types)):
            raise UserError(
                f"{component.__qualname__} must declare its types as in takes = (fer3d.Image,) "
                "and gives = fer3d.Vector."
            )
    return component
