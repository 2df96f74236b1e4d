"""The part of the optimization page on an error budget: size against error, and the bits along the model."""

from __future__ import annotations

import math
from collections.abc import Iterator

from regraft.cli.pages.markup import Markup, number, table, tag
from regraft.cli.summary import describe_precision
from regraft.errors import byte_size
from regraft.rewrite.sampling import Precision

_WIDTH, _HEIGHT = 540, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, _WIDTH - 14, 14, _HEIGHT - 38
_BLUE, _GREY, _RULE = "#2f6fb5", "#8b95a5", "#e6eaf0"
_HIGHEST_QSNR = 150.0  # where a model without any error is drawn
_BIT_COLOURS = {4: "#9cc3ec", 8: _BLUE, 16: "#e0a23c", 32: "#b5452f"}


def precision_sections(precision: Precision) -> Iterator[Markup]:
    yield tag("h2", "Precision")
    yield tag("p", describe_precision(precision))
    charts = [_chart("Size against error", _size_against_error(precision))]
    charts += [_chart("Bits along the model", _bits(precision))] if precision.layers else []
    yield tag("div", *charts, class_="columns")
    outputs = (
        tag("tr", tag("td", name), number(qsnr, f"{qsnr:.1f}"), _budget_cell(precision.budget.get(name)))
        for name, qsnr in precision.qsnr.items()
    )
    yield table(("output", "QSNR dB", "budget"), outputs, numbers=(1, 2))
    rows = [
        tag(
            "tr",
            number(place),
            tag("td", layer.name),
            tag("td", layer.op, class_="short"),
            *cells,
            tag("td", layer.why),
        )
        for place, layer in enumerate(precision.layers, 1)
        for cells in [(number(layer.elements), number(layer.bits))]
    ]
    if rows:
        listed = table(("#", "layer", "op", "numbers", "bits", "why not fewer"), rows, numbers=(0, 3, 4))
        yield tag("details", tag("summary", "The bits of each layer"), listed)


def _budget_cell(decibels: float | None) -> Markup:
    return number(decibels, "" if decibels is None else f"{decibels:g}")


def _chart(title: str, parts: Iterator[Markup]) -> Markup:
    drawing = tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), drawing)


def _level(y: float, text: str) -> Iterator[Markup]:
    yield tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke=_RULE)
    yield _label(text, _LEFT - 8, y + 4, "end")


def _label(text: str, x: float, y: float, anchor: str = "middle") -> Markup:
    return tag("text", text, x=x, y=y, text_anchor=anchor, class_="quiet")


def _size_against_error(precision: Precision) -> Iterator[Markup]:
    result = precision.weight_bytes, min(precision.qsnr.values(), default=math.inf)
    points = [(size, min(qsnr, _HIGHEST_QSNR)) for size, qsnr in (*precision.tried, result) if qsnr > -math.inf]
    budget = min(precision.budget.values(), default=None)
    levels = [qsnr for _, qsnr in points] + ([] if budget is None else [budget])
    low, high = 10 * math.ceil(min(levels, default=0) / 10 - 1), 10 * math.floor(max(levels, default=0) / 10 + 1)
    widest = 1.08 * max((size for size, _ in points), default=0) or 1

    def y(qsnr: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (qsnr - low) / (high - low)

    for level in range(low, high + 1, 10 * math.ceil((high - low) / 80)):
        yield from _level(y(level), f"{level} dB")
    for share in (0, 0.3, 0.6, 0.9):
        yield _label(byte_size(round(share * widest)), _LEFT + share * (_RIGHT - _LEFT), _BOTTOM + 16)
    yield _label("weights of the models that were tried (grey) and of the result (blue)", _WIDTH / 2, _HEIGHT - 4)
    if budget is not None:
        yield tag("line", x1=_LEFT, x2=_RIGHT, y1=y(budget), y2=y(budget), stroke=_BLUE, stroke_dasharray="5 4")
        yield _label("budget", _LEFT + 4, y(budget) - 4, "start")
    for place, (size, qsnr) in enumerate(points, 1):
        radius, colour = (6, _BLUE) if place == len(points) else (3.5, _GREY)
        tip, x = tag("title", f"{byte_size(size)}, {qsnr:.1f} dB"), _LEFT + (_RIGHT - _LEFT) * size / widest
        yield tag("circle", tip, cx=x, cy=y(qsnr), r=radius, fill=colour)


def _bits(precision: Precision) -> Iterator[Markup]:
    """The area of a bar is its layer's share of the file."""
    most, total = (
        max(layer.bits for layer in precision.layers),
        sum(max(layer.elements, 1) for layer in precision.layers),
    )
    for bits in (bits for bits in (0, *_BIT_COLOURS) if bits <= most):
        yield from _level(_BOTTOM - (_BOTTOM - _TOP) * bits / most, f"{bits} bits")
    yield _label("layers in running order, each as wide as it has numbers", _WIDTH / 2, _HEIGHT - 4)
    x = float(_LEFT)
    for layer in precision.layers:
        # A fifth of the width is shared out evenly, so that small layers show.
        width = (_RIGHT - _LEFT) * (0.8 * max(layer.elements, 1) / total + 0.2 / len(precision.layers))
        height = (_BOTTOM - _TOP) * layer.bits / most
        tip = tag("title", f"{layer.op} '{layer.name}': {layer.bits} bits" + (f"; {layer.why}" if layer.why else ""))
        paint = {"fill": _BIT_COLOURS.get(layer.bits, _GREY), "stroke": "#fff", "stroke_width": 0.3}
        yield tag("rect", tip, x=x, y=_BOTTOM - height, width=width, height=height, **paint)
        x += width
