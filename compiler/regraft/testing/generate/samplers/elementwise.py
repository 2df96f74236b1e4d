"""Ops that work on each element by itself."""

from __future__ import annotations

import attrs
import numpy as np

from regraft.dialects.onnx.io.types import DTYPES, code_of
from regraft.dialects.onnx.ops.schemas import ARITHMETIC, COMPARISONS, UNARY
from regraft.ir.types import DType
from regraft.match.conditions import is_predicate
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import partner_shape
from regraft.testing.generate.samplers.schemas import USUAL_TYPES, vary_attributes
from regraft.testing.generate.sites import Samplers, Site, Unfit, Wish, dims, like, only

SAMPLERS = Samplers()


@SAMPLERS.of(UNARY)
def unary(site: Site) -> None:
    name = site.op.name
    style = "positive" if name in ("Log", "Sqrt", "Acosh") else site.wish.style
    site.operand(0, attrs.evolve(site.wish, style=style, data=site.wish.data if name == "Identity" else None))
    if name == "Gelu":
        site.attribute("approximate", [None, "tanh", "none"], "none")
    if name == "Celu":
        site.attribute("alpha", [None, 0.5, 2.0])
    if site.op.dialect == "onnx":
        vary_attributes(site)


@SAMPLERS.of("IsNaN IsInf")
def classification(site: Site) -> None:
    site.operand(0, Wish(None, site.wish.shape, site.wish.ranks))
    vary_attributes(site)


def broadcast(site: Site, indices: range, wish: Wish) -> None:
    """Operands of one type whose shapes broadcast."""
    first, *others = site.in_order(indices)
    leader = site.operand(first, wish)
    shape = dims(leader)
    for index in others:
        draw, small = site.draw.at(index), site.is_constant(index)
        other = partner_shape(draw, site.palette, shape, grows=wish.shape is None, small=small)
        if site.stated(index) is not None and not draw.chance(0.3):
            other = ()
        if wish.shape is not None and shape != wish.shape:
            other = wish.shape
        site.operand(index, like(leader, other, wish.style, stored=0.15))


@SAMPLERS.of(ARITHMETIC)
def arithmetic(site: Site) -> None:
    name = site.op.name
    count = site.count() if name in ("Min", "Max", "Sum", "Mean") else 2
    broadcast(site, range(count), attrs.evolve(site.wish, data=None, stored=0.04))
    dtype = site.inputs[0].dtype
    if name == "Mod" and site.op.dialect == "onnx":
        site.attribute("fmod", [1] if dtype and dtype.is_float else [None, 1], 0)
    if name == "BitShift":
        site.attribute("direction", ["LEFT", "RIGHT"])


@SAMPLERS.of(COMPARISONS)
def comparison(site: Site) -> None:
    broadcast(site, range(2), Wish(None, site.wish.shape, site.wish.ranks))


@SAMPLERS.of("Where")
def where(site: Site) -> None:
    wish, flags = site.wish, only(DType.BOOL)
    if site.in_order(range(3))[0] == 0 and not site.is_constant(0):
        shape = dims(site.operand(0, Wish(flags, wish.shape, wish.ranks)))
        broadcast(site, range(1, 3), wish.shaped(partner_shape(site.draw, site.palette, shape, wish.shape is None)))
        return
    broadcast(site, range(1, 3), attrs.evolve(wish, data=None))
    shape = max(dims(site.inputs[1]), dims(site.inputs[2]), key=len)
    site.operand(0, Wish(flags, partner_shape(site.draw, site.palette, shape, wish.shape is None), stored=0.15))


@SAMPLERS.of("PRelu")
def prelu(site: Site) -> None:
    x = site.operand(0, site.wish.at_least(1))
    site.operand(1, like(x, partner_shape(site.draw, site.palette, dims(x), grows=False, small=True), "any"))


@SAMPLERS.of("Clip")
def clip(site: Site) -> None:
    x = site.operand(0, site.wish.at_least(0))
    for index, usual in ((1, (0, -1, 1, -2.5, 3)), (2, (6, 1, 2, 0, -0.5))):
        if site.has(index, 0.8):

            def offer(draw: Choices, usual: tuple[float, ...] = usual) -> object:
                number = site.palette.number(draw, x.dtype or DType.F32) if draw.chance(0.25) else draw.pick(usual)
                return usual[0] if np.isnan(number) else number

            site.parameter(index, offer, x.dtype)


@SAMPLERS.of("Cast")
def cast(site: Site) -> None:
    wish = site.wish
    source = site.drawing.dtype(site.draw.at("from"), None, fresh=site.draw.chance(0.5))
    x = site.operand(0, Wish(only(source), wish.shape, wish.ranks, data=wish.data))
    earlier = x.producer and x.producer.inputs and x.producer.inputs[0]

    def offer(draw: Choices) -> DType:
        repeated = draw.weighted({None: 5, x.dtype: 1} | ({earlier.dtype: 3} if earlier else {}))
        if repeated and (wish.dtypes is None or repeated in wish.dtypes):
            return repeated
        return site.drawing.dtype(draw, wish.dtypes, fresh=True)

    if is_predicate(site.conditions.get("to")):
        to = site.attribute("to", [code_of(dtype) for dtype in USUAL_TYPES])
    else:
        to = site.attribute("to", offer)
    if isinstance(to, int):
        if to not in DTYPES:
            raise Unfit(f"there is no type {to}")
        site.attributes["to"] = DTYPES[to]


@SAMPLERS.of("CastLike")
def cast_like(site: Site) -> None:
    site.operand(0, Wish(None, site.wish.shape, site.wish.ranks))
    site.operand(1, Wish(only(site.drawing.dtype(site.draw, site.wish.dtypes, fresh=True)), stored=0.5))


@SAMPLERS.of("Dropout")
def dropout(site: Site) -> None:
    site.operand(0, site.wish.at_least(0))
    if site.has(1):
        site.parameter(1, lambda draw: draw.pick((0.5, 0.0, 0.25)), DType.F32)
    if site.opset >= 12 and site.has(2, 0.5):
        site.parameter(2, lambda draw: draw.chance(0.5), DType.BOOL)
        site.attribute("seed", [1])  # so that two sessions agree
    if site.draw.chance(0.2) and site.opset >= 12:
        site.outputs = site.outputs or 2


@SAMPLERS.of("QuantizeLinear DequantizeLinear")
def quantization(site: Site) -> None:
    codes, floats = only(DType.U8, DType.I8), only(DType.F32)
    quantizes = site.op.name == "QuantizeLinear"
    x = site.operand(0, Wish(floats if quantizes else codes, site.wish.shape, site.wish.ranks, "weight", stored=0.3))
    shape: tuple[int, ...] = ()
    inner = x.producer if x.producer and x.producer.op in ("QuantizeLinear", "DequantizeLinear") else None
    if inner and inner.inputs[1] and not site.draw.chance(0.2):
        shape = dims(inner.inputs[1])
        for name in ("axis", "block_size"):
            site.attribute(name, [inner.attributes.get(name)])
    elif site.opset >= 13 and dims(x) and ("block_size" in site.conditions or site.draw.chance(0.35)):
        axis = site.axis(len(dims(x)), 1)
        shape = (dims(x)[axis],)
        if block := site.attribute("block_size", [None, None, 2, 3] if 0 not in dims(x) else [None]):
            shape = (*dims(x)[:axis], -(-shape[0] // block), *dims(x)[axis + 1 :])

    def repeated(draw: Choices, index: int, options: tuple[float, ...]) -> object:
        earlier = inner.inputs[index] if inner and index < len(inner.inputs) else None
        if earlier and earlier.const and earlier.shape == shape and not draw.chance(0.2):
            return earlier.const.array
        return np.resize(draw.shuffled(options), shape)

    site.parameter(1, lambda draw: repeated(draw, 1, (0.5, 0.1, 0.02, 1.0)), DType.F32)
    if site.has(2, 0.8):
        dtype = site.drawing.dtype(site.draw, codes, fresh=True) if quantizes else x.dtype
        points = (0, 0, 3, 128, 255) if dtype is DType.U8 else (0, 0, 3, -128, -5)
        site.parameter(2, lambda draw: repeated(draw, 2, points), dtype)
