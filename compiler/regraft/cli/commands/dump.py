"""`regraft dump`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from regraft.cli.jobs import Job, filter_options, job_options
from regraft.cli.options import PATH, split_names
from regraft.cli.output import warn
from regraft.errors import byte_size, counted
from regraft.execute.inspection.dumps import Dump
from regraft.ir.printer import printable


@click.command("dump")
@job_options
@click.option("-o", "--output", required=True, type=PATH, metavar="DIR", help="A folder without an older dump.")
@filter_options
def command(output: Path, names: tuple[str, ...], ops: tuple[str, ...], **given: Any) -> None:
    """Save every tensor that a model computes: DIR/tensors.json maps names to ids, for DIR/<sample>/<id>.npy."""
    job = Job.of(**given)
    with Dump(output, names=names, ops=split_names(ops)) as dump:
        job.analyze(dump)
        job.check_selection(names, split_names(ops), is_empty=not dump.ids and not dump.skipped)
    if dump.skipped:
        warn(f"left out {counted(len(dump.skipped), 'non-tensor value')}, such as '{next(iter(dump.skipped))}'")
    content = f"{counted(len(dump.ids), 'tensor')} for {counted(dump.samples, 'sample')}"
    click.echo(printable(f"Wrote {output}: {content}, {byte_size(dump.bytes)}"))
