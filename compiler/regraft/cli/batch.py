"""Runs a command on several models, whose results go into one folder."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from regraft.cli import report_error
from regraft.dialects import dialect_for
from regraft.errors import FileError, RegraftError, UsageError
from regraft.files.sparing import check_spared, sparing
from regraft.ir.printer import printable


def for_each_model(sources: Sequence[Path], folder: Path, work: Callable[[Path, Path], None]) -> None:
    """`work` gets a model's path and that of its result. After failures, the program ends with the worst status."""
    _check_names(sources, folder)
    _make_folder(folder)
    context = click.get_current_context()
    failures: dict[Path, int] = {}
    side_files = {source: _side_files(source) for source in sources}
    for source in sources:
        click.secho(printable(f"{source}:"), bold=True)
        try:
            with click.Context(context.command, context) as own:  # its end lets go of the model's files
                for other in sources:
                    if other != source:
                        own.with_resource(sparing(other, side_files[other]))
                check_spared(folder / source.name)  # a result may replace its own model whole, but no other
                work(source, folder / source.name)
        except BrokenPipeError:
            raise
        except Exception as error:
            failures[source] = report_error(error, f"{source}: ")
        click.echo()
        gc.collect()  # a graph is full of cycles, and the program pauses the collector
    failed = f" These failed: {', '.join(map(str, failures))}" if failures else ""
    click.echo(printable(f"Wrote {len(sources) - len(failures)} of {len(sources)} to {folder}.{failed}"))
    if failures:
        sys.exit(max(failures.values()))


def _side_files(source: Path) -> list[Path]:
    try:
        return dialect_for(source).side_files(source)
    except (OSError, RegraftError):  # that is reported when the model's turn comes
        return []


def _check_names(sources: Sequence[Path], folder: Path) -> None:
    seen: dict[str, Path] = {}
    for source in sources:
        name = source.name.casefold()  # some file systems do not tell cases apart
        if name in seen:
            raise UsageError(f"{seen[name]} and {source} would both be written to {folder / source.name}")
        seen[name] = source


def _make_folder(folder: Path) -> None:
    if folder.is_dir():
        return
    if folder.exists() or folder.suffix.lower() in dialect_for(folder).suffixes:
        raise UsageError(f"with several models, -o takes a folder, not the file {folder}")
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {folder}: {error.strerror}") from error
