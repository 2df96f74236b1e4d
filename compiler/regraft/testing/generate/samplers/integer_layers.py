"""Products and convolutions of 8-bit integers."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from regraft.ir.nodes import Value
from regraft.ir.types import DType
from regraft.testing.generate.samplers import windows
from regraft.testing.generate.sites import Samplers, Site, Unfit, Wish, dims, only

SAMPLERS = Samplers()
_POINTS = {DType.U8: (3, 0, 128, 255, 120), DType.I8: (3, 0, -128, -5, 127)}


def _codes(site: Site) -> frozenset[DType]:
    return only(site.draw.at("codes").weighted({DType.U8: 3, DType.I8: 1}))


def _weight(site: Site, index: int, x: Value, shape: Sequence[int]) -> Value:
    dtype = DType.I8 if x.dtype is DType.I8 or site.draw.at("signed").chance(0.6) else DType.U8
    return site.operand(index, Wish(only(dtype), tuple(shape), style="weight", stored=0.8))


def _numbers(site: Site, index: int, options: Sequence[float], dtype: DType | None, count: int | None = None) -> None:
    """One number, or `count` of them."""
    site.parameter(index, lambda draw: np.resize(draw.shuffled(options), () if count is None else count), dtype)


def _grids(site: Site, x: Value, w: Value, channels: int | None) -> None:
    """The zero points, and the scales if the op has any. The weight's may differ by channel."""
    is_single = site.draw.at("per channel").chance(0.6) or getattr(site.pattern(3), "rank", None) == 0
    count = None if is_single else channels
    if x.dtype not in _POINTS or w.dtype not in _POINTS:
        raise Unfit(f"{site.op} takes 8-bit integers")
    if "Integer" in site.op.name:
        if site.has(2, 0.8):
            _numbers(site, 2, _POINTS[x.dtype], x.dtype)
        if site.has(3, 0.7):
            _numbers(site, 3, _POINTS[w.dtype], w.dtype, count if "MatMul" in site.op.name else None)
        return
    for index, own in ((1, None), (4, count)):
        _numbers(site, index, (0.05, 0.1, 0.02, 0.25), DType.F32, own)
    _numbers(site, 6, (0.05, 0.5, 0.013, 2.0), DType.F32)
    _numbers(site, 2, _POINTS[x.dtype], x.dtype)
    _numbers(site, 7, _POINTS[x.dtype], x.dtype)
    # ONNX Runtime wants one zero point for all the filters of a convolution.
    site.parameter(5, lambda draw: np.full(() if count is None else count, draw.pick((0, 3))), w.dtype)


@SAMPLERS.of("MatMulInteger QLinearMatMul")
def product(site: Site) -> None:
    site.drawing.may_be_empty = False
    x = site.operand(0, Wish(_codes(site), ranks=range(2, 4)))
    shape, made = dims(x, 2), site.palette.size(site.draw)
    if 0 in (*shape, made):
        raise Unfit(f"{site.op} is not drawn on empty tensors")
    batch = shape[:-2] if site.draw.chance(0.15) else ()
    w = _weight(site, 1 if "Integer" in site.op.name else 3, x, (*batch, shape[-1], made))
    _grids(site, x, w, None if batch else dims(w, 1)[-1])


@SAMPLERS.of("ConvInteger QLinearConv")
def convolution(site: Site) -> None:
    site.drawing.may_be_empty = False
    site.wish = attrs.evolve(site.wish, dtypes=_codes(site))
    x, shape, made = windows.convolved(site)
    if 0 in dims(x):
        raise Unfit(f"{site.op} is not drawn on empty tensors")
    _grids(site, x, _weight(site, 1 if "Integer" in site.op.name else 3, x, shape), made)
    if site.op.name == "QLinearConv" and site.has(8):
        _numbers(site, 8, (40, -300, 0, 7, 1000), DType.I32, made)
