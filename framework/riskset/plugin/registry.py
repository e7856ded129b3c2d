"""Finding plugins. One that is broken is recorded with its error, and stops nothing else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import pluggy

from riskset.errors import DataError, PluginError, listing, suggest
from riskset.models.base import Model
from riskset.plugin import built_in_metrics, hooks
from riskset.plugin.hooks import ModelSpec


@dataclass(frozen=True)
class Origin:
    """Where a plugin came from."""

    plugin: str
    package: str
    version: str = ""

    def __str__(self) -> str:
        return f"{self.package} {self.version}".strip()


@dataclass(frozen=True)
class Entry:
    """A model, dataset, check or command, and who added it."""

    item: Any
    origin: Origin


@dataclass(frozen=True)
class Failure:
    origin: Origin
    error: str


class Registry:
    """A pluggy manager, and what its plugins have added. A hook is first called when its items are needed."""

    kinds = tuple(hook.removeprefix("riskset_") for hook in vars(hooks) if hook.startswith("riskset_"))

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("riskset")
        self.manager.add_hookspecs(hooks)
        self.failures: list[Failure] = []
        self._origins: dict[str, Origin] = {}
        self._entries: dict[str, dict[str, Entry]] = {}
        self._called: set[tuple[str, str]] = set()

    def load_entry_points(self) -> None:
        """Load each on its own, riskset's first so that no other package can take a built-in name."""
        from importlib.metadata import entry_points

        found = []
        for point in entry_points(group="riskset"):
            metadata: Any = point.dist.metadata if point.dist else {"Name": point.module, "Version": ""}
            found.append((Origin(point.value, metadata["Name"], metadata["Version"]), point))
        for origin, point in sorted(found, key=lambda pair: (pair[0].package != "riskset", pair[0].plugin)):
            self._guarded(origin, self._load, point.load, origin)

    def add(self, plugin: object, origin: Origin) -> None:
        """Register a module or other object that has hook implementations."""
        name = f"{len(self._origins)}:{origin.plugin}"
        self._origins[name] = origin
        known = [f"riskset_{kind}" for kind in self.kinds]
        marked = [hook for hook in dir(plugin) if self.manager.parse_hookimpl_opts(plugin, hook) is not None]
        for hook in set(marked).difference(known):
            raise PluginError(f"{origin.plugin} has the hook {hook}, which does not exist.{suggest(hook, known)}")
        for hook in set(known).intersection(dir(plugin)).difference(marked):
            raise PluginError(f"{origin.plugin}.{hook} needs the decorator @riskset.hookimpl.")
        if not marked:
            raise PluginError(f"{origin.plugin} has no hook. Add riskset_models() with @riskset.hookimpl.")
        self.manager.register(plugin, name)

    def forget(self, plugin: str) -> None:
        """Remove what a plugin has added, so that it can be loaded again."""
        for name in [name for name, origin in self._origins.items() if origin.plugin == plugin]:
            self.manager.set_blocked(name)
        for entries in self._entries.values():
            for name in [name for name, entry in entries.items() if entry.origin.plugin == plugin]:
                del entries[name]

    def entries(self, kind: str) -> dict[str, Entry]:
        """What all plugins add through the hook `riskset_<kind>`, by name."""
        entries = self._entries.setdefault(kind, {})
        for implementation in getattr(self.manager.hook, f"riskset_{kind}").get_hookimpls():
            if (call := (kind, implementation.plugin_name)) not in self._called:
                self._called.add(call)
                origin = self._origins[implementation.plugin_name]
                self._guarded(origin, self._collect, kind, implementation.function, origin)
        return entries

    def find(self, kind: str, name: str) -> Entry:
        entries = self.entries(kind)
        if name not in entries:
            broken = "".join(f" The plugin {f.origin.plugin} is broken: {f.error}" for f in self.failures)
            raise DataError(
                f"There is no {kind[:-1]} named {name!r}.{suggest(name, entries)} "
                f"The {kind} are: {listing(entries, limit=30)}.{broken}"
            )
        return entries[name]

    def put(self, kind: str, item: Any, origin: Origin) -> None:
        if kind == "models" and not isinstance(item, ModelSpec):
            raise PluginError(f"{origin.plugin} must give rs.ModelSpec(name, model class), not {item!r}.")
        entries = self._entries.setdefault(kind, {})
        if item.name in entries:
            raise PluginError(
                f"The {kind[:-1]} name {item.name!r} from {origin} is already taken by "
                f"{entries[item.name].origin}. Choose another name."
            )
        entries[item.name] = Entry(item, origin)

    def _load(self, load: Callable[[], object], origin: Origin) -> None:
        self.add(load(), origin)

    def _collect(self, kind: str, hook: Callable[[], Any], origin: Origin) -> None:
        items = hook()
        if not hasattr(items, "__iter__"):
            raise PluginError(f"{origin.plugin}.riskset_{kind} must return a list, not {items!r}.")
        for item in items:
            self._guarded(origin, self.put, kind, item, origin)

    def _guarded(self, origin: Origin, action: Callable[..., None], *arguments: Any) -> None:
        try:
            action(*arguments)
        except (Exception, SystemExit) as error:
            self.failures.append(Failure(origin, f"{type(error).__name__}: {error}"))


@cache
def registry() -> Registry:
    """The registry of this process, with every installed plugin."""
    found = Registry()
    found.add(built_in_metrics, Origin(built_in_metrics.__name__, "riskset"))
    found.load_entry_points()
    return found


def registered_models() -> dict[str, ModelSpec]:
    """Every registered model, by name."""
    return {name: entry.item for name, entry in registry().entries("models").items()}


def create(name: str, /, **parameters: Any) -> Model:
    """A new, unfitted model by its registered name."""
    return registry().find("models", name).item.model().set_params(**parameters)


@contextmanager
def registered(spec: ModelSpec) -> Iterator[None]:
    """Have `spec` stand under its name for a while, whatever stands there now."""
    entries = registry().entries("models")
    before = dict(entries)
    entries[spec.name] = Entry(spec, Origin(spec.model.__module__, "rs.register"))
    try:
        yield
    finally:
        entries.clear()
        entries.update(before)


def register(spec: ModelSpec) -> ModelSpec:
    """Add a model for this process. Registering the same class again, as a rerun notebook cell does, replaces it."""
    if not isinstance(spec, ModelSpec):
        raise PluginError(f"rs.register takes rs.ModelSpec(name, model class), not {spec!r}.")
    origin = Origin(f"{spec.model.__module__}.{spec.model.__qualname__}", "rs.register")
    entries = registry().entries("models")
    if spec.name in entries and entries[spec.name].origin == origin:
        del entries[spec.name]
    registry().put("models", spec, origin)
    return spec
