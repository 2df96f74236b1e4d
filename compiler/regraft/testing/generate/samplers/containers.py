"""Ops on sequences and optionals, and ops with bodies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regraft.dialects.onnx import op
from regraft.ir.expr import Op
from regraft.ir.graph import Declaration, Graph
from regraft.ir.nodes import Value
from regraft.ir.types import DType, TensorType, Type
from regraft.match.patterns import Var
from regraft.testing.generate.samplers.motifs import same_shape
from regraft.testing.generate.sites import ANY, Samplers, Site, Wish, dims, like, only

SAMPLERS = Samplers()
_FLOATS = Wish(only(DType.F32), ranks=range(1, 4))


def _container(site: Site, make: Callable[[Value], Any] | None = None) -> Value:
    """The first operand, made from tensors unless the pattern says what makes it. Returns one such tensor."""
    drawing, pattern = site.drawing, site.pattern(0)
    item = drawing.value(ANY, _FLOATS, f"{site.place}item")
    if pattern is ANY or (isinstance(pattern, Var) and pattern.name not in drawing.bound):
        site.inputs[0] = drawing.graph.add(make(item) if make else op.SequenceConstruct(item, -item))
        if isinstance(pattern, Var):
            drawing.bound[pattern.name] = site.inputs[0]
    else:
        site.operand(0, Wish(_FLOATS.dtypes, dims(item)))
    return item


@SAMPLERS.of("SequenceConstruct")
def construct(site: Site) -> None:
    first = site.operand(0, site.wish.at_least(1))
    for index in range(1, site.count()):
        site.operand(index, like(first, dims(first), "any", stored=0.1))


@SAMPLERS.of("SequenceEmpty")
def empty(site: Site) -> None:
    """It has no operands."""


@SAMPLERS.of("SplitToSequence")
def split(site: Site) -> None:
    site.axis(len(dims(site.operand(0, site.wish.at_least(1)), 1)), 0)
    site.attribute("keepdims", [None, 0], 1)
    if site.has(1, 0.4):
        site.parameter(1, lambda draw: draw.pick((1, 2)))


@SAMPLERS.of("SequenceAt SequenceErase SequenceInsert SequenceLength ConcatFromSequence")
def on_sequence(site: Site) -> None:
    name, item = site.op.name, _container(site)
    if name == "SequenceInsert":
        site.operand(1, like(item, dims(item), "any", stored=0.1))
    at = {"SequenceAt": 1, "SequenceErase": 1, "SequenceInsert": 2}.get(name)
    if at and (name == "SequenceAt" or site.has(at)):
        site.parameter(at, lambda draw: draw.pick((0, -1, 1)))
    if name == "ConcatFromSequence":
        site.axis(len(dims(item)))
        site.attribute("new_axis", [None, 1], 0)


@SAMPLERS.of("OptionalGetElement OptionalHasElement")
def on_optional(site: Site) -> None:
    _container(site, op.Optional)


def _body(site: Site, name: str, types: Sequence[Type], compute: Callable[..., Sequence[Any]]) -> None:
    """The body states no sizes, since those around it may become symbolic."""
    drawing = site.drawing
    model = drawing.graph.model
    body = site.attributes[name] = Graph(model, name, drawing.graph)
    inputs = [body.add_input(drawing.name("b"), type) for type in types]
    results = [body.add(expression) for expression in compute(*inputs)]
    body.set_outputs(results, [Declaration(_vague(value)) for value in results])
    for value in inputs:
        value.source = model.dialect.retyped(None, _vague(value))


def _vague(value: Value) -> TensorType:
    return TensorType(value.dtype, (None,) * (value.rank or 0))


@SAMPLERS.of("If")
def branch(site: Site) -> None:
    drawing, draw = site.drawing, site.draw
    x = drawing.value(ANY, _FLOATS, "captured")
    if site.pattern(0) is ANY and draw.chance(0.3):
        site.inputs[0] = drawing.graph.add(op.Equal(op.Gather(op.Shape(x), 0), draw.pick((dims(x, 1)[0], 1))))
    else:
        site.operand(0, Wish(only(DType.BOOL), (), stored=0.4, data=np.array(draw.chance(0.5))))
    for name in ("then_branch", "else_branch"):
        _body(site, name, [], lambda name=name: [same_shape(x, [], draw.at(name))])


@SAMPLERS.of("Loop")
def loop(site: Site) -> None:
    site.parameter(0, lambda draw: draw.pick((2, 1, 0, 3)))
    site.parameter(1, lambda _: True, DType.BOOL)
    x = site.operand(2, _FLOATS)
    types = [TensorType(DType.I64, ()), TensorType(DType.BOOL, ()), x.type]
    _body(site, "body", types, lambda _, going, state: [op.Identity(going), same_shape(state, [x], site.draw)])


@SAMPLERS.of("Scan")
def scan(site: Site) -> None:
    state = site.operand(0, _FLOATS)
    site.operand(1, like(state, (3, *dims(state)), "any", stored=0.3))
    site.attributes["num_scan_inputs"], site.outputs = 1, 2
    _body(site, "body", [state.type] * 2, lambda old, row: [same_shape(old, [], site.draw) + row, op.Neg(old)])


@SAMPLERS.of("SequenceMap")
def sequence_map(site: Site) -> None:
    _body(site, "body", [_container(site).type], lambda item: [same_shape(item, [], site.draw)])


WITH_BODIES = tuple(Op(name, "", "onnx") for name in ("If", "Loop", "If", "Scan"))  # an If twice as often
