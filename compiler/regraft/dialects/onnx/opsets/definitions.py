"""Expands the ops that ONNX defines by a function, in whichever opset that function is stated."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, MutableSequence
from typing import Any

from regraft.dialects.onnx.io.encoder import encode_node
from regraft.dialects.onnx.io.protos import pb, serialized_default
from regraft.dialects.onnx.io.reader import from_proto
from regraft.dialects.onnx.io.types import write_type
from regraft.dialects.onnx.io.versions import ir_version_for
from regraft.dialects.onnx.ops import functions
from regraft.dialects.onnx.ops.schemas import facts_for, missing_op, op_problem, signature
from regraft.dialects.onnx.opsets.raising import raise_opset
from regraft.errors import Decline, RegraftError
from regraft.ir.copying import inline
from regraft.ir.expr import generic
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.ops import OpFacts
from regraft.ir.tensors import Tensor
from regraft.ir.types import TensorType


def expand_call(call: Node) -> list[Value | None]:
    """Copy the function's nodes to just before the call, and return the values that equal its outputs.

    The function is a local one, or the one by which ONNX defines the op. Raises Decline if it cannot be stated here.
    """
    model, opset = call.graph.model, call.graph.opsets.get("", 0)
    if (call.domain, call.op) in model.functions:
        return functions.expand_call(call)
    function = _function_of(call, opset)
    inputs = [*call.inputs, *[None] * len(function.input)][: len(function.input)]
    captures = call.captures()
    try:
        definition = from_proto(model.dialect, _as_model(function, call, inputs, captures))
        _make_plain(definition)
        if definition.opsets[""] < opset:
            raise_opset(definition, opset)
    except RegraftError as error:
        raise Decline(f"its definition cannot be stated in opset {opset}: {error}") from None
    with model.transaction() as edits:
        results = inline(definition.graph, [*filter(None, inputs), *captures], call, functools.partial(_respell, call))
        for node in edits.changes().added:
            if problem := op_problem(node):
                raise Decline(f"its definition cannot be stated in opset {opset}: {problem}")
    named = iter(results)
    return [next(named) if value.name else None for value in call.outputs]


def _function_of(call: Node, opset: int) -> pb.FunctionProto:
    """The newest form that is not stated for a later opset, or else the oldest."""
    found = signature(call.op, call.domain, call.version) if call.facts.known and call.facts.matchable else None
    schema = found.schema if found else None
    versions = [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions] if schema else []
    if schema is None or not versions:
        raise Decline(f"no function defines {call.op}")
    version = max((version for version in versions if version <= opset), default=min(versions))
    if version in schema.function_opset_versions:
        content = schema.get_function_with_opset_version(version)
    else:
        if any(
            value is not None and value.dtype is None and isinstance(value.type, TensorType) for value in call.inputs
        ):
            raise Decline("its definition depends on the types of its inputs, and one of them is not known")
        types = [_type_of(value).SerializeToString() for value in call.inputs]
        try:
            content = schema.get_context_dependent_function_with_opset_version(
                version, _with_defaults(call).SerializeToString(), types
            )
        except Exception as error:  # onnx raises several unrelated classes
            raise Decline(f"ONNX has no definition for this form of {call.op}: {error}") from None
    function = pb.FunctionProto.FromString(content)
    if not function.node:
        raise Decline(f"ONNX has no definition for this form of {call.op}")
    if not function.opset_import:
        function.opset_import.add(domain="", version=version)
    return function


def _with_defaults(call: Node) -> pb.NodeProto:
    proto = encode_node(call)
    found = signature(call.op, call.domain, call.version)
    assert found is not None
    for name in call.facts.defaults:
        if name not in call.attributes:
            proto.attribute.add().ParseFromString(serialized_default(found.schema.attributes[name]))
    return proto


def _type_of(value: Value | None) -> pb.TypeProto:
    proto = pb.TypeProto()
    if value is not None:
        write_type(value.type, proto)
    return proto


def _as_model(function: pb.FunctionProto, call: Node, inputs: list[Value | None], captures: list[Value]) -> Any:
    """A model of the function for this one call, whose inputs are the call's operands and then its captures."""
    stated = next(item.version for item in function.opset_import if not item.domain)
    model = pb.ModelProto(ir_version=ir_version_for(stated), opset_import=function.opset_import)
    for domain, version in call.graph.opsets.items():
        if all(item.domain != domain for item in model.opset_import):
            model.opset_import.add(domain=domain, version=version)
    graph = model.graph
    graph.node.extend(function.node)
    given = {item.name: item for item in _with_defaults(call).attribute}
    absent = {name for name, value in zip(function.input, inputs, strict=True) if value is None}
    for node in _walk(graph.node):
        node.input[:] = ["" if name in absent else name for name in node.input]
        for item in [item for item in node.attribute if item.ref_attr_name]:
            name, source = item.name, given.get(item.ref_attr_name)
            node.attribute.remove(item)
            if source is not None:
                node.attribute.append(source)
                node.attribute[-1].name = name
    for name, value in [*zip(function.input, inputs, strict=True), *((value.name, value) for value in captures)]:
        if value is not None:
            graph.input.add(name=name, type=_type_of(value))
    for name, value in zip(function.output, call.outputs, strict=False):
        if value.name:
            graph.output.add(name=name)
    return model


def _walk(nodes: MutableSequence[pb.NodeProto] | Any) -> Iterator[pb.NodeProto]:
    for node in nodes:
        yield node
        for item in node.attribute:
            if item.HasField("g"):
                yield from _walk(item.g.node)


def _make_plain(definition: Model) -> None:
    """Earlier opsets have no CastLike, and fewer forms of Constant. The types are known for one call."""
    for node in definition.graph.walk():
        if node.op == "CastLike" and not node.domain and node.output.dtype is not None:
            node.graph.replace(node, generic.Cast(node.dependencies()[0], to=node.output.dtype, **node.attributes))
    for node in definition.graph.walk():
        # The lowering of a Pow, for one, needs to see that the exponent is a constant.
        if node.facts.converts and (results := definition.dialect.fold(node, {})):
            node.graph.replace(node, Tensor.of(results[0], node.output.dtype))
    definition.graph.prune([*definition.graph.nodes, *definition.graph.constants])
    for graph in definition.graphs():
        for value in graph.constants:
            if value.const is not None:
                graph.store(value, Tensor.of(value.const.array, value.dtype))


def _respell(call: Node, node: Node) -> tuple[OpFacts, Mapping[str, Any], Any]:
    """The facts in the caller's opset. Functions that are stated for a later one hold only plain arithmetic."""
    opsets = call.graph.opsets
    if not node.facts.known:
        return node.facts, node.attributes, node.source
    if not node.domain and signature(node.op, "", opsets[""]) is None:
        raise Decline(f"its definition needs another op: {missing_op(node.op, opsets[''])}")
    return facts_for(node.op, node.domain, opsets, node.inputs, node.attributes), node.attributes, None
