"""Runs a model in its format's runtime, and the ops that plugins define with their NumPy kernels."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from regraft.errors import Decline, RegraftError
from regraft.execute.feeds.files import fits
from regraft.ir.copying import extract
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.runtime import Session
from regraft.ir.types import DType, TensorType

_Known: TypeAlias = dict[Value, Any]


def open_model(model: Model) -> Session:
    """The model, ready to run. Raises RegraftError if the runtime refuses it, as does `run`."""
    if not any(node.facts.definition for graph in model.graphs() for node in graph.nodes):
        return model.dialect.session(model)
    model = model.copy()  # pieces are cut on first use, and the caller may go on editing
    expand_calls(model, lambda node: node.facts.definition is not None)
    return _MixedSession(model)


def expand_calls(model: Model, wanted: Callable[[Node], bool]) -> None:
    """Inline the calls of local functions that hold a wanted node at any depth, and drop functions left unused."""
    if not model.functions:
        return
    from regraft.dialects.onnx import expand_call  # only ONNX has functions

    def holds(node: Node) -> bool:
        function = model.functions.get((node.domain, node.op))
        return function is not None and any(wanted(inner) or holds(inner) for inner in function.walk())

    while calls := [node for node in model.graph.walk() if holds(node)]:
        for call in (call for call in calls if not call.removed):
            try:
                with model.transaction():
                    for old, new in zip(call.outputs, expand_call(call), strict=False):
                        if new is not None and old.name:
                            call.graph.redirect(old, new)
                    call.graph.remove(call)
            except Decline as reason:
                raise RegraftError(f"{call} must be inlined to be run, but {reason}") from None
    model.update(functions=model.called_functions())


class _MixedSession:
    def __init__(self, model: Model) -> None:
        self._graph = model.graph
        self._program = _Program(model.graph)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        known = {value: feeds[value.name] for value in self._graph.inputs if value.name in feeds}
        return dict(zip((value.name for value in self._graph.outputs), self._program.run(known), strict=True))

    def reset(self) -> None:
        self._program.reset()


class _Program:
    """One graph as steps: stretches of nodes for the runtime, and between them the nodes that it cannot run."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._steps: list[_Piece | Node] = []
        self._bodies: dict[Graph, _Program] = {}
        for is_ours, group in itertools.groupby(graph.nodes, key=_needs_kernel):
            nodes = list(group)
            if is_ours:
                self._steps += nodes
                self._bodies |= {body: _Program(body) for node in nodes for body in node.bodies}
            else:
                self._steps.append(_Piece(nodes))

    def run(self, known: _Known) -> list[Any]:
        for step in self._steps:
            if isinstance(step, _Piece):
                step.run(known)
            else:
                inputs = [value and _content(value, known) for value in step.inputs]
                results = self._control(step, inputs, known) if step.bodies else _kernel(step, inputs)
                known.update(zip(step.outputs, results, strict=False))
        return [_content(value, known) for value in self.graph.outputs]

    def reset(self) -> None:
        for step in self._steps:
            if isinstance(step, _Piece) and step.session is not None:
                step.session.reset()

    def _control(self, node: Node, inputs: list[Any], known: _Known) -> list[Any]:
        if self.graph.model.dialect.name != "onnx" or node.domain or node.op not in _CONTROL_FLOW:
            raise RegraftError(f"an op that a plugin defines cannot be run inside {node}")

        def call(name: str, arguments: Sequence[Any]) -> list[Any]:
            body = node.attributes[name]
            return self._bodies[body].run(known | dict(zip(body.inputs, arguments, strict=True)))

        return _CONTROL_FLOW[node.op](node, inputs, call)


class _Piece:
    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        inside = {inner for node in nodes for inner in (node, *node.nested())}
        made = [value for node in nodes for value in node.outputs]
        self._outputs = [v for v in made if v.is_output or any(reader not in inside for reader in v.consumers)]
        read = dict.fromkeys(value for node in nodes for value in node.dependencies())
        self._inputs = [value for value in read if value.producer not in inside and (value.producer or value.is_input)]
        self.session: Session | None = None

    def run(self, known: _Known) -> None:
        if not self._outputs and not any(node.has_effects for node in self._nodes):
            return
        feeds = {value.name: _content(value, known) for value in self._inputs}
        self.session = self.session or self._open(feeds)
        results = self.session.run(feeds)
        known.update((value, results[value.name]) for value in self._outputs)

    def _open(self, feeds: Mapping[str, Any]) -> Session:
        model = self._nodes[0].graph.model
        part = extract(model, self._nodes, self._outputs)
        for value in part.graph.inputs:
            given = feeds[value.name]
            if isinstance(value.type, TensorType) and value.dtype is None and isinstance(given, np.ndarray):
                part.graph.set_input_types({value: TensorType(DType.of(given.dtype), value.shape)})
        return model.dialect.session(part)


def _needs_kernel(node: Node) -> bool:
    return any(inner.facts.definition for inner in (node, *node.nested()))


def _content(value: Value, known: _Known) -> Any:
    if value in known:
        return known[value]
    if stored := value.const or value.default:
        return stored.array
    raise RegraftError(f"the input {value} is missing")


def _kernel(node: Node, inputs: list[Any]) -> list[Any]:
    assert node.facts.definition is not None
    try:
        # Copies, so that a kernel that works in place spoils neither the feeds nor other readers.
        own = [item.copy() if isinstance(item, np.ndarray) else item for item in inputs]
        results = node.facts.definition.run(own, node.attributes)
    except Exception as error:
        raise RegraftError(f"the kernel of {node} raised {type(error).__name__}: {error}") from error
    if len(results) < len(node.outputs):
        raise RegraftError(f"the kernel of {node} gave {len(results)} outputs, not {len(node.outputs)}")
    for value, result in zip(node.outputs, results, strict=False):
        if not fits(result, value.type):
            given = f"{result.dtype}{list(result.shape)}"
            raise RegraftError(f"the kernel of {node} gave {given}, but its type rule says {value.type}")
    return results


_Call: TypeAlias = Callable[[str, Sequence[Any]], list[Any]]


def _if(node: Node, inputs: list[Any], call: _Call) -> list[Any]:
    return call("then_branch" if inputs[0].item() else "else_branch", [])


def _loop(node: Node, inputs: list[Any], call: _Call) -> list[Any]:
    trips, condition, *carried = inputs
    going = np.array(True) if condition is None else condition
    rows: list[list[Any]] = []
    while going.item() and (trips is None or len(rows) < trips.item()):
        going, *results = call("body", [np.array(len(rows), np.int64), going, *carried])
        carried, row = results[: len(carried)], results[len(carried) :]
        rows.append(row)
    scanned = node.attributes["body"].outputs[1 + len(carried) :]
    return carried + [_stacked([row[index] for row in rows], value) for index, value in enumerate(scanned)]


def _scan(node: Node, inputs: list[Any], call: _Call) -> list[Any]:
    if node.version < 9:
        raise RegraftError(f"an op that a plugin defines cannot be run inside {node} before opset 9")
    count = len(inputs) - node.attributes["num_scan_inputs"]

    def layout(side: str, index: int) -> tuple[int, int]:
        axes, directions = (node.attribute(f"scan_{side}_{name}") for name in ("axes", "directions"))
        return axes[index] if axes else 0, -1 if directions and directions[index] else 1

    carried, rows = inputs[:count], []
    layouts = [layout("input", index) for index in range(len(inputs) - count)]
    streams = [np.moveaxis(item, axis, 0)[::step] for item, (axis, step) in zip(inputs[count:], layouts, strict=True)]
    for items in zip(*streams, strict=False):
        results = call("body", [*carried, *map(np.array, items)])
        carried = results[:count]
        rows.append(results[count:])
    for index, value in enumerate(node.attributes["body"].outputs[count:]):
        axis, step = layout("output", index)
        carried.append(np.moveaxis(_stacked([row[index] for row in rows[::step]], value), 0, axis))
    return carried


def _stacked(items: list[Any], value: Value) -> Any:
    if items:
        return np.stack(items)
    shape = [dim if isinstance(dim, int) else 0 for dim in value.shape or ()]
    return np.empty([0, *shape], (value.dtype or DType.F32).numpy)


_CONTROL_FLOW = {"If": _if, "Loop": _loop, "Scan": _scan}
