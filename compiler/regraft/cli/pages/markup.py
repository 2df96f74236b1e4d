"""HTML in which everything that is not markup made here stays text."""

from __future__ import annotations

import base64
import hashlib
import html
from collections.abc import Iterable, Sequence

from regraft.ir.printer import printable

_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #1d2430; background: #fff; max-width: 1180px;
  margin: 0 auto; padding: 20px 24px 60px; }
h1 { font-size: 22px; margin: 0 0 4px; } h2 { font-size: 17px; margin: 28px 0 8px; }
h3 { font-size: 14px; margin: 20px 0 6px; } h1, h3, p, li { overflow-wrap: anywhere; } p { margin: 4px 0; }
.quiet { color: #5b6575; font-weight: normal; }
.figures, .columns { display: flex; flex-wrap: wrap; gap: 12px; align-items: flex-start; }
.columns > * { flex: 1 1 420px; min-width: 0; }
.figures { margin: 14px 0; } .figures div, figure { border: 1px solid #d9dee6; border-radius: 6px; padding: 8px 14px; }
.figures b { display: block; font-size: 18px; } figure { margin: 0; overflow-x: auto; }
figure svg { display: block; margin: auto; } .scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 9px; text-align: left; border-bottom: 1px solid #e6eaf0; }
td { overflow-wrap: anywhere; } td.short { white-space: nowrap; } .number { text-align: right; white-space: nowrap; }
th { border-bottom: 2px solid #c3cad6; white-space: nowrap; }
th button { all: unset; cursor: pointer; } th button:focus-visible { outline: 2px solid #2f6fb5; }
th[aria-sort=ascending]::after { content: " \\25B2"; } th[aria-sort=descending]::after { content: " \\25BC"; }
tr:target { outline: 2px solid #2f6fb5; } .bar { height: 6px; margin: 1px 0; background: #2f6fb5; }
.bar.old { background: #b6bfcd; } svg text { font: 11px system-ui, sans-serif; fill: #1d2430; }
svg .op { font-size: 13px; font-weight: 600; } svg .quiet { fill: #5b6575; }
"""
_SCRIPT = """
for (const head of document.querySelectorAll("th")) head.addEventListener("click", () => {
  const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1, body = head.closest("table").tBodies[0];
  for (const other of head.parentNode.children) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const numeric = head.classList.contains("number");
  const rows = [...body.rows].map(row => {
    const cell = row.cells[head.cellIndex];
    return [numeric ? parseFloat(cell.dataset.key) : cell.textContent, row];
  });
  rows.sort(([a], [b]) => (a !== a) - (b !== b) || sign * ((a > b) - (a < b)));
  body.replaceChildren();
  for (const [, row] of rows) body.append(row);
});
"""


class Markup(str):
    """Text that is HTML already."""

    __slots__ = ()


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. `class_` gives `class`, and `data_key` gives `data-key`; None is left out in both places."""
    pairs = ((key.rstrip("_").replace("_", "-"), value) for key, value in attributes.items() if value is not None)
    written = "".join(f' {key}="{_text(round(v, 1) if isinstance(v, float) else v)}"' for key, v in pairs)
    inside = "".join(child if isinstance(child, Markup) else _text(child) for child in children if child is not None)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def _text(content: object) -> str:
    return html.escape(printable(str(content)))


def number(key: float | None, text: str | None = None, style: str | None = None) -> Markup:
    """A cell that shows `text` and sorts by `key`."""
    spelled = None if key is None else repr(key).replace("inf", "Infinity")
    return tag("td", f"{key:,}" if text is None else text, class_="number", data_key=spelled, style=style)


def table(header: Sequence[str], rows: Iterable[Markup], numbers: Iterable[int]) -> Markup:
    """A click on a heading sorts it; the columns in `numbers` hold cells from `number`."""
    numeric = set(numbers)
    heads = (tag("th", tag("button", text), class_="number" if i in numeric else None) for i, text in enumerate(header))
    return tag("div", tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows)), class_="scroll")


def figures(*items: tuple[str, str]) -> Markup:
    return tag(
        "div", *(tag("div", tag("span", name, class_="quiet"), tag("b", v)) for name, v in items), class_="figures"
    )


def page(title: str, *parts: object) -> str:
    script = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'"
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"{tag('title', title)}\n<style>{_STYLE}</style></head>\n"
        f"{tag('body', tag('h1', title), *parts, tag('script', Markup(_SCRIPT)))}</html>\n"
    )
