"""Raises a model's opset. Nodes change in place, so they keep their names, bodies and metadata."""

from __future__ import annotations

from collections.abc import Callable

from regraft.dialects.onnx.io.attributes import CallerAttribute
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.ops.functions import expand_call
from regraft.dialects.onnx.ops.schemas import newest_opset, op_problem
from regraft.dialects.onnx.opsets.drafts import apply_draft, set_opset
from regraft.dialects.onnx.opsets.probes import kind_of, probe_of, refusal_of
from regraft.dialects.onnx.opsets.upgrades import depends_on_caller, upgraded
from regraft.errors import Decline, UsageError
from regraft.ir import inference
from regraft.ir.building import Builder
from regraft.ir.expr import Call
from regraft.ir.graph import Graph
from regraft.ir.marks import hand_on_marks
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value


def raise_opset(model: Model, opset: int) -> None:
    """Restate the graph, its bodies and the local functions in a later standard opset, with the same meaning.

    Raises UsageError, with the model as it was, if a node has no equal there or ONNX Runtime could no longer run it.
    """
    current = max(graph.opsets.get("", 1) for graph in _roots(model))
    if opset < current:
        raise UsageError(f"the model has opset {current}, which cannot be lowered to {opset}")
    if all(graph.opsets.get("", opset) == opset for graph in _roots(model)):
        return
    if opset > newest_opset():
        raise UsageError(f"there is no opset {opset}: the installed onnx knows those up to {newest_opset()}")
    if obstacle := _obstacle(model, opset, keep=True):
        highest = highest_opset(model, opset - 1)
        raise UsageError(f"opset {opset} is out of reach: {obstacle}. The highest opset that works is {highest}.")


def highest_opset(model: Model, limit: int) -> int:
    """The highest opset up to `limit` that the model can be raised to; failing that, its own."""
    current = max(graph.opsets.get("", 1) for graph in _roots(model))
    return next((opset for opset in range(limit, current, -1) if not _obstacle(model, opset)), current)


def _roots(model: Model) -> list[Graph]:
    return [model.graph, *model.functions.values()]


def _obstacle(model: Model, opset: int, keep: bool = False) -> str | None:
    """Try to raise the opset, and return why that fails. The edits are undone, unless it works and `keep` is set."""
    with model.transaction() as edits:
        try:
            _raise(model, opset)
        except Decline as decline:
            edits.undo()
            return str(decline)
        if not keep:
            edits.undo()
    return None


def _raise(model: Model, opset: int) -> None:
    _inline_where_callers_decide(model, opset)
    nodes = [node for node in model.nodes() if not node.domain and ("", node.op) not in model.functions]
    kinds = {kind_of(node): node for node in nodes if not node.bodies}.values()
    before = {node: (probe_of(node), node.graph.opsets[""]) for node in kinds}
    drafts = []
    for node in nodes:
        try:
            drafts.append(upgraded(node, opset))
        except Decline as decline:
            raise Decline(f"at {node}, {decline}") from None
    set_opset(model, opset)
    for draft in drafts:
        apply_draft(draft)
    for draft in reversed(drafts):  # readers first, since their drafts and finishes name a node's old result
        if draft.finish:
            _append(draft.node, draft.finish)
    inference.infer_model(model)
    for node in kinds:
        if node.facts.known and (problem := op_problem(node)):
            raise Decline(f"at {node}, {problem}")
    _check_runtime(before, opset)


def _inline_where_callers_decide(model: Model, opset: int) -> None:
    """Inline the functions whose new form would differ from call to call, and those that pass attributes to them."""
    holders = {node.graph.root for node in model.nodes() if depends_on_caller(node, opset)} if model.functions else ()
    doomed = {key for key, function in model.functions.items() if function in holders}
    while doomed:
        calls = [node for node in model.nodes() if (node.domain, node.op) in doomed]
        passing = {call.graph.root for call in calls if CallerAttribute in map(type, call.attributes.values())}
        if more := {key for key, function in model.functions.items() if function in passing} - doomed:
            doomed |= more
            continue
        gone = [model.functions[key] for key in doomed]
        calls = [call for call in calls if call.graph.root not in gone]
        for call in calls:
            call.graph.replace(call, expand_call(call)[: len(call.outputs)])
            if not call.removed:
                call.graph.remove(call)
        if not calls:
            model.update(functions={key: graph for key, graph in model.functions.items() if key not in doomed})
            return


def _append(node: Node, finish: Callable[[Value], Call]) -> None:
    """Put `finish` between the node and its readers, under the name of the node's result."""
    graph, log, inner = node.graph, node.graph.model.log, node.output
    readers, name, source = list(inner.uses), inner.name, inner.source
    inference.infer_node(node, forget=True, spread=False)
    outer = Builder(graph, None).build(finish(inner))
    for reader, index in readers:
        log.set_input(reader, index, outer)
    log.rename(inner, graph.model.fresh_name(node.op.lower()))
    log.rename(outer, name)
    log.set(inner, "source", None)
    log.set(outer, "source", source)
    hand_on_marks(inner, outer)
    log.note(inner, "marks", ())


def _check_runtime(before: dict[Node, tuple[pb.GraphProto, int]], opset: int) -> None:
    """Ask the installed ONNX Runtime. A node that it could not load before either is no obstacle."""
    if not before or not refusal_of(map(probe_of, before), opset):
        return
    for node, (probe, old_opset) in before.items():
        if refusal_of([probe_of(node)], opset) and not refusal_of([probe], old_opset):
            raise Decline(f"ONNX Runtime could no longer run {node}")
