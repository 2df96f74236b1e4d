"""Lets rules see and write every op in its newest form, whatever the model's opset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regraft.dialects.onnx.io.attributes import normalized
from regraft.dialects.onnx.ops.schemas import MOVED_TO_INPUTS, Signature, facts_for, missing_op, signature, versions_of
from regraft.errors import Decline
from regraft.ir.building import as_tensor
from regraft.ir.dialect import Spelling
from regraft.ir.expr import Op, keywords_to_operands
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

OF_THE_DATA_TYPE = ("min", "max", "value")  # as operands, these attributes have the type of the first input
# Before that opset, ONNX's checker or its runtime refuses a negative number in these attributes.
_NEGATIVE_AXES_SINCE = 11
_AXES_FROM_THE_FRONT = {"Unsqueeze": "axes", "Squeeze": "axes", "Slice": "axes", "Flatten": "axis", "Concat": "axis"}
_FIXED_TYPES = {
    "tensor(int64)": DType.I64,
    "tensor(int32)": DType.I32,
    "tensor(float)": DType.F32,
    "tensor(bool)": DType.BOOL,
}


def operands(node: Node) -> Sequence[Value | None]:
    result = list(node.inputs[:1])
    data_type = result[0].dtype if result and result[0] else None
    for name in node.facts.implied_operands:
        # The defaults of an old Clip are float32's limits, so it clips infinities.
        value = node.attribute(name) if name in ("min", "max") else node.attributes.get(name)
        if value is None or not node.facts.matchable:
            result.append(None)
        else:
            result.append(Value(node.graph, "", const=as_operand(name, value, data_type)))
    while result and result[-1] is None:
        result.pop()
    return result


def moved_attribute(node: Node, name: str) -> Any:
    moved = () if node.domain else MOVED_TO_INPUTS.get(node.op, (0, ()))[1]
    value = dict(zip(moved, node.inputs[1:], strict=False)).get(name)
    if value is None or value.const is None:
        return value
    items = value.const.array.ravel().tolist()
    return items[0] if name in (*OF_THE_DATA_TYPE, "k", "ratio") and len(items) == 1 else tuple(items)


def spell(graph: Graph, op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Spelling:
    opsets = graph.opsets if op.domain in graph.opsets else {**graph.opsets, op.domain: 1}
    inputs, attributes = list(inputs), dict(attributes)
    found = signature(op.name, op.domain, opsets[op.domain])
    if found is None and not op.domain:
        raise Decline(missing_op(op.name, opsets[""]), unless="--for onnxruntime")
    outputs = max(found.output_counts.start, 1) if found else 1
    if found and not op.domain:
        outputs = _respell(op.name, found, inputs, attributes) or outputs
    while inputs and inputs[-1] is None:
        inputs.pop()
    kinds = found.attribute_kinds if found else {}
    attributes = {name: normalized(name, value, kinds.get(name)) for name, value in attributes.items()}
    if found and not op.domain:
        _drop_newer_defaults(op.name, found, attributes)
    facts = facts_for(op.name, op.domain, opsets, [item is not None for item in inputs], attributes)
    if facts.definition:
        outputs = facts.definition.outputs
    typed = [
        item if item is None or isinstance(item, Value) else as_tensor(item, _literal_type(found, inputs, index))
        for index, item in enumerate(inputs)
    ]
    return Spelling(facts, typed, attributes, outputs)


def move_to_operands(name: str, inputs: list[Any], attributes: dict[str, Any]) -> None:
    """Turn `axes=[0]` and the like into the operand that newer versions take."""
    if name == "TopK" and isinstance(attributes.get("k"), int):
        attributes["k"] = [attributes["k"]]
    keywords_to_operands(MOVED_TO_INPUTS.get(name, (0, ()))[1], inputs, attributes)


def as_operand(name: str, value: Any, data_type: DType | None) -> Tensor:
    """The operand that newer versions take in the place of this attribute. `data_type` is that of the first input."""
    if name in OF_THE_DATA_TYPE:
        with np.errstate(over="ignore"):
            return Tensor.of(value, data_type or DType.F32)
    if name in ("ratio", "scales"):
        return Tensor.of(value, DType.F32)
    return Tensor.of([value] if name == "k" else value, DType.I64)


def move_to_attributes(name: str, inputs: list[Any], attributes: dict[str, Any]) -> None:
    """The reverse of `move_to_operands`, for an old version of the op. Declines what its attributes cannot say."""
    moved_in, moved = MOVED_TO_INPUTS[name]
    if name == "Slice" and len(inputs) == 5 and (inputs[4] is None or np.all(_data(name, inputs[4]) == 1)):
        inputs.pop()
    if any(item is not None for item in inputs[len(moved) + 1 :]):
        raise Decline(f"{name} takes these operands only from opset {moved_in}")
    for key, item in zip(moved, inputs[1:], strict=False):
        if item is not None:
            attributes[key] = _data(name, item).tolist()
            if key in OF_THE_DATA_TYPE and _is_f64(inputs[0]) and np.float32(attributes[key]) != _data(name, item):
                raise Decline(f"the attribute {key} of {name} cannot hold this float64")
        elif name == "Clip":
            attributes[key] = -np.inf if key == "min" else np.inf
    del inputs[1:]


def _respell(name: str, found: Signature, inputs: list[Any], attributes: dict[str, Any]) -> int | None:
    """Move operands between inputs and attributes as this version wants them. Returns a Split's number of outputs."""
    moved_in, moved = MOVED_TO_INPUTS.get(name, (0, ()))
    move_to_operands(name, inputs, attributes)
    inputs += [None] * (len(moved) + 1 - len(inputs)) if moved else []
    count = None
    if name == "Split":
        count = attributes.get("num_outputs") if inputs[1] is None else _length(inputs[1])
        if "num_outputs" not in found.attribute_kinds:
            attributes.pop("num_outputs", None)
    if found.schema.since_version < moved_in:
        move_to_attributes(name, inputs, attributes)
    if found.schema.since_version < _NEGATIVE_AXES_SINCE and name in _AXES_FROM_THE_FRONT:
        _count_axes_from_the_front(name, inputs[0], attributes)
    return count


def _count_axes_from_the_front(name: str, data: Any, attributes: dict[str, Any]) -> None:
    key = _AXES_FROM_THE_FRONT[name]
    axes = np.asarray(attributes.get(key, 0))
    if not np.any(axes < 0):
        return
    shape = data.shape if isinstance(data, Value | Tensor) else np.shape(data)
    if shape is None:
        raise Decline(f"in this opset, {name} takes no negative axis, and the rank of {data} is not known")
    rank = len(shape) + (axes.size if name == "Unsqueeze" else 0)
    attributes[key] = np.where(axes < 0, axes + rank, axes).tolist()


def _is_f64(item: Any) -> bool:
    return getattr(item, "dtype", None) is DType.F64


def _length(item: Any) -> int | None:
    shape = item.shape if isinstance(item, Value | Tensor) else np.shape(item)
    return shape[0] if shape and isinstance(shape[0], int) else None


def _data(op: str, item: Any) -> Any:
    tensor = item.const if isinstance(item, Value) else as_tensor(item, DType.F64 if isinstance(item, float) else None)
    if tensor is None:
        raise Decline(f"in this opset, {op} needs a constant in place of {item}")
    return tensor.array


def _drop_newer_defaults(name: str, found: Signature, attributes: dict[str, Any]) -> None:
    """An attribute that this version lacks may be left out where it only states the newest version's default."""
    for key in [key for key in attributes if key not in found.attribute_kinds]:
        newest = facts_for(name, "", {"": versions_of(name)[0].schema.since_version}, (), {})
        if newest.defaults.get(key) == attributes[key]:
            del attributes[key]


def _literal_type(found: Signature | None, inputs: Sequence[Any], index: int) -> DType | None:
    """The type that the other operands, or the schema, demand of plain data."""
    item = inputs[index]
    variable = found.input_type(index) if found else None
    if found and variable:
        for position, other in enumerate(inputs):
            if isinstance(other, Value) and found.input_type(position) == variable:
                if other.dtype is None:
                    raise Decline(f"the type of {other} is not known")
                return other.dtype
        allowed = found.allowed.get(variable, frozenset({variable}))
        if len(allowed) == 1:
            return _FIXED_TYPES.get(next(iter(allowed)))
    first = inputs[0].dtype if isinstance(inputs[0], Value) else None
    return first if isinstance(item, float) and first and first.is_float else None
