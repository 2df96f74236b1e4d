"""Computes a node whose inputs are all known, within bounded work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from regraft.dialects.onnx.kernels import MAX_ELEMENTS, Refusal, run_kernel
from regraft.dialects.onnx.kernels.base import afford, axis_of, require
from regraft.dialects.onnx.ops.schemas import is_well_formed, op_problem
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, ContainerType

# A Loop or Scan is folded if it ends within this many trips,
MAX_TRIPS = 1024
# and if its bodies, nested ones included, run at most this many nodes, which touch at most MAX_ELEMENTS in all.
MAX_BODY_NODES = 20_000
# Inside a body, a matrix product counts this many multiplications as one element.
_PRODUCTS_PER_ELEMENT = 128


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
    except Refusal:
        return None
    return results


def _is_foldable(node: Node) -> bool:
    if node.domain or not node.facts.known or not node.facts.matchable or node.fault:
        return False
    if not is_well_formed(node) or op_problem(node):
        return False
    return not any(value and isinstance(value.type, ContainerType) for value in (*node.inputs, *node.outputs))


def _data(value: Value, known: Mapping[Value, Array]) -> Array:
    if value in known:
        return known[value]
    if value.const is None:
        raise Refusal(f"{value} is not known")
    return value.const.array


def _arrays(values: Sequence[Value | None], known: Mapping[Value, Array]) -> list[Array | None]:
    return [None if value is None else _data(value, known) for value in values]


def _scalar(array: Array) -> int:
    require(array.size == 1, "one element is needed")
    return int(array.item())


def _stacked(rows: Sequence[Array], axis: int = 0) -> Array:
    require(rows, "without a trip, runtimes guess the shape of what is collected")
    require(all(row.shape == rows[0].shape for row in rows), "the collected values differ in shape")
    afford((len(rows), *rows[0].shape))
    return np.stack(rows, axis_of(axis, rows[0].ndim + 1))


class _Interpreter:
    """Runs If, Loop and Scan with our kernels, on one budget."""

    def __init__(self) -> None:
        self._nodes_left, self._elements_left = MAX_BODY_NODES, MAX_ELEMENTS
        self._checked: set[Node] = set()

    def run_node(self, node: Node, known: Mapping[Value, Array]) -> list[Array]:
        if node not in self._checked:
            require(_is_foldable(node), "a node in the body cannot be folded")
            self._checked.add(node)
        operands = _arrays(node.operands, known)
        if node.bodies:
            results = self._run_holder(node, operands, {value: _data(value, known) for value in node.captures()})
        else:
            results = run_kernel(node, operands) or []
        require(len(results) == len(node.outputs), "there is no kernel")
        touched = sum(array.size for array in (*operands, *results) if array is not None)
        if node.op in ("MatMul", "Gemm", "Einsum"):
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

    def _run_holder(self, node: Node, operands: list[Array | None], captures: Mapping[Value, Array]) -> list[Array]:
        given = [array for array in operands[2 * (node.op == "Loop") :] if array is not None]
        if node.op == "If" and len(node.bodies) == 2:
            return self._run_body(node.attribute("then_branch" if _scalar(given[0]) else "else_branch"), [], captures)
        if node.op == "Loop":
            limit, condition = (*operands, None, None)[:2]
            return self._loop(node.bodies[0], limit, condition, given, captures)
        require(node.op == "Scan" and node.version >= 9, "there is no kernel")
        return self._scan(node, given, captures)

    def _loop(
        self,
        body: Graph,
        limit: Array | None,
        condition: Array | None,
        carried: list[Array],
        captures: Mapping[Value, Array],
    ) -> list[Array]:
        count = len(carried)
        require(len(body.inputs) == count + 2 and len(body.outputs) > count, "the body does not fit the loop")
        trips = MAX_TRIPS + 1 if limit is None else _scalar(limit)
        going = condition is None or _scalar(condition)
        endless = body.outputs[0] is body.inputs[1] or body.outputs[0].sizes == (1,)
        require(not (going and endless and trips > MAX_TRIPS), "there are too many trips")
        # ONNX Runtime gives the counter and the condition the rank that the body declares.
        counter_shape, flag_shape = (_declared_scalar_shape(value) for value in body.inputs[:2])
        flag = np.full(flag_shape, True)
        rows: list[list[Array]] = []
        while going and len(rows) < trips:
            require(len(rows) < MAX_TRIPS, "there are too many trips")
            flag, *rest = self._run_body(body, [np.full(counter_shape, len(rows), np.int64), flag, *carried], captures)
            going, carried = _scalar(flag), rest[:count]
            require(going or condition is not None, "runtimes disagree on whether a counted loop may stop early")
            rows.append(rest[count:])
        return [*carried, *(_stacked([row[i] for row in rows]) for i in range(len(body.outputs) - 1 - count))]

    def _scan(self, node: Node, given: list[Array], captures: Mapping[Value, Array]) -> list[Array]:
        scanned = node.attribute("num_scan_inputs")
        require(0 < scanned <= len(given), "there is nothing to scan")
        count = len(given) - scanned
        states, collected = given[:count], len(node.bodies[0].outputs) - count
        sequences = [
            np.moveaxis(array, axis_of(axis, array.ndim), 0)[::step]
            for array, (axis, step) in zip(given[count:], _walks(node, "input", scanned), strict=True)
        ]
        trips = len(sequences[0])
        require(trips <= MAX_TRIPS and all(len(array) == trips for array in sequences), "the trips do not fit")
        rows = []
        for trip in range(trips):
            results = self._run_body(node.bodies[0], [*states, *(array[trip, ...] for array in sequences)], captures)
            require([a.shape for a in results[:count]] == [a.shape for a in states], "a state changes its shape")
            states = results[:count]
            rows.append(results[count:])
        walks = enumerate(_walks(node, "output", collected))
        return [*states, *(_stacked([row[i] for row in rows[::step]], axis) for i, (axis, step) in walks)]


def _walks(node: Node, side: str, count: int) -> list[tuple[int, int]]:
    """The axis and the step of each scanned input or output."""
    axes, backward = (node.attribute(f"scan_{side}_{name}", (0,) * count) for name in ("axes", "directions"))
    require(len(axes) == len(backward) == count, "the attributes do not fit the scanned values")
    return [(axis, -1 if back else 1) for axis, back in zip(axes, backward, strict=True)]


def _declared_scalar_shape(value: Value) -> tuple[int, ...]:
    return (1,) if value.source is not None and value.source.type.tensor_type.shape.dim else ()
