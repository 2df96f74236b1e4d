"""Picks the type rule for a node: ours, that of its bodies or function, or failing those onnx's or the file's word."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from regraft.dialects.onnx.io.declarations import declared_types
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import write_tensor
from regraft.dialects.onnx.io.types import read_type, write_type
from regraft.dialects.onnx.ops.schemas import is_well_formed, op_problem, signature
from regraft.dialects.onnx.ops.sizes import taken_branch
from regraft.dialects.onnx.shapes import layers as layer_shapes
from regraft.dialects.onnx.shapes import windows as window_shapes
from regraft.dialects.onnx.shapes.general import RULES
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node
from regraft.ir.sizes import Size
from regraft.ir.types import UNKNOWN, ContainerType, DType, TensorType, Type, common_type, without_shape

_REGISTERED = (layer_shapes, window_shapes)
# Ops whose shapes onnx and ONNX Runtime compute differently in some corner; only their rank is taken from onnx.
_DISPUTED = frozenset({"STFT", "DFT", "MaxUnpool"})


def infer(node: Node) -> Sequence[Type]:
    facts = node.facts
    if not facts.known:
        return _infer_without_schema(node)
    if not facts.matchable or not is_well_formed(node):
        return ()
    if node.bodies:
        return _infer_holder(node)
    rule = None if facts.domain else RULES.get(facts.name)
    if rule is None:
        return _ask_onnx(node)
    if facts.implied_operands and op_problem(node):
        return ()  # its attributes may not fit the type of its data
    result = rule(node, *node.operands)
    return (result,) if isinstance(result, TensorType | ContainerType) else result


def body_input_types(node: Node, body: Graph) -> Sequence[Type]:
    declared = [read_type(value.source.type) if value.source else value.type for value in body.inputs]
    types = [without_shape(type) for type in declared]
    given = [value.type if value else UNKNOWN for value in node.inputs]
    if node.domain or not node.facts.matchable or not is_well_formed(node):
        return types
    if node.op == "Loop" and len(types) == len(given) >= 2:
        # The shape of a carried value may change from one trip to the next.
        counter = TensorType(DType.I64, () if getattr(declared[0], "shape", None) == () else None)
        carried = [
            own if type == UNKNOWN else without_shape(type) for own, type in zip(types[2:], given[2:], strict=True)
        ]
        return [counter, TensorType(DType.BOOL), *carried]
    if node.op == "Scan" and node.version >= 9 and len(types) == len(given):
        count = node.attribute("num_scan_inputs", 0)
        if not 0 < count <= len(given):
            return types
        axes = [None] * (len(given) - count) + list(node.attribute("scan_input_axes") or (0,) * count)
        return [
            _scanned(type, axis) if type != UNKNOWN else own
            for own, type, axis in zip(types, given, axes, strict=False)
        ]
    return types


def _scanned(type: Type, axis: int | None) -> Type:
    if axis is None or not isinstance(type, TensorType) or not type.shape:
        return without_shape(type)
    return TensorType(type.dtype, tuple(dim for i, dim in enumerate(type.shape) if i != axis % len(type.shape)))


def _returned(body: Graph) -> list[Type]:
    """The types of a body's outputs, with the declared element type where inference found none."""
    pairs = zip(body.outputs, body.declarations, strict=True)
    return [value.type if value.type != UNKNOWN else without_shape(declared.type) for value, declared in pairs]


def _infer_holder(node: Node) -> Sequence[Type]:
    if node.op == "If" and len(node.bodies) == 2:
        taken = taken_branch(node)
        return _returned(taken) if taken else list(map(common_type, *map(_returned, node.bodies)))
    if node.op not in ("Loop", "Scan"):
        return ()
    results = _returned(node.bodies[0])[node.op == "Loop" :]
    types = [without_shape(type) for type in results]
    carried = len(node.inputs) - (2 if node.op == "Loop" else node.attribute("num_scan_inputs", 0))
    if carried < 0 or (node.op == "Scan" and node.version < 9):
        return types
    for index, type in enumerate(results[carried:], carried):
        if isinstance(type, TensorType) and type.shape is not None:
            # After no trip at all, ONNX Runtime goes by the rank that the body declares.
            declared = (
                getattr(node.bodies[0].declarations[index + 1].type, "shape", None) if node.op == "Loop" else None
            )
            if node.op == "Scan" or (declared is not None and len(declared) == len(type.shape)):
                types[index] = TensorType(type.dtype, (None,) * (len(type.shape) + 1))
    return types


def _infer_without_schema(node: Node) -> Sequence[Type]:
    from regraft.dialects.onnx.ops.functions import call_types
    from regraft.dialects.onnx.shapes import vendor

    if (node.domain, node.op) in node.graph.model.functions:
        return call_types(node)
    if node.facts.is_opaque:
        return declared_types(node) if node.facts.typed_by_file else ()
    return vendor.infer(node)


def _ask_onnx(node: Node) -> Sequence[Type]:
    import onnx.shape_inference

    from regraft.dialects.onnx.io.encoder import encode_node

    found = signature(node.op, node.domain, node.version)
    if found is None:
        return ()
    proto = encode_node(node)
    types: dict[str, pb.TypeProto] = {}
    data: dict[str, pb.TensorProto] = {}
    named: dict[str, Size] = {}
    for value in node.inputs:
        if value is None:
            continue
        if value.type == UNKNOWN or (isinstance(value.type, TensorType) and value.dtype is None):
            return ()
        write_type(value.type, types.setdefault(value.name, pb.TypeProto()))
        for dim, size in zip(types[value.name].tensor_type.shape.dim, value.shape or (), strict=False):
            if isinstance(size, Size):
                dim.dim_param = next((name for name, known in named.items() if known == size), f"size{len(named)}")
                named[dim.dim_param] = size
        if value.const is not None and value.const.size <= 256:
            write_tensor(value.const, data.setdefault(value.name, pb.TensorProto()))
    imports = [pb.OperatorSetIdProto(domain=domain, version=version) for domain, version in node.graph.opsets.items()]
    try:
        inferred = onnx.shape_inference.infer_node_outputs(found.schema, proto, types, data, None, imports)
    except Exception:  # onnx raises several unrelated classes, and is at times stricter than the runtimes
        return ()
    read = functools.partial(_read_inferred, node, named)
    return [read(inferred[value.name]) if value.name in inferred else UNKNOWN for value in node.outputs]


def _read_inferred(node: Node, named: dict[str, Size], proto: pb.TypeProto) -> Type:
    type = read_type(proto)
    if not isinstance(type, TensorType) or type.shape is None:
        return type
    if node.op in _DISPUTED:
        return TensorType(type.dtype, (None,) * len(type.shape))
    dims = zip(proto.tensor_type.shape.dim, type.shape, strict=True)
    return TensorType(type.dtype, tuple(named.get(dim.dim_param, size) for dim, size in dims))
