"""Rounds the rows of a weight to a grid, so that their products with the samples' activations change little.

`products` are the mean products of the activation's elements, as `Moments.products` gives them, or None.
"""

from __future__ import annotations

import attrs
import numpy as np

from regraft import Array

_BATCH = 64  # columns whose errors are handed on together
_SHRINKS = (1.0, 0.92, 0.84)  # a coarse grid does better if it clips a little
# To try as a scale for each column: powers of its largest weight, and of its activation's mean square.
_COLUMN_POWERS = ((0.5, -0.25), (0.5, -0.125), (0.25, -0.125), (0.0, -0.25), (0.75, 0.0))


@attrs.frozen(eq=False)
class Grid:
    """Codes from `low` to `high`, with a scale for each `block` elements of a row, held in `scale_type`."""

    low: int
    high: int
    block: int
    scale_type: type = np.float32
    scales_columns: bool = False  # each column may have a scale too


@attrs.frozen(eq=False)
class Rounded:
    codes: Array  # [groups, rows, length]
    scales: Array  # [groups, rows, blocks]
    columns: Array | None  # [1, 1, length]

    def real(self) -> Array:
        blocks = self.codes.reshape(*self.scales.shape, -1) * self.scales[..., None].astype(np.float32)
        rows: Array = blocks.reshape(self.codes.shape)
        return rows if self.columns is None else rows * self.columns


def energy(error: Array, products: Array | None) -> float:
    """The mean square, summed over the rows, of what an error in the weight adds to the layer's result."""
    if products is None or products.ndim == 2:
        return float((np.square(error).sum(axis=1, dtype=np.float64) * (1 if products is None else products)).sum())
    size = products.max()  # float32 has too little range for some
    return float(np.einsum("gnk,gnk", error @ (products / size).astype(np.float32), error, dtype=np.float64) * size)


def rounded(rows: Array, grid: Grid, products: Array | None, scales: Array | None = None) -> Rounded:
    """`rows` is float32, as [groups, rows, length]. The `scales` are chosen here unless they are given."""
    squares = products if products is None or products.ndim == 2 else np.einsum("gkk->gk", products)
    importance = np.ones(rows.shape[::2], np.float32) if squares is None else (squares / squares.max()).astype("f4")
    columns = _column_scales(rows, grid, importance) if grid.scales_columns else None
    if columns is not None:
        rows, importance = rows / columns, importance * np.square(columns[0])
    scales = _scales(rows, grid, importance) if scales is None else scales
    if products is None or products.ndim == 2:
        codes = _nearest(rows.reshape(*scales.shape, -1), scales[..., None], grid).reshape(rows.shape)
    else:
        products = products if columns is None else products * columns * columns.swapaxes(1, 2)
        codes = _compensated(rows, scales.astype(np.float32), grid, products)
    return Rounded(codes.astype(np.int8), scales, columns)


def _nearest(numbers: Array, scales: Array, grid: Grid) -> Array:
    codes: Array = np.rint(numbers / scales)
    return np.clip(codes, grid.low, grid.high, out=codes)


def _scales(rows: Array, grid: Grid, importance: Array) -> Array:
    """Never 0. Where the grid has one more code below zero than above, a scale takes the sign that makes use of it."""
    blocks = rows.reshape(*rows.shape[:2], -1, grid.block)
    lowest, highest = blocks.min(axis=-1), blocks.max(axis=-1)
    if grid.low == -grid.high:
        widest = np.maximum(-lowest, highest) / grid.high
    else:
        widest = np.where(-lowest > highest, lowest, highest) / grid.low
    tiny = np.finfo(grid.scale_type).smallest_subnormal if grid.scale_type is np.float16 else np.float32(1e-30)
    choices = [_held(widest * shrink, tiny, grid) for shrink in (_SHRINKS if grid.high < 16 else (1.0,))]
    if len(choices) == 1:
        return choices[0]
    weights = importance.reshape(len(rows), 1, -1, grid.block)
    errors = []
    for scales in (choice[..., None].astype(np.float32) for choice in choices):
        errors.append((np.square(_nearest(blocks, scales, grid) * scales - blocks) * weights).sum(axis=-1))
    return np.asarray(np.choose(np.argmin(errors, axis=0), choices))


def _held(scales: Array, tiny: np.floating, grid: Grid) -> Array:
    return np.asarray(np.copysign(np.maximum(np.abs(scales), tiny), scales), grid.scale_type)


def _column_scales(rows: Array, grid: Grid, importance: Array) -> Array | None:
    """They give a finer grid to columns that are small, or that meet large activations. None if that does not help."""
    sizes = np.abs(rows[0, :: max(1, rows.shape[1] // 2048)])
    largest = np.maximum((sizes / np.maximum(sizes.max(axis=1, keepdims=True), 1e-30)).max(axis=0), 1e-4)
    weights = importance[0].astype(np.float64)

    def error(columns: Array) -> float:
        steps = (sizes / columns).reshape(len(sizes), -1, grid.block).max(axis=-1).astype(np.float64)
        return float((np.square(steps) * (weights * np.square(columns)).reshape(-1, grid.block).sum(axis=-1)).sum())

    choices = [largest**a * np.maximum(weights, 1e-12) ** b for a, b in _COLUMN_POWERS]
    best = min((np.asarray(choice / np.median(choice), np.float32) for choice in choices), key=error)
    return best.reshape(1, 1, -1) if error(best) < 0.8 * error(np.ones_like(best)) else None


def _compensated(rows: Array, scales: Array, grid: Grid, products: Array) -> Array:
    """Rounds column by column, the weightiest first, and moves the later columns to make up for each error.

    This is GPTQ (Frantar et al., 2022).
    """
    length = rows.shape[2]
    order = np.argsort(-np.einsum("gkk->k", products), kind="stable")
    products = products[:, order][:, :, order]
    roots = np.sqrt(np.einsum("gkk->gk", products))
    # The factor of the inverse that is wanted is the inverse of the factor in reverse order.
    lower = np.linalg.cholesky((products / roots[:, :, None] / roots[:, None, :])[:, ::-1, ::-1])
    spread = np.linalg.inv(lower)[:, ::-1, ::-1] / roots[:, None, :]
    spread = (spread / np.einsum("gkk->gk", spread)[:, :, None]).astype(np.float32)
    pending, steps = np.ascontiguousarray(rows.swapaxes(1, 2)[:, order]), np.ascontiguousarray(scales.swapaxes(1, 2))
    codes = np.empty(pending.shape, np.int8)
    for start in range(0, length, _BATCH):
        stop = min(start + _BATCH, length)
        for place in range(start, stop):  # a column that is done holds its error
            column, step = pending[:, place], steps[:, order[place] // grid.block]
            column -= (spread[:, None, start:place, place] @ pending[:, start:place])[:, 0]
            codes[:, order[place]] = nearest = _nearest(column, step, grid)
            column -= nearest * step
        pending[:, stop:] -= spread[:, start:stop, stop:].swapaxes(1, 2) @ pending[:, start:stop]
    return codes.swapaxes(1, 2)
