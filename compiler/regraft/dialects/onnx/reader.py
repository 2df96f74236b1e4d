"""Reads ONNX. Each node, tensor and type keeps its protobuf message, so that the writer can give it back whole."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from google.protobuf.message import DecodeError

from regraft.dialects.onnx.attributes import Kind, read_attribute
from regraft.dialects.onnx.facts import OLDEST_OPSET, call_facts, facts_for
from regraft.dialects.onnx.library import pb
from regraft.dialects.onnx.tensors import ProtoTensor, SparseTensor, TensorReader
from regraft.dialects.onnx.types import read_type, without_shape
from regraft.errors import FileError, InvariantError, UsageError
from regraft.ir.dialect import OpFacts
from regraft.ir.graph import Declaration, Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.reading import GraphFiller
from regraft.ir.sizes import Size, symbol
from regraft.ir.tensors import Tensor
from regraft.ir.types import UNKNOWN, DType, TensorType, Type

_PLAIN_CONSTANTS = {
    "value_int": (DType.I64, pb.TensorProto.INT64, "int64_data", "i"),
    "value_ints": (DType.I64, pb.TensorProto.INT64, "int64_data", "ints"),
    "value_float": (DType.F32, pb.TensorProto.FLOAT, "float_data", "f"),
    "value_floats": (DType.F32, pb.TensorProto.FLOAT, "float_data", "floats"),
    "value_string": (DType.STRING, pb.TensorProto.STRING, "string_data", "s"),
    "value_strings": (DType.STRING, pb.TensorProto.STRING, "string_data", "strings"),
}


def read(path: Path) -> Model:
    try:
        return _Reader(_parse(path), path).model
    except FileError as error:
        raise FileError(f"cannot read {path}: {error}") from error


def from_proto(proto: pb.ModelProto) -> Model:
    if not isinstance(proto, pb.ModelProto):
        raise UsageError(f"a model is loaded from a path or a ModelProto, not from {type(proto).__name__}")
    own = pb.ModelProto()
    own.CopyFrom(proto)
    return _Reader(own, None).model


def _parse(path: Path) -> pb.ModelProto:
    if path.suffix.lower() == ".onnxtxt":
        import onnx.parser

        try:
            return onnx.parser.parse_model(path.read_text("utf-8-sig"))
        except (onnx.parser.ParseError, UnicodeDecodeError) as error:
            raise FileError(f"it is not in ONNX's text syntax: {error}") from error
    try:
        return pb.ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise FileError("it is not an ONNX model, or it is damaged") from error


def domain_name(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def read_opsets(imports: Iterable[pb.OperatorSetIdProto]) -> dict[str, int]:
    return {domain_name(item.domain): item.version for item in imports}


def call_name(op_type: str, overload: str) -> str:
    """The op of a node that calls one overload of a function."""
    return f"{op_type}:{overload}" if overload else op_type


class _Reader:
    def __init__(self, proto: pb.ModelProto, path: Path | None) -> None:
        from regraft.dialects.onnx.dialect import DIALECT

        opsets = read_opsets(proto.opset_import)
        _check_versions(proto, opsets)
        self.model = model = Model(DIALECT, opsets)
        model.source, model.path = proto, path
        model.metadata = MappingProxyType({item.key: item.value for item in proto.metadata_props})
        self._ir_version = proto.ir_version
        self._tensors = TensorReader(path)
        self._named_sizes: dict[str, Size] = {}
        self._function_protos = {(domain_name(f.domain), call_name(f.name, f.overload)): f for f in proto.functions}
        self._functions: dict[tuple[str, str], Graph] = {}
        self._call_facts: dict[tuple[str, str], OpFacts | None] = {}
        self._read_graph(proto.graph, model.graph)
        model.functions = MappingProxyType({key: self._function(key) for key in self._function_protos})
        model.finish_reading()

    def _function(self, key: tuple[str, str]) -> Graph:
        if key in self._call_facts:
            if self._call_facts[key] is None:
                raise InvariantError("no cycle", f"the function {key[0]}::{key[1]} calls itself")
            return self._functions[key]
        self._call_facts[key] = None
        proto = self._function_protos[key]
        graph = self._functions[key] = Graph(self.model, key[1])
        graph.source, graph.own_opsets = proto, read_opsets(proto.opset_import)
        filler = GraphFiller(graph)
        for name in proto.input:
            filler.input(name, UNKNOWN)
        self._read_nodes(proto.node, proto.value_info, filler)
        filler.finish([_defined(filler, name, None) for name in proto.output], [Declaration()] * len(proto.output))
        inside = [node.facts for body in graph.graphs() for node in body.nodes]
        effects, random = any(facts.effects for facts in inside), any(facts.random for facts in inside)
        self._call_facts[key] = call_facts(key[1], key[0], effects, random)
        return graph

    def _read_graph(self, proto: pb.GraphProto, graph: Graph) -> None:
        graph.name, graph.source = proto.name, proto
        filler = GraphFiller(graph)
        stored: list[tuple[str, Tensor]] = [(item.name, self._tensors.read(item)) for item in proto.initializer]
        stored += [(item.values.name, SparseTensor(item)) for item in proto.sparse_initializer]
        defaults, listed = dict(stored), {}
        for info in proto.input:
            if self._ir_version < 4 and info.name in defaults:
                listed[info.name] = info  # these versions list every weight as an input
            else:
                filler.input(info.name, self._input_type(info, graph), defaults.get(info.name)).source = info
        overridable = {info.name for info in proto.input} - listed.keys()
        for name, tensor in stored:
            if name in overridable:
                continue
            if isinstance(tensor, SparseTensor):
                filler.constant(name, None, TensorType(tensor.dtype, tensor.shape)).default = tensor
            else:
                filler.constant(name, tensor).source = listed.get(name)
        self._read_nodes(proto.node, proto.value_info, filler)
        outputs = [_defined(filler, info.name, None) for info in proto.output]
        declarations = [Declaration(read_type(info.type), info) for info in proto.output]
        for value, declaration in zip(outputs, declarations, strict=True):
            if value.producer is not None and not value.producer.facts.known:
                value._set_type(without_shape(declaration.type))
        filler.finish(outputs, declarations)

    def _input_type(self, info: pb.ValueInfoProto, graph: Graph) -> Type:
        if graph is not self.model.graph:
            return UNKNOWN  # the node that holds the body decides
        type = read_type(info.type, self._named_sizes)
        if not isinstance(type, TensorType) or type.shape is None:
            return type
        return TensorType(type.dtype, tuple(symbol() if dim is None else dim for dim in type.shape))

    def _read_nodes(
        self, protos: Sequence[pb.NodeProto], infos: Iterable[pb.ValueInfoProto], filler: GraphFiller
    ) -> None:
        graph = filler.graph
        opsets = graph.opsets
        bodies: list[tuple[pb.GraphProto, Graph]] = []

        def body(proto: pb.GraphProto) -> Graph:
            bodies.append((proto, Graph(self.model, parent=graph)))
            return bodies[-1][1]

        nodes: list[tuple[Node, list[str]]] = []
        read_tensor = self._tensors.read
        for position, proto in enumerate(protos):
            op, domain = proto.op_type, domain_name(proto.domain)
            if op == "Constant" and not domain and (tensor := self._constant(proto, position)):
                filler.constant(proto.output[0], tensor)
                self.model._names.add(proto.name)
                continue
            attributes = {item.name: read_attribute(item, read_tensor, body) for item in proto.attribute}
            inputs = proto.input[:]
            facts = self._facts(call_name(op, proto.overload), domain, opsets, inputs, attributes)
            node = filler.node(facts, proto.name, attributes, proto.output[:], position)
            node.source = proto
            nodes.append((node, inputs))
        values = graph._values
        for node, inputs in nodes:
            filler.connect(node, [values.get(n) or _defined(filler, n, node) if n else None for n in inputs])
        for info in infos:
            value = values.get(info.name)
            if value is not None and value.source is None:
                value.source = info
                if value.producer is not None and not value.producer.facts.known:
                    value._set_type(without_shape(read_type(info.type)))
        for body_proto, body_graph in bodies:
            self._read_graph(body_proto, body_graph)

    def _facts(
        self, op: str, domain: str, opsets: Mapping[str, int], inputs: list[str], attributes: Mapping[str, Any]
    ) -> OpFacts:
        if (domain, op) in self._function_protos:
            self._function((domain, op))
            if facts := self._call_facts[domain, op]:
                return facts
        return facts_for(op, domain, opsets, inputs, attributes)

    def _constant(self, proto: pb.NodeProto, position: int) -> Tensor | None:
        """The data of a Constant node, unless it is sparse or comes from a function's caller."""
        if len(proto.attribute) != 1 or len(proto.output) != 1 or not proto.output[0]:
            return None
        attribute = proto.attribute[0]
        if attribute.ref_attr_name:
            return None
        if attribute.type == Kind.TENSOR:
            return self._tensors.read(attribute.t, (proto, position))
        if attribute.name not in _PLAIN_CONSTANTS:
            return None
        dtype, code, field, source = _PLAIN_CONSTANTS[attribute.name]
        data, tensor = getattr(attribute, source), pb.TensorProto(data_type=code)
        if attribute.name.endswith("s"):
            tensor.dims.append(len(data))
        getattr(tensor, field).extend(data if tensor.dims else [data])
        return ProtoTensor(dtype, tensor, (proto, position))


def _defined(filler: GraphFiller, name: str, reader: Node | None) -> Value:
    value = filler.find(name)
    if value is None:
        raise InvariantError(
            "inputs defined and in scope", f"nothing defines '{name}'", reader or "the graph's outputs"
        )
    return value


def _check_versions(proto: pb.ModelProto, opsets: Mapping[str, int]) -> None:
    if not proto.HasField("graph"):
        raise FileError("it is not an ONNX model: it has no graph")
    if not 3 <= proto.ir_version <= pb.IR_VERSION:
        raise FileError(f"its IR version is {proto.ir_version}, and the installed onnx knows 3 to {pb.IR_VERSION}")
    if opsets.get("", OLDEST_OPSET) < OLDEST_OPSET and any(not domain_name(node.domain) for node in proto.graph.node):
        raise FileError(f"its opset is {opsets['']}; convert it to {OLDEST_OPSET} or later with onnx.version_converter")
