"""ONNX's ops, as stepping and statistics see them."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from regraft.dialects.onnx.io.encoder import encode_node
from regraft.dialects.onnx.io.protos import pb, serialized_default
from regraft.dialects.onnx.io.reader import from_proto
from regraft.dialects.onnx.io.types import write_type
from regraft.dialects.onnx.io.versions import ir_version_for
from regraft.dialects.onnx.ops.functions import expand_call
from regraft.dialects.onnx.ops.schemas import REDUCTIONS, REGROUPING, facts_for, signature
from regraft.errors import Decline
from regraft.ir.copying import extract
from regraft.ir.inspection import Inspection, Lookup, Quantization, WeightedSum
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, DType, TensorType, Type

# The input that holds the scale of an op's first output; the zero point follows it.
_OUTPUT_SCALES = {
    "QuantizeLinear": 1,
    "DequantizeLinear": 1,
    "QLinearConv": 6,
    "QLinearMatMul": 6,
    "QLinearAdd": 6,
    "QLinearMul": 6,
    "QLinearConcat": 0,
    "QLinearSigmoid": 3,
    "QLinearLeakyRelu": 3,
    "QLinearSoftmax": 3,
    "QLinearAveragePool": 3,
    "QLinearGlobalAveragePool": 3,
    "QGemm": 7,
}
_QUANTIZING_DOMAINS = ("", "com.microsoft")
_KEEPS_CODES = REGROUPING | {"Transpose", "MaxPool", "Slice", "Gather"}
# The inputs x, x's zero point, weights, their zero point, and bias.
_SUMS: Mapping[str, tuple[int | None, ...]] = {
    "Conv": (0, None, 1, None, 2),
    "ConvTranspose": (0, None, 1, None, 2),
    "ConvInteger": (0, 2, 1, 3, None),
    "QLinearConv": (0, 2, 3, 5, 8),
    "Gemm": (0, None, 1, None, 2),
    "MatMul": (0, None, 1, None, None),
    "MatMulInteger": (0, 2, 1, 3, None),
    "QLinearMatMul": (0, 2, 3, 5, None),
}
# ONNX gives these a function body too, but nobody thinks of them as fused.
_PLAIN = REDUCTIONS | {
    *("Relu", "LeakyRelu", "PRelu", "ThresholdedRelu", "Elu", "Selu", "Celu", "Clip", "Shrink", "HardSigmoid"),
    *("Softplus", "Softsign", "Softmax", "LogSoftmax", "CastLike", "Range", "GreaterOrEqual", "LessOrEqual"),
}
_DEFINITIONS = "regraft.definition"


class OnnxInspection(Inspection):
    def quantization(self, value: Value, lookup: Lookup) -> Quantization | None:
        if (found := _made_on_grid(value, lookup)) is not None:
            return found
        for reader, port in value.uses:
            rounds = reader.op in ("QuantizeLinear", "DequantizeLinear") and reader.domain in _QUANTIZING_DOMAINS
            if rounds and port == 0 and (found := _parameters(reader, 1, lookup(value), lookup)):
                alike = all(other.op == "QuantizeLinear" and other.inputs == reader.inputs for other, _ in value.uses)
                codes = reader.output.dtype
                return attrs.evolve(found, limits=codes.limits) if alike and codes is not None else found
        moved = value
        while moved.dtype is not None and moved.dtype.bits <= 16 and moved.dtype.is_integer:
            node = moved.producer
            if node is None or node.domain or node.op not in _KEEPS_CODES or node.inputs[0] is None:
                return None
            moved = node.inputs[0]
            if found := _made_on_grid(moved, lookup):
                return found if found.scales.ndim == 0 else None
        return None

    def weighted_sum(self, node: Node, lookup: Lookup) -> WeightedSum | None:
        if node.domain or node.op not in _SUMS:
            return None
        x, x_zero, weights, weight_zero, bias = (lookup(_input(node, port)) for port in _SUMS[node.op])
        x, weights = x.astype(np.float64), weights.astype(np.float64)
        bias = None if bias is None else bias.astype(np.float64)
        is_convolution = "Conv" in node.op
        if x_zero is not None:
            x = x - (x_zero[:, None] if x_zero.ndim == 1 and x_zero.size > 1 else x_zero)
        if weight_zero is not None:
            weights = weights - (_along(weight_zero, weights.ndim) if is_convolution else weight_zero)
        if is_convolution:
            bias = None if bias is None else _along(bias, x.ndim - 1)
            return WeightedSum(x, weights, bias, functools.partial(_convolution, node, x.ndim))
        if node.op == "Gemm":
            x = (x.T if node.attribute("transA") else x) * node.attribute("alpha", 1.0)
            weights = weights.T if node.attribute("transB") else weights
            bias = None if bias is None else bias * node.attribute("beta", 1.0)
        return WeightedSum(x, weights, bias)

    def is_fused(self, node: Node) -> bool:
        if (node.domain, node.op) in node.graph.model.functions:
            return True
        is_plain = node.domain or node.op in _PLAIN or node.facts.random
        found = signature(node.op, "", node.version) if not is_plain else None
        return found is not None and (found.schema.has_function or found.schema.has_context_dependent_function)

    def definition(self, node: Node, types: Mapping[Value, Type]) -> Model | None:
        model = node.graph.model
        if (node.domain, node.op) in model.functions:
            part = extract(model, [node], [value for value in node.outputs if value.name])
            by_name = {value.name: type for value, type in types.items()}
            part.graph.set_input_types({value: by_name[value.name] for value in part.graph.inputs})
        elif (proto := _calling_its_definition(node, types)) is not None:
            part = from_proto(model.dialect, proto)
        else:
            return None
        try:
            _open_call(part)
        except Decline:
            return None
        return part


def _input(node: Node, port: int | None) -> Value | None:
    return node.inputs[port] if port is not None and port < len(node.inputs) else None


def _along(vector: Array, rank: int) -> Array:
    """The vector, reshaped to broadcast along the first of `rank` axes."""
    return vector.reshape(-1, *[1] * (rank - 1))


def _made_on_grid(value: Value, lookup: Lookup) -> Quantization | None:
    node = value.producer
    if node is None or value.index or node.domain not in _QUANTIZING_DOMAINS:
        return None
    if node.op == "DynamicQuantizeLinear":
        scale, zero = (lookup(output) for output in node.outputs[1:])
        return None if scale is None or zero is None else Quantization(scale, zero)
    return _parameters(node, _OUTPUT_SCALES[node.op], lookup(value), lookup) if node.op in _OUTPUT_SCALES else None


def _parameters(node: Node, port: int, data: Array | None, lookup: Lookup) -> Quantization | None:
    scales, zeros = lookup(_input(node, port)), lookup(_input(node, port + 1))
    if scales is None or (zeros is None and _input(node, port + 1) is not None):
        return None
    zeros = np.zeros(scales.shape, np.int64) if zeros is None else zeros
    if scales.size == 1:
        return Quantization(scales.reshape(()), zeros.reshape(()))
    if data is None:
        return None
    axis = node.attribute("axis", 1) % data.ndim
    if block := node.attribute("block_size"):
        places = np.arange(data.shape[axis]) // block
        return Quantization(scales.take(places, axis), zeros.take(places, axis))
    return Quantization(scales, zeros, axis)


def _convolution(node: Node, rank: int) -> Model:
    model = node.graph.model.dialect.new_model()
    graph = model.graph
    inputs = [graph.add_input(name, TensorType(DType.F32, (None,) * rank)) for name in ("x", "weights")]
    facts = facts_for("ConvTranspose" if node.op == "ConvTranspose" else "Conv", "", model.opsets, inputs, {})
    graph.set_outputs(graph.add_node(facts, inputs, node.attributes).outputs)
    return model


def _calling_its_definition(node: Node, types: Mapping[Value, Type]) -> pb.ModelProto | None:
    """A model of the node alone, in which its op is a local function with the body that ONNX gives it."""
    found = signature(node.op, "", node.version)
    assert found is not None
    schema, call = found.schema, encode_node(node)
    stated = {value: pb.TypeProto() for value in types}
    for value, type in types.items():
        write_type(type, stated[value])
    try:
        if schema.has_context_dependent_function:
            given = [stated[value].SerializeToString() if value else b"" for value in node.inputs]
            version = min(schema.context_dependent_function_opset_versions)
            data = schema.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), given)
        else:
            data = schema.get_function_with_opset_version(min(schema.function_opset_versions))
    except (ValueError, RuntimeError):
        return None
    function = pb.FunctionProto.FromString(data)
    if not function.node:
        return None
    function.domain = call.domain = _DEFINITIONS
    for name, attribute in schema.attributes.items():
        if name not in node.attributes and (default := serialized_default(attribute)):
            call.attribute.add().MergeFromString(default)
    made = {name for inner in function.node for name in inner.output}
    wanted = [(outer, inner) for outer, inner in zip(call.output, function.output, strict=False) if outer]
    if any(inner not in made for _, inner in wanted):
        return None
    call.output[:], function.output[:] = [outer for outer, _ in wanted], [inner for _, inner in wanted]
    opset = next(item.version for item in function.opset_import if not item.domain)
    proto = pb.ModelProto(ir_version=max(9, ir_version_for(opset)), opset_import=function.opset_import)
    proto.opset_import.add(domain=_DEFINITIONS, version=1)
    proto.functions.append(function)
    proto.graph.name = node.op
    proto.graph.node.append(call)
    proto.graph.input.extend(pb.ValueInfoProto(name=value.name, type=type) for value, type in stated.items())
    proto.graph.output.extend(pb.ValueInfoProto(name=name) for name in call.output)
    return proto


def _open_call(model: Model) -> None:
    """Replace the model's only node by the nodes of its function, under their names there as far as those are free."""
    graph = model.graph
    (call,) = graph.nodes
    function = model.functions[call.domain, call.op]
    with model.transaction():
        results = expand_call(call)
        pairs = zip(call.outputs, results, strict=False)
        outputs: list[Any] = [result for output, result in pairs if output.name]
        if None in outputs:
            raise Decline("the function returns an input that is left out")
        graph.set_outputs(outputs)
        graph.remove(call)
        for copy, original in zip(graph.nodes, function.nodes, strict=True):
            model.log.set(copy, "name", original.name)
            for twin, value in zip(copy.outputs, original.outputs, strict=True):
                # A random op is seeded by its output's name, and each call must draw numbers of its own.
                name = f"{call.label}:{value.name}" if copy.facts.random else value.name
                if value.name and name not in graph._values:
                    graph.rename(twin, name)


INSPECTION = OnnxInspection()
