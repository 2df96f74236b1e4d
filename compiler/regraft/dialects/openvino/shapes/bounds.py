"""Sizes that depend on data. Where a port has a number for such a size, that is only an upper bound.

Version 10 has no other way to state them, and it carries the bound on to the ports of all that follows.
"""

from __future__ import annotations

from collections.abc import Sequence

from regraft.dialects.openvino.io.sources import Layer
from regraft.dialects.openvino.ops.bodies import handovers, links
from regraft.dialects.openvino.ops.facts import REDUCTIONS
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import numbers
from regraft.ir.sizes import Atom, Dim, Size, evaluate
from regraft.ir.types import TensorType

_ALL, _FIRST, _SECOND, _THIRD, _AFTER_FIRST = slice(None), slice(1), slice(1, 2), slice(2, 3), slice(1, None)

# Ops that find or select elements: for each of their outputs, the axes whose length counts those.
_COUNTING_AXES: dict[str, dict[int, slice]] = {
    "NonZero": {0: _SECOND},
    "Unique": {0: _ALL, 1: _ALL, 3: _ALL},
    "StringTensorUnpack": {2: _ALL},
    "SegmentMax": {0: _FIRST},
    **{
        op: {0: _FIRST, 1: _FIRST}
        for op in "NonMaxSuppression NMSRotated MatrixNms MulticlassNms GenerateProposals SparseFillEmptyRows".split()
    },
}

# The operands whose elements decide the shapes of an op's outputs.
_SIZE_OPERANDS: dict[str, slice] = {
    op: operands
    for ops, operands in {
        "Range Eye": _ALL,
        "RandomUniform PriorBox PriorBoxClustered": _FIRST,
        "Reshape Squeeze Unsqueeze Transpose Broadcast Tile TopK OneHot Multinomial Col2Im": _SECOND,
        " ".join(["AdaptiveAvgPool AdaptiveMaxPool", *REDUCTIONS]): _SECOND,
        "Gather ConvolutionBackpropData GroupConvolutionBackpropData": _THIRD,
        "Pad": slice(1, 3),
        "EmbeddingSegmentsSum EmbeddingSegmentsMean": slice(3, 4),
        "STFT ISTFT": slice(2, None),
        "Slice StridedSlice Split VariadicSplit Interpolate BatchToSpace SpaceToBatch": _AFTER_FIRST,
        "DFT IDFT RDFT IRDFT": _AFTER_FIRST,
        "If": _FIRST,  # the condition
        "Loop": slice(2),  # the number of trips and the condition
    }.items()
    for op in ops.split()
}


def without_bounds(node: Node, layer: Layer) -> Sequence[TensorType]:
    """The types on the layer's output ports, without the numbers that may be upper bounds."""
    stated = layer.output_types
    if node.op in _COUNTING_AXES:
        axes = _COUNTING_AXES[node.op]
        return [_without(type, axes[index]) if index in axes else type for index, type in enumerate(stated)]
    if any(None in (type.shape or ()) for type in stated):
        return stated  # what wrote this could say "not known", so it means its numbers
    if holds_bounds(node):
        return [_without(type, _ALL) for type in stated]
    if not any(map(_depends_on_data, _size_operands(node))):
        return stated
    return [type if _is_same_on_each_trip(node, i, type) else _without(type, _ALL) for i, type in enumerate(stated)]


def states_bounds(node: Node) -> bool:
    """Whether a number on one of the node's output ports may be an upper bound."""
    layer = node.source
    return isinstance(layer, Layer) and tuple(without_bounds(node, layer)) != layer.output_types


def holds_bounds(node: Node) -> bool:
    """Whether that is so for a node in its bodies."""
    return any(states_bounds(inner) for body in node.bodies for inner in body.nodes)


class PortBounds:
    """Carries a file's upper bounds over to the file that is written, since older readers demand a number."""

    def __init__(self) -> None:
        self._known: dict[Atom, int] = {}

    def learn(self, node: Node) -> None:
        """Take in what the node's ports say. Call it for the nodes of a graph in order."""
        layer = node.source
        if not isinstance(layer, Layer):
            return
        found = {
            atom: bound
            for value, type in zip(node.outputs, layer.output_types, strict=False)
            for dim, bound in zip(value.shape or (), type.shape or (), strict=False)
            if isinstance(dim, Size) and (atom := dim.atom) and atom.kind == "symbol" and isinstance(bound, int)
        }
        read = (dim for value in node.dependencies() for dim in value.shape or () if isinstance(dim, Size))
        if found and (states_bounds(node) or any(self.written(dim) >= 0 for dim in read)):
            self._known = found | self._known

    def written(self, dim: Dim) -> int:
        """The number for a port; -1 stands for any size."""
        if isinstance(dim, int):
            return dim
        if not self._known:
            return -1
        try:
            return max(evaluate(dim, self._known), -1)
        except (KeyError, ZeroDivisionError):
            return -1


def _without(type: TensorType, axes: slice) -> TensorType:
    if type.shape is None:
        return type
    dropped = range(len(type.shape))[axes]
    return TensorType(type.dtype, tuple(None if axis in dropped else dim for axis, dim in enumerate(type.shape)))


def _size_operands(node: Node) -> list[Value]:
    operands = [value for value in node.inputs[_SIZE_OPERANDS.get(node.op, slice(0))] if value is not None]
    if node.op == "Loop":  # its body may end it
        ends = [(body, link) for body in node.bodies for link in links(node, body, "output") if link.outer is None]
        operands += [body.outputs[link.inner] for body, link in ends]
    return operands


def _is_same_on_each_trip(node: Node, index: int, type: TensorType) -> bool:
    """Whether that output of a Loop is the result of its last trip, and each trip gives that shape."""
    if node.op != "Loop":
        return False
    return all(
        "axis" not in dict(link.options) and body.outputs[link.inner].shape == type.shape
        for body in node.bodies
        for link in links(node, body, "output")
        if link.outer == index
    )


def _depends_on_data(operand: Value) -> bool:
    """Whether anything but constants and fixed sizes may decide its elements."""
    pending, seen = [operand], set()
    while pending:
        value = pending.pop()
        if value in seen or value.const is not None or numbers(value) is not None:
            continue
        seen.add(value)
        node, owner = value.producer, value.graph.owner
        if node is None:
            sources = [source for source, target in handovers(owner) if target is value] if owner else []
            if not sources:
                return True
            pending += sources
        elif node.facts.reads_only_shape or node.facts.random or node.facts.state or node.bodies:
            return True
        else:
            pending += node.dependencies()
    return False
