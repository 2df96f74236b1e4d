"""Draws a case from a rule's own pattern: a match, or a near miss, in varied surroundings."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from regraft.errors import Decline
from regraft.ir.expr import Call, generic
from regraft.ir.nodes import Value
from regraft.match.patterns import Approx, Var, parts
from regraft.match.specs import Spec
from regraft.rewrite.rules import Rule
from regraft.testing.cases import Case, empty_model, finish
from regraft.testing.choices import Choices
from regraft.testing.data import Palette
from regraft.testing.drawing import Drawing
from regraft.testing.sites import Unfit
from regraft.testing.specs import as_expression


def draw_match(rule: Rule, format: str, draw: Choices) -> Case:
    """Raises Unfit if the choices lead to no model."""
    model = empty_model(format, draw.at("opset"))
    palette = Palette(draw.at("palette"), notable_numbers(rule), rounds=rule.numerics != "exact")
    drawing = Drawing(model.graph, draw, palette)
    pattern = rule.pattern
    if isinstance(pattern, Spec):
        pattern = as_expression(pattern, model.dialect, draw.at("spec"))
    results = drawing.results(pattern)
    return finish(drawing, _surrounded(drawing, results, draw.at("around")), draw.at("finish"))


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


def notable_numbers(rule: Rule) -> list[float]:
    """The numbers that the rule's pattern and code mention. Its conditions are likely to turn on them."""
    found: list[Any] = list(_numbers_in(rule.function))
    patterns = rule.pattern if isinstance(rule.pattern, tuple) else (rule.pattern,)
    for item in (item for pattern in patterns for item in parts(pattern)):
        if isinstance(item, Spec):
            conditions = [condition for node in item.nodes.values() for condition in node.values()]
        elif isinstance(item, Call):
            conditions = list(item.attributes.values())
        else:
            conditions = [item.where, getattr(item, "value", None)] if isinstance(item, Var) else [item]
        for condition in conditions:
            found += [condition.number] if isinstance(condition, Approx) else _numbers_in(condition)
    return sorted({float(number) for number in found if np.isfinite(number) and abs(number) < 1e6})


def _numbers_in(item: Any, depth: int = 0) -> Iterator[float]:
    if isinstance(item, int | float) and not isinstance(item, bool):
        yield item
    elif isinstance(item, tuple | frozenset):
        yield from (number for inner in item for number in _numbers_in(inner, depth))
    elif isinstance(item, types.CodeType):
        yield from _numbers_in(item.co_consts, depth)
    elif isinstance(item, types.FunctionType) and depth < 2:
        named = tuple(item.__globals__.get(name) for name in item.__code__.co_names)
        yield from _numbers_in((item.__code__, *named), depth + 1)
