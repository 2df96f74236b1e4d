"""Edits a model so that chosen nodes compute in float16, and chosen weights are stored in it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import attrs

from regraft import DType, Graph, Model, Node, Tensor, TensorType, Value, generic
from regraft_passes.precision.float16.switches import Switch, half_attributes
from regraft_passes.precision.float16.terms import Port, is_weight, reading, returning, weights_of


@attrs.frozen
class Plan:
    """One version of the model.

    The nodes in `switches` compute in float16. Those in `storing` let their weights be stored in it, however they
    compute. `inputs` and `outputs` are the model's own that become float16.
    """

    switches: Mapping[Node, Switch]
    storing: Collection[Node]
    inputs: Collection[Value] = ()
    outputs: Collection[Port] = ()

    @property
    def is_idle(self) -> bool:
        weights = (weight for node in self.storing for weight in weights_of(node))
        return not (self.switches or self.inputs or self.outputs or any(map(self.stores_half, weights)))

    def stores_half(self, weight: Value) -> bool:
        """A weight is stored once, so one reader that needs float32 decides for all."""
        readers = [node for node, _ in reading(weight)]
        return bool(readers) and all(node in self.switches or node in self.storing for node in readers)


class Writer:
    """It rounds each weight once, for all the plans that are tried."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._rounded: dict[Value, Tensor] = {}

    def write(self, plan: Plan) -> None:
        graph = self._model.graph
        reads = {*plan.outputs, *(port for switch in plan.switches.values() for port in switch.reads)}
        halves = {*plan.inputs, *(value for switch in plan.switches.values() for value in switch.gives)}
        restated = [(node, changed) for node in plan.switches if (changed := half_attributes(node))]
        values = [value for inner in graph.graphs() for value in _values_of(inner) if value.dtype is DType.F32]
        stored = {value for value in values if is_weight(value) and plan.stores_half(value)}
        for value in values:
            uses = reading(value)
            half, wide = [use for use in uses if use in reads], [use for use in uses if use not in reads]
            if value in halves:
                _convert(value, DType.F32, wide)
            elif value in stored or (value.const is not None and half and not is_weight(value)):
                self._store(value, half, wide if value in stored else ())
            else:
                _convert(value, DType.F16, half)
        for node, changed in restated:
            node.graph.replace(node, node.with_inputs(*node.inputs, **changed))
        if plan.inputs or plan.outputs:
            halved = {value: TensorType(DType.F16, value.shape) for value in plan.inputs}
            graph.set_input_types({value: value.type for value in graph.inputs} | halved)
        self._model.settle()
        for node in graph.walk() if restated or reads else ():
            _drop_if_idle(node)

    def _store(self, value: Value, half: Sequence[Port], wide: Sequence[Port]) -> None:
        assert value.const is not None
        graph, name = value.graph, value.name
        if value not in self._rounded:
            self._rounded[value] = Tensor.of(value.const.array, DType.F16)
        rounded = graph.add_constant(self._rounded[value], graph.model.fresh_name(f"{name}/float16"))
        measuring = [use for use in value.uses if use[0].facts.reads_only_shape]
        _point([*half, *wide, *measuring], rounded)
        _convert(rounded, DType.F32, wide)
        if not value.uses:
            graph.prune([value])
            graph.rename(rounded, name)


def _values_of(graph: Graph) -> list[Value]:
    return [*graph.inputs, *graph.constants, *(value for node in graph.nodes for value in node.outputs)]


def _convert(value: Value, dtype: DType, ports: Sequence[Port]) -> None:
    """One Cast serves all these readers. It lies outside the bodies that capture the value, so that it runs once."""
    graph, model = value.graph, value.graph.model
    returns = [port for port in ports if not port[0].outputs and port in returning(value)]
    for results, port in returns:
        if results.graph is not graph:  # a body returns only values of its own
            _point([(results, port)], results.graph.add(generic.Cast(value, to=dtype)))
    ports = [port for port in ports if port not in returns or port[0].graph is graph]
    if not ports:
        return
    readers = [_holder_in(graph, port[0]) for port in ports if port not in returns]
    name = value.name
    cast = graph.add(
        generic.Cast(value, to=dtype),
        before=min(readers, key=lambda node: node.position, default=None),
        name=model.fresh_name(f"{name}/{dtype}"),
    )
    _point(ports, cast)
    if returns and graph is model.graph:
        graph.rename(value, model.fresh_name(f"{name}/uncast"))
        graph.rename(cast, name)


def _holder_in(graph: Graph, node: Node) -> Node:
    while node.graph is not graph and node.graph.owner is not None:
        node = node.graph.owner
    return node


def _point(ports: Sequence[Port], value: Value) -> None:
    for node, port in ports:
        node.graph.set_input(node, port, value)


def _drop_if_idle(node: Node) -> None:
    """A model that was partly in float16 had Casts that now change nothing."""
    source = node.inputs[0] if node.op == "Cast" and not node.domain else None
    if source is not None and source.dtype is node.output.dtype is DType.F16 and node not in node.graph.model.kept:
        node.graph.replace(node, source)
