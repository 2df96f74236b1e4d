"""How a node is written in an earlier opset, and when it cannot be.

From opset 12 to `_LAST_REVIEWED`, a version of an op that has no entry here only adds types, inputs, outputs, or
attributes whose defaults keep the old meaning. The schemas tell those apart.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from regraft.dialects.onnx.io.attributes import CallerAttribute, normalized
from regraft.dialects.onnx.io.types import CODES, DTYPES, schema_name
from regraft.dialects.onnx.ops.schemas import (
    MOVED_TO_INPUTS,
    REDUCTIONS,
    Signature,
    is_standard,
    is_well_formed,
    newest_opset,
    signature,
    versions_of,
)
from regraft.dialects.onnx.ops.spelling import move_to_attributes
from regraft.dialects.onnx.opsets.drafts import Draft
from regraft.errors import Decline
from regraft.ir.nodes import Node, Value
from regraft.ir.sizes import at_least, differ, exact_quotient, zero_implies_zero
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

EARLIEST_OPSET = 11
_LAST_REVIEWED = 29

Downgrade = Callable[[Draft], None]
_DOWNGRADES: dict[tuple[str, int], list[Downgrade]] = {}  # by an op and the version that they take it out of


def downgraded(node: Node, opset: int) -> Draft:
    """Declines if `opset` has no node that means the same."""
    draft = Draft(node, opset)
    if not node.facts.known:
        if not is_standard(node.op) and node.version <= newest_opset():
            return draft  # a runtime's own op in the standard domain, which no opset defines
        raise Decline(f"the installed onnx does not know {node.op} in opset {node.graph.opsets.get('')}")
    if node.version <= opset:
        return draft
    older = signature(node.op, "", opset)
    if older is None or older.schema.deprecated:
        raise Decline(f"opset {opset} lacks the op")
    steps = _steps(node.op, node.version, opset)
    if steps and CallerAttribute in map(type, node.attributes.values()):
        raise Decline(f"its form in opset {opset} depends on an attribute that each call of its function sets")
    if steps and not is_well_formed(node):
        raise Decline("it does not fit the schema of its op")
    for step in steps:
        step(draft)
    _drop_newer_attributes(draft, older)
    _drop_newer_ports(draft, older)
    _check_types(draft, older)
    return draft


@functools.cache
def _steps(op: str, version: int, opset: int) -> tuple[Downgrade, ...]:
    if version > _LAST_REVIEWED:
        raise Decline(f"regraft does not know what opset {version} has changed about the op")
    passed = (found.schema.since_version for found in versions_of(op))
    return tuple(step for since in passed if opset < since <= version for step in _DOWNGRADES.get((op, since), ()))


def _drop_newer_attributes(draft: Draft, older: Signature) -> None:
    for name in [name for name in draft.attributes if name not in older.attribute_kinds and not name.startswith("__")]:
        if draft.attributes.pop(name) != draft.node.facts.defaults.get(name):
            raise Decline(f"opset {draft.opset} lacks its attribute {name}")


def _drop_newer_ports(draft: Draft, older: Signature) -> None:
    node = draft.node
    while len(draft.inputs) >= older.input_counts.stop and draft.inputs[-1] is None:
        draft.inputs.pop()
    if len(draft.inputs) >= older.input_counts.stop:
        raise Decline(f"opset {draft.opset} lacks its input {_own_signature(node).input_names[len(draft.inputs) - 1]}")
    for index in older.required_inputs:
        if _input(draft, index) is None:
            raise Decline(f"opset {draft.opset} needs its input {older.input_names[index]}")
    while draft.output_count >= older.output_counts.stop:
        draft.output_count -= 1
        if node.outputs[draft.output_count].name:
            raise Decline(f"opset {draft.opset} lacks its output {node.outputs[draft.output_count]}")


def _check_types(draft: Draft, older: Signature) -> None:
    node, bound = draft.node, dict[str, str]()
    for value, variable, is_shared in _ports(older, draft.inputs, node.outputs[: draft.output_count]):
        allowed, actual = older.allowed.get(variable, frozenset({variable})), schema_name(value.type)
        if actual is None:
            ports = _ports(own := _own_signature(node), node.inputs, node.outputs)
            possible = next(own.allowed.get(name, {name}) for other, name, _ in ports if other is value)
            # An output mostly has the type of an input, which has been looked at.
            if not allowed.issuperset(possible) and variable not in bound:
                raise Decline(f"the type of {value} is not known, and opset {draft.opset} has the op for fewer types")
        elif actual not in allowed:
            raise Decline(f"opset {draft.opset} lacks the op for {value.dtype or actual}")
        elif is_shared and bound.setdefault(variable, actual) != actual:
            raise Decline(f"opset {draft.opset} lacks the op for operands of different types")


def _ports(found: Signature, inputs: Sequence[Any], outputs: Sequence[Value]) -> Iterator[tuple[Value, str, bool]]:
    """Each value with its type variable, and whether all values of that variable have one type."""
    for values, formals in zip((inputs, outputs), _formals(found.schema.name, found.schema.since_version), strict=True):
        for index, value in enumerate(values):
            if isinstance(value, Value) and value.name:
                yield value, *formals[min(index, len(formals) - 1)]


@functools.cache
def _formals(op: str, version: int) -> tuple[list[tuple[str, bool]], ...]:
    found = signature(op, "", version)
    assert found is not None
    sides = found.schema.inputs, found.schema.outputs
    return tuple([(item.type_str, item.is_homogeneous) for item in side] for side in sides)


def _own_signature(node: Node) -> Signature:
    found = signature(node.op, "", node.version)
    assert found is not None
    return found


def _from(since: int, ops: str) -> Callable[[Downgrade], Downgrade]:
    def register(downgrade: Downgrade) -> Downgrade:
        for name in ops.split():
            _DOWNGRADES.setdefault((name, since), []).append(downgrade)
        return downgrade

    return register


def _input(draft: Draft, index: int) -> Any:
    return draft.inputs[index] if index < len(draft.inputs) else None


def _lacks(draft: Draft, what: str) -> Decline:
    return Decline(f"opset {draft.opset} lacks {what}")


def _refuse(draft: Draft, name: str, *values: Any) -> None:
    """Decline if the attribute has one of these values."""
    if (value := draft.node.attribute(name)) in values:
        raise _lacks(draft, f"{name}={value!r}")


@_from(13, "ReduceSum")
@_from(18, " ".join(sorted(REDUCTIONS - {"ReduceSum"})))
def _no_axes_mean_all(draft: Draft) -> None:
    axes, does_nothing = _input(draft, 1), draft.attributes.pop("noop_with_empty_axes", 0)
    if axes is None or axes.shape == (0,):
        if does_nothing:
            raise _lacks(draft, "a reduction over no axes")
        del draft.inputs[1:]


@_from(13, "Squeeze")
def _some_axes(draft: Draft) -> None:
    if (axes := _input(draft, 1)) is not None and axes.shape == (0,):
        raise _lacks(draft, "an empty list of axes")


@_from(12, "Dropout")
def _not_training(draft: Draft) -> None:
    if (training := _input(draft, 2)) is not None and (training.const is None or training.const.array.any()):
        raise _lacks(draft, "its training mode")
    if any(mask.uses for mask in draft.node.outputs[1:]):
        raise Decline("its mask is read, whose content differs between opsets")
    del draft.inputs[1:]
    draft.attributes.pop("seed", None)
    draft.output_count = 1


def _inputs_to_attributes(draft: Draft) -> None:
    names = MOVED_TO_INPUTS[draft.op][1]
    for name, value in zip(names, draft.inputs[1:], strict=False):
        if isinstance(value, Value) and value.const is None:
            raise Decline(f"in opset {draft.opset}, its {name} must be constant")
    move_to_attributes(draft.op, draft.inputs, draft.attributes)
    for name in draft.attributes.keys() & names:
        draft.attributes[name] = tuple(np.ravel(draft.attributes[name]).tolist())


for _name, (_since, _) in MOVED_TO_INPUTS.items():
    _from(_since, _name)(_inputs_to_attributes)


@_from(18, "Split")
def _equal_or_stated_parts(draft: Draft) -> None:
    count, shape = draft.attributes.pop("num_outputs", None), draft.inputs[0].shape
    size = shape[draft.node.attribute("axis")] if shape and not draft.node.fault else None
    if count is None or count == 1 or (size is not None and exact_quotient(size, count) is not None):
        return
    if not isinstance(size, int) or (part := -(-size // count)) * (count - 1) > size:
        raise _lacks(draft, "a Split into parts that may be uneven")
    draft.inputs[1:] = [Tensor.of([part] * (count - 1) + [size - part * (count - 1)], DType.I64)]


@_from(13, "Softmax LogSoftmax Hardmax")
def _last_axis(draft: Draft) -> None:
    """Before opset 13, these ops work on all axes from `axis` on, flattened into one."""
    shape, axis = draft.inputs[0].shape, draft.node.attribute("axis")
    if axis != -1 and not (shape and all(size == 1 for size in shape[axis:][1:])):
        raise Decline(f"in opset {draft.opset}, the op works along the last axis only")
    draft.attributes["axis"] = axis


@_from(14, "Reshape")
def _zeros_copy_sizes(draft: Draft) -> None:
    """Without `allowzero`, a 0 in the target copies the size of that axis, which must then be 0 too."""
    if not draft.attributes.pop("allowzero", 0):
        return
    shape, target = draft.inputs[0].shape, draft.inputs[1].sizes
    if shape is not None and all(differ(size, 0) for size in shape):
        return  # the result is not empty either
    known = [size for size in target or () if size is not None]
    zeros = [(axis, size) for axis, size in enumerate(known) if not differ(size, 0)]
    are_copied = all(shape and axis < len(shape) and zero_implies_zero(size, shape[axis]) for axis, size in zeros)
    # ONNX Runtime finds a -1 beside a 0 only with `allowzero`.
    wildcards = [axis for axis, size in enumerate(known) if not at_least(size, 0)]
    are_mixed = any(wildcard != axis for wildcard in wildcards for axis, _ in zeros)
    if target is None or len(known) < len(target) or not are_copied or are_mixed:
        raise _lacks(draft, "allowzero, and the target may hold a 0")


@_from(15, "Shape")
def _all_sizes(draft: Draft) -> None:
    start, end = draft.attributes.pop("start", 0), draft.attributes.pop("end", None)
    rank = draft.inputs[0].rank
    if (start, end) != (0, None) and (rank is None or len(range(rank)[start:end]) != rank):
        raise _lacks(draft, "its attributes start and end")


@_from(19, "Resize")
def _older_coordinates(draft: Draft) -> None:
    _refuse(draft, "coordinate_transformation_mode", "half_pixel_symmetric")


@_from(18, "Resize")
def _all_axes_resized(draft: Draft) -> None:
    rank, axes = draft.inputs[0].rank, draft.attributes.get("axes")
    if rank and axes and [axis % rank for axis in axes] == list(range(rank)):
        del draft.attributes["axes"]


@_from(13, "Resize")
def _required_resize_operands(draft: Draft) -> None:
    draft.inputs += [None] * (3 - len(draft.inputs))
    draft.inputs[1:3] = [Tensor.of(np.zeros(0, np.float32)) if item is None else item for item in draft.inputs[1:3]]


@_from(19, "Pad")
def _no_wrapping(draft: Draft) -> None:
    _refuse(draft, "mode", "wrap")


@_from(18, "ScatterND ScatterElements")
def _sums_and_products(draft: Draft) -> None:
    _refuse(draft, "reduction", "min", "max")


@_from(29, "ScatterND ScatterElements")
def _known_reductions(draft: Draft) -> None:
    if (reduction := draft.node.attribute("reduction")) not in ("none", "add", "mul", "min", "max"):
        raise _lacks(draft, f"reduction={reduction!r}")


@_from(19, "AveragePool")
@_from(18, "LpPool")
def _undilated(draft: Draft) -> None:
    if any(step != 1 for step in draft.attributes.pop("dilations", ())):
        raise _lacks(draft, "its attribute dilations")


@_from(19, "AveragePool")
def _no_negative_padding(draft: Draft) -> None:
    node = draft.node
    windows = zip(node.attribute("strides", ()), node.attribute("kernel_shape"), strict=False)
    if node.attribute("auto_pad").startswith("SAME") and any(stride > span for stride, span in windows):
        raise Decline(f"in opset {draft.opset}, ONNX Runtime cannot pad for strides that are longer than the window")


@_from(22, "AveragePool MaxPool LpPool")
def _no_window_in_the_padding(draft: Draft) -> None:
    """With `ceil_mode`, earlier opsets count a last window that starts behind the data."""
    node, shape = draft.node, draft.inputs[0].shape
    if not node.attribute("ceil_mode"):
        return
    kernel = node.attributes["kernel_shape"]
    count = len(kernel)
    strides, dilations = (node.attributes.get(name) or [1] * count for name in ("strides", "dilations"))
    pads = node.attributes.get("pads") or [0] * 2 * count
    for axis, stride in enumerate(strides):
        span, before, after = (kernel[axis] - 1) * dilations[axis] + 1, pads[axis], pads[axis + count]
        size = shape[axis + 2] if shape and len(shape) == count + 2 else None
        if node.attribute("auto_pad").startswith("SAME"):
            is_safe = stride <= span
        elif isinstance(size, int):
            is_safe = -(-(size + before + after - span) // stride) * stride < size + before
        else:
            is_safe = after + stride <= span
        if not is_safe:
            raise Decline(f"with ceil_mode, opset {draft.opset} may count one more window")


@_from(14, "BatchNormalization")
def _inference_only(draft: Draft) -> None:
    _refuse(draft, "training_mode", 1)


@_from(16, "RoiAlign")
def _unshifted_regions(draft: Draft) -> None:
    _refuse(draft, "coordinate_transformation_mode", "half_pixel")
    del draft.attributes["coordinate_transformation_mode"]


@_from(20, "GridSample")
def _images_only(draft: Draft) -> None:
    if draft.inputs[0].rank != 4:
        raise Decline(f"in opset {draft.opset}, the op takes four axes only")
    if draft.attributes.get("mode") in ("linear", "cubic"):
        draft.attributes["mode"] = f"bi{draft.attributes['mode']}"


@_from(20, "DFT")
def _axis_as_attribute(draft: Draft) -> None:
    given, rank = _input(draft, 2), draft.inputs[0].rank
    if given is not None and given.const is None:
        raise Decline(f"in opset {draft.opset}, its axis must be constant")
    if draft.node.attribute("inverse") and draft.node.attribute("onesided"):
        raise _lacks(draft, "a one-sided inverse")
    axis = -2 if given is None else int(given.const.array.item())
    draft.attributes["axis"] = axis % rank if rank else axis
    del draft.inputs[2:]


@_from(19, "Cast CastLike QuantizeLinear")
def _no_float8(draft: Draft) -> None:
    """`saturate` is about types that earlier opsets lack."""
    draft.attributes.pop("saturate", None)


@_from(24, "Cast CastLike")
def _no_powers_of_two(draft: Draft) -> None:
    draft.attributes.pop("round_mode", None)  # it is about a type that earlier opsets lack
    dtype = draft.node.output.dtype
    if dtype is not None and dtype.name.endswith("FNUZ") and draft.node.attribute("saturate"):
        raise Decline(f"in opset {draft.opset}, an infinity becomes NaN in {dtype}")


@_from(23, "QuantizeLinear")
def _precision_of_the_scale(draft: Draft) -> None:
    if draft.attributes.get("precision") == CODES.get(draft.inputs[1].dtype, 0):
        del draft.attributes["precision"]


@_from(23, "DequantizeLinear")
def _type_of_the_scale(draft: Draft) -> None:
    if draft.attributes.get("output_dtype") == CODES.get(draft.inputs[1].dtype, 0):
        del draft.attributes["output_dtype"]


@_from(21, "QuantizeLinear")
def _type_of_the_zero_point(draft: Draft) -> None:
    dtype, shape = DTYPES.get(draft.attributes.pop("output_dtype", 0)), draft.inputs[1].shape
    if dtype not in (None, DType.U8) and _input(draft, 2) is None:
        sizes = [size for size in shape or () if isinstance(size, int)]
        if dtype is None or shape is None or len(sizes) < len(shape):
            raise _lacks(draft, "its attribute output_dtype")
        draft.inputs[2:] = [Tensor.of(np.zeros(sizes, dtype.numpy))]


@_from(13, "QuantizeLinear DequantizeLinear")
def _one_scale(draft: Draft) -> None:
    draft.attributes.pop("axis", None)
    for index, item in enumerate(draft.inputs[1:], 1):
        tensor = item.const if isinstance(item, Value) else item
        if item is not None and item.shape != ():
            if tensor is None or tensor.size != 1:
                raise _lacks(draft, "a scale for each channel")
            draft.inputs[index] = Tensor.of(tensor.array.reshape(()))


@_from(27, "Range")
def _no_half_precision(draft: Draft) -> None:
    draft.attributes.pop("stash_type", None)  # it is about types that earlier opsets lack


@_from(28, "Mod")
def _floored_integers(draft: Draft) -> None:
    dtype = draft.inputs[0].dtype
    if not draft.node.attribute("fmod") and (dtype is None or dtype.is_float):
        raise _lacks(draft, "fmod=0 for floats")


@_from(28, "BitShift")
def _short_shifts(draft: Draft) -> None:
    x, count = draft.inputs
    if x.dtype is None or count.const is None or (count.const.array >= x.dtype.bits).any():
        raise Decline(f"opset {draft.opset} does not say what a shift by all bits or more gives")


@_from(29, "Gemm")
def _matrices_only(draft: Draft) -> None:
    if draft.inputs[0].rank != 2:
        raise Decline(f"in opset {draft.opset}, the op takes matrices only")
    if not draft.node.attribute("beta"):
        del draft.inputs[2:]  # not even a NaN in it counts


@_from(29, "HammingWindow")
def _fixed_coefficients(draft: Draft) -> None:
    for name, number in (("alpha", 25 / 46), ("beta", 21 / 46)):
        if draft.attributes.pop(name, None) != normalized(name, number, None):
            raise Decline(f"in opset {draft.opset}, its coefficients are 25/46 and 21/46")


@_from(29, "LinearAttention MeanVarianceNormalization")
def _redefined(draft: Draft) -> None:
    raise Decline(f"opset {draft.opset} defines the op in another way")
