"""A model as lines of text that depend neither on its names nor on the order of its file."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from regraft.ir.expr import op_key
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.order import depth_first
from regraft.ir.sizes import Size
from regraft.ir.tensors import Tensor
from regraft.ir.types import TensorType

_SHOWN_ELEMENTS = 8
_ROUNDING_STEPS = 16  # floats count as equal within about this many units in the last place


class Lister:
    """One lister must list both models, so that constants which are equal but for rounding read the same."""

    def __init__(self) -> None:
        self._tensors: dict[str, Tensor] = {}
        self._names: dict[Value, str] = {}
        self._counts: collections.Counter[str] = collections.Counter()

    def lines(self, model: Model) -> list[str]:
        self._counts.clear()
        lines = list(self._graph("graph", model.graph))
        for (domain, name), function in sorted(model.called_functions().items()):
            lines += self._graph(f"function {op_key(name, domain)}", function)
        return lines

    def _graph(self, title: str, graph: Graph) -> Iterator[str]:
        is_main = graph is graph.model.graph
        inputs = [self._declare(value, "input") + (f": {_type(value)}" if is_main else "") for value in graph.inputs]
        yield f"{title}({', '.join(inputs)}):"
        for node in depth_first(graph, [*graph.outputs, *graph.nodes]):
            if isinstance(node, Node):
                yield from (f"  {line}" for line in self._node(node))
        yield f"  return {', '.join(map(self._operand, graph.outputs))}"

    def _node(self, node: Node) -> Iterator[str]:
        parts, bodies = list(map(self._operand, node.operands)), list[str]()
        for name, item in sorted(node.attributes.items()):
            if isinstance(item, Graph):
                bodies += self._graph(name, item)
            elif name not in node.facts.implied_operands and item != node.facts.defaults.get(name):
                parts.append(f"{name}={self._attribute(item)}")
        results = [self._declare(value, node.op.lower()) if value.name else "_" for value in node.outputs]
        yield f"{', '.join(results)} = {op_key(node.op, node.domain)}({', '.join(parts)})"
        yield from (f"  {line}" for line in bodies)

    def _declare(self, value: Value, stem: str) -> str:
        self._counts[stem] += 1
        self._names[value] = f"{stem}{self._counts[stem]}"
        return self._names[value]

    def _operand(self, value: Value | None) -> str:
        if value is None:
            return "_"
        return self._names.get(value, value.name) if value.const is None else self._tensor(value.const)

    def _attribute(self, item: Any) -> str:
        if isinstance(item, tuple):
            return f"[{', '.join(map(self._attribute, item))}]"
        if isinstance(item, Tensor):
            return self._tensor(item)
        return f"{item:.6g}" if isinstance(item, float) else repr(item)

    def _tensor(self, tensor: Tensor) -> str:
        if known := next((text for text, other in self._tensors.items() if _are_alike(tensor, other)), None):
            return known
        shown = [self._attribute(item) for item in tensor.array.ravel()[:_SHOWN_ELEMENTS].tolist()]
        text = f"{tensor.dtype}{list(tensor.shape)}{{{', '.join(shown + ['...'] * (tensor.size > len(shown)))}}}"
        while text in self._tensors:
            text += "'"  # it differs in what is not shown
        self._tensors[text] = tensor
        return text


def _type(value: Value) -> str:
    if not isinstance(value.type, TensorType) or value.shape is None:
        return str(value.type)
    return f"{value.dtype}[{', '.join('?' if isinstance(size, Size) else str(size) for size in value.shape)}]"


def _are_alike(a: Tensor, b: Tensor) -> bool:
    if (a.dtype, a.shape) != (b.dtype, b.shape) or not a.dtype.is_float:
        return a.digest == b.digest
    first, second = (tensor.array.astype(np.float64) for tensor in (a, b))
    scale = np.median(np.abs(finite)) if (finite := first[np.isfinite(first)]).size else 0
    tolerance = _ROUNDING_STEPS * min(a.dtype.eps, 2**-13)
    return bool(np.allclose(first, second, rtol=tolerance, atol=tolerance * min(scale, 1), equal_nan=True))
