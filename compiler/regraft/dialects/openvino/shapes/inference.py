"""The types of a node's outputs: by our rule, and where that is silent, from the ports in the file."""

from __future__ import annotations

from collections.abc import Sequence

from regraft.dialects.openvino.io.sources import Layer, Port
from regraft.dialects.openvino.io.types import fits, numbers_only
from regraft.dialects.openvino.ops.bodies import links
from regraft.dialects.openvino.ops.facts import op_problem
from regraft.dialects.openvino.shapes.bounds import holds_bounds, without_bounds
from regraft.dialects.openvino.shapes.general import RULES
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import UNKNOWN, TensorType, Type, common_type


def infer(node: Node) -> Sequence[Type]:
    types = _by_rule(node)
    if len(types) == len(node.outputs) and all(t.dtype and t.shape is not None and None not in t.shape for t in types):
        return types
    stated = _stated_types(node)
    return [
        _filled(types[index] if index < len(types) else UNKNOWN, stated[index] if index < len(stated) else UNKNOWN)
        for index in range(len(node.outputs))
    ]


def _by_rule(node: Node) -> Sequence[TensorType]:
    if node.domain or not node.facts.known or not node.outputs or op_problem(node):
        return ()
    if node.op in ("If", "Loop", "TensorIterator"):
        return [_returned(node, index) for index in range(len(node.outputs))]
    rule = RULES.get(node.op)
    result = rule(node, *node.inputs) if rule else None
    if result is None:
        return ()
    return (result,) if isinstance(result, TensorType) else result


def _filled(own: TensorType, stated: TensorType) -> TensorType:
    shape = stated.shape if own.shape is None else own.shape
    if own.shape is not None and stated.shape is not None and len(own.shape) == len(stated.shape):
        shape = tuple(b if a is None else a for a, b in zip(own.shape, stated.shape, strict=True))
    return TensorType(own.dtype or stated.dtype, shape)


def _stated_types(node: Node) -> Sequence[TensorType]:
    """The types on the layer's output ports, as far as they still hold for what it reads now."""
    layer = node.source
    if not isinstance(layer, Layer) or len(layer.input_types) != len(node.inputs):
        return ()
    inputs = [(value, type) for value, type in zip(node.inputs, layer.input_types, strict=True) if value is not None]
    if any(value.dtype and type.dtype and value.dtype is not type.dtype for value, type in inputs):
        return ()
    stated = layer.output_types
    model = node.graph.model
    given_ranks = [(value.rank, len(type.shape)) for value, type in inputs if type.shape is not None]
    if model.open_sizes:  # a Squeeze drops an axis or not by its size, so an unknown rank may be another one
        keeps_ranks = node.op != "Squeeze" and all(rank == written for rank, written in given_ranks)
    else:
        keeps_ranks = all(rank in (None, written) for rank, written in given_ranks)
    if not keeps_ranks or not all(map(_is_unchanged, node.inputs, layer.settings)):
        return [TensorType(type.dtype) for type in stated]
    ranks = [TensorType(type.dtype, type.shape and (None,) * len(type.shape)) for type in stated]
    if list(stated) == ranks or not all(fits(value.type, type) for value, type in inputs):
        return ranks
    # A size may come from the shape of any input of the model, through operands that have kept their types.
    return without_bounds(node, layer) if _has_inputs_of_file(model) else ranks


def _is_unchanged(value: Value | None, setting: object) -> bool:
    if setting is None or value is None or value.const is setting:
        return True
    return value.const is not None and value.const.digest == getattr(setting, "digest", None)


def _has_inputs_of_file(model: Model) -> bool:
    return not model.open_sizes and all(map(_is_as_in_file, model.graph.inputs))


def _is_as_in_file(value: Value) -> bool:
    port = value.source
    return not isinstance(port, Port) or port.layer is None or fits(value.type, port.layer.output_types[0])


def _returned(node: Node, index: int) -> TensorType:
    found = [(body, link) for body in node.bodies for link in links(node, body, "output") if link.outer == index]
    if len(found) != (2 if node.op == "If" else 1):
        return UNKNOWN
    types = [body.outputs[link.inner].type for body, link in found]
    if node.op == "If":
        type = common_type(*types)
        return type if isinstance(type, TensorType) else UNKNOWN
    return TensorType(numbers_only(types[0]).dtype)  # with no trip at all, the shape is not the body's


def body_input_types(node: Node, body: Graph) -> Sequence[Type]:
    declared = [value.source.declared if isinstance(value.source, Port) else UNKNOWN for value in body.inputs]
    if node.domain or not node.facts.known:
        return [numbers_only(type) for type in declared]
    types: list[Type] = [TensorType(type.dtype) for type in declared]
    carried = {target: body.outputs[source] for source, target in node.attribute("back_edges", ())}
    for link in links(node, body, "input"):
        value = None if link.outer is None or link.outer >= len(node.inputs) else node.inputs[link.outer]
        own, options = numbers_only(declared[link.inner]), dict(link.options)
        if value is None:
            types[link.inner] = own
        elif link.inner in carried:
            holds = fits(value.type, own) and _keeps(carried[link.inner], body, own) and not holds_bounds(node)
            types[link.inner] = own if holds else TensorType(value.dtype)
        elif "axis" in options and value.shape:
            axis, size = int(options["axis"]) % len(value.shape), int(options.get("part_size", 1))
            types[link.inner] = TensorType(value.dtype, (*value.shape[:axis], size, *value.shape[axis + 1 :]))
        else:
            types[link.inner] = value.type
    return types


def _keeps(result: Value, body: Graph, type: TensorType) -> bool:
    """Whether the file says that what the body carries to its next trip has that type."""
    stated = numbers_only(body.declarations[body.outputs.index(result)].type)
    is_scalar = stated.shape is None and type.shape == ()
    return (is_scalar or fits(stated, type)) and _has_inputs_of_file(body.model)
