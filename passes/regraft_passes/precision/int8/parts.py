"""What the search decides on, and the choices that it has for each."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from regraft import Context, DType, Expression, Model, Value
from regraft.dialects.onnx import op
from regraft_passes.precision.int8.codes import kernel_of
from regraft_passes.precision.int8.plan import Plan
from regraft_passes.precision.int8.steps import Step
from regraft_passes.precision.layers import Layer, readers_of

_FEWEST_ELEMENTS = 256  # of a weight that is worth storing small
INTEGERS = 0  # a choice beside the bits of a weight whose layers compute in float


@attrs.define(eq=False)
class Part:
    """What is decided as one: a weight with the layers that read it, a table, or a product of two activations."""

    steps: Sequence[Step]
    weight: Value | None
    layer: Layer | None
    choices: list[int]  # from the cheapest to the most exact
    noises: list[float] = attrs.field(factory=list)  # what each choice is expected to take of the budget

    @property
    def elements(self) -> int:
        return self.weight.const.size if self.weight and self.weight.const else 0


def parts_of(model: Model, context: Context, plan: Plan) -> list[Part]:
    """Those that have a choice. The layers that the target refuses are added to the plan's obstacles."""
    may_expand = target_takes(model, context, lambda x: op.Cast(op.Cast(x, to=DType.I8), to=DType.F32) * x)
    weights = {
        value: layers
        for value, layers in weights_of(model).items()
        if may_expand and value.const and np.abs(value.const.array).max() <= DType.F16.limits[1]
        if any(layer.node.graph in plan.reached for layer in layers)
    }
    parts = [
        Part(steps, value, kernel_of(steps[0]).layer, [INTEGERS, 8, 16, 32] if value in weights else [INTEGERS, 32])
        for value, steps in plan.readers.items()
    ]
    products = [step for step in plan.steps if step.is_layer and not step.kernel]
    parts += [Part([step], None, None, [INTEGERS, 32]) for step in products]
    for part in parts:
        if not _is_legal(model, context, functools.partial(plan.write, {step.node for step in part.steps})):
            plan.obstacles.update({step.node: "the target would not take it in int8" for step in part.steps})
            part.steps, part.choices = [], part.choices[1:]
    parts += [
        Part([], value, layers[0], [8, 16, 32] if any(map(_takes_8_bits, layers)) else [16, 32])
        for value, layers in weights.items()
        if value not in plan.readers
    ]
    return [part for part in parts if len(part.choices) > 1]


def target_takes(model: Model, context: Context, function: Callable[[Value], Expression]) -> bool:
    """Whether the target takes the nodes of this function of a float32 tensor."""
    graph = model.graph
    return _is_legal(model, context, lambda: graph.add(function(graph.add_constant(np.ones(2, np.float32)))))


def _is_legal(model: Model, context: Context, edit: Callable[[], object]) -> bool:
    """Whether the target takes the nodes that the edit would add."""
    with model.transaction() as edits:
        edit()
        is_legal = all(context.is_legal(node) for node in edits.changes().added if not node.removed)
        edits.undo()
    return is_legal


def weights_of(model: Model) -> dict[Value, list[Layer]]:
    """The large float32 matrices and tables, with their readers."""
    found = {}
    for value in dict.fromkeys(value for node in model.graph.walk() for value in node.inputs if value):
        tensor = value.const
        if tensor and tensor.dtype is DType.F32 and tensor.size >= _FEWEST_ELEMENTS and max(tensor.shape) < tensor.size:
            layers = readers_of(value)
            is_kept = value in model.kept or value.is_output or any(layer.node in model.kept for layer in layers)
            if layers and not is_kept:
                found[value] = layers
    return found


def _takes_8_bits(layer: Layer) -> bool:
    """What is only added or multiplied may be a mask, or hold one."""
    return layer.node.facts.layer in ("convolution", "product") or layer.node.op in ("Gather", "GRU", "LSTM", "RNN")
