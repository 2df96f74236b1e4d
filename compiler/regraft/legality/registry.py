"""Finds targets: the built-in ones, those of installed packages, and those of plugin files."""

from __future__ import annotations

from collections.abc import Iterable
from types import ModuleType
from typing import Any

from regraft.errors import UsageError, suggestion
from regraft.ir.model import Model
from regraft.legality.onnxruntime_target import ONNXRUNTIME
from regraft.legality.openvino_target import OPENVINO
from regraft.legality.target import Target
from regraft.plugins.loader import BUILT_IN, Plugin, given_plugins, giving_way, installed_plugins


class _Known(dict[str, Target]):
    """Targets by name. Asking for an unknown one lists the others, and the plugins that could not be imported."""

    def __init__(self) -> None:
        super().__init__()
        self.problems: list[str] = []

    def __missing__(self, name: str) -> Target:
        known = f"The targets are: {', '.join(sorted(self))}."
        raise UsageError("\n".join([f"there is no target '{name}'.{suggestion(name, self)} {known}", *self.problems]))


def find_targets(plugins: Iterable[Any] = (), *, skip_duplicates: bool = False) -> dict[str, Target]:
    """The installed targets and those of `plugins` (paths of Python files, modules or targets), by name.

    Two targets of one name are an error, unless `skip_duplicates` asks to keep the first. A built-in one gives way.
    """
    known, origins = _Known(), dict[str, str]()
    installed = installed_plugins("regraft.targets", _targets_in)
    built_in = Plugin(BUILT_IN, items=[OPENVINO, ONNXRUNTIME])
    given = given_plugins(plugins, _targets_in)
    every = (built_in, *giving_way(installed, given), *given)
    for plugin in sorted(every, key=lambda plugin: plugin.origin == BUILT_IN):
        if plugin.problem:
            known.problems.append(plugin.problem)
        for target in plugin.items:
            first = origins.setdefault(target.name, plugin.origin)
            if known.setdefault(target.name, target) is not target and not (
                skip_duplicates or plugin.origin == BUILT_IN
            ):
                raise UsageError(f"two targets are named '{target.name}': one from {first}, one from {plugin.origin}")
    return known


def _targets_in(source: Any) -> list[Target]:
    """A module's `TARGETS`; without that, all targets in it."""
    if isinstance(source, ModuleType):
        source = getattr(source, "TARGETS", [item for item in vars(source).values() if isinstance(item, Target)])
    items = list(source) if isinstance(source, list | tuple) else [source]
    for item in items:
        if not isinstance(item, Target):
            raise UsageError(f"{item!r} is not a target")
    return items


def resolve(model: Model, targets: Target | str | Iterable[Target | str]) -> tuple[Target, ...]:
    """The targets that a caller means for a model, in order of preference."""
    if not isinstance(model, Model):
        raise UsageError(f"a model is what regraft.load returns, not a {type(model).__name__}")
    given = [targets] if isinstance(targets, Target | str) else list(targets)
    installed = find_targets() if any(isinstance(item, str) for item in given) else {}
    chosen: dict[str, Target] = {}
    for target in _targets_in([installed[item] if isinstance(item, str) else item for item in given]):
        if chosen.setdefault(target.name, target) is not target:
            raise UsageError(f"two targets are named '{target.name}'")
        if target.formats is not None and model.dialect.name not in target.formats:
            formats = " or ".join(target.formats)
            raise UsageError(f"the target '{target.name}' takes {formats} models, and this is {model.dialect.name}")
    if not chosen:
        raise UsageError("give at least one target")
    return tuple(chosen.values())
