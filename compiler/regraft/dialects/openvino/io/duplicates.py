"""When OpenVINO reads version 10, it merges equal layers, and an output may so gain the tensor names of another."""

from __future__ import annotations

from collections.abc import Hashable

from regraft.ir.marks import Mark
from regraft.ir.model import Model
from regraft.ir.nodes import MAX_SIZES, Node, Value


def keep_duplicates_apart(model: Model) -> None:
    """Leave that merge to OpenVINO, since which names the output gains depends on the order in which it goes."""
    graph = model.graph
    firsts: dict[Value, Value] = {}
    groups: dict[Hashable, list[Node]] = {}

    def identity(value: Value | None) -> Hashable:
        if value is not None and value.const is not None:
            return value.const.digest if value.const.size <= MAX_SIZES else value.const
        return value and firsts.get(value, value)

    for node in graph.nodes:
        key = (node.op, len(node.outputs), *sorted(node.source.data.items()), *map(identity, node.inputs))
        group = groups.setdefault(key, [])
        group.append(node)
        firsts.update(zip(node.outputs, group[0].outputs, strict=True))
    for group in groups.values():
        if len(group) == 1:
            continue
        for equals in zip(*(node.outputs for node in group), strict=True):
            if any(value.is_output for value in equals) and any(value.source.names for value in equals):
                model._is_marked = True
                # With their operands, so that a layer which does nothing stays too.
                for value in (*equals, *(node.inputs[0] for node in group if node.inputs and node.inputs[0])):
                    value.marks = (Mark(claim=value.serial),)
