"""Raises a model's opset. Nodes change in place, so they keep their names, bodies and metadata."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from regraft.dialects.onnx.io.attributes import CallerAttribute
from regraft.dialects.onnx.io.encoder import encode_node, ir_version_for
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.types import write_type
from regraft.dialects.onnx.ops.functions import expand_call
from regraft.dialects.onnx.ops.schemas import newest_opset, op_problem
from regraft.dialects.onnx.opsets.drafts import apply_draft, set_opset
from regraft.dialects.onnx.opsets.upgrades import depends_on_caller, upgraded
from regraft.errors import Decline, RuntimeRefusal, UsageError
from regraft.ir import inference
from regraft.ir.building import Builder
from regraft.ir.expr import Call
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import DType, TensorType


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
        highest = next((lower for lower in range(opset - 1, current, -1) if not _obstacle(model, lower)), current)
        raise UsageError(f"opset {opset} is out of reach: {obstacle}. The highest opset that works is {highest}.")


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
    kinds = {_kind(node): node for node in nodes if not node.bodies}.values()
    before = {node: (_probe(node), node.graph.opsets[""]) for node in kinds}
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


def _kind(node: Node) -> object:
    """What a runtime picks the node's kernel by."""
    return node.facts, node.graph.opsets[""], *(value and value.dtype for value in (*node.inputs, *node.outputs))


def _probe(node: Node) -> pb.GraphProto:
    """A graph of the node alone and without weights. An operand of unknown type is taken for float32."""
    graph, proto = pb.GraphProto(), encode_node(node)
    for ports, values, infos in ((proto.input, node.inputs, graph.input), (proto.output, node.outputs, graph.output)):
        for index, value in enumerate(values):
            if value is not None and value.name:
                ports[index] = f"{node.serial}_{len(graph.input) + len(graph.output)}"
                info = infos.add(name=ports[index])
                if infos is graph.input:
                    vague = isinstance(value.type, TensorType) and value.dtype is None
                    write_type(TensorType(DType.F32, value.shape) if vague else value.type, info.type)
    graph.node.add(op_type=proto.op_type, input=proto.input, output=proto.output).attribute.extend(
        item for item in proto.attribute if not item.ref_attr_name
    )
    return graph


def _loads(probes: Iterable[pb.GraphProto], opset: int) -> bool:
    proto = pb.ModelProto(ir_version=ir_version_for(opset), opset_import=[pb.OperatorSetIdProto(version=opset)])
    for probe in probes:
        proto.graph.MergeFrom(probe)
    proto.graph.name = "probe"
    from regraft.dialects.onnx.sessions import RUNTIME

    try:
        RUNTIME.open_message(proto.SerializeToString())
    except RuntimeRefusal as refusal:
        if refusal.kind == "missing":
            raise
        return False
    return True


def _check_runtime(before: dict[Node, tuple[pb.GraphProto, int]], opset: int) -> None:
    """Ask the installed ONNX Runtime. A node that it could not load before either is no obstacle."""
    if not before or _loads(map(_probe, before), opset):
        return
    for node, (probe, old_opset) in before.items():
        if not _loads([_probe(node)], opset) and _loads([probe], old_opset):
            raise Decline(f"ONNX Runtime could no longer run {node}")
