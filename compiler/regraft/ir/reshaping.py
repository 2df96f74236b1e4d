"""Hides the sizes of a model's inputs from passes, for formats whose users change them after loading the file.

Rules only use proven facts. So a rule that sees a symbol where the file has a number is right for every size.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator

from regraft.ir import inference
from regraft.ir.dialect import Sizes
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import numbers
from regraft.ir.sizes import MAX_SIZE, Dim, Size, bounds, symbol
from regraft.ir.types import TensorType, Type


class InputSizes:
    """Switches a model between the sizes that its inputs state and open ones. Neither counts as an edit."""

    def __init__(self, model: Model, fixed: Collection[tuple[str, int]] = ()) -> None:
        """`fixed` has the input and the axis of each size that is never to be opened."""
        self._model, self._fixed = model, fixed
        # What was known when the sizes were opened. Values go by name, since a replacement takes the old one.
        self._types: dict[tuple[Graph, str], tuple[Type, Sizes | None]] = {}
        self._nodes: dict[Node, tuple[list[Value | None], str | None]] = {}  # the inputs and the fault of each

    def open(self) -> None:
        """Put a symbol without limits in the place of each number, and of each symbol with limits."""
        model = self._model
        if model.open_sizes or not model.dialect.reshapeable:
            return
        opened: dict[object, Size] = {}
        types = {value: self._open_type(value, opened) for value in model.graph.inputs}
        if not opened:
            return
        self._types = {(value.graph, value.name): (value.type, value._sizes) for value in _typed_values(model)}
        self._nodes = {node: (list(node.inputs), node.fault) for node in model.nodes()}
        model.log.note(model, "open_sizes", True)
        for value, type in types.items():
            model.log.set_type(value, type, None)
        inference.infer_model(model)
        model._new_faults.clear()

    def close(self) -> None:
        """Bring back the stated sizes, and infer what they mean for the nodes that have changed since."""
        model = self._model
        if not model.open_sizes:
            return
        model.log.note(model, "open_sizes", False)
        for value in _typed_values(model):
            model.log.set_type(value, *self._types.get((value.graph, value.name), (TensorType(value.dtype), None)))
        for node in [node for graph in model.graphs() for node in graph.nodes]:
            inputs, fault = self._nodes.get(node, (None, None))
            model.log.note(node, "fault", fault)
            if inputs != node.inputs or any((node.graph, value.name) not in self._types for value in node.outputs):
                inference.mark_stale(node)
        model.settle()
        model._new_faults.clear()

    @contextlib.contextmanager
    def stated(self) -> Iterator[None]:
        """Close the sizes for a look at the model. Afterwards it is exactly as it was."""
        if not self._model.open_sizes:
            yield
            return
        with self._model.transaction() as edits:
            self.close()
            yield
            edits.undo()

    def _open_type(self, value: Value, opened: dict[object, Size]) -> Type:
        if value.shape is None:
            return value.type
        dims: list[Dim] = []
        for axis, dim in enumerate(value.shape):
            place = (value.name, axis)
            if place in self._fixed or bounds(dim) == (0, MAX_SIZE):
                dims.append(dim)
            else:
                # Two inputs that share a symbol go on sharing one. Equal numbers say nothing of the kind.
                dims.append(opened.setdefault(dim if isinstance(dim, Size) else place, symbol()))
        return TensorType(value.dtype, tuple(dims))


def has_unfolded_shapes(model: Model) -> bool:
    """Whether a node reads a shape that would be a constant if the model could not be reshaped."""
    if not model.dialect.reshapeable:
        return False
    return any(node.facts.reads_only_shape and numbers(node.output) is not None for node in model.nodes())


def _typed_values(model: Model) -> list[Value]:
    """The values whose types may follow from those of the inputs."""
    return [
        value
        for graph in model.graphs()
        for value in (*graph.inputs, *(value for node in graph.nodes for value in node.outputs))
    ]
