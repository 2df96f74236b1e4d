"""Where one node takes longer than the several that it would replace, as measured in ONNX Runtime on a CPU.

Its kernels work on runs of adjacent elements, and pay a fixed price for each run. Dropping a node is a loss if the one
that is left must work on short runs. A size that is not fixed is taken to be large.
"""

from __future__ import annotations

from collections.abc import Sequence

from regraft import Decline, Node, Value, shapes

_FEW_ELEMENTS = 1024  # up to here, starting a node costs more than any way of running it
_SHORT_TRANSPOSE_RUN = 4
_SHORT_BROADCAST_RUN = 128
_SHORT_REDUCTION_RUN = 16

_Shape = Sequence[shapes.Dim]


def is_timed(value: Value) -> bool:
    """Whether these measurements bear on the value. OpenVINO chooses its own layouts and loops on loading."""
    return value.graph.model.dialect.name == "onnx" and not _is_below(value.shape or (), _FEW_ELEMENTS + 1)


def is_slow_transpose(shape: _Shape, perm: Sequence[int]) -> bool:
    """Whether it moves more than one axis, and copies only a few elements at a time. That takes ten times as long."""
    for moved in perm:
        others = [axis for axis in perm if axis != moved]
        if others == sorted(others):
            return False
    last_moved = max(place for place, axis in enumerate(perm) if place != axis)
    return _is_below(shape[last_moved + 1 :], _SHORT_TRANSPOSE_RUN)


def check_broadcast(narrow: _Shape, others: Sequence[_Shape], node: Node) -> None:
    """Decline if the node would repeat short runs of an operand of this shape, which an Expand copies in bulk."""
    result = node.output.shape or ()
    start = _run_start(narrow, result)
    is_repeated = _padded(narrow, result)[:start] != tuple(result[:start])
    shortens = all(_run_start(other, result) < start for other in others)
    if is_repeated and shortens and is_timed(node.output) and _is_below(result[start:], _SHORT_BROADCAST_RUN):
        raise Decline(f"{node} would broadcast a few elements at a time, which is slower")


def check_separate_bias(result: Value) -> None:
    """Decline if an Add would put a bias on short rows. Where all sizes are fixed, the runtime makes a Gemm of it."""
    shape = result.shape or ()
    if is_timed(result) and _is_below(shape[-1:], _SHORT_BROADCAST_RUN) and not isinstance(shapes.product(shape), int):
        raise Decline("an Add of the bias to such short rows would be slower")


def check_softmax_axis(x: Value, axis: int) -> None:
    """Decline if reductions along the axis work on long runs, as Softmax first moves that axis to the end."""
    if is_timed(x) and not _is_below((x.shape or ())[axis + 1 :], _SHORT_REDUCTION_RUN):
        raise Decline("a Softmax along this axis would be slower")


def _is_below(sizes: _Shape, limit: int) -> bool:
    count = shapes.product(sizes)
    return isinstance(count, int) and count < limit


def _padded(shape: _Shape, result: _Shape) -> tuple[shapes.Dim, ...]:
    return (*(1,) * (len(result) - len(shape)), *shape)


def _run_start(shape: _Shape, result: _Shape) -> int:
    """The first of the last axes of the result along which an operand either always varies, or never does."""
    varies = [(axis, size != 1) for axis, size in enumerate(_padded(shape, result)) if result[axis] != 1]
    return max((axis + 1 for axis, flag in varies if flag != varies[-1][1]), default=0)
