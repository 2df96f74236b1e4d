"""Where a runtime's kernel for an op is missing or slower in another order of the axes.

ONNX Runtime carries Transposes through all these ops but Gather when it loads a model, so for the others it runs the
same kernels either way.
"""

from __future__ import annotations

from regraft import FLOATS, Decline, Node, Value, shapes
from regraft_passes.layout.reordering import Order, is_plain, named_axes, shape_in
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.producers import operand

_RESIZES = ("Resize", "Upsample", "Interpolate")
_SHORT_ROW = 4  # as the channels of an image are
_LONGEST_FORMULA = 5


def check_runs_as_well(node: Node, order: Order) -> None:
    if node.facts.elementwise:
        return
    x = operand(node)
    if node.op in _RESIZES:
        _check_resize(node, x, order)
    if node.op == "FakeQuantize":
        limits = (shape_in(value, order) for value in filter(None, node.inputs[1:]))
        if any(size != 1 for shape in limits for size in (shape[0], *shape[2:])):
            raise Decline("OpenVINO quantizes by channel only along the second axis")
    if node.facts.role == "Gather" and _works_on_rows(node, order) and not _works_on_rows(node):
        raise Decline("a Gather of single elements is slower")
    if node.op.startswith("Reduce") and leaves_rows(node, order) and _is_broadcast_back(node.output, x):
        raise Decline("the runtime fuses a normalization only along the last axes")
    old_row, new_row = shape_of(x)[-1], shape_in(x, order)[-1]
    is_short = shapes.at_least(_SHORT_ROW, new_row) and not shapes.at_least(_SHORT_ROW * new_row - 1, old_row)
    if is_short and node.graph.model.dialect.name == "openvino":
        raise Decline("OpenVINO's kernels are slower where the last axis is short")


def leaves_rows(node: Node, order: Order) -> bool:
    """Whether the node works along the last axes now, and would not in that order."""
    return _works_on_rows(node) and not _works_on_rows(node, order)


def _works_on_rows(node: Node, order: Order | None = None) -> bool:
    """Whether the axes that the node names are the last ones."""
    named, shape = named_axes(node) or (), shape_of(operand(node))
    return is_plain([axis in named for axis in order or range(len(shape))])


def _is_broadcast_back(statistic: Value, x: Value) -> bool:
    values = [statistic]
    for _ in range(_LONGEST_FORMULA):
        values = [node.output for value in values for node in value.consumers if node.facts.elementwise]
        if any(value.shape == x.shape for value in values):
            return True
    return False


def _check_resize(node: Node, x: Value, order: Order) -> None:
    """Runtimes are made for a batch, channels, and then the axes that are resized."""
    if not _resized_axes(node, x).isdisjoint(order[:2]) or not is_plain(order[2:]):
        raise Decline("it would resize one of the first two axes, or swap the others")
    if x.dtype not in FLOATS and node.attribute("mode") != "nearest":
        raise Decline("runtimes interpolate integers in another way for each layout")


def _resized_axes(node: Node, x: Value) -> set[int]:
    axes = named_axes(node) or range(len(shape_of(x)))
    if node.attribute("shape_calculation_mode") != "sizes":
        for value in filter(None, node.operands[1:]):
            if value.dtype in FLOATS and value.weight is not None and value.shape == (len(axes),):
                return {axis for axis, scale in zip(axes, value.weight.array, strict=True) if scale != 1}
    return {axis for axis in axes if shape_of(x)[axis] != shape_of(node.output)[axis]}
