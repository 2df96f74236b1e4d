"""Moves every float that a model computes with in its last bits, to see what rounding can account for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from regraft.errors import RegraftError
from regraft.execute.feeds.files import Feed
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.runtime import Session
from regraft.ir.types import DType, TensorType

_TRIALS = 4  # each is run in both directions, so that a step which rounding can cross is crossed
_FLOATS = (DType.F16, DType.F32, DType.F64)
OpenModel = Callable[[Model], Session]


class Jitter:
    """Runs a model with every float that it computes with moved by a few units in its last place."""

    def __init__(self, model: Model, units: int, open_model: OpenModel) -> None:
        self._units = units
        self._factors: dict[str, tuple[DType, tuple[int, ...]]] = {}
        model = model.copy()
        with model.transaction():
            for node in list(model.graph.walk() if model.dialect.captures else model.graph):
                # An op that never rounds is left alone: a tie that reaches it straight from an input is a true tie.
                if node.facts.rounds != "never" and not node.bodies:
                    self._disturb(node)
        self._session = open_model(model)

    def results(self, feed: Feed) -> Iterator[Mapping[str, Any] | None]:
        """The outputs of each trial; None where it does not run."""
        rng = np.random.default_rng(0)
        for _ in range(_TRIALS):
            steps = {name: self._steps(dtype, shape, rng) for name, (dtype, shape) in self._factors.items()}
            for direction in (1, -1):
                factors = {
                    name: np.asarray(1 + direction * steps[name], dtype.numpy)
                    for name, (dtype, _) in self._factors.items()
                }
                try:
                    yield self._session.run({**feed, **factors})
                except RegraftError:
                    yield None

    def _steps(self, dtype: DType, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        """Their sizes vary around the number of units, since equal ones would often cancel, as in `x + c - c`."""
        units = 1 if dtype is DType.F16 else self._units
        sizes = rng.integers(units - units // 2, units + units // 2, shape, endpoint=True)
        return rng.choice((-1.0, 1.0), shape) * sizes * dtype.eps

    def _disturb(self, node: Node) -> None:
        graph = node.graph
        if node.facts.role == "Cast":
            return  # its rounding is what the model asks for
        for index, value in enumerate(node.inputs):
            if value is not None and value.dtype in _FLOATS and index not in node.facts.settings:
                graph.set_input(node, index, graph.add(value * self._factor(value), before=node))
        for value in [value for value in node.outputs if value.dtype in _FLOATS and value.name]:
            if node.facts.rounds in ("absolutely", "like its operand"):
                error = self._factor(value) - 1
                if node.facts.rounds == "like its operand" and node.inputs[0] is not None:
                    error = error * node.inputs[0]
                graph.redirect(value, graph.add(value + error))
                continue
            for reader, index in list(value.uses):
                if reader.facts.rounds == "never" or reader.bodies or reader.facts.role == "Cast":
                    reader.graph.insert(reader, index, lambda old: old * self._factor(old))

    def _factor(self, value: Value) -> Value:
        assert value.dtype is not None
        model = value.graph.model
        shape = tuple(size if isinstance(size, int) else 1 for size in value.shape or ())
        factor = model.graph.add_input(model.fresh_name("jitter"), TensorType(value.dtype, shape))
        self._factors[factor.name] = value.dtype, shape
        return factor
