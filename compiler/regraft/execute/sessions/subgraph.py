"""Some nodes of a graph, run as a model of their own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from regraft.errors import RegraftError
from regraft.execute.feeds.footprint import bytes_of, learn_sizes
from regraft.ir import sizes
from regraft.ir.copying import extract
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import MAX_SIZES, Node, Value
from regraft.ir.runtime import Session
from regraft.ir.types import UNKNOWN, ContainerType, DType, TensorType, Type

_LEAST_GUESS = 1 << 18  # bytes, for a tensor whose size only running will tell


class Subgraph:
    """It is opened on first use, when the data says what inference could not about the types of its inputs."""

    def __init__(self, nodes: Sequence[Node], outputs: Sequence[Value], open_part: Callable[[Model], Session]) -> None:
        self.nodes, self.outputs, self._open_part = nodes, outputs, open_part
        made = set(made_by(nodes))
        read = dict.fromkeys(value for node in nodes for value in node.dependencies())
        self._inputs = [value for value in read if value not in made and (value.producer or value.is_input)]
        self._session: Session | None = None
        self._opened_for: object = None
        self._needs_constants = False

    def run(self, known: Mapping[Value, Any]) -> dict[Value, Any]:
        """`known` has what the nodes read, except constants and inputs that keep their defaults."""
        if not self.outputs:
            return {}
        given = {value: known[value] for value in self._inputs if value in known}
        if not self._needs_constants:
            try:
                return self._run(given, {})
            except RegraftError:
                if len(self.nodes) > 1 or not any(map(_is_setting, given.values())):
                    raise
        # OpenVINO takes some operands, such as axes, only as constants, which the whole model folds them to.
        results = self._run(given, {value: data for value, data in given.items() if _is_setting(data)})
        self._needs_constants = True
        return results

    def reset(self) -> None:
        if self._session is not None:
            self._session.reset()

    def _run(self, given: Mapping[Value, Any], fixed: Mapping[Value, Any]) -> dict[Value, Any]:
        types = {value: _with_open_sizes(data) for value, data in given.items() if _is_vague(value.type)}
        wanted = (types, {value: (data.shape, data.tobytes()) for value, data in fixed.items()})
        if self._session is None or wanted != self._opened_for:
            self._session, self._opened_for = self._open_part(self._model(types, fixed)), wanted
        results = self._session.run({value.name: data for value, data in given.items() if value not in fixed})
        return {value: results[value.name] for value in self.outputs}

    def _model(self, types: Mapping[Value, Type], fixed: Mapping[Value, Any]) -> Model:
        part = extract(self.nodes[0].graph.model, self.nodes, self.outputs, infers=False)
        graph = part.graph
        if stated := {graph.value(value.name): type for value, type in types.items() if type != UNKNOWN}:
            graph.set_input_types(stated)
        for value, data in fixed.items():
            twin = graph.value(value.name)
            graph.redirect(twin, graph.add_constant(data))
            graph.remove_input(twin)
        return part


def made_by(nodes: Iterable[Node]) -> list[Value]:
    return [value for node in nodes for value in node.outputs if value.name]


def read_outside(nodes: Collection[Node]) -> list[Value]:
    """The results of these nodes that their graph returns, or that another node reads."""
    inside = {inner for node in nodes for inner in (node, *node.nested())}
    ordered = made_by(sorted(nodes, key=lambda node: node.position))
    return [value for value in ordered if value.is_output or any(reader not in inside for reader in value.consumers)]


def state_types(model: Model, feed: Mapping[str, Any]) -> None:
    """Give the inputs whose element type or rank is not known those of their data."""
    vague = (value for value in model.graph.inputs if _is_vague(value.type) and value.name in feed)
    types = {value: _with_open_sizes(feed[value.name]) for value in vague}
    model.graph.set_input_types({value: type for value, type in types.items() if type != UNKNOWN})


def type_of(data: Any) -> Type:
    if isinstance(data, np.ndarray):
        return TensorType(DType.of(data.dtype), data.shape)
    if isinstance(data, list) and data and isinstance(data[0], np.ndarray):
        return ContainerType("sequence", TensorType(DType.of(data[0].dtype)))
    return UNKNOWN


def _with_open_sizes(data: Any) -> Type:
    return TensorType(DType.of(data.dtype), (None,) * data.ndim) if isinstance(data, np.ndarray) else type_of(data)


def _is_vague(type: Type) -> bool:
    """Whether a runtime may want to know more about an input."""
    if isinstance(type, TensorType):
        return type.dtype is None or type.shape is None
    return type.kind == "sequence" and type.element in (None, UNKNOWN)


def _is_setting(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.size <= MAX_SIZES and (data.dtype.kind in "iu" or data.ndim <= 1)


def cut(
    graph: Graph, feeds: Mapping[Value, Any], limit: int, stands_alone: Callable[[Node], bool], stops: Container[Node]
) -> Iterator[tuple[int, int]]:
    """Spans of `graph.nodes` whose outputs should take about `limit` bytes at most. Each of `stops` ends one."""
    symbols: dict[sizes.Atom, int] = {}
    learn_sizes(symbols, feeds)
    guesses = {value: getattr(data, "nbytes", 0) for value, data in feeds.items()}
    start, total, closed = 0, 0, False
    for index, node in enumerate(graph.nodes):
        for value in node.outputs:
            size = bytes_of(value, symbols)
            if size is None:
                size = max([_LEAST_GUESS, *(guesses.get(read, 0) for read in node.dependencies())])
            guesses[value] = size
        size, alone = sum(guesses[value] for value in node.outputs), stands_alone(node)
        if index > start and (closed or alone or total + size > limit):
            yield start, index
            start, total = index, 0
        total, closed = total + size, alone or node in stops
    if graph.nodes:
        yield start, len(graph.nodes)
