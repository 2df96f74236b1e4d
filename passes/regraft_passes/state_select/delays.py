"""Sorts states into windows and recurrent ones, and finds for how many steps each value holds junk."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regraft import Array, Graph, Node, Value
from regraft_passes.state_select.copies import SOURCE_SHIFT, Tracer, moved_operands, outline
from regraft_passes.state_select.states import State

UNKNOWN = math.inf
_PLACE_MASK = (1 << SOURCE_SHIFT) - 1


class _Shift(NamedTuple):
    """For each element of a window: how many steps ago it came in, and from which place."""

    ages: Array
    origins: Array


_PLAIN_COPY = _Shift(np.ones(1), np.full(1, -1))  # one step old, whatever its sizes


class Delays:
    """A value's delay is the number of first steps in which it holds junk.

    `of` gives that delay, and `windows` the number of steps that each window takes to fill. Either may be UNKNOWN.
    """

    def __init__(self, graph: Graph, states: Sequence[State], overrides: Mapping[str, int]) -> None:
        self._tracer = Tracer([state.read for state in states])
        self._reads = {state.read: 1 << number for number, state in enumerate(states)}
        self._needs = dict(self._reads)  # for each value, the states that it depends on within a step, as bits
        self._delays: dict[Value, float] = {}
        self._elements: dict[Value, Array] = {}  # the delay of each element of a window
        pending = [node for node in graph.nodes if self._trace(node)]
        windows = self._windows(states)
        self.windows: dict[str, float] = {}
        unsettled = sum(self._reads[state.read] for state in windows)
        for state, shift in windows.items():
            pending = self._settle(pending, unsettled)
            if state.name in overrides or shift is None:
                self._delays[state.read] = overrides.get(state.name, UNKNOWN)
            else:
                self._elements[state.read] = shift.ages + self._at(shift.origins, self._taken_in(state))
                self._delays[state.read] = self._elements[state.read].max(initial=0)
            self.windows[state.name] = self._delays[state.read]
            unsettled -= self._reads[state.read]
        self._settle(pending, 0)

    def of(self, value: Value) -> float:
        return self._delays.get(value, 0)

    def _trace(self, node: Node) -> bool:
        """Record which states the outputs of the node depend on. Returns whether there are any."""
        if node.op == "ReadValue" or node.facts.reads_only_shape:
            return False
        operands = _read_by(node)
        if not any(self._needs.get(value) for value in operands):
            return False
        data = moved_operands(node)
        is_copy = any(value in self._tracer.copies for value in data)
        if is_copy and not any(self._needs.get(value) for value in operands if value not in data):
            self._tracer.follow(node, data)
        for value in node.outputs:
            copy = self._tracer.copies.get(value)
            self._needs[value] = self._needed_by(copy.sources if copy else operands)
        return True

    def _needed_by(self, values: Iterable[Value]) -> int:
        """The states that any of the values depend on, with one bit for each."""
        bits = 0
        for value in values:
            bits |= self._needs.get(value, 0)
        return bits

    def _taken_in(self, state: State) -> list[Value]:
        """The values other than the state itself whose elements go into its next value."""
        return [source for source in self._tracer.of(state.written).sources if source is not state.read]

    def _windows(self, states: Sequence[State]) -> dict[State, _Shift | None]:
        """The states that are windows, each listed after those that feed it.

        Each maps to how it shifts, or to None where unknown sizes hide that.
        """
        # What a state takes in may depend on it by way of other states, some steps later.
        upstream = [self._needed_by(self._taken_in(state)) for state in states]
        for middle, bits in enumerate(self._reads.values()):
            upstream = [found | upstream[middle] if found & bits else found for found in upstream]
        windows: dict[State, _Shift | None] = {}
        for found, state in sorted(zip(upstream, states, strict=True), key=lambda pair: pair[0].bit_count()):
            if found & self._reads[state.read] or not self._taken_in(state):
                continue
            places = _fitted(self._tracer.of(state.written).places, outline(state.read))
            if places is None:
                windows[state] = None if state.read in self._tracer.of(state.written).sources else _PLAIN_COPY
            elif shift := _shift(places.ravel(), self._tracer.numbers[state.read]):
                windows[state] = shift
        return windows

    def _at(self, places: Array, sources: Sequence[Value]) -> Array:
        """The delay of the element at each of these places; at -1, of any element of the sources."""
        result = np.full(places.shape, max(map(self.of, sources), default=0), np.float64)
        for source in sources:
            mine = places >> SOURCE_SHIFT == self._tracer.numbers[source]
            elements = self._elements.get(source)
            if elements is None or elements.size == 1:
                result[mine] = self.of(source)
            else:
                result[mine] = elements[places[mine] & _PLACE_MASK]
        return result

    def _settle(self, nodes: Sequence[Node], unsettled: int) -> list[Node]:
        """Find the delays that depend on no `unsettled` window. Returns the nodes that have more to come."""
        waiting = []
        for node in nodes:
            ready = [value for value in node.outputs if not self._needs[value] & unsettled]
            for value in ready:
                copy = self._tracer.copies.get(value)
                if copy is None or copy.places is None:
                    self._delays[value] = max(map(self.of, copy.sources if copy else _read_by(node)), default=0)
                else:
                    self._delays[value] = self._at(copy.places, copy.sources).max(initial=0)
            if len(ready) < len(node.outputs):
                waiting.append(node)
        return waiting


def _read_by(node: Node) -> list[Value]:
    """The values whose elements matter to the node."""
    if node.op in ("CastLike", "ConvertLike"):
        return node.dependencies()[:1]  # of the second operand, only the type is read
    return node.dependencies()


def _fitted(places: Array | None, shape: tuple[int, ...] | None) -> Array | None:
    """The places of a state's next value in the state's own outline, where a known size may be an unknown one."""
    if places is None or shape is None or places.ndim != len(shape):
        return None
    cut = places[tuple(slice(1 if size == 1 else None) for size in shape)]
    if any(size not in (1, wanted) for size, wanted in zip(np.shape(cut), shape, strict=True)) or (cut != places).any():
        return None
    return np.broadcast_to(cut, shape)


def _shift(places: Array, own: int) -> _Shift | None:
    """How a window shifts, given the places of its next value. `own` is its number as a source.

    None if some element stays in the state for ever, so that it is not a window.
    """
    fresh = places >> SOURCE_SHIFT != own
    earlier = np.where(fresh, np.arange(places.size), places & _PLACE_MASK)
    moves = (~fresh).astype(np.float64)
    for _ in range(places.size.bit_length() + 1):  # each round doubles the number of steps looked back
        if fresh[earlier].all():
            return _Shift(moves + 1, places[earlier])
        moves, earlier = moves + moves[earlier], earlier[earlier]
    return None
