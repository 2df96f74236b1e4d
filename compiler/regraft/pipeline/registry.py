"""Finds passes: in installed packages, through the `regraft.passes` entry point, and in plugin files."""

from __future__ import annotations

import functools
import hashlib
import importlib.metadata
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from regraft.errors import FileError, RegraftError, UsageError, suggestion
from regraft.pipeline.passes import Pass
from regraft.rewrite.rules import Rewriter

BUILT_IN = "regraft"


class Registry:
    """The installed passes, and those of `plugins`: paths of Python files, modules, passes or rules."""

    def __init__(self, plugins: Iterable[Any] = ()) -> None:
        self.passes: dict[str, Pass] = {}
        self.origins: dict[str, str] = {}
        self.joining: list[Pass] = []  # from `plugins`; these join the default pipeline
        self.modules: list[ModuleType] = []  # of `plugins`, which may also hold targets and analyses
        self.problems: list[str] = []  # plugins that could not be imported
        self.default: Any = None
        for entry in _entry_points():
            self._add_installed(entry)
        if self.default is None:
            raise RegraftError("the built-in passes are missing: install regraft again")
        for plugin in plugins:
            self._add_plugin(plugin)

    def __getitem__(self, name: str) -> Pass:
        if name not in self.passes:
            hint = suggestion(name, self.passes) or " `regraft passes` lists them."
            raise UsageError("\n".join([f"there is no pass '{name}'.{hint}", *self.problems]))
        return self.passes[name]

    def is_built_in(self, item: Pass) -> bool:
        return self.passes.get(item.name) is item and self.origins[item.name] == BUILT_IN

    def find_step(self, name: str) -> list[tuple[Pass, Rewriter]]:
        """The steps that `name` means: a rule, PASS/RULE, or all of a pass."""
        steps = [(item, step) for item in self.passes.values() for step in item.steps]
        wanted = name.replace("-", "_")
        found = [
            (p, s)
            for p, s in steps
            if wanted in (text.replace("-", "_") for text in (p.name, s.name, f"{p.name}/{s.name}"))
        ]
        if not found:
            known = [*self.passes, *(step.name for _, step in steps)]
            raise UsageError(
                "\n".join([f"there is no rule or pass '{name}'.{suggestion(name, known)}", *self.problems])
            )
        return found

    def _add_installed(self, entry: importlib.metadata.EntryPoint) -> None:
        is_built_in = entry.value == "regraft_passes"
        origin = BUILT_IN if is_built_in else entry.dist.name if entry.dist else entry.value
        try:
            loaded = entry.load()
            passes = passes_in(loaded)
        except (Exception, SystemExit) as error:
            if is_built_in:
                raise RegraftError(f"the built-in passes cannot be imported: {describe_error(error)}") from error
            self.problems.append(f"the plugin '{entry.name}' of {origin} cannot be imported: {describe_error(error)}")
            return
        if is_built_in:
            self.default = loaded.DEFAULT_PIPELINE
        for item in passes:
            self._add(item, origin)

    def _add_plugin(self, plugin: Any) -> None:
        origin = getattr(plugin, "__name__", "the caller")
        if isinstance(plugin, str | Path):
            origin = str(plugin)
            if not Path(plugin).is_file():
                raise FileError(f"there is no plugin file {plugin}")
        try:
            plugin = import_file(Path(plugin)) if isinstance(plugin, str | Path) else plugin
            passes = passes_in(plugin)
        except (Exception, SystemExit) as error:
            self.problems.append(f"the plugin {origin} cannot be imported: {describe_error(error)}")
            return
        if isinstance(plugin, ModuleType):
            self.modules.append(plugin)
        self.joining += [item for item in passes if self._add(item, origin)]

    def _add(self, item: Pass, origin: str) -> bool:
        known = self.passes.get(item.name)
        if known is not None and known.steps != item.steps:
            raise UsageError(
                f"two passes are named '{item.name}': one from {self.origins[item.name]}, one from {origin}"
            )
        if known is None:
            self.passes[item.name], self.origins[item.name] = item, origin
        return known is None or (self.origins[item.name] != BUILT_IN and known not in self.joining)


@functools.cache
def _entry_points() -> list[importlib.metadata.EntryPoint]:
    entries = importlib.metadata.entry_points(group="regraft.passes")
    return sorted(entries, key=lambda entry: (entry.value != "regraft_passes", entry.name, entry.value))


def passes_in(source: Any) -> list[Pass]:
    """A module's `PASSES`; without that, its passes, and a pass for each of its rules that is in none."""
    if isinstance(source, ModuleType):
        own = [item for item in vars(source).values() if isinstance(item, Pass | Rewriter)]
        source = getattr(source, "PASSES", own)
    items = list(dict.fromkeys(source if isinstance(source, list | tuple) else [source]))
    for item in items:
        if not isinstance(item, Pass | Rewriter):
            raise UsageError(f"{item!r} is neither a pass nor a rule")
    placed = {step for item in items if isinstance(item, Pass) for step in item.steps}
    return [item if isinstance(item, Pass) else Pass.of(item) for item in items if item not in placed]


def import_file(path: Path) -> ModuleType:
    """Run a Python file as a module, once for each content. It can import the files beside it."""
    source = path.read_bytes()
    name = f"regraft_plugin_{hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        sys.path.append(str(path.resolve().parent))
        try:
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(path.resolve().parent))
    return sys.modules[name]


def describe_error(error: BaseException) -> str:
    """An exception on one line, with the last place outside regraft and its libraries that it passed."""
    text = str(error) if isinstance(error, RegraftError) else f"{type(error).__name__}: {error}"
    place = next(_foreign_frames(error), None)
    return f"{text} ({place.filename}, line {place.lineno})" if place else text


def _foreign_frames(error: BaseException) -> Iterator[traceback.FrameSummary]:
    own = str(Path(__file__).parent.parent) + "/"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        name = frame.filename
        if not name.startswith((own, "<")) and not any(part in Path(name).parts for part in ("numpy", "importlib")):
            yield frame
