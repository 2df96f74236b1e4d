"""Small graphs as SVG, in rows from top to bottom."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import attrs

from regraft.cli.pages.markup import Markup, tag
from regraft.ir.printer import printable

_FILLS = {"removed": "#fde3df", "added": "#dcf2df", "kept": "#ffffff", "value": "#e8f0fb", "constant": "#f1f2f5"}
_HEIGHT, _ROW, _GAP, _MARGIN = 36, 62, 14, 6
_LONGEST_TEXT = 24


@attrs.define(eq=False)
class Box:
    kind: str  # a key of _FILLS, or "bend" for the place where a long edge crosses a row
    title: str = ""
    note: str = ""
    sources: list[Box] = attrs.field(factory=list)

    @property
    def width(self) -> float:
        letters = max(len(_short(self.title)) * (8.4 if self.is_op else 6.8), len(_short(self.note)) * 6.6)
        return 0 if self.kind == "bend" else letters + 20

    @property
    def is_op(self) -> bool:
        return self.kind not in ("value", "constant", "bend")


def draw(boxes: Sequence[Box], description: str) -> Markup:
    """Each box must come after its sources."""
    rows, edges = _rows(boxes)
    centres = _centres(rows, edges)
    left = min(centres[box] - box.width / 2 for box in centres) - _MARGIN
    width = max(centres[box] + box.width / 2 for box in centres) + _MARGIN - left
    places = {box: (centres[box] - left, _MARGIN + level * _ROW) for level, row in enumerate(rows) for box in row}
    shapes = []
    for box, sources in edges.items():
        for port, source in enumerate(sorted(sources, key=centres.__getitem__), 1):
            (x, y), (end, top) = places[source], places[box]
            end += box.width * (port / (len(sources) + 1) - 0.5)
            path = f"M{x:.0f} {y + _HEIGHT}C{x:.0f} {top - 6} {end:.0f} {top - 22} {end:.0f} {top - 5}"
            path += f"v{_HEIGHT + 5}" if box.kind == "bend" else "v4m-3 -5l3 5l3 -5"
            shapes.append(tag("path", d=path, fill="none", stroke="#6b7686"))
    shapes += [_shape(box, *places[box]) for box in boxes]
    height = len(rows) * _ROW - (_ROW - _HEIGHT) + 2 * _MARGIN
    size = {"width": width, "height": height, "viewBox": f"0 0 {width:.1f} {height}"}
    style = f"max-width: max(100%, {width * 0.7:.0f}px); height: auto"
    return tag("svg", *shapes, role="img", aria_label=description, style=style, **size)


def _short(text: str) -> str:
    """A long name is cut at its start, since its end tells most."""
    text = printable(text)
    return text if len(text) <= _LONGEST_TEXT else f"…{text[1 - _LONGEST_TEXT :]}"


def _shape(box: Box, x: float, y: int) -> Markup:
    frame = {"x": x - box.width / 2, "y": y, "width": box.width, "height": _HEIGHT, "rx": 5 if box.is_op else 16}
    return tag(
        "g",
        tag("title", f"{box.title} {box.note}"),
        tag("rect", fill=_FILLS[box.kind], stroke="#6b7686" if box.is_op else "#c3cad6", **frame),
        tag("text", _short(box.title), x=x, y=y + 15, text_anchor="middle", class_="op" if box.is_op else None),
        tag("text", _short(box.note), x=x, y=y + 29, text_anchor="middle", class_="quiet"),
    )


def _rows(boxes: Sequence[Box]) -> tuple[list[list[Box]], dict[Box, list[Box]]]:
    """Each box lies just above its first reader. The edges that are returned join neighbouring rows only."""
    heights = dict.fromkeys(boxes, 0)
    for box in reversed(boxes):
        for source in box.sources:
            heights[source] = max(heights[source], heights[box] + 1)
    rows: list[list[Box]] = [[] for _ in range(max(heights.values()) + 1)]
    rows[0] = [box for box in boxes if not heights[box]]
    edges: dict[Box, list[Box]] = {}
    for height, (row, above) in enumerate(itertools.pairwise(rows), 1):
        bends: dict[Box, Box] = {}
        for box in row:
            edges[box] = [
                source if heights[source] == height else bends.setdefault(source, Box("bend", sources=[source]))
                for source in box.sources
            ]
            above += [source for source in dict.fromkeys(edges[box]) if source not in above]
    return rows[::-1], edges


def _centres(rows: Sequence[Sequence[Box]], edges: dict[Box, list[Box]]) -> dict[Box, float]:
    """From the bottom up, each row is centred on the boxes that read it."""
    centres: dict[Box, float] = {}
    for row in reversed(rows):
        readers = [centres[box] for box in centres if any(source in row for source in edges.get(box, ()))]
        x = sum(readers) / max(len(readers), 1) - (sum(box.width + _GAP for box in row) - _GAP) / 2
        for box in row:
            centres[box] = x + box.width / 2
            x += box.width + _GAP
    return centres
