"""Turns a model into the text of an IR file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from regraft.dialects.openvino.io import types
from regraft.dialects.openvino.io.attributes import write_attribute
from regraft.dialects.openvino.io.markup import Markup, escape, lines, spelled
from regraft.dialects.openvino.io.metadata import with_metadata
from regraft.dialects.openvino.io.sources import Layer, Link, Net, Port, Result
from regraft.dialects.openvino.ops import opsets
from regraft.dialects.openvino.ops.facts import OUTSIDE_OPSETS
from regraft.dialects.openvino.shapes.bounds import PortBounds
from regraft.errors import UsageError
from regraft.ir.graph import Declaration, Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType, contradicts

Places = Mapping[Tensor, tuple[int, int]]
_NEW_LAYER = Layer({}, {}, (), (), (), ())
_NEW_PORT = Port("")
_SPELLINGS = {"Relu": "ReLU", "PRelu": "PReLU", "Softmax": "SoftMax"}
# Tells OpenVINO's plugins that a Convert only expands a weight.
_DECOMPRESSION = (Markup("rt_info", {}, "", (Markup("attribute", {"name": "decompression", "version": "0"}),)),)


def encode_model(model: Model, places: Places) -> str:
    """`places` has the offset and size of each constant in the `.bin`."""
    net: Net = model.source
    header = {**net.attributes, "name": model.graph.name, "version": str(net.version)}
    out = ['<?xml version="1.0"?>', f"<net{spelled(header)}>"]
    out += _GraphEncoder(model.graph, places, "\t").lines
    out += (line for extra in with_metadata(net.extras, model.metadata) for line in lines(extra, "\t"))
    return "\n".join([*out, "</net>", ""])


class _GraphEncoder:
    """`lines` is the <layers> and <edges> of a graph; `inputs` and `outputs` are ids of layers."""

    def __init__(self, graph: Graph, places: Places, indent: str) -> None:
        self._graph, self._places, self._indent = graph, places, indent + "\t"
        self._count = 0
        self._ends: dict[Value, str] = {}  # where the edges from a value start
        self._edges: list[str] = []
        self._bounds = PortBounds()
        self._sizes: dict[tuple[int, ...], str] = {}
        self._layer_names: set[str] = set()
        self._node_names = {node.name for node in graph.nodes}
        self._wanted_names: dict[Value, str] = {}  # names that the layers of outputs must have
        self._added_names: dict[Value, list[str]] = {}  # tensor names that the interface needs
        self._passed_on: dict[Value, str] = {}  # outputs that need a layer of their own, with its name
        self._keep_interface()
        self.lines = [f"{indent}<layers>"]
        self.inputs = [self._parameter(value) for value in graph.inputs]
        for node in graph.nodes:
            self._node(node)
        for value in graph.constants:
            if value not in self._ends:
                self._constant(value)
        self.outputs = [self._result(*pair) for pair in zip(graph.outputs, graph.declarations, strict=True)]
        self.lines += [f"{indent}</layers>", f"{indent}<edges>", *self._edges, f"{indent}</edges>"]

    def _keep_interface(self) -> None:
        graph = self._graph
        for value in graph.inputs:
            if _port(value).layer is None:
                self._added_names[value] = [value.name]
        for value, declaration in zip(graph.outputs, graph.declarations, strict=True):
            result = declaration.source
            if not isinstance(result, Result):
                self._added_names.setdefault(value, []).append(value.name)
            elif result.legacy_name is not None and not value.is_input:
                node = value.producer
                name = value.name if result.legacy_name == _port(value).name else result.legacy_name
                if node is None or len(node.outputs) == 1:
                    self._wanted_names[value] = name
                    self._node_names.add(name)
                elif name == f"{node.name}.{value.index}":
                    self._wanted_names[node.outputs[0]] = node.name
                else:
                    self._passed_on[value] = name
                    self._node_names.add(name)

    def _parameter(self, value: Value) -> int:
        if value.default is not None:
            raise UsageError(f"the input {value} has a default, which an IR file cannot hold")
        port = _port(value)
        layer = port.layer or _NEW_LAYER
        data = dict(layer.data)
        # A body's input is told more by its layer each time that OpenVINO reads the file.
        in_body = self._graph.parent is not None and not contradicts(port.declared, value.type)
        if port.layer is None or not (in_body or value.type == port.declared):
            data |= {"shape": types.shape_text(value.shape), "element_type": types.element_type(value.dtype)}
        name = layer.attributes.get("name") if port.name == value.name else None
        return self._layer(layer, name or self._free_name(value.name), "Parameter", "opset1", data, (), [value])

    def _constant(self, value: Value) -> None:
        tensor = value.const
        assert tensor is not None
        layer = _port(value).layer or _NEW_LAYER
        offset, size = self._places[tensor]
        data = {
            "element_type": types.element_type(tensor.dtype),
            "shape": write_attribute(tensor.shape),
            "offset": str(offset),
            "size": str(size),
        }
        name = self._wanted_names.get(value) or self._free_name(layer.attributes.get("name") or value.name)
        self._layer(layer, name, "Const", "opset1", data, (), [value])

    def _result(self, value: Value, declaration: Declaration) -> int:
        result = declaration.source
        if passing := self._passed_on.pop(value, None):
            data = {"destination_type": types.element_type(value.dtype)}
            self._layer(_NEW_LAYER, passing, "Convert", "opset1", data, [value], [value])
        if isinstance(result, Result):
            layer, name = result.layer, result.layer.attributes.get("name", "")
            header = {} if result.names is None else {"output_names": _joined(_renamed(result.names, value))}
        else:
            layer, name, header = _NEW_LAYER, self._free_name(f"{value.name}/result"), {}
        return self._layer(layer, name, "Result", "opset1", layer.data, [value], (), header)

    def _node(self, node: Node) -> None:
        inputs = [value for value in node.inputs if value is not None]
        for value in inputs:
            if value not in self._ends:
                self._constant(value)
        name = self._wanted_names.get(node.outputs[0]) if node.outputs else None
        if name is None:
            is_free = node.name and node.name not in self._layer_names and node.name not in self._wanted_names.values()
            name = node.name if is_free else self._free_name(node.label or node.op)
        layer = layer_of(node)
        version = node.domain or ("extension" if node.op == OUTSIDE_OPSETS else f"opset{node.version}")
        type = layer.attributes.get("type") or (node.op if node.domain else _SPELLINGS.get(node.op, node.op))
        bodies = self._bodies(node) if node.bodies else ()
        self._bounds.learn(node)
        version = layer.attributes.get("version", version)
        self._layer(layer, name, type, version, layer.data, inputs, node.outputs, more=bodies)

    def _bodies(self, node: Node) -> list[str]:
        indent = self._indent + "\t"
        out: list[str] = []
        for tag, graph in node.attributes.items():
            if not isinstance(graph, Graph):
                continue
            body = _GraphEncoder(graph, self._places, indent + "\t")
            prefix = tag.removesuffix("body")
            if (links := node.attributes.get(f"{prefix}port_map")) is not None:
                items = tuple(_link(link, len(node.inputs), body) for link in links)
                out += lines(Markup(f"{prefix}port_map", {}, "", items), indent)
            if (edges := node.attributes.get(f"{prefix}back_edges")) is not None:
                ends = ({"from-layer": str(body.outputs[a]), "to-layer": str(body.inputs[b])} for a, b in edges)
                out += lines(Markup(f"{prefix}back_edges", {}, "", tuple(Markup("edge", e) for e in ends)), indent)
            net = graph.source if isinstance(graph.source, Net) else Net()
            out += [f"{indent}<{tag}{spelled(net.attributes)}>", *body.lines]
            out += (line for extra in net.extras for line in lines(extra, indent + "\t"))
            out.append(f"{indent}</{tag}>")
        return out

    def _layer(
        self,
        layer: Layer,
        name: str,
        type: str,
        version: str,
        data: Mapping[str, str],
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        header: Mapping[str, str] | None = None,
        more: Sequence[str] = (),
    ) -> int:
        for value in inputs:
            if value not in self._ends:
                self._constant(value)
        number, indent, out = self._count, self._indent, self.lines
        self._count += 1
        self._layer_names.add(name)
        own = {"id": str(number), "name": name, "type": type, "version": version}
        out.append(f"{indent}<layer{spelled({**own, **layer.attributes, **own, **(header or {})})}>")
        if data:
            out.append(f"{indent}\t<data{spelled(data)} />")
        for extra in layer.extras:
            out += lines(extra, indent + "\t")
        if inputs:
            out.append(f"{indent}\t<input>")
            for index, value in enumerate(inputs):
                self._port(index, value, (), layer.input_extras[index] if index < len(layer.input_extras) else ())
                self._edges.append(f'{indent}<edge {self._ends[value]} to-layer="{number}" to-port="{index}" />')
            out.append(f"{indent}\t</input>")
        if outputs:
            out.append(f"{indent}\t<output>")
            for index, value in enumerate(outputs, len(inputs)):
                port = _port(value)
                names = (*_renamed(port.names, value), *self._added_names.get(value, ()))
                self._port(index, value, () if value in self._passed_on else names, port.extras)
                self._ends[value] = f'from-layer="{number}" from-port="{index}"'
            out.append(f"{indent}\t</output>")
        out += [*more, f"{indent}</layer>"]
        return number

    def _port(self, number: int, value: Value, names: Sequence[str], extras: Sequence[Markup]) -> None:
        indent = self._indent + "\t\t"
        named = f' names="{escape(_joined(names))}"' if names else ""
        start = f'{indent}<port id="{number}" precision="{types.precision(value.dtype)}"{named}'
        shape = tuple([self._bounds.written(dim) for dim in value.shape or ()])
        if shape not in self._sizes:
            self._sizes[shape] = "".join(f"\n{indent}\t<dim>{dim}</dim>" for dim in shape)
        inner = self._sizes[shape] + "".join([f"\n{line}" for extra in extras for line in lines(extra, indent + "\t")])
        self.lines.append(f"{start}>{inner}\n{indent}</port>" if inner else f"{start} />")

    def _free_name(self, name: str) -> str:
        while name in self._layer_names or name in self._node_names:
            name = f"{name}_{self._count}"
        return name


def layer_of(node: Node) -> Layer:
    """What the file held for the node, or what it is to hold for a new one."""
    if isinstance(node.source, Layer):
        return node.source
    first = node.inputs[0] if node.inputs else None
    compressed = node.facts.dequantizes and first is not None and first.dtype in (DType.F16, DType.BF16)
    return Layer({}, _data(node), _DECOMPRESSION if compressed else (), (), (), ())


def _port(value: Value) -> Port:
    return value.source if isinstance(value.source, Port) else _NEW_PORT


def _renamed(names: tuple[str, ...], value: Value) -> tuple[str, ...]:
    """The names, with the value's present name in the place of the one that it was read with."""
    old, values = _port(value).name, value.graph._values
    # A second name gives way to a value that was renamed to it.
    names = tuple([n for n in names if (other := values.get(n, value)) is value or _port(other).name in ("", n)])
    if not old or old == value.name:
        return names
    return (value.name, *(name for name in names if name != old))


def _joined(names: Sequence[str]) -> str:
    return ",".join([name.replace(",", "\\,") for name in dict.fromkeys(names)])


def _data(node: Node) -> dict[str, str]:
    """The attributes of a new layer. Defaults are spelled out, since OpenVINO's reader has others for some."""
    found = None if node.domain else opsets.signature(node.op, node.version)
    data = dict(found.defaults) if found else {}
    for name, value in node.attributes.items():
        if not isinstance(value, Graph) and not name.endswith(("port_map", "back_edges")):
            data[name] = write_attribute(value)
    return data


def _link(link: Link, input_count: int, body: _GraphEncoder) -> Markup:
    is_input = link.direction == "input"
    outer = -1 if link.outer is None else link.outer + (0 if is_input else input_count)
    inner = (body.inputs if is_input else body.outputs)[link.inner]
    return Markup(
        link.direction, {"external_port_id": str(outer), "internal_layer_id": str(inner), **dict(link.options)}
    )
