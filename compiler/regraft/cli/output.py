"""What commands print: warnings, tables, and figures as text, JSON and CSV."""

from __future__ import annotations

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from regraft.ir.printer import printable

METRIC_TITLES = {
    "qsnr": "QSNR dB",
    "cosine": "cosine",
    "mse": "MSE",
    "mae": "MAE",
    "tae": "TAE",
    "mpeir": "MPEIR",
    "srmse": "SRMSE",
}


def figure_text(key: str, figure: float | None) -> str:
    if figure is None:
        return "-"
    if isinstance(figure, int):
        return f"{figure:,}"
    if key.startswith("qsnr"):
        return f"{figure:.1f}"
    return f"{figure:.6f}" if key == "cosine" else f"{figure:.4g}"


def to_json(content: Any) -> str:
    """Strict JSON, in which the numbers that it lacks are the strings "Infinity", "-Infinity" and "NaN"."""
    return json.dumps(_strict(content), indent=1, allow_nan=False) + "\n"


def _strict(item: Any) -> Any:
    if isinstance(item, Mapping):
        return {key: _strict(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_strict(member) for member in item]
    return json.dumps(item) if isinstance(item, float) and not math.isfinite(item) else item


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(content: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    if not isinstance(content, str):
        return content
    text = printable(content)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def warn(text: str) -> None:
    click.echo(f"warning: {printable(text)}", err=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = ()) -> None:
    """Aligned columns, never cut or wrapped; those in `right` are aligned to the right. Cells stay plain text."""
    cells = [[printable(f"{cell:,}" if type(cell) is int else str(cell)) for cell in row] for row in [header, *rows]]
    widths, to_right = [max(map(len, column)) for column in zip(*cells, strict=True)], set(right)
    for number, row in enumerate(cells):
        aligned = (cell.rjust(widths[i]) if i in to_right else cell.ljust(widths[i]) for i, cell in enumerate(row))
        click.secho("  ".join(aligned).rstrip(), bold=number == 0)
