"""Finds passes: in installed packages, through the `regraft.passes` entry point, and in plugin files."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from regraft.errors import RegraftError, UsageError, suggestion
from regraft.pipeline.passes import Pass
from regraft.plugins.loader import BUILT_IN, BUILT_IN_MODULE, given_plugins, giving_way, installed_plugins
from regraft.rewrite.rules import Rewriter


class Registry:
    """The installed passes, and those of `plugins`: paths of Python files, modules, passes or rules."""

    def __init__(self, plugins: Iterable[Any] = ()) -> None:
        self.origins: dict[str, str] = {}  # filled together with `passes`
        self.joining: list[Pass] = []  # from `plugins`; these join the default pipeline
        installed = installed_plugins("regraft.passes", _passes_to_start_with)
        if not installed or installed[0].origin != BUILT_IN or installed[0].problem:
            why = installed[0].problem if installed else None
            raise RegraftError(why or "the built-in passes are missing: install regraft again")
        self._source, self._usual = installed[0].source, {item.name: item for item in installed[0].items}
        self.default: Any = self._source.DEFAULT_PIPELINE
        given = given_plugins(plugins, passes_in)
        self.problems = [plugin.problem for plugin in (*installed, *given) if plugin.problem]
        for plugin in giving_way(installed[1:], given):
            for item in plugin.items:
                self._add(item, plugin.origin)
        for plugin in given:
            self.joining += [item for item in plugin.items if self._add(item, plugin.origin)]

    @functools.cached_property
    def built_in(self) -> dict[str, Pass]:
        """To ask for this, or for `passes`, imports the passes that the default pipeline does not need."""
        return {item.name: item for item in passes_in(self._source)}

    @functools.cached_property
    def passes(self) -> dict[str, Pass]:
        self.origins |= dict.fromkeys(self.built_in, BUILT_IN)
        return dict(self.built_in)

    def __getitem__(self, name: str) -> Pass:
        if name not in self.passes:
            hint = suggestion(name, self.passes) or " `regraft passes` lists them."
            raise UsageError("\n".join([f"there is no pass '{name}'.{hint}", *self.problems]))
        return self.passes[name]

    def built_in_pass(self, name: str) -> Pass:
        return self._usual.get(name) or self.built_in[name]

    def is_built_in(self, item: Pass) -> bool:
        return (self._usual.get(item.name) or self.built_in.get(item.name)) is item

    def find_step(self, name: str) -> list[tuple[Pass, Rewriter]]:
        """The steps that `name` means: a rule, PASS/RULE, or all of a pass. A named rewrite counts as a rule."""
        steps = [(item, step) for item in self.passes.values() for step in item.steps]
        wanted = name.replace("-", "_")
        found = [(p, s) for p, s in steps if wanted in (text.replace("-", "_") for text in (p.name, *_names_of(p, s)))]
        if not found:
            known = [*self.passes, *(own for _, step in steps for own in (step.name, *step.rewrites))]
            raise UsageError(
                "\n".join([f"there is no rule or pass '{name}'.{suggestion(name, known)}", *self.problems])
            )
        return found

    def _add(self, item: Pass, origin: str) -> bool:
        known = self.passes.get(item.name)
        if known is not None and known.steps != item.steps and self.is_built_in(known):
            # A later release may add a pass of any name, and a plugin that had the name first must go on working.
            self.problems.append(
                f"The name '{item.name}' stands for the pass from {origin}. The built-in one runs only by default."
            )
            known = None
        if known is not None and known.steps != item.steps:
            raise UsageError(
                f"two passes are named '{item.name}': one from {self.origins[item.name]}, one from {origin}"
            )
        if known is None:
            self.passes[item.name], self.origins[item.name] = item, origin
        return known is None or (self.origins[item.name] != BUILT_IN and known not in self.joining)


def _passes_to_start_with(source: Any) -> list[Pass]:
    return passes_in(source.USUAL_PASSES if getattr(source, "__name__", None) == BUILT_IN_MODULE else source)


def _names_of(item: Pass, step: Rewriter) -> list[str]:
    return [prefix + name for name in (step.name, *step.rewrites) for prefix in ("", f"{item.name}/")]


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
