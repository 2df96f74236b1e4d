"""How far the running sum of a convolution or a linear layer can stray, in whatever order it is added up."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from regraft.execute.inspection.step import Step
from regraft.execute.sessions.opening import open_model
from regraft.ir.inspection import WeightedSum
from regraft.ir.nodes import Node, Value
from regraft.ir.runtime import Session
from regraft.ir.types import Array


class Accumulators:
    def __init__(self) -> None:
        self._sessions: dict[tuple[int, ...], tuple[Node, Session]] = {}

    def range_of(self, step: Step) -> tuple[float, float] | None:
        """The lowest sum of all negative terms of one result, and the highest of all positive ones."""
        node = step.node
        if node is None:
            return None
        given: Mapping[Value | None, Any] = dict(zip(node.inputs, step.inputs, strict=True))
        inspection = node.graph.model.dialect.inspection
        layer = inspection.weighted_sum(node, lambda value: None if value is None else given[value].array)
        if layer is None or not step.outputs[0].array.size:
            return None
        with np.errstate(all="ignore"):
            signed = self._apply(step.path, node, layer, layer.x, layer.weights)
            absolute = self._apply(step.path, node, layer, np.abs(layer.x), np.abs(layer.weights))
            bias = 0.0 if layer.bias is None else layer.bias
            low = np.min((signed - absolute) / 2 + np.minimum(bias, 0))
            high = np.max((absolute + signed) / 2 + np.maximum(bias, 0))
        return float(low), float(high)

    def _apply(self, path: tuple[int, ...], node: Node, layer: WeightedSum, x: Array, weights: Array) -> Array:
        if layer.convolution is None:
            return np.asarray(x @ weights)
        if path not in self._sessions or self._sessions[path][0] is not node:
            self._sessions[path] = node, open_model(layer.convolution())
        (result,) = self._sessions[path][1].run({"x": x.astype("f4"), "weights": weights.astype("f4")}).values()
        return np.asarray(result, np.float64)
