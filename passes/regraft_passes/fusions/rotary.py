"""Turning pairs of features by an angle for each position becomes RotaryEmbedding.

Feature i of n pairs with feature i + n/2 or, if they are interleaved, with its neighbour.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import (
    Array,
    Crop,
    Decline,
    Expression,
    Node,
    Path,
    Permute,
    Regroup,
    Replacement,
    Value,
    Var,
    rule,
    shapes,
    through,
)
from regraft.dialects.onnx import op
from regraft_passes.fusions import examples
from regraft_passes.prelude.axes import is_along, shape_of, size_of
from regraft_passes.prelude.onnxruntime import FOR_ONNXRUNTIME, ROTARY_TYPES
from regraft_passes.prelude.producers import made_by, operand

_Shape = tuple[shapes.Dim, ...]
_SWAP = (0, 2, 1, 3)
_DEEPEST = 16
x, a, b = (Var(name, dtype=ROTARY_TYPES, rank={3, 4}) for name in "xab")
cos, sin = Var("cos"), Var("sin")


def _joined(first: Any, second: Any) -> Expression:
    """The pattern of two halves side by side. The Concat gets the label `concat`."""
    return op.Concat(first, second).named("concat")


def _stacked(first: Any, second: Any) -> Expression:
    """The pattern of two halves that are interleaved along a new axis. The Concat gets the label `concat`."""
    return _joined(op.Unsqueeze(first, ...), op.Unsqueeze(second, ...))


@rule(
    x * cos + (_joined(-b, a) | op.Reshape(_stacked(-b, a), ...).named("flatten")) * sin,
    numerics="rounding",
    examples=examples.ROTATED,
)
def rotated(x: Value, a: Value, b: Value, cos: Value, sin: Value, concat: Node, flatten: Node | None) -> Replacement:
    """x * cos + (-b, a) * sin is RotaryEmbedding, if x is (a, b) and the two features of a pair get the same angle."""
    shape, interleaved = shape_of(x), flatten is not None
    _check_joins(concat, a, interleaved)
    root, features = _span(x)
    halves = [(root, half) for half in _paired(features, interleaved)]
    if [_span(a), _span(b)] != halves or len(features) % 2 or (flatten and flatten.output.shape != shape):
        raise Decline(f"{a} and {b} are not provably the two halves of {x}")
    tables = []
    for table in (cos, sin):
        if shape_of(table)[-1:] != shape[-1:] or not _repeats(table, interleaved):
            raise Decline(f"{table} does not provably hold each angle twice")
        tables.append((_half(table, interleaved), (*shape_of(table)[:-1], len(features) // 2)))
    return _rotary(x, x, shape_of(a), tables, interleaved)


_turned = a * cos - b * sin, b * cos + a * sin


@rule(_joined(*_turned) | _stacked(*_turned), numerics="rounding", examples=examples.TURNED)
def turned_pairs(a: Value, b: Value, cos: Value, sin: Value, concat: Node) -> Replacement:
    """(a * cos - b * sin, b * cos + a * sin) is RotaryEmbedding of (a, b)."""
    *leading, half = shape_of(a)
    interleaved = concat.output.rank != a.rank
    _check_joins(concat, a, interleaved)
    tables = [(table, shape_of(table)) for table in (cos, sin)]
    pairs = _pairs(a, b) if interleaved else None
    kept = [0] * len(leading)
    whole: Any
    if pairs is not None:
        whole = op.Reshape(pairs, [*kept, 2 * half])
    else:
        (whole, first), second = _part(a), _part(b)
        halves = [(whole, part) for part in _paired(_features(whole), interleaved)]
        if [(whole, first), second] != halves or len(_features(whole)) % 2:
            raise Decline(f"{a} and {b} are not provably the two halves of one value")
    result = _rotary(whole, pairs or whole, shape_of(a), tables, interleaved)
    return op.Reshape(result, [*kept, half, 2]) if interleaved else result


_inner = through(Var("part"), op.Transpose, name="before", at_most=1)
_rotation = op.RotaryEmbedding(_inner, ...).named("rotation")


@rule(
    _joined(through(_rotation, op.Transpose, name="after", at_most=1), Var("rest")),
    numerics="exact",
    examples=examples.PARTLY_ROTATED,
)
def partly_rotated(part: Value, rest: Value, before: Path, rotation: Node, after: Path, concat: Node) -> Replacement:
    """A RotaryEmbedding of the first features of x, joined with the rest of them, is one RotaryEmbedding of x."""
    (whole, turned), count = _part(part), len(_features(part))
    moves = [node.view for node in (*before, *after)]
    if moves not in ([], [Permute(_SWAP)] * 2) or not is_along(concat, -1):
        raise Decline("the parts are not joined as they were split")
    if part.rank != 4 and rotation.attribute("num_heads") != 1:
        raise Decline("the last axis holds several heads")
    if (turned, _part(rest)) != (_features(whole)[:count], (whole, _features(whole)[count:])):
        raise Decline(f"{part} and {rest} are not provably the start and the rest of one value")
    width = rotation.attribute("rotary_embedding_dim") or count
    return after.replay(rotation.with_inputs(before.replay(whole), *rotation.inputs[1:], rotary_embedding_dim=width))


def _rotary(x: Any, sized: Value, shape: _Shape, tables: list[tuple[Any, _Shape]], interleaved: bool) -> Expression:
    """The RotaryEmbedding of x.

    `shape` is the shape of one half of x, and `sized` is a value whose leading sizes are those of x. `tables` has the
    cosines and the sines, each with its shape.
    """
    rank, aligned = len(shape), [(1,) * (len(shape) - len(own)) + own for _, own in tables]
    if any(shapes.broadcast_shapes([shape, own]) != shape or own[-1] != shape[-1] for own in aligned):
        raise Decline("the angles do not provably fit the features")
    # The heads lie along an axis that the angles do not depend on.
    heads: list[int] = []
    if rank == 4:
        heads = [axis for axis in (1, 2) if all(own[axis] == 1 for own in aligned)][:1]
        if not heads:
            raise Decline("the angles differ from head to head")
    positions = 2 if heads == [1] else 1
    caches = []
    for (table, own), padded in zip(tables, aligned, strict=True):
        table = op.Unsqueeze(table, list(range(rank - len(own)))) if len(own) < rank else table
        table = op.Squeeze(table, heads) if heads else table
        if (padded[0], padded[positions]) != (shape[0], shape[positions]):  # ONNX Runtime does not broadcast them
            table = op.Expand(table, op.Concat(size_of(sized, 0), size_of(sized, positions), [1], axis=0))
        caches.append(table)
    if (opset := sized.graph.opsets[""]) < 23:
        raise Decline(f"RotaryEmbedding needs opset 23, and the model has {opset}", unless=FOR_ONNXRUNTIME)
    settings = {"interleaved": 1 if interleaved else None, "num_heads": None if heads else 1}
    if heads == [2]:
        return op.Transpose(op.RotaryEmbedding(op.Transpose(x, perm=_SWAP), *caches, **settings), perm=_SWAP)
    return op.RotaryEmbedding(x, *caches, **settings)


def _check_joins(concat: Node, a: Value, interleaved: bool) -> None:
    if not _features(a) or not is_along(concat, -1):
        raise Decline("the halves are not joined along the last axis")
    shape = (*shape_of(a), 1) if interleaved else shape_of(a)
    if any(part is None or part.shape != shape for part in concat.inputs):
        raise Decline("the halves do not provably keep their shape")


def _features(value: Value) -> range:
    """The indices along the last axis."""
    size = shape_of(value)[-1]
    if not isinstance(size, int):
        raise Decline(f"the last axis of {value} has no fixed size")
    return range(size)


def _paired(features: range, interleaved: bool) -> tuple[range, range]:
    """The indices of the first feature of each pair, and those of the second."""
    middle = len(features) // 2
    return (features[::2], features[1::2]) if interleaved else (features[:middle], features[middle:])


def _part(value: Value) -> tuple[Value, range]:
    """The value that a Slice or Split takes this one from along the last axis, and the indices that it takes.

    Any other value is the whole of itself.
    """
    node, own = made_by(value, "Slice", "Split"), _features(value)
    shape = node and operand(node).shape
    if node and shape and shape[:-1] == shape_of(value)[:-1] and isinstance(shape[-1], int):
        view = node.view
        if node.op == "Split" and is_along(node, -1):
            start = sum(len(_features(earlier)) for earlier in node.outputs[: value.index])
            return operand(node), range(start, start + len(own))
        if isinstance(view, Crop) and (cut := view.cuts.get(len(shape) - 1)):
            first, _ = shapes.slice_span(shape[-1], *cut) or (None, None)
            step = cut[2]
            reverses = any(other[2] != 1 for axis, other in view.cuts.items() if axis != len(shape) - 1)
            if isinstance(first, int) and step and step > 0 and not reverses:
                return operand(node), range(first, first + len(own) * step, step)
    return value, own


def _span(value: Value) -> tuple[Value, range]:
    """Like `_part`, but it follows a whole chain of Slices and Splits back to its start."""
    source, taken = _part(value)
    if source is value:
        return value, _features(value)
    root, outer = _span(source)
    return root, outer[taken.start : taken.stop : taken.step]


def _pairs(a: Value, b: Value) -> Value | None:
    """The value whose last axis holds a and then b."""
    found = []
    for value in (a, b):
        node = made_by(value, "Gather", "Squeeze", "Reshape")
        if node and node.op == "Gather" and is_along(node, -1) and operand(node, 1).shape == ():
            found.append((operand(node), shapes.numbers(operand(node, 1))))
        elif node and node.op != "Gather" and operand(node).shape == (*shape_of(value), 1):
            source, taken = _part(operand(node))
            found.append((source, tuple(taken)))
    pairs = found[0][0] if found else None
    if pairs is None or found != [(pairs, (0,)), (pairs, (1,))]:
        return None
    return pairs if pairs.shape == (*shape_of(a), 2) else None


def _repeats(value: Value, interleaved: bool, depth: int = 0) -> bool:
    """Whether the two features of each pair along the last axis are provably equal."""
    node, shape = value.producer, value.shape
    if shape is None:
        return False
    if shape[-1:] in ((), (1,)):
        return True  # one number is broadcast along the axis
    if value.weight is not None:
        return _holds_pairs(value.weight.array, interleaved)
    if node is None or not made_by(value, node.op) or not node.inputs or depth > _DEEPEST:
        return False
    if node.facts.elementwise:
        operands = [item for item in dict.fromkeys(node.inputs) if item is not None]
        # Several operands count as more depth, which bounds the work on a graph that branches.
        return all(_repeats(item, interleaved, depth + 2 * len(operands) - 1) for item in operands)
    source, view = operand(node), node.view
    if not source.shape:
        return node.op == "Expand" and source.shape == ()
    if node.op == "Concat" and is_along(node, -1):
        return node.inputs == [source, source] and (not interleaved or shape[-1] == 2)
    if node.op == "Gather" and is_along(node, -1):
        indices = operand(node, 1).weight
        return indices is not None and bool(indices.shape) and _holds_pairs(indices.array, interleaved)
    if isinstance(view, Regroup) and interleaved and source.shape[-1] == 2:
        return _repeats(source, interleaved, depth + 1)
    return _keeps_last_axis(node, source) and _repeats(source, interleaved, depth + 1)


def _half(table: Value, interleaved: bool) -> Expression:
    """The first number of each pair, for a table that `_repeats` them. It is taken from before the doubling."""
    node, shape = table.producer, shape_of(table)
    if shape[-1:] in ((), (1,)):
        return table
    if node is not None and table.weight is None:
        source = operand(node)
        if node.facts.elementwise:
            return node.with_inputs(*(item and _half(item, interleaved) for item in node.inputs))
        if node.op == "Concat":
            return source
        gathers_rows = node.op == "Gather" and not is_along(node, -1)
        has_no_target = gathers_rows or node.op in ("Unsqueeze", "Squeeze", "Transpose", "Slice", "GatherND")
        if has_no_target and source.shape and _keeps_last_axis(node, source):
            return node.with_inputs(_half(source, interleaved), *node.inputs[1:])
    half = _paired(_features(table), interleaved)[0]
    return op.Slice(table, [0], [half.stop], [-1], [half.step])


def _keeps_last_axis(node: Node, source: Value) -> bool:
    view, before = node.view, shape_of(source)
    if isinstance(view, Permute):
        return view.perm[-1] == len(before) - 1
    if isinstance(view, Crop):
        return len(before) - 1 not in view.cuts
    if node.op == "GatherND":
        indices_shape = operand(node, 1).shape
        depth = indices_shape[-1] if indices_shape else None
        return isinstance(depth, int) and depth + node.attribute("batch_dims", 0) < len(before)
    return before[-1] == shape_of(node.output)[-1] if isinstance(view, Regroup) else node.op in ("Gather", "Expand")


def _holds_pairs(array: Array, interleaved: bool) -> bool:
    first, second = _paired(range(array.shape[-1]), interleaved)
    return np.array_equal(array[..., first], array[..., second])


RULES = [rotated, turned_pairs, partly_rotated]
