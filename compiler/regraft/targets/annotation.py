"""Which nodes a target takes, and why it refuses the others."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from regraft.errors import Decline, RegraftError
from regraft.ir.expr import op_key
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.ops import OpFacts
from regraft.match.machine import Match
from regraft.match.search import Index
from regraft.targets.registry import resolve
from regraft.targets.target import OTHER_OPS, Check, Target, blaming, failure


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
        refused = _refusals(model, target, nodes)
        with blaming(target, "to match its patterns"):
            found = _all_matches(model, target, nodes)
        if edits.changed:
            raise RegraftError(f"the target '{target.name}' edited the model while it was asked what it supports")
    matches, matched = [], set[Node]()
    for match in found:
        if problem := _why_not_whole(match):
            refused.update({node: problem for node in match.nodes if node in refused})
        elif matched.isdisjoint(match.nodes):
            matches.append(match.nodes)
            matched.update(match.nodes)
    for node in reversed([node for node in nodes if node.bodies and node not in refused]):  # inner bodies first
        inner = (other for body in node.bodies for other in body.nodes if not is_weight(other))
        if culprit := next((other for other in inner if other in refused and other not in matched), None):
            refused[node] = f"its body holds {op_key(culprit.op, culprit.domain)}, which is refused"
    return Support(refused, matches)


def is_weight(node: Node) -> bool:
    """Whether the format counts the node as a part of a stored weight, as it may the Convert that decompresses one."""
    return len(node.outputs) == 1 and node.outputs[0].weight is not None


def _refusals(model: Model, target: Target, nodes: Sequence[Node]) -> dict[Node, str]:
    checks = dict(target.ops)
    if target.annotator is not None:
        with blaming(target, "to look at the model"):
            checks[OTHER_OPS] = target.annotator(model)
    keys: dict[OpFacts, str] = {}
    unlisted = "the op is not listed, and no pattern takes it" if target.patterns else "the op is not supported"
    refused = {}
    for node in nodes:
        key = keys.get(node.facts)
        if key is None:
            key = op_key(node.op, node.domain)
            key = keys[node.facts] = key if key in checks else OTHER_OPS
        if key not in checks:
            refused[node] = unlisted
        elif (check := checks[key]) is not None and (reason := _ask(target, check, node)):
            refused[node] = reason
    return refused


def _ask(target: Target, check: Check, node: Node) -> str | None:
    try:
        return None if check(node) else "the target's check refuses it"
    except Decline as reason:
        return str(reason) or "the target's check refuses it"
    except Exception as error:
        raise failure(target, f"to check {node}", error) from error


def _all_matches(model: Model, target: Target, nodes: Sequence[Node]) -> list[Match]:
    """The largest first, and otherwise in the order of the graph and of the patterns."""
    programs = [program for program in target._programs if program.dialect in (None, model.dialect.name)]
    index = Index([(program, program) for program in programs])
    found: list[Match] = []

    def collect(match: Match) -> bool:
        found.append(match)
        return False

    for node in nodes if programs else ():
        for program in index.candidates(node):
            program.run(node, collect)
    return sorted((match for match in found if match.nodes), key=lambda match: -len(match.nodes))


def _why_not_whole(match: Match) -> str | None:
    """A fused kernel hands out the results of its pattern, and none of the values between its nodes."""
    members = set(match.nodes)
    for node in match.nodes:
        if node.graph is not match.nodes[0].graph:
            return "it fits a pattern, but the match reaches into a body"
        for value in node.outputs:
            if value not in match.results and {reader in members for reader, _ in value.uses} == {True, False}:
                return "it fits a pattern, but a value inside the match is also needed outside it"
    return None
