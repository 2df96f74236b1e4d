"""Quantization annotations and sharding specs. The file ties them to names, and regraft to values."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from regraft.dialects.onnx.io.protos import pb
from regraft.ir.graph import Graph
from regraft.ir.marks import Mark
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value


@attrs.frozen(eq=False)
class _Parameter(Mark):
    """On a scale or zero point."""


@attrs.frozen(eq=False)
class _Quantized(Mark):
    annotation: pb.TensorAnnotation
    parameters: tuple[_Parameter, ...]


@attrs.frozen(eq=False)
class _Made(Mark):
    """On the results of every node of a sharded model. A node whose results lack its own was made by a rewrite."""

    op: str
    outputs: list[str]


@attrs.frozen(eq=False)
class _Placed(Mark):
    """On the results of a node, for one of its device configurations."""

    configuration: Any
    op: str


@attrs.frozen(eq=False)
class _Sharded(Mark):
    placed: _Placed
    spec: Any
    is_result: bool


def mark_values(model: Model) -> None:
    """For a model that has just been read. Scales and zero points are kept, though no node need read them."""
    parameters: dict[Value, _Parameter] = collections.defaultdict(_Parameter)
    for graph in model.graphs():
        for annotation in getattr(graph.source, "quantization_annotation", ()):
            model._is_marked = True
            value = _find(graph, annotation.tensor_name)
            found = [_find(graph, entry.value) for entry in annotation.quant_parameter_tensor_names]
            marks = tuple(parameters[item] for item in found if item is not None)
            if value is not None and len(marks) == len(found):
                keys = (entry.key for entry in annotation.quant_parameter_tensor_names)
                value.marks += (_Quantized(annotation, marks, claim=frozenset(zip(keys, marks, strict=True))),)
    may_be_sharded = model.source.configuration or model.source.ir_version >= 11
    if may_be_sharded and any(node.source.device_configurations for graph in model.graphs() for node in graph._nodes):
        model._is_marked = True
        for node in (node for graph in model.graphs() for node in graph._nodes):
            made = _Made(node.op, node.source.output[:])
            for value in node.outputs:
                value.marks += (made,)
            for configuration in node.source.device_configurations:
                _mark_ports(node, configuration)
    for value, mark in parameters.items():
        value.marks += (mark,)
    if parameters:
        model.kept |= {value for value in parameters if value in value.graph._constants}


def _find(graph: Graph | None, name: str) -> Value | None:
    while graph is not None and name not in graph._values:
        graph = graph.parent
    return None if graph is None else graph._values[name]


def _mark_ports(node: Node, configuration: Any) -> None:
    placed = _Placed(configuration, node.op)
    for value in node.outputs:
        value.marks += (placed,)
    ports = {value.name: value for value in _ports(node)}
    for spec in configuration.sharding_spec:
        if (port := ports.get(spec.tensor_name)) is not None:
            port.marks += (_Sharded(placed, spec, port.producer is node),)


def _ports(node: Node) -> list[Value]:
    return list(dict.fromkeys(value for value in (*node.inputs, *node.outputs) if value is not None and value.name))


class AnnotationWriter:
    """States them anew for an edited model. `name_of` gives the name under which a value is written."""

    def __init__(self, model: Model, name_of: Callable[[Value], str]) -> None:
        self._name_of = name_of
        self._bearers: dict[Mark, list[Value]] = {}
        self._stated: set[Mark] = set()  # the configurations that some node still has in its source
        for graph in model.graphs():
            for value in (*graph.inputs, *graph.constants, *(v for node in graph.nodes for v in node.outputs)):
                for mark in value.marks if value.name else ():
                    self._bearers.setdefault(mark, []).append(value)
            for node in graph.nodes:
                self._stated.update(mark for mark in _placements(node) if mark.configuration in _configurations(node))
        self._quantized: dict[Graph, dict[Any, tuple[_Quantized, Value, list[Value]]]] = {}
        for mark, values in self._bearers.items():
            if isinstance(mark, _Quantized):
                for value in values:
                    self._place(mark, value)

    def _place(self, mark: _Quantized, value: Value) -> None:
        """An annotation belongs to the outermost graph that sees all its values. Without one of them it is void."""
        for graph in (value.graph, *(v.graph for item in mark.parameters for v in self._bearers.get(item, ()))):
            seen = (next(filter(graph.sees, self._bearers.get(item, ())), None) for item in mark.parameters)
            parameters = [item for item in seen if item is not None]
            if graph.sees(value) and len(parameters) == len(mark.parameters):
                self._quantized.setdefault(graph, {}).setdefault((value, mark.claim), (mark, value, parameters))
                return

    def write_graph(self, graph: Graph, proto: pb.GraphProto) -> None:
        proto.ClearField("quantization_annotation")
        for mark, value, parameters in self._quantized.get(graph, {}).values():
            annotation = proto.quantization_annotation.add(tensor_name=self._name_of(value))
            for entry, parameter in zip(mark.annotation.quant_parameter_tensor_names, parameters, strict=True):
                annotation.quant_parameter_tensor_names.add(key=entry.key, value=self._name_of(parameter))

    def write_node(self, node: Node, proto: pb.NodeProto) -> None:
        proto.ClearField("device_configurations")
        own = {item.configuration_id: (item, list(_own_specs(node, item))) for item in _configurations(node)}
        for placed, specs in self._inherited(node).items():
            own.setdefault(placed.configuration.configuration_id, (placed.configuration, []))[1].extend(specs)
        for configuration, specs in own.values():
            target = proto.device_configurations.add()
            target.CopyFrom(configuration)
            target.ClearField("sharding_spec")
            for spec, value in specs:
                if all(other.tensor_name != self._name_of(value) for other in target.sharding_spec):
                    target.sharding_spec.append(spec)
                    target.sharding_spec[-1].tensor_name = self._name_of(value)

    def _inherited(self, node: Node) -> dict[_Placed, list[tuple[Any, Value]]]:
        """What nodes that are gone have left to this one, which a rewrite made or which was merged with them."""
        made = (mark for value in node.outputs for mark in value.marks if isinstance(mark, _Made))
        is_new = node.source is None or all((m.op, m.outputs) != (node.op, node.source.output[:]) for m in made)
        found: dict[_Placed, list[tuple[Any, Value]]] = {
            mark: [] for mark in _placements(node) if mark not in self._stated and (is_new or mark.op == node.op)
        }
        for value in _ports(node):
            for mark in value.marks:
                if not isinstance(mark, _Sharded) or mark.is_result != (value.producer is node):
                    continue
                if mark.placed in found or (is_new and mark.placed not in self._stated):
                    found.setdefault(mark.placed, []).append((mark.spec, value))
        return found


def _configurations(node: Node) -> Any:
    return () if node.source is None else node.source.device_configurations


def _placements(node: Node) -> list[_Placed]:
    return [mark for value in node.outputs for mark in value.marks if isinstance(mark, _Placed)]


def _own_specs(node: Node, configuration: Any) -> Iterator[tuple[Any, Value]]:
    """Each spec in the node's source, with the value that it now is about."""
    specs = {
        value: [m.spec for m in value.marks if isinstance(m, _Sharded) and m.placed.configuration == configuration]
        for value in _ports(node)
    }
    has_same_result = any(mark.configuration == configuration for mark in _placements(node))
    places = [*zip(node.source.input, node.inputs, strict=False), *zip(node.source.output, node.outputs, strict=False)]
    for spec in configuration.sharding_spec:
        in_place = [value for name, value in places if name == spec.tensor_name and value in specs and value]
        bearers = [value for value in (*in_place, *specs) if spec in specs[value]]
        if not bearers and has_same_result:  # such as a weight that has been scaled, or an operand behind a new Cast
            bearers = [value for value in in_place if not specs[value] and _has_axes(value, spec)]
        if bearers:
            yield spec, bearers[0]


def _has_axes(value: Value, spec: Any) -> bool:
    return value.rank is None or all(-value.rank <= dim.axis < value.rank for dim in spec.sharded_dim)
