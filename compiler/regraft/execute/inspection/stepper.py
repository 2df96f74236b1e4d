"""Runs a model node by node."""

from __future__ import annotations

import copy
import importlib.metadata
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from regraft.errors import FileError, RegraftError, UsageError
from regraft.execute.inspection.cache import ActivationCache, Recording
from regraft.execute.inspection.fingerprints import fingerprint
from regraft.execute.inspection.step import Activation, Step
from regraft.execute.sessions.opening import open_model
from regraft.execute.sessions.seeding import seeded
from regraft.execute.sessions.state import checked_states, frame_feeds
from regraft.execute.sessions.subgraph import Subgraph, cut, made_by, type_of
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.plugins.definitions import bind_definitions

# Raise it when the same model and feeds come to give other cache entries.
_EXECUTOR_VERSION = 1


class Stepper:
    """Steps through a model, one frame for each call of `steps`.

    `states` maps an input to the output that is fed back to it. With `inner`, a function or a fused op yields its
    inner steps before its own. Without `kernels` every tensor comes from the format's runtime, which then runs
    ahead of the steps by as many nodes as make about `memory_bytes` of tensors.
    """

    def __init__(
        self,
        model: Model,
        *,
        states: Mapping[str, str] | None = None,
        inner: bool = False,
        kernels: bool = True,
        memory_bytes: int = 1 << 28,
        cache: ActivationCache | None = None,
    ) -> None:
        self.model = model
        self._given_states = dict(states or {})
        self._inner, self._kernels, self._cache = inner, kernels, cache
        self._limit = -1 if kernels or not memory_bytes else memory_bytes
        self._inspection = model.dialect.inspection
        self._variables: dict[str, Any] = {}
        self._carried: dict[str, Any] = {}
        self._stops: set[Node] = set()  # the runtime never runs ahead past these
        self._prepare()

    def steps(self, feeds: Mapping[str, Any], last: int | None = None) -> Iterator[Step]:
        """The inputs and then the nodes, up to step `last`. State moves on only when a frame runs to its end."""
        if last is not None and last < 0:
            raise UsageError(f"steps count from 0, so there is no step {last}")
        return (step for done, step in Frame(self, feeds).events(last) if done)

    def reset(self) -> None:
        """Put all state back to its initial value."""
        self._variables, self._carried = {}, {}
        for subgraph in self._subgraphs.values():
            subgraph.reset()

    def _prepare(self) -> None:
        model, graph = self.model, self.model.graph
        bind_definitions(model)
        model.settle()
        self._version, self._nodes = model.log.version, graph.nodes
        self._states = checked_states(model, self._given_states)
        self._subgraphs: dict[tuple[int, int], Subgraph] = {}
        self._plan: tuple[object, list[tuple[int, int]]] = (None, [])
        self._definitions: dict[Node, tuple[object, Stepper | None]] = {}
        self._identity: str | None = None
        last_use = {value: i for i, node in enumerate(self._nodes) for value in (*node.outputs, *node.dependencies())}
        self._freed_after: list[list[Value]] = [[] for _ in self._nodes]
        for value in last_use.keys() - graph.outputs:
            self._freed_after[last_use[value]].append(value)
        if self._cache is not None and not self._inner and all(map(self._is_repeatable, model.nodes())):
            packages = ("regraft", "numpy", model.dialect.runtime.package)
            self._identity = fingerprint(model, self._kernels, _EXECUTOR_VERSION, [*map(_version_of, packages)])

    def _is_repeatable(self, node: Node) -> bool:
        """Whether the key of a cache entry covers all that decides the node's results."""
        hides_state = node.graph is not self.model.graph and node.facts.state is not None
        return not (node.facts.random or node.facts.definition or hides_state)

    def _stands_alone(self, node: Node) -> bool:
        if node.bodies and any(inner.facts.state for inner in node.nested()):
            return True  # its session holds the state, and so must outlast a change of plan
        return node.facts.state is not None or (self._inner and self._inspection.is_fused(node))

    def _spans(self, feeds: Mapping[Value, Any]) -> list[tuple[int, int]]:
        shapes = {value: getattr(data, "shape", None) for value, data in feeds.items()}
        if shapes != self._plan[0]:
            self._plan = shapes, list(cut(self.model.graph, feeds, self._limit, self._stands_alone, self._stops))
            self._subgraphs = {span: self._subgraphs[span] for span in self._plan[1] if span in self._subgraphs}
        return self._plan[1]

    def _subgraph(self, span: tuple[int, int]) -> Subgraph:
        if span not in self._subgraphs:
            nodes = self._nodes[span[0] : span[1]]
            # Without seeds, the random ops of different subgraphs would draw the same numbers.
            self._subgraphs[span] = Subgraph(nodes, made_by(nodes), lambda part: open_model(seeded(part)))
        return self._subgraphs[span]


class Frame:
    """One run through a stepper's model."""

    def __init__(self, stepper: Stepper, feeds: Mapping[str, Any], checked: bool = False) -> None:
        model = stepper.model
        if stepper._version != model.log.version or stepper._nodes != model.graph.nodes:
            stepper._prepare()
        self._stepper, self._graph, self._inspection = stepper, model.graph, stepper._inspection
        if not checked:
            feeds = frame_feeds(model, feeds, stepper._states, stepper._carried)
        self._known = {value: _read_only(feeds[value.name]) for value in self._graph.inputs if value.name in feeds}
        self._live = {value: self._wrap(value) for value in self._known}
        self._written: dict[str, Any] = {}
        self._recording: Recording | None = None
        self._cached: dict[str, Any] | None = None

    @property
    def inputs(self) -> tuple[Activation, ...]:
        """The model's inputs. Read this before the frame runs."""
        return tuple(self._activation(value) for value in self._graph.inputs if value in self._known)

    @property
    def outputs(self) -> tuple[Activation, ...]:
        """The model's outputs. Read this after the frame has ended."""
        return tuple(map(self._activation, self._graph.outputs))

    def replace(self, value: Value, data: Any) -> None:
        """Give the later nodes other data for a value that was just made. Its node must be a stop of the stepper."""
        self._known[value] = _read_only(data)
        self._live[value] = Activation(value.name, self._known[value], self._live[value].quantization)

    def events(self, last: int | None = None) -> Iterator[tuple[bool, Step]]:
        """(False, step) before a node and (True, step) after it; an input has only the second."""
        stepper = self._stepper
        inputs = [value for value in self._graph.inputs if value.default is None]
        count = len(stepper._nodes) if last is None else min(last + 1 - len(inputs), len(stepper._nodes))
        spans = [(start, min(stop, count)) for start, stop in stepper._spans(self._known) if start < count]
        if stepper._cache is not None and stepper._identity is not None:
            fed = {value.name: data for value, data in self._known.items()}
            key = fingerprint(stepper._identity, fed, stepper._variables)
            self._cached = stepper._cache.find(key)
            self._recording = stepper._cache.record(key) if self._cached is None else None
        try:
            for number, value in enumerate(inputs if last is None else inputs[: last + 1]):
                yield True, Step((number,), None, (), (self._activation(value),), {"by": "feed"})
            for start, stop in spans:
                yield from self._span_events(start, stop, len(inputs))
            if count == len(stepper._nodes):
                self._finish()
        finally:
            if self._recording is not None:
                self._recording.discard()

    def _finish(self) -> None:
        stepper = self._stepper
        fed_back = {name: self._lookup(self._graph.value(output)) for name, output in stepper._states.items()}
        # Copies, since a state may be a view of a feed, whose buffer the caller fills again for the next frame.
        stepper._variables = stepper._variables | copy.deepcopy(self._written)
        stepper._carried = copy.deepcopy(fed_back)
        if self._recording is not None:
            self._recording.commit()

    def _span_events(self, start: int, stop: int, offset: int) -> Iterator[tuple[bool, Step]]:
        stepper = self._stepper
        results: dict[Value, Any] = {}
        by, is_ahead = "runtime", stop - start > 1 and self._cached is None
        if is_ahead:
            try:
                results = stepper._subgraph((start, stop)).run(self._known)
            except RegraftError:
                # Halving it reaches the node at fault, with the steps ahead of that one yielded.
                yield from self._span_events(start, (start + stop) // 2, offset)
                yield from self._span_events((start + stop) // 2, stop, offset)
                return
        for index in range(start, stop):
            node = stepper._nodes[index]
            inputs = tuple([None if value is None else self._activation(value) for value in node.inputs])
            step = Step((offset + index,), node, inputs, ())
            yield False, step
            if not is_ahead:
                inner = self._inner_frame(node)
                for done, part in inner.events() if inner else ():
                    if part.node is not None and inner is not None:
                        path = (step.number, part.number - len(inner._graph.inputs), *part.path[1:])
                        yield done, attrs.evolve(part, path=path, parents=(node, *part.parents))
                by, results = self._compute(index, inner)
            yield True, Step(step.path, node, inputs, self._publish(node, results), {"by": by})
            for value in stepper._freed_after[index]:
                self._known.pop(value, None)
                self._live.pop(value, None)

    def _publish(self, node: Node, results: dict[Value, Any]) -> tuple[Activation, ...]:
        made = [value for value in node.outputs if value.name]
        for value in made:
            self._known[value] = _read_only(results.pop(value))
            if self._recording is not None:
                self._recording.add(value.name, self._known[value])
        for value in made:
            self._live[value] = self._wrap(value)
        return tuple([self._live[value] for value in made])

    def _compute(self, index: int, inner: Frame | None) -> tuple[str, dict[Value, Any]]:
        stepper = self._stepper
        node = stepper._nodes[index]
        made = [value for value in node.outputs if value.name]
        if node.facts.state:
            return "state", dict.fromkeys(made, self._state(node, stepper.model.dialect.variable(node)))
        if self._cached is not None:
            return "cache", {value: self._cached[value.name] for value in made}
        if inner is not None and (node.domain, node.op) in stepper.model.functions:
            return "inner steps", {value: output.array for value, output in zip(made, inner.outputs, strict=True)}
        if stepper._kernels and (results := self._by_kernel(node)) is not None:
            return "kernel", results
        try:
            return "runtime", stepper._subgraph((index, index + 1)).run(self._known)
        except RegraftError as error:
            if not stepper._kernels and node.fault is None and (results := self._by_kernel(node)) is not None:
                return "kernel", results
            raise (FileError if isinstance(error, FileError) else RegraftError)(
                f"{node} cannot run: {error}"
            ) from error

    def _by_kernel(self, node: Node) -> dict[Value, Any] | None:
        if node.bodies or node.facts.definition or not node.facts.known or not node.is_pure:
            return None
        operands = [self._lookup(value) for value in node.operands]
        if not all(v is None or isinstance(data, np.ndarray) for v, data in zip(node.operands, operands, strict=True)):
            return None
        try:
            arrays = node.graph.model.dialect.evaluate(node, operands)
        except (RegraftError, ArithmeticError, IndexError, ValueError):
            return None  # the operands do not fit, and the runtime says best why
        if arrays is None or any(value.name for value in node.outputs[len(arrays) :]):
            return None
        return {value: np.asarray(array) for value, array in zip(node.outputs, arrays, strict=False)}

    def _state(self, node: Node, variable: str) -> Any:
        if node.facts.state == "writes":
            self._written[variable] = self._lookup(node.inputs[0])
            return self._written[variable]
        if variable in self._stepper._variables:
            return self._stepper._variables[variable]
        return self._inspection.initial_state(node, self._lookup)

    def _inner_frame(self, node: Node) -> Frame | None:
        stepper = self._stepper
        if not stepper._inner or not self._inspection.is_fused(node):
            return None
        given = {value: self._lookup(value) for value in node.dependencies()}
        types = {value: type_of(data) for value, data in given.items()}
        if node not in stepper._definitions or stepper._definitions[node][0] != types:
            model = self._inspection.definition(node, types)
            memory = max(stepper._limit, 0)
            nested = Stepper(model, inner=True, kernels=stepper._kernels, memory_bytes=memory) if model else None
            stepper._definitions[node] = types, nested
        nested = stepper._definitions[node][1]
        return Frame(nested, {value.name: data for value, data in given.items()}, checked=True) if nested else None

    def _lookup(self, value: Value | None) -> Any:
        if value is None or value in self._known:
            return value and self._known[value]
        stored = value.weight or value.default
        return None if stored is None else stored.array

    def _wrap(self, value: Value) -> Activation:
        data = self._known[value]
        grid = self._inspection.quantization(value, self._lookup) if isinstance(data, np.ndarray) else None
        return Activation(value.name, data, grid)

    def _activation(self, value: Value) -> Activation:
        if value in self._live:
            return self._live[value]
        return Activation(value.name, value.const or value.default, self._inspection.quantization(value, self._lookup))


def _read_only(data: Any) -> Any:
    if isinstance(data, list):
        return [_read_only(item) for item in data]
    if isinstance(data, np.ndarray) and data.flags.writeable:
        data = data.view()
        data.flags.writeable = False
    return data


def _version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return ""
