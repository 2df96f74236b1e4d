"""One node on operands whose axes are in another order. The op's traits say what has to change with them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from regraft import Array, Crop, Decline, Expression, Node, Value, generic, shapes
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.producers import operand

# A value in this order is its Transpose with this permutation.
Order: TypeAlias = tuple[int, ...]

_SMALL_BYTES = 1024
_LONGEST_EXPANSION = 4  # of a compact weight, in nodes


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def is_plain(order: Sequence[int]) -> bool:
    return list(order) == sorted(order)


def shape_in(value: Value, order: Order) -> tuple[shapes.Dim, ...]:
    """The shape of the value in that order, once it is broadcast to as many axes."""
    shape = (1,) * (len(order) - len(shape_of(value))) + shape_of(value)
    return tuple(shape[axis] for axis in order)


def has_one_number(value: Value) -> bool:
    return value.shape is not None and all(dim == 1 for dim in value.shape)


def is_data(node: Node, port: int) -> bool:
    """Whether that input has the axes that the node works on, and does not just steer it."""
    return node.facts.elementwise or (node.facts.axes is not None and port in node.facts.axes.data)


def data_of(node: Node) -> list[Value]:
    return [value for port, value in enumerate(node.inputs) if value is not None and is_data(node, port)]


def named_axes(node: Node) -> list[int] | None:
    """The axes that the node is told to work on, counted from the start. None if it is told of none."""
    place = node.facts.axes.named_by if node.facts.axes else None
    given = None if place is None else _setting(node, place)
    if given is None:
        return None
    numbers = shapes.numbers(given) if isinstance(given, Value) else np.ravel(given).tolist()
    rank = len(shape_of(operand(node)))
    if numbers is None or any(not -rank <= axis < rank for axis in numbers):
        raise Decline(f"the axes of {node} are not known")
    return [axis % rank for axis in numbers] or None


def check_reorderable(node: Node, order: Order) -> None:
    """Decline unless the node can take its data in that order."""
    facts = node.facts
    if not (facts.elementwise or facts.axes) or not facts.matchable or node.fault:
        raise Decline(f"{node} may depend on the order of the axes")
    if any(value.shape is None for value in (*data_of(node), *node.outputs)):
        raise Decline(f"a rank at {node} is not known")
    if (node.output if facts.elementwise else operand(node)).rank != len(order):
        raise Decline(f"{node} has another rank")
    if not facts.elementwise:
        result_order(node, order)
        reordered(node, order, dict.fromkeys(data_of(node)))


def result_order(node: Node, order: Order) -> Order:
    """The order in which the node gives its results, if it gets its data in `order`."""
    added = len(shape_of(node.output)) - len(order)
    if not added:
        return order
    named = named_axes(node)
    if node.facts.role == "Gather" and named:
        (axis,) = named  # the axes of the indices take its place
        places = {old: [old if old < axis else old + added] for old in order}
        places[axis] = list(range(axis, axis + added + 1))
        return tuple(new for old in order for new in places[old])
    kept = [axis for axis in range(len(order)) if named and axis not in named]
    if len(kept) != node.output.rank:
        raise Decline(f"it is not known which axes {node} keeps")
    return tuple(kept.index(axis) for axis in order if axis in kept)


def reordered(node: Node, order: Order, data: Mapping[Value, Any]) -> Any:
    """An expression for the node on its data in that order. `data` has the expressions for those."""
    operands = node.operands
    settings: dict[int | str, Any] = {
        port: data[value] if value is not None and is_data(node, port) else value for port, value in enumerate(operands)
    }
    axes = node.facts.axes
    if axes is not None and axes.named_by is not None and (named := named_axes(node)):
        settings[axes.named_by] = _like(_setting(node, axes.named_by), [order.index(axis) for axis in named])
    elif axes is not None:
        if cuts := _leading_cuts(node):
            starts, ends, steps = map(list, zip(*cuts.values(), strict=True))
            return generic.Slice(settings[0], starts, ends, [order.index(axis) for axis in cuts], steps)
        for place in axes.listed_in:
            if (entries := _setting(node, place)) is not None:
                settings[place] = _relisted(entries, order)
    attributes = {place: item for place, item in settings.items() if isinstance(place, str)}
    return node.with_inputs(*(settings[port] for port in range(len(operands))), **attributes)


def _leading_cuts(node: Node) -> Mapping[int, tuple[Any, ...]] | None:
    """The fixed cuts of a slice that names no axes, and has entries for the first few only."""
    view, starts = node.view, _setting(node, 1)
    if not isinstance(view, Crop) or starts is None or starts.shape == (operand(node).rank,):
        return None
    return view.cuts if all(isinstance(item, int) for cut in view.cuts.values() for item in cut) else None


def reordered_constant(value: Value, order: Order, depth: int = _LONGEST_EXPANSION) -> Expression | Array | None:
    """A constant in that order, or the nodes that expand a compact one. None if the value is neither."""
    if value.const is not None:
        array = value.const.array
        return array.reshape((1,) * (len(order) - array.ndim) + array.shape).transpose(order)
    node = value.producer
    if node is None or not depth or value.rank is None or not _is_expansion(node):
        return None
    data = {}
    for source in (source for source in data_of(node) if not has_one_number(source)):
        may_copy = source.shape is not None and (len(source.uses) == 1 or is_cheap_to_copy(source))
        if not may_copy or (constant := reordered_constant(source, order, depth - 1)) is None:
            return None
        data[source] = constant
    if node.facts.elementwise or node.attribute("axis") is None or has_one_number(operand(node, 1)):
        return node.with_inputs(*(data.get(source, source) if source else None for source in node.inputs))
    axis = node.attribute("axis") % value.rank + len(order) - value.rank
    return node.with_inputs(data[operand(node)], *node.inputs[1:], axis=order.index(axis))


def _is_expansion(node: Node) -> bool:
    """Whether the node could be a step from a stored weight to its numbers."""
    facts = node.facts
    is_quantizer = facts.axes is not None and (facts.quantizes or facts.dequantizes)
    return (facts.elementwise or is_quantizer) and facts.matchable and not node.fault


def is_cheap_to_copy(value: Value) -> bool:
    count = shapes.product(shape_of(value))
    return isinstance(count, int) and value.dtype is not None and count * value.dtype.bits <= 8 * _SMALL_BYTES


def _setting(node: Node, place: int | str) -> Any:
    if isinstance(place, str):
        return node.attribute(place)
    return node.operands[place] if place < len(node.operands) else None


def _like(old: Any, numbers: list[int]) -> Any:
    """The numbers in the form of the operand or attribute that they replace."""
    if isinstance(old, Value) and old.dtype is not None:
        return np.array(numbers if old.rank else numbers[0], old.dtype.numpy)
    return numbers[0] if isinstance(old, int) else numbers


def _relisted(entries: Any, order: Order) -> Any:
    """An entry for each axis, or one for each start and then one for each end, in that order."""
    rank = len(order)
    shape = entries.shape if isinstance(entries, Value) else (len(entries),)
    if shape == (0,):
        return entries
    if shape not in ((rank,), (2 * rank,)):
        raise Decline(f"{entries} does not have an entry for each axis")
    places = [*order, *(rank + axis for axis in order)][: shape[0]]
    if not isinstance(entries, Value):
        return [entries[place] for place in places]
    return generic.Gather(entries, places, axis=0) if entries.const is None else entries.const.array[places]
