"""Why a rule does or does not fire."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from regraft.ir.census import estimated_bytes
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.match.machine import Trace
from regraft.match.specs import Spec
from regraft.rewrite.context import Context
from regraft.rewrite.driver import try_rule
from regraft.rewrite.journal import Journal, RewriteScope
from regraft.rewrite.rules import GraphPass, Rule


@attrs.frozen
class Attempt:
    """The try at one root node that got furthest."""

    rule: str
    node: Node | None
    matched: tuple[Node, ...]
    complete: bool  # the whole pattern matched
    reason: str | None  # None: the rule fires
    misfit: Value | None = None  # the value that failed a condition of the pattern

    def __str__(self) -> str:
        return f"{self.rule} at {self.node or 'the model'}: {self.reason or 'it fires'}"

    @property
    def suspects(self) -> list[Value | None]:
        """The values whose types may be why the rule does not fire."""
        if self.reason is None or not self.complete:
            return [self.misfit]
        nodes = self.matched or filter(None, [self.node])
        return [value for node in nodes for value in (*node.inputs, *node.outputs)]


def explain_rule(
    model: Model,
    rule: Rule,
    nodes: Iterable[Node] | None = None,
    policy: str = "rounding",
    options: Mapping[str, Any] | None = None,
) -> list[Attempt]:
    """One attempt for each of `nodes`, or for each node with the op of the pattern's root. The model stays as it is."""
    context = Context(model, Journal(0), rule.name, policy)
    attempts = []
    for node in [n for n in model.nodes() if rule.program.may_start_at(n.facts.keys)] if nodes is None else nodes:
        trace = Trace()
        with model.transaction() as edits:
            scope = try_rule(rule, node, context, options or {}, trace)
            edits.undo()
        if scope:
            attempts.append(Attempt(rule.name, node, tuple(scope.changes.removed), True, None))
        else:
            reason = trace.reason or "its siblings are matched from the first of them"
            if trace.progress < float("inf") and isinstance(rule.pattern, Spec) and rule.pattern.data_hint:
                reason += f". {rule.pattern.data_hint}"
            attempts.append(Attempt(rule.name, node, trace.nodes, trace.progress == float("inf"), reason, trace.misfit))
    return attempts


def explain_pass(model: Model, step: GraphPass, policy: str = "rounding") -> list[Attempt]:
    """What a whole-graph pass tries. The model stays as it is."""
    scopes: list[RewriteScope] = []
    context = Context(model, Journal(estimated_bytes(model), attempts=scopes), step.name, policy)
    with model.transaction() as edits:
        context.run(step, {})
        edits.undo()
    tried = [scope for scope in scopes if scope.done or scope.declined]
    return [Attempt(scope.rule, scope.node, (), True, None if scope.done else scope.reason) for scope in tried]
