"""Holds an `exact` rule to the same bits, and names the few reasons for which they may still differ."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, DType

Values = Mapping[str, Array]  # every tensor of a model's main graph in one run, by name


def unequal_bits(want: Any, got: Any) -> str | None:
    """How two results of one type and shape differ in their floats, the sign of a zero and the bits of a NaN aside."""
    if isinstance(want, list | tuple):
        return next(filter(None, map(unequal_bits, want, got)), None)
    if not isinstance(want, np.ndarray) or not DType.of(want.dtype).is_float:
        return None
    a, b = want.astype(np.float64), got.astype(np.float64)
    # Infinity and NaN are no matter of last bits: the comparison with a tolerance has dealt with them.
    unequal = np.isfinite(a) & np.isfinite(b) & (a != b)
    if not unequal.any():
        return None
    index = np.unravel_index(unequal.argmax(), want.shape)
    return (
        f"{unequal.sum():,} of {want.size:,} elements differ in their last bits, as {got[index]!s} does from "
        f'{want[index]!s}. A rule that rounds differently has numerics="rounding", not "exact"'
    )


def folds_an_approximation(before: Model, after: Model) -> bool:
    """Whether an op such as Exp was computed ahead of time, and so by another maths library than the runtime's."""
    return _approximations_of_constants(after) < _approximations_of_constants(before)


def picks_another_kernel(before: Model, old_values: Values, after: Model, new_values: Values) -> bool:
    """Whether an op whose rounding is up to its kernel got the same numbers in both models, and gave other ones.

    A runtime chooses a kernel, and with it the order of a sum, by the operands' layout and by which are constant.
    """
    for node in filter(_approximates, after.graph.nodes):
        peers = [old for old in before.graph.nodes if _approximates(old) and _family(old) == _family(node)]
        read = _numbers((value for peer in peers for value in peer.inputs), old_values)
        if not peers or not _numbers(node.inputs, new_values) <= read:
            continue
        results = [_numbers(peer.outputs, old_values) for peer in peers]
        merged = set[float]().union(*results)  # the node may do the work of them all
        if _numbers(node.outputs, new_values) not in (*results, merged):
            return True
    return False


def _approximates(node: Node) -> bool:
    """Whether two correct implementations of the node may differ in the last bits of a float."""
    makes_floats = any(value.dtype is not None and value.dtype.is_float for value in node.outputs)
    return makes_floats and not node.bodies and node.facts.rounds not in ("never", "correctly")


def _family(node: Node) -> str:
    """The ops of one family compute the same sums, as MatMul and Gemm do."""
    layer = node.facts.layer
    return layer if layer in ("convolution", "product") else f"{node.domain}::{node.op}"


def _numbers(values: Iterable[Value | None], run: Values) -> set[float]:
    """The magnitudes in the float values. Moving, negating or padding a tensor with zeros leaves them as they are."""
    arrays = [run[value.name] for value in values if value is not None and value.name in run]
    floats = [array.astype(np.float64) for array in arrays if DType.of(array.dtype).is_float]
    return {number for array in floats for number in np.abs(array[np.isfinite(array) & (array != 0)]).tolist()}


def _approximations_of_constants(model: Model) -> int:
    """How many nodes approximate something that the elements of no input bear on."""
    varying: set[Value] = {value for graph in model.graphs() for value in graph.inputs}
    count = 0
    for node in model.nodes():
        reads_varying = not node.facts.reads_only_shape and not varying.isdisjoint(node.dependencies())
        if reads_varying or node.facts.random:
            varying.update(node.outputs)
        elif _approximates(node):
            count += 1
    return count
