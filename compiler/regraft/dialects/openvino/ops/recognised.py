"""What OpenVINO recognises by its exact form when it loads a model, and the default pipeline therefore leaves alone.

OpenVINO fuses attention, caches, rotary embeddings and experts by long patterns, and finds sliding windows and position
biases for paged attention in the same way. They are written against what its converter emits, idle Reshapes and
unshared constants included, they reach from the inputs to the logits, and each release has new ones. So no list of them
is kept here: a model of the kind that they are for stays as it is. Little is lost, as OpenVINO tidies up by itself.
"""

from __future__ import annotations

from regraft.dialects.openvino.io.sources import Layer, Port
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value

_ATTENTION_OPS = ("ScaledDotProductAttention", "PagedAttentionExtension")
# The first only says where a layer came from. Rules know the second, and keep it on the weights that they change.
_IDLE_MARKS = ("fused_names", "decompression")


def recognised(model: Model) -> dict[Value, str]:
    nodes = list(model.nodes())
    values = [value for graph in model.graphs() for value in graph.constants]
    values += (value for node in nodes for value in node.outputs)
    if feature := "attention" if _has_attention(nodes) else "state" if _is_stateful_decoder(nodes) else None:
        return dict.fromkeys(values, f"OpenVINO's fusions for a model with {feature} need its layers as they are")
    marks = ((value, _mark(value)) for value in values)
    return {value: f"OpenVINO needs the mark '{mark}' that some layers have" for value, mark in marks if mark}


def _has_attention(nodes: list[Node]) -> bool:
    """As one op, or spelled out: there a product comes somewhere after a Softmax."""
    after_softmax: set[Node | None] = set()
    for node in nodes:
        follows = bool(after_softmax) and any(value and value.producer in after_softmax for value in node.inputs)
        if node.op in _ATTENTION_OPS or (follows and node.facts.layer == "product"):
            return True
        if follows or node.op == "Softmax":
            after_softmax.add(node)
    return False


def _is_stateful_decoder(nodes: list[Node]) -> bool:
    """State-space models have no attention. The state of a filter or a counter, without a product, is in no pattern."""
    return any(node.facts.state for node in nodes) and any(node.facts.layer == "product" for node in nodes)


def _mark(value: Value) -> str | None:
    """An attribute in the `rt_info` of its layer. A layer that took its place would lack it."""
    layer = value.producer.source if value.producer else value.source.layer if isinstance(value.source, Port) else None
    if not isinstance(layer, Layer):
        return None
    entries = (entry for extra in layer.extras if extra.tag == "rt_info" for entry in extra.children)
    names = (entry.attributes.get("name") for entry in entries if entry.tag == "attribute")
    return next((name for name in names if name not in _IDLE_MARKS), None)
