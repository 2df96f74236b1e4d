"""The ways in which exporters write (x - mean) / sqrt(variance + epsilon), for the rules that fuse norms."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import Const, Decline, DType, Match, Value, Var, through
from regraft.dialects.onnx import op

# The fused ops compute in float32, which would cost a float64 model its precision.
x = Var("x", dtype=(DType.F32, DType.F16))


def _square(source: Any) -> Any:
    return op.Pow(source, 2) | op.Mul(source, source)


def mean_square(source: Any) -> Any:
    """The pattern of mean(source^2). It brings the label `axes`."""
    return op.ReduceMean(_square(source), Const("axes", rank=1), keepdims=1)


def over_root(numerator: Any, power: Any) -> Any:
    """The pattern of numerator / sqrt(power + epsilon). An epsilon that was rounded to 0 may have been dropped."""
    padded = power + Const("epsilon") | power
    root = op.Sqrt(padded)
    return numerator / root | numerator * (op.Reciprocal(root) | op.Div(1, root) | op.Pow(padded, -0.5))


def _restored(reduced: Any, name: str) -> Any:
    """The views, if any, that put back the axes which a reduction has dropped."""
    return through(reduced, op.Reshape | op.Unsqueeze | op.Expand, name=name, at_most=2)


def _centered_again(source: Any) -> Any:
    return source - op.ReduceMean(source, Const("inner_axes", rank=1), keepdims=1)


_first_moment = op.ReduceMean(x, Const("mean_axes", rank=1)).named("first_moment")
_second_moment = op.ReduceMean(_square(x), Const("axes", rank=1)).named("second_moment")
mean = _restored(_first_moment, "mean")
centered = x - mean

# Flax subtracts the squared mean from the mean square, and cuts off what rounding has made negative.
_difference = _second_moment - _square(_first_moment)
_by_moments = op.Max(_difference, 0) | op.Clip(_difference, 0) | op.Relu(_difference) | _difference
# PyTorch's var takes a mean of its own, and in float16 it casts to float32 and back.
_by_itself = mean_square(_centered_again(x)) | op.Cast(mean_square(_centered_again(op.Cast(x, to=DType.F32))))
variance = mean_square(centered) | _by_itself | _restored(_by_moments, "variance")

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
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(source.shape))
    if any(path is not None and path.result.shape != kept for path in map(match.get, ("mean", "variance"))):
        raise Decline("the mean or the variance is not provably put back along the axes that it was taken over")
    if (second := match.get("second_moment")) and second.output.shape != match["first_moment"].output.shape:
        raise Decline("only one of the two means keeps its axes")
    return list(axes)


def epsilon_of(match: Match) -> float:
    """The epsilon of a match. In float16 it may be 0, since that is what an ordinary one such as 1e-12 rounds to."""
    epsilon = np.zeros(()) if match["epsilon"] is None else match["epsilon"].weight.array
    if epsilon.size == 1 and epsilon.item() == 0 and match["x"].dtype is DType.F16:
        return 0.0
    if epsilon.size != 1 or not 0 < np.float32(epsilon.item()) < np.inf:
        raise Decline("epsilon is not one positive number")
    return float(epsilon.item())
