"""Keeps types and sizes current. An edit marks its readers stale; they are inferred again in order."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from regraft.errors import ShapeError
from regraft.ir.dialect import Sizes
from regraft.ir.nodes import MAX_SIZES, RESULTS, SIZE_DTYPES, Node, Value
from regraft.ir.sizes import Dim, Size, symbol, symbols
from regraft.ir.types import UNKNOWN, TensorType, Type, common_type, contradicts

if TYPE_CHECKING:
    from regraft.ir.graph import Graph
    from regraft.ir.model import Model

# A larger expression becomes a symbol, so that the cost of a node does not grow with the depth of the graph.
_MAX_WEIGHT = 24


def mark_stale(node: Node, forget: bool = False) -> None:
    """Have the node inferred again. With `forget`, an operand has changed, so the old types no longer hold."""
    at: Node | None = node
    while at is not None:
        if at.facts is not RESULTS:
            graph = at.graph
            if at not in graph._stale:
                heapq.heappush(graph._queue, (at.position, at.serial, at))
            graph._stale[at] = forget or graph._stale.get(at, False)
        at = at.graph.owner


def settle(graph: Graph) -> None:
    """Infer every stale node, and those that it makes stale."""
    while graph._queue:
        node = heapq.heappop(graph._queue)[2]
        if node in graph._stale:
            if node.removed or node.graph is not graph:
                del graph._stale[node]
            else:
                infer_node(node)


def infer_model(model: Model) -> None:
    """Infer everything anew from the types of the inputs."""
    for value in model.graph.inputs:
        for dim in value.shape or ():
            for atom in symbols(dim):
                if atom in model._assumed:
                    model.log.note(atom, "low", 0)
    model._assumed.clear()
    infer_graph(model.graph)
    for graph in _callers_first(model):
        bind(graph, _argument_types(model, graph), forget=True)
        infer_graph(graph)
    model.settle()


def infer_graph(graph: Graph) -> None:
    for node in graph.nodes:
        infer_node(node, forget=True, spread=False)
    graph._stale.clear()
    graph._queue.clear()


def _callers_first(model: Model) -> list[Graph]:
    model._calls = {key: [] for key in model.functions}
    calls = model._calls
    for node in model.nodes() if calls else ():
        calls.get((node.domain, node.op), []).append(node)
    done, pending = {model.graph: None}, dict(model.functions)
    while pending:
        ready = [key for key in pending if all(node.graph.root in done for node in calls[key])] or list(pending)
        done |= dict.fromkeys(pending.pop(key) for key in ready)
    return list(done)[1:]


def _argument_types(model: Model, function: Graph) -> list[Type]:
    """The types of a function's inputs, as far as all its calls agree on them."""
    calls = next(model._calls[key] for key, graph in model.functions.items() if graph is function)
    types = []
    for index in range(len(function.inputs)):
        given = [call.inputs[index] if index < len(call.inputs) else None for call in calls]
        type = given[0].type if given and given[0] else UNKNOWN
        for value in given[1:]:
            type = common_type(type, value.type if value else UNKNOWN)
        types.append(type)
    return types


def infer_node(node: Node, forget: bool = False, spread: bool = True) -> None:
    graph = node.graph
    model = graph.model
    dialect = model.dialect
    forget = graph._stale.get(node, False) or forget
    for body in node.bodies:
        bind(body, dialect.body_input_types(node, body), forget)
        if spread:
            settle(body)
        else:
            infer_graph(body)
    graph._stale.pop(node, None)
    if forget and spread:
        model._suspects.append(node)
    fault = None
    try:
        definition = node.facts.definition
        types = definition.infer(node) if definition else dialect.infer(node)
    except ShapeError as error:
        types, fault = (), str(error)
    if fault != node.fault:
        if fault and node.fault is None:
            model._new_faults.append((node, forget))
        model.log.note(node, "fault", fault)
    before = [(value.type, value._sizes) for value in node.outputs] if spread else []
    carries_sizes = False
    for index, value in enumerate(node.outputs):
        _update(value, types[index] if index < len(types) else UNKNOWN, forget)
        carries_sizes = carries_sizes or (value.dtype in SIZE_DTYPES and _is_short(value))
    if carries_sizes and not fault and node.facts.known and not node.facts.definition:
        for value, sizes in zip(node.outputs, dialect.infer_sizes(node), strict=False):
            _update_sizes(value, sizes)
    for value, (type, sizes) in zip(node.outputs, before, strict=False):
        if value.type is not type or value._sizes is not sizes:
            changed = forget or contradicts(type, value.type)
            for reader, _ in value.uses:
                mark_stale(reader, changed)


def inherit(new: Value, old: Value) -> None:
    """Give `new` what is known about the equal value `old`, wherever its own type rule knew nothing."""
    type = old.type
    if new.type == type or not isinstance(type, TensorType) or not isinstance(new.type, TensorType):
        type = new.type if new.type != UNKNOWN else type
    elif new.shape is None or old.shape is None:
        type = TensorType(new.dtype or old.dtype, old.shape if new.shape is None else new.shape)
    else:
        pairs = zip(new.shape, old.shape, strict=True)
        type = TensorType(new.dtype or old.dtype, tuple(min(b, a, key=_newest_symbol) for a, b in pairs))
    if type is not new.type or old._sizes is not None:
        new.graph.model.log.set_type(new, type, old._sizes if new._sizes is None else new._sizes)


def _newest_symbol(dim: Dim) -> int:
    """A sort key for equal sizes. One made of older symbols is preferred, as more of the graph shares those."""
    return max((atom.serial for atom in symbols(dim)), default=-1)


def assume_positive(node: Node, dim: Dim) -> None:
    """For type rules: `node` fails if `dim` is 0. If the node always runs, the size is positive everywhere."""
    model = node.graph.model
    if node.graph is not model.graph or not isinstance(dim, Size) or len(dim.terms) > 1:
        return
    for atom in next(iter(dim.terms)):
        if atom.kind == "symbol" and atom.low == 0:
            model.log.note(atom, "low", 1)
            model._assumed.add(atom)
            model._learned = True


def bind(graph: Graph, types: Sequence[Type], forget: bool) -> None:
    """Give the inputs of a body or function these types."""
    for value, type in zip(graph.inputs, types, strict=False):
        before = value.type
        _update(value, type, forget)
        if value.type is not before:
            for reader, _ in value.uses:
                mark_stale(reader, forget)


def _is_short(value: Value) -> bool:
    shape = value.shape
    return shape is not None and all(type(dim) is int for dim in shape) and math.prod(shape) <= MAX_SIZES  # type: ignore[operator]


def _update(value: Value, new: Type, forget: bool) -> None:
    old = value.type
    if isinstance(new, TensorType):
        if new.shape is not None or new.dtype is None or not forget:
            new = _completed(new, UNKNOWN if forget or contradicts(old, new) else old)
        # Nothing says what an unknown op returns but the file, or the value that it replaced.
        if value.producer and not value.producer.facts.known and isinstance(new, TensorType) and new.dtype is None:
            new = TensorType(value.dtype, new.shape)
    if new != old or (forget and value._sizes is not None):
        keeps_sizes = not forget and value._sizes is not None and not contradicts(old, new)
        value.graph.model.log.set_type(value, new, value._sizes if keeps_sizes else None)


def _completed(new: TensorType, old: Type) -> Type:
    """`new` with its gaps filled from `old`, and failing that with symbols."""
    shape = new.shape
    if not isinstance(old, TensorType):
        return old
    if shape is None:
        return old if new.dtype is None or new.dtype is old.dtype else TensorType(new.dtype, old.shape)
    for dim in shape:
        if dim is None or (type(dim) is Size and dim.weight > _MAX_WEIGHT):
            break
    else:
        if old.shape is None or old.shape == shape:
            return new if new.dtype or not old.dtype else TensorType(old.dtype, shape)
    dims: list[Dim | None] = []
    for axis, dim in enumerate(shape):
        known = old.shape[axis] if old.shape else None
        if dim is None or (type(dim) is Size and (dim.weight > _MAX_WEIGHT or type(known) is int)):
            dim = symbol() if known is None else known
        dims.append(dim)
    return TensorType(new.dtype or old.dtype, tuple(dims))


def _update_sizes(value: Value, sizes: Sizes | None) -> None:
    if sizes is None or not _is_short(value):
        return
    old = value._sizes or (None,) * len(sizes)
    merged = tuple(
        known if size is None or (type(size) is Size and size.weight > _MAX_WEIGHT) else size
        for size, known in zip(sizes, old, strict=True)
    )
    if merged != value._sizes and (not merged or any(size is not None for size in merged)):
        value.graph.model.log.set_type(value, value.type, merged)
