"""A pass: a name for some rules and whole-graph rewrites, with their options."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

import attrs

from regraft.dialects import NAMES, dialect_named
from regraft.errors import PatternError, UsageError, suggestion
from regraft.match.specs import Spec
from regraft.pipeline.names import split_list, split_mapping
from regraft.rewrite.rules import GraphPass, Numerics, Rewriter, Rule, loosest

_TIMES = ("in default", "after default", "when named")


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _steps(steps: Rewriter | Iterable[Rewriter]) -> tuple[Rewriter, ...]:
    return tuple(steps) if isinstance(steps, Iterable) else (steps,)


@attrs.frozen
class Option:
    name: str
    type: Any
    default: Any

    @property
    def type_name(self) -> str:
        return (
            self.type.__name__
            if type(self.type) is type
            else str(self.type).replace("typing.", "").replace("collections.abc.", "")
        )

    def parse(self, given: Any, names: Collection[str] = ()) -> Any:
        """`given` as the option's type. Text is read as on a command line: `a,b` is a list, `a=1,b=2` a mapping.

        The model's `names` are not cut at a sign that they hold.
        """
        return _converted(given, self.type, names)


@attrs.frozen(eq=False)
class Pass:
    """Runs its steps in order; rules that stand together run as one set, to a fixed point.

    `runs` says when the pass of a plugin file runs. `before` and `after` name passes, and place this one among them.
    """

    name: str
    steps: tuple[Rewriter, ...] = attrs.field(converter=_steps)
    doc: str = attrs.field(default="", kw_only=True)
    before: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    after: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    runs: Literal["in default", "after default", "when named"] = attrs.field(default="in default", kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.runs not in _TIMES:
            raise PatternError(f"the pass '{self.name}' runs {' or '.join(map(repr, _TIMES))}, not {self.runs!r}")
        if not self.name or any(c in self.name for c in ",.=/ ") or self.name == "default":
            raise PatternError(f"'{self.name}' cannot be the name of a pass: use letters, digits and hyphens")
        for step in self.steps:
            if not isinstance(step, Rewriter):
                raise PatternError(f"the pass '{self.name}' takes functions under @rule or @graph_pass, not {step!r}")
            if sum(other.name == step.name for other in self.steps) > 1:
                raise PatternError(f"the pass '{self.name}' has two steps named '{step.name}'")
            for format in step.formats or ():
                if format not in NAMES:
                    raise PatternError(f"'{step.name}' names the format '{format}'.{suggestion(format, NAMES)}")
            if isinstance(step, Rule) and isinstance(step.pattern, Spec):
                step.pattern.check_formats(map(dialect_named, step.formats or NAMES))
        if any(rule.lowers for rule in self.rules) and not self.lowers:
            raise PatternError(f"the pass '{self.name}' mixes lowerings with other steps; make two passes of them")

    @staticmethod
    def of(step: Rewriter) -> Pass:
        """The pass that a rule or whole-graph rewrite is on its own."""
        return Pass(step.name.strip("_").replace("_", "-"), [step], doc=step.doc)

    @property
    def summary(self) -> str:
        return (self.doc or (self.steps[0].doc if self.steps else "")).split("\n\n")[0].replace("\n", " ")

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(step for step in self.steps if isinstance(step, Rule))

    @property
    def lowers(self) -> bool:
        return bool(self.steps) and all(isinstance(step, Rule) and step.lowers for step in self.steps)

    @property
    def numerics(self) -> Numerics:
        return loosest([step.numerics for step in self.steps])

    @property
    def formats(self) -> tuple[str, ...]:
        return tuple(name for name in NAMES if any(step.runs_on(name) for step in self.steps))

    @property
    def changes_interface(self) -> bool:
        return any(isinstance(step, GraphPass) and step.changes_interface for step in self.steps)

    @property
    def options(self) -> dict[str, Option]:
        return {name: _option(step, parameter) for step in self.steps for name, parameter in step.options.items()}

    def parse_options(self, given: Mapping[str, Any], names: Collection[str] = ()) -> dict[str, Any]:
        parsed, options = {}, self.options if given else {}
        for key, content in given.items():
            name = key.replace("-", "_")
            if name not in options:
                known = suggestion(name, options) or f" It has {', '.join(options) or 'none'}."
                raise UsageError(f"the pass '{self.name}' has no option '{key}'.{known}")
            try:
                parsed[name] = options[name].parse(content, names)
            except (ValueError, TypeError):
                raise UsageError(f"{self.name}.{name} takes {options[name].type_name}, not {content!r}") from None
        return parsed


def _option(step: Rewriter, parameter: inspect.Parameter) -> Option:
    hint = parameter.annotation
    if isinstance(hint, str):
        hint = typing.get_type_hints(types.SimpleNamespace(__annotations__={"": hint}), step.function.__globals__)[""]
    if hint is parameter.empty:
        hint = str if parameter.default is None else type(parameter.default)
    return Option(parameter.name, hint, parameter.default)


def _converted(given: Any, hint: Any, names: Collection[str] = ()) -> Any:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if given is None and type(None) in arguments else _converted(given, arguments[0], names)
    if origin is typing.Literal:
        return arguments[[str(choice) for choice in arguments].index(str(given))]
    if origin is Any:
        return given
    if origin is bool and isinstance(given, str):
        return ("false", "true", "0", "1", "no", "yes", "off", "on").index(given.lower()) % 2 == 1
    if origin in (int, float) and (isinstance(given, str) or type(given) is int):
        return origin(given)
    if isinstance(origin, type) and issubclass(origin, Mapping):
        pairs = split_mapping(given, names) if isinstance(given, str) else dict(given)
        return {key: _converted(item, arguments[1] if arguments else Any) for key, item in pairs.items()}
    if isinstance(origin, type) and issubclass(origin, Iterable) and origin is not str:
        items = split_list(given, names) if isinstance(given, str) else given
        return tuple(_converted(item, arguments[0] if arguments else Any) for item in items)
    if type(given) is not origin:
        raise TypeError(given)
    return given
