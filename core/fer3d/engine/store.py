"""The feature store: a shelf of shards for each step, found by a key for all that made them."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from filelock import FileLock

from fer3d.components.base import Component, Step
from fer3d.digests import digest, source_digests
from fer3d.engine.shards import FORMAT, Shelf
from fer3d.files import expanded
from fer3d.leases import lease


def cache_folder() -> Path:
    return expanded(os.environ.get("FER3D_CACHE") or ".fer3d").absolute()


def code_of(
    component: Component, sources: Callable[[str], dict[str, str]] = source_digests
) -> dict[str, str]:
    """The digests of its modules, with those of its bases and data types, by name."""
    classes = [cls for cls in type(component).__mro__ if issubclass(cls, Component)]
    modules = {cls.__module__ for cls in classes if not cls.__module__.startswith("fer3d.")}
    if isinstance(component, Step):
        modules |= {item.__module__ for item in (*component.takes, component.gives)}
    return {name: code for module in modules for name, code in sources(module).items()}


class Store(ExitStack):
    """The store, as one run uses it. The keys of `components` are fixed when it is opened."""

    def __init__(self, components: Iterable[Component] = ()) -> None:
        super().__init__()
        self.root = cache_folder()
        if not self.root.exists():
            # It holds faces: keep it from other users, and out of repositories.
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.root / ".gitignore").write_text("*\n")
        self._lock = FileLock(self.root / ".lock")
        self._sources = cache(source_digests)
        self._code: dict[str, str] = {}
        self._keys: dict[int, tuple[Component, str]] = {}
        for component in components:
            self.key(component)
        with self._lock:
            self.enter_context(lease(self.root))

    def key(self, component: Component) -> str:
        """Covers parameters, fingerprint and code."""
        if id(component) not in self._keys:
            code = code_of(component, self._sources)
            self._code |= code
            parameters = component.model_dump(mode="json", exclude=set(component.unkeyed))
            parts = (parameters, component.fingerprint(), sorted(code.values()))
            self._keys[id(component)] = component, digest(component.kind, component.name, *parts)
        return self._keys[id(component)][1]

    def shelf(self, label: str, key: str, step: str) -> Shelf:
        name = "".join(letter if letter.isalnum() else "_" for letter in label)
        folder = self.root / f"v{FORMAT}" / f"{name}-{key}"
        with self._lock:
            folder.mkdir(parents=True, exist_ok=True)
            os.utime(folder)  # Pruning goes by the time of last use.
        return Shelf(folder, step, self._code)

    def step_shelf(self, step: Component, *upstream: object) -> Shelf:
        label = f"{step.kind} {step.name}"
        return self.shelf(label, digest(self.key(step), upstream), f"{label}({step})")
