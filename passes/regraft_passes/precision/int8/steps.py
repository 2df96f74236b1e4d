"""The nodes that a runtime can compute on integers, if they stand between DequantizeLinear and QuantizeLinear."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

import attrs
import numpy as np

from regraft import Array, DType, Model, Node, Permute, Value
from regraft_passes.precision.layers import Layer

_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
HUGE = 1e8  # a weight or a bias beyond this, or an activation as far below zero, is a mask
_AVERAGES = ("AveragePool", "GlobalAveragePool")


@attrs.frozen(eq=False)
class Kernel:
    """A layer's constant weight, which gets a scale for each channel of the result."""

    weight: Value
    layer: Layer
    is_transposed: bool  # the node reads it through a Transpose

    @property
    def shape(self) -> tuple[int, ...]:
        assert self.weight.const is not None
        return self.weight.const.shape

    @property
    def axis(self) -> int:
        """That of the result's channels in the stored weight."""
        node = self.layer.node
        if node.op in ("Conv", "ConvTranspose"):
            return int(node.op == "ConvTranspose")
        return int(bool(node.attribute("transB", 0)) == self.is_transposed)

    @property
    def input_channels(self) -> tuple[int, int]:
        """Their axis, counted from the end, and their number."""
        if len(self.shape) == 2:
            return self.layer.run_axis, self.shape[1 - self.axis]
        return 1 - len(self.shape), self.shape[1 - self.axis] * self.layer.groups

    @property
    def output_channels(self) -> tuple[int, int]:
        return 1 - len(self.shape), self.shape[self.axis] * self.repeats

    @property
    def repeats(self) -> int:
        """How many channels share a scale. The groups of a ConvTranspose do."""
        return int(self.layer.node.attribute("group", 1)) if self.layer.node.op == "ConvTranspose" else 1

    def rows(self) -> Array:
        """As [groups, rows, length]."""
        assert self.weight.const is not None
        turned = self.weight.const.array.swapaxes(0, self.axis)
        return turned.reshape(self.layer.groups, len(turned) // self.layer.groups, -1)

    def stored(self, rows: Array) -> Array:
        """The inverse of `rows`."""
        shape = (self.shape[self.axis], self.shape[1 - self.axis], *self.shape[2:])
        return rows.reshape(shape).swapaxes(0, self.axis)

    def by_column(self, numbers: Array) -> Array:
        """A number for each channel of the input, spread over the rows' elements as [groups, length]."""
        return np.repeat(numbers, math.prod(self.shape[2:])).reshape(self.layer.groups, -1)


@attrs.frozen(eq=False)
class Step:
    """A layer, or a neighbour that can stay in integers between layers. `operands` are its first inputs."""

    node: Node
    operands: tuple[Value, ...]
    kernel: Kernel | None = None
    clamp: Node | None = None  # a Relu or Clip after it, which the range of the quantized result stands for
    result: Value | None = None  # None if it is left in float

    @property
    def is_layer(self) -> bool:
        return is_layer(self.node)

    @property
    def picks(self) -> bool:
        """Whether each element of the result is one of the operand, so that they have the same scale."""
        return self.node.op in ("MaxPool", "Resize")

    @property
    def bias_port(self) -> tuple[Node, int] | None:
        """Where a layer's constant bias is read. That of a MatMul is in an Add after it."""
        node = self.node
        if self.kernel is None:
            return None
        if node.op != "MatMul":
            return (node, 2) if len(node.inputs) > 2 and node.inputs[2] is not None else None
        add = _only_reader(node.output)
        if add is None or add.op != "Add":
            return None
        port = int(add.inputs[0] is node.output)
        bias, count = add.inputs[port], self.kernel.output_channels[1]
        return (add, port) if _is_bias(bias, count) and bias and bias.shape and bias.shape[-1] == count else None


def is_layer(node: Node) -> bool:
    return node.op in _LAYERS and not node.domain


def obstacle_to(node: Node) -> str | None:
    """Why the layer cannot compute on integers."""
    kept, kernel = node.graph.model.kept, _kernel(node)
    if node in kept or any(value in kept for value in node.inputs[1:] if value is not None and value.const):
        return "it is to be kept"
    if any(value is None or value.dtype is not DType.F32 for value in node.inputs[:2]):
        return "it does not compute in float32"
    if node.op == "Gemm" and (node.attribute("alpha", 1), node.attribute("beta", 1)) != (1, 1):
        return "its alpha or beta is not 1"
    bias = node.inputs[2] if len(node.inputs) > 2 else None
    if kernel is None:
        return None if node.op in ("Gemm", "MatMul") and bias is None else "its weight is not a constant"
    if not np.abs(kernel.rows()).max() < HUGE:
        return "its weight holds huge numbers, as a mask does"
    if bias is not None and not _is_bias(bias, kernel.output_channels[1]):
        return "its bias holds a mask, or is not a constant for each channel"
    return None


def steps_of(model: Model, layers: Collection[Node]) -> list[Step]:
    """These layers, and the neighbours that join them, each after what it reads."""
    steps = [_layer(node, layers) if node in layers else _neighbour(node) for node in model.graph.walk()]
    return joined([step for step in steps if step is not None])


def joined(steps: Sequence[Step]) -> list[Step]:
    """Without the neighbours that would need a quantizer of their own: they lead from integers to integers."""
    coded = {(step.node.graph, value) for step in steps if step.is_layer for value in step.operands}
    reached = []
    for step in steps:
        if step.is_layer or all((step.node.graph, value) in coded for value in step.operands):
            reached.append(step)
            coded.update([(step.node.graph, step.result)] if step.result else [])
    wanted: set[Value] = set()
    useful = []
    for step in reversed(reached):
        if step.is_layer or step.result in wanted:
            useful.append(step)
            wanted.update(step.operands)
    return useful[::-1]


def values_of(steps: Iterable[Step]) -> list[Value]:
    """All that the steps want quantized."""
    return list(dict.fromkeys(value for step in steps for value in (*step.operands, step.result) if value))


def _kernel(node: Node) -> Kernel | None:
    weight = node.inputs[1]
    turn = weight.producer if weight and weight.producer and weight.producer.view == Permute((1, 0)) else None
    weight = turn.inputs[0] if turn else weight
    if weight is None or weight.const is None or not weight.const.size:
        return None
    if node.op in ("Gemm", "MatMul") and weight.rank != 2:
        return None
    return Kernel(weight, Layer.of(node, 1, weight.const.shape, turn is not None), turn is not None)


def _is_bias(value: Value | None, channels: int) -> bool:
    if value is None or value.const is None or value in value.graph.model.kept:
        return False
    size, shape = value.const.size, value.const.shape
    return (size == 1 or size == shape[-1] == channels) and bool(np.abs(value.const.array).max() < HUGE)


def _layer(node: Node, layers: Collection[Node]) -> Step:
    """Only a Conv needs a quantized result to be fused. The others get one if layers alone read it."""
    kernel, clamp = _kernel(node), _clamp_after(node)
    operands = tuple(value for value in node.inputs[: 1 if kernel else 2] if value is not None)
    result = (clamp or node).output
    leads_to_layers = all(reader in layers and port == 0 for reader, port in result.uses)
    if node.op == "Conv" or (kernel is not None and leads_to_layers):
        return Step(node, operands, kernel, clamp, result)
    return Step(node, operands, kernel)


def _neighbour(node: Node) -> Step | None:
    if node.domain or node in node.graph.model.kept or len(node.outputs) != 1 or node.output.dtype is not DType.F32:
        return None
    inputs = tuple(value for value in node.inputs if value is not None)
    if node.op in ("Add", "Concat") and all(value.const is None for value in inputs):
        clamp = _clamp_after(node)
        return Step(node, inputs, None, clamp, (clamp or node).output)
    is_nearest = node.op == "Resize" and node.attribute("mode") == "nearest"
    crops = node.attribute("coordinate_transformation_mode", "") == "tf_crop_and_resize"
    if node.op in (*_AVERAGES, "MaxPool") or (is_nearest and not crops):
        before, after = inputs[0].shape, node.output.shape
        if before and after and len(before) > 2 and before[1] == after[1]:
            return Step(node, inputs[:1], None, None, node.output)
    return None


def _only_reader(value: Value) -> Node | None:
    kept, readers = value.graph.model.kept, [node for node, _ in value.uses]
    if len(readers) != 1 or value.is_output or value in kept:
        return None
    return readers[0] if readers[0].graph is value.graph and not (readers[0].domain or readers[0] in kept) else None


def _clamp_after(node: Node) -> Node | None:
    reader = _only_reader(node.output)
    if reader is None or reader.op not in ("Relu", "Clip") or reader.inputs[0] is not node.output:
        return None
    bounds = bounds_of(reader)
    return reader if bounds is not None and bounds[0] == 0 < bounds[1] else None


def bounds_of(clamp: Node) -> tuple[float, float] | None:
    if clamp.op == "Relu":
        return 0.0, math.inf
    bounds = [-math.inf, math.inf]
    for side, value in enumerate(clamp.operands[1:]):
        if value is not None:
            if value.const is None:
                return None
            bounds[side] = float(value.const.array.item())
    return bounds[0], bounds[1]
