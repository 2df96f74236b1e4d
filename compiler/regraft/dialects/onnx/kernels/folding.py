"""Computes a node whose inputs are all known, within bounded work."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from regraft.dialects.onnx.kernels import MAX_ELEMENTS, Refusal, run_kernel
from regraft.dialects.onnx.kernels.base import require, widened
from regraft.dialects.onnx.kernels.control_flow import fold_bodies
from regraft.dialects.onnx.ops.schemas import is_well_formed, op_problem
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, ContainerType

# A node is folded if its bodies, nested ones included, run at most this many nodes on MAX_ELEMENTS in all.
MAX_BODY_NODES = 20_000
# Inside a body, a matrix product counts this many multiplications as one element.
_PRODUCTS_PER_ELEMENT = 128
# Runtimes get a small result of these ops from a sum with 1, or a difference from it.
_CANCELLING = frozenset({"Sigmoid", "Swish", "Gelu", "Elu", "Selu", "Celu"})
_CANCELLING |= {"LogSoftmax", "ReduceLogSum", "ReduceLogSumExp"}
_FEW_DIGITS_LEFT = 2**-7


def fold(node: Node, known: Mapping[Value, Array]) -> Sequence[Array] | None:
    """One array for each output, possibly a read-only view; None if the node is to be left alone."""
    if not _is_foldable(node) or not node.is_pure:
        return None
    try:
        if node.bodies:
            return _Interpreter().run_node(node, known)
        results = run_kernel(node, _arrays(node.operands, known))
        if results is None:
            from regraft.dialects.onnx.kernels.fallback import agreed_outputs

            return agreed_outputs(node, _arrays(node.inputs, known))
        _check_runtime_is_as_exact(node, _arrays(node.operands, known), results)
    except Refusal:
        return None
    return results


def _is_foldable(node: Node) -> bool:
    if node.domain or not node.facts.known or not node.facts.matchable or node.fault:
        return False
    if not is_well_formed(node) or op_problem(node):
        return False
    return not any(value and isinstance(value.type, ContainerType) for value in (*node.inputs, *node.outputs))


def _check_runtime_is_as_exact(node: Node, operands: Sequence[Array | None], results: Sequence[Array]) -> None:
    """A folded result that has digits which the runtime loses would change the model's outputs."""
    if node.op == "Shrink" or (node.op == "Gelu" and node.attribute("approximate") == "tanh"):
        require(results[0].itemsize < 8, "ONNX Runtime computes a part of it in float32")
    if node.op in _CANCELLING and operands[0] is not None:
        sizes = np.abs(widened(results[0]))
        unit = np.abs(widened(operands[0])) if node.facts.rounds == "like its operand" else 1
        require(not ((sizes > 0) & (sizes < _FEW_DIGITS_LEFT * unit)).any(), "runtimes lose a result this small")


def _data(value: Value, known: Mapping[Value, Array]) -> Array:
    if value in known:
        return known[value]
    if value.const is None:
        raise Refusal(f"{value} is not known")
    return value.const.array


def _arrays(values: Sequence[Value | None], known: Mapping[Value, Array]) -> list[Array | None]:
    return [None if value is None else _data(value, known) for value in values]


class _Interpreter:
    """Runs bodies with our kernels, on one budget."""

    def __init__(self) -> None:
        self._nodes_left, self._elements_left = MAX_BODY_NODES, MAX_ELEMENTS
        self._checked: set[Node] = set()

    def run_node(self, node: Node, known: Mapping[Value, Array]) -> list[Array]:
        if node not in self._checked:
            require(_is_foldable(node), "a node in the body cannot be folded")
            self._checked.add(node)
        operands = _arrays(node.operands, known)
        if node.bodies:
            captures = {value: _data(value, known) for value in node.captures()}
            results = fold_bodies(node, operands, functools.partial(self._run_body, captures=captures))
        else:
            results = run_kernel(node, operands) or []
        require(len(results) == len(node.outputs), "there is no kernel")
        _check_runtime_is_as_exact(node, operands, results)
        touched = sum(array.size for array in (*operands, *results) if array is not None)
        if node.facts.layer == "product":
            longest = max(max(array.shape, default=1) for array in operands if array is not None)
            touched += results[0].size * longest // _PRODUCTS_PER_ELEMENT
        self._spend(touched)
        return results

    def _spend(self, elements: int) -> None:
        self._nodes_left -= 1
        self._elements_left -= elements
        require(self._nodes_left >= 0 and self._elements_left >= 0, "the bodies are too much work")

    def _run_body(self, body: Graph, inputs: Sequence[Array], captures: Mapping[Value, Array]) -> list[Array]:
        require(len(inputs) == len(body.inputs), "the body takes another number of inputs")
        self._spend(0)
        known = {**captures, **dict(zip(body.inputs, inputs, strict=True))}
        for node in body.nodes:
            known.update(zip(node.outputs, self.run_node(node, known), strict=True))
        return [_data(value, known) for value in body.outputs]
