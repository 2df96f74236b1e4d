"""Expressions over ops: patterns when they hold labels, replacements when they hold values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NoReturn, cast

import attrs

from regraft.errors import PatternError, suggestion

if TYPE_CHECKING:
    from regraft.ir.aliases import Operand
    from regraft.ir.building import Builder
    from regraft.ir.generic_stubs import Ops
    from regraft.ir.nodes import Node


class Expression:
    """A value, an op applied to operands, or a part of a pattern. Each dialect has its own ops for the operators."""

    __slots__ = ()
    __array_ufunc__ = None  # so that `array * value` comes here instead of looping over the array
    __iter__ = None  # or Python would loop over `self[0]`, `self[1]` and so on for ever

    def __add__(self, other: Operand) -> Call:
        return generic.Add(self, other)

    def __radd__(self, other: Operand) -> Call:
        return generic.Add(other, self)

    def __sub__(self, other: Operand) -> Call:
        return generic.Sub(self, other)

    def __rsub__(self, other: Operand) -> Call:
        return generic.Sub(other, self)

    def __mul__(self, other: Operand) -> Call:
        return generic.Mul(self, other)

    def __rmul__(self, other: Operand) -> Call:
        return generic.Mul(other, self)

    def __truediv__(self, other: Operand) -> Call:
        return generic.Div(self, other)

    def __rtruediv__(self, other: Operand) -> Call:
        return generic.Div(other, self)

    def __pow__(self, other: Operand) -> Call:
        return generic.Pow(self, other)

    def __neg__(self) -> Call:
        return generic.Neg(self)

    def __matmul__(self, other: Operand) -> Call:
        return generic.MatMul(self, other)

    def __rmatmul__(self, other: Operand) -> Call:
        return generic.MatMul(other, self)

    def __lt__(self, other: Operand) -> Call:
        return generic.Less(self, other)

    def __le__(self, other: Operand) -> Call:
        return generic.LessOrEqual(self, other)

    def __gt__(self, other: Operand) -> Call:
        return generic.Greater(self, other)

    def __ge__(self, other: Operand) -> Call:
        return generic.GreaterOrEqual(self, other)

    def __or__(self, other: Operand) -> Either:
        return Either((*_choices(self), *_choices(other)))

    def __ror__(self, other: Operand) -> Either:
        return Either((*_choices(other), *_choices(self)))

    def __getitem__(self, index: Any) -> Call:
        from regraft.ir.indexing import indexed

        return indexed(self, index)


class Expr(Expression):
    """Base of everything that can stand in a pattern."""

    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise PatternError(
            "an expression has no truth value: write `a | b` for alternatives, and tests inside the rule"
        )


@attrs.frozen(eq=False, repr=False)
class Either(Expr):
    """Alternatives, tried in order."""

    choices: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"({' | '.join(map(repr, self.choices))})"


def _choices(expr: Any) -> tuple[Any, ...]:
    return expr.choices if isinstance(expr, Either) else (expr,)


@attrs.frozen(repr=False)
class Op:
    """An op of one dialect, or with `dialect` None a role that every dialect fills. Call it to get an expression."""

    name: str
    domain: str = ""
    dialect: str | None = None
    # Refuses a malformed call, and may move attributes to the operands that they stand for.
    prepare: Callable[[Op, list[Any], dict[str, Any]], None] | None = attrs.field(default=None, eq=False)

    @property
    def key(self) -> str:
        return op_key(self.name, self.domain) if self.dialect else f"*{self.name}"

    def __call__(self, *inputs: Any, **attributes: Any) -> Call:
        operands = list(inputs)
        if self.prepare:
            self.prepare(self, operands, attributes)
        return Call((self,), tuple(operands), attributes)

    def __or__(self, other: Op | OpChoice) -> OpChoice:
        return OpChoice((self,)) | other

    def __repr__(self) -> str:
        return op_key(self.name, self.domain)


@attrs.frozen(repr=False)
class OpChoice:
    """Any one of several ops: `(op.Relu | op.Tanh)(x)`."""

    ops: tuple[Op, ...]

    def __call__(self, *inputs: Operand | EllipsisType | None, **attributes: object) -> Call:
        calls = [op(*inputs, **attributes) for op in self.ops]
        return attrs.evolve(calls[0], ops=self.ops)

    def __or__(self, other: Op | OpChoice) -> OpChoice:
        if not isinstance(other, Op | OpChoice):
            raise PatternError(f"an op can only be an alternative to another op, not to {other!r}")
        return OpChoice(self.ops + (other.ops if isinstance(other, OpChoice) else (other,)))

    def __repr__(self) -> str:
        return "|".join(map(repr, self.ops))


@attrs.frozen
class Alike:
    """For a pattern that fits every spelling of its node: `holds` replaces the attributes and the later operands."""

    operands: int  # how many are still matched
    holds: Callable[[Node], bool]


@attrs.frozen(eq=False, repr=False)
class Call(Expr):
    """An op applied to operands. It stands for the first output; `output` and `outputs` give the others."""

    ops: tuple[Op, ...]
    inputs: tuple[Any, ...]
    attributes: Mapping[str, Any]
    label: str | None = None
    count: int | None = None
    like: Node | None = None
    may_lack_outputs: bool = False  # `count` is then the most that it has
    alike: Alike | None = None
    make: Callable[[Builder, str], Node] | None = None  # adds the node under a name, if spelling an op will not do

    def named(self, label: str) -> Call:
        """In a pattern: hand the matched node to the rule as the parameter `label`. In a replacement: name it."""
        return attrs.evolve(self, label=label)

    def output(self, index: int) -> Output:
        """In a pattern: that output of the node."""
        return Output(self, index)

    def outputs(self, count: int, *, optional: bool = False) -> tuple[Output, ...]:
        """All outputs of a node that has `count` of them. If they are `optional`, a matched node may lack some."""
        call = attrs.evolve(self, count=count, may_lack_outputs=optional)
        return tuple(Output(call, index) for index in range(count))

    def _fits_outputs(self, count: int) -> bool:
        return self.count is None or count == self.count or (self.may_lack_outputs and count < self.count)

    def __repr__(self) -> str:
        parts = ["..." if item is ... else repr(item) for item in self.inputs]
        parts += [f"{name}={getattr(value, '__name__', value)}" for name, value in self.attributes.items()]
        return f"{'|'.join(map(repr, self.ops))}({', '.join(parts)})"


@attrs.frozen(eq=False, repr=False)
class Output(Expr):
    call: Call
    index: int

    def __repr__(self) -> str:
        return f"{self.call!r}.output({self.index})"


def op_key(name: str, domain: str) -> str:
    return f"{domain}::{name}" if domain else name


# A role is built with the operands and attributes of the ONNX op of that name, in its newest form.
ROLES = (
    *("Add", "Sub", "Mul", "Div", "Pow", "Neg", "Min", "Max", "Mod", "Relu", "Where", "Equal", "Not", "Cast"),
    *("Identity", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Slice", "Concat", "Gather", "Expand", "Shape"),
    *("Flatten", "MatMul", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
)
# Roles that give the same result with their operands exchanged.
MIRRORED = {"Less": "Greater", "Greater": "Less", "LessOrEqual": "GreaterOrEqual", "GreaterOrEqual": "LessOrEqual"}
_KEYWORD_OPERANDS = {"Squeeze": ("axes",), "Unsqueeze": ("axes",), "Slice": ("starts", "ends", "axes")}


def keywords_to_operands(keywords: Sequence[str], inputs: list[Any], attributes: dict[str, Any]) -> None:
    """Move those of these keywords that are given to their places, which follow the first operand."""
    for index, key in enumerate(keywords, 1):
        if key in attributes:
            rest = [inputs.pop()] if inputs and inputs[-1] is ... else []
            inputs += [None] * (index + 1 - len(inputs)) + rest
            inputs[index] = attributes.pop(key)


def _prepare_role(op: Op, inputs: list[Any], attributes: dict[str, Any]) -> None:
    keywords_to_operands(_KEYWORD_OPERANDS[op.name], inputs, attributes)


class _Roles:
    """The ops that both formats have, for rules that are written once: `generic.Transpose`."""

    def __getattr__(self, name: str) -> Op:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in ROLES:
            raise PatternError(f"there is no generic op '{name}'.{suggestion(name, ROLES)}")
        op = self.__dict__[name] = Op(name, prepare=_prepare_role if name in _KEYWORD_OPERANDS else None)
        return op

    def __iter__(self) -> Iterator[Op]:
        return (getattr(self, name) for name in ROLES)


generic = cast("Ops", _Roles())
