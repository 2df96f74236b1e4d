"""`regraft run`."""

from __future__ import annotations

import contextlib
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from regraft.cli.jobs import Job, job_options
from regraft.cli.options import PATH
from regraft.cli.output import print_table
from regraft.errors import FileError, counted
from regraft.execute.inspection.step import Activation, portable
from regraft.execute.sessions.state import run_frames
from regraft.execute.sessions.subgraph import type_of
from regraft.files.writing import check_output, replacing
from regraft.ir.printer import printable


@click.command("run")
@job_options
@click.option("-o", "--output", type=PATH, metavar="OUT.npz", help="Save the outputs there.")
def command(output: Path | None, **given: Any) -> None:
    """Run a model and save its outputs. Several samples run as consecutive frames."""
    if output is not None:
        check_output("-o", output, (".npz",), given["inputs"])
    job = Job.of(**given)
    with contextlib.ExitStack() as stack:
        archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(replacing(output)), "w")) if output else None
        saver = _Saver(archive, numbered=len(job.samples) > 1)
        if job.analyses:
            job.analyze(saver)
        else:
            for results in run_frames(job.model, job.samples, job.states):
                saver.end_sample([Activation(name, data) for name, data in results.items()])
    print_table(("output", "type", "min", "max"), saver.rows, right=(2, 3))
    done = f"Ran {counted(saver.samples, 'sample')}"
    if saver.samples > 1:
        done += " (the table shows the last)"
    click.echo(printable(f"{done}; wrote {output}" if output else f"{done}; -o OUT.npz saves the outputs"))


class _Saver:
    """An analysis that writes each sample's outputs as they come."""

    def __init__(self, archive: zipfile.ZipFile | None, numbered: bool) -> None:
        self._archive, self._numbered = archive, numbered
        self._keys: set[str] = set()
        self.samples = 0
        self.rows: list[tuple[str, ...]] = []

    def end_sample(self, outputs: Sequence[Activation]) -> None:
        distinct = {output.name: output for output in outputs}
        for name, output in distinct.items():
            for key, array in _arrays(f"{self.samples}/{name}" if self._numbered else name, output.array):
                self._save(key, array)
        self.rows = [_row(output) for output in distinct.values()]
        self.samples += 1

    def _save(self, key: str, array: Any) -> None:
        if self._archive is None:
            return
        member = zipfile.ZipInfo(f"{key}.npy")
        if member.filename in self._keys:
            raise FileError(f"two outputs would be saved as '{key}'")
        self._keys.add(member.filename)
        with self._archive.open(member, "w", force_zip64=True) as file:
            np.save(file, portable(array), allow_pickle=False)


def _arrays(key: str, data: Any) -> Iterator[tuple[str, Any]]:
    """The members of a sequence or a map get keys of their own."""
    if isinstance(data, list | dict):
        for index, member in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _arrays(f"{key}/{index}", member)
    elif data is not None:
        yield key, np.asarray(data)


def _row(output: Activation) -> tuple[str, ...]:
    data = output.array
    if not isinstance(data, np.ndarray):
        return output.name, "empty" if data is None else f"{len(data)} members", "", ""
    numbers = portable(data) if output.is_numeric and data.size else None
    limits = ("", "") if numbers is None else (f"{float(numbers.min()):.6g}", f"{float(numbers.max()):.6g}")
    return output.name, str(type_of(data)), *limits
