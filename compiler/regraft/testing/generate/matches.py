"""Draws a case from a rule's own pattern: a match, or a near miss, in varied surroundings."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Any

from regraft.errors import Decline
from regraft.ir.expr import Call, Op, generic
from regraft.ir.nodes import Value
from regraft.match.patterns import Approx, Var, parts
from regraft.match.specs import Spec
from regraft.rewrite.rules import Rule
from regraft.testing.generate.builder import Drawing
from regraft.testing.generate.cases import SYMBOLS, Case, empty_model, finish
from regraft.testing.generate.choices import Choices, NamedChoice, Record
from regraft.testing.generate.palette import CONSTANT_AXIS, SIZES, Palette
from regraft.testing.generate.samplers import common_ops
from regraft.testing.generate.sites import Unfit
from regraft.testing.generate.specs import as_expression

_PARAMETERS = NamedChoice("parameters", {"stored": 0.94, "fed": 0.06})  # axes, target shapes and the like

_EQUAL_SIZES = {**SIZES.set_to("equal"), **SYMBOLS.set_to("none")}

# The engine declines a replacement of the wrong shape, which hides a wrong rule. With these choices it cannot see that.
DISGUISES: tuple[Record, ...] = (_EQUAL_SIZES, _PARAMETERS.set_to("fed"))
# A rule that takes one axis for another is right on scalars, and declines where the sizes differ. These choices leave
# it neither way out, for channels that come first and for channels that come last.
AXIS_PROBES: tuple[Record, ...] = tuple({**_EQUAL_SIZES, **CONSTANT_AXIS.set_to(axis)} for axis in (1, -1))


def draw_match(rule: Rule, format: str, draw: Choices) -> Case:
    """Raises Unfit if the choices lead to no model."""
    model = empty_model(format, draw.at("opset"))
    numbers, ops = _mentioned(rule, format)
    drawing = Drawing(model.graph, draw, Palette(draw.at("palette"), numbers, rounds=rule.numerics != "exact"))
    drawing.mentioned = ops
    pattern = rule.pattern
    if isinstance(pattern, Spec):
        pattern = as_expression(pattern, model.dialect, draw.at("spec"))
    try:
        results = drawing.results(pattern)
    except Decline as reason:
        raise Unfit(str(reason)) from None
    if draw.named(_PARAMETERS) == "fed":
        _hide_parameters(drawing)
    return finish(drawing, _surrounded(drawing, results, draw.at("around")), draw.at("finish"))


def _hide_parameters(drawing: Drawing) -> None:
    """Turn constant axes and shapes into inputs. This comes last, since the samplers need to know their values."""
    graph = drawing.graph
    for value in dict.fromkeys(drawing.open_parameters):
        if value.const is not None and value.uses:
            hidden = drawing.input("p", value.const.array, pinned=True)
            for reader, index in list(value.uses):
                graph.set_input(reader, index, hidden)


def _surrounded(drawing: Drawing, results: list[Value], draw: Choices) -> list[Value]:
    """The outputs: the results, and at times a value from inside the match, directly or through another reader."""
    graph = drawing.graph
    inner = [value for node in graph.nodes for value in node.outputs if value not in results]
    unread = [value for value in inner if not value.uses]
    outputs = results + unread if unread and not draw.chance(0.5) else list(results)
    kind = draw.weighted({"alone": 14, "output": 1.5, "reader": 1.5, "weight": 0.7})
    candidates = graph.constants if kind == "weight" else inner
    if kind != "alone" and candidates:
        value = draw.pick(candidates)
        with contextlib.suppress(Decline):
            outputs.append(value if kind == "output" else graph.add(generic.Identity(value)))
    if any(value.producer is None for value in outputs):
        raise Unfit("the pattern came out without a node")
    return outputs


@functools.lru_cache(maxsize=4)
def _mentioned(rule: Rule, format: str) -> tuple[list[float], list[Op]]:
    """The numbers and ops in the rule's pattern and code. Its conditions are likely to turn on them."""
    sources: list[Any] = [rule.function]
    ops: list[Op] = []
    for item in (item for root in _roots(rule.pattern) for item in parts(root)):
        if isinstance(item, Spec):
            sources += [condition for node in item.nodes.values() for condition in node.values()]
        elif isinstance(item, Call):
            sources += item.attributes.values()
            ops += item.ops
        elif isinstance(item, Var):
            sources += [item.where, getattr(item, "value", None)]
        else:
            sources.append(item.number if isinstance(item, Approx) else item)
    literals = set(_literals(tuple(sources)))
    numbers = sorted(float(item) for item in literals if not isinstance(item, str) and abs(item) < 1e6)
    named = sorted(name for name in common_ops(format) if name in literals)
    return numbers, ops + [Op(name, "", format) for name in named]


def _roots(pattern: Any) -> tuple[Any, ...]:
    return pattern if isinstance(pattern, tuple) else (pattern,)


def _literals(item: Any, depth: int = 0) -> Iterator[float | str]:
    """The numbers and texts in a constant, or in a function and in those that it calls."""
    if isinstance(item, int | float | str) and not isinstance(item, bool):
        yield item
    elif isinstance(item, tuple | frozenset):
        yield from (literal for inner in item for literal in _literals(inner, depth))
    elif isinstance(item, types.CodeType):
        yield from _literals(item.co_consts, depth)
    elif isinstance(item, types.FunctionType) and depth < 2:
        named = tuple(item.__globals__.get(name) for name in item.__code__.co_names)
        yield from _literals((item.__code__, *named), depth + 1)
