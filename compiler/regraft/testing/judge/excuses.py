"""What a difference between two results may be put down to, other than a wrong rewrite."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from regraft.execute.feeds.files import Feed
from regraft.execute.verification.jitter import OpenModel
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, DType


def all_values(model: Model, feed: Feed, open_model: OpenModel) -> dict[str, Array]:
    """Every tensor of the main graph, by name."""
    model = model.copy()
    graph = model.graph
    made = [value for node in graph.nodes for value in node.outputs if value.name and value.dtype is not None]
    graph.set_outputs(list(dict.fromkeys([*graph.outputs, *made])))
    stored = {v.name: tensor.array for v in (*graph.constants, *graph.inputs) if (tensor := v.const or v.default)}
    values = {**stored, **feed, **open_model(model).run(feed)}
    return {name: item for name, item in values.items() if isinstance(item, np.ndarray)}


def _computed_nodes(model: Model, values: Mapping[str, Array]) -> Iterator[tuple[Node, list[Array], Array]]:
    """Each node with its operands and its first result."""
    for node in model.graph.nodes:
        operands = [values[value.name] for value in node.inputs if value is not None and value.name in values]
        if operands and node.outputs and node.output.name in values:
            yield node, operands, values[node.output.name]


def has_misfits(model: Model, values: Mapping[str, Array]) -> bool:
    """Whether operands do not fit where ONNX Runtime overlooks it: a slope too large, an empty part of a Concat."""
    for node, operands, result in _computed_nodes(model, values):
        if node.facts.broadcasts_one_way and result.shape != operands[0].shape:
            return True
        if (
            node.facts.role == "Concat"
            and len({tuple(np.delete(a.shape, node.attribute("axis"))) for a in operands}) > 1
        ):
            return True
    return any(_joins_misfits(node, values) for node in model.graph.nodes if node.op == "ConcatFromSequence")


def _joins_misfits(join: Node, values: Mapping[str, Array]) -> bool:
    """Whether a sequence holds an empty tensor beside one of other sizes. The runtime then leaves rows unwritten."""
    parts, pending = [], list(join.inputs)
    while pending:
        value = pending.pop()
        if value is not None and value.name in values:
            parts.append(values[value.name])
        elif value is not None and (maker := value.producer) is not None:
            pending += (source for port, source in enumerate(maker.inputs) if port in maker.facts.moves)
    joined = None if join.attribute("new_axis") else join.attribute("axis")
    others = {tuple(n for axis, n in enumerate(a.shape) if joined not in (axis, axis - a.ndim)) for a in parts}
    return len(others) > 1 and any(part.size == 0 for part in parts)


def may_lose_nan(model: Model, values: Mapping[str, Array], only_by_comparing: bool = False) -> bool:
    """Whether a NaN reaches an op whose kernels differ in what they make of it."""
    for node in (node for node in model.graph.nodes if node.facts.rounds == "never" or not only_by_comparing):
        for port, value in enumerate(node.inputs):
            operand = values.get(value.name) if value is not None and port in node.facts.loses_nan else None
            if operand is not None and _is_float(operand):
                risky = ~np.isfinite(operand) if node.facts.needs_finite else np.isnan(operand)
                if risky.any():
                    return True
    return False


def has_undefined_integers(model: Model, values: Mapping[str, Array]) -> bool:
    """Whether a float is cast to an integer that cannot hold it, or an op overflows that need not wrap around."""
    for node, operands, result in _computed_nodes(model, values):
        made = DType.of(result.dtype)
        if not made.is_integer or node.facts.reads_only_shape:
            continue
        low, high = made.limits
        first = operands[0].astype(np.float64) if _is_float(operands[0]) else None
        if first is not None and node.facts.converts:
            if not ((first > low - 1) & (first < high + 1.0)).all():
                return True
        elif first is not None:
            scales = operands[1:2] if node.facts.quantizes else []  # dividing by them may give NaN too
            if not np.isfinite(first).all() or not all((np.isfinite(s) & (s != 0)).all() for s in scales):
                return True
        elif node.facts.exact_integers is not None:
            limit = min(high, node.facts.exact_integers)
            if any((np.abs(item.astype(np.float64)) >= limit).any() for item in (*operands, result)):
                return True
    return False


def exponential_leaves_range(model: Model, values: Mapping[str, Array]) -> bool:
    """Whether an exponential of a finite number has become infinite, or too small to be held in full."""
    for node, operands, result in _computed_nodes(model, values):
        if node.facts.exponential and _is_float(result):
            lost = np.isinf(result) | (result < np.finfo(result.dtype).tiny)
            if (lost & np.isfinite(operands[0])).any():
                return True
    return False


def computed_halves(model: Model) -> list[Value]:
    """The float16 results that a runtime may keep in float32 from one node to the next, and so round or not."""
    nodes = (node for node in model.nodes() if node.facts.role != "Cast" and not node.view)
    return [value for node in nodes for value in (*node.inputs, *node.outputs) if value and value.dtype is DType.F16]


def halves_overflow(model: Model, values: Mapping[str, Array]) -> bool:
    """Whether a float16 result has left its range, or is about to. A runtime that computes in float32 hides that."""
    for node, operands, result in _computed_nodes(model, values):
        # A Cast is carried out, unless the runtime merges it with the widening that it puts before the next op.
        is_sure = node.facts.role == "Cast" and all(n.facts.role == "Cast" or n.view for n in node.output.consumers)
        if result.dtype == np.float16 and not is_sure and node.facts.rounds != "never":
            from_finite = not any(_is_float(item) and np.isinf(item).any() for item in operands)
            has_pole = node.facts.has_pole and not operands[-1].all()
            large = np.abs(result) > DType.F16.limits[1] / 2
            if has_pole or not from_finite:
                large &= np.isfinite(result)  # such an infinity is one in float32 too
            if large.any():
                return True
    return False


def _is_float(array: Array) -> bool:
    return array.dtype.kind == "f"


REASONS: Mapping[Callable[[Model, Mapping[str, Array]], bool], str] = {
    has_misfits: "operands of the original do not fit, which the runtime overlooks",
    has_undefined_integers: "an integer of the original is out of range",
    may_lose_nan: "a NaN or an infinity reaches an op of the original whose kernels differ on it",
    halves_overflow: "a float16 of the original overflows",
}
