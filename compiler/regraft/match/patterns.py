"""The parts of expression patterns, beside the ops themselves. Patterns are plain, immutable data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from regraft.errors import PatternError
from regraft.ir.aliases import Operand
from regraft.ir.expr import Call, Either, Expr, Expression, Op, OpChoice, Output, generic
from regraft.ir.nodes import Value
from regraft.match.conditions import dtype_condition, is_predicate


def _label(_: object, __: object, name: Any) -> None:
    if not isinstance(name, str) or not name:
        raise PatternError(f"a label is a non-empty text, not {name!r}")


@attrs.frozen(eq=False, repr=False)
class Var(Expr):
    """Any value. A label that occurs twice means the same value; the rule gets it as the parameter `name`.

    `dtype`, `rank` and `shape` are conditions, and `where` is a predicate on the Value. An `optional` one also
    matches an input that is left out, and is None then.
    """

    name: str = attrs.field(validator=_label)
    dtype: Any = attrs.field(default=None, converter=dtype_condition, kw_only=True)
    rank: Any = attrs.field(default=None, kw_only=True)
    shape: Any = attrs.field(default=None, kw_only=True)
    where: Callable[[Value], object] | None = attrs.field(default=None, kw_only=True)
    optional: bool = attrs.field(default=False, kw_only=True)

    def __repr__(self) -> str:
        return f"{self.name}?" if self.optional else self.name


@attrs.frozen(eq=False, repr=False)
class Const(Var):
    """A constant, which the rule gets as a read-only array. `value` is a condition on that array."""

    value: Any = attrs.field(default=None, kw_only=True)


@attrs.frozen(eq=False, repr=False)
class Approx(Expr):
    number: float
    tolerance: float

    def __repr__(self) -> str:
        return f"~{self.number:.7g}"


def approx(number: float, tolerance: float = 1e-6) -> Approx:
    """A float constant within a relative `tolerance` of `number`, or as near as its type can come."""
    return Approx(float(number), tolerance)


@attrs.frozen(eq=False, repr=False)
class Group(Expr):
    op: Op
    parts: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"{'product' if self.op.name == 'Mul' else 'total'}({', '.join(map(repr, self.parts))})"


def product(*factors: Operand) -> Group:
    """These factors multiplied in any order and grouping. Dividing by a number counts as multiplying by its inverse."""
    return _group(generic.Mul, factors)


def total(*terms: Operand) -> Group:
    """These terms added in any order and grouping."""
    return _group(generic.Add, terms)


def _group(op: Op, parts: tuple[Any, ...]) -> Group:
    if not 2 <= len(parts) <= 6:
        raise PatternError(f"a product or total takes 2 to 6 operands, not {len(parts)}")
    return Group(op, parts)


@attrs.frozen(eq=False, repr=False)
class Through(Expr):
    source: Any
    ops: tuple[Op, ...]
    name: str | None
    at_least: int
    at_most: int

    def __repr__(self) -> str:
        return f"through({self.source!r}, {'|'.join(map(repr, self.ops))})"


def through(
    source: Expression, ops: Op | OpChoice, name: str | None = None, at_least: int = 0, at_most: int = 16
) -> Through:
    """`source` followed by a chain of these ops, each on its first input. The rule gets the chain as a Path."""
    if not isinstance(ops, Op | OpChoice):
        raise PatternError(f"through() takes ops such as `op.Transpose | op.Slice`, not {ops!r}")
    if not 0 <= at_least <= at_most:
        raise PatternError(f"no chain has at least {at_least} and at most {at_most} nodes")
    return Through(source, (ops,) if isinstance(ops, Op) else ops.ops, name, at_least, at_most)


@attrs.frozen(eq=False, repr=False)
class Siblings(Expr):
    pattern: Any
    share: tuple[Var, ...]
    at_least: int

    def __repr__(self) -> str:
        return f"siblings({self.pattern!r}, share={', '.join(map(repr, self.share))})"


def siblings(pattern: Expression, share: Var | tuple[Var, ...], at_least: int = 2) -> Siblings:
    """All matches of `pattern` in one graph that have the same value for `share`.

    The rule gets a list for every other label, and returns one replacement for each match.
    """
    shared = share if isinstance(share, tuple) else (share,)
    for var in shared:
        if not isinstance(var, Var) or var.name not in labels(pattern):
            raise PatternError(f"siblings must share a Var of their pattern, and {var!r} is none")
    if at_least < 1:
        raise PatternError("at_least must be 1 or more")
    return Siblings(pattern, shared, at_least)


def is_literal(pattern: Any) -> bool:
    """A number (every element of a constant equals it), a list or array, or a predicate on a constant's data."""
    plain = isinstance(pattern, int | float | list | tuple | np.ndarray | np.generic | Approx)
    return plain or (is_predicate(pattern) and not isinstance(pattern, Op | OpChoice))


def children(pattern: Any) -> tuple[Any, ...]:
    match pattern:
        case Call():
            return pattern.inputs
        case Output():
            return (pattern.call,)
        case Either():
            return pattern.choices
        case Group():
            return pattern.parts
        case Through():
            return (pattern.source,)
        case Siblings():
            return (pattern.pattern,)
    return ()


def parts(pattern: Any) -> Iterator[Any]:
    """A pattern and everything in it, each object once."""
    pending, seen = [pattern], set()
    while pending:
        item = pending.pop()
        if id(item) not in seen:
            seen.add(id(item))
            pending += reversed(children(item))
            yield item


def labels(*patterns: Any) -> dict[str, type]:
    """Each label with what it names: Var, Const, Call or Through."""
    found: dict[str, type] = {}
    for item in (item for pattern in patterns for item in parts(pattern)):
        if not isinstance(item, Call | Var | Through):
            continue
        name = item.label if isinstance(item, Call) else item.name
        if name is not None and found.setdefault(name, type(item)) is not type(item):
            raise PatternError(f"the label '{name}' names both a {found[name].__name__} and a {type(item).__name__}")
    return found


def height(pattern: Any, known: dict[int, int] | None = None) -> int:
    """The most nodes that can lie between the pattern's result and one of its leaves."""
    known = {} if known is None else known
    if id(pattern) not in known:
        own = 1 if isinstance(pattern, Call) else 0
        if isinstance(pattern, Through | Group):
            own = pattern.at_most if isinstance(pattern, Through) else len(pattern.parts) - 1
        known[id(pattern)] = own + max((height(child, known) for child in children(pattern)), default=0)
    return known[id(pattern)]
