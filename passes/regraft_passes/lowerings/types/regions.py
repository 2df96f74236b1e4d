"""Builds the nodes that lead to a value anew, in another type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from regraft import Decline, DType, Expression, Node, Value
from regraft.dialects.onnx import op
from regraft_passes.lowerings.types.bounds import MAX_DEPTH, Bounds
from regraft_passes.prelude.producers import made_by

# These hold elements of some inputs, and ONNX Runtime has them for all the types that are made here.
MOVING = tuple(
    "Identity Reshape Squeeze Unsqueeze Flatten Transpose Slice Split Expand Tile Gather GatherElements Concat".split()
)


def is_standard(node: Node) -> bool:
    """Whether the node is a known op of ONNX's own, with one result or more and no bodies."""
    return bool(node.outputs) and not node.bodies and made_by(node.output, node.op) is node


def is_computed(value: Value) -> bool:
    return value.producer is not None


def is_model_output(value: Value) -> bool:
    return value.is_output and value.graph is value.graph.model.graph


class Region:
    """Gives, for each value, an expression that stands for it in `dtype`. Subclasses say how for each op."""

    def __init__(self, dtype: DType) -> None:
        self.dtype, self.bounds = dtype, Bounds()
        self._built: dict[Value, Expression] = {}
        self._depth = 0

    def __call__(self, value: Value) -> Expression:
        if value not in self._built:
            if self._depth >= MAX_DEPTH:
                raise Decline(f"more than {MAX_DEPTH} nodes in a row lead to it")
            self._depth += 1
            self._built[value] = self._build(value)
            self._depth -= 1
        return self._built[value]

    def _build(self, value: Value) -> Expression:
        node = value.producer
        if value.const is not None:
            return value.graph.add_constant(np.asarray(value.const.array.astype(self.dtype.numpy)))
        if node is None:
            return op.Cast(value, to=self.dtype)
        if not is_standard(node):
            raise Decline(f"{value} comes from {node}, which cannot give {self.dtype}")
        if node.op not in MOVING:
            return self.computed(node)
        moved: Any = self.same_op(node, lambda port: port in node.facts.moves)
        self._built.update(zip(node.outputs, moved.outputs(len(node.outputs)), strict=True))
        return self._built[value]

    def computed(self, node: Node) -> Expression:
        """The expression for the result of a node that does more than move elements."""
        raise Decline(f"{node.output} comes from {node}, which cannot give {self.dtype}")

    def same_op(self, node: Node, is_data: Callable[[int], bool]) -> Expression:
        """The node's op, on the new form of its inputs at these ports."""
        return node.with_inputs(*(self(x) if x and is_data(port) else x for port, x in enumerate(node.inputs)))
