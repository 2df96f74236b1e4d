"""Spells an op, or a generic role, as a layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regraft.dialects.openvino.io.attributes import normalized
from regraft.dialects.openvino.ops import facts, opsets
from regraft.errors import Decline
from regraft.ir.building import as_tensor
from regraft.ir.dialect import Spelling
from regraft.ir.expr import Op
from regraft.ir.graph import Graph
from regraft.ir.nodes import Value
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

_FIRST_IDENTITY = 16
_ALL = range(2**31)
_CONVOLUTIONS = ("Convolution", "GroupConvolution", "ConvolutionBackpropData", "GroupConvolutionBackpropData")
# Groups of inputs that share an element type.
_SAME_TYPE: dict[str, tuple[Sequence[int], ...]] = {
    **dict.fromkeys(facts.ARITHMETIC | facts.COMPARISONS, (_ALL,)),
    **dict.fromkeys(("Concat", "FakeQuantize", "MatMul", "PRelu", "Range", "BatchNormInference"), (_ALL,)),
    **dict.fromkeys(_CONVOLUTIONS, ((0, 1),)),
    **dict.fromkeys(("ScatterUpdate", "ScatterElementsUpdate", "ScatterNDUpdate"), ((0, 2),)),
    **dict.fromkeys(("EmbeddingBagOffsets", "EmbeddingBagOffsetsSum"), ((0, 4), (1, 2, 3))),
    **dict.fromkeys(("EmbeddingBagPacked", "EmbeddingBagPackedSum"), ((0, 2),)),
    **dict.fromkeys(("EmbeddingSegmentsSum", "EmbeddingSegmentsMean"), ((0, 5), (1, 2, 3, 4))),
    **dict.fromkeys(("Slice", "StridedSlice"), ((1, 2, 3),)),
    "Select": ((1, 2),),
    "Pad": ((0, 3), (1, 2)),
    "OneHot": ((2, 3),),
}


def spell(graph: Graph, op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Spelling:
    name, inputs, attributes = op.name, list(inputs), dict(attributes)
    if op.dialect is None:
        if name == "Identity" and graph.opsets[""] < _FIRST_IDENTITY and (dtype := _dtype(inputs[0])):
            return Spelling(facts.identity_convert(), inputs, {"destination_type": dtype})
        name = _spell_role(name, inputs, attributes)
    while inputs and inputs[-1] is None:
        inputs.pop()
    standard = not op.domain and bool(opsets.versions_of(name))
    operands = [_typed(name if standard else "", inputs, index) for index in range(len(inputs))]
    if standard:
        _complete(name, operands, attributes)
    attributes = {key: normalized(key, value, standard) for key, value in attributes.items()}
    if not standard:
        own = facts.foreign_facts(name, op.domain) if op.domain else facts.standard_facts(name, graph.opsets[""])
        return Spelling(own, operands, attributes, own.definition.outputs if own.definition else 1)
    found = _version(name, len(operands), attributes)
    first = operands[0] if operands else None
    const = first.const if isinstance(first, Value) else first
    own = facts.refined(facts.standard_facts(name, found.since), attributes, _dtype(first), const)
    return Spelling(own, operands, attributes, _output_count(name, operands, attributes) or found.outputs)


def _version(name: str, count: int, attributes: dict[str, Any]) -> opsets.Signature:
    """The one that `opset` names, or else the newest that takes these operands and attributes."""
    if (opset := attributes.pop("opset", None)) is not None:
        if (found := opsets.signature(name, opset)) is None:
            raise Decline(f"opset {opset} has no {name}")
        return found
    versions = opsets.versions_of(name)
    fitting = [
        version
        for version in versions
        if count in version.inputs and set(version.required) <= attributes.keys() <= set(version.attributes)
    ]
    # These newer versions only add an attribute, and older runtimes lack them.
    if name in ("Squeeze", "ScatterNDUpdate", "ScatterElementsUpdate", "OneHot", "AvgPool", "MaxPool"):
        fitting.reverse()
    return (fitting or versions)[0]


def _output_count(name: str, operands: Sequence[Value | Tensor | None], attributes: Mapping[str, Any]) -> int | None:
    if name == "VariadicSplit" and len(operands) == 3 and operands[2] and (shape := operands[2].shape):
        return shape[0] if isinstance(shape[0], int) else None
    return attributes.get("num_splits") if name == "Split" else None


def _complete(name: str, operands: Sequence[Value | Tensor | None], attributes: dict[str, Any]) -> None:
    """Add the attributes that OpenVINO demands, where the operands imply them."""
    first = operands[0] if operands else None
    if first is None:
        return
    if name == "ReadValue" and attributes.get("opset", opsets.NEWEST) >= 6:
        attributes.setdefault("variable_type", first.dtype or "dynamic")
        attributes.setdefault("variable_shape", "..." if first.shape is None else first.shape)
    elif name == "Range" and attributes.get("opset", opsets.NEWEST) >= 4 and first.dtype:
        attributes.setdefault("output_type", first.dtype)
    elif name in _CONVOLUTIONS and first.shape is not None:
        for key, number in (("strides", 1), ("dilations", 1), ("pads_begin", 0), ("pads_end", 0)):
            attributes.setdefault(key, (number,) * (len(first.shape) - 2))


def _dtype(item: Any) -> DType | None:
    return item.dtype if isinstance(item, Value | Tensor) else None


def _typed(name: str, inputs: Sequence[Any], index: int) -> Value | Tensor | None:
    """Plain data gets the type that the other operands demand of it."""
    item = inputs[index]
    if item is None or isinstance(item, Value | Tensor):
        return item
    group = next((group for group in _SAME_TYPE.get(name, ()) if index in group), ())
    for position, other in enumerate(inputs):
        if position in group and isinstance(other, Value | Tensor):
            if other.dtype is None:
                raise Decline(f"the type of {other} is not known")
            return as_tensor(item, other.dtype)
    first = _dtype(inputs[0])
    return as_tensor(item, first if isinstance(item, float) and first and first.is_float else None)


def _spell_role(role: str, inputs: list[Any], attributes: dict[str, Any]) -> str:
    """Turn the operands and attributes of the ONNX op into those of the layer, and return the layer's op."""
    if role not in facts.OPS_BY_ROLE:
        raise Decline(f"OpenVINO has no layer that is a {role}")
    x = inputs[0] if inputs else None
    match role:
        case "Div":
            dtypes = [_dtype(item) for item in inputs]
            if not any(dtype and dtype.is_float for dtype in dtypes):
                attributes["m_pythondiv"] = False
        case "Mod" if attributes.pop("fmod", 0):
            return "Mod"
        case "Cast" if "to" in attributes:
            attributes["destination_type"] = attributes.pop("to")
        case "Transpose" if len(inputs) == 1:
            inputs.append(np.array(attributes.pop("perm", ()), np.int64))
        case "Reshape":
            attributes["special_zero"] = not attributes.pop("allowzero", 0)
        case "Squeeze" | "Unsqueeze" if "axes" in attributes:
            inputs[1:] = [attributes.pop("axes")]
        case "Gather":
            inputs.append(attributes.pop("axis", 0))
        case "Expand":
            attributes["mode"] = "bidirectional"
        case "Slice":
            given = [*inputs[1:], None, None, None, None]
            starts, ends, axes, steps = (attributes.pop(key, item) for key, item in zip(_SLICE, given, strict=False))
            inputs[1:] = [starts, ends, _ones_like(starts) if steps is None else steps, axes]
        case "Shape":
            start, end = attributes.pop("start", 0), attributes.pop("end", None)
            rank = x.rank if isinstance(x, Value) else None
            if (start or end is not None) and (rank is None or len(range(rank)[start:end]) != rank):
                raise Decline("ShapeOf gives a whole shape only")
    if role in ("Squeeze", "Unsqueeze") and len(inputs) > 1 and isinstance(inputs[1], list | tuple) and not inputs[1]:
        raise Decline(f"OpenVINO's {role} gives no axes another meaning")
    return facts.OPS_BY_ROLE[role]


_SLICE = ("starts", "ends", "axes", "steps")


def _ones_like(item: Any) -> list[int]:
    shape = item.shape if isinstance(item, Value | Tensor) else np.shape(item)
    if not shape or not isinstance(shape[0], int):
        raise Decline("OpenVINO's Slice needs steps, and their number is not known")
    return [1] * shape[0]
