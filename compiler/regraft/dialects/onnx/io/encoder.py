"""Turns a model into a ModelProto. What no pass touched is copied from the message that it was read from."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO

from google.protobuf.message import Message

from regraft.dialects.onnx.io.annotations import AnnotationWriter
from regraft.dialects.onnx.io.attributes import write_attribute
from regraft.dialects.onnx.io.declarations import has_retyped_inputs, restate
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.reader import domain_name, read_opsets
from regraft.dialects.onnx.io.scopes import must_be_renamed
from regraft.dialects.onnx.io.tensors import (
    EmbeddedTensor,
    ProtoTensor,
    SparseTensor,
    write_header,
    write_raw,
    write_tensor,
)
from regraft.dialects.onnx.io.types import read_type, write_type
from regraft.dialects.onnx.io.versions import lowest_ir_version
from regraft.dialects.onnx.io.wire import RAW_DATA, SMALLEST_LEFT_OUT, Token, with_data
from regraft.dialects.onnx.ops.schemas import signature
from regraft.files.weights import FileTensor
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.tensors import Tensor
from regraft.ir.types import UNKNOWN, DType, TensorType, Type

TensorWriter = Callable[[Tensor, pb.TensorProto], None]


def to_proto(model: Model) -> pb.ModelProto:
    """The model as a ModelProto, with all weights inside it."""
    return encode_model(model, write_tensor)


def write_whole(model: Model, file: BinaryIO) -> None:
    """Write the model with all weights inside it. Large ones pass through memory one at a time, or not at all."""
    streamed: list[Tensor] = []

    def write(tensor: Tensor, proto: pb.TensorProto) -> None:
        if isinstance(tensor, ProtoTensor) or tensor.dtype is DType.STRING or tensor.nbytes < SMALLEST_LEFT_OUT:
            write_tensor(tensor, proto)
            return
        write_header(tensor, proto)
        field = tensor.field if isinstance(tensor, EmbeddedTensor) else RAW_DATA
        proto.raw_data = Token(field, len(streamed), tensor.nbytes).encoded()
        streamed.append(tensor)

    for piece in with_data(encode_model(model, write).SerializeToString()):
        if isinstance(piece, Token):
            write_raw(streamed[piece.place], file)
        else:
            file.write(piece)


def encode_model(model: Model, write: TensorWriter) -> pb.ModelProto:
    """`write` fills in each tensor, inline or as a reference to a side file."""
    model.settle()
    source: pb.ModelProto = model.source
    proto = pb.ModelProto()
    _copy_except(source, proto, "graph", "functions", "opset_import", "metadata_props")
    _write_opsets(model.opsets, source.opset_import, proto.opset_import)
    opset, stored_opset = model.opsets.get("", 0), read_opsets(source.opset_import).get("", 0)
    if opset and (opset != stored_opset or model._has_chosen_opset):
        proto.ir_version = lowest_ir_version(model)
    if model.functions:
        proto.ir_version = max(proto.ir_version, 8 if not source.functions else 0)
    if proto.ir_version < 4 and model.edited and any(graph.constants for graph in model.graphs() if graph.parent):
        proto.ir_version = 4  # a body needs initializers, since the Constant of that time holds only floats
    if model.metadata == {item.key: item.value for item in source.metadata_props}:
        proto.metadata_props.extend(source.metadata_props)
    else:
        for key, text in model.metadata.items():
            proto.metadata_props.add(key=key, value=text)
    encoder = _Encoder(model, write, proto.ir_version, annotates=model._is_marked and model.edited)
    encoder.graph(model.graph, proto.graph)
    for (domain, name), function in model.functions.items():
        encoder.function(domain, name, function, proto.functions.add())
    return proto


def encode_node(node: Node) -> pb.NodeProto:
    proto = pb.NodeProto()
    _Encoder(node.graph.model, write_tensor, pb.IR_VERSION)._node(node, proto)
    return proto


def _copy_except(source: Message, target: Message, *skipped: str) -> None:
    for field, content in source.ListFields():
        if field.name in skipped:
            continue
        if isinstance(content, Message):
            getattr(target, field.name).CopyFrom(content)
        elif isinstance(content, bytes):  # text that is not UTF-8, which protobuf reads but will not assign
            # Protobuf encodes the bytes as another field, and this field's tag replaces that one's. The tag is
            # written as one byte (2 means "with a length"), which is right only for field numbers below 16. The
            # single texts of a model, a graph and a function all have such numbers.
            payload = pb.TensorProto(raw_data=content).SerializeToString()[1:]
            target.MergeFromString(bytes([field.number << 3 | 2]) + payload)
        elif isinstance(content, str | int | float):
            setattr(target, field.name, content)
        else:
            getattr(target, field.name).extend(content)


def _write_opsets(opsets: Mapping[str, int], source: Any, target: Any) -> None:
    for item in source:
        if domain_name(item.domain) in opsets:
            target.append(item)
            if read_opsets(source)[domain_name(item.domain)] != opsets[domain_name(item.domain)]:
                target[-1].version = opsets[domain_name(item.domain)]
    for domain in [domain for domain in opsets if domain not in read_opsets(source)]:
        target.add(domain=domain, version=opsets[domain])


class _Encoder:
    def __init__(self, model: Model, write: TensorWriter, ir_version: int, annotates: bool = False) -> None:
        self._model, self._write, self._ir_version = model, write, ir_version
        self._renamed: dict[Value, str] = {}
        self._spare = 0
        self._annotations = AnnotationWriter(model, self._name) if annotates else None

    def graph(self, graph: Graph, proto: pb.GraphProto) -> None:
        source = graph.source if isinstance(graph.source, pb.GraphProto) else pb.GraphProto(name=graph.name or "graph")
        rebuilt = ("node", "initializer", "sparse_initializer", "input", "output", "value_info")
        _copy_except(source, proto, *rebuilt)
        # Before IR version 4 an initializer must be an input too, which only the main graph can afford.
        has_initializers = self._ir_version >= 4 or graph.parent is None
        held = [v for v in graph.constants if v.const is not None and (_holder(v) or not has_initializers)]
        stored = [value for value in graph.inputs if value.default is not None]
        as_nodes = set(held)
        self._avoid_shadowing(graph, as_nodes)
        stored += [value for value in graph.constants if value not in as_nodes]
        for value in _in_order_of(source.initializer, stored):
            self._initializer(value, proto)
        listed = [*graph.inputs, *(value for value in stored if self._ir_version < 4 and not value.is_input)]
        for value in _in_order_of(source.input, listed) if not self._model.edited else listed:
            self._info(value, value.source, value.type, proto.input.add())
        self._nodes(graph, held, proto.node)
        for value, declaration in zip(graph.outputs, graph.declarations, strict=True):
            type = value.type if declaration.type == UNKNOWN else declaration.type
            self._info(value, declaration.source, type, proto.output.add())
            if self._model.edited and graph.parent is not None:
                _repair(proto.output[-1], value)
                if value.const is not None and declaration.type == UNKNOWN:
                    write_type(value.type, proto.output[-1].type)  # onnx infers no type for a returned initializer
        self._value_infos(graph, source, set(listed), proto.value_info)
        if self._annotations:
            self._annotations.write_graph(graph, proto)

    def function(self, domain: str, name: str, graph: Graph, proto: pb.FunctionProto) -> None:
        source = (
            graph.source if isinstance(graph.source, pb.FunctionProto) else pb.FunctionProto(name=name, domain=domain)
        )
        _copy_except(source, proto, "node", "input", "output", "value_info", "opset_import")
        _write_opsets(graph.opsets, source.opset_import, proto.opset_import)
        proto.input.extend(value.name for value in graph.inputs)
        proto.output.extend(value.name for value in graph.outputs)
        self._nodes(graph, graph.constants, proto.node)
        self._value_infos(graph, source, set(), proto.value_info)

    @functools.cached_property
    def _is_retyped(self) -> bool:
        return has_retyped_inputs(self._model)

    def _name(self, value: Value | None) -> str:
        return "" if value is None else self._renamed.get(value, value.name)

    def _avoid_shadowing(self, graph: Graph, as_nodes: set[Value]) -> None:
        """After an edit, a name that a body shares with a graph around it may be refused, or mean the other value."""
        outer = graph.parent if self._model.edited else None
        while outer is not None:
            for name, value in graph._values.items():
                is_initializer = value.producer is None and value not in as_nodes
                if name in outer._values and must_be_renamed(value, outer._values[name], is_initializer):
                    while (spare := f"{name}_{self._spare}") in self._model._names:
                        self._spare += 1
                    self._renamed[value] = spare
                    self._spare += 1
            outer = outer.parent

    def _initializer(self, value: Value, proto: pb.GraphProto) -> None:
        tensor = value.const or value.default
        if isinstance(tensor, SparseTensor):
            proto.sparse_initializer.append(tensor.source)
            proto.sparse_initializer[-1].values.name = self._name(value)
        elif tensor is not None:
            self._write(tensor, target := proto.initializer.add())
            target.name = self._name(value)

    def _info(self, value: Value, source: Any, type: Type, proto: pb.ValueInfoProto) -> None:
        if source is None:
            write_type(type, proto.type)
        else:
            proto.CopyFrom(source)
        proto.name = self._name(value)

    def _value_infos(self, graph: Graph, source: Any, listed: set[Value], target: Any) -> None:
        if not self._model.edited:
            target.extend(source.value_info)
            return
        outputs = set(graph.outputs)
        all_results, all_constants = _states_all_types(source)
        for value in (*graph.inputs, *graph.constants, *(value for node in graph.nodes for value in node.outputs)):
            if value in listed or value in outputs:
                continue
            # Nothing else tells other tools the type of a defined op's result.
            is_wanted = (all_results or value.producer.facts.definition) if value.producer else all_constants
            if value.source is not None:
                self._info(value, value.source, value.type, target.add())
                if self._is_retyped and value.producer and (value.producer.facts.is_opaque or value.shape):
                    restate(target[-1], value)
                _repair(target[-1], value)
            elif is_wanted and value.name and value.dtype and not value.is_input:
                self._info(value, None, value.type, target.add())

    def _nodes(self, graph: Graph, constants: list[Value], target: Any) -> None:
        """Constant nodes go back to their places in a model that is as it was read, and otherwise come first."""
        nodes = graph.nodes
        in_place = not self._model.edited and all(_holder(value) for value in constants)
        places = {value: holder[1] for value in constants if in_place and (holder := _holder(value))}
        in_place = (
            in_place
            and all(
                reader.graph is not graph or reader.position > place
                for value, place in places.items()
                for reader, _ in value.uses
            )
            and _has_file_order(graph, places)
        )
        pending = constants[::-1]
        for node in nodes:
            while pending and (not in_place or places[pending[-1]] < node.position):
                self._constant_node(pending.pop(), target.add())
            self._node(node, target.add())
        for value in reversed(pending):
            self._constant_node(value, target.add())

    def _constant_node(self, value: Value, proto: pb.NodeProto) -> None:
        if (holder := _holder(value)) and (not self._model.edited or _fits_opset(holder[0], value.graph)):
            proto.CopyFrom(holder[0])
            proto.output[0] = self._name(value)
            for configuration in proto.device_configurations:
                for spec in configuration.sharding_spec:
                    spec.tensor_name = self._name(value)
            if isinstance(value.const, EmbeddedTensor):
                self._write(value.const, proto.attribute[0].t)
            if self._model.edited and holder[0].output[0] != value.name:
                proto.ClearField("name")  # it may be a copy, and node names must not repeat
        elif value.const is not None:
            proto.op_type = "Constant"
            proto.output.append(self._name(value))
            self._write(value.const, proto.attribute.add(name="value", type=pb.AttributeProto.TENSOR).t)
        elif isinstance(value.default, SparseTensor):  # from a body that was inlined into a function
            proto.op_type = "Constant"
            proto.output.append(self._name(value))
            kind = pb.AttributeProto.SPARSE_TENSOR
            proto.attribute.add(name="sparse_value", type=kind, sparse_tensor=value.default.source)

    def _node(self, node: Node, proto: pb.NodeProto) -> None:
        source = node.source
        if source is None:
            proto.op_type, _, overload = node.op.partition(":")
            if overload:
                proto.overload = overload
            if node.domain:
                proto.domain = node.domain
            for name, value in node.attributes.items():
                found = signature(node.op, node.domain, node.version) if value == () else None
                kind = found.attribute_kinds.get(name) if found else None
                write_attribute(value, proto.attribute.add(name=name), kind, self._write, self.graph)
        else:
            proto.CopyFrom(source)
            del proto.input[:], proto.output[:]
            if node.bodies or any(_in_a_file(value) for value in node.attributes.values()):
                for attribute in proto.attribute:
                    if attribute.HasField("g") or attribute.graphs or _in_a_file(node.attributes[attribute.name]):
                        for field in ("g", "graphs", "t", "tensors"):
                            attribute.ClearField(field)
                        write_attribute(node.attributes[attribute.name], attribute, None, self._write, self.graph)
        if self._annotations:
            self._annotations.write_node(node, proto)
        if node.name != proto.name:
            proto.name = node.name
        if self._renamed:
            proto.input.extend(map(self._name, node.inputs))
            proto.output.extend(map(self._name, node.outputs))
        else:
            proto.input.extend([value.name if value else "" for value in node.inputs])
            proto.output.extend([value.name for value in node.outputs])


def _states_all_types(source: pb.GraphProto | pb.FunctionProto) -> tuple[bool, bool]:
    """Whether the file typed every result of a node, and every constant too. Some tools rely on that."""
    if not source.value_info or isinstance(source, pb.FunctionProto):
        return False, False
    typed = {"", *(info.name for infos in (source.value_info, source.input, source.output) for info in infos)}
    results = {name for node in source.node if node.op_type != "Constant" for name in node.output}
    constants = {name for node in source.node if node.op_type == "Constant" for name in node.output}
    constants.update(item.name for item in source.initializer)
    return results <= typed, results | constants <= typed


def _holder(value: Value) -> tuple[pb.NodeProto, int] | None:
    return value.const.holder if isinstance(value.const, ProtoTensor | EmbeddedTensor) else None


def _fits_opset(constant: pb.NodeProto, graph: Graph) -> bool:
    """An earlier opset than the file's may lack an attribute such as `value_ints`."""
    found = signature("Constant", "", graph.opsets.get("", 0))
    return found is None or all(item.name in found.attribute_kinds for item in constant.attribute)


def _in_a_file(attribute: Any) -> bool:
    return isinstance(attribute, FileTensor) or (
        type(attribute) is tuple
        and bool(attribute)
        and isinstance(attribute[0], Tensor)
        and any(map(_in_a_file, attribute))
    )


def _has_file_order(graph: Graph, places: Mapping[Value, int]) -> bool:
    """Whether the nodes still have their places in the file, and each body comes after the constants that it reads."""
    if len({*places.values(), *(node.position for node in graph.nodes)}) != len(places) + len(graph.nodes):
        return False
    return all(places.get(value, -1) < node.position for node in graph._holders for value in node.captures())


def _in_order_of(protos: Any, values: list[Value]) -> list[Value]:
    places = {proto.name: place for place, proto in enumerate(protos)}
    return sorted(values, key=lambda value: places.get(value.name, len(places)))


def _repair(info: pb.ValueInfoProto, value: Value) -> None:
    """Correct a stored type that inference does not confirm; after a rewrite it could mislead a runtime."""
    stored = read_type(info.type)
    if isinstance(stored, TensorType) and stored.dtype and value.dtype not in (None, stored.dtype):
        write_type(TensorType(value.dtype, None if stored.shape is None else value.shape), info.type)
    elif isinstance(stored, TensorType) and stored.shape is not None and value.shape is not None:
        pairs = zip(stored.shape, value.shape, strict=False)
        if len(stored.shape) != len(value.shape) or any(dim is not None and dim != size for dim, size in pairs):
            write_type(value.type, info.type)
