"""Reads IR files of versions 10 and 11."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any
from xml.etree.ElementTree import Element

import attrs

from regraft.dialects.openvino.io import markup, tensors, types
from regraft.dialects.openvino.io.attributes import read_attribute
from regraft.dialects.openvino.io.duplicates import keep_duplicates_apart
from regraft.dialects.openvino.io.markup import MAX_DEPTH, Markup
from regraft.dialects.openvino.io.metadata import read_metadata
from regraft.dialects.openvino.io.sources import Layer, Link, Net, Port, Result
from regraft.dialects.openvino.ops import facts
from regraft.errors import FileError
from regraft.files.sniffing import what_it_is
from regraft.files.weights import WeightFile
from regraft.ir.dialect import Dialect
from regraft.ir.filler import GraphFiller
from regraft.ir.graph import Declaration, Graph
from regraft.ir.model import Model
from regraft.ir.nodes import MAX_SIZES, Node, Value
from regraft.ir.tensors import Tensor
from regraft.ir.types import TensorType

_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
_SPECIAL_LAYERS = {"parameter": "Parameter", "const": "Const", "constant": "Const", "result": "Result"}


def read(dialect: Dialect, path: Path) -> Model:
    try:
        if kind := what_it_is(path):
            raise FileError(kind)
        return _read_model(dialect, markup.parse(path.read_bytes()), path)
    except FileError as error:
        raise FileError(f"cannot read {path}: {error}") from error


def side_files_of(path: Path) -> tuple[Path, ...]:
    return tuple(filter(Path.is_file, (path.with_suffix(".bin"), path.resolve().with_suffix(".bin"))))


def _read_model(dialect: Dialect, root: Element, path: Path) -> Model:
    if root.tag.lower() != "net":
        raise FileError(f"it is XML, but not an OpenVINO model: it holds <{root.tag}> in place of <net>")
    version = root.get("version", "").strip()
    if version not in ("10", "11"):
        found = f"has IR version {version}" if version else "states no IR version"
        raise FileError(f"it {found}, and regraft reads versions 10 and 11; convert the original model again")
    if any(mean.get("offset") for mean in root.iterfind("pre-process/channel/mean")):
        raise FileError("it has a mean image in <pre-process>, which regraft cannot carry over")
    model = Model(dialect, {})
    file = _File(path, int(version))
    _GraphReader(file, model.graph, root, 0)
    model.source = model.graph.source = attrs.evolve(model.graph.source, notes=file.notes())
    model.path, model.graph.name = path, root.get("name", "")
    model.opsets = MappingProxyType(file.opsets)
    model.metadata = MappingProxyType(read_metadata(model.source.extras))
    model._side_files = side_files_of(path)
    model.finish_reading()
    if file.version == 10:
        keep_duplicates_apart(model)
    return model


class _File:
    """What all graphs of one file share."""

    def __init__(self, path: Path, version: int) -> None:
        self.path, self.version = path, version
        self.opsets = {"": 1}
        self.stray_edges: list[tuple[int, int]] = []  # the layers at the ends of each edge that leads nowhere
        self._port_types: dict[tuple[str | None, ...], TensorType] = {}
        self._tensors: dict[tuple[str | None, ...], Tensor] = {}

    @functools.cached_property
    def weights(self) -> WeightFile:
        return tensors.find_weights(self.path)

    def notes(self) -> tuple[str, ...]:
        if not self.stray_edges:
            return ()
        (source, target), more = self.stray_edges[0], len(self.stray_edges) - 1
        others = f" So were {more} more such edges." if more > 1 else " So was one more such edge." if more else ""
        return (f"The edge from layer {source} to layer {target} was ignored, as that layer does not exist.{others}",)

    def port_type(self, port: Element) -> TensorType:
        """A port without sizes may be a scalar or of any rank."""
        key = (port.get("precision"), *[dim.text for dim in port.findall("dim")])
        if key not in self._port_types:
            dims = (_integer(text, "a <dim>") if (text or "").strip() != "?" else -1 for text in key[1:])
            shape = tuple(dim if dim >= 0 else None for dim in dims)
            self._port_types[key] = TensorType(types.read_dtype(key[0] or ""), shape or None)
        return self._port_types[key]

    def tensor(self, data: Mapping[str, str]) -> Tensor:
        key = tuple(map(data.get, ("element_type", "shape", "offset", "size")))
        if key not in self._tensors:
            type = _declared_type(data)
            shape = tuple(dim for dim in type.shape or () if isinstance(dim, int))
            if type.dtype is None or shape != type.shape:
                raise FileError(f"a constant cannot have the type {type}")
            offset, size = (_integer(data.get(name), f"its {name}") for name in ("offset", "size"))
            self._tensors[key] = tensors.stored_tensor(self.weights, type.dtype, shape, offset, size)
        return self._tensors[key]


class _Entry:
    """One <layer>."""

    def __init__(self, element: Element, file: _File) -> None:
        self.id = _integer(element.get("id"), "its id")
        self.name = element.get("name", "")
        self.type = element.get("type", "")
        if not self.type:
            raise FileError("it has no type")
        self.kind = _SPECIAL_LAYERS.get(self.type.lower())
        self.structure: dict[str, Element] = {}  # bodies, port maps and back edges
        inputs: list[Element] = []
        self.outputs: list[Element] = []
        data: Mapping[str, str] = {}
        extras = []
        for child in element:
            tag = child.tag
            if tag == "data":
                data = child.attrib
            elif tag in ("input", "output"):
                (inputs if tag == "input" else self.outputs).extend(child.findall("port"))
            elif tag.endswith(("port_map", "back_edges")) or child.find("layers") is not None:
                self.structure[tag] = child
            else:
                extras.append(markup.kept(child))
        self.input_ids, self.output_ids = _port_ids(inputs), _port_ids(self.outputs)
        expected = (1, 0) if self.kind == "Result" else (0, 1)
        if self.kind and (len(inputs), len(self.outputs)) != expected:
            raise FileError(f"a {self.kind} has {expected[0]} input and {expected[1]} output ports")
        self.layer = Layer(
            element.attrib,
            data,
            tuple(extras),
            tuple([_port_extras(port) for port in inputs]),
            tuple([file.port_type(port) for port in inputs]),
            tuple([file.port_type(port) for port in self.outputs]),
        )
        self.tensor_names = [_split_names(port.get("names", "")) for port in self.outputs]
        self.feeds: list[tuple[_Entry, int]] = []  # for each input, the layer and the output that it reads
        self.values: list[Value] = []
        self.tensor: Tensor | None = file.tensor(data) if self.kind == "Const" else None

    def own_name(self, index: int) -> str:
        name = self.name or f"{self.type}_{self.id}"
        return name if len(self.outputs) == 1 else f"{name}.{index}"

    @property
    def output_names(self) -> tuple[str, ...] | None:
        text = self.layer.attributes.get("output_names")
        return None if text is None else _split_names(text)

    def __str__(self) -> str:
        return f"layer {self.id} ('{self.name}')"


class _GraphReader:
    """Fills a graph from <net> or a body. `inputs` and `outputs` then give their places by layer id."""

    def __init__(self, file: _File, graph: Graph, element: Element, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise FileError(f"its bodies are nested more than {MAX_DEPTH} deep")
        self._file, self._graph, self._depth = file, graph, depth
        self._filler = filler = GraphFiller(graph)
        extras = tuple(markup.kept(child) for child in element if child.tag not in ("layers", "edges"))
        graph.source = Net(file.version, element.attrib, extras)
        by_id = self._read_layers(element)
        _read_edges(element, by_id, file)
        entries = list(by_id.values())
        self.inputs = {entry.id: i for i, entry in enumerate(e for e in entries if e.kind == "Parameter")}
        results = [entry for entry in entries if entry.kind == "Result"]
        self.outputs = {entry.id: index for index, entry in enumerate(results)}
        names = self._value_names(entries, results)
        nodes: list[tuple[Node, _Entry]] = []
        for position, entry in enumerate(entries):
            try:
                if node := self._declare(entry, [names[entry, i] for i in range(len(entry.outputs))], position):
                    nodes.append((node, entry))
            except FileError as error:
                raise FileError(f"{entry}: {error}") if depth < 2 else error from None
        for node, entry in nodes:
            filler.connect(node, [source.values[index] for source, index in entry.feeds])
        filler.finish([e.feeds[0][0].values[e.feeds[0][1]] for e in results], list(map(self._declaration, results)))

    def _read_layers(self, element: Element) -> dict[int, _Entry]:
        layers = element.find("layers")
        if layers is None:
            raise FileError("it has no <layers>")
        by_id: dict[int, _Entry] = {}
        for layer in layers.findall("layer"):
            try:
                entry = _Entry(layer, self._file)
            except FileError as error:
                raise FileError(f"layer {layer.get('id', '')} ('{layer.get('name', '')}'): {error}") from None
            if by_id.setdefault(entry.id, entry) is not entry:
                raise FileError(f"the layers '{by_id[entry.id].name}' and '{entry.name}' both have the id {entry.id}")
        return by_id

    def _value_names(self, entries: list[_Entry], results: list[_Entry]) -> dict[tuple[_Entry, int], str]:
        """A tensor name where there is one, and else the layer's. Inputs choose first, then outputs."""
        wishes: dict[tuple[_Entry, int], tuple[str, ...]] = {}
        for entry in entries:
            if entry.kind == "Parameter":
                wishes[entry, 0] = entry.tensor_names[0] or (entry.own_name(0),)
        for result in results:
            source, index = result.feeds[0]
            wishes.setdefault((source, index), result.output_names or source.tensor_names[index])
        for entry in entries:
            for index, names in enumerate(entry.tensor_names):
                wishes.setdefault((entry, index), names)
        reserved = {name for entry in entries for names in entry.tensor_names for name in names}
        reserved.update(name for names in wishes.values() for name in names)
        self._graph.model._names |= reserved
        chosen: dict[tuple[_Entry, int], str] = {}
        taken: set[str] = set()
        for (entry, index), names in wishes.items():
            free = [name for name in names if name not in taken]
            if free:
                name = entry.name if entry.name in free else min(free, key=_name_order)
            else:
                name = entry.own_name(index)
                while name in reserved or name in taken:
                    name = f"{name}_{entry.id}"
            chosen[entry, index] = name
            taken.add(name)
        return chosen

    def _declare(self, entry: _Entry, names: list[str], position: int) -> Node | None:
        node, declared = None, TensorType()
        if entry.kind == "Parameter":
            declared = _declared_type(entry.layer.data)
            entry.values = [self._filler.input(names[0], declared)]
        elif entry.kind == "Const":
            entry.values = [self._filler.constant(names[0], entry.tensor)]
        elif entry.kind is None:
            node = self._node(entry, names, position)
            entry.values = node.outputs
        for value, port, tensor_names in zip(entry.values, entry.outputs, entry.tensor_names, strict=True):
            value.source = Port(value.name, tensor_names, _port_extras(port), None if node else entry.layer, declared)
        return node

    def _node(self, entry: _Entry, names: list[str], position: int) -> Node:
        layer, opsets = entry.layer, self._file.opsets
        version = layer.attributes.get("version") or "extension"
        own = facts.layer_facts(entry.type, version) or facts.foreign_facts(entry.type, version)
        opsets[own.domain] = max(opsets.get(own.domain, 1), own.version)
        standard = own.known and not own.domain
        attributes = {name: read_attribute(name, text, standard) for name, text in layer.data.items()}
        if entry.structure or not _STRUCTURE.isdisjoint(attributes):
            attributes = {name: item for name, item in attributes.items() if name not in _STRUCTURE}
            attributes |= self._bodies(entry)
        operands = [source.tensor for source, _ in entry.feeds]
        layer.settings = tuple([tensor if tensor and tensor.size <= MAX_SIZES else None for tensor in operands])
        if entry.feeds:
            source, index = entry.feeds[0]
            own = facts.refined(own, attributes, source.layer.output_types[index].dtype, source.tensor)
        node = self._filler.node(own, entry.name, attributes, names, position)
        node.source = layer
        return node

    def _bodies(self, entry: _Entry) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        for tag, element in entry.structure.items():
            if tag.endswith(("port_map", "back_edges")):
                continue
            attributes[tag] = Graph(self._graph.model, tag, self._graph)
            body = _GraphReader(self._file, attributes[tag], element, self._depth + 1)
            prefix = tag.removesuffix("body")
            if (ports := entry.structure.get(f"{prefix}port_map")) is not None:
                attributes[ports.tag] = _read_port_map(ports, entry, body)
            if (edges := entry.structure.get(f"{prefix}back_edges")) is not None:
                attributes[edges.tag] = tuple(
                    (_place(edge, "from-layer", body.outputs), _place(edge, "to-layer", body.inputs)) for edge in edges
                )
        return attributes

    def _declaration(self, result: _Entry) -> Declaration:
        source, index = result.feeds[0]
        legacy = source.own_name(index) if self._file.version == 10 and not self._depth else None
        return Declaration(source.layer.output_types[index], Result(result.layer, result.output_names, legacy))


# These attributes come from elements of their own, never from <data>.
_STRUCTURE = frozenset({"body", "then_body", "else_body", "port_map", "then_port_map", "else_port_map", "back_edges"})


def _read_edges(element: Element, by_id: dict[int, _Entry], file: _File) -> None:
    feeds: dict[tuple[_Entry, int], tuple[_Entry, int]] = {}
    for edge in element.iterfind("edges/edge"):
        source, out, target, port = (
            _integer(edge.get(name), f"the {name} of an edge")
            for name in ("from-layer", "from-port", "to-layer", "to-port")
        )
        if target not in by_id:
            file.stray_edges.append((source, target))
            continue
        if source not in by_id:
            raise FileError(f"an edge enters {by_id[target]} from layer {source}, which does not exist")
        if out not in by_id[source].output_ids:
            raise FileError(f"an edge leaves {by_id[source]} at port {out}, which is not one of its outputs")
        if port not in by_id[target].input_ids:
            raise FileError(f"an edge enters {by_id[target]} at port {port}, which is not one of its inputs")
        feed = by_id[source], by_id[source].output_ids[out]
        if feeds.setdefault((by_id[target], port), feed) != feed:
            raise FileError(f"two edges enter {by_id[target]} at port {port}")
    for entry in by_id.values():
        for port in entry.input_ids:
            if (entry, port) not in feeds:
                raise FileError(f"no edge enters {entry} at port {port}")
            entry.feeds.append(feeds[entry, port])


def _read_port_map(element: Element, entry: _Entry, body: _GraphReader) -> tuple[Link, ...]:
    items = [item for item in element if item.tag in ("input", "output")]
    ports = [_integer(item.get("external_port_id"), "an external_port_id") for item in items]
    # Files number the outputs in several ways, and OpenVINO goes by their order alone.
    output_ports = sorted(port for item, port in zip(items, ports, strict=True) if item.tag == "output" and port >= 0)
    links = []
    for item, port in zip(items, ports, strict=True):
        is_input = item.tag == "input"
        outer = None
        if port >= 0:
            outer = port if is_input else output_ports.index(port)
        if outer is not None and outer >= len(entry.input_ids if is_input else entry.outputs):
            raise FileError(f"its port map names the {item.tag} {port}, which it does not have")
        inner = _place(item, "internal_layer_id", body.inputs if is_input else body.outputs)
        options = {key: text for key, text in item.items() if key not in ("external_port_id", "internal_layer_id")}
        for key in options.keys() & {"axis", "part_size"}:
            _integer(options[key], f"the {key} in its port map")
        links.append(Link(item.tag, outer, inner, tuple(options.items())))
    return tuple(links)


def _place(element: Element, key: str, places: Mapping[int, int]) -> int:
    layer = _integer(element.get(key), key)
    if layer not in places:
        raise FileError(f"{key} names layer {layer} of the body, which is not a fitting Parameter or Result")
    return places[layer]


def _declared_type(data: Mapping[str, str]) -> TensorType:
    for name in ("element_type", "shape"):
        if name not in data:
            raise FileError(f"it has no {name}")
    return TensorType(types.read_dtype(data["element_type"]), types.read_shape(data["shape"]))


def _port_ids(ports: Iterable[Element]) -> dict[int, int]:
    ids: dict[int, int] = {}
    for index, port in enumerate(ports):
        if ids.setdefault(_integer(port.get("id"), "the id of a port"), index) != index:
            raise FileError(f"two of its ports have the id {port.get('id')}")
    return ids


def _port_extras(port: Element) -> tuple[Markup, ...]:
    return tuple([markup.kept(child) for child in port if child.tag != "dim"])


def _split_names(text: str) -> tuple[str, ...]:
    if "," not in text:
        return (text,) if text else ()
    return tuple(name.replace("\\,", ",") for name in _UNESCAPED_COMMA.split(text) if name)


def _name_order(name: str) -> tuple[bool, str]:
    """A sort key for a tensor's names: by the alphabet, as OpenVINO shows them, with converters' numbers last."""
    return name[0].isdigit(), name


def _integer(text: str | None, what: str) -> int:
    try:
        return int(text or "")
    except ValueError:
        raise FileError(f"{what} is missing" if text is None else f"{what} is '{text}', not a whole number") from None
