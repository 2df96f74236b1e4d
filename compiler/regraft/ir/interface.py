"""Edits to the inputs of a graph. Graph offers them as methods."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs

from regraft.ir import inference
from regraft.ir.nodes import Value
from regraft.ir.sizes import Size, symbol
from regraft.ir.types import TensorType, Type

if TYPE_CHECKING:
    from regraft.ir.graph import Graph


def retype_inputs(graph: Graph, types: Mapping[Value, Type]) -> None:
    if not types:
        return
    model = graph.model
    for value, type in types.items():
        model.log.set_type(value, type, None)
        model.log.set(value, "source", model.dialect.retyped(value.source, type))
    inference.infer_model(model)
    declarations = [
        declared
        if value.shape is None
        else attrs.evolve(declared, type=value.type, source=model.dialect.retyped(declared.source, value.type))
        for value, declared in zip(graph.outputs, graph.declarations, strict=True)
    ]
    model.log.set(graph, "declarations", tuple(declarations))


def freeze(graph: Graph, inputs: Sequence[Value]) -> None:
    frozen = {value for value in inputs if value.default is not None}
    if not frozen:
        return
    log = graph.model.log
    for value in [value for value in graph.inputs if value in frozen]:
        log.remove_value(value)
        _move_readers(value, graph.add_constant(value.default, value.name))
    log.set(graph, "inputs", tuple(value for value in graph.inputs if value not in frozen))


def cut(graph: Graph, values: Sequence[Value]) -> None:
    renewed: dict[Size, Size] = {dim: dim for v in graph.inputs for dim in v.shape or () if isinstance(dim, Size)}
    for value in values:
        if not value.is_input:
            name = value.name
            graph.rename(value, graph.model.fresh_name("cut"))
            _move_readers(value, graph.add_input(name, with_own_symbols(value.type, renewed)))


def _move_readers(old: Value, new: Value) -> None:
    for reader, index in list(old.uses):
        reader.graph.set_input(reader, index, new)


def with_own_symbols(type: Type, renewed: dict[Size, Size]) -> Type:
    """The type as an input can state it: each expression becomes a symbol, about which nothing is known."""
    if not isinstance(type, TensorType) or type.shape is None:
        return type
    for dim in type.shape:
        if isinstance(dim, Size) and dim not in renewed:
            atom = dim.atom
            renewed[dim] = symbol(dim.name, high=atom.high) if atom and atom.kind == "symbol" else symbol()
    return TensorType(type.dtype, tuple(renewed[dim] if isinstance(dim, Size) else dim for dim in type.shape))
