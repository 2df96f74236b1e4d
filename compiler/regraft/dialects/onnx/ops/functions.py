"""Calls of local functions."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from regraft.dialects.onnx.io.attributes import CallerAttribute, read_attribute
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import TensorReader
from regraft.dialects.onnx.ops.schemas import facts_for, signature
from regraft.errors import Decline
from regraft.ir.copying import inline
from regraft.ir.nodes import Node, Value
from regraft.ir.ops import OpFacts
from regraft.ir.sizes import symbol, symbols
from regraft.ir.types import UNKNOWN, TensorType, Type

# Inference does not look into a call that would expand to more nodes than this.
_MAX_TRIAL_NODES = 5000


def expand_call(call: Node) -> list[Value | None]:
    """Copy the function's nodes to just before the call, and return the values that equal its outputs."""
    model = call.graph.model
    function = model.functions[call.domain, call.op]
    for domain, version in function.opsets.items():
        if domain not in call.graph.opsets:
            model.import_domain(call.graph, domain, version)
    given = dict(call.attributes)
    if isinstance(function.source, pb.FunctionProto):
        for default in function.source.attribute_proto:
            if not default.HasField("g") and not default.graphs:
                given.setdefault(default.name, read_attribute(default, TensorReader(model.path).read, NotImplemented))
    return inline(function, call.inputs, call, functools.partial(_respell, call, given))


def _respell(call: Node, given: Mapping[str, Any], node: Node) -> tuple[OpFacts, Mapping[str, Any], Any]:
    opsets = call.graph.opsets
    found = signature(node.op, node.domain, opsets.get(node.domain, 0)) if node.facts.known else None
    if found is not None and found.schema.since_version != node.version:
        raise Decline(f"the function uses version {node.version} of {node.op}, which its caller's opset does not have")
    if not any(isinstance(value, CallerAttribute) for value in node.attributes.values()):
        return node.facts, node.attributes, node.source
    attributes = {key: given.get(v.name) if isinstance(v, CallerAttribute) else v for key, v in node.attributes.items()}
    attributes = {key: value for key, value in attributes.items() if value is not None}
    if (node.domain, node.op) in call.graph.model.functions:
        return node.facts, attributes, None
    return facts_for(node.op, node.domain, opsets, node.inputs, attributes), attributes, None


def _expands_past(call: Node, limit: int) -> bool:
    functions, nodes = call.graph.model.functions, [call]
    for node in nodes:
        for graph in (*node.bodies, *filter(None, [functions.get((node.domain, node.op))])):
            nodes += graph._nodes
        if len(nodes) > limit:
            return True
    return False


def call_types(call: Node) -> Sequence[Type]:
    """The types of a call's outputs, found by expanding it on trial."""
    if call.bodies or _expands_past(call, _MAX_TRIAL_NODES):
        return ()
    start = next(symbols(symbol())).serial
    try:
        with call.graph.model.trial():
            types = [value.type if value else UNKNOWN for value in expand_call(call)]
    except Decline:
        return ()
    return [_without_symbols_after(start, type) for type in types]


def _without_symbols_after(serial: int, type: Type) -> Type:
    """The type without the symbols that a trial made. They are new each time, so the type would never settle."""
    if not isinstance(type, TensorType) or type.shape is None:
        return type
    dims = (None if any(atom.serial > serial for atom in symbols(dim)) else dim for dim in type.shape)
    return TensorType(type.dtype, tuple(dims))
