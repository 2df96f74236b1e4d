"""One node that gives a tensor another shape without moving its elements."""

from __future__ import annotations

from collections.abc import Sequence

from regraft import Decline, Expression, Node, Permute, Regroup, Value, generic, shapes

Shape = Sequence[shapes.Dim]
REGROUPS = generic.Reshape | generic.Squeeze | generic.Unsqueeze | generic.Flatten


def regroup(source: Expression, old: Shape, new: Shape, last: Node | None = None) -> Expression:
    """An expression for `source` in the shape `new`. `last` is a Reshape to that shape, whose target may serve."""
    dtype = source.dtype if isinstance(source, Value) else None
    if dtype is not None and ((dtype.is_float and dtype.bits <= 8) or (dtype.is_integer and dtype.bits < 8)):
        raise Decline(f"runtimes have few of the layout ops for {dtype}")
    old, new = tuple(old), tuple(new)
    if old == new:
        return source
    if (axes := _added_axes(old, new)) is not None:
        return generic.Unsqueeze(source, axes)
    if (axes := _added_axes(new, old)) is not None:
        return generic.Squeeze(source, axes)
    if (target := shapes.constant_target(old, new)) is not None:
        return generic.Reshape(source, target)
    if last is not None and last.facts.role == "Reshape" and _target_is_portable(last, old):
        return last.with_inputs(source, last.inputs[1])
    raise Decline(f"no constant target provably reshapes {list(old)} to {list(new)}")


def _added_axes(short: Shape, long: Shape) -> list[int] | None:
    """The axes of size 1 that `long` has beyond `short`, if that is the only difference."""
    added: list[int] = []
    for axis, dim in enumerate(long):
        position = axis - len(added)
        if position >= len(short) or short[position] != dim:
            if dim != 1:
                return None
            added.append(axis)
    return added if len(long) - len(added) == len(short) else None


def copies_on_zero(reshape: Node) -> bool:
    """Whether a 0 in the Reshape's target copies the input's size. ONNX and OpenVINO each have an attribute for it."""
    return not reshape.attribute("allowzero") and reshape.attribute("special_zero", True)


def _target_is_portable(reshape: Node, other: Shape | None) -> bool:
    """Whether the Reshape would give the same shape on an input of shape `other`: a 0 in its target copies a size."""
    source, target = reshape.inputs
    if not copies_on_zero(reshape):
        return not _may_mix_zero_and_wildcard(reshape)
    if source is None or target is None or target.sizes is None:
        return False
    for axis, size in enumerate(target.sizes):
        if size is not None and shapes.differ(size, 0):
            continue
        own = source.shape[axis] if source.shape is not None and axis < len(source.shape) else None
        if other is None or axis >= len(other):
            return False
        same_zeros = size is not None and all(
            d is not None and shapes.zero_implies_zero(size, d) for d in (own, other[axis])
        )
        if own != other[axis] and not same_zeros:
            return False
    return True


def _may_mix_zero_and_wildcard(reshape: Node) -> bool:
    """ONNX Runtime then finds the -1 from those sizes of the input that are not 0."""
    source, target = reshape.inputs
    if not reshape.attribute("allowzero") or source is None or target is None:
        return False
    if source.shape is not None and all(shapes.differ(dim, 0) for dim in source.shape):
        return False
    sizes = (None, None) if target.sizes is None else target.sizes
    wildcards = [axis for axis, size in enumerate(sizes) if size is None or not shapes.at_least(size, 0)]
    zeros = [axis for axis, size in enumerate(sizes) if size is None or not shapes.differ(size, 0)]
    return any(wildcard != zero for wildcard in wildcards for zero in zeros)


def reshape_directly(source: Expression, shape: Shape | None, reshape: Node) -> Expression:
    """The same Reshape on `source`, which holds the same elements in `shape`. That shape need not be known."""
    if reshape.facts.role != "Reshape" or not _target_is_portable(reshape, shape):
        raise Decline(f"the target of {reshape} may take a size from its input")
    return reshape.with_inputs(source, reshape.inputs[1])


def keeps_order(node: Node) -> bool:
    """Whether the node's output has the elements of its first input, in the same order."""
    view, source = node.view, node.inputs[0]
    if isinstance(view, Regroup):
        return True
    if source is None or source.shape is None:
        return False
    if isinstance(view, Permute):
        moved = [axis for axis in view.perm if source.shape[axis] != 1]
        return moved == sorted(moved)
    shape = node.output.shape
    padding = len(shape or ()) - len(source.shape)
    return node.facts.role == "Expand" and shape == (1,) * padding + source.shape
