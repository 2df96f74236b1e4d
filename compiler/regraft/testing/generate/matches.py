"""Draws a case from a rule's own pattern: a match, or a near miss, in varied surroundings."""

from __future__ import annotations

import contextlib

from regraft.errors import Decline
from regraft.ir.expr import Op, generic
from regraft.ir.nodes import Value
from regraft.match.specs import Spec
from regraft.rewrite.rules import Rule
from regraft.testing.generate.builder import Drawing
from regraft.testing.generate.cases import SYMBOLS, Case, empty_model, finish
from regraft.testing.generate.choices import Choices, NamedChoice, Record
from regraft.testing.generate.mentions import mentions_of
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
    mentions = mentions_of(rule)
    drawing = Drawing(model.graph, draw, Palette(draw.at("palette"), mentions, rounds=rule.numerics != "exact"))
    named = [Op(name, "", format) for name in mentions.words if name in common_ops(format)]
    drawing.mentioned = [*mentions.ops, *named]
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
    for node in graph.nodes:
        for value in drawing.optional_outputs(node):
            if not value.uses and draw.at("left out").chance(0.25) and len(outputs) > (value in outputs):
                outputs = [other for other in outputs if other is not value]
                inner = [other for other in inner if other is not value]
                drawing.left_out.append(value)
    kind = draw.weighted({"alone": 14, "output": 1.5, "reader": 1.5, "weight": 0.7})
    candidates = graph.constants if kind == "weight" else inner
    if kind != "alone" and candidates:
        value = draw.pick(candidates)
        with contextlib.suppress(Decline):
            outputs.append(value if kind == "output" else graph.add(generic.Identity(value)))
    if any(value.producer is None for value in outputs):
        raise Unfit("the pattern came out without a node")
    return outputs
