"""Whether one value fits a leaf of a pattern. Each function returns the reason why not, or None."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from regraft.ir.nodes import Value
from regraft.ir.tensors import Tensor
from regraft.match.conditions import describe, dtype_holds, holds, is_predicate, shape_holds
from regraft.match.patterns import Approx, Const, Var

# Called only when someone asks why, since most misses are never explained.
Reason: TypeAlias = Callable[[], str] | None


def var_mismatch(var: Var, value: Value | None) -> Reason:
    if value is None:
        return None if var.optional else lambda: f"the input for '{var.name}' is left out"
    weight = value.weight if isinstance(var, Const) else None
    if isinstance(var, Const) and weight is None:
        return lambda: f"{_not_constant(value)}, and '{var.name}' must be one"
    if var.dtype is not None and not dtype_holds(var.dtype, value):
        return lambda: f"{value} has type {value.dtype or 'unknown'}, and '{var.name}' needs {describe(var.dtype)}"
    if var.rank is not None and (value.shape is None or not holds(var.rank, len(value.shape))):
        return lambda: f"{value} is {value.type}, and '{var.name}' needs rank {describe(var.rank)}"
    if var.shape is not None and not shape_holds(var.shape, value):
        return lambda: f"{value} is {value.type}, and '{var.name}' needs shape {describe(var.shape)}"
    if var.where is not None and not var.where(value):
        return lambda: f"{value} is not {describe(var.where)} for '{var.name}'"
    if isinstance(var, Const) and var.value is not None and not holds(var.value, weight):
        return lambda: f"{value} is {_shown(weight)}, and '{var.name}' needs {describe(var.value)}"
    return None


def literal_mismatch(literal: Any, value: Value | None) -> Reason:
    weight = value.weight if value else None
    if value is None or weight is None:
        return lambda: f"{_not_constant(value) if value else 'an input is left out'}, and {literal!r} is needed"
    if isinstance(literal, Approx | int | float | np.generic):
        fits = _is_filled_with(weight, literal)
    else:
        fits = holds(literal, weight.array.tolist() if is_predicate(literal) else weight)
    return None if fits else lambda: f"the constant {value} is {_shown(weight)}, not {describe(literal)}"


def same_value(a: Value | None, b: Value | None) -> bool:
    """Equal constants count as one value, whether or not the file happens to share them."""
    if a is b or a is None or b is None or a.const is None or b.const is None:
        return a is b
    return a.type == b.type and a.const.digest == b.const.digest


def _is_filled_with(weight: Tensor, literal: Any) -> bool:
    dtype = weight.dtype
    if weight.size == 0 or dtype.kind in ("string", "complex", "code"):
        return False
    array = weight.array
    first = array.flat[0]
    number = float(first) if dtype.is_float else int(first)
    if isinstance(literal, Approx):
        tolerance = max(literal.tolerance, dtype.eps / 2) * abs(literal.number)
        fits = dtype.is_float and abs(number - literal.number) <= tolerance
    else:
        # A decimal such as 0.1 means its nearest float32, as in a model's source; narrower types must be exact.
        fits = number == literal or (
            dtype.bits == 32
            and dtype.is_float
            and abs(number - literal) < abs(literal) * dtype.eps
            and first == np.float32(literal)
        )
    return bool(fits and (array.size == 1 or (array == first).all()))


def _not_constant(value: Value) -> str:
    if value.default is not None and value.is_input:
        return f"{value} is an input with a default (see --freeze-initializers), not a constant"
    return f"{value} is not a constant"


def _shown(weight: Tensor | None) -> str:
    return repr(weight.array.tolist() if weight and weight.size <= 8 else weight)
