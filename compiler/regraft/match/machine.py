"""The backtracking matcher that both spellings compile to.

A pattern becomes a chain of instructions. Each binds something, calls the next, and takes its binding back; the last
hands the match over. An instruction returns True to stop the search, so declining a match simply tries the next way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import attrs

from regraft.ir.nodes import Node, Value


class Match(Mapping[str, Any]):
    """Maps each label to its Node, Value or Path; to None if it took no part, and to a list within `siblings`."""

    __slots__ = ("_bound", "nodes", "results")

    def __init__(self, bound: dict[str, Any], nodes: tuple[Node, ...], results: tuple[Value, ...]) -> None:
        self._bound = bound
        self.nodes = nodes  # every matched node, the root first
        self.results = results  # the values that a rule replaces

    def _with_present_outputs(self) -> Match:
        """The same match, whose results are all the outputs that its root has."""
        root = self.results[0].producer
        assert root is not None
        return Match(self._bound, self.nodes, tuple(value for value in root.outputs if value.name))

    def __getitem__(self, label: str) -> Any:
        return self._bound[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._bound)

    def __len__(self) -> int:
        return len(self._bound)

    def __repr__(self) -> str:
        return f"Match({self._bound})"


class Trace:
    """Keeps the reason of the attempt that got furthest."""

    def __init__(self) -> None:
        self.progress = -1.0
        self.nodes: tuple[Node, ...] = ()
        self.reason = ""
        self.misfit: Value | None = None  # the value that failed a condition, if that is the reason

    def fail(self, state: State, reason: str, bonus: float = 0, misfit: Value | None = None) -> None:
        progress = len(state.nodes) + len(state.bound) / 100 + bonus
        if progress > self.progress:
            self.progress, self.nodes, self.reason = progress, tuple(dict.fromkeys(state.nodes)), reason
            self.misfit = misfit


class State:
    __slots__ = ("accept", "bound", "calls", "nodes", "ports", "program", "registers", "results", "root", "trace")

    def __init__(self, program: Program, root: Node, accept: Callable[[Match], bool], trace: Trace | None) -> None:
        self.program, self.root, self.accept, self.trace = program, root, accept, trace
        self.registers: list[Any] = [None] * program.registers  # the value that each part of the pattern is to match
        self.bound: dict[str, Any] = {}
        self.calls: dict[object, Node] = {}  # so that a part that is used twice means one node
        self.nodes: list[Node] = []
        self.ports: set[tuple[Node, int]] = set()
        self.results: list[Value] = []


Instruction: TypeAlias = Callable[[State], bool]


def hand_over(state: State) -> bool:
    bound = {**state.program.unbound, **state.bound}
    return state.accept(Match(bound, tuple(dict.fromkeys(state.nodes)), tuple(state.results)))


@attrs.frozen(eq=False)
class Program:
    """A compiled pattern."""

    start: Instruction
    registers: int
    labels: Mapping[str, type]
    root_keys: frozenset[str] | None  # the ops that the root may have; None for any
    # One of these must hold of the root: each of its sets has the op of one of the root's producers.
    operand_keys: tuple[tuple[frozenset[str], ...], ...]
    size: int
    dialect: str | None
    height: int = 1 << 16  # no matched node lies further upstream of the root; huge if some may lie elsewhere
    optional_results: int = 0  # a rule returns this many, and only those that the root has are used
    unbound: Mapping[str, None] = attrs.field(init=False)

    @unbound.default
    def _unbound(self) -> Mapping[str, None]:
        return dict.fromkeys(self.labels)

    def run(self, root: Node, accept: Callable[[Match], bool], trace: Trace | None = None) -> bool:
        """Offer each way in which the pattern matches at `root` to `accept`, until that returns True."""
        return self.start(State(self, root, accept, trace))

    def may_start_at(self, root_keys: frozenset[str], producer_keys: frozenset[str] | None = None) -> bool:
        if self.root_keys is not None and self.root_keys.isdisjoint(root_keys):
            return False
        if producer_keys is None:
            return True
        return any(not any(keys.isdisjoint(producer_keys) for keys in needed) for needed in self.operand_keys)
