"""An If becomes the branch that it takes, or both branches and a choice between their results."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from regraft import FLOATS, INTEGERS, Decline, DType, Expression, Graph, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.control.unrolling import copy_of_body
from regraft_passes.prelude.constants import known_number
from regraft_passes.prelude.onnxruntime import WIDER_TYPE_FOR_WHERE

_PLAIN = FLOATS | INTEGERS | {DType.BOOL}
_CHOOSABLE = {DType.F16, DType.F32, DType.F64, DType.I32, DType.I64, DType.U8, *WIDER_TYPE_FOR_WHERE}

# These run on any sizes, once their other operands are constants that fit the rank.
_SAFE_AT_ANY_SIZE = frozenset("Transpose Unsqueeze Shape Size Softmax LogSoftmax ReduceSum Slice".split())
# These fail only on sizes or settings that do not fit, which inference finds once those are all fixed.
_SAFE_AT_FIXED_SIZES = frozenset(
    """Reshape Squeeze Flatten Split Expand Tile MaxPool AveragePool GlobalAveragePool
    GlobalMaxPool ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ArgMax ArgMin
    DepthToSpace SpaceToDepth""".split()
)

_IF = """
g (float[n, 3] x, float[3] w, bool c) => (float[n, 3] y) <bool yes = {1}> {
    y = If(%s) <then_branch = t () => (float[n, 3] a) { a = Mul(x, w) },
        else_branch = e () => (float[n, 3] b) { b = Sqrt(x) }>
}"""
_PATTERN = op.If(Var("condition")).named("node")


@rule(_PATTERN, numerics="exact", lowers=True, examples=[_IF % "yes"])
def taken_branch(node: Node, condition: Value) -> Replacement:
    """An If whose condition is known, as it may be in one trip of an unrolled loop, is the branch that it takes."""
    answer = known_number(condition)
    if answer is None:
        raise Decline("its condition is not known before the model runs")
    return copy_of_body(_branches(node)[0 if answer else 1], [], node)


@rule(_PATTERN, numerics="exact", lowers=True, examples=[_IF % "c"])
def both_branches(node: Node, condition: Value) -> Replacement:
    """An If is both its branches and a Where, if neither can fail or has effects, and their results have one shape."""
    branches = _branches(node)
    for inner in itertools.chain(*branches):
        if not _cannot_fail(inner):
            raise Decline(f"{inner} is not known to be safe to run when its branch is not taken")
    for first, second in zip(*(branch.outputs for branch in branches), strict=True):
        if first.shape is None or first.type != second.type:
            raise Decline(f"its branches give {first.type} and {second.type}, which are not provably alike")
        if first.dtype not in _CHOOSABLE:
            raise Decline(f"ONNX Runtime has no Where for {first.dtype}")
    flag = condition if condition.shape == () else op.Reshape(condition, np.zeros(0, np.int64))
    results = [copy_of_body(branch, [], node) for branch in branches]
    return [_chosen(flag, first, second) for first, second in zip(*results, strict=True)]


def _branches(node: Node) -> list[Graph]:
    branches = [node.attribute("then_branch"), node.attribute("else_branch")]
    if any(len(branch.outputs) != len(node.outputs) for branch in branches):
        raise Decline("its outputs do not pair up with those of its branches")
    return branches


def _chosen(flag: Any, first: Value, second: Value) -> Expression:
    wider = WIDER_TYPE_FOR_WHERE.get(first.dtype) if first.dtype else None
    if wider is None:
        return op.Where(flag, first, second)
    return op.Cast(op.Where(flag, op.Cast(first, to=wider), op.Cast(second, to=wider)), to=first.dtype)


def _cannot_fail(node: Node) -> bool:
    """Whether the node runs whatever its inputs hold, and whatever sizes their symbols stand for."""
    if node.fault or node.domain or node.bodies or not (node.is_pure and node.facts.matchable):
        return False
    operands = [value for value in node.operands if value is not None]
    if any(value.shape is None or value.dtype not in _PLAIN for value in (*operands, *node.outputs) if value.name):
        return False
    dims = [value.shape or () for value in operands]
    is_fixed = all(isinstance(dim, int) and dim > 0 for shape in dims for dim in shape)
    has_fixed_settings = all(value.const is not None for value in operands[1:])
    match node.op:
        case "Div" | "Mod" if operands[1].dtype not in FLOATS:
            # The processor traps on a division by 0, and on that of the lowest integer by -1.
            divisor = operands[1].const
            return divisor is not None and bool(np.all(divisor.array > 0)) and provably_broadcast(dims)
        case "Clip":
            return not any(dims[1:])
        case _ if node.facts.elementwise:
            return provably_broadcast(dims) and (not node.facts.broadcasts_one_way or node.output.shape == dims[0])
        case "MatMul":
            inner = dims[1][-2:][0]
            return dims[0][-1] == inner and provably_broadcast([shape[:-2] for shape in dims])
        case "Gemm":
            return is_fixed and shapes.broadcast_shapes([node.output.shape, *dims[2:]]) == node.output.shape
        case "Conv":
            fits = dims[0][1] == dims[1][1] * node.attribute("group") and dims[2:] in ([], [dims[1][:1]])
            return is_fixed and fits and all(shapes.at_least(dim, 1) for dim in node.output.shape or ())
        case "BatchNormalization" | "InstanceNormalization":
            return is_fixed and all(shape == dims[0][1:2] for shape in dims[1:])
        case "LayerNormalization":
            return is_fixed and all(shape == dims[0][node.attribute("axis") :] for shape in dims[1:])
        case "Gather":
            indices, length = operands[1].const, dims[0][node.attribute("axis")]
            reach = None if indices is None else np.maximum(indices.array + 1, -indices.array).max(initial=0)
            return reach is not None and shapes.at_least(length, int(reach))
        case "Concat":
            axis = node.attribute("axis") % len(dims[0])
            return len({(*shape[:axis], *shape[axis + 1 :]) for shape in dims}) == 1
    is_listed = node.op in _SAFE_AT_ANY_SIZE or (is_fixed and node.op in _SAFE_AT_FIXED_SIZES)
    return is_listed and has_fixed_settings


def provably_broadcast(dims: Sequence[Sequence[shapes.Dim]]) -> bool:
    """Whether these shapes broadcast together, whatever sizes their symbols stand for."""
    columns = itertools.zip_longest(*map(reversed, dims), fillvalue=1)
    return all(len(set(column) - {1}) <= 1 for column in columns)


RULES = [taken_branch, both_branches]
