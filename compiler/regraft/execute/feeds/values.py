"""Values for one input, in keeping with what the model does with it."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from regraft.errors import RegraftError
from regraft.execute.feeds.roles import Usage
from regraft.ir.shapes import element_count
from regraft.ir.types import Array, ContainerType, DType, TensorType, Type

# "faint" is "varied" with small floats.
Style: TypeAlias = Literal["varied", "faint", "positive", "ones", "zeros"]

_FAINT = 0.03
_PATCH = 16  # pixels
_SEGMENTS = 4
_LARGE = 1 << 20  # elements; more are not drawn in float64 first
_WORDS = ("a", "graph", "Two words", "", "naïve", "7")


def has_faint_form(type: Type | None, usage: Usage) -> bool:
    """Whether the style "faint" gives the input other values than "varied" does."""
    if not isinstance(type, TensorType) or usage.kinds & {"mask", "setting"} or element_count(type.shape) == 1:
        return False
    return type.dtype is None or (type.dtype.is_float and type.dtype.bits >= 32)


@attrs.frozen
class Drawer:
    """`number` says which feed it is; `limit` bounds indices, offsets and lengths."""

    random: np.random.Generator
    number: int
    style: Style
    usage: Usage
    limit: int | None

    @property
    def _is_varied(self) -> bool:
        return self.style in ("varied", "faint")

    def draw(self, type: Type | None, shape: tuple[int, ...], name: str) -> Any:
        if isinstance(type, ContainerType) and type.kind == "sequence":
            return [self.draw(type.element, shape, name) for _ in range(2 + self.number % 2)]
        if isinstance(type, ContainerType) and type.kind == "optional":
            return self.draw(type.element, shape, name)
        if not isinstance(type, TensorType):
            raise RegraftError(f"no values can be generated for the input '{name}' of type {type}; give --inputs")
        dtype = type.dtype or DType.F32
        if dtype is DType.STRING:
            return np.array(self.random.choice(_WORDS, shape), object)
        if self.style in ("ones", "zeros") and not dtype.is_float:
            return np.full(shape, self.style == "ones").astype(dtype.numpy)
        if dtype is DType.BOOL:
            return self._booleans(shape)
        if dtype.is_float or dtype.kind == "complex":
            return np.asarray(self._floats(shape, dtype)).astype(dtype.numpy, copy=False)
        low, high = dtype.limits
        return np.asarray(np.clip(self._integers(shape, dtype), max(low, -(2**62)), min(high, 2**62))).astype(
            dtype.numpy
        )

    def _booleans(self, shape: tuple[int, ...]) -> Array:
        if math.prod(shape) == 1:
            return np.full(shape, self.number % 2 == 0)
        flags: Array = self.random.random(shape) < 0.6
        flags[..., :1] |= len(shape) > 1  # it may be an attention mask, which must not hide a whole row
        return flags

    def _floats(self, shape: tuple[int, ...], dtype: DType) -> Array:
        random, style, is_second = self.random, self.style, self.number % 2 == 1
        if "mask" in self.usage.kinds:
            return self._mask(shape)
        if not self._is_varied or "setting" in self.usage.kinds:
            low, high = {"ones": (1.0, 2.0), "zeros": (0.0, 0.01)}.get(style, (0.25, 1.0))
            return random.uniform(low, high, shape)
        is_large = math.prod(shape) > _LARGE and dtype is not DType.F64
        values: Array = random.standard_normal(shape, np.float32 if is_large else np.float64)
        if math.prod(shape) == 1:
            return np.abs(values) * (-1 if is_second else 1)
        if style == "faint":
            return values * _FAINT if dtype.bits >= 32 else values
        if is_second and "image" in self.usage.kinds and min(shape[2:]) > 2 * _PATCH:
            # A deep network averages plain noise away, so this one has flat areas, edges and textured patches.
            values *= self._patches((shape[0], 1, *shape[2:])) > 0.5
            values += self._patches(shape)
            return values
        if is_second and dtype.bits >= 32:
            draws = random.random(shape, np.float32 if is_large else np.float64)
            values[draws < 0.1] *= 6  # to reach clamps and the tails of activations
        return values

    def _patches(self, shape: tuple[int, ...]) -> Array:
        *leading, height, width = shape
        coarse = self.random.standard_normal((*leading, height // _PATCH + 1, width // _PATCH + 1)).astype(np.float32)
        return coarse.repeat(_PATCH, -2).repeat(_PATCH, -1)[..., :height, :width]

    def _integers(self, shape: tuple[int, ...], dtype: DType) -> Array:
        random, kinds, choices = self.random, self.usage.kinds, self.usage.choices
        limit, size, varied = max(self.limit or 1, 1), math.prod(shape), self._is_varied
        if "size" in kinds and self.limit is not None:
            return np.full(shape, self.limit)
        if "offsets" in kinds:
            starts = np.sort(random.choice(limit, size, replace=size > limit))
            if "bounds" in kinds and "extended" not in kinds:
                starts[-1:] = limit
            starts[:1] = 0
            return starts.reshape(shape)
        if "segments" in kinds:
            return np.sort(random.integers(0, _SEGMENTS, size)).reshape(shape)
        if "count" in kinds:
            return np.full(shape, _SEGMENTS)
        if "index" in kinds:
            return random.integers(0, limit, shape)
        if "shape" in kinds:
            return np.array([1] * (size - 1) + [-1])[:size].reshape(shape)
        if "length" in kinds:
            lengths = random.integers((limit + 1) // 2, limit + 1, size)
            lengths[:1] = limit
            return lengths.reshape(shape)
        if "mask" in kinds:
            return self._mask(shape)
        if size == 1 and choices:
            # The value after the last choice takes the branch for "none of them".
            options = [*map(int, choices), int(max(choices)) + 1]
            return np.full(shape, options[self.number % (len(options) if varied else len(choices))])
        if dtype.bits <= 8 and varied:
            return random.integers(int(dtype.limits[0]), int(dtype.limits[1]) + 1, shape) | (size < 64)
        values = random.integers(1, 10 if varied and size > 4 else 4, shape)  # never 0: it may be a divisor
        if varied and self.number % 2 and dtype.kind == "int" and size > 1:
            values *= random.choice([-1, 1], shape)
        if choices:
            chosen = random.choice(np.array(choices).astype(np.int64), shape)
            values = np.where(random.random(shape) < (0.3 if len(choices) < 8 else 1), chosen, values)
        return values

    def _mask(self, shape: tuple[int, ...]) -> Array:
        """Ones, with padding at the end of each row but the first."""
        mask = np.ones(shape, np.int64)
        if self._is_varied and mask.size and shape:
            for row in mask.reshape(-1, shape[-1])[1:]:
                row[self.random.integers((len(row) + 1) // 2, max(len(row), 2)) :] = 0
        return mask
