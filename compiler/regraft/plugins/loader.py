"""The one loader of plugins. Whoever calls it picks what it needs from them, and decides what a failure means."""

from __future__ import annotations

import functools
import importlib.metadata
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypeVar

import attrs

from regraft.errors import FileError, UsageError, describe_error
from regraft.ir.ops import OpFacts, OpKey, collecting_definitions, defined_ops, put_in_force
from regraft.plugins.importing import import_file

Group: TypeAlias = Literal["regraft.passes", "regraft.targets"]
GROUPS: tuple[Group, ...] = ("regraft.passes", "regraft.targets")
BUILT_IN = "regraft"  # the origin of the built-in passes
BUILT_IN_MODULE = "regraft_passes"
_Item = TypeVar("_Item")
_Named = TypeVar("_Named", bound="_HasName")


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


@attrs.frozen
class Plugin(Generic[_Item]):
    origin: str  # a package or a path, for messages
    source: Any = None  # the module, or what the caller gave in its place
    items: list[_Item] = attrs.field(factory=list)  # what was picked from it
    problem: str | None = None  # why it could not be imported


def installed_plugins(group: Group, pick: Callable[[Any], list[_Item]]) -> list[Plugin[_Item]]:
    """The plugins of installed packages, the built-in one first. An op that is defined already stays as it is."""
    plugins = []
    for entry in _entry_points(group, tuple(sys.path)):
        origin = BUILT_IN if entry.value == BUILT_IN_MODULE else getattr(entry.dist, "name", entry.value)
        earlier = defined_ops()
        try:
            source = entry.load()
            plugins.append(Plugin(origin, source, pick(source)))
        except (Exception, SystemExit) as error:
            problem = f"the plugin '{entry.name}' of {origin} cannot be imported: {describe_error(error)}"
            plugins.append(Plugin(origin, problem=problem))
        put_in_force(earlier)
    return plugins


def given_plugins(sources: Iterable[Any], pick: Callable[[Any], list[_Item]]) -> list[Plugin[_Item]]:
    """The plugins that a user names: paths of Python files, modules, or the things that a module would hold.

    Raises FileError for a file that does not exist, and UsageError if two of them give one op different meanings.
    """
    plugins: list[Plugin[_Item]] = []
    definers: dict[OpKey, tuple[str, OpFacts]] = {}
    for source in [sources] if isinstance(sources, str | Path) else sources:
        is_file = isinstance(source, str | Path)
        if is_file and not Path(source).is_file():
            raise FileError(f"there is no plugin file {source}")
        origin = str(source) if is_file else getattr(source, "__name__", "the caller")
        try:
            with collecting_definitions() as defined:
                loaded = import_file(Path(source)) if is_file else source
            plugins.append(Plugin(origin, loaded, pick(loaded)))
        except (Exception, SystemExit) as error:
            plugins.append(Plugin(origin, problem=f"the plugin {origin} cannot be imported: {describe_error(error)}"))
            continue
        for key, facts in defined.items():
            first, earlier = definers.setdefault(key, (origin, facts))
            if _meaning(earlier) != _meaning(facts):
                raise UsageError(f"the op {facts.domain}::{facts.name} is defined both by {first} and by {origin}")
    return plugins


def required_plugins(sources: Iterable[Any], pick: Callable[[Any], list[_Item]]) -> list[Plugin[_Item]]:
    """Like `given_plugins`, but one that cannot be imported is an error, as its work is what was asked for."""
    plugins = given_plugins(sources, pick)
    for plugin in plugins:
        if plugin.problem:
            raise UsageError(plugin.problem)
    return plugins


def giving_way(installed: list[Plugin[_Named]], given: list[Plugin[_Named]]) -> list[Plugin[_Named]]:
    """The installed plugins, without what a given file of the same module has as well: that is its author's copy."""
    result = []
    for plugin in installed:
        names = {item.name for other in given if _is_file_of(other, plugin) for item in other.items}
        result.append(attrs.evolve(plugin, items=[item for item in plugin.items if item.name not in names]))
    return result


def _is_file_of(given: Plugin[Any], installed: Plugin[Any]) -> bool:
    file, name = getattr(given.source, "__file__", None), getattr(installed.source, "__name__", None)
    if not file or not name or installed.origin == BUILT_IN or given.source is installed.source:
        return False
    path, parts = Path(file).resolve().with_suffix(""), tuple(name.split("."))
    return (path.parent if path.name == "__init__" else path).parts[-len(parts) :] == parts


def nothing(source: Any) -> list[Any]:
    """The `pick` of a caller that wants only the ops, which a plugin defines as it is imported."""
    return []


@functools.cache
def _entry_points(group: str, search_path: tuple[str, ...]) -> list[importlib.metadata.EntryPoint]:
    """Reading the metadata of every package is slow, so it is done once for each `sys.path`."""
    entries = importlib.metadata.entry_points(group=group)
    return sorted(entries, key=lambda entry: (entry.value != BUILT_IN_MODULE, entry.name, entry.value))


def _meaning(facts: OpFacts) -> object:
    """Two copies of one file define an op alike, though their functions are different objects."""
    assert facts.definition is not None
    functions = (facts.definition.type_rule, facts.definition.kernel)
    return facts.version, facts.definition.outputs, [_code_of(function) for function in functions]


def _code_of(function: Any) -> object:
    code = getattr(function, "__code__", None)
    if code is None or function.__closure__:
        return function
    read = [function.__globals__.get(name) for name in code.co_names]
    return code.co_code, code.co_consts, code.co_names, repr((function.__defaults__, function.__kwdefaults__, read))
