"""Traces a value whose type or shape is not known to the place where inference lost it."""

from __future__ import annotations

from collections.abc import Iterable

from regraft.ir.flow import function_of
from regraft.ir.model import Model
from regraft.ir.nodes import SIZE_DTYPES, Value
from regraft.ir.sizes import symbols
from regraft.ir.types import TensorType


class LostTypes:
    def __init__(self, model: Model) -> None:
        self._input_sizes = {atom for v in model.graph.inputs for dim in v.shape or () for atom in symbols(dim)}
        self._origins: dict[Value, Value] = {}  # for each value that is vague for a lost type, the first to lack it
        for graph in model.graphs():  # outer ones come first
            self._origins.update((value, value) for value in graph.inputs if _lacks(value))
            for node in graph.nodes:
                earlier = next((self._origins[value] for value in node.inputs if value in self._origins), None)
                for value in (value for value in node.outputs if value.name):
                    if _lacks(value):
                        self._origins[value] = value if node.facts.is_opaque or earlier is None else earlier
                    elif earlier is not None and self._is_vague(value):
                        self._origins[value] = earlier

    def note(self, values: Iterable[Value | None] | None = None) -> str | None:
        """A sentence about the first of the values that suffers from a lost type. None stands for all of the model."""
        suspects = (value for value in self._origins if value.consumers) if values is None else values
        origin = next((self._origins[value] for value in suspects if value in self._origins), None)
        return (
            None
            if origin is None
            else f"types were lost {_place(origin)}: the {_lacks(origin)} of {origin} is not known"
        )

    def _is_vague(self, value: Value) -> bool:
        """Whether inference made up one of its sizes, or it may carry sizes that are not known."""
        if value.dtype in SIZE_DTYPES and (value.rank or 0) <= 1 and None in (value.sizes or [None]):
            return True
        return any(atom not in self._input_sizes for dim in value.shape or () for atom in symbols(dim))


def _lacks(value: Value) -> str | None:
    if not isinstance(value.type, TensorType):
        return None
    return "type" if value.dtype is None else "shape" if value.shape is None else None


def _place(origin: Value) -> str:
    node, graph = origin.producer, origin.graph
    if node is None and graph is graph.model.graph:
        return "at an input of the model"
    if node is None:
        return f"on the way into {graph.owner or f'the function {graph.name}'}"
    if node.facts.is_opaque and function_of(node) is None:
        return f"at {node}, an unknown op{f' of the domain {node.domain}' if node.domain else ''}"
    return f"at {node}"
