"""Applies lowerings: rules that turn the nodes which a target refuses into others.

A lowering is kept only if all that it makes is legal, or can be lowered in turn. To know that, the further lowerings
are made on trial and undone. They are then made again, each as a numbered rewrite of its own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from regraft.errors import Decline
from regraft.ir import inference
from regraft.ir.edits import Changes
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.match.machine import Match
from regraft.match.search import Index
from regraft.rewrite.context import Context
from regraft.rewrite.driver import try_rule
from regraft.rewrite.journal import Journal
from regraft.rewrite.legality import UNFIXED_SIZE, Legality, held_by, refusal_of, with_bodies
from regraft.rewrite.rules import Rule

_MOST_STEPS = 8  # from a node of the model to a legal one


@attrs.frozen(eq=False)
class Lowering:
    rule: Rule
    pass_name: str
    options: Mapping[str, Any]
    is_trusted: bool


_Path: TypeAlias = tuple[tuple[Rule, str], ...]  # the rules that led to a node, each with the op that it lowered


def apply_lowerings(model: Model, lowerings: Sequence[Lowering], context: Context) -> None:
    """They are tried in the order given. Without a target, each node counts as refused, and each new one as legal."""
    index = Index([(lowering.rule.program, lowering) for lowering in lowerings])
    driver = _Driver(index, context, {})
    context.record.journal.lowerings_declined.clear()
    for graph in (*model.called_functions().values(), model.graph):
        driver.sweep(graph)


class _Driver:
    def __init__(
        self, index: Index[Lowering], context: Context, paths: dict[Node, _Path], is_trial: bool = False
    ) -> None:
        self.index, self.context, self.paths, self.is_trial = index, context, paths, is_trial
        context.record.is_lowering = True
        self.legality: Legality | None = context.record.journal.legality

    def sweep(self, graph: Graph) -> None:
        self.lower(graph.nodes)

    def lower(self, nodes: Sequence[Node]) -> None:
        pending = list(reversed(nodes))
        while pending:
            node = pending.pop()
            if node.removed:
                continue
            if node in node.graph._stale:
                inference.infer_node(node)
            for body in node.bodies:
                self.sweep(body)
            made = self._lower_node(node)
            if self.legality is not None and not self.is_trial:  # a trial has lowered them already
                pending += reversed(made)

    def _lower_node(self, node: Node) -> list[Node]:
        """The nodes that the first lowering to succeed has made."""
        context, path = self.context, self.paths.get(node, ())
        for lowering in self.index.candidates(node):
            step = (lowering.rule, node.op)
            # A rule about one node is not even matched where that node is legal.
            is_needless = lowering.rule.program.size <= 1 and self.legality and not self.legality.problem(node)
            if is_needless or step in path or len(path) >= _MOST_STEPS:
                continue
            context.record.pass_name = lowering.pass_name
            context.trusted = context.record.is_trusted = lowering.is_trusted
            referee = _Referee(self, lowering, (*path, step))
            if scope := try_rule(lowering.rule, node, context, lowering.options, referee=referee):
                return [made for made in scope.changes.added if made.graph is node.graph]
        return []


class _Referee:
    """For one lowering at one node."""

    def __init__(self, driver: _Driver, lowering: Lowering, path: _Path) -> None:
        self._driver, self._lowering, self._path = driver, lowering, path
        self._legality = driver.legality
        self._refused: list[Node] = []
        self._is_unfixed = False
        self._inherited: set[tuple[str, str]] = set()

    def wants(self, match: Match) -> bool:
        if self._legality is None:
            return True
        problems = {node: problem for node in match.nodes if (problem := self._legality.problem(node))}
        self._refused, self._is_unfixed = list(problems), UNFIXED_SIZE in problems.values()
        # What a loop or a function held may be copied out of it as it is, and be lowered in a later round.
        held = held_by(self._refused)
        self._inherited = {(node.op, node.domain) for node in held if self._legality.problem(node)}
        return bool(self._refused)

    def accept(self, changes: Changes) -> None:
        driver, record = self._driver, self._driver.context.record
        made = with_bodies(changes.added)
        driver.paths.update(dict.fromkeys(made, self._path))
        if self._first_refusal(made) is None:
            return
        # Respelling an op fixes no size, and trying every way to do so would take very long.
        if self._is_unfixed and (refusal := self._first_refusal(made, only=UNFIXED_SIZE)):
            raise Decline(refusal)
        journal = Journal(record.journal.start_bytes, record.journal.states, legality=self._legality)
        context = Context(record.model, journal, record.pass_name, record.policy)
        with record.model.transaction() as edits:
            try:
                trial = _Driver(driver.index, context, driver.paths, is_trial=True)
                trial.lower([node for node in made if node.graph is made[0].graph])
            except Exception:
                record.pass_name, record.rule = context.record.pass_name, context.record.rule  # that one is to blame
                raise
            refusal = self._first_refusal(with_bodies([*made, *edits.changes().added]))
            if refusal is not None:
                raise Decline(refusal)
            if not driver.is_trial:
                edits.undo()

    def declined(self, match: Match, reason: str) -> None:
        declined = self._driver.context.record.journal.lowerings_declined
        for node in self._refused:
            declined.setdefault(node, {}).setdefault(f"{self._lowering.pass_name}/{self._lowering.rule.name}", reason)

    def _first_refusal(self, nodes: Sequence[Node], only: str | None = None) -> str | None:
        for node in nodes if self._legality is not None else ():
            assert self._legality is not None
            problem = None if (node.op, node.domain) in self._inherited else self._legality.problem(node)
            if problem and only in (None, problem):
                return refusal_of(node, problem)
        return None
