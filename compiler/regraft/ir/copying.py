"""Copies of models, and of nodes into another graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from regraft.ir import inference
from regraft.ir.filler import GraphFiller
from regraft.ir.graph import Declaration, Graph
from regraft.ir.inputs import with_own_symbols
from regraft.ir.marks import hand_on_marks
from regraft.ir.model import Model
from regraft.ir.nodes import MAX_SIZES, Node, Value
from regraft.ir.ops import OpFacts
from regraft.ir.sizes import Size
from regraft.ir.types import without_shape

# Gives the facts, attributes and source that the copy of a node is to have.
Respell = Callable[[Node], tuple[OpFacts, Mapping[str, Any], Any]]


def _as_it_is(node: Node) -> tuple[OpFacts, Mapping[str, Any], Any]:
    return node.facts, node.attributes, node.source


def copy_model(model: Model, twins: dict[Any, Any] | None = None) -> Model:
    """`twins` is filled with the copy of each graph, node and value."""
    model.settle()
    twin = empty_like(model)
    twins = {} if twins is None else twins
    _fill(twin.graph, model.graph, twins, _as_it_is)
    twin.functions = _copy_functions(twin, model.functions, twins)
    twin.kept = frozenset(twins[item] for item in model.kept if item in twins)
    twin._names |= model._names
    twin._stems |= model._stems
    twin._name_counter, twin._assumed = model._name_counter, set(model._assumed)
    twin.log.version, twin.open_sizes = model.log.version, model.open_sizes
    return twin


def empty_like(model: Model) -> Model:
    """A model of the same format, versions and metadata, without nodes or functions."""
    twin = Model(model.dialect, model.opsets)
    twin.metadata, twin.path, twin.source = model.metadata, model.path, model.source
    twin.graph.name, twin._store, twin._side_files = model.graph.name, model._store, model._side_files
    twin._is_marked, twin._has_chosen_opset = model._is_marked, model._has_chosen_opset
    return twin


def without_nodes(model: Model) -> Model:
    """Like `empty_like`, with copies of the functions."""
    twin = empty_like(model)
    twin.functions = _copy_functions(twin, model.functions, {})
    return twin


def copy_apart(item: Node | Value, twins: dict[Any, Any], model: Model, suffix: str) -> Any:
    """A copy of a node or a constant that belongs to `model` without being in its graphs, for `extract` to take.

    The copy reads what `twins` gives for its operands and captures, but is not among their uses. Its names get the
    suffix. What its bodies hold is added to `twins`.
    """
    taken, model._names = model._names, set()  # the model must go on choosing the names that it would have chosen
    try:
        return _copy_apart(item, twins, Graph(model), suffix)
    finally:
        model._names = taken


def _copy_apart(item: Node | Value, twins: dict[Any, Any], graph: Graph, suffix: str) -> Any:
    graph.own_opsets = item.graph.opsets
    if isinstance(item, Value):
        twin = _copy_constant(GraphFiller(graph), item)
        twin.name, twin.source = item.name + suffix, None
        return twin
    outside = set(twins.values())
    _copy_nodes(GraphFiller(graph), [item], twins, _as_it_is)
    node = twins[item]
    readers = [node, *node.nested()]
    readers += [body._results for holder in readers for body in holder.bodies]
    for reader in readers:
        for port, value in enumerate(reader.inputs):
            if value in outside:
                del value.uses[reader, port]
    node.name = node.name and node.name + suffix
    for value in node.outputs:
        value.name, value.source = value.name and value.name + suffix, None
    return node


def extract(
    model: Model, nodes: Iterable[Node], outputs: Sequence[Value], inputs: Sequence[Value] = (), infers: bool = True
) -> Model:
    """A new model of these nodes of one graph, returning `outputs` under their names.

    Constants come along. Every other value that the nodes read becomes an input, after those in `inputs`.
    Unless it `infers`, the types stay those of the whole model and equal small constants are merged, which is enough
    for a part that is only to be run.
    """
    model.settle()
    part = empty_like(model)
    graph = part.graph
    members = sorted(dict.fromkeys(nodes), key=lambda node: (node.position, node.serial))
    inside = set(members)
    for home in dict.fromkeys(node.graph for node in members):
        if home.opsets is not model.opsets:  # a function has its own
            part.opsets = MappingProxyType({**part.opsets, **home.opsets})
    filler = GraphFiller(graph)
    twins: dict[Any, Any] = {}
    renewed: dict[Size, Size] = {}
    shared: dict[bytes, Value] = {}
    for value in [*inputs, *(value for node in members for value in node.dependencies()), *outputs]:
        if value in twins or (value.producer in inside and value not in inputs):
            continue
        if value.producer is None and not value.is_input and value not in inputs:
            twins[value] = _copy_constant(filler, value) if infers else _shared_constant(filler, value, shared)
        else:
            twins[value] = filler.input(value.name, with_own_symbols(value.type, renewed), value.default)
            twins[value].source = value.source if value.is_input and value.graph is model.graph else None
            twins[value].marks = value.marks
    _copy_nodes(filler, members, twins, _as_it_is)
    filler.finish([], [])
    called = called_functions(model, members)
    part.functions = _copy_functions(part, {key: f for key, f in model.functions.items() if key in called}, twins)
    if infers:
        inference.infer_model(part)
    for value in outputs:
        if twins[value].shape is None and twins[value].producer is not None:
            part.log.set_type(twins[value], with_own_symbols(value.type, renewed), None)
    graph.set_outputs([twins[value] for value in outputs])
    return part


def as_function(nodes: Sequence[Node], results: Sequence[Value]) -> tuple[Graph, list[Value]]:
    """A function with copies of these nodes, which are in order, and the values that a call of it must pass."""
    graph = nodes[0].graph
    function, inside = Graph(graph.model), set(nodes)
    domains = {"", *(inner.domain for node in nodes for inner in (node, *node.nested()))}
    function.own_opsets = {domain: version for domain, version in graph.opsets.items() if domain in domains}
    filler, twins, arguments = GraphFiller(function), dict[Any, Any](), []
    for value in dict.fromkeys(value for node in nodes for value in node.dependencies()):
        if value.const is not None and (value.rank == 0 or (value.rank == 1 and value.sizes is not None)):
            twins[value] = filler.constant(value.name, value.const.plain())
        elif value.producer not in inside:
            twins[value] = filler.input(value.name, without_shape(value.type))
            twins[value].marks = value.marks
            arguments.append(value)
    _copy_nodes(filler, nodes, twins, _as_it_is)
    for node in function.nodes:
        for value in node.outputs:
            value.source = None
    filler.finish([twins[value] for value in results], [Declaration()] * len(results))
    inference.infer_graph(function)
    return function, arguments


def _shared_constant(filler: GraphFiller, value: Value, shared: dict[bytes, Value]) -> Value:
    """Exporters write thousands of equal small constants, and a runtime takes its time over each one."""
    if value.const is None or value.const.size > MAX_SIZES or not value.const.dtype.is_integer:
        return _copy_constant(filler, value)
    if value.const.digest not in shared:
        shared[value.const.digest] = _copy_constant(filler, value)
    return shared[value.const.digest]


def called_functions(model: Model, nodes: Iterable[Node]) -> set[tuple[str, str]]:
    """The functions that these nodes call, from their bodies and through other functions too."""
    called: set[tuple[str, str]] = set()
    pending = list(nodes) if model.functions else []
    while pending:
        node = pending.pop()
        pending += (inner for body in node.bodies for inner in body.nodes)
        key = (node.domain, node.op)
        if key in model.functions and key not in called:
            called.add(key)
            pending += model.functions[key].nodes
    return called


def inline(
    body: Graph, arguments: Sequence[Value | None], before: Node, respell: Respell = _as_it_is
) -> list[Value | None]:
    """Copy the nodes of a body or function to just before a node, and return what it returns for `arguments`.

    The copies keep their names where the name occurs nowhere else in the model.
    """
    graph = before.graph
    model = graph.model
    twins: dict[Any, Any] = dict.fromkeys(body.inputs) | dict(zip(body.inputs, arguments, strict=False))
    unique = body.parent is graph  # else it is a function, whose names repeat with each call

    def name_for(name: str, stem: str) -> str:
        return name if not name or (unique and name not in graph._values) else model.fresh_name(stem)

    for value, argument in zip(body.inputs, arguments, strict=False):
        if argument is not None:
            hand_on_marks(value, argument)
    for value in body.constants:
        twin = twins[value] = Value(graph, name_for(value.name, "const"), value.type, value.const)
        twin.default, twin.marks = value.default, value.marks
        model.log.add_value(twin, constant=True)
    count = len(body.nodes)
    low = max(
        [before.position - 1]
        + [v.producer.position for v in before.dependencies() if v.producer is not None and v.graph is graph]
    )
    for number, node in enumerate(body.nodes, 1):
        facts, attributes, source = respell(node)
        bodies: list[tuple[Graph, Graph]] = []
        attributes = _with_empty_bodies(attributes, graph, bodies)
        for old, new in bodies:
            _fill(new, old, twins, respell)
        inputs = [twins.get(value, value) for value in node.inputs]
        names = [name_for(value.name, node.op.lower()) for value in node.outputs]
        twin_node = graph.add_node(facts, inputs, attributes, names, name="", before=before, source=source)
        model.log.set(twin_node, "name", node.name and model.fresh_name(node.name))
        model.log.note(twin_node, "position", low + (before.position - low) * number / (count + 1))
        for value in twin_node.dependencies():
            model.log._check_order(twin_node, value)
        for inner in twin_node.nested():
            inference.mark_stale(inner)
        twins.update(zip(node.outputs, twin_node.outputs, strict=True))
        for value, twin in zip(node.outputs, twin_node.outputs, strict=True):
            twin.marks = value.marks
            if twin.dtype is None and value.dtype is not None and unique:
                inference.inherit(twin, value)
    if model._is_marked and (kept := {twins[item] for item in model.kept if item in twins and _is_marked(item)}):
        model.log.note(model, "kept", model.kept | kept)
    return [twins.get(value, value) for value in body.outputs]


def _is_marked(item: Node | Value) -> bool:
    return isinstance(item, Value) and item.const is not None and bool(item.marks)


def _copy_functions(
    model: Model, functions: Mapping[tuple[str, str], Graph], twins: dict[Any, Any]
) -> Mapping[tuple[str, str], Graph]:
    copies = {key: Graph(model) for key in functions}
    for key, function in functions.items():
        _fill(copies[key], function, twins, _as_it_is)
    return MappingProxyType(copies)


def _fill(twin: Graph, graph: Graph, twins: dict[Any, Any], respell: Respell) -> None:
    twin.name, twin.source, twin.own_opsets = graph.name, graph.source, graph.own_opsets
    twins[graph] = twin
    filler = GraphFiller(twin)
    for value in graph.inputs:
        twins[value] = filler.input(value.name, value.type, value.default)
        twins[value].source, twins[value].marks = value.source, value.marks
    for value in graph.constants:
        twins[value] = _copy_constant(filler, value)
    _copy_nodes(filler, graph.nodes, twins, respell)
    filler.finish([twins.get(value, value) for value in graph.outputs], graph.declarations)


def _copy_constant(filler: GraphFiller, value: Value) -> Value:
    twin = filler.constant(value.name, value.const, value.type)
    twin.default, twin.source, twin.marks = value.default, value.source, value.marks
    return twin


def _copy_nodes(filler: GraphFiller, nodes: Iterable[Node], twins: dict[Any, Any], respell: Respell) -> None:
    for node in nodes:
        facts, attributes, source = respell(node)
        bodies: list[tuple[Graph, Graph]] = []
        if node.bodies or respell is not _as_it_is:
            attributes = _with_empty_bodies(attributes, filler.graph, bodies)
        names = [filler.graph.model.fresh_name("cut") if v in twins and v.name else v.name for v in node.outputs]
        twin = twins[node] = filler.node(facts, node.name, attributes, names, node.position)
        twin.source, twin.fault = source, node.fault
        filler.connect(twin, [twins.get(value, value) for value in node.inputs])
        for old, new in bodies:
            _fill(new, old, twins, respell)
        for value, twin_value in zip(node.outputs, twin.outputs, strict=True):
            twin_value._set_type(value.type)
            twin_value._sizes, twin_value.source, twin_value.marks = value._sizes, value.source, value.marks
            twins.setdefault(value, twin_value)


def _with_empty_bodies(
    attributes: Mapping[str, Any], parent: Graph, pairs: list[tuple[Graph, Graph]]
) -> dict[str, Any]:
    def renew(item: Any) -> Any:
        if isinstance(item, Graph):
            pairs.append((item, Graph(parent.model, parent=parent)))
            return pairs[-1][1]
        return tuple(map(renew, item)) if isinstance(item, tuple) and item and isinstance(item[0], Graph) else item

    return {name: renew(item) for name, item in attributes.items()}
