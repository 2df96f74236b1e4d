"""What a sampler works with. A sampler gives one op operands and attributes that fit, in any pattern."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np

from regraft.ir.expr import Call, Op
from regraft.ir.nodes import Value
from regraft.ir.types import Array, DType
from regraft.match.conditions import holds, is_predicate
from regraft.match.patterns import Const, Var, is_literal
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import Dims, cast

if TYPE_CHECKING:
    from regraft.testing.generate.builder import Drawing

TRIES = 40  # how often a value is drawn anew to satisfy a predicate of the pattern


class Unfit(Exception):
    """The choices made so far lead to no valid model."""


class Unconstrained:
    """In a pattern that is being drawn: an input about which the pattern says nothing."""


ANY = Unconstrained()


@attrs.frozen
class Wish:
    """The type and shape that a node would like of an operand. It adapts to what it gets, or raises Unfit."""

    dtypes: frozenset[DType] | None = None
    shape: Dims | None = None
    ranks: range = range(6)
    style: str = "any"  # as for Palette.constant
    stored: float = 0.04  # the chance of a constant where the pattern takes any value
    data: Array | None = attrs.field(default=None, eq=False)  # the elements, for a shape or for indices
    source: Dims | None = None  # if a Reshape makes it, the shape that this is to start from

    def shaped(self, shape: Sequence[int] | None) -> Wish:
        """For an operand with the result's type, and this shape or any."""
        return Wish(self.dtypes, None if shape is None else tuple(shape))

    def ranked(self, low: int, high: int = 5) -> Wish:
        """For an operand with the result's type and rank."""
        ranks = self.ranks if self.shape is None else range(len(self.shape), len(self.shape) + 1)
        return Wish(self.dtypes, ranks=range(max(low, ranks.start), min(high + 1, ranks.stop)) or range(low, high + 1))

    def at_least(self, rank: int) -> Wish:
        """For an operand with the result's type and shape."""
        return self.ranked(rank) if self.shape is None or len(self.shape) < rank else self.shaped(self.shape)


def like(value: Value, shape: Sequence[int], style: str = "weight", stored: float = 0.85) -> Wish:
    """A wish for a weight of the value's type."""
    return Wish(only(value.dtype), tuple(shape), style=style, stored=stored)


def only(*dtypes: DType | None) -> frozenset[DType]:
    """These types, as a Wish takes them."""
    return frozenset(dtype for dtype in dtypes if dtype)


def dims(value: Value, rank: int = 0) -> Dims:
    """The sizes of a value that has at least this rank."""
    if value.shape is None or len(value.shape) < rank or not all(type(n) is int and n >= 0 for n in value.shape):
        raise Unfit(f"{value} is {value.type}")
    return tuple(size for size in value.shape if isinstance(size, int))


class Site:
    """One node that is being drawn. Whatever the pattern states takes the place of what the sampler offers."""

    def __init__(self, drawing: Drawing, call: Call, op: Op, wish: Wish, draw: Choices, place: str) -> None:
        self.drawing, self.op, self.wish, self.draw, self.palette = drawing, op, wish, draw, drawing.palette
        self.opset = drawing.graph.opsets.get("", 0)
        self.is_open = bool(call.inputs) and call.inputs[-1] is ...
        self.patterns = call.inputs[:-1] if self.is_open else call.inputs
        self.conditions = call.attributes
        self.inputs: dict[int, Value] = {}
        self.attributes: dict[str, Any] = {}
        self.outputs = call.count
        self.place = place

    def pattern(self, index: int) -> Any:
        """What the pattern says about an input: ANY if nothing, and None if it is to be left out."""
        if index < len(self.patterns):
            return self.patterns[index]
        return ANY if self.is_open else None

    def has(self, index: int, probability: float = 0.6) -> bool:
        """Whether an optional input is there."""
        pattern = self.pattern(index)
        if isinstance(pattern, Var) and pattern.name in self.drawing.bound:
            return self.drawing.bound[pattern.name] is not None
        if pattern is ANY or (isinstance(pattern, Var) and pattern.optional):
            return not self.draw.at(f"has{index}").chance(1 - probability)
        return pattern is not None

    def count(self) -> int:
        """The number of inputs of an op that takes any number."""
        wanted = self.several() if self.is_open else 0
        count = max(wanted, len(self.patterns))
        return next((index for index in range(1, len(self.patterns)) if not self.has(index)), count)

    def several(self) -> int:
        """A number of inputs or outputs."""
        return self.palette.amount(self.draw, [self.draw.weighted({2: 5, 3: 3, 1: 1, 4: 0.5, 5: 0.5})], 40)

    def in_order(self, indices: Collection[int]) -> list[int]:
        """The inputs, with those first that are least free to take a given shape."""
        return sorted(indices, key=lambda index: self.drawing.freedom(self.pattern(index)))

    def is_constant(self, index: int) -> bool:
        return isinstance(self.pattern(index), Const) or is_literal(self.pattern(index))

    def stated(self, key: int | str) -> Any:
        """The plain value that the pattern gives to an operand or attribute, if any."""
        item = self.conditions.get(key) if isinstance(key, str) else self.pattern(key)
        if isinstance(item, Var):
            bound = self.drawing.bound.get(item.name)
            item = bound.const.array if bound and bound.const else getattr(item, "value", None)
        if isinstance(item, np.ndarray | np.generic):
            item = item.tolist()
        is_plain = isinstance(item, int | float | str) or (
            isinstance(item, list | tuple) and not any(map(callable, item))
        )
        return item if is_plain else None

    def rank_for(self, key: int | str) -> int:
        """The lowest rank in which the axes that the pattern states exist."""
        axes = self.stated(key)
        return max([1, *(axis + 1 if axis >= 0 else -axis for axis in np.ravel([] if axes is None else axes).tolist())])

    def operand(self, index: int, wish: Wish) -> Value:
        accepted = self.drawing.accepted(self.op, index)
        if accepted is not None:
            wished_and_accepted = accepted & (wish.dtypes or accepted)
            wish = attrs.evolve(wish, dtypes=wished_and_accepted or accepted)
        pattern = self.pattern(index)
        if pattern is None:
            raise Unfit(f"{self.op} needs input {index}")
        self.inputs[index] = value = self.drawing.value(pattern, wish, f"{self.place}.{index}")
        return value

    def parameter(self, index: int, offer: Callable[[Choices], Any], dtype: DType | None = DType.I64) -> Any:
        """Draw an operand whose values matter, such as axes, and return them as plain Python.

        `offer` is asked again until it gives values that the pattern accepts.
        """
        pattern = self.pattern(index)
        for attempt in range(TRIES):
            data = cast(offer(self.draw.at(f"input{index}.{attempt}")), dtype or DType.I64)
            if self.drawing.would_fit(pattern, data):
                break
        stored = 0.93 if pattern is ANY else 0.8  # a Var says that the rule takes a computed one too
        value = self.operand(index, Wish(only(dtype), data.shape, stored=stored, data=data))
        if value.const is not None:
            if not self.is_constant(index):
                self.drawing.open_parameters.append(value)
            return value.const.array.tolist()
        return self.drawing.feed.get(value.name, data).tolist()

    def attribute(self, name: str, offer: Sequence[Any] | Callable[[Choices], Any], default: Any = None) -> Any:
        """Set an attribute to one of `offer`, where None leaves it out and stands for `default`."""
        condition = self.conditions.get(name, ANY)
        if isinstance(condition, set | frozenset):
            condition = self.draw.at(name).pick(sorted(condition, key=repr))
        is_test = is_predicate(condition) or (isinstance(condition, list | tuple) and any(map(callable, condition)))
        value = condition.decode() if isinstance(condition, bytes) else condition
        if condition is ANY or is_test:
            for attempt in range(TRIES):
                draw = self.draw.at(f"{name}.{attempt}")
                value = offer(draw) if callable(offer) else offer[draw.below(len(offer), _first_doubled(len(offer)))]
                seen = self.drawing.default(self.op, name) if value is None else value
                if not is_test or pleases(condition, tuple(seen) if isinstance(seen, list) else seen):
                    break
        elif default is not None and value == default and self.drawing.default(self.op, name) == default:
            value = None if self.draw.at(name).chance(0.4) else value
        if not self.drawing.knows(self.op, name):
            value = value if name in self.conditions else None
        self.attributes[name] = value
        return default if value is None else value

    def number(self, name: str, usual: Sequence[float | None]) -> None:
        """A float attribute: one of the usual values, or one that the rule mentions."""
        notable = self.palette.mentions.numbers
        self.attribute(name, lambda draw: draw.pick(notable if notable and draw.chance(0.2) else usual))

    def signed(self, draw: Choices, axis: int, rank: int) -> int:
        """The axis, at times counted from the end."""
        return axis - rank if draw.chance(0.4) and self.drawing.counts_from_end else axis

    def axis(self, rank: int, default: int | None = None, name: str = "axis") -> int:
        """Set the attribute `axis`, and return it counted from the start."""

        def offer(draw: Choices) -> int | None:
            if default is not None and -rank <= default < rank and draw.chance(0.2):
                return None
            return self.signed(draw, draw.below(rank), rank)

        axis = int(self.attribute(name, offer, default))
        if not -rank <= axis < rank:
            raise Unfit(f"rank {rank} has no axis {axis}")
        return axis % rank


def _first_doubled(count: int) -> list[float]:
    return [2.0] + [1.0] * (count - 1)


def pleases(condition: Any, actual: Any) -> bool:
    """Whether a condition of a pattern holds."""
    try:
        return holds(condition, actual)
    except Exception:
        return True  # the matcher will raise the same, and the test then reports it with a model


Sampler: TypeAlias = Callable[[Site], None]


class Samplers(dict[str, Sampler]):
    def of(self, names: str | Collection[str]) -> Callable[[Sampler], Sampler]:
        def register(sampler: Sampler) -> Sampler:
            self.update(dict.fromkeys(names.split() if isinstance(names, str) else sorted(names), sampler))
            return sampler

        return register
