"""Runs a model in parts, with a plugin's kernels between them for the ops that the runtime lacks."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from regraft.errors import RegraftError, RuntimeRefusal
from regraft.execute.feeds.files import fits
from regraft.execute.sessions.subgraph import Subgraph, read_outside
from regraft.ir.copying import extract
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.ops import defined_op
from regraft.ir.runtime import Session
from regraft.ir.types import DType, TensorType

_Known: TypeAlias = dict[Value, Any]
_PROBE_SECONDS = 60
_lacking: dict[Hashable, bool] = {}  # what the runtime has answered, by kind of node


def may_stand_in(node: Node) -> bool:
    """Whether a plugin has given the node's op a kernel."""
    facts = defined_op(node.graph.model.dialect.name, node.domain, node.op) if node.domain else None
    definition = node.facts.definition or (facts.definition if facts else None)
    return definition is not None and definition.kernel is not None


def needs_stand_in(node: Node) -> bool:
    """Whether the node has a kernel, and the runtime lacks its op or has it only for other types."""
    if node.facts.definition is None or node.facts.definition.kernel is None:
        return False
    version = node.graph.opsets.get(node.domain)
    kind = (node.graph.model.dialect.name, node.domain, node.op, version, *(v and v.dtype for v in node.inputs))
    if kind not in _lacking:
        _lacking[kind] = _runtime_lacks(node)
    return _lacking[kind]


def _runtime_lacks(node: Node) -> bool:
    """The runtime is asked to load the node alone. An operand of unknown type is taken for float32."""
    model = node.graph.model
    probe = extract(model, [node], [value for value in node.outputs if value.name])
    untyped = (value for value in probe.graph.inputs if isinstance(value.type, TensorType) and value.dtype is None)
    probe.graph.set_input_types({value: TensorType(DType.F32, value.shape) for value in untyped})
    try:
        model.dialect.runtime.load(probe, _PROBE_SECONDS)()
    except RuntimeRefusal as refusal:
        return refusal.kind in ("missing", "unknown op", "no kernel")
    return False


class MixedSession:
    """The model must be a private copy, with no such node in a function."""

    def __init__(self, model: Model, seconds: float | None) -> None:
        self._graph = model.graph
        self._program = _Program(model.graph, lambda part: model.dialect.runtime.load(part, seconds)())

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        known = {value: feeds[value.name] for value in self._graph.inputs if value.name in feeds}
        for value in self._graph.inputs:
            if value.uses and value not in known and value.default is None:
                raise RegraftError(f"the input {value} is missing")
        return dict(zip((value.name for value in self._graph.outputs), self._program.run(known), strict=True))

    def reset(self) -> None:
        self._program.reset()


class _Program:
    """One graph in parts: subgraphs for the runtime, and between them the nodes that it cannot run."""

    def __init__(self, graph: Graph, open_part: Callable[[Model], Session]) -> None:
        self._graph = graph
        self._parts: list[Subgraph | Node] = []
        self._bodies: dict[Graph, _Program] = {}
        for is_ours, group in itertools.groupby(graph.nodes, key=_holds_stand_in):
            nodes = list(group)
            if is_ours:
                self._parts += nodes
                self._bodies |= {body: _Program(body, open_part) for node in nodes for body in node.bodies}
            else:
                self._parts.append(Subgraph(nodes, read_outside(nodes), open_part))

    def run(self, known: _Known) -> list[Any]:
        def run_body(body: Graph, arguments: Sequence[Any]) -> list[Any]:
            return self._bodies[body].run(known | dict(zip(body.inputs, arguments, strict=True)))

        dialect = self._graph.model.dialect
        for part in self._parts:
            if isinstance(part, Subgraph):
                known.update(part.run(known))
            else:
                inputs = [value and _content(value, known) for value in part.inputs]
                results = dialect.run_bodies(part, inputs, run_body) if part.bodies else _kernel(part, inputs)
                known.update(zip(part.outputs, results, strict=False))
        return [_content(value, known) for value in self._graph.outputs]

    def reset(self) -> None:
        for part in self._parts:
            if isinstance(part, Subgraph):
                part.reset()
        for body in self._bodies.values():
            body.reset()


def _holds_stand_in(node: Node) -> bool:
    return any(map(needs_stand_in, (node, *node.nested())))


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
