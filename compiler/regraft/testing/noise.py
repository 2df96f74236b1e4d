"""What a difference between two results may be put down to, other than a wrong rewrite."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from regraft.errors import RegraftError
from regraft.execute.feeds import Feed
from regraft.ir.dialect import Session
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, DType, TensorType

_TRIALS = 4  # each is run in both directions, so that a step which rounding can cross is crossed
_FLOATS = (DType.F16, DType.F32, DType.F64)
# Only their first operand is data. The others are exponents, scales and the like, which nothing rounds.
_WITH_PARAMETERS = frozenset("Pow Power Resize Upsample Interpolate Dropout OneHot CastLike ConvertLike".split())
# They round nothing, so a tie that reaches one of them straight from an input is a true tie.
_NEVER_ROUND = frozenset(
    "Abs Neg Negative Sign Floor Ceil Ceiling Round Relu Clip Clamp Min Max Minimum Maximum Where Select Equal NotEqual"
    " Less LessOrEqual LessEqual Greater GreaterOrEqual GreaterEqual Identity Transpose Reshape Squeeze Unsqueeze"
    " Flatten Slice Concat Split Gather Expand Broadcast Tile Pad Shape ShapeOf Size Range ArgMax ArgMin TopK".split()
)
# Whether these pick a NaN depends on where it stands.
_ORDERING = frozenset("ReduceMax ReduceMin MaxPool GlobalMaxPool ArgMax ArgMin TopK Hardmax Unique".split())
# Runtimes compute these in floating point, or saturate, where Add and Mul wrap around.
_WIDENING = ("Reduce", "Pow", "Mod", "FloorMod", "PRelu", "Gemm")

Opener = Callable[[Model], Session]


class Jitter:
    """Runs a model with every float that it computes with moved by a few units in its last place."""

    def __init__(self, model: Model, units: float, open_model: Opener) -> None:
        self._units = units
        self._factors: dict[str, tuple[DType, tuple[int, ...]]] = {}
        model = model.copy()
        with model.transaction():
            for node in list(model.graph.walk() if model.dialect.captures else model.graph):
                if node.op not in _NEVER_ROUND and not node.bodies:
                    self._disturb(node)
        self._session = open_model(model)

    def results(self, feed: Feed) -> Iterator[Mapping[str, Any] | None]:
        """The outputs of each trial; None where it does not run."""
        rng = np.random.default_rng(0)
        for _ in range(_TRIALS):
            signs = {name: rng.choice((-1.0, 1.0), shape) for name, (_, shape) in self._factors.items()}
            for direction in (1, -1):
                factors = {
                    name: np.asarray(1 + direction * signs[name] * self._step(dtype), dtype.numpy)
                    for name, (dtype, _) in self._factors.items()
                }
                try:
                    yield self._session.run({**feed, **factors})
                except RegraftError:
                    yield None

    def _step(self, dtype: DType) -> float:
        return dtype.eps * (1 if dtype is DType.F16 else self._units)

    def _disturb(self, node: Node) -> None:
        graph = node.graph
        for index, value in enumerate(node.inputs[: 1 if node.op in _WITH_PARAMETERS else None]):
            if value is not None and value.dtype in _FLOATS and node.facts.role != "Cast":
                graph.set_input(node, index, graph.add(value * self._factor(value), before=node))
        for value in node.outputs:
            if value.dtype in _FLOATS and value.name:
                for reader, index in list(value.uses):
                    if reader.op in _NEVER_ROUND or reader.bodies or reader.facts.role == "Cast":
                        reader.graph.insert(reader, index, lambda old: old * self._factor(old))

    def _factor(self, value: Value) -> Value:
        assert value.dtype is not None
        model = value.graph.model
        shape = tuple(size if isinstance(size, int) else 1 for size in value.shape or ())
        factor = model.graph.add_input(model.fresh_name("jitter"), TensorType(value.dtype, shape))
        self._factors[factor.name] = value.dtype, shape
        return factor


def all_values(model: Model, feed: Feed, open_model: Opener) -> dict[str, Array]:
    """Every tensor of the main graph, by name."""
    model = model.copy()
    graph = model.graph
    made = [value for node in graph.nodes for value in node.outputs if value.name and value.dtype is not None]
    graph.set_outputs(list(dict.fromkeys([*graph.outputs, *made])))
    stored = {v.name: tensor.array for v in (*graph.constants, *graph.inputs) if (tensor := v.const or v.default)}
    values = {**stored, **feed, **open_model(model).run(feed)}
    return {name: item for name, item in values.items() if isinstance(item, np.ndarray)}


def is_unspecified(model: Model, values: Mapping[str, Array]) -> bool:
    """Whether the model does something here to which its format gives no one meaning."""
    is_onnx = model.dialect.name == "onnx"
    for node in model.graph.nodes:
        operands = [values[value.name] for value in node.inputs if value is not None and value.name in values]
        if not operands:
            continue
        first, made = operands[0], node.outputs[0].dtype if node.outputs else None
        has_nan = any(_is_float(item) and np.isnan(item).any() for item in operands)
        if has_nan and (node.op in _ORDERING or (not is_onnx and node.op in _NEVER_ROUND and node.facts.elementwise)):
            return True
        if node.op in ("Clip", "Clamp") and any(_is_float(item) and np.isnan(item).any() for item in operands[1:]):
            return True
        if made is not None and made.is_integer and _is_float(first) and node.op not in ("Shape", "ShapeOf", "Size"):
            low, high = made.limits if node.facts.role == "Cast" or "Like" in node.op else (-1e30, 1e30)
            if not ((first.astype(np.float64) > low - 1) & (first.astype(np.float64) < high)).all():
                return True
        if made is not None and made.is_integer and (node.op.startswith(_WIDENING) or not is_onnx):
            limit = min(made.limits[1], 2**24) if not is_onnx or made.bits < 64 else 2**53
            result = values.get(node.outputs[0].name, first)
            if any((np.abs(item.astype(np.float64)) >= min(limit, 2**31 - 1)).any() for item in (*operands, result)):
                return True
    return False


def overflows(model: Model, values: Mapping[str, Array], dtype: DType) -> bool:
    """Whether a tensor of this type has left its range, or is about to, though the feed and weights had not."""
    computed = (values.get(value.name) for node in model.graph.nodes for value in node.outputs if value.dtype is dtype)
    return any(item is not None and (np.abs(item) > dtype.limits[1] / 2).any() for item in computed)


def _is_float(array: Array) -> bool:
    return array.dtype.kind == "f"
