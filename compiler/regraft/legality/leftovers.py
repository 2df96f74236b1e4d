"""The list of what a target does not take."""

from __future__ import annotations

from collections.abc import Mapping

from regraft.errors import counted
from regraft.ir.expr import op_key
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.legality.judge import Judge
from regraft.rewrite.legality import UNFIXED_SIZE

_SHOWN_LIMITS = 4


def illegal_nodes(model: Model, judge: Judge) -> dict[Node, str]:
    """Each node that the target does not take, in bodies and called functions too, with the limit that it breaks."""
    judge.look_again()
    nodes = (node for graph in (model.graph, *model.called_functions().values()) for node in graph.walk())
    return {node: problem for node in nodes if (problem := judge.problem(node))}


def listing(model: Model, illegal: Mapping[Node, str], declined: Mapping[Node, Mapping[str, str]] | None) -> list[str]:
    """Lines that group the nodes by op and limit. `declined` says why each lowering left a node, if any were tried."""
    groups: dict[str, dict[str, list[Node]]] = {}
    for node, problem in illegal.items():
        groups.setdefault(op_key(node.op, node.domain), {}).setdefault(problem, []).append(node)
    lines = []
    # Open sizes mostly follow from some other node, so those that only have them come last.
    for op in sorted(groups, key=lambda op: (groups[op].keys() == {UNFIXED_SIZE}, op)):
        for problem, nodes in list(groups[op].items())[:_SHOWN_LIMITS]:
            shown = next((node for node in nodes if declined and node in declined), nodes[0])  # one with reasons
            example = f"'{shown.label}'" if len(nodes) == 1 else f"{len(nodes):,} nodes such as '{shown.label}'"
            lines.append(f"  {op}, {example}: {problem}")
            if declined is not None and problem != UNFIXED_SIZE:
                reasons = [f"{name} declined: {reason}" for name, reason in declined.get(shown, {}).items()]
                lines += [f"    {line}" for line in reasons or ["no lowering matches it"]]
        if len(groups[op]) > _SHOWN_LIMITS:
            lines.append(f"  {op} breaks {counted(len(groups[op]) - _SHOWN_LIMITS, 'more limit')}")
    inputs = (value for value in model.graph.inputs if value.uses and value.default is None)
    unfixed = [value.name for value in inputs if value.shape is None or not all(type(d) is int for d in value.shape)]
    if unfixed and UNFIXED_SIZE in illegal.values():
        lines.append(f"Fix the sizes of the inputs with --input-shape: {', '.join(unfixed)}.")
    return lines
