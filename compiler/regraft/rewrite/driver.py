"""Applies rules until none fires."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol

from regraft.errors import Decline, InvariantError, PassError, PatternError
from regraft.ir import inference
from regraft.ir.edits import Changes
from regraft.ir.expr import Call
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.order import by_position
from regraft.ir.replacing import build_replacements, builder_for, keep_traceable, substitute
from regraft.ir.snapshots import Snapshot
from regraft.match.machine import Match, Trace
from regraft.match.patterns import Const
from regraft.match.search import Index
from regraft.rewrite import costs, guards, nearness
from regraft.rewrite.context import Context
from regraft.rewrite.journal import RewriteScope
from regraft.rewrite.numerics import BEFORE_QUANTIZER, ROUNDING
from regraft.rewrite.rules import Rule

# The budget is this many rewrites for each node, and this many more.
_REWRITES_PER_NODE, _SPARE_REWRITES = 10, 1000
_FEW_READERS = 4
_FAR = nearness.FARTHEST + 1


class Referee(Protocol):
    """Has a say in each match of a lowering."""

    def wants(self, match: Match) -> bool: ...

    def accept(self, changes: Changes) -> None:
        """Raises Decline if the rewrite is of no use."""

    def declined(self, match: Match, reason: str) -> None: ...


def apply_rules(
    model: Model,
    rules: Sequence[Rule],
    context: Context,
    options: Mapping[str, Any],
    touched: Collection[Node] | None = None,
) -> None:
    """Rewrite to a fixed point. At one node, larger patterns are tried first, and then the order given.

    If the rules have reached a fixed point before, `touched` has the nodes at which the model has changed since.
    """
    _Driver(model, rules, context, options).run(touched)


def try_rule(
    rule: Rule,
    node: Node,
    context: Context,
    options: Mapping[str, Any],
    trace: Trace | None = None,
    referee: Referee | None = None,
) -> RewriteScope | None:
    """Make the first rewrite that the rule and the engine accept at the node. `trace` learns why there was none."""
    done: list[RewriteScope] = []
    record = context.record

    def attempt(match: Match) -> bool:
        if referee is not None and not referee.wants(match):
            return False
        with context.rewrite(rule.name, node, rule.numerics) as scope:
            record.matched = match.nodes
            if objection := record.objection(rule.numerics, node):
                raise Decline(objection, unless=ROUNDING if objection is BEFORE_QUANTIZER else None)
            _rewrite(rule, match, options, context)
            if referee is not None:
                referee.accept(scope._edits.changes())
        if referee is not None and scope.declined:
            referee.declined(match, scope.reason)
        if scope.done:
            done.append(scope)
        elif trace and trace.progress < float("inf"):
            trace.progress, trace.nodes, trace.reason = float("inf"), match.nodes, scope.reason
        return scope.done

    record.rule, record.node = rule.name, node  # a predicate may raise, too
    if rule.admits is None or rule.admits(node):
        rule.program.run(node, attempt, trace)
    elif trace:
        trace.reason = "the rule is not about this node"
    record.node = None
    return done[0] if done else None


def _rewrite(rule: Rule, match: Match, options: Mapping[str, Any], context: Context) -> None:
    if rule.program.optional_results:
        match = match._with_present_outputs()
    olds: Sequence[Value] = match.results
    graph = olds[0].graph
    for node in match.nodes:
        if node.fault:
            raise Decline(f"{node} cannot run: {node.fault}")
    if any(old.graph is not graph for old in olds):
        raise Decline("the results lie in different graphs")
    originals: dict[int, Value] = {}
    arguments = [_argument(rule, match, name, originals) for name in rule.parameters]
    own = {name: options[name] for name in rule.options if name in options}
    start = graph.model.transaction()  # only as a mark in the log
    if context.trusted:
        result = rule.function(*arguments, **own)
    else:
        with _watching(graph.model, match.nodes):
            result = rule.function(*arguments, **own)
    root = olds[0].producer
    assert root is not None
    if count := rule.program.optional_results:
        olds, result = _present_outputs(root, result, count)
    several = len(olds) > 1 or _lists_values(result)
    is_for_all = several or (isinstance(result, Call) and result.like is root)
    if len(olds) == 1 and len(root.outputs) > 1 and is_for_all and not count:
        olds = root.outputs
    builder = builder_for(olds, originals)
    if rule.lowers:
        builder.adopt(start.changes())
    news = build_replacements(builder, olds, result, several)
    made = list(builder.nodes.values())
    if all(new is None or new is old for old, new in zip(olds, news, strict=True)):
        raise Decline("the replacement is the matched value itself")
    for old, new in zip(olds, news, strict=True):
        if new is not None and old.name:
            guards.check_type(old, new, match.nodes, made, rule.lowers)
            guards.check_output_name(old, new)
    costs.check_not_kept(match.nodes)
    if not rule.lowers:
        costs.check_readers(olds, news, match.nodes, made)
    weights = costs.weights_read(match.nodes) if builder.constants else {}
    substitute(olds, news, builder, rule.lowers)
    lowered_names = context.record.journal.lowered_names
    if rule.lowers:
        lowered_names.update(node.name for node in match.nodes if node.name)
    else:
        for node in match.nodes:
            if node.removed and node.name in lowered_names:
                keep_traceable(node, builder)
    # A rule that matched a node with effects knows what it does, so the node goes with the rest.
    for node in match.nodes:
        is_understood = node.facts.is_opaque or (rule.lowers and node.bodies)
        if not node.removed and is_understood and not any(value.uses for value in node.outputs):
            needed = node.dependencies()
            graph.model.log.remove_node(node)
            graph.prune(needed)
    if rule.lowers:
        graph.prune([*made, *builder.constants])
    else:
        costs.check_growth(weights, builder, context.record.journal.start_bytes, context.frugal)
    if not graph._in_order:
        try:
            _ = graph.nodes
        except InvariantError:
            raise Decline("the replacement would depend on itself") from None


def _present_outputs(node: Node, result: Any, count: int) -> tuple[list[Value], list[Any]]:
    """The outputs that the node has, and their replacements out of those for all that it might have."""
    present = [value for value in node.outputs if value.name]
    if isinstance(result, Call) and result.make and result.count:  # the match, outlined: it has only those outputs
        return present, list(result.outputs(result.count))
    if isinstance(result, Call):
        result = result.outputs(len(node.outputs) if result.like is node else count)
    elif not _lists_values(result) or len(result) != count:
        raise PatternError(f"the pattern has {count} outputs, so the rule must return a list of {count} replacements")
    return present, [result[value.index] for value in present]


@contextlib.contextmanager
def _watching(model: Model, nodes: Sequence[Node]) -> Iterator[None]:
    snapshot = Snapshot.of_nodes(nodes)
    with model.transaction() as edits:
        try:
            yield
        finally:
            try:
                snapshot.check(edits.changes())
            except InvariantError:
                edits.undo()
                snapshot.restore()
                raise


def _lists_values(result: Any) -> bool:
    """Whether a rule returned several replacements, rather than a list of numbers."""
    return isinstance(result, list | tuple) and bool(result) and not isinstance(result[0], int | float | list)


def _argument(rule: Rule, match: Match, name: str, originals: dict[int, Value]) -> Any:
    kind = rule.program.labels.get(name)
    if kind is None:
        return match
    item = match[name]
    if kind is not Const or item is None:
        return item

    def as_array(value: Value | None) -> Any:
        if value is None or (weight := value.weight) is None:
            return None
        array = weight.array.view()  # its identity leads back to the constant, if the rule passes it on unchanged
        originals[id(array)] = value
        return array

    return list(map(as_array, item)) if isinstance(item, list) else as_array(item)


class _Driver:
    def __init__(self, model: Model, rules: Sequence[Rule], context: Context, options: Mapping[str, Any]) -> None:
        self._model, self._context, self._options = model, context, options
        self._index = _index_of(tuple(rules))
        self._size = sum(len(graph._nodes) for graph in model.graphs())
        self._budget = _SPARE_REWRITES + _REWRITES_PER_NODE * self._size
        self._count = 0
        self._recent: collections.deque[str] = collections.deque(maxlen=200)
        reaches = [rule.program.height + nearness.SLACK for rule in rules if _is_local(rule)]
        self._farthest, self._is_all_local = max(reaches, default=0), len(reaches) == len(rules)

    def run(self, touched: Collection[Node] | None) -> None:
        # One sweep settles nearly everything; another catches what an edit further down made possible.
        while True:
            before, start = self._count, self._model.transaction()  # only as a mark in the log
            near = self._near(touched)
            if near is not None and self._is_all_local:
                self._sweep_near(near)
            else:
                for graph in (self._model.graph, *self._model.functions.values()):
                    self._sweep(graph, list(reversed(graph.nodes)), near, enters_bodies=True)
            if self._count == before:
                return
            self._model.settle()
            touched = nearness.touched_by(start, self._size)

    def _near(self, touched: Collection[Node] | None) -> dict[Node, int] | None:
        """None if all nodes are to be tried. A plugin's rule, a target or the guard on rounding may look anywhere."""
        record = self._context.record
        if touched is None or not record.is_trusted or record.was_held_back or record.journal.legality is not None:
            return None
        return nearness.distances(touched, self._farthest)

    def _sweep_near(self, near: dict[Node, int]) -> None:
        by_graph: dict[Graph, list[Node]] = {}
        for node in near:
            by_graph.setdefault(node.graph, []).append(node)
        for graph in (graph for graph in self._model.graphs() if graph in by_graph):
            if not graph._in_order:
                _ = graph.nodes
            self._sweep(graph, sorted(by_graph[graph], key=by_position, reverse=True), near, enters_bodies=False)

    def _sweep(self, graph: Graph, pending: list[Node], near: dict[Node, int] | None, enters_bodies: bool) -> None:
        """The next node to visit is the last of those that are `pending`."""
        stale, candidates = graph._stale, self._index.candidates
        while pending:
            node = pending.pop()
            if node.removed:
                continue
            if node in stale:
                inference.infer_node(node)
            if node.bodies and enters_bodies:
                for body in node.bodies:
                    self._sweep(body, list(reversed(body.nodes)), near, enters_bodies)
            for rule, reach in candidates(node):
                if near is not None and near.get(node, _FAR) > reach:
                    continue
                if scope := try_rule(rule, node, self._context, self._options):
                    self._spend(rule, node)
                    pending += (again := _worth_another_look(scope, graph, node.position))
                    if near is not None:
                        near.update(dict.fromkeys(again, 0))
                    break

    def _spend(self, rule: Rule, node: Node) -> None:
        self._count += 1
        self._recent.append(rule.name)
        if self._count > self._budget:
            firing = ", ".join(
                f"{name} ({n} of the last {len(self._recent)})"
                for name, n in collections.Counter(self._recent).most_common(5)
            )
            self._context.record.rule, self._context.record.node = rule.name, node
            raise PassError(f"the budget of {self._budget} rewrites is spent, and these rules kept firing: {firing}")


def _is_local(rule: Rule) -> bool:
    return rule.program.height + nearness.SLACK <= nearness.FARTHEST


@functools.lru_cache(maxsize=64)
def _index_of(rules: tuple[Rule, ...]) -> Index[tuple[Rule, int]]:
    """Each rule comes with how far from a change it has to be tried again."""
    ordered = sorted(rules, key=lambda rule: -rule.program.size)
    reaches = {rule: rule.program.height + nearness.SLACK if _is_local(rule) else _FAR for rule in rules}
    return Index([(rule.program, (rule, reaches[rule])) for rule in ordered])


def _worth_another_look(scope: RewriteScope, graph: Graph, position: float) -> list[Node]:
    """The new nodes, and earlier readers of values that have lost a reader; the next to visit comes last."""
    nodes = dict.fromkeys(scope.changes.added)
    for value in scope.changes.released:
        if value is not None and value.producer is not None and len(value.uses) <= _FEW_READERS:
            nodes.update((reader, None) for reader, _ in value.uses if reader.position < position)
    return sorted((node for node in nodes if node.graph is graph), key=lambda node: -node.position)
