"""Nodes that no cut may separate, and the types of the values where one may."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import attrs

from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.order import top_level_node
from regraft.ir.types import ContainerType, TensorType, Type


@attrs.frozen
class Constraint:
    """Nodes that must stay in one piece."""

    nodes: tuple[Node, ...]
    reason: str


def find_constraints(model: Model, untyped: Sequence[Value], deduced: Mapping[Value, Type]) -> Iterator[Constraint]:
    """The groups of nodes that must stay in one piece. `untyped` are the values that fail `can_cross`."""
    for value in untyped:
        readers = [top_level_node(reader) for reader in value.consumers]
        if value not in deduced and value.producer is not None and readers:
            yield Constraint((value.producer, *readers), f"{value} cannot cross, as its type is not known")
    by_variable: dict[str, list[Node]] = {}
    for node in model.graph.walk():
        if node.facts.state:
            together = [node, *model.dialect.bound_to_write(node)] if node.facts.state == "writes" else [node]
            by_variable.setdefault(model.dialect.variable(node), []).extend(map(top_level_node, together))
    for variable, nodes in by_variable.items():
        yield Constraint(tuple(nodes), f"the state '{variable}' must be read and written in one piece")


def can_cross(type: Type) -> bool:
    """Whether an input can be declared with this type. Its rank need not be known."""
    if isinstance(type, ContainerType):
        return type.element is not None and can_cross(type.element)
    return type.dtype is not None


def deduce_types(model: Model, untyped: Sequence[Value]) -> dict[Value, Type]:
    """Element types that inference misses after an unknown op: what a MatMul with a float weight reads is float."""
    if not untyped:
        return {}
    graph = model.graph
    declared = zip(graph.outputs, graph.declarations, strict=True)
    known = {
        value: dtype for value, stated in declared if (dtype := value.dtype or getattr(stated.type, "dtype", None))
    }
    neighbours = dict.fromkeys(node for value in untyped for node in (value.producer, *value.consumers) if node)
    groups_of: dict[Value, list[list[Value]]] = {}
    for group in (group for node in neighbours for group in model.dialect.typed_alike(node)):
        for value in group:
            groups_of.setdefault(value, []).append(group)
            if value.dtype is not None:
                known[value] = value.dtype
    pending = list(known)
    for value in pending:
        for group in groups_of.get(value, ()):
            while group:
                if (other := group.pop()) not in known:
                    known[other] = known[value]
                    pending.append(other)
    tensors = (value for value in untyped if value in known and isinstance(value.type, TensorType))
    return {value: TensorType(known[value], value.shape) for value in tensors}
