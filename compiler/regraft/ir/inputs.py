"""Edits to the inputs of a graph. Graph offers them as methods."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs

from regraft.ir import inference
from regraft.ir.nodes import Value
from regraft.ir.sizes import Dim, Size, symbol
from regraft.ir.types import DType, TensorType, Type

if TYPE_CHECKING:
    from regraft.ir.graph import Graph


def input_type(graph: Graph, type: Type, named: dict[str, Size]) -> Type:
    """A type as people write it: NumPy's element types, None for a size of its own, a name for a shared one."""
    if not isinstance(type, TensorType):
        return type

    def size(dim: Dim | str | None) -> Dim:
        if not isinstance(dim, str):
            return symbol() if dim is None else dim
        known = (d for value in graph.inputs for d in value.shape or () if isinstance(d, Size) and d.name == dim)
        return named.setdefault(dim, next(known, symbol(dim)))

    dtype = None if type.dtype is None else DType.of(type.dtype)
    return TensorType(dtype, None if type.shape is None else tuple(map(size, type.shape)))


def retype_inputs(graph: Graph, types: Mapping[Value, Type]) -> None:
    if not types:
        return
    model = graph.model
    named: dict[str, Size] = {}
    for value, given in types.items():
        type = input_type(graph, given, named)
        model.log.set_type(value, type, None)
        model.log.set(value, "source", model.dialect.retyped(value.source, type))
    inference.infer_model(model)
    # A body need not fit the new types, since it may never run. No edit of its nodes is to blame for that.
    model._new_faults[:] = [(node, changed and node.graph is graph) for node, changed in model._new_faults]
    declarations = [
        declared
        if value.shape is None
        else attrs.evolve(declared, type=value.type, source=model.dialect.retyped(declared.source, value.type))
        for value, declared in zip(graph.outputs, graph.declarations, strict=True)
    ]
    model.log.set(graph, "declarations", tuple(declarations))


def freeze_inputs(graph: Graph, inputs: Sequence[Value]) -> None:
    frozen = {value for value in inputs if value.default is not None}
    if not frozen:
        return
    log = graph.model.log
    for value in [value for value in graph.inputs if value in frozen]:
        log.remove_value(value)
        assert value.default is not None
        _move_readers(value, graph.add_constant(value.default, value.name))
    log.set(graph, "inputs", tuple(value for value in graph.inputs if value not in frozen))


def cut_values(graph: Graph, values: Sequence[Value]) -> None:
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
