"""OpenVINO's ops, as stepping and statistics see them."""

from __future__ import annotations

import functools

import attrs
import numpy as np

from regraft.errors import RegraftError
from regraft.ir.inspection import Inspection, Lookup, Quantization, WeightedSum
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.sizes import bounds
from regraft.ir.types import Array, DType, TensorType

_CONVOLUTIONS = ("Convolution", "GroupConvolution", "ConvolutionBackpropData", "GroupConvolutionBackpropData")


class OpenVinoInspection(Inspection):
    def quantization(self, value: Value, lookup: Lookup) -> Quantization | None:
        if value.dtype is not None and value.dtype.is_integer:
            return _expanded_later(value, lookup) if value.dtype.bits <= 16 else None
        if _is(value.producer, "FakeQuantize"):
            return _grid(value.producer, 3, lookup)
        reader = next((node for node, port in value.uses if port == 0 and _is(node, "FakeQuantize")), None)
        grid = _grid(reader, 1, lookup)
        if reader is None or grid is None or len(value.uses) > 1:
            return grid
        return attrs.evolve(grid, limits=(0, reader.attribute("levels") - 1))

    def weighted_sum(self, node: Node, lookup: Lookup) -> WeightedSum | None:
        if not _is(node, "MatMul", *_CONVOLUTIONS):
            return None
        x, weights = (lookup(value).astype(np.float64) for value in node.inputs[:2])
        if node.op in _CONVOLUTIONS:
            sizes = [lookup(value) for value in node.inputs[2:]]
            return WeightedSum(x, weights, None, functools.partial(_convolution, node, x.ndim, weights.shape, sizes))
        x = x.swapaxes(-1, -2) if node.attribute("transpose_a") and x.ndim > 1 else x
        return WeightedSum(
            x, weights.swapaxes(-1, -2) if node.attribute("transpose_b") and weights.ndim > 1 else weights
        )

    def initial_state(self, node: Node, lookup: Lookup) -> Array:
        if node.inputs and node.inputs[0] is not None:
            return np.asarray(lookup(node.inputs[0]))
        if node.output.dtype is None or node.output.shape is None:
            raise RegraftError(f"{node} has no initial value, and no type and shape to make one from")
        return np.zeros([bounds(dim)[0] for dim in node.output.shape], node.output.dtype.numpy)


def _is(node: Node | None, *ops: str) -> bool:
    return node is not None and node.op in ops and not node.domain


def _grid(node: Node | None, port: int, lookup: Lookup) -> Quantization | None:
    """The grid of a FakeQuantize between the limits at `port` and the one after it."""
    if node is None:
        return None
    low, high = (lookup(value) for value in node.inputs[port : port + 2])
    if low is None or high is None:
        return None
    scales = (high.astype(np.float64) - low.astype(np.float64)) / max(node.attribute("levels") - 1, 1)
    zeros = np.divide(-low.astype(np.float64), scales, out=np.zeros(np.shape(scales)), where=scales != 0)
    return Quantization(np.asarray(scales), zeros)


def _expanded_later(codes: Value, lookup: Lookup) -> Quantization | None:
    """The grid of integers that only Convert, an optional Subtract and Multiply read: (codes - zero point) * scale."""

    def reader(value: Value, op: str) -> Node | None:
        readers = value.consumers
        return readers[0] if len(readers) == 1 and _is(readers[0], op) and readers[0].inputs[0] is value else None

    convert = reader(codes, "Convert")
    if convert is None or convert.output.dtype is None or not convert.output.dtype.is_float:
        return None
    subtract = reader(convert.output, "Subtract")
    multiply = reader((subtract or convert).output, "Multiply")
    if multiply is None or multiply.output.shape != codes.shape:
        return None
    scales, zeros = _stored(multiply.inputs[1]), _stored(subtract.inputs[1]) if subtract else np.array(0)
    return None if scales is None or zeros is None else Quantization(scales, zeros)


def _stored(value: Value | None) -> Array | None:
    if value is not None and value.producer is not None and _is(value.producer, "Convert"):
        value = value.producer.inputs[0]
    return None if value is None or value.const is None else value.const.array


def _convolution(node: Node, rank: int, weights: tuple[int, ...], sizes: list[Array]) -> Model:
    model = node.graph.model.dialect.new_model()
    graph = model.graph
    inputs = [
        graph.add_input("x", TensorType(DType.F32, (None,) * rank)),
        graph.add_input("weights", TensorType(DType.F32, weights)),
        *map(graph.add_constant, sizes),
    ]
    graph.set_outputs(graph.add_node(node.facts, inputs, node.attributes).outputs)
    return model


INSPECTION = OpenVinoInspection()
