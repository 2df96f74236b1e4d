"""How a node is written in a later opset, for the ops whose form or meaning changed on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from regraft.dialects.onnx.io.attributes import CallerAttribute, normalized
from regraft.dialects.onnx.ops.schemas import MOVED_TO_INPUTS
from regraft.dialects.onnx.ops.spelling import OF_THE_DATA_TYPE, as_operand
from regraft.dialects.onnx.opsets.drafts import Draft
from regraft.errors import Decline
from regraft.ir.expr import Call, Op
from regraft.ir.nodes import Node, Value
from regraft.ir.sizes import differ
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

Upgrade = Callable[[Draft], None]
# For each op: the opset of a change, the attributes whose values it must know, and the upgrade that makes it.
_UPGRADES: dict[str, list[tuple[int, tuple[str, ...], Upgrade]]] = {}


def upgraded(node: Node, opset: int) -> Draft:
    """Declines if `opset` has no node that means the same."""
    draft = Draft(node, opset)
    for _, upgrade in _upgrades(node, opset):
        upgrade(draft)
    while draft.inputs != node.inputs and draft.inputs[-1] is None:
        draft.inputs.pop()
    return draft


def depends_on_caller(node: Node, opset: int) -> bool:
    """Whether the new form of a node in a function depends on an attribute that each call sets for itself."""
    return any(
        type(node.attributes.get(name)) is CallerAttribute for names, _ in _upgrades(node, opset) for name in names
    )


def _upgrades(node: Node, opset: int) -> Iterator[tuple[tuple[str, ...], Upgrade]]:
    if node.facts.known and node.op in _UPGRADES:
        for since, names, upgrade in sorted(_UPGRADES[node.op], key=lambda entry: entry[0]):
            if node.version < since <= opset:
                yield names, upgrade


def _at(since: int, ops: str, reads: tuple[str, ...] = ()) -> Callable[[Upgrade], Upgrade]:
    def register(upgrade: Upgrade) -> Upgrade:
        for name in ops.split():
            _UPGRADES.setdefault(name, []).append((since, reads, upgrade))
        return upgrade

    return register


def _call(name: str, *inputs: Any, **attributes: Any) -> Call:
    return Op(name, "", "onnx")(*inputs, **attributes)


def _attributes_to_inputs(draft: Draft) -> None:
    x = draft.inputs[0]
    for name in draft.node.facts.implied_operands:
        given = draft.attributes.pop(name, None)
        if name in ("min", "max") and x.dtype is not DType.F32:
            given = draft.node.attribute(name)  # left out, it was a limit of float32, and would be one of x's type
        if given is None or (name == "axes" and not given):
            draft.inputs.append(None)
        elif name == "value" and given == 0 and not np.signbit(given):
            draft.inputs.append(None)  # Pad's default
        elif name in OF_THE_DATA_TYPE and x.dtype is None:
            draft.inputs.append(_cast_like(x, given, draft))
        else:
            try:
                draft.inputs.append(as_operand(name, given, x.dtype))
            except OverflowError:
                raise Decline(f"{name}={given} does not fit the type of {x}") from None


def _cast_like(x: Value, number: float, draft: Draft) -> Call:
    if draft.opset < 15:
        raise Decline(f"the type of {x} is not known, and CastLike needs opset 15")
    return _call("CastLike", Tensor.of(np.array(number, np.float32)), x)


for _name, (_since, _moved) in MOVED_TO_INPUTS.items():
    _at(_since, _name, _moved)(_attributes_to_inputs)


@_at(18, "Split")
def _count_equal_parts(draft: Draft) -> None:
    if len(draft.inputs) < 2 or draft.inputs[1] is None:
        draft.attributes["num_outputs"] = draft.output_count


@_at(13, "Softmax LogSoftmax Hardmax", reads=("axis",))
def _single_axis(draft: Draft) -> None:
    """Before opset 13, these ops worked on all axes from `axis` on, flattened into one."""
    x, axis = draft.inputs[0], draft.node.attribute("axis")
    if axis == -1 or (x.shape and all(size == 1 for size in x.shape[axis:][1:])):
        draft.attributes["axis"] = axis
        return
    draft.inputs, draft.attributes["axis"] = [_call("Flatten", x, axis=axis)], -1
    draft.finish = lambda rows: _unflattened(rows, x, axis, draft.opset)


def _unflattened(rows: Value, x: Value, axis: int, opset: int) -> Call:
    """The rows in the shape of x. Without `allowzero`, a 0 in that shape copies a size, which must then be 0 too."""
    shape = _call("Shape", x)
    if opset >= 14:
        return _call("Reshape", rows, shape, allowzero=1)
    # The number of rows is 0 if the first size is, unless that size is part of each row.
    if x.shape and all(differ(size, 0) for size in x.shape[1 if axis % len(x.shape) else 0 :]):
        return _call("Reshape", rows, shape)
    ones_and_zeros = _call("Concat", _call("Sign", shape), [1, 1], axis=0)
    return _call("Reshape", _call("Expand", rows, ones_and_zeros), shape)


@_at(10, "Upsample")
def _upsample_as_resize(draft: Draft) -> None:
    draft.op = "Resize"


@_at(11, "Upsample Resize", reads=("mode",))
def _explicit_coordinates(draft: Draft) -> None:
    """The nearest index used to be rounded down along an axis that grows, and up along one that shrinks."""
    x, scales = draft.inputs
    no_region = Tensor.of(np.zeros(0, np.float32)) if draft.opset < 13 else None
    draft.attributes["coordinate_transformation_mode"] = "asymmetric"
    if draft.node.attribute("mode") == "nearest":
        known = scales.const.array if draft.node.op == "Resize" and scales.const is not None else None
        grows = draft.node.op == "Upsample" or (known is not None and (known >= 1).all())
        shrinks = not grows and known is not None and (known <= 1).all()
        if not grows and not shrinks:
            x = _call("Resize", x, no_region, _call("Min", scales, 1.0), **draft.attributes, nearest_mode="ceil")
            scales = _call("Max", scales, 1.0)
        draft.attributes["nearest_mode"] = "ceil" if shrinks else "floor"
    draft.inputs = [x, no_region, scales]


@_at(13, "Resize", reads=("coordinate_transformation_mode",))
def _optional_resize_operands(draft: Draft) -> None:
    if draft.attributes.get("coordinate_transformation_mode") == "tf_half_pixel_for_nn":
        raise Decline("opset 13 has dropped its mode tf_half_pixel_for_nn")
    draft.inputs[1:] = [None if getattr(item, "shape", None) == (0,) else item for item in draft.inputs[1:]]
    if len(draft.inputs) > 3 and draft.inputs[3] is not None:
        draft.inputs[2] = None


@_at(11, "Scatter")
def _scatter_elements(draft: Draft) -> None:
    draft.op = "ScatterElements"


@_at(10, "Dropout")
@_at(12, "Dropout")
def _unread_mask(draft: Draft) -> None:
    if any(mask.uses for mask in draft.node.outputs[1:]):
        raise Decline("its mask is read, whose type and content differ between opsets")
    draft.output_count = 1


@_at(9, "BatchNormalization", reads=("spatial",))
def _spatial_only(draft: Draft) -> None:
    if not draft.attributes.pop("spatial", 1) and draft.inputs[0].rank != 2:
        raise Decline("opset 9 has dropped spatial=0")


@_at(14, "BatchNormalization")
def _inference_only(draft: Draft) -> None:
    if any(value.name for value in draft.node.outputs[1:]):
        raise Decline("it is in training mode, whose outputs opset 14 has changed")
    draft.output_count = 1


@_at(9, "Scan")
def _batched_scan(draft: Draft) -> None:
    raise Decline("opset 9 has dropped the batch axis of Scan")


@_at(16, "RoiAlign")
def _unshifted_regions(draft: Draft) -> None:
    draft.attributes["coordinate_transformation_mode"] = "output_half_pixel"


@_at(20, "GridSample", reads=("mode",))
def _renamed_modes(draft: Draft) -> None:
    if "mode" in draft.attributes:
        draft.attributes["mode"] = draft.attributes["mode"].removeprefix("bi")


@_at(20, "DFT", reads=("axis",))
def _axis_as_input(draft: Draft) -> None:
    axis = Tensor.of(np.array(draft.attributes.pop("axis", 1), np.int64))
    draft.inputs = [*(*draft.inputs, None)[:2], axis]


@_at(21, "GroupNormalization", reads=("num_groups",))
def _parameters_per_channel(draft: Draft) -> None:
    """Its scale and bias used to hold one number for each group."""
    x = draft.inputs[0]
    members = _call("Div", _call("Shape", x, start=1, end=2), Tensor.of([draft.attributes["num_groups"]], DType.I64))
    for index in (1, 2):
        repeated = _call("Expand", _call("Unsqueeze", draft.inputs[index], [1]), members)
        draft.inputs[index] = _call("Reshape", repeated, [-1])


@_at(29, "HammingWindow")
def _exact_coefficients(draft: Draft) -> None:
    draft.attributes |= {"alpha": normalized("alpha", 25 / 46, None), "beta": normalized("beta", 21 / 46, None)}
