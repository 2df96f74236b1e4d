"""Options and output that several commands share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.errors import UsageError
from regraft.ir.printer import printable

if TYPE_CHECKING:
    from regraft.pipeline.registry import Registry

PATH = click.Path(path_type=Path, readable=False)

plugin_option = click.option(
    "--plugin", "plugins", multiple=True, type=PATH, metavar="FILE.py", help="Load a plugin file. May be repeated."
)
inputs_option = click.option(
    "--inputs", type=PATH, metavar="FEEDS", help="An .npz or .npy file, or a folder of samples."
)
state_option = click.option(
    "--state", "states", multiple=True, metavar="IN=OUT", help="An ONNX output that is fed back to an input."
)
input_shape_option = click.option(
    "--input-shape", "input_shapes", multiple=True, metavar="NAME=1,3,224,224", help="Fix an input's sizes."
)


def registry_for(plugins: Iterable[Path]) -> Registry:
    """Load the plugins, which may define ops that a model uses, and report those that fail."""
    from regraft.pipeline.registry import Registry

    registry = Registry(plugins)
    for problem in registry.problems:
        warn(problem)
    return registry


def pairs(flag: str, items: Iterable[str], form: str) -> dict[str, str]:
    """The `KEY=VALUE` arguments of a repeated option."""
    result: dict[str, str] = {}
    for item in items:
        key, equals, content = item.partition("=")
        if not key or not equals:
            raise UsageError(f"{flag} takes {form}, not '{item}'")
        result[key] = content
    return result


def parse_settings(items: Iterable[str], owner: str) -> dict[str, dict[str, str]]:
    """The arguments of `--set`, by the pass or target that they are for."""
    options: dict[str, dict[str, str]] = {}
    for key, content in pairs("--set", items, f"{owner}.OPTION=VALUE").items():
        name, dot, option = key.rpartition(".")
        if not dot:
            raise UsageError(f"--set takes {owner}.OPTION=VALUE, not '{key}={content}'")
        options.setdefault(name, {})[option] = content
    return options


def parse_shapes(items: Iterable[str]) -> dict[str, list[int | str]]:
    """A size is a number, a name, or ? to leave it as it is."""
    shapes = {}
    for name, text in pairs("--input-shape", items, "NAME=1,3,224,224").items():
        text = text.strip("[]() ")
        sizes = text.split("x") if re.fullmatch(r"\d+(x\d+)+", text) else text.split(",") if text else []
        shapes[name] = [int(size) if re.fullmatch(r"\s*-?\d+\s*", size) else size.strip() for size in sizes]
    return shapes


def names(items: Iterable[str]) -> list[str]:
    """The names in comma-separated arguments."""
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def warn(text: str) -> None:
    click.echo(f"warning: {printable(text)}", err=True)


def byte_size(count: int) -> str:
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = ()) -> None:
    """Aligned columns, never cut or wrapped; those in `right` are aligned to the right. Cells stay plain text."""
    cells = [[printable(f"{cell:,}" if type(cell) is int else str(cell)) for cell in row] for row in [header, *rows]]
    widths, to_right = [max(map(len, column)) for column in zip(*cells, strict=True)], set(right)
    for number, row in enumerate(cells):
        aligned = (cell.rjust(widths[i]) if i in to_right else cell.ljust(widths[i]) for i, cell in enumerate(row))
        click.secho("  ".join(aligned).rstrip(), bold=number == 0)
