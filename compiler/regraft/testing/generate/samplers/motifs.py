"""The chains that exporters write, and that optimizers therefore rewrite: for whole models to be grown from."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regraft.dialects.onnx import op
from regraft.ir.expr import Call, Op, generic
from regraft.ir.graph import Graph
from regraft.ir.nodes import Value
from regraft.ir.types import DType
from regraft.match.patterns import Const, Var
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import Palette
from regraft.testing.generate.sites import Unfit, dims

_LAYOUT = "Transpose Transpose Reshape Reshape Squeeze Unsqueeze Slice Expand Identity Concat Gather".split()
_STEPS = "Mul Add Sub Div".split()
_LAYERS = "Conv Conv MatMul MatMul Gemm ConvTranspose BatchNormalization Pad AveragePool MaxPool".split()
_BETWEEN = "Relu Clip Cast Neg Sigmoid Flatten ReduceMean ReduceSum".split()
_FAR = 2**63 - 1

Motif = Callable[[Value, Palette, Choices], Any]
MOTIFS: list[Motif] = []


def chain(draw: Choices, is_onnx: bool) -> Any:
    """A pattern of a few ops in a row: layout ops, scales and shifts, or those around a layer."""
    families = [_LAYOUT, _STEPS, _LAYOUT + _STEPS]
    if is_onnx:
        families += [_LAYERS + _STEPS * 2, _LAYERS + _STEPS + _LAYOUT, _LAYOUT + _BETWEEN + _STEPS]
    names = draw.pick(families)
    pattern: Any = Var("x")
    for number in range(draw.between(2, 4)):
        name = draw.pick(names)
        own = Op(name, "", "onnx" if is_onnx else None)
        operands = (pattern, Const(f"c{number}")) if name in _STEPS else (pattern, ...)
        pattern = Call((own,), operands[::-1] if name in _STEPS[:3] and draw.chance(0.25) else operands, {})
    return pattern


def same_shape(x: Value, around: Sequence[Value], draw: Choices) -> Any:
    """An expression of x's type for a body. It may read values from `around` it."""
    result: Any = x
    alike = [value for value in around if value.type == x.type]
    for _ in range(draw.between(1, 3)):
        result = draw.pick(
            (
                op.Tanh(result),
                generic.Identity(result),
                result * draw.pick((2.0, 1.0, -0.5)),
                result + draw.pick((1.5, 0.0)),
                op.Transpose(op.Transpose(result)),
                op.Reshape(op.Flatten(result, axis=0), op.Shape(x)),
                result - op.Sqrt(np.float32(2)),
                result + draw.pick([x, *alike]),
            )
        )
    return result


def add_dead_node(graph: Graph) -> None:
    graph.add(generic.Shape(graph.outputs[0]))


def _motif(function: Motif) -> Motif:
    MOTIFS.append(function)
    return function


def _size(x: Any, axis: int, draw: Choices) -> Any:
    """One size as a vector of one element, in one of the ways that exporters spell it."""
    shape = op.Shape(x)
    return draw.pick(
        (
            op.Unsqueeze(op.Gather(shape, axis), [0]),
            op.Gather(shape, [axis]),
            op.Slice(shape, [axis], [axis + 1]),
            op.Cast(op.Slice(op.Cast(shape, to=DType.I32), [axis], [axis + 1]), to=DType.I64),
            op.Reshape(op.Gather(shape, axis), [-1]),
        )
    )


def _sizes(x: Value, draw: Choices) -> list[Any]:
    """Each size, computed or at times written as a number."""
    return [[size] if draw.chance(0.25) else _size(x, axis, draw) for axis, size in enumerate(dims(x))]


def _weight(x: Value, palette: Palette, draw: Choices, *shape: int) -> Any:
    return palette.constant(draw, f"w{draw.below(50)}", x.dtype or DType.F32, shape, "weight")


@_motif
def computed_reshape(x: Value, palette: Palette, draw: Choices) -> Any:
    sizes, shape = _sizes(x, draw), dims(x)
    at = draw.below(len(shape))
    kind = draw.pick(("merge", "rest", "shuffle", "split", "one"))
    if kind == "merge" and at:
        sizes[at - 1 : at + 1] = [_size(x, at - 1, draw) * _size(x, at, draw)]
    elif kind == "split" and shape[at] % 2 == 0:
        sizes[at : at + 1] = [[2], _size(x, at, draw) / 2]
    elif kind == "rest":
        sizes[at:] = [[-1]]
        sizes = draw.shuffled(sizes) if draw.chance(0.3) else sizes
    elif kind == "one":
        sizes.insert(at, [1])
    else:
        sizes = draw.shuffled(sizes)
    keep_zeros = x.graph.opsets[""] >= 14 and draw.chance(0.5)
    return op.Reshape(x, op.Concat(*sizes, axis=0), allowzero=int(keep_zeros))


@_motif
def reshape_of_nothing(x: Value, palette: Palette, draw: Choices) -> Any:
    """An empty part of x, which is reshaped and at times joined to x again, as the cache of a first step is."""
    rank = len(dims(x))
    axis = draw.below(rank)
    end = _size(x, axis, draw)
    empty = op.Slice(x, *draw.pick((([0], [0]), (end, end), (end, [_FAR]))), [axis])
    sizes = [_size(empty, other, draw) for other in range(rank)]
    target = draw.shuffled(sizes)
    if rank > 1 and draw.chance(0.5):
        target[:2] = [target[0] * target[1]]
    if draw.chance(0.6):
        target.insert(draw.below(len(target) + 1), [-1])
    keep_zeros = int(x.graph.opsets[""] >= 14)
    source = draw.pick((empty, op.Flatten(empty, axis=1), op.Transpose(empty)))
    reshaped = op.Reshape(source, op.Concat(*target, axis=0), allowzero=keep_zeros)
    if keep_zeros and draw.chance(0.5):
        return reshaped
    restored = op.Reshape(reshaped, op.Concat(*sizes, axis=0), allowzero=1) if keep_zeros else empty
    return op.Concat(*draw.shuffled([restored, x]), axis=axis)


@_motif
def step_after_arithmetic(x: Value, palette: Palette, draw: Choices) -> Any:
    """Whole numbers go through arithmetic that undoes itself up to the last bit, and then through a step."""
    whole = op.Floor(x * 4.0)
    factor, term = draw.pick((41.0, 47.0, 0.7, 55.0)), draw.pick((0.1, 0.3, 1.7))
    nearly = draw.pick(
        (whole / factor * factor, whole * (1 / factor) * factor, (whole + term) * factor / factor - term)
    )
    nearly = draw.pick((nearly, op.Pad(nearly, [0, 1] * len(dims(x))), op.Concat(nearly, x, axis=0), op.Abs(nearly)))
    return draw.pick(
        (
            op.Floor(nearly),
            op.Ceil(nearly),
            op.Sign(nearly - 1.0),
            op.Cast(nearly, to=DType.I32),
            op.Less(nearly, draw.pick((1.0, 2.0, 4.0))),
        )
    )


@_motif
def softmaxes(x: Value, palette: Palette, draw: Choices) -> Any:
    """Before opset 13, each of these flattens its operand."""
    result: Any = x
    for _ in range(draw.between(1, 2)):
        result = draw.pick((op.Softmax, op.LogSoftmax))(result, axis=draw.below(len(dims(x))))
    return result


@_motif
def flatten_and_restore(x: Value, palette: Palette, draw: Choices) -> Any:
    width = dims(x)[-1]
    flat = op.Reshape(x, [-1, width])
    middle = draw.pick((op.MatMul(flat, _weight(x, palette, draw, width, width)), op.Tanh(flat), flat * 2.0, flat))
    return op.Reshape(middle, draw.pick((op.Shape(x), op.Concat(*_sizes(x, draw), axis=0))))


@_motif
def computed_slice(x: Value, palette: Palette, draw: Choices) -> Any:
    axis = draw.below(len(dims(x)))
    size = _size(x, axis, draw)
    start, end = draw.pick((([0], size), ([0], size - 1), (size / 2, size), (size - 1, [_FAR]), (-size, size + 1)))
    return op.Slice(x, start, end, [axis])


@_motif
def computed_expand(x: Value, palette: Palette, draw: Choices) -> Any:
    target: Any = op.Concat(*_sizes(x, draw), axis=0)
    if draw.chance(0.4):  # PyTorch's expand, where -1 keeps a size
        ones = op.ConstantOfShape(op.Shape(target), value=np.ones(1, np.int64))
        target = op.Where(op.Equal(target, ones * -1), ones, target)
    small = draw.pick((_weight(x, palette, draw), op.ReduceMean(x, [len(dims(x)) - 1]), x))
    filled = op.ConstantOfShape(target, value=np.full(1, draw.pick((0, 1, 2)), (x.dtype or DType.F32).numpy))
    return draw.pick((op.Add, op.Mul, op.Max))(x, draw.pick((op.Expand(small, target), filled)))


@_motif
def positions(x: Value, palette: Palette, draw: Choices) -> Any:
    length = op.Gather(op.Shape(x), len(dims(x)) - 1)
    if draw.chance(0.5):
        return x / op.Sqrt(op.Cast(length, to=x.dtype))
    return x + op.Cast(op.Range(0, length, 1), to=x.dtype)


@_motif
def normalization(x: Value, palette: Palette, draw: Choices) -> Any:
    rank = len(dims(x))
    axes = [draw.weighted({rank - 1: 4, draw.below(rank): 3})]
    centered = x - op.ReduceMean(x, axes) if not draw.chance(0.3) else x
    spread = op.Sqrt(op.ReduceMean(draw.pick((centered**2.0, centered * centered)), axes) + draw.pick((1e-3, 0.1)))
    result = draw.pick((centered / spread, centered * op.Reciprocal(spread))) * _weight(x, palette, draw, dims(x)[-1])
    return result + _weight(x, palette, draw, dims(x)[-1]) if draw.chance(0.6) else result


@_motif
def activation(x: Value, palette: Palette, draw: Choices) -> Any:
    axes = [draw.below(len(dims(x)))]
    powers = op.Exp(x - op.ReduceMax(x, axes))
    return draw.pick(
        (
            x * (op.Erf(x / math.sqrt(2)) + 1.0) * 0.5,
            x * op.Clip(x + 3.0, 0.0, 6.0) / 6.0,
            op.Clip(x * 0.2 + 0.5, 0.0, 1.0),
            x * op.Sigmoid(x),
            op.Max(x, x * 0.1),
            powers / op.ReduceSum(powers, axes),
        )
    )


@_motif
def cut_and_join(x: Value, palette: Palette, draw: Choices) -> Any:
    axis = draw.below(len(dims(x)))
    length = dims(x)[axis]
    cut = draw.below(length + 1)
    parts: Sequence[Any] = [op.Slice(x, [0], [cut], [axis]), op.Slice(x, [cut], [draw.pick((length, _FAR))], [axis])]
    if draw.chance(0.4):
        parts = op.Split(x, [cut, length - cut], axis=axis).outputs(2)
    first, second = draw.shuffled(parts)
    return op.Concat(draw.pick((first, -first)), second, axis=axis)


@_motif
def attention(x: Value, palette: Palette, draw: Choices) -> Any:
    if len(dims(x)) != 3:
        raise Unfit("attention takes a batch of sequences")
    width, biased = dims(x)[-1], draw.chance(0.5)
    batch, length = _size(x, 0, draw), _size(x, 1, draw)

    def heads(name: str, perm: list[int]) -> Any:
        projected = op.MatMul(x, _weight(x, palette, draw.at(name), width, 4))
        projected = projected + _weight(x, palette, draw.at(f"{name} bias"), 4) if biased else projected
        return op.Transpose(op.Reshape(projected, op.Concat(batch, length, [2, 2], axis=0)), perm=perm)

    scores = op.MatMul(heads("q", [0, 2, 1, 3]), heads("k", [0, 2, 3, 1])) / math.sqrt(2)
    mixed = op.MatMul(op.Softmax(scores, axis=3), heads("v", [0, 2, 1, 3]))
    return op.Reshape(op.Transpose(mixed, perm=[0, 2, 1, 3]), op.Concat(batch, length, [4], axis=0))
