"""What changes type when a node goes over to float16, and whether it can."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from regraft import Context, Decline, DType, Node, Tensor, TensorType, Value, generic
from regraft_passes.precision.float16.terms import Port, is_float32, is_weight, returning
from regraft_passes.prelude.producers import operand

# All the floats of these ops of ONNX Runtime have one type, which may be float16. onnx has no schemas to say so.
_VENDOR_OPS = frozenset(
    "Gelu QuickGelu FastGelu BiasGelu RotaryEmbedding FusedMatMul MatMulNBits Attention MultiHeadAttention"
    " GroupQueryAttention LayerNormalization SimplifiedLayerNormalization SkipLayerNormalization"
    " SkipSimplifiedLayerNormalization EmbedLayerNormalization".split()
)
TARGET_REFUSES = "the target does not take it in float16"


@attrs.frozen
class Switch:
    """The float32 operands and results that become float16 together. An If reads what its branches return.

    It `is_demanded` if the target does not take the node as it is.
    """

    reads: tuple[Port, ...]
    gives: tuple[Value, ...]
    is_demanded: bool = False


def switch_of(node: Node, context: Context, checks_casts: bool) -> Switch:
    """Tries the node in float16, so that its schema and the target have their say. Raises Decline with the reason."""
    if node.bodies and node.op == "If" and not node.domain:
        return _switch_of_if(node, context)
    if obstacle := _obstacle(node):
        raise Decline(obstacle)
    graph, is_demanded = node.graph, not context.is_legal(node)
    # A Pow of an old opset needs both operands in one type.
    ports = [
        port
        for port, value in enumerate(node.inputs)
        if is_float32(value) and (port not in node.facts.settings or node.op == "Pow")
    ]
    with graph.model.transaction() as edits:
        try:
            operands = [_stand_in(x, node) if x and port in ports else x for port, x in enumerate(node.inputs)]
            call = node.with_inputs(*operands, **half_attributes(node))
            trial = graph.add(call.outputs(len(node.outputs))[0], before=node).producer
        except Decline:
            raise Decline("its op does not take float16") from None
        assert trial is not None
        pairs = zip(node.outputs, trial.outputs, strict=True)
        gives = tuple(old for old, new in pairs if is_float32(old) and new.dtype is DType.F16)
        is_legal = all(map(context.is_legal, edits.changes().added if checks_casts and not is_demanded else [trial]))
        edits.undo()
    if not ports and not gives:
        raise Decline("its op does not take float16")
    if not is_legal:
        raise Decline(TARGET_REFUSES)
    return Switch(tuple((node, port) for port in ports), gives, is_demanded)


def can_expand_weights(node: Node, context: Context) -> bool:
    """Whether the target lets the node compute in float32, on weights that Casts make of float16 ones."""
    graph = node.graph
    judged = [node] if context.is_legal(node) else []
    with graph.model.transaction() as edits:
        for port, value in enumerate(node.inputs):
            if value is not None and value.const is not None and is_weight(value):
                stored = graph.add_constant(np.zeros(value.const.shape, np.float16))
                graph.set_input(node, port, graph.add(generic.Cast(stored, to=DType.F32), before=node))
        is_legal = all(map(context.is_legal, [*judged, *edits.changes().added]))
        edits.undo()
    return is_legal


def half_attributes(node: Node) -> dict[str, Any]:
    """The attributes that change, where they state the type of the result."""
    if node.domain or not is_float32(node.outputs[0]):
        return {}
    if node.op == "ConstantOfShape":
        fill = node.attribute("value")
        return {"value": Tensor.of(fill.array if fill else [0], DType.F16)}
    return {"to": DType.F16} if node.op == "Cast" else {}


def _stand_in(value: Value, reader: Node) -> Value:
    """A constant stays one, since a target may ask for that."""
    if value.const is not None:
        return reader.graph.add_constant(Tensor.of(value.const.array.clip(*DType.F16.limits), DType.F16))
    return reader.graph.add(generic.Cast(value, to=DType.F16), before=reader)


def _obstacle(node: Node) -> str | None:
    values = [value for value in (*node.inputs, *node.outputs) if value is not None and value.name]
    if node.bodies:
        return "errors would build up in what it carries"
    if not node.facts.known and node.op not in _VENDOR_OPS:
        return "the types that its op takes are not known"
    if not all(isinstance(value.type, TensorType) for value in values):
        return "a sequence or an optional keeps its type"
    if any(value.dtype is None for value in values):
        return "the type of one of its values is not known"
    if node.facts.random:
        return "it would draw other random numbers"
    if node.op == "BitCast":
        return "it reads the bits of its operand"
    if node.op == "EyeLike" or (node.op.startswith("Scatter") and node.attribute("reduction", "none") != "none"):
        return "ONNX Runtime cannot run it in float16"
    return None


def _switch_of_if(node: Node, context: Context) -> Switch:
    gives = tuple(filter(is_float32, node.outputs))
    reads = [
        (results, port)
        for body in node.bodies
        for value in gives
        for results, port in returning(body.outputs[value.index])
        if results.graph is body and port == value.index and is_float32(body.outputs[port])
    ]
    if not gives or len(reads) != 2 * len(gives):
        raise Decline("the type of one of its values is not known")
    graph = node.graph
    with graph.model.transaction() as edits:
        for results, port in reads:
            results.graph.set_input(
                results, port, results.graph.add(generic.Cast(operand(results, port), to=DType.F16))
            )
        graph.model.settle()
        is_legal = context.is_legal(node)
        edits.undo()
    if not is_legal:
        raise Decline(TARGET_REFUSES)
    return Switch(tuple(reads), gives, not context.is_legal(node))
