"""The page and the DOT graph of `regraft compare --report`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from regraft.cli.output import METRIC_TITLES, figure_text
from regraft.cli.pages.markup import Markup, figures, number, page, table, tag
from regraft.execute.inspection.comparison import Comparison, LayerError
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node
from regraft.ir.printer import printable, to_dot

# Nine bands of equal width in dB, from little error to much.
_COLOURS = ("#fffbd6", "#fdeeaa", "#fcdb80", "#fbbd5a", "#f7993f", "#ee6f31", "#d94527", "#b32222", "#7d0f1c")
_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 1130, 260, 70, 14, 36


class _Scale:
    """Places a QSNR between the best and the worst of a comparison. What is past the threshold gets the colours."""

    def __init__(self, comparison: Comparison) -> None:
        scores = [layer.score for layer in comparison.layers] + [comparison.threshold]
        finite = sorted(score for score in scores if math.isfinite(score)) or [0]
        # A tensor that holds a huge mask scores hundreds of dB, and would squeeze all others into one line.
        usual = min(finite[-1], finite[len(finite) // 2] + 60)
        highest = max(usual, comparison.threshold) if math.isfinite(comparison.threshold) else usual
        self.worst, self.best = 10 * math.floor(finite[0] / 10), 10 * math.floor(highest / 10) + 10
        self._palest = max(min(comparison.threshold + 10, self.best), self.worst + 10)

    def band(self, score: float) -> int:
        share = (self._palest - score) / (self._palest - self.worst)
        return int(min(max(share * len(_COLOURS), 0), len(_COLOURS) - 1))

    def colours(self, score: float) -> tuple[str, str]:
        """The colours of the background and of the text, for a tensor with this QSNR."""
        band = self.band(score)
        return "#ffffff" if score == math.inf else _COLOURS[band], "#ffffff" if band >= 6 else "#1d2430"

    def y(self, score: float) -> float:
        """The height of a QSNR in the chart. More error lies higher, and no error lies on the bottom line."""
        floor = _HEIGHT - _BOTTOM
        share = (min(max(score, self.worst), self.best) - self.worst) / (self.best - self.worst)
        return floor if score == math.inf else _TOP + share * (floor - _TOP - 24)


def comparison_page(comparison: Comparison, reference: str, test: str, findings: Sequence[str]) -> str:
    scale, layers = _Scale(comparison), comparison.layers
    unpaired = {
        "only in the reference": comparison.only_in_reference,
        "only on the tested side": comparison.only_in_test,
        "not compared": [f"{name}: {reason}" for name, reason in comparison.not_compared.items()],
    }
    lists = [
        tag("details", tag("summary", f"{len(names):,} {title}"), tag("ul", *(tag("li", name) for name in names)))
        for title, names in unpaired.items()
        if names
    ]
    mode = "Error of each layer alone" if comparison.isolated else "Error accumulated along the model"
    return page(
        f"{test} against {reference}",
        *(tag("p", line) for line in findings),
        figures(
            ("paired tensors", f"{len(layers):,}"),
            (f"below {comparison.threshold:g} dB", f"{len(comparison.past_threshold):,}"),
            ("lowest QSNR", f"{min((layer.score for layer in layers), default=math.inf):.1f} dB"),
            ("unpaired", f"{sum(map(len, unpaired.values())):,}"),
            ("samples", f"{comparison.samples:,}"),
        ),
        *lists,
        tag("h2", mode),
        tag("svg", *_chart(comparison, scale), viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=mode),
        tag("h2", "Tensors ", tag("span", "(click a heading to sort)", class_="quiet")),
        table(
            ("#", "tensor", "op", *METRIC_TITLES.values()),
            (_row(index, layer, scale) for index, layer in enumerate(layers)),
            numbers=(0, *range(3, 3 + len(METRIC_TITLES))),
        ),
    )


def _chart(comparison: Comparison, scale: _Scale) -> Iterator[Markup]:
    layers, right = comparison.layers, _WIDTH - 10
    stride = 10 * math.ceil((scale.best - scale.worst) / 80)
    for level in (*range(scale.best, scale.worst - 1, -stride), math.inf):
        y = scale.y(level)
        yield tag("line", x1=_LEFT, x2=right, y1=y, y2=y, stroke="#e6eaf0")
        if level == math.inf:
            text = "equal"
        elif level == scale.best:
            text = f"≥ {level} dB"
        else:
            text = f"{level} dB"
        yield tag("text", text, x=_LEFT - 8, y=y + 4, text_anchor="end", class_="quiet")
    if math.isfinite(comparison.threshold):
        y = scale.y(comparison.threshold)
        yield tag("line", x1=_LEFT, x2=right, y1=y, y2=y, stroke="#2f6fb5", stroke_dasharray="5 4")
        yield tag("text", "threshold", x=right, y=y - 4, text_anchor="end", class_="quiet")
    places = [
        (_LEFT + (right - _LEFT) * (i + 0.5) / len(layers), scale.y(layer.score)) for i, layer in enumerate(layers)
    ]
    for index in range(0, len(layers), 10 ** int(math.log10(max(len(layers) / 2, 1)))):
        yield tag("text", index, x=places[index][0], y=_HEIGHT - 18, text_anchor="middle", class_="quiet")
    caption = "tensors in running order; higher is more error"
    yield tag("text", caption, x=(_LEFT + right) / 2, y=_HEIGHT - 3, text_anchor="middle", class_="quiet")
    line = [f"{x:.1f},{y:.1f}" for layer, (x, y) in zip(layers, places, strict=True) if layer.score < scale.best]
    yield tag("polyline", points=" ".join(line), fill="none", stroke="#d3d9e2")
    for index, (layer, (x, y)) in enumerate(zip(layers, places, strict=True)):
        tip = tag("title", f"{layer.name} ({layer.op}): {layer.problem or f'{layer.score:.1f} dB'}")
        paint = {"fill": scale.colours(layer.score)[0], "stroke": "#6b7686", "stroke_width": 0.5}
        yield tag(
            "a", tag("circle", tip, cx=x, cy=y, r=2 if layer.score == math.inf else 3.5, **paint), href=f"#t{index}"
        )


def _row(index: int, layer: LayerError, scale: _Scale) -> Markup:
    about = [f"as {layer.test_name}"] if layer.test_name != layer.name else []
    if layer.problem:
        about.append(layer.problem)
    name = tag("td", layer.name, *(tag("div", line, class_="quiet") for line in about), title=layer.node or None)
    ground, ink = scale.colours(layer.score)
    shown = "fails" if layer.problem else figure_text("qsnr", layer.qsnr)
    cells = [number(layer.score, shown, f"background: {ground}; color: {ink}")]
    cells += [number(getattr(layer, key), figure_text(key, getattr(layer, key))) for key in list(METRIC_TITLES)[1:]]
    return tag("tr", number(index), name, tag("td", layer.op, class_="short"), *cells, id=f"t{index}")


def comparison_dot(comparison: Comparison, graph: Graph) -> str:
    """The tested graph, each node in the colour of its worst tensor; grey is unpaired."""
    scale = _Scale(comparison)
    worst = {layer.test_name: layer for layer in reversed(comparison.ranked)}

    def style(node: Node) -> dict[str, str]:
        layers = [worst[value.name] for value in node.outputs if value.name in worst]
        if not layers:
            return {"fillcolor": "#e6eaf0"}
        layer = min(layers, key=lambda layer: layer.score)
        ground, ink = scale.colours(layer.score)
        lines = node.op, node.label, layer.problem or ("equal" if layer.score == math.inf else f"{layer.score:.1f} dB")
        return {"fillcolor": ground, "fontcolor": ink, "label": "\n".join(map(printable, lines))}

    return to_dot(graph, style)
