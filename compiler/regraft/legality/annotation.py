"""Which nodes a target takes, and why it refuses the others."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import attrs

from regraft.errors import RegraftError
from regraft.ir.expr import op_key
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.legality.judge import Judge, is_weight, why_not_whole
from regraft.legality.registry import resolve
from regraft.legality.target import Target


@attrs.frozen
class Annotation:
    """The names of the targets that take a node, and for each other target why it does not."""

    targets: frozenset[str]
    reasons: Mapping[str, str]


@attrs.frozen
class Support:
    """What one target says about a model."""

    refused: dict[Node, str]  # the nodes that it does not take by themselves
    matches: list[tuple[Node, ...]]  # to be taken whole; no two share a node


def annotate(model: Model, targets: Target | str | Iterable[Target | str]) -> dict[Node, Annotation]:
    """What the targets say about each node of the main graph and its bodies. The model does not change."""
    refusals = {}
    for target in resolve(model, targets):
        support = find_support(model, target)
        matched = {node for match in support.matches for node in match}
        refusals[target.name] = {node: why for node, why in support.refused.items() if node not in matched}
    annotations = {}
    for node in model.graph.walk():
        reasons = {name: refused[node] for name, refused in refusals.items() if node in refused}
        annotations[node] = Annotation(frozenset(refusals.keys() - reasons.keys()), reasons)
    return annotations


def find_support(model: Model, target: Target) -> Support:
    nodes = [node for graph in model.graph.graphs() for node in graph.nodes]
    with model.transaction() as edits:
        judge = Judge(model, target)
        judge.look_again()
        refused = {node: reason for node in nodes if (reason := judge.own_problem(node))}
        found = judge.matches(nodes)
        if edits.changed:
            raise RegraftError(f"the target '{target.name}' edited the model while it was asked what it supports")
    matches, matched = [], set[Node]()
    for match in found:
        if problem := why_not_whole(match):
            refused.update({node: problem for node in match.nodes if node in refused})
        elif matched.isdisjoint(match.nodes):
            matches.append(match.nodes)
            matched.update(match.nodes)
    for node in reversed([node for node in nodes if node.bodies and node not in refused]):  # inner bodies first
        inner = (other for body in node.bodies for other in body.nodes if not is_weight(other))
        if culprit := next((other for other in inner if other in refused and other not in matched), None):
            refused[node] = f"its body holds {op_key(culprit.op, culprit.domain)}, which is refused"
    return Support(refused, matches)
