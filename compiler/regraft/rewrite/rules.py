"""Rules and whole-graph rewrites: the two kinds of step that a pass is made of."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, cast, get_args

import attrs

from regraft.errors import PatternError, suggestion
from regraft.ir.aliases import Replacement
from regraft.ir.nodes import Node
from regraft.match.machine import Program
from regraft.match.search import Pattern, compile_pattern
from regraft.match.specs import Spec

Numerics: TypeAlias = Literal["exact", "rounding", "changes"]
NUMERICS: tuple[Numerics, ...] = get_args(Numerics)  # from strictest to loosest
Function: TypeAlias = Callable[..., Any]


def loosest(numerics: Sequence[Numerics]) -> Numerics:
    return max(numerics, key=NUMERICS.index, default="exact")


@attrs.frozen(eq=False, kw_only=True)
class Rewriter:
    """What rules and whole-graph rewrites have in common."""

    name: str
    function: Function = attrs.field(repr=False)
    numerics: Numerics = attrs.field()
    formats: tuple[str, ...] | None  # None: all
    parameters: tuple[str, ...] = attrs.field(repr=False)  # the function's, options aside
    options: Mapping[str, inspect.Parameter] = attrs.field(repr=False)  # its keyword-only parameters
    examples: Sequence[Any] = attrs.field(default=(), repr=False)
    strategy: Any = attrs.field(default=None, repr=False)
    check: Function | None = attrs.field(default=None, repr=False)
    rewrites: Mapping[str, str] = attrs.field(factory=dict, repr=False)  # other names that it fires under, described

    @numerics.validator
    def _known_numerics(self, _: object, numerics: str) -> None:
        if numerics not in NUMERICS:
            raise PatternError(f"the numerics of '{self.name}' must be one of {', '.join(NUMERICS)}, not {numerics!r}")

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.function) or ""

    def runs_on(self, format: str) -> bool:
        return self.formats is None or format in self.formats


@attrs.frozen(eq=False, kw_only=True)
class Rule(Rewriter):
    """A pattern, and a pure function from its labels to a replacement. Made by `@rule`."""

    pattern: Pattern
    program: Program = attrs.field(repr=False)
    lowers: bool = False
    admits: Callable[[Node], object] | None = attrs.field(default=None, repr=False)  # a test in the place of a pattern


@attrs.frozen(eq=False, kw_only=True)
class GraphPass(Rewriter):
    """A function that edits a whole model. Made by `@graph_pass`."""

    changes_interface: bool


def rule(
    pattern: Pattern | Callable[[Node], object],
    *,
    numerics: Numerics,
    name: str | None = None,
    formats: Sequence[str] | None = None,
    examples: Sequence[Any] = (),
    strategy: Any = None,
    check: Function | None = None,
    lowers: bool = False,
) -> Callable[[Callable[..., Replacement]], Rule]:
    """Make a rule of a function that returns a replacement or raises Decline.

    Its parameters are labels of the pattern, and `match` for the whole Match; keyword-only ones are options.
    `examples` and `strategy` add models to its generated test. With numerics "changes", `check` is the property
    that takes the place of equality.

    A rule that `lowers` is tried only where a target does not take a node of the match. Its pattern may also be a
    function that says whether the rule is about a node, which the rule then gets as `node`.
    """
    admits = pattern if lowers and inspect.isfunction(pattern) else None
    matched = Spec(["node"]) if admits else cast(Pattern, pattern)
    program = compile_pattern(matched)

    def decorate(function: Callable[..., Replacement]) -> Rule:
        parameters, options = _signature(function)
        for parameter in parameters:
            if parameter not in program.labels and parameter != "match":
                hint = suggestion(parameter, program.labels)
                raise PatternError(f"'{parameter}' of rule '{function.__name__}' is not a label of its pattern.{hint}")
        return Rule(
            name=name or function.__name__,
            function=function,
            numerics=numerics,
            formats=_formats(formats) or (program.dialect and (program.dialect,)) or None,
            parameters=parameters,
            options=options,
            examples=examples,
            strategy=strategy,
            check=check,
            pattern=matched,
            program=program,
            lowers=lowers,
            admits=admits,
        )

    return decorate


def graph_pass(
    *,
    numerics: Numerics,
    name: str | None = None,
    formats: Sequence[str] | None = None,
    changes_interface: bool = False,
    examples: Sequence[Any] = (),
    strategy: Any = None,
    check: Function | None = None,
    rewrites: Mapping[str, str] | None = None,
) -> Callable[[Function], GraphPass]:
    """Make a pass of a function `(model)` or `(model, context)` that edits the model through its graphs' methods.

    Keyword-only parameters are options. `rewrites` has a sentence for each name that it gives to `context.rewrite`,
    for the catalogue and for `explain`. The other arguments are as for `rule`.
    """

    def decorate(function: Function) -> GraphPass:
        parameters, options = _signature(function)
        if len(parameters) not in (1, 2):
            raise PatternError(f"'{function.__name__}' must take (model) or (model, context)")
        return GraphPass(
            name=name or function.__name__,
            function=function,
            numerics=numerics,
            formats=_formats(formats),
            parameters=parameters,
            options=options,
            examples=examples,
            strategy=strategy,
            check=check,
            rewrites=dict(rewrites or {}),
            changes_interface=changes_interface,
        )

    return decorate


def _formats(formats: Sequence[str] | None) -> tuple[str, ...] | None:
    return None if formats is None else (formats,) if isinstance(formats, str) else tuple(formats)


def _signature(function: Function) -> tuple[tuple[str, ...], dict[str, inspect.Parameter]]:
    parameters = inspect.signature(function).parameters.values()
    options = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
    for p in parameters:
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            raise PatternError(f"'{function.__name__}' must name its parameters instead of taking {p}")
        if p.name in options and p.default is p.empty:
            raise PatternError(f"the option '{p.name}' of '{function.__name__}' needs a default")
    return tuple(p.name for p in parameters if p.name not in options), options
