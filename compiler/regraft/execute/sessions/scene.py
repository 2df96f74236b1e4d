"""Runs any nodes on the values at hand, and makes up the results of those that the runtime does not have."""

from __future__ import annotations

import collections
import zlib
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.errors import FileError, RegraftError, RuntimeRefusal
from regraft.execute.feeds.footprint import learn_sizes, size_of
from regraft.execute.feeds.roles import usage_of
from regraft.execute.feeds.values import Drawer
from regraft.execute.sessions.opening import begin_loading
from regraft.execute.sessions.subgraph import Subgraph, made_by
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.runtime import Session
from regraft.ir.sizes import Atom, symbols
from regraft.ir.types import DType, TensorType

_SEED = 104_729
_MOST_FAILURES = 32  # each one takes a bisection to find
_MADE_UP_SIZE = 3


@attrs.frozen
class Failure:
    node: Node | None  # None: the value was not given
    reason: str
    is_at_loading: bool = False


class Scene:
    """What is known in one run of one graph."""

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale
        self.is_forced = False  # the model would not have come here on this feed
        self.sizes: dict[Atom, int] = {}
        self.lost: dict[Value, Failure] = {}
        # These two are shared with the scenes of its bodies, unless those are forced.
        self.failures: list[Failure] = []  # of nodes that were loaded, and then failed
        self.made_up: dict[Node, Failure] = {}
        self._known: dict[Value, Any] = {}

    def inner(self, arguments: Iterable[tuple[Value, Any]], is_forced: bool = False) -> Scene:
        """The scene of a body or a function that runs in this one."""
        scene = Scene(self.scale)
        scene.is_forced = self.is_forced or is_forced
        scene.sizes, scene.lost, scene._known = dict(self.sizes), dict(self.lost), dict(self._known)
        scene.failures = list(self.failures) if is_forced else self.failures
        scene.made_up = dict(self.made_up) if is_forced else self.made_up
        scene.learn(dict(arguments))
        return scene

    def without_data(self) -> Scene:
        """A scene that goes on hearing of failures, and holds no arrays."""
        scene = Scene(self.scale)
        scene.is_forced, scene.failures, scene.made_up = self.is_forced, self.failures, self.made_up
        return scene

    def learn(self, data: Mapping[Value, Any]) -> None:
        self._known.update(data)
        learn_sizes(self.sizes, data)

    def forget(self, values: Iterable[Value]) -> None:
        for value in values:
            self._known.pop(value, None)

    def has(self, value: Value) -> bool:
        return value in self._known or value.const is not None or value.default is not None

    def data(self, value: Value | None) -> Any:
        if value is None or value in self._known:
            return value and self._known[value]
        stored = value.const or value.default
        assert stored is not None
        return stored.array

    def why_lost(self, value: Value) -> Failure:
        return self.lost.get(value) or Failure(None, f"{value} was not given")

    def loses(self, node: Node, pending: Collection[Value] = ()) -> bool:
        """Whether the node lacks an operand that is not `pending` either. Its results then count as lost too."""
        for value in node.dependencies():
            if value not in pending and not self.has(value):
                self.lost.update(dict.fromkeys(node.outputs, self.why_lost(value)))
                return True
        return False


class NodeRunner:
    """Keeps a session for each group of nodes that it has run. All random ops in them draw the same numbers."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._subgraphs: dict[Hashable, Subgraph] = {}
        self._refusals: dict[Node, Failure] = {}
        self._refused_kinds: set[Hashable] = set()

    def run(self, nodes: Sequence[Node], outputs: Collection[Value], scene: Scene) -> None:
        """The scene learns each of `outputs`, or why it is lost. Raises RegraftError if the runtime is of no use."""
        pending: set[Value] = set()
        able = []
        for node in nodes:
            if not scene.loses(node, pending):
                able.append(node)
                pending.update(node.outputs)
        groups = self._groups(able)
        if len(groups) == 1:
            self._run_together(able, outputs, scene)
        else:
            self._run_in_turn(groups, outputs, scene)

    def _groups(self, nodes: Sequence[Node]) -> list[list[Node]]:
        """One model has one opset, so nodes of a later one run after the others. Suspect nodes run alone."""
        by_model: dict[Model, list[Node]] = collections.defaultdict(list)
        for node in nodes:
            by_model[node.graph.model].append(node)
        if len(by_model) > 1:
            return sorted(by_model.values(), key=lambda group: min(node.serial for node in group))
        if not self._refused_kinds:
            return list(by_model.values())
        groups: list[list[Node]] = [[]]
        for node in nodes:
            if kind_of(node) in self._refused_kinds:
                groups += [[node], []]
            else:
                groups[-1].append(node)
        return [group for group in groups if group]

    def _run_in_turn(self, groups: Sequence[Sequence[Node]], outputs: Collection[Value], scene: Scene) -> None:
        last_reads = {v: place for place, group in enumerate(groups) for node in group for v in node.dependencies()}
        passed_on: dict[int, list[Value]] = collections.defaultdict(list)
        for place, group in enumerate(groups):
            needed = [value for value in made_by(group) if value in outputs or last_reads.get(value, -1) > place]
            self.run(group, dict.fromkeys(needed), scene)
            for value in needed:
                if value not in outputs:
                    passed_on[last_reads[value]].append(value)
            scene.forget(passed_on.pop(place, ()))

    def _run_together(self, nodes: Sequence[Node], outputs: Collection[Value], scene: Scene) -> None:
        failure = self._refusals.get(nodes[0]) if len(nodes) == 1 else None
        failure = failure or self._attempt(nodes, outputs, scene)
        if failure is None:
            return
        if len(nodes) > 1 and len(scene.failures) < _MOST_FAILURES:
            self._run_in_turn([nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]], outputs, scene)
            return
        scene.lost.update(dict.fromkeys(made_by(nodes), failure))
        if len(nodes) > 1 or not failure.is_at_loading:
            scene.failures.append(failure)
            return
        node = nodes[0]
        scene.made_up[node] = failure
        if not scene.is_forced:  # there, the cause may be an operand of a rank that the node never really gets
            self._refusals[node] = failure
        self._refused_kinds.add(kind_of(node))
        for value in made_by(nodes):
            if isinstance(value.type, TensorType):
                scene.learn({value: _made_up(value, scene)})

    def _attempt(self, nodes: Sequence[Node], outputs: Collection[Value], scene: Scene) -> Failure | None:
        key = (tuple(nodes), tuple(outputs))
        if key not in self._subgraphs:
            read = {value for node in nodes for value in node.dependencies()}
            # Results that nothing reads are asked for too, or the runtime might skip their nodes.
            wanted = [value for value in made_by(nodes) if value in outputs or value not in read]
            self._subgraphs[key] = Subgraph(nodes, wanted, self._open)
        try:
            results = self._subgraphs[key].run(scene._known)
        except FileError:
            raise
        except RegraftError as error:
            kind = error.kind if isinstance(error, RuntimeRefusal) else "invalid"
            if kind in ("missing", "timeout", "memory"):
                raise
            del self._subgraphs[key]
            return Failure(nodes[0], str(error), is_at_loading=kind not in ("failed", "crash"))
        scene.learn({value: data for value, data in results.items() if value in outputs})
        return None

    def _open(self, part: Model) -> Session:
        for node in (node for graph in part.graphs() for node in graph.nodes if node.facts.random):
            part.dialect.seed(node, _SEED)
        return begin_loading(part, self._seconds)()


def kind_of(node: Node) -> Hashable:
    """What a runtime picks the node's kernel by."""
    return node.facts, *(value and value.dtype for value in node.inputs)


def _made_up(value: Value, scene: Scene) -> Any:
    """Data of the value's type. What the type leaves open is taken from the first operand of the value's node."""
    assert value.producer is not None
    operands = (scene.data(operand) for operand in value.producer.inputs)
    like = next((item for item in operands if isinstance(item, np.ndarray)), np.zeros(_MADE_UP_SIZE, np.float32))
    for axis, dim in enumerate(value.shape or ()):
        for atom in symbols(dim):
            scene.sizes.setdefault(atom, like.shape[axis] if like.ndim == value.rank else _MADE_UP_SIZE)
    shape = like.shape if value.shape is None else [size_of(dim, scene.sizes) or 0 for dim in value.shape]
    dtype, usage = value.dtype or _dtype_for_readers(value) or DType.of(like.dtype), usage_of(value)
    limits = [size for limit in usage.limits if (size := size_of(limit, scene.sizes))]
    random = np.random.default_rng([zlib.crc32(value.name.encode(errors="replace")), like.size])
    data = Drawer(random, 0, "varied", usage, min(limits, default=2)).draw(TensorType(dtype), tuple(shape), value.name)
    return np.asarray(data * scene.scale, data.dtype) if dtype.is_float and dtype.bits >= 32 else data


def _dtype_for_readers(value: Value) -> DType | None:
    groups = (group for reader in value.consumers for group in reader.graph.model.dialect.typed_alike(reader))
    return next((other.dtype for group in groups if value in group for other in group if other.dtype), None)
