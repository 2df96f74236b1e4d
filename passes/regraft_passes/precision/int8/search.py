"""Leaves in float the layers that int8 would harm the most, until the budget holds."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regraft import Context, Decline, DType, Model, Node, RegraftError, UsageError, Value
from regraft.dialects.onnx import op, raise_opset
from regraft.execute import Budget
from regraft_passes.precision.forms import Form, Packed, halved
from regraft_passes.precision.int8.codes import activation_error, kernel_of
from regraft_passes.precision.int8.plan import Plan
from regraft_passes.precision.int8.steps import Step, is_layer
from regraft_passes.precision.int8.writer import shield_float_layers
from regraft_passes.precision.ladder import Ladder, cost_in_words
from regraft_passes.precision.layers import Layer, readers_of
from regraft_passes.precision.rounding import energy, rounded
from regraft_passes.precision.weights import tie_transposed_copies

_FIRST_OPSET, _CHANNEL_OPSET = 11, 13  # with Gemm and Clip as they are written here; with a scale for each channel
_FEWEST_ELEMENTS = 256  # of a weight that is worth storing small
_INTEGERS = 0  # a choice beside the bits of a weight whose layers compute in float
_NOISE_OF_16_BITS = 0.005  # as a share of that of 8


@attrs.define(eq=False)
class _Part:
    """What is decided as one: a weight with the layers that read it, a table, or a product of two activations."""

    steps: Sequence[Step]
    weight: Value | None
    layer: Layer | None
    choices: list[int]
    noises: list[float] = attrs.field(factory=list)  # what each choice is expected to take of the budget

    @property
    def elements(self) -> int:
        return self.weight.const.size if self.weight and self.weight.const else 0


def quantize(model: Model, context: Context) -> None:
    if model.dialect.name != "onnx":
        raise UsageError("int8 is for ONNX models; IR takes --precision float16 or weights")
    budget, opset = Budget.of(context, needs_inputs=True), model.opsets.get("", 0)
    if any(map(_is_quantized, model.graph.walk())):
        raise Decline("the model is quantized already")
    if not any(map(is_layer, model.graph.walk())) and not _weights_of(model):
        raise Decline("the model has no convolution, matrix product or large float32 weight")
    lack = _raise_opset(model, budget)
    if not _takes(model, context, lambda x: op.DequantizeLinear(op.QuantizeLinear(x, np.float32(1)), np.float32(1))):
        raise UsageError("the target does not take QuantizeLinear and DequantizeLinear, which int8 needs")
    tie_transposed_copies(model, context)
    search = _Search(model, context, budget, Plan(model, budget, not lack, _takes(model, context, lambda x: x * x)))
    if not search.parts:
        reasons = dict.fromkeys(search.plan.obstacles.values()) or ["the target takes no form of it"]
        raise Decline(f"no layer can be quantized: {'; '.join(reasons)}")
    search.run()
    if lack:
        context.note(f"Each weight has one scale, as one for each channel needs opset {_CHANNEL_OPSET}: {lack}.")
    if model.opsets[""] != opset:
        context.note(f"The opset was raised from {opset} to {model.opsets['']}, which a scale for each channel needs.")


def _is_quantized(node: Node) -> bool:
    source = node.inputs[0].const if node.facts.converts and node.inputs[0] else None
    has_codes = source is not None and source.dtype.is_integer and source.dtype.bits <= 8
    return node.facts.quantizes or node.facts.dequantizes or bool(source and has_codes and source.size > 16)


def _raise_opset(model: Model, budget: Budget) -> str | None:
    """Why a weight cannot have a scale for each channel."""
    if model.opsets[""] >= _CHANNEL_OPSET:
        return None
    why = f"{model.opsets['']} was asked for"
    if budget.may_raise_opset:
        try:
            raise_opset(model, _CHANNEL_OPSET)
            return None
        except RegraftError as error:
            why = str(error).rstrip(".")
    if model.opsets[""] < _FIRST_OPSET:
        raise UsageError(f"int8 needs opset {_FIRST_OPSET} or later: {why}")
    return why


def _takes(model: Model, context: Context, function: Any) -> bool:
    """Whether the target takes the nodes of this function of a float32 tensor."""
    with model.transaction() as edits:
        model.graph.add(function(model.graph.add_constant(np.ones(2, np.float32))))
        is_legal = all(map(context.is_legal, edits.changes().added))
        edits.undo()
    return is_legal


def _weights_of(model: Model) -> dict[Value, list[Layer]]:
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


class _Search:
    def __init__(self, model: Model, context: Context, budget: Budget, plan: Plan) -> None:
        self._model, self._context, self._budget, self.plan = model, context, budget, plan
        self._narrow: dict[_Part, tuple[Packed, float]] = {}
        may_expand = _takes(model, context, lambda x: op.Cast(op.Cast(x, to=DType.I8), to=DType.F32) * x)
        weights = {
            value: layers
            for value, layers in _weights_of(model).items()
            if may_expand and value.const and np.abs(value.const.array).max() <= DType.F16.limits[1]
            if any(layer.node.graph in plan.reached for layer in layers)
        }
        parts = [
            _Part(steps, value, kernel_of(steps[0]).layer, [_INTEGERS, *((8, 16) if value in weights else ()), 32])
            for value, steps in plan.readers.items()
        ]
        parts += [
            _Part([step], None, None, [_INTEGERS, 32]) for step in plan.steps if step.is_layer and not step.kernel
        ]
        parts += [
            _Part([], value, layers[0], [8, 16, 32] if any(map(_takes_8_bits, layers)) else [16, 32])
            for value, layers in weights.items()
            if value not in plan.readers
        ]
        for part in (part for part in parts if part.steps and not self._is_legal(part)):
            plan.obstacles.update({step.node: "the target would not take it in int8" for step in part.steps})
            part.steps, part.choices = [], part.choices[1:]
        self.parts = [part for part in parts if len(part.choices) > 1]

    def run(self) -> None:
        """If the first version keeps the budget, nothing has to be weighed."""
        ladder = functools.cache(self._ladder)

        def version(number: int) -> dict[_Part, int]:
            return ladder().version(number) if number else dict.fromkeys(self.parts, 0)

        def build(number: int) -> None:
            self._write({part: part.choices[index] for part, index in version(number).items()})

        count = 1 + sum(len(part.choices) - 1 for part in self.parts)
        with self._model.transaction() as edits:
            number = self._budget.search(count, build)
            edits.undo()  # the report names the layers as the user knows them
        self._describe(version(number))
        build(number)

    def _write(self, choices: Mapping[_Part, int]) -> None:
        layers = {step.node for part, choice in choices.items() if choice == _INTEGERS for step in part.steps}
        narrow = {part: self._packed(part, bits) for part, bits in choices.items() if bits in (8, 16)}
        self.plan.write(layers)
        for part, packed in narrow.items():
            assert part.weight is not None
            Form().write(part.weight, packed)
        shield_float_layers(self._model.graph, self._context)

    def _packed(self, part: _Part, bits: int) -> Packed:
        assert part.weight is not None and part.weight.const is not None and part.layer is not None
        array, layer = part.weight.const.array, part.layer
        if bits == 16:
            return halved(array)
        if part not in self._narrow:
            grid, rows, moments = Form().grids(8, layer)[0], layer.rows(array), self.plan.moments.get(layer)
            products = moments.products() if moments else None
            result = rounded(rows, grid, products)
            self._narrow[part] = Form().packed(8, result, layer, array.shape), energy(result.real() - rows, products)
        return self._narrow[part][0]

    def _is_legal(self, part: _Part) -> bool:
        with self._model.transaction() as edits:
            self.plan.write({step.node for step in part.steps})
            is_legal = all(self._context.is_legal(node) for node in edits.changes().added if not node.removed)
            edits.undo()
        return is_legal

    def _ladder(self) -> Ladder[_Part]:
        """A layer in float costs speed, and a wide weight bytes. Both count as shares of the whole."""
        before, elements = self._budget.noise(), 1 + sum(part.elements for part in self.parts)
        costs = {}
        for part in self._budget.each(self.parts, "weighing"):
            self._weigh(part, before)
            share = part.elements / elements
            slower = (share + 1 / len(self.parts)) / 2 if part.steps else 0
            costs[part] = [slower + share * (choice / 8 - 1) if choice else 0 for choice in part.choices]
        return Ladder({part: list(zip(costs[part], part.noises, strict=True)) for part in self.parts})

    def _weigh(self, part: _Part, before: float) -> None:
        """One run measures the first choice. The others follow from their errors in the layer's own result."""
        with self._model.transaction() as edits:
            self._write({part: part.choices[0]})
            self._model.settle()
            noise = abs(self._budget.noise() - before)
            edits.undo()
        noise = of_weight = math.inf if math.isnan(noise) else noise
        if part.steps and 8 in part.choices:
            self._packed(part, 8)
            local = self.plan.codes[part.steps[0].node].error + activation_error(part.steps[0], self.plan.sites)
            of_weight = min(noise, 1e6) * min(self._narrow[part][1] / (local + 1e-100), 1)
        noises = {8: of_weight, 16: min(of_weight, 1e6) * _NOISE_OF_16_BITS, 32: 0.0}
        noises[part.choices[0]] = noise
        part.noises = [noises[choice] for choice in part.choices]

    def _describe(self, version: Mapping[_Part, int]) -> None:
        obstacles, stored = self.plan.obstacles, {}
        for part, index in version.items():
            bits, why = part.choices[index] or 8, ""
            if index:
                narrower = part.choices[index - 1]
                why = f"{f'{narrower} bits' if narrower else 'it computes in float; int8'} "
                why += cost_in_words(part.noises[index - 1])
            for node in [step.node for step in part.steps] or ([part.layer.node] if part.layer else []):
                if node in obstacles:
                    stored[node] = bits
                else:
                    self._budget.describe(node, part.elements, bits, why)
        for node, why in obstacles.items():
            self._budget.describe(node, _elements(node), stored.get(node, 32), why)
        count = sum(len(part.steps) for part, index in version.items() if not index)
        total = sum(len(part.steps) for part in version) + len(obstacles)
        self._context.note(f"Convolutions and matrix products that compute in int8: {count} of {total}.")
        for graph in self._model.graph.graphs():
            is_missed = graph.parent in self.plan.reached and graph not in self.plan.reached
            if is_missed and graph.owner and any(map(is_layer, graph.walk())):
                key = next(key for key, item in graph.owner.attributes.items() if item is graph)
                place = f"the {key} of {graph.owner.op} '{graph.owner.label}'"
                self._context.note(f"No sample reaches {place}, so it stays in float.")


def _elements(node: Node) -> int:
    return sum(value.const.size for value in node.inputs[:2] if value and value.const)
