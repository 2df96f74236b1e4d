"""Builds nodes that fit a pattern.

From the pattern's root, each node asks for operands of some type and shape (a Wish), and adapts to what it gets.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from regraft.errors import Decline
from regraft.ir.building import Builder
from regraft.ir.expr import Call, Either, Op, Output, generic
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType, TensorType
from regraft.match.conditions import is_predicate
from regraft.match.expressions import is_all_optional_outputs
from regraft.match.leaves import literal_mismatch, var_mismatch
from regraft.match.patterns import Approx, Const, Group, Siblings, Through, Var, is_literal, parts
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import Dims, Palette, cast, elements, generator
from regraft.testing.generate.samplers import sampler_for, schemas
from regraft.testing.generate.samplers.schemas import USUAL_TYPES, runnable_types
from regraft.testing.generate.sites import ANY, TRIES, Site, Unfit, Wish, only, pleases
from regraft.testing.generate.spellings import respelled

_RANKS = {2: 6, 1: 2.5, 3: 5, 4: 3, 0: 0.7, 5: 0.4}
_MAKERS = (generic.Neg, generic.Relu, generic.Identity, generic.Add, generic.Mul)
# OpenVINO's CPU device computes the other types in these two.
_OPENVINO_TYPES = frozenset({DType.F32, DType.I32, DType.BOOL})


class Drawing:
    """A graph that is being drawn.

    `feed` gets an array for each input. The inputs in `pinned` hold axes, indices or the like, so no feed varies them.
    """

    def __init__(self, graph: Graph, draw: Choices, palette: Palette) -> None:
        self.graph, self.draw, self.palette = graph, draw, palette
        self.is_onnx = graph.model.dialect.name == "onnx"
        self.opset = graph.opsets.get("", 0)
        self.counts_from_end = not self.is_onnx or self.opset >= 11
        self.slices_with_steps = not self.is_onnx or self.opset >= 10
        self.feed: dict[str, Array] = {}
        self.may_be_empty = self.is_onnx  # whether a symbolic size is also run at 0
        self.open_parameters: list[Value] = []  # constant axes, shapes and the like that the pattern leaves open
        self.pinned: set[str] = set()
        self.mentioned: Sequence[Op] = ()  # ops that the rule names, which are then tried as the makers of operands
        self.bound: dict[str, Value | None] = {}
        self.types = USUAL_TYPES if self.is_onnx else {t: w for t, w in USUAL_TYPES.items() if t in _OPENVINO_TYPES}
        self.main_type = draw.at("type").weighted(self.types)
        self.merged: dict[Value | None, Dims] = {}  # by the operand of a Transpose: a likely shape to give its result
        self.left_out: list[Value] = []  # optional outputs that are to have no name
        self._built: dict[object, Any] = {}
        self._scopes: dict[str, str] = {}  # by op: where its last node made its choices
        self._names: set[str] = set()

    def results(self, pattern: Any, place: str = "", wish: Wish | None = None) -> list[Value]:
        """The values that a rule with this pattern would replace."""
        self._built.clear()
        wish = wish or Wish()
        if not isinstance(pattern, Siblings):
            roots = pattern if isinstance(pattern, tuple) else (pattern,)
            if is_all_optional_outputs(roots):
                return list(self._node(roots[0].call, wish, f"{place}r0", 1).outputs)
            return [self.value(root, wish, f"{place}r{index}") for index, root in enumerate(roots)]
        values, shared = [], {var.name for var in pattern.share}
        for index in range(max(pattern.at_least, 2) + self.draw.at(f"{place}siblings").below(2)):
            values += self.results(pattern.pattern, f"{place}s{index}")
            self.bound = {name: value for name, value in self.bound.items() if name in shared}
        return values

    def value(self, pattern: Any, wish: Wish, place: str) -> Value:
        draw = self.draw.at(place)
        if isinstance(pattern, Call | Output):
            call, index = (pattern, 0) if isinstance(pattern, Call) else (pattern.call, pattern.index)
            outputs = self._node(call, wish, place, index + 1).outputs
            if index >= len(outputs):
                raise Unfit(f"{call} has no output {index}")
            return outputs[index]
        if isinstance(pattern, Either | Group | Through):
            if pattern not in self._built:
                self._built[pattern] = self.value(_spelled_out(pattern, draw.at("form")), wish, f"{place}'")
            return self._built[pattern]  # type: ignore[no-any-return]
        if isinstance(pattern, Var):
            if pattern.name not in self.bound:
                self.bound[pattern.name] = self._variable(pattern, wish, draw, place)
            if (value := self.bound[pattern.name]) is not None:
                return value
        elif pattern is ANY:
            return self._variable(Var("k" if wish.stored > 0.5 else "v"), wish, draw, place)
        elif is_literal(pattern):
            return self._literal(pattern, wish, draw)
        raise Unfit("an input that is needed is left out")

    def freedom(self, pattern: Any) -> int:
        """How readily a pattern takes any shape that is wished of it: from 0, if it is drawn already, to 6."""
        if isinstance(pattern, Var):
            if pattern.name in self.bound:
                return 0
            return 5 if isinstance(pattern, Const) else 3
        if pattern is ANY:
            return 4
        if pattern is None or is_literal(pattern):
            return 6
        if pattern in self._built:
            return 0
        is_partly_drawn = any(isinstance(item, Var) and item.name in self.bound for item in parts(pattern))
        return 1 if is_partly_drawn else 2

    def would_fit(self, pattern: Any, data: Array) -> bool:
        if not (isinstance(pattern, Const) or is_predicate(pattern)):
            return True
        return self._fits(pattern, Value(self.graph, "", const=Tensor.of(data)))

    def accepted(self, op: Op, index: int) -> frozenset[DType] | None:
        """The types that an input of the op can have, if that is known."""
        if op.domain or op.dialect == "openvino":
            return None
        return runnable_types(op.name, self.opset if self.is_onnx else 21, index)

    def knows(self, op: Op, attribute: str) -> bool:
        return not self.is_onnx or bool(op.domain) or schemas.has_attribute(op.name, self.opset, attribute)

    def default(self, op: Op, attribute: str) -> Any:
        if op.dialect == "openvino" or op.domain:
            return None
        return schemas.defaults_of(op.name, self.opset if self.is_onnx else 21).get(attribute)

    def dtype(self, draw: Choices, allowed: frozenset[DType] | None, fresh: bool = False) -> DType:
        """The case's main type where that is allowed, unless a `fresh` choice is wanted."""
        options = {dtype: weight for dtype, weight in self.types.items() if allowed is None or dtype in allowed}
        if self.main_type in options and not fresh:
            return self.main_type
        if not options:
            return draw.pick(sorted(allowed or self.types, key=str))
        return draw.weighted({dtype: math.sqrt(weight) for dtype, weight in options.items()} if fresh else options)

    def name(self, stem: str) -> str:
        name, number = stem, 1
        while name in self._names:
            name, number = f"{stem}{number + 1}", number + 1
        self._names.add(name)
        return name

    def input(self, stem: str, data: Array, pinned: bool = False) -> Value:
        value = self.graph.add_input(self.name(stem), TensorType(DType.of(data.dtype), data.shape))
        self.feed[value.name] = data
        if pinned:
            self.pinned.add(value.name)
        return value

    def existing(self, var: Var, wish: Wish, draw: Choices) -> Value | None:
        """A value to be used again for a new label: at times two labels are one value, as in x * x."""
        earlier = [value for value in self.bound.values() if value and grants(value, wish) and self._fits(var, value)]
        return draw.pick(earlier) if earlier and wish.data is None and draw.chance(0.06) else None

    def _node(self, call: Call, wish: Wish, place: str, outputs: int) -> Node:
        key = call.label or call
        if key in self._built:
            return self._built[key]  # type: ignore[no-any-return]
        draw = self.draw.at(place)
        call = respelled(call, draw.at("spelling")) if call.alike else call
        op = draw.pick(call.ops)
        # Many rules want two nodes of one op to agree, which independent choices would seldom do.
        echoes = op.name in self._scopes and draw.chance(0.4)
        scope = self._scopes[op.name] = self._scopes[op.name] if echoes else f"{place}:{op.name}"
        site = Site(self, call, op, wish, self.draw.at(scope), place)
        site.outputs = self._output_count(call, op, outputs, draw.at("outputs"))
        sampler_for(op)(site)
        for name in sorted(call.attributes.keys() - site.attributes.keys()):
            site.attribute(name, [None, 0, 1, -1, 2, 0.5])
        for index, item in enumerate(site.patterns):
            if not (index in site.inputs or item is None or item is ANY or getattr(item, "optional", False)):
                raise Unfit(f"no input {index} is known for {op} here")
        if schemas.breaks_down_if_empty(site):
            self.may_be_empty = False
            if any(0 in (value.shape or ()) for value in site.inputs.values()):
                raise Unfit(f"the runtime crashes on an empty {op}")
        inputs = [site.inputs.get(index) for index in range(max(site.inputs, default=-1) + 1)]
        try:
            node = Builder(self.graph, None).build_node(Call((op,), tuple(inputs), site.attributes, count=site.outputs))
        except Decline as error:
            raise Unfit(str(error)) from None
        most = self.palette.most_elements
        if any(math.prod(n for n in value.shape or () if isinstance(n, int)) > most for value in node.outputs):
            raise Unfit("the tensors grow too large")
        self._built[key] = node
        return node

    def _output_count(self, call: Call, op: Op, needed: int, draw: Choices) -> int | None:
        """None leaves it to the sampler."""
        if call.may_lack_outputs and call.count:
            return max(call.count - draw.below(call.count), needed, schemas.required_outputs(op, self.opset))
        if call.count is None and (most := schemas.most_outputs(op, self.opset)) > needed and draw.chance(0.3):
            return draw.between(needed + 1, most)
        return call.count or (needed if needed > 1 else None)

    def optional_outputs(self, node: Node) -> Sequence[Value]:
        """Those that can be left out while a later one is there."""
        op = Op(node.op, node.domain, self.graph.model.dialect.name)
        is_free = schemas.most_outputs(op, self.opset) > 1
        return node.outputs[schemas.required_outputs(op, self.opset) : -1] if is_free else ()

    def _fits(self, pattern: Any, value: Value) -> bool:
        check = var_mismatch if isinstance(pattern, Var) else literal_mismatch
        return pleases(lambda _: not check(pattern, value), None)

    def _variable(self, var: Var, wish: Wish, draw: Choices, place: str) -> Value:
        if min(wish.shape or (0,)) < 0:
            raise Unfit("a size would be negative")
        if (value := self.existing(var, wish, draw.at("again"))) is not None:
            return value
        if isinstance(var, Const):
            is_stored = True
        elif wish.stored > 0.5:  # the likelier option comes first, so that shrinking leads to it
            is_stored = not draw.chance(1 - wish.stored)
        else:
            is_stored = draw.chance(wish.stored)
        stated = getattr(var, "value", None)
        for attempt in range(TRIES):
            own = draw.at(attempt)
            dtype, shape = self._type_for(var, wish, own, insists=attempt < TRIES // 2)
            if math.prod(shape) > self.palette.most_elements:
                raise Unfit("the tensors grow too large")
            if stated is not None and not is_predicate(stated):
                data = cast(own.pick(sorted(stated)) if isinstance(stated, set | frozenset) else stated, dtype)
            elif wish.data is not None and attempt == 0:
                data = cast(wish.data, dtype)
            elif is_stored:
                data = self.palette.constant(own, place, dtype, shape, "any" if attempt else wish.style)
            else:
                data = elements(generator(place, 0), dtype, shape, "positive" if wish.style == "positive" else "plain")
            tensor = Tensor.of(data) if is_stored else None
            if self._fits(var, Value(self.graph, "", TensorType(dtype, data.shape), tensor)):
                break
            if var.where is not None and attempt == TRIES // 4 and draw.at("constant").chance(0.5):
                is_stored = True
        if tensor is not None:
            return self.graph.add_constant(tensor, self.name(var.name))
        if wish.data is not None:
            sizes = self._from_sizes(data, draw.at("sizes")) if draw.at("source").chance(0.5) else None
            return sizes or self.input(var.name, data, pinned=True)
        fits = self._fits(var, Value(self.graph, "", TensorType(dtype, data.shape)))
        if place.count("^") < 2 and draw.at("source").chance(0.1 if fits else 0.95):
            return self._computed(Wish(only(dtype), data.shape), draw.at("producer"), place)
        return self.input(var.name, data)

    def _computed(self, wish: Wish, draw: Choices, place: str) -> Value:
        """An operand that nodes make, for rules that look beyond their pattern."""
        pattern: Any = ANY
        ops = [op for op in (*_MAKERS, *self.mentioned) if wish.dtypes and wish.dtypes <= self._takes(op)]
        for _ in range(draw.weighted({1: 3, 2: 2, 3: 1}) if ops else 0):
            pattern = Call((draw.pick(ops),), (pattern, ...), {})
        return self.value(pattern, wish, f"{place}^")

    def _takes(self, op: Op) -> frozenset[DType]:
        takes = self.accepted(op, 0) or frozenset()
        return takes if self.is_onnx else takes & only(DType.F32)

    def _from_sizes(self, data: Array, draw: Choices) -> Value | None:
        """A short list of integers, with some of them read from the shape of an earlier value."""
        earlier = [value for value in self.bound.values() if value and value.shape and not value.const]
        if data.dtype != np.int64 or data.ndim != 1 or not earlier:
            return None
        source = draw.pick(earlier)
        shape, numbers, pieces = source.shape or (), data.tolist(), []
        for number in numbers:
            axes = [axis for axis, size in enumerate(shape) if size == number]
            pieces.append(generic.Gather(generic.Shape(source), [draw.pick(axes)]) if axes else np.array([number]))
        return self.graph.add(generic.Concat(*pieces, axis=0)) if set(numbers) & set(shape) else None

    def _type_for(self, var: Var, wish: Wish, draw: Choices, insists: bool) -> tuple[DType, Dims]:
        allowed = wish.dtypes
        if var.dtype is not None:
            own = frozenset(t for t in self.types if pleases(var.dtype, t)) or var.dtype
            if isinstance(own, frozenset):  # where the wish and the pattern disagree, the pattern wins
                allowed = (own & allowed or own) if allowed else own
        dtype = self.dtype(draw, allowed)
        stated = var.shape if isinstance(var.shape, list | tuple) else None
        ranks = [len(stated)] if stated is not None else [r for r in _RANKS if var.rank is None or pleases(var.rank, r)]
        if stated is None and var.rank is None and wish.shape is not None:
            ranks.append(len(wish.shape))
        ranks = ranks or [var.rank if isinstance(var.rank, int) else 6]
        if wish.shape is not None and (insists or draw.chance(0.5)):
            rank = min(ranks, key=lambda rank: abs(rank - len(wish.shape or ())))
            shape = ((1,) * rank + wish.shape)[len(wish.shape) :]
        elif wish.shape is not None:
            shape = (1,) * draw.pick(sorted(ranks))
        else:
            ranks = [rank for rank in ranks if rank in wish.ranks] or ranks
            shape = self.palette.shape(draw, draw.weighted({rank: _RANKS.get(rank, 1) for rank in ranks}))
        if stated is not None:
            shape = tuple(self._size_for(*pair, draw.at("stated")) for pair in zip(stated, shape, strict=True))
        return dtype, shape

    def _size_for(self, condition: Any, wished: int, draw: Choices) -> int:
        if isinstance(condition, set | frozenset) and wished not in condition:
            condition = draw.pick(sorted(condition, key=repr))
        return condition if isinstance(condition, int) else wished

    def _literal(self, literal: Any, wish: Wish, draw: Choices) -> Value:
        dtype, shape = self._type_for(Var("k"), wish, draw, insists=True)
        if is_predicate(literal):
            data = wish.data if wish.data is not None else cast(1, dtype)
            for attempt in range(TRIES if wish.data is None else 0):
                data = self.palette.constant(draw.at(attempt), "k", dtype, shape if attempt % 2 else ())
                if self.would_fit(literal, data):
                    break
        elif isinstance(literal, Approx):
            data = cast(
                np.full(shape, literal.number * (1 + literal.tolerance * draw.weighted({0: 4, 0.8: 1, -0.8: 1}))), dtype
            )
        elif np.ndim(literal) == 0:
            data = cast(
                np.full(shape, -0.0 if literal == 0 and dtype.is_float and draw.chance(0.15) else literal), dtype
            )
        else:
            data = cast(literal, dtype)
        return self.graph.add_constant(Tensor.of(data), self.name("k"))


def grants(value: Value, wish: Wish) -> bool:
    """Whether a value has the wished type and shape."""
    if (wish.dtypes is not None and value.dtype not in wish.dtypes) or value.shape is None:
        return False
    return value.shape == wish.shape if wish.shape is not None else len(value.shape) in wish.ranks


def _spelled_out(pattern: Either | Group | Through, draw: Choices) -> Any:
    """One of the forms that a pattern stands for."""
    if isinstance(pattern, Either):
        return draw.pick(pattern.choices)
    if isinstance(pattern, Through):
        length = min(pattern.at_least + draw.weighted({0: 2, 1: 5, 2: 2, 3: 1}), pattern.at_most)
        ops = [draw.pick(pattern.ops) for _ in range(length)]
        return functools.reduce(lambda inner, op: Call((op,), (inner, ...), {}), ops, pattern.source)
    return _grouped(pattern.op, draw.shuffled(pattern.parts), draw)


def _grouped(op: Op, items: Sequence[Any], draw: Choices) -> Any:
    if len(items) == 1:
        return items[0]
    cut = len(items) - 1 - draw.below(len(items) - 1, [3] + [1] * (len(items) - 2))
    left, right = _grouped(op, items[:cut], draw), _grouped(op, items[cut:], draw)
    if op.name == "Mul" and isinstance(right, float | Approx) and draw.chance(0.25):
        if isinstance(right, Approx):
            return generic.Div(left, attrs.evolve(right, number=1 / right.number))
        if right:
            return generic.Div(left, 1 / right)
    return op(left, right)
