"""Ops that scale or shift a value by a constant: their patterns, and what they amount to."""

from __future__ import annotations

import attrs
import numpy as np

from regraft import Array, Const, Decline, DType, Expression, Node, Value, generic

# Numbers up to this size may cancel each other in float32 and still leave five good decimals.
_HUGE_TERM = 256
_CANCELLING = _HUGE_TERM * DType.F32.eps
# In 16 bits, they leave about two.
_HUGE_HALF_TERM = 16
# A factor up to this size overflows only numbers that are within that factor of overflowing anyway.
HEADROOM = 2.0**16


def scaled(source: Expression, name: str = "arithmetic") -> Expression:
    """The pattern of source * c, source / c, c - source or -source, where c is a constant.

    The node gets the label `name`. A rule takes that label as a parameter, and reads it with `Affine.of`.
    """
    constant = Const(f"{name}_constant")
    return (
        (generic.Mul | generic.Div)(source, constant).named(name)
        | generic.Sub(constant, source).named(name)
        | generic.Neg(source).named(name)
    )


def shifted(source: Expression, name: str = "arithmetic") -> Expression:
    """The pattern of source + c or source - c, where c is a constant. The node gets the label `name`."""
    return (generic.Add | generic.Sub)(source, Const(f"{name}_constant")).named(name)


def scaled_or_shifted(source: Expression, name: str = "arithmetic") -> Expression:
    """The pattern of any one scale or shift of `source`. The node gets the label `name`."""
    return scaled(source, name) | shifted(source, name)


@attrs.frozen(eq=False)
class Affine:
    """x * scale + shift, held in float64 or in Python's integers. A part that is absent is None."""

    scale: Array | None = None
    shift: Array | None = None

    @staticmethod
    def of(arithmetic: Node) -> Affine:
        """What a node that `scaled_or_shifted` matched does to its operand."""
        role, dtype = arithmetic.facts.role, arithmetic.output.dtype
        if dtype is None:
            raise Decline(f"the type of {arithmetic.output} is not known")
        wide = np.float64 if dtype.is_float else object
        if role == "Neg":
            return Affine(np.array(-1, wide))
        weights = [value.weight for value in arithmetic.inputs if value is not None and value.weight is not None]
        if len(weights) != 1:
            raise Decline(f"{arithmetic} has only constant operands")
        constant = weights[0].array.astype(wide)
        if dtype.is_float and not np.isfinite(constant).all():
            raise Decline(f"the constant of {arithmetic} is not finite")
        if role == "Mul":
            return Affine(constant)
        if role == "Add":
            return Affine(None, constant)
        if role == "Sub":
            if arithmetic.inputs[1] is source_of(arithmetic):  # constant - x
                return Affine(np.array(-1, wide), constant)
            return Affine(None, np.asarray(-constant, wide))
        if not dtype.is_float:
            raise Decline("integer division truncates")
        if (np.abs(constant) < np.finfo(np.float64).tiny).any():
            raise Decline(f"{arithmetic} divides by zero")
        return Affine(np.asarray(1 / constant))

    def then(self, outer: Affine) -> Affine:
        """The map that applies this one first, and then `outer`."""
        scale, shift = self.scale, self.shift
        with np.errstate(all="ignore"):
            if outer.scale is not None:
                scale = outer.scale if scale is None else np.asarray(scale * outer.scale, scale.dtype)
                shift = None if shift is None else np.asarray(shift * outer.scale, shift.dtype)
            if outer.shift is not None:
                shift = outer.shift if shift is None else np.asarray(shift + outer.shift, shift.dtype)
        return Affine(scale, shift)

    @property
    def parts(self) -> list[Array]:
        """The scale and the shift, as far as they are present."""
        return [part for part in (self.scale, self.shift) if part is not None]


def source_of(arithmetic: Node) -> Value:
    """The operand of a scale or shift that is not its constant."""
    values = [value for value in arithmetic.inputs if value is not None]
    return next((value for value in values if value.weight is None), values[0])


def check_cancellation(offset: Array, dtype: DType | None) -> None:
    """Decline if `offset` is so large that adding it at another point of a sum would visibly change the result."""
    if dtype is None or not np.abs(offset).max(initial=0) * max(dtype.eps, DType.F32.eps) <= _CANCELLING:
        raise Decline(f"a shift this large would cancel digits in {dtype}")


def merged_terms(earlier: Array, later: Array, dtype: DType | None) -> Array:
    """The sum of two terms that were added one after the other."""
    check_terms_merge(earlier, later, dtype)
    return np.asarray(earlier + later)


def check_terms_merge(earlier: Array, later: Array, dtype: DType | None) -> None:
    """Decline if one of two terms is huge, as a mask is. The other one would be rounded in a new way."""
    limit = _HUGE_TERM if dtype is not None and dtype.bits >= 32 else _HUGE_HALF_TERM
    if ((earlier != 0) & (later != 0) & (np.maximum(np.abs(earlier), np.abs(later)) > limit)).any():
        raise Decline(f"a shift this large would cancel digits in {dtype}")


def check_range(numbers: Array, dtype: DType | None) -> None:
    """Decline unless each number is zero or a normal number of the float type."""
    assert dtype is not None
    sizes, largest = np.abs(numbers), dtype.limits[1]
    if not (sizes <= largest).all():
        raise Decline(f"a constant would overflow {dtype}")
    smallest_normal = 4 / largest
    if ((sizes != 0) & (sizes < smallest_normal)).any():
        raise Decline(f"a constant would underflow {dtype}")
