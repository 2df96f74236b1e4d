"""Nodes that no cut may separate, and the types of the values where one may."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import attrs

from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.order import outermost
from regraft.ir.types import ContainerType, TensorType, Type

_SLICES = ("Slice", "StridedSlice", "Split", "VariadicSplit")


@attrs.frozen
class Tie:
    nodes: tuple[Node, ...]
    reason: str


def find_ties(model: Model, untyped: Sequence[Value], deduced: Mapping[Value, Type]) -> Iterator[Tie]:
    """`untyped` are the values whose inferred type no input can have."""
    for value in untyped:
        readers = [outermost(reader) for reader in value.consumers]
        if value not in deduced and value.producer is not None and readers:
            yield Tie((value.producer, *readers), f"{value} cannot cross, as its type is not known")
    if model.dialect.name == "openvino":
        by_variable: dict[str, list[Node]] = {}
        for node in model.graph.walk():
            if node.op in ("ReadValue", "Assign"):
                tied = [node, *_sources_of_state(node)] if node.op == "Assign" else [node]
                by_variable.setdefault(node.attribute("variable_id"), []).extend(map(outermost, tied))
        for variable, nodes in by_variable.items():
            yield Tie(tuple(nodes), f"the state '{variable}' must be read and written in one piece")


def _sources_of_state(assign: Node) -> list[Node]:
    """OpenVINO corrupts a state that is given an input as it is, or appended to a slice; a cut must not make one."""
    sources = _producers(assign)
    parts = [part for source in sources if source.op == "Concat" for part in _producers(source)]
    return sources + parts if any(part.op in _SLICES for part in parts) else sources


def _producers(node: Node) -> list[Node]:
    return [value.producer for value in node.dependencies() if value.producer is not None]


def can_cross(type: Type) -> bool:
    """Whether an input can be declared with this type. Its rank need not be known."""
    if isinstance(type, ContainerType):
        return type.element is not None and can_cross(type.element)
    return type.dtype is not None


def deduce_types(model: Model, untyped: Sequence[Value]) -> dict[Value, Type]:
    """Element types that inference misses after an unknown op: what a MatMul with a float weight reads is float."""
    if not untyped or model.dialect.name != "onnx":
        return {}
    graph = model.graph
    declared = zip(graph.outputs, graph.declarations, strict=True)
    known = {
        value: dtype for value, stated in declared if (dtype := value.dtype or getattr(stated.type, "dtype", None))
    }
    neighbours = dict.fromkeys(node for value in untyped for node in (value.producer, *value.consumers) if node)
    groups_of: dict[Value, list[list[Value]]] = {}
    for group in (group for node in neighbours for group in _of_one_type(node)):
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


def _of_one_type(node: Node) -> list[list[Value]]:
    """The inputs and outputs that the op's schema gives one type variable."""
    from regraft.dialects.onnx.ops.schemas import signature

    found = signature(node.op, node.domain, node.version) if node.facts.known and not node.bodies else None
    if found is None:
        return []
    groups: dict[str, list[Value]] = {}
    for index, value in enumerate(node.inputs):
        if value is not None and (variable := found.input_type(index)):
            groups.setdefault(variable, []).append(value)
    outputs = found.schema.outputs
    for index, value in enumerate(node.outputs if outputs else ()):
        formal = outputs[min(index, len(outputs) - 1)]
        if formal.is_homogeneous:
            groups.setdefault(formal.type_str, []).append(value)
    return list(groups.values())
