"""The ways in which exporters write (x - mean) / sqrt(variance + epsilon), for the rules that fuse norms."""

from __future__ import annotations

import numpy as np

from regraft import Const, Decline, DType, Expression, Match, Value, Var
from regraft.dialects.onnx import op

# The fused ops compute in float32, which would cost a float64 model its precision.
x = Var("x", dtype=(DType.F32, DType.F16))


def mean_square(source: Expression) -> Expression:
    """The pattern of mean(source^2). It brings the label `axes`."""
    squares = op.Pow(source, 2) | op.Mul(source, source)
    return op.ReduceMean(squares, Const("axes", rank=1), keepdims=1)


def over_root(numerator: Expression, power: Expression) -> Expression:
    """The pattern of numerator / sqrt(power + epsilon). An epsilon that was rounded to 0 may have been dropped."""
    padded = power + Const("epsilon") | power
    root = op.Sqrt(padded)
    return numerator / root | numerator * (op.Reciprocal(root) | op.Div(1, root) | op.Pow(padded, -0.5))


def _centered_again(source: Expression) -> Expression:
    return source - op.ReduceMean(source, Const("inner_axes", rank=1), keepdims=1)


mean = op.ReduceMean(x, Const("mean_axes", rank=1), keepdims=1)
centered = x - mean

# PyTorch's var takes a mean of its own, and in float16 it casts to float32 and back.
_by_itself = mean_square(_centered_again(x)) | op.Cast(mean_square(_centered_again(op.Cast(x, to=DType.F32))))
# Flax's mean(x^2) - mean^2 is left out: it loses so many digits to a large mean that the op would give another result.
variance = mean_square(centered) | _by_itself

# Below opset 17, PyTorch's layer norm in float16 widens what follows the subtraction.
_widened = op.Cast(centered, to=DType.F32) | op.Cast(centered, to=DType.F64)
standardized = over_root(centered, variance) | op.Cast(over_root(_widened, mean_square(_widened)), to=DType.F16)


def normalized_axes(match: Match) -> list[int]:
    """The axes of x, counted from 0, over which all means of a match are taken."""
    source: Value = match["x"]
    given = [found.weight.array for found in map(match.get, ("axes", "mean_axes", "inner_axes")) if found is not None]
    if not source.shape or not given[0].size:
        raise Decline("the axes are not known")
    axes, *others = (sorted((found % len(source.shape)).tolist()) for found in given)
    if any(other != axes for other in others):
        raise Decline("the means are not over the same axes")
    return list(axes)


def epsilon_of(match: Match) -> float:
    """The epsilon of a match. In float16 it may be 0, since that is what an ordinary one such as 1e-12 rounds to."""
    epsilon = np.zeros(()) if match["epsilon"] is None else match["epsilon"].weight.array
    if epsilon.size == 1 and epsilon.item() == 0 and match["x"].dtype is DType.F16:
        return 0.0
    if epsilon.size != 1 or not 0 < np.float32(epsilon.item()) < np.inf:
        raise Decline("epsilon is not one positive number")
    return float(epsilon.item())
