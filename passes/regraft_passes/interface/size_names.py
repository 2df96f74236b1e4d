"""Names of sizes that are formulas over other names, as exporters write them: `past + sequence`."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any

from regraft import UsageError

_PART = re.compile(r"(?<![\w.])[^\W\d][\w.]*(?![\w.(])")  # a name that is not that of a function
_HYPHENATED = re.compile(r"[\w.]+(-[\w.]+)+")
_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    "floor": math.floor,
    "ceil": math.ceil,
    "ceiling": math.ceil,
    "min": min,
    "max": max,
    "mod": operator.mod,
}


def parts_of(name: str, others: Collection[str]) -> list[str]:
    """The names in a formula. `batch-size` is one only if `batch` and `size` are among the `others`."""
    parts: list[str] = _PART.findall(name)
    if _HYPHENATED.fullmatch(name) and re.search(r"-\D", name) and not all(part in others for part in parts):
        return []
    try:
        _value(_PART.sub("1", name))
    except ValueError:
        return []
    except ZeroDivisionError:
        pass
    return parts


def with_numbers(name: str, numbers: Mapping[str, int], others: Collection[str]) -> int | str:
    """What a size of that name becomes: a number, or a name with numbers in the place of some of its parts."""
    parts = parts_of(name, others)
    if not parts or not all(part in numbers for part in parts):
        text = _PART.sub(lambda part: str(numbers.get(part[0], part[0])), name) if parts else name
        return numbers.get(name, text)
    try:
        size = _value(_PART.sub(lambda part: str(numbers[part[0]]), name))
    except ZeroDivisionError:
        raise UsageError(f"the size '{name}' would divide by zero") from None
    if size < 0 or size.denominator != 1:
        raise UsageError(f"the size '{name}' would be {size}")
    if numbers.get(name, size) != size:
        raise UsageError(f"the size '{name}' cannot be both {numbers[name]} and {size}")
    return int(size)


def _value(text: str) -> Fraction:
    """Raises ValueError for anything but arithmetic, since the text comes from a model."""
    try:
        return _evaluated(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, TypeError, KeyError, RecursionError, MemoryError):
        raise ValueError(text) from None


def _evaluated(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int(number)):
            return Fraction(number)
        case ast.BinOp(left=left, op=op, right=right):
            return Fraction(_OPERATIONS[type(op)](_evaluated(left), _evaluated(right)))
        case ast.UnaryOp(op=sign, operand=operand):
            return Fraction(_OPERATIONS[type(sign)](_evaluated(operand)))
        case ast.Call(func=ast.Name(id=function), args=arguments, keywords=[]):
            return Fraction(_OPERATIONS[function.lower()](*map(_evaluated, arguments)))
    raise ValueError(node)
