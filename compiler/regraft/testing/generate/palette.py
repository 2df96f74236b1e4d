"""Sizes and numbers: ordinary ones, and those on which rules tend to go wrong."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from regraft.ir.types import Array, DType
from regraft.testing.generate.choices import Choices, NamedChoice
from regraft.testing.generate.mentions import Mentions

Dims: TypeAlias = tuple[int, ...]

_SIZES = {
    "mixed": (2, 3, 4, 5, 6, 1),
    "equal": (3,),
    "ones": (1, 2, 1, 3, 4),
    "even": (2, 4),
    "zeros": (2, 3, 0, 1),
    "large": (2, 3, 1, 2),  # and among these, two sizes around a number that the rule mentions
}
SIZES = NamedChoice("sizes", {"mixed": 10, "equal": 5, "ones": 3, "even": 2, "zeros": 1, "large": 1})
_LANDMARKS = range(4, 2**16 + 1)  # smaller numbers are among the ordinary sizes
_MOST_ELEMENTS = 20_000, 300_000  # of one tensor: in any case, and in one with large sizes
# The axis along which broadcast constants run, with another number at each place. Only the search sets it.
CONSTANT_AXIS = NamedChoice("constant axis", {None: 1, 1: 0, -1: 0})
_THEMES = {None: 10, "huge": 1, "tiny": 0.5, "near one": 0.5, "zero": 0.3}
_NEAR_ONE = (1 + 2**-10, 1 - 2**-11, 1 + 2**-14, 1 + 2**-18, 1 - 2**-23)
_TINY = (1e-3, 1e-5, 1e-7, 1e-9, -1e-9, 1e-12, 1e-30)


class Palette:
    """What the sizes and constants of one case have in common.

    With `gentle`, few constants are special. With `rounds`, none lies at the ends of its type's range.
    """

    def __init__(
        self, draw: Choices, mentions: Mentions | None = None, gentle: bool = False, rounds: bool = False
    ) -> None:
        self.mentions = mentions or Mentions()
        self._landmarks = sorted(
            {int(abs(n)) for n in self.mentions.numbers if abs(n) % 1 == 0 and int(abs(n)) in _LANDMARKS}
        )
        large = 12 if max(self._landmarks, default=0) > 5 else 2
        kind = draw.named(SIZES, {"zeros": 0.1, "large": 0} if gentle else {"large": large})
        self._sizes = _SIZES[kind]
        self._large = [self._around(draw.at(f"large{n}")) for n in range(2)] if kind == "large" else []
        self.most_elements = int(np.clip(4 * max(self._large, default=0) ** 2, *_MOST_ELEMENTS))
        # A wrong axis shows only if it has the right one's size and a constant runs along it, so these go together.
        self.confuses_axes = len(self._sizes) == 1
        self.constant_axis = None if gentle else draw.named(CONSTANT_AXIS)
        self._gentle, self._rounds = gentle, rounds
        # Some faults need two special constants of one kind, as when their product overflows.
        self._theme = None if gentle else draw.weighted(_THEMES)
        self._earlier: list[Array] = []

    def size(self, draw: Choices) -> int:
        return draw.pick((*self._sizes, *self._large))

    def amount(self, draw: Choices, usual: Sequence[int], most: int = _LANDMARKS.stop) -> int:
        """A stride, a number of groups or the like: a usual one, or at times one next to a number of the rule's."""
        near = [n + step for n in self._landmarks for step in (0, 1, -1) if n + step <= most] if self._large else []
        return draw.pick(near) if near and draw.chance(0.15) else draw.pick(usual)

    def _around(self, draw: Choices) -> int:
        """A size on either side of a limit, or of several tiles with and without a remainder."""
        n, other = (draw.pick(self._landmarks or (8,)) for _ in range(2))
        aligned = (n // other + 1) * other
        options = [n + 1, n, 2 * n, 2 * n + 1, n + 2, n + n // 2, 3 * n, 3 * n + 2, n - 1, 2 * n - 1, 4 * n, aligned]
        return draw.pick(options + ([math.isqrt(n) + 1, n // 2 + 1] if n > 100 else []))

    def shape(self, draw: Choices, rank: int) -> Dims:
        sizes = draw.at("sizes")
        shape = [self.size(sizes) for _ in range(rank)]
        for axis in range(rank) if self._large else ():
            if math.prod(shape) > self.most_elements // 2 and shape[axis] > 3 and max(shape[axis + 1 :], default=0) > 3:
                shape[axis] = 2
        return tuple(shape)

    def constant(self, draw: Choices, name: str, dtype: DType, shape: Dims, style: str = "any") -> Array:
        """`style` is "any", "weight" (seldom special) or "positive"."""
        rng = generator(name, draw.below(4))
        plain = 6 if style == "any" and not (self._gentle or self.confuses_axes) else 30
        kind = draw.weighted(
            {"plain": plain, "filled": 7, "related": 1.5, "first": 1, "some": 1, "whole": 1, "eye": 0.5}
        )
        if self.constant_axis is not None and math.prod(shape) > 1:
            kind = "plain"
        elif self._theme and style == "any" and kind == "plain":
            kind = "filled"
        data: Any = elements(rng, dtype, shape, "plain")
        if dtype.is_integer and dtype.bits == 8 and draw.at("range").chance(0.5):  # as a quantizer fills it
            data = rng.integers(int(dtype.limits[0]), int(dtype.limits[1]) + 1, shape)
        elif dtype.is_integer:
            data = np.where(data == 0, 3, data)
        if dtype is DType.BOOL:
            data = data if kind == "plain" else np.full(shape, draw.chance(0.5))
        elif kind == "related" and (fitting := [a for a in self._earlier if a.size == 1 or a.shape == shape]):
            other = draw.pick(fitting).astype(np.float64)
            with np.errstate(all="ignore"):
                data = np.resize(draw.pick((other, -other, 1 / other)), shape)
        elif kind == "whole":
            data = rng.integers(-3, 5, shape)
        elif kind == "eye" and len(shape) >= 2:
            data = np.broadcast_to(np.eye(shape[-2], shape[-1]), shape)
        elif kind != "plain":
            mask = {"first": np.arange(data.size).reshape(shape) == 0, "some": rng.random(shape) < 0.5}.get(kind, True)
            data = np.where(mask, self.number(draw, dtype, style), data.astype(np.float64) if dtype.is_float else data)
        if style == "positive" and dtype is not DType.BOOL:
            data = np.where((data == 0) | ~np.isfinite(data), 1, np.abs(data))
        self._earlier.append(result := cast(data, dtype))
        return result

    def number(self, draw: Choices, dtype: DType, style: str = "any") -> Any:
        """A number that some rule may treat as special, or wrongly take for such a one."""
        kinds = {"one": 5, "zero": 5, "simple": 6, "near one": 2, "tiny": 2, "huge": 1.5, "not finite": 0.7}
        is_tame = self._gentle or (self._rounds and style != "any")
        kind = draw.weighted({"one": 1.0, "zero": 1, "simple": 1} if is_tame else kinds)
        if self._theme and not is_tame:
            kind = self._theme
        if self.mentions.numbers and draw.chance(0.3):
            number = draw.pick(self.mentions.numbers) * draw.weighted(
                {1: 6, 1 + 2**-11: 1, 1 + 2**-18: 1, 0.5: 1, -1: 0.5}
            )
        elif kind in ("one", "zero"):
            number = 1 if kind == "one" else draw.pick((0.0, 0.0, -0.0))
        elif kind == "simple":
            number = draw.pick((2, -1, 0.5, 3, 4, -2, 6, -0.5))
        elif not dtype.is_float:
            high = min(int(dtype.limits[1]), 2**31 - 1)
            number = draw.pick((7, -3, 100, high // 2 + 2, high))
        elif self._rounds and kind != "near one":
            # Regrouping moves overflow and underflow about. That is a fault only where ordinary numbers suffer it.
            small = _TINY[:1] if dtype.bits < 32 else _TINY[:-1]
            number = draw.pick((300, 100, -300) if kind == "huge" else small)
        elif kind == "huge":
            number = draw.pick((300, 1000, -300, 6e4) if dtype.bits < 32 else (100, 1e4, -1e4, 1e8, 1e20, 3e38))
        else:
            number = draw.pick({"near one": _NEAR_ONE, "tiny": _TINY}.get(kind, (math.inf, -math.inf, math.nan)))
        return cast(number, dtype)


def generator(name: str, seed: int) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()) + (seed << 32))


def cast(data: Any, dtype: DType) -> Array:
    array = np.asarray(data)
    if dtype is DType.STRING:
        return array.astype(object)
    with np.errstate(all="ignore"):
        if dtype.is_integer and array.dtype.kind == "f":
            array = np.nan_to_num(array, posinf=1, neginf=-1).clip(-(2**31) + 1, 2**31 - 1).astype(np.int64)
        return np.asarray((np.abs(array) if dtype.kind == "uint" else array).astype(dtype.numpy))


def elements(rng: np.random.Generator, dtype: DType, shape: Dims, style: str) -> Array:
    """Data for an input, in one of the styles of `cases.STYLES`, or "plain"."""
    if dtype is DType.BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    if style == "ties":
        return cast(rng.integers(-5, 6, shape) / 2 if dtype.is_float else rng.integers(-1, 3, shape), dtype)
    if style == "zeros":
        return cast(np.where(rng.random(shape) < 0.5, 0.0, -0.0), dtype)
    if not dtype.is_float:
        data = rng.integers(1, 10, shape) * (1 if style == "positive" else rng.choice((-1, 1), shape))
        if style in ("extreme", "infinite"):
            # Odd and above the lowest number, which kills a process that divides it by -1.
            high = int(min(dtype.limits[1], 2**63 - 1))
            data = np.sign(data) * rng.choice((high - 12, high // 2 + 2, min(2**24 + 1, high), 3), shape)
        return cast(data * 11 if style == "wide" else data, dtype)
    # Two decimals keep a counterexample readable, and are as awkward in binary as any other number.
    numbers = np.round(rng.standard_normal(shape) * 1.5, 2)
    numbers = np.where(numbers == 0, 0.3, numbers)
    if style == "positive":
        numbers = np.abs(numbers) + 0.25
    elif style in ("nan", "infinite", "extreme"):
        top = min(dtype.limits[1], 1e300)
        odd = {"nan": (math.nan,), "infinite": (math.inf, -math.inf)}.get(style, (top, -top, top**0.6, 1 / top))
        mask = rng.random(shape) < 0.25
        if mask.size:
            mask = mask | (np.arange(mask.size).reshape(shape) == rng.integers(mask.size * 3 // 2 + 1))
        numbers = np.where(mask, rng.choice(odd, shape), numbers)
    return cast(numbers * {"wide": 60, "small": 1e-3}.get(style, 1), dtype)


def partner_shape(draw: Choices, palette: Palette, shape: Dims, grows: bool = True, small: bool = False) -> Dims:
    """A shape that broadcasts with `shape`, and with `grows` may enlarge it. `small` favours scalars and vectors."""
    rank = len(shape)
    if small and rank and palette.constant_axis is not None:
        axis = palette.constant_axis % rank
        return (shape[axis],) + (1,) * (rank - axis - 1)
    weights = (
        {"scalar": 6, "axis": 6, "last": 3, "same": 2} if small else {"same": 10, "scalar": 2, "axis": 2, "last": 2}
    )
    if small and palette.confuses_axes:
        weights["axis"] *= 5
    kind = draw.weighted(weights | {"ones": 1, "mask": 1} | ({"higher": 1, "larger": 1} if grows else {}))
    if kind == "scalar":
        return ()
    if kind == "axis" and rank:
        axis = draw.pick((min(1, rank - 1), *range(rank)))
        leading = draw.pick((0, axis))  # broadcasting supplies the ones that are left out
        return (1,) * leading + (shape[axis],) + (1,) * (rank - axis - 1)
    if kind == "last":
        return shape[-1:]
    if kind == "ones":
        return (1,) * draw.between(min(1, rank), max(rank, 1) if grows else rank)
    if kind == "mask":
        return tuple(1 if draw.chance(0.5) else size for size in shape)[draw.below(rank + 1) :]
    if kind == "higher":
        return (draw.pick((1, 1, palette.size(draw))), *_ones_but_one(draw, shape))
    if kind == "larger":
        return tuple(palette.size(draw) if size == 1 else size for size in shape) or (palette.size(draw),)
    return shape


def _ones_but_one(draw: Choices, shape: Dims) -> Dims:
    """The shape with one size kept and 1 for the others. At times none is kept, or all are."""
    kept = draw.below(len(shape) + 2) - 1
    return tuple(size if kept in (axis, len(shape)) else 1 for axis, size in enumerate(shape))
