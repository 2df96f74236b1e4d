"""Disturbs a model and its feeds in their last bits, to see how much of a difference rounding alone can make."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from regraft.execute.feeds.files import Feed
from regraft.ir.model import Model
from regraft.ir.nodes import Value
from regraft.ir.tensors import Tensor
from regraft.ir.types import FLOATS, Array, DType

# The disturbance of each trial in units of epsilon, for wide and for 16-bit types. Later trials go beyond real
# rounding, so that a step which rounding crosses once in a while (a quantizer, ArgMax) is crossed here too.
_STRENGTHS = {"exact": ((2, 1), (4, 1), (8, 1), (8, 1)), "rounding": ((4, 1), (16, 1), (48, 2), (48, 2))}
TRIALS = 4
_MOST_BYTES = 1 << 27
_FEW = 8
# Adding a whole number rounds too. Smaller ones than these make masks and sizes, and larger ones round on purpose.
_TERMS = (8, 1 << 16)


class Disturbance:
    def __init__(self, numerics: str, trial: int) -> None:
        self._wide, self._half = _STRENGTHS["exact" if numerics == "exact" else "rounding"][trial]
        self._random = np.random.default_rng(trial)

    def model(self, model: Model) -> Model:
        """A copy with disturbed weights, the smallest first, as far as a fixed amount of memory goes."""
        model = model.copy()
        model.kept = frozenset()
        weights = [(value, tensor) for value in _stored(model) if (tensor := value.weight or value.default)]
        room = _MOST_BYTES
        with model.transaction():
            for value, tensor in sorted(weights, key=lambda item: item[1].size):
                if tensor.dtype not in FLOATS or tensor.nbytes > room or _is_only_widened(value):
                    continue
                room -= tensor.nbytes
                disturbed = Tensor.of(self._array(tensor.array, _is_only_added(value)), tensor.dtype)
                if value.const is not None:
                    value.graph.store(value, disturbed)
                elif value.is_input:
                    model.log.set(value, "default", disturbed)
                elif value.producer is not None:
                    value.graph.replace(value, disturbed)
        return model

    def feed(self, feed: Mapping[str, Any]) -> Feed:
        return {name: self._item(item) for name, item in feed.items()}

    def _item(self, item: Any) -> Any:
        if isinstance(item, list):
            return [self._item(element) for element in item]
        return self._array(item) if isinstance(item, np.ndarray) and DType.of(item.dtype) in FLOATS else item

    def _array(self, array: Array, is_term: bool = False) -> Array:
        """Whole numbers stay, as do a few sixteenths such as 0.5: they are exponents, scales or masks, and exact."""
        dtype = DType.of(array.dtype)
        wide: Array = array.astype(np.float64 if dtype is DType.F64 else np.float32)
        strength = dtype.eps * (self._wide if dtype.bits > 16 else self._half)
        steps: Array
        if array.size <= _FEW:
            steps = self._random.choice([-1, 1], array.shape).astype(wide.dtype)
        else:
            steps = (self._random.random(array.shape, np.float32) * 2 - 1).astype(wide.dtype)
        with np.errstate(all="ignore"):
            scaled = wide * 16 if array.size <= _FEW else wide
            stays = scaled == np.rint(scaled)
            if is_term:
                stays &= (abs(wide) < _TERMS[0]) | (abs(wide) > _TERMS[1])
            return np.where(stays, wide, wide + wide * steps * strength).astype(array.dtype)


def _stored(model: Model) -> list[Value]:
    """Constants, inputs, and the widened forms of weights that the format stores compressed."""
    values: list[Value] = []
    for graph in model.graphs():
        values += (*graph.constants, *graph.inputs, *(n.output for n in graph.nodes if n.facts.role == "Cast"))
    return values


def _is_only_added(value: Value) -> bool:
    return all(port in node.facts.adds for node, port in value.uses)


def _is_only_widened(value: Value) -> bool:
    """A float16 weight of a float32 computation is rounded as float32."""
    casts = (node.output.dtype if node.facts.role == "Cast" else None for node in value.consumers)
    return value.dtype is not None and all(cast is not None and cast.bits > value.dtype.bits for cast in casts)
