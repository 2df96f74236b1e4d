"""Turns an expression over values into nodes."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from regraft.errors import Decline, Misfit, PatternError
from regraft.ir import size_operands
from regraft.ir.expr import Call, Either, Expr, Expression, Op, Output, generic
from regraft.ir.nodes import Node, Value
from regraft.ir.sizes import Size
from regraft.ir.tensors import Tensor, convert
from regraft.ir.types import DType, Type

if TYPE_CHECKING:
    from regraft.ir.edits import Changes
    from regraft.ir.graph import Graph

_PLAIN_CONSTANT = re.compile(r"const_\d+")  # as a constant is named when nothing is known of its origin


class Builder:
    """Adds nodes just before `before`. An expression that is used twice is built once."""

    def __init__(self, graph: Graph, before: Node | None, originals: dict[int, Value] | None = None) -> None:
        self.graph, self.before = graph, before
        self.originals = originals or {}  # by id of an array that was read from a constant: that constant
        self.nodes: dict[Call | Node, Node] = {}
        self.constants: list[Value] = []
        self.origin = before.label if before is not None else ""  # what new nodes and constants are named after
        self.labels: dict[Node, str] = {}  # the names that the expression asks for

    def adopt(self, changes: Changes) -> None:
        """Count what has been added to the graph directly as built here, and name what has no telling name."""
        graph = self.graph
        self.nodes.update((node, node) for node in changes.added if node.graph is graph)
        self.constants += (value for value in changes.new_constants if value.graph is graph)
        for node in self.nodes.values():
            if not node.name:
                graph.rename(node, graph.model.derived_name(self.origin, node.op))
        for value in self.constants:
            if _PLAIN_CONSTANT.fullmatch(value.name):
                graph.rename(value, graph.model.derived_name(self.origin, "const"))

    def build(self, expr: Any, dtype: DType | None = None) -> Value:
        """The value of an expression. Plain data becomes a constant, of `dtype` if that is given."""
        result = self._resolve(expr) if not isinstance(expr, Call | Output) else self._build_output(expr)
        if isinstance(result, Value):
            return result
        if result is None:
            raise PatternError("None is not a value: return a replacement, or raise Decline with the reason")
        return self._constant(result if isinstance(result, Tensor) else as_tensor(result, dtype))

    def build_node(self, root: Call, outputs: int | None = None) -> Node:
        stack = [root]
        while stack:
            call = stack[-1]
            missing = [inner for inner in _calls(call.inputs) if inner not in self.nodes]
            if missing:
                stack += reversed(missing)
            elif stack.pop() not in self.nodes:
                self.nodes[call] = self._add(call, outputs if call is root else None)
        return self.nodes[root]

    def _build_output(self, expr: Call | Output) -> Value:
        self.build_node(expr.call if isinstance(expr, Output) else expr)
        return self._resolve(expr)  # type: ignore[no-any-return]

    def _resolve(self, item: Any) -> Any:
        if isinstance(item, Call):
            return self.nodes[item].outputs[0]
        if isinstance(item, Output):
            return self.nodes[item.call].outputs[item.index]
        if isinstance(item, Node):
            return item.outputs[0]
        if isinstance(item, Either):
            raise PatternError(f"{item!r} is part of a pattern, where `|` gives alternatives; for logic, write the op")
        if isinstance(item, Expr) or item is ...:
            raise PatternError(f"{item!r} is part of a pattern; build the replacement from the rule's parameters")
        item = self.originals.get(id(item), item)
        if isinstance(item, Value) and not item.name and item.const is not None:
            return item.const  # an old attribute that was presented as an operand
        return item

    def _constant(self, tensor: Tensor) -> Value:
        self.constants.append(self.graph.add_constant(tensor, self.graph.model.derived_name(self.origin, "const")))
        return self.constants[-1]

    def _name_for(self, call: Call) -> str:
        model = self.graph.model
        if call.label is None:
            return model.derived_name(self.origin, call.ops[0].name)
        is_taken = call.label in model._names and any(node.name == call.label for node in self.graph._nodes)
        return model.fresh_name(call.label) if is_taken else call.label

    def _add(self, call: Call, outputs: int | None) -> Node:
        graph, like = self.graph, call.like
        dialect = graph.model.dialect
        if len(call.ops) != 1:
            raise PatternError(f"a replacement cannot leave the choice of op open: {call!r}")
        op = call.ops[0]
        if op.dialect not in (None, dialect.name):
            raise Decline(f"{op} is an op of {op.dialect}, and the model is {dialect.name}")
        if call.make is not None:
            return call.make(self, self._name_for(call))
        attributes = {name: value for name, value in call.attributes.items() if value is not None}
        bodies = {name: attributes.pop(name) for name, value in call.attributes.items() if inspect.isroutine(value)}
        operands = [self._resolve(item) for item in call.inputs]
        if any(map(size_operands.holds_sizes, operands)):
            restated = self._without_sizes(op, operands, attributes)
            self._build_all(restated.inputs)
            op, operands = restated.ops[0], [self._resolve(item) for item in restated.inputs]
            attributes = dict(restated.attributes)
        spelling = dialect.spell(graph, op, operands, attributes)
        if bodies:
            spelling = dialect.with_bodies(spelling, list(bodies), functools.partial(self._body, bodies))
        same = like is not None and _same_attributes(like, spelling.attributes)
        inputs = [self._constant(item) if isinstance(item, Tensor) else item for item in spelling.inputs]
        count = call.count or outputs or spelling.outputs
        node = graph.add_node(
            like.facts if like is not None and same else spelling.facts,
            inputs,
            spelling.attributes,
            count,
            name=self._name_for(call),
            before=self.before,
            source=like.source if like is not None and same and count == len(like.outputs) else None,
        )
        if call.label is not None:
            self.labels[node] = call.label
        if problem := node.fault or dialect.op_problem(node):
            raise Misfit(f"the new {node.op} is not valid here: {problem}")
        return node

    def _build_all(self, items: Sequence[Any]) -> None:
        for call in _calls(items):
            self.build_node(call)

    def _without_sizes(self, op: Op, operands: Sequence[Any], attributes: Mapping[str, Any]) -> Call:
        """The same call, with expressions that compute the symbolic sizes among its operands."""
        graph = self.graph
        # Spelling it with numbers in their place shows which types they need.
        trial = graph.model.dialect.spell(graph, op, list(map(_as_numbers, operands)), attributes)
        read = [*operands, *(value for node in self.nodes.values() for value in node.inputs)]
        holders = size_operands.holders_near((v for v in read if isinstance(v, Value)), self.before, graph.inputs)
        if trial.facts.role == "Reshape" and isinstance(operands[1], list | tuple):
            x, sizes = self.build(operands[0]), list(operands[1])
            allows_zero = {**trial.facts.defaults, **trial.attributes}.get("allowzero")
            if 0 in sizes and not allows_zero:
                if x.shape is None or any(size == 0 for size in sizes[len(x.shape) :]):
                    raise Decline(f"the sizes that the Reshape is to copy from {x} are not known")
                sizes = [x.shape[axis] if size == 0 else size for axis, size in enumerate(sizes)]
            return size_operands.reshape(x, sizes, holders, allows_zero is not None)
        result = list(operands)
        for port, item in enumerate(operands):
            if size_operands.holds_sizes(item):
                stand_in = trial.inputs[port] if port < len(trial.inputs) else None
                result[port] = size_operands.computed(item, holders, (stand_in and stand_in.dtype) or DType.I64)
        return Call((op,), tuple(result), attributes)

    def _body(self, functions: Mapping[str, Callable[..., Any]], name: str, types: Sequence[Type]) -> Graph:
        """A body whose outputs are what the function makes of its inputs. It may read the values around it."""
        model, function = self.graph.model, functions[name]
        body = type(self.graph)(model, name, self.graph)
        inputs = [body.add_input(model.fresh_name("carried"), item) for item in types]
        for value in inputs:
            value.source = model.dialect.retyped(None, value.type)
        try:
            inspect.signature(function).bind(*inputs)
        except TypeError:
            raise PatternError(f"the function for {name} must take {len(inputs)} values") from None
        results = function(*inputs)
        inner = Builder(body, None, self.originals)
        inner.nodes, inner.origin = dict(self.nodes), self.origin
        outputs: list[Value] = []
        is_several = isinstance(results, list) and any(isinstance(item, Expression) for item in results)
        for item in results if is_several or isinstance(results, tuple) else [results]:
            value = inner.build(item)
            is_own = value.graph is body and value.producer is not None and value not in outputs
            outputs.append(value if is_own else inner.build(generic.Identity(value)))
        body.set_outputs(outputs)
        return body


def _as_numbers(item: Any) -> Any:
    if not size_operands.holds_sizes(item):
        return item
    return 1 if isinstance(item, Size) else [1 if isinstance(size, Size) else size for size in item]


def as_tensor(data: Any, dtype: DType | None) -> Tensor:
    """Plain data as a tensor. Without `dtype`, an array keeps its type and Python numbers are int64 or float32."""
    if isinstance(data, Tensor):
        return data
    if dtype is None and not isinstance(data, np.ndarray | np.generic):
        array = np.asarray(data)
        if array.dtype.kind == "f":
            dtype = DType.F32 if array.size else DType.I64
    if np.asarray(data).dtype.kind == "O" and not all(isinstance(item, str | bytes) for item in np.asarray(data).flat):
        raise Decline(f"a constant is needed, and {data!r} is not known before the model runs")
    return Tensor.of(data if dtype is None else convert(data, dtype), dtype)


def _calls(inputs: Sequence[Any]) -> Iterator[Call]:
    for item in inputs:
        if isinstance(item, Call | Output):
            yield item.call if isinstance(item, Output) else item


def _same_attributes(node: Node, attributes: Any) -> bool:
    own = node.attributes
    return own.keys() == attributes.keys() and all(own[name] == attributes[name] for name in own)
