"""Reads ONNX. Each node, tensor and type keeps its protobuf message, so that the writer can give it back whole."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from google.protobuf.message import DecodeError

from regraft.dialects.onnx.io.annotations import mark_values
from regraft.dialects.onnx.io.attributes import Kind, read_attribute
from regraft.dialects.onnx.io.declarations import finish_reading
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.scopes import override_initializers
from regraft.dialects.onnx.io.tensors import ProtoTensor, SparseTensor, TensorReader
from regraft.dialects.onnx.io.text import from_text
from regraft.dialects.onnx.io.types import read_type
from regraft.dialects.onnx.io.wire import without_data
from regraft.dialects.onnx.ops.schemas import OLDEST_OPSET, facts_for
from regraft.errors import FileError, InvariantError, UsageError
from regraft.files.sniffing import what_it_is
from regraft.files.weights import WeightFile
from regraft.ir.dialect import Dialect
from regraft.ir.filler import GraphFiller
from regraft.ir.graph import Declaration, Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.ops import OpFacts, facts_of_call
from regraft.ir.sizes import Size, symbol
from regraft.ir.tensors import Tensor
from regraft.ir.types import UNKNOWN, DType, TensorType, Type, without_shape

# Protobuf itself cannot read bodies that nest much deeper.
MAX_NESTING = 30
_SMALLEST_LAZY = 1 << 22  # bytes
_TOO_DEEP = f"its bodies or function calls nest more than {MAX_NESTING} deep"

_PLAIN_CONSTANTS = {
    "value_int": (DType.I64, pb.TensorProto.INT64, "int64_data", "i"),
    "value_ints": (DType.I64, pb.TensorProto.INT64, "int64_data", "ints"),
    "value_float": (DType.F32, pb.TensorProto.FLOAT, "float_data", "f"),
    "value_floats": (DType.F32, pb.TensorProto.FLOAT, "float_data", "floats"),
    "value_string": (DType.STRING, pb.TensorProto.STRING, "string_data", "s"),
    "value_strings": (DType.STRING, pb.TensorProto.STRING, "string_data", "strings"),
}


def read(dialect: Dialect, path: Path, lazy: bool) -> Model:
    try:
        return (lazy and _read_lazily(dialect, path)) or _Reader(dialect, _parse(path), TensorReader(path)).model
    except FileError as error:
        raise FileError(f"cannot read {path}: {error}") from error


def from_proto(dialect: Dialect, proto: pb.ModelProto) -> Model:
    if not isinstance(proto, pb.ModelProto):
        raise UsageError(f"a model is loaded from a path or a ModelProto, not from {type(proto).__name__}")
    own = pb.ModelProto()
    own.CopyFrom(proto)
    return _Reader(dialect, own, TensorReader(None)).model


def _read_lazily(dialect: Dialect, path: Path) -> Model | None:
    """None if it is not worth it, or if the file is unusual. Reading it whole then also says what is wrong with it."""
    if path.suffix.lower() == ".onnxtxt" or not path.is_file() or not _SMALLEST_LAZY <= path.stat().st_size < 2**31:
        return None
    tensors = TensorReader(path, WeightFile(path.resolve(), is_side_file=False))
    try:
        with path.open("rb") as file:
            encoded, count = without_data(file)
        proto = pb.ModelProto.FromString(encoded)
    except (ValueError, DecodeError, RecursionError):
        return None
    model = _Reader(dialect, proto, tensors).model if proto.HasField("graph") else None
    return model if tensors.tokens_read == count else None


def _parse(path: Path) -> pb.ModelProto:
    if path.is_file() and path.stat().st_size >= 2**31:
        raise FileError(what_it_is(path) or "it is larger than 2 GiB, which no ONNX file can be without side files")
    if path.exists() and not path.is_file():
        raise FileError("it is a folder" if path.is_dir() else "it is not a regular file")
    if path.suffix.lower() == ".onnxtxt":
        try:
            return from_text(path.read_bytes())
        except FileError as error:
            raise FileError(what_it_is(path) or str(error)) from error
    try:
        proto = pb.ModelProto.FromString(path.read_bytes())
    except (DecodeError, UnicodeDecodeError) as error:
        if "depth" in str(error).lower():
            raise FileError(what_it_is(path) or _TOO_DEEP) from error
        raise FileError(what_it_is(path) or "it is cut short, damaged, or not an ONNX model") from error
    if not proto.HasField("graph") and (kind := what_it_is(path)):
        raise FileError(kind)
    return proto


def domain_name(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def read_opsets(imports: Iterable[pb.OperatorSetIdProto]) -> dict[str, int]:
    return {domain_name(item.domain): item.version for item in imports}


def call_name(op_type: str, overload: str) -> str:
    """The op of a node that calls one overload of a function."""
    return f"{op_type}:{overload}" if overload else op_type


class _Reader:
    def __init__(self, dialect: Dialect, proto: pb.ModelProto, tensors: TensorReader) -> None:
        opsets = read_opsets(proto.opset_import)
        _check_versions(proto, opsets)
        self.model = model = Model(dialect, opsets)
        model.source, model.path = proto, tensors.path
        model.metadata = MappingProxyType({item.key: item.value for item in proto.metadata_props})
        self._ir_version = proto.ir_version
        self._tensors = tensors
        self._named_sizes: dict[str, Size] = {}
        self._function_protos = {(domain_name(f.domain), call_name(f.name, f.overload)): f for f in proto.functions}
        self._functions: dict[tuple[str, str], Graph] = {}
        self._call_facts: dict[tuple[str, str], OpFacts | None] = {}
        self._attribute_names: set[str] = set()
        self._depth = -1
        for carried in (*proto.training_info, *(item for f in proto.functions for item in f.attribute_proto)):
            self._tensors.embed(carried)
        self._read_graph(proto.graph, model.graph)
        model.functions = MappingProxyType({key: self._function(key) for key in self._function_protos})
        if not all(type(name) is str for name in (*model._names, *self._attribute_names, *opsets, *model.metadata)):
            raise FileError("it is damaged: a name in it is not UTF-8 text")
        if proto.training_info:  # it refers to constants that no node need read
            model.kept = frozenset(model.graph.constants)
        mark_values(model)
        model._side_files = tensors.side_files
        finish_reading(model)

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
        inside = (node for body in graph.graphs() for node in body.nodes)
        self._call_facts[key] = facts_of_call(key[1], key[0], inside)
        return graph

    def _read_graph(self, proto: pb.GraphProto, graph: Graph) -> None:
        graph.name, graph.source = proto.name, proto
        filler = GraphFiller(graph)
        stored: list[tuple[str, Tensor]] = [(item.name, self._tensors.read(item)) for item in proto.initializer]
        for sparse in proto.sparse_initializer:
            self._tensors.embed(sparse)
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
            if isinstance(tensor, SparseTensor) or self.model.source.training_info:  # training changes weights
                filler.constant(name, None, TensorType(tensor.dtype, tensor.shape)).default = tensor
            else:
                filler.constant(name, tensor).source = listed.get(name)
        if len(defaults) < len(stored):
            name = next(name for name, tensor in stored if defaults[name] is not tensor)
            raise InvariantError("unique names", f"two initializers are named '{name}'")
        self._read_nodes(proto.node, proto.value_info, filler)
        outputs = [_defined(filler, info.name, None) for info in proto.output]
        declarations = [Declaration(read_type(info.type), info) for info in proto.output]
        for value, declaration in zip(outputs, declarations, strict=True):
            if value.producer is not None and not value.producer.facts.known:
                value._set_type(without_shape(declaration.type))
            if value.producer is not None and value.producer.facts.is_opaque and value.source is None:
                value.source = declaration.source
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
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise FileError(_TOO_DEEP)
        bodies: list[tuple[pb.GraphProto, Graph]] = []

        def body(proto: pb.GraphProto) -> Graph:
            bodies.append((proto, Graph(self.model, parent=graph)))
            return bodies[-1][1]

        nodes: list[tuple[Node, list[str]]] = []
        read_tensor = self._tensors.read
        for position, proto in enumerate(protos):
            op, domain = proto.op_type, domain_name(proto.domain)
            if type(op) is not str or type(domain) is not str or not op:
                raise FileError(f"it is damaged: node {position} has no readable op")
            if op == "Constant" and not domain and (tensor := self._constant(proto, position)):
                filler.constant(proto.output[0], tensor)
                self.model._names.add(proto.name)
                continue
            for item in proto.attribute:
                if item.type in (Kind.SPARSE_TENSOR, Kind.SPARSE_TENSORS):
                    self._tensors.embed(item)
            attributes = {item.name: read_attribute(item, read_tensor, body) for item in proto.attribute}
            self._attribute_names.update(attributes)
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
        for holder in graph._holders:
            if len(holder.bodies) > 1:
                override_initializers(holder)
        self._depth -= 1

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
        raise FileError("it is cut short, or not an ONNX model: it has no graph")
    if not 3 <= proto.ir_version <= pb.IR_VERSION:
        advice = "; a later onnx may read it" if proto.ir_version > pb.IR_VERSION else ""
        raise FileError(
            f"its IR version is {proto.ir_version}, and the installed onnx knows 3 to {pb.IR_VERSION}{advice}"
        )
    if not opsets:
        raise FileError("it names no opset; it may be cut short")
    if opsets.get("", OLDEST_OPSET) < OLDEST_OPSET and any(not domain_name(node.domain) for node in proto.graph.node):
        raise FileError(f"its opset is {opsets['']}; convert it to {OLDEST_OPSET} or later with onnx.version_converter")
