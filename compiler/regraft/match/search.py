"""Finding the patterns that may start at a node, and all matches in a graph."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from regraft.errors import PatternError
from regraft.ir.expr import Expression
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node
from regraft.ir.ops import OpFacts
from regraft.match.expressions import compile_expression
from regraft.match.machine import Match, Program
from regraft.match.specs import Spec, compile_spec

Item = TypeVar("Item")
# An expression, one for each of several results, or nodes and edges.
Pattern: TypeAlias = Expression | tuple[Expression, ...] | Spec


def compile_pattern(pattern: Any) -> Program:
    return compile_spec(pattern) if isinstance(pattern, Spec) else compile_expression(pattern)


class Index(Generic[Item]):
    """Picks programs by the op of a node and the ops of its producers, remembering each combination that it meets."""

    def __init__(self, entries: Sequence[tuple[Program, Item]]) -> None:
        self._entries = entries
        self._by_root: dict[OpFacts, dict[tuple[OpFacts, ...], list[Item]] | None] = {}

    def candidates(self, node: Node) -> Sequence[Item]:
        facts = node.facts
        try:
            by_producers = self._by_root[facts]
        except KeyError:
            is_root = any(program.may_start_at(facts.keys) for program, _ in self._entries)
            by_producers = self._by_root[facts] = {} if is_root else None
        if by_producers is None:
            return ()
        producers = tuple([value.producer.facts for value in node.inputs if value is not None and value.producer])
        found = by_producers.get(producers)
        if found is None:
            keys = frozenset(key for producer in set(producers) for key in producer.keys)
            found = by_producers[producers] = [item for p, item in self._entries if p.may_start_at(facts.keys, keys)]
        return found


def find_pattern_matches(
    graph: Graph, pattern: Pattern | None = None, *, nodes: Any = None, edges: Any = None, implicit_data: bool = False
) -> list[Match]:
    """Every match in the graph and its bodies, in the order of the graph.

    Give an expression `pattern`, or the arguments of a Spec. Matches may overlap, and other nodes may read theirs.
    """
    if not isinstance(graph, Graph):
        raise PatternError(f"matches are found in a graph, such as `model.graph`, not in a {type(graph).__name__}")
    if (pattern is None) == (nodes is None) or (pattern is not None and edges is not None):
        raise PatternError("give either a pattern, or nodes and edges")
    if pattern is None:
        pattern = Spec(nodes, edges or (), implicit_data=implicit_data)
    dialect, everything = graph.model.dialect, list(graph.walk())
    if isinstance(pattern, Spec):
        pattern.check_names(dialect, list({node.op for node in everything}))
    program = compile_pattern(pattern)
    if program.dialect not in (None, dialect.name):
        raise PatternError(f"the pattern has ops of {program.dialect}, and the model is {dialect.name}")
    index = Index([(program, program)])
    found: dict[object, Match] = {}

    def collect(match: Match) -> bool:
        bound = tuple(tuple(item) if isinstance(item, list) else item for item in match.values())
        found.setdefault((bound, frozenset(match.nodes), frozenset(match.results)), match)
        return False

    for node in everything:
        if index.candidates(node):
            program.run(node, collect)
    if not found and isinstance(pattern, Spec) and (hint := pattern.data_hint):
        with_data = Spec(pattern.nodes, pattern.edges, implicit_data=True)
        if find_pattern_matches(graph, with_data):
            warnings.warn(f"The pattern matches nothing. {hint}", stacklevel=2)
    return list(found.values())
