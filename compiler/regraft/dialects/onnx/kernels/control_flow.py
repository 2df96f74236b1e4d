"""If, Loop and Scan, given a way to run their bodies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from regraft.dialects.onnx.kernels.base import Refusal, afford, axis_of, require
from regraft.dialects.onnx.ops.bodies import declared_scalar_shape
from regraft.errors import RegraftError
from regraft.ir.dialect import RunBody
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, DType

# A Loop or Scan is folded if it ends within this many trips.
MAX_TRIPS = 1024


def run_bodies(node: Node, operands: Sequence[Any], run_body: RunBody) -> list[Any]:
    """The outputs as ONNX Runtime gives them."""
    try:
        return _Interpreter(node, run_body, is_folding=False).run(operands)
    except Refusal as refusal:
        raise RegraftError(f"{node} cannot be run: {refusal}") from None


def fold_bodies(node: Node, operands: Sequence[Array | None], run_body: RunBody) -> list[Array]:
    """The outputs that every runtime gives. Raises Refusal where they may differ, or past MAX_TRIPS."""
    return _Interpreter(node, run_body, is_folding=True).run(operands)


class _Interpreter:
    def __init__(self, node: Node, run_body: RunBody, is_folding: bool) -> None:
        self._node, self._run_body, self._is_folding = node, run_body, is_folding

    def run(self, operands: Sequence[Any]) -> list[Any]:
        node = self._node
        require(not node.domain, "it is not a standard op")
        if node.op == "If" and len(node.bodies) == 2:
            return self._run_body(node.attribute("then_branch" if _scalar(operands[0]) else "else_branch"), [])
        if node.op == "Loop":
            limit, condition = (*operands, None, None)[:2]
            return self._loop(limit, condition, list(operands[2:]))
        require(node.op == "Scan" and node.version >= 9, "only If, Loop, and Scan from opset 9 can be taken apart")
        return self._scan(list(operands))

    def _require_to_fold(self, condition: object, reason: str) -> None:
        require(condition or not self._is_folding, reason)

    def _loop(self, limit: Array | None, condition: Array | None, carried: list[Any]) -> list[Any]:
        body, count = self._node.bodies[0], len(carried)
        require(len(body.inputs) == count + 2 and len(body.outputs) > count, "the body does not fit the loop")
        trips = float("inf") if limit is None else _scalar(limit)
        going = condition is None or _scalar(condition)
        never_stops_early = body.outputs[0] is body.inputs[1] or body.outputs[0].sizes == (1,)
        self._require_to_fold(not (going and never_stops_early and trips > MAX_TRIPS), "there are too many trips")
        counter_shape, flag_shape = (declared_scalar_shape(value) for value in body.inputs[:2])
        flag = np.full(flag_shape, True)
        rows: list[list[Array]] = []
        while going and len(rows) < trips:
            self._require_to_fold(len(rows) < MAX_TRIPS, "there are too many trips")
            flag, *rest = self._run_body(body, [np.full(counter_shape, len(rows), np.int64), flag, *carried])
            going, carried = _scalar(flag), rest[:count]
            self._require_to_fold(going or condition is not None, "runtimes disagree on whether it may stop early")
            rows.append(rest[count:])
        collected = enumerate(body.outputs[1 + count :])
        return [*carried, *(self._stacked([row[index] for row in rows], value, 0) for index, value in collected)]

    def _scan(self, given: list[Array]) -> list[Array]:
        node, body = self._node, self._node.bodies[0]
        scanned = node.attribute("num_scan_inputs")
        require(0 < scanned <= len(given), "there is nothing to scan")
        count = len(given) - scanned
        states = given[:count]
        sequences = [
            np.moveaxis(array, axis_of(axis, array.ndim), 0)[::step]
            for array, (axis, step) in zip(given[count:], _walks(node, "input", scanned), strict=True)
        ]
        trips = len(sequences[0])
        require(all(len(array) == trips for array in sequences), "the scanned inputs differ in length")
        self._require_to_fold(trips <= MAX_TRIPS, "there are too many trips")
        rows = []
        for trip in range(trips):
            results = self._run_body(body, [*states, *(array[trip, ...] for array in sequences)])
            require([a.shape for a in results[:count]] == [a.shape for a in states], "a state changes its shape")
            states = results[:count]
            rows.append(results[count:])
        collected = body.outputs[count:]
        for index, (axis, step) in enumerate(_walks(node, "output", len(collected))):
            states.append(self._stacked([row[index] for row in rows[::step]], collected[index], axis))
        return states

    def _stacked(self, rows: Sequence[Array], source: Value, axis: int) -> Array:
        self._require_to_fold(rows, "without a trip, runtimes guess the shape of what is collected")
        if not rows:
            shape = [dim if isinstance(dim, int) else 0 for dim in source.shape or ()]
            return np.moveaxis(np.empty([0, *shape], (source.dtype or DType.F32).numpy), 0, axis)
        require(all(row.shape == rows[0].shape for row in rows), "the collected values differ in shape")
        if self._is_folding:
            afford((len(rows), *rows[0].shape))
        return np.stack(rows, axis_of(axis, rows[0].ndim + 1))


def _scalar(array: Array) -> int:
    require(array.size == 1, "one element is needed")
    return int(array.item())


def _walks(node: Node, side: str, count: int) -> list[tuple[int, int]]:
    """The axis and the step of each scanned input or output."""
    axes, backward = (node.attribute(f"scan_{side}_{name}", (0,) * count) for name in ("axes", "directions"))
    require(len(axes) == len(backward) == count, "the attributes do not fit the scanned values")
    return [(axis, -1 if back else 1) for axis, back in zip(axes, backward, strict=True)]
