"""Nodes that compute a size expression from the shapes of a graph's values."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection
from typing import Any, TypeGuard

import numpy as np

from regraft import Array, Decline, DType, Expression, Graph, Node, Value, generic, shapes

Sizes = tuple[shapes.Dim, ...]
_OPS = {"add": generic.Add, "mul": generic.Mul, "div": generic.Div, "min": generic.Min, "max": generic.Max}


class Recipes:
    """Adds the nodes that compute given sizes, and shares those nodes between all that it is asked for.

    With `reuse`, it builds on the sizes that the graph computes already. Without, it uses those only as a last resort.
    It reads the shape of no value that is `avoided`.
    """

    def __init__(self, graph: Graph, reuse: bool, avoided: Collection[Value] = ()) -> None:
        self._graph = graph
        self._holders: dict[Sizes, tuple[Value, int]] = {}  # a run of sizes: the first shape with it, and where
        self._existing: dict[tuple[Sizes, int], Value] = {}  # by elements and rank
        seen: set[Sizes] = set()
        results = (value for node in graph for value in node.outputs if value.name)
        outer = (value for node in graph for value in node.inputs if value and value.is_input) if avoided else ()
        for value in (*graph.inputs, *outer, *results):
            if value.producer and value.producer.facts.reads_only_shape and value.producer.inputs[0] in avoided:
                continue
            if value.sizes and None not in value.sizes and value.dtype is DType.I64 and value.rank in (0, 1):
                self._existing.setdefault((value.sizes, value.rank or 0), value)  # type: ignore[arg-type]
            if value.shape and value.shape not in seen and value not in avoided:
                seen.add(value.shape)
                for start, end in itertools.combinations(range(len(value.shape) + 1), 2):
                    self._holders.setdefault(value.shape[start:end], (value, start))
        self._made = dict(self._existing) if reuse else {}
        self._slices_shapes = graph.model.dialect.name == "onnx" and graph.opsets.get("", 0) >= 15

    def build(self, value: Value) -> Value | None:
        """An equal value, computed ahead of the node that makes `value`; None if there is no way."""
        assert value.producer is not None and value.sizes is not None
        self._before: Node = value.producer
        try:
            return self._value(value.sizes, value.rank or 0)  # type: ignore[arg-type]
        except Decline:
            return None

    def _is_usable(self, value: Value | None) -> TypeGuard[Value]:
        """Whether the value is computed early enough for the new nodes to read it."""
        if value is None or not self._graph.sees(value):
            return False
        return value.producer is None or value.producer.position < self._before.position

    def _value(self, sizes: Sizes, rank: int) -> Value:
        """A scalar (rank 0) or a vector (rank 1) that holds these sizes."""
        made = self._made.get((sizes, rank))
        if made is None or not self._is_usable(made):
            try:
                made = self._graph.add(self._vector(sizes) if rank else self._scalar(sizes[0]), before=self._before)
            except Decline:
                made = self._existing.get((sizes, rank))
                if made is None or not self._is_usable(made):
                    raise
            self._made[sizes, rank] = made
        return made

    def _part(self, size: shapes.Dim, rank: int) -> Expression | Array:
        return np.full((1,) * rank, size, np.int64) if isinstance(size, int) else self._value((size,), rank)

    def _holder(self, sizes: Sizes) -> tuple[Value, int] | None:
        """A value whose shape has these sizes in a row, and the axis at which they start."""
        found = self._holders.get(sizes)
        return found if found and self._is_usable(found[0]) else None

    def _whole_shape(self, holder: Value) -> Value:
        assert holder.shape is not None
        return self._value(holder.shape, 1)

    def _scalar(self, size: shapes.Dim) -> Expression | Array:
        if self._is_usable(vector := self._made.get(((size,), 1))):
            return generic.Squeeze(vector, [0])
        if found := self._holder((size,)):
            return generic.Gather(self._whole_shape(found[0]), np.int64(found[1]), axis=0)
        return self._arithmetic(size, 0)

    def _vector(self, sizes: Sizes) -> Expression | Array:
        if found := self._holder(sizes):
            holder, start = found
            if len(sizes) == holder.rank:
                return generic.Shape(holder)
            if self._slices_shapes:
                return generic.Shape(holder, start=start, end=start + len(sizes))
            return generic.Gather(self._whole_shape(holder), np.arange(start, start + len(sizes)), axis=0)
        if len(sizes) > 1:
            return generic.Concat(*self._runs(sizes), axis=0)
        if self._is_usable(scalar := self._made.get((sizes, 0))):
            return generic.Unsqueeze(scalar, [0])
        try:
            return self._arithmetic(sizes[0], 1)
        except Decline:
            if not self._is_usable(scalar := self._existing.get((sizes, 0))):
                raise
            return generic.Unsqueeze(scalar, [0])

    def _runs(self, sizes: Sizes) -> list[Any]:
        """The parts of a Concat that gives these sizes: runs of numbers, and runs of sizes that some shape has."""
        parts: list[Any] = []
        for is_number, group in itertools.groupby(sizes, key=lambda size: isinstance(size, int)):
            run = tuple(group)
            if is_number:
                parts.append(np.array(run, np.int64))
            elif len(run) < len(sizes) and self._holder(run) and not all(((size,), 1) in self._made for size in run):
                parts.append(self._value(run, 1))
            else:
                parts += [self._value((size,), 1) for size in run]
        return parts

    def _arithmetic(self, size: shapes.Dim, rank: int) -> Expression | Array:
        kind, operands = shapes.outermost(size)
        if kind == "div" and not all(shapes.at_least(operand, 0) for operand in operands):
            raise Decline("formats round the quotient of a negative number differently")
        function = _OPS.get(kind)
        if function is None:
            raise Decline(f"no shape has the size {size}")
        return functools.reduce(function, [self._part(operand, rank) for operand in operands])
