"""Runs a model stretch by stretch to show chosen inner values, also those in bodies and functions.

It holds little at a time, and it goes on past a node that cannot be run.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

import attrs

from regraft.errors import RegraftError, RuntimeRefusal
from regraft.execute.feeds.footprint import bytes_of
from regraft.execute.sessions.scene import NodeRunner, Scene
from regraft.ir.flow import function_of
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.order import by_position

_STRETCH_BYTES = 1 << 26  # of the watched values that one stretch gives
_GUESSED_BYTES = 1 << 20  # for a value whose size only running will tell
_TRIPS = 3  # a loop's first trip often starts from zeros, which show little
_CALLS = 4


class Watch(Protocol):
    """Values that are wanted together, each time that `graph` runs."""

    @property
    def graph(self) -> Graph: ...

    @property
    def values(self) -> Sequence[Value]: ...


_Watch = TypeVar("_Watch", bound=Watch)


@attrs.frozen
class Arrival:
    """A watch that only says that the graph runs."""

    graph: Graph
    values: Sequence[Value] = ()


@attrs.frozen(eq=False)
class _Entry:
    """The node's bodies or its function are to be run, once these values are known."""

    node: Node
    values: Sequence[Value]


class Probe(Generic[_Watch]):
    """`added` has nodes from `copy_apart`, by the graph that they run with.

    The `forced` bodies also run where their node's condition says no, on the values that they would have got.
    Unless `is_whole`, the main graph runs only as far as the watches need it.
    """

    def __init__(
        self,
        model: Model,
        runner: NodeRunner,
        watches: Iterable[_Watch],
        added: Mapping[Graph, Sequence[Node]] | None = None,
        *,
        forced: Collection[Graph] = (),
        is_whole: bool = False,
        states: Mapping[str, str] | None = None,
    ) -> None:
        self._model, self._runner, self._added = model, runner, added or {}
        self._forced, self._is_whole = forced, is_whole
        self._watches: dict[Graph, list[_Watch]] = {}
        for watch in watches:
            self._watches.setdefault(watch.graph, []).append(watch)
        self._programs: dict[Graph, _Program | None] = {}
        self._calls: collections.Counter[Graph] = collections.Counter()
        graph = model.graph
        self._fed_back = {graph.value(name): graph.value(output) for name, output in (states or {}).items()}
        self._variables: dict[str, Any] = {}

    def play(self, episode: Iterable[Mapping[str, Any]], scale: float = 1.0) -> Iterator[tuple[_Watch, Scene]]:
        """Each watch whenever its values are known or lost, with the scene that holds them until the next is asked for.

        `scale` is the size of the floats that are made up for the results of nodes that cannot be run.
        """
        graph, carried = self._model.graph, dict[Value, Any]()
        self._variables = {}
        for feed in episode:
            self._calls.clear()
            scene = Scene(scale)
            scene.learn({value: feed[value.name] for value in graph.inputs if value.name in feed} | carried)
            yield from self._run(graph, scene)
            carried = {read: scene.data(out) for read, out in self._fed_back.items() if scene.has(out)}

    def _run(self, graph: Graph, scene: Scene) -> Iterator[tuple[_Watch, Scene]]:
        program = self._program(graph)
        if program is None:
            return
        written: dict[str, Any] = {}
        for stretch in program.stretches(scene):
            if stretch.nodes and stretch.nodes[0].facts.state:
                self._handle_state(stretch.nodes[0], scene, written)
            else:
                self._runner.run(stretch.nodes, stretch.outputs, scene)
            for watch in stretch.due:
                if isinstance(watch, _Entry):
                    yield from self._enter(watch.node, scene)
                else:
                    yield watch, scene
            scene.forget(stretch.released)
        self._variables |= written

    def _handle_state(self, node: Node, scene: Scene, written: dict[str, Any]) -> None:
        """The state is kept here, as its reads and writes may lie in different stretches."""
        dialect = self._model.dialect
        if scene.loses(node):
            return
        variable = dialect.variable(node)
        if node.facts.state == "writes":
            data = written[variable] = scene.data(node.inputs[0])
        elif variable in self._variables:
            data = self._variables[variable]
        else:
            data = dialect.inspection.initial_state(node, scene.data)
        scene.learn(dict.fromkeys(node.outputs, data))

    def _enter(self, node: Node, scene: Scene) -> Iterator[tuple[_Watch, Scene]]:
        if not all(map(scene.has, filter(None, node.inputs))):
            return
        operands = [scene.data(value) for value in node.inputs]
        if (function := function_of(node)) is not None and self._calls[function] < _CALLS:
            self._calls[function] += 1
            yield from self._run(function, scene.inner(zip(function.inputs, operands, strict=False)))
        for body in node.bodies:
            results: list[Any] = []
            for trip in range(_TRIPS if self._program(body) else 0):
                arguments, is_forced = self._arguments(body, operands, trip, results), False
                if arguments is None and trip == 0 and body in self._forced:
                    arguments, is_forced = self._arguments(body, operands, trip, results, is_forced=True), True
                if arguments is None:
                    break
                inner = scene.inner(zip(body.inputs, arguments, strict=False), is_forced)
                yield from self._run(body, inner)
                if is_forced or not all(map(inner.has, body.outputs)):
                    break
                results = [inner.data(value) for value in body.outputs]

    def _arguments(
        self, body: Graph, operands: Sequence[Any], trip: int, results: Sequence[Any], is_forced: bool = False
    ) -> list[Any] | None:
        try:
            return self._model.dialect.body_arguments(body, operands, trip, results, is_forced)
        except (RegraftError, IndexError, ValueError, TypeError):
            return None  # the operands do not fit the node, which may lie in a branch that could never run

    def _program(self, graph: Graph) -> _Program | None:
        """None if nothing in the graph is watched, at any depth."""
        if graph not in self._programs:
            self._programs[graph] = None
            nodes = [*graph.nodes, *self._added.get(graph, ())]
            watches: list[Any] = [*self._watches.get(graph, ()), *filter(None, map(self._entry, nodes))]
            is_main = graph is self._model.graph
            if watches or (is_main and self._is_whole):
                kept = list(self._fed_back.values()) if is_main else list(graph.outputs if graph.inputs else ())
                # A forced body runs whole, to show whether it can run at all on these values.
                is_whole = self._is_whole if is_main else graph in self._forced
                roots = [node for node in graph.nodes if is_whole or node.facts.state]
                self._programs[graph] = _Program(nodes, roots, watches, kept)
        return self._programs[graph]

    def _entry(self, node: Node) -> _Entry | None:
        if not node.bodies and not node.graph.model.functions:
            return None
        inner = [graph for graph in (*node.bodies, function_of(node)) if graph is not None]
        programs = [program for program in map(self._program, inner) if program is not None]
        if not programs:
            return None
        captured = (value for program in programs for value in program.captured if value.graph not in inner)
        return _Entry(node, [*filter(None, node.inputs), *captured])


class PartialSession:
    """Runs all of a model that the runtime has, to see whether a feed suits it. It gives no outputs."""

    def __init__(self, model: Model, seconds: float) -> None:
        self._probe = Probe(model, NodeRunner(seconds), [Arrival(model.graph)], is_whole=True)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        [(_, scene)] = self._probe.play([feeds])
        if scene.failures:
            raise RuntimeRefusal(scene.failures[0].reason)
        return {}

    def reset(self) -> None:
        pass


@attrs.frozen
class _Stretch:
    nodes: Sequence[Node]
    outputs: Collection[Value]  # those of their results that are needed later
    due: Sequence[Any]  # the watches whose last value they give
    released: Sequence[Value]


class _Program:
    """The nodes of one graph that must run. They are cut into stretches on their first run, when sizes are known."""

    def __init__(self, nodes: Sequence[Node], roots: Sequence[Node], watches: Sequence[Any], kept: Sequence[Value]):
        self._watched = {value for watch in watches for value in watch.values}
        self._nodes = sorted(_needed(set(nodes), roots, [*self._watched, *kept]), key=by_position)
        places = {value: place for place, node in enumerate(self._nodes) for value in node.outputs}
        self._last_needs: dict[Value, int] = {}  # the place of the last node for which a value must be at hand
        for place, node in enumerate(self._nodes):
            self._last_needs.update(dict.fromkeys(node.dependencies(), place))
        self._due: dict[int, list[Any]] = {}
        for watch in watches:
            place = max((places.get(value, -1) for value in watch.values), default=-1)
            self._due.setdefault(place, []).append(watch)
            for value in watch.values:
                self._last_needs[value] = max(place, self._last_needs.get(value, -1))
        self._last_needs.update(dict.fromkeys(kept, len(self._nodes)))
        self.captured = [value for value in self._last_needs if value not in places and value.const is None]
        self._stretches = [_Stretch((), (), self._due.get(-1, ()), ())]
        self._planned, self._held = 0, list[Value]()

    def stretches(self, scene: Scene) -> Iterator[_Stretch]:
        index = 0
        while index < len(self._stretches) or self._planned < len(self._nodes):
            if index == len(self._stretches):
                self._stretches.append(self._plan(scene))
            yield self._stretches[index]
            index += 1

    def _plan(self, scene: Scene) -> _Stretch:
        start, stop, total = self._planned, self._planned, 0
        while stop < len(self._nodes) and total <= _STRETCH_BYTES:
            node = self._nodes[stop]
            if stop > start and (node.facts.state or self._nodes[start].facts.state):
                break
            for value in self._watched.intersection(node.outputs):
                size = bytes_of(value, scene.sizes)
                total += _GUESSED_BYTES if size is None else size
            stop += 1
        self._planned, nodes, needs = stop, self._nodes[start:stop], self._last_needs
        made = (value for node in nodes for value in node.outputs if value.name)
        outputs = dict.fromkeys(value for value in made if value in self._watched or needs.get(value, -1) >= stop)
        held = [*self._held, *outputs]
        self._held = [value for value in held if needs[value] >= stop]
        due = [watch for place in range(start, stop) for watch in self._due.get(place, ())]
        return _Stretch(nodes, outputs, due, [value for value in held if needs[value] < stop])


def _needed(among: Collection[Node], roots: Iterable[Node], values: Iterable[Value]) -> set[Node]:
    needed: set[Node] = set()
    pending = [*roots, *(value.producer for value in values)]
    while pending:
        node = pending.pop()
        if node is not None and node not in needed and node in among:
            needed.add(node)
            pending += [value.producer for value in node.dependencies()]
    return needed
