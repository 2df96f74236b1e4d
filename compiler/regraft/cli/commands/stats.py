"""`regraft stats`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from regraft.cli.jobs import Job, filter_options, format_option, job_options
from regraft.cli.options import PATH, split_names
from regraft.cli.output import figure_text, print_table, to_csv, to_json, warn
from regraft.errors import UsageError, counted
from regraft.execute.inspection.statistics import COLUMNS, Statistics
from regraft.files.writing import check_output, write_text
from regraft.ir.printer import printable

_TITLES = {
    "min": "min",
    "max": "max",
    "mean": "mean",
    "std": "std",
    "weak_outliers": "outliers",
    "strong_outliers": "strong",
    "integer_bits": "int bits",
    "qsnr_8": "dB@8",
    "qsnr_16": "dB@16",
    "qsnr_32": "dB@32",
    "width": "width",
    "min_acc": "min acc",
    "max_acc": "max acc",
}


@click.command("stats")
@job_options
@filter_options
@format_option
@click.option("-o", "--output", type=PATH, metavar="FILE.json|FILE.csv", help="Write the figures there.")
@click.option("--threshold", default=30.0, show_default=True, metavar="DB", help="The QSNR that a width must exceed.")
def command(
    names: tuple[str, ...], ops: tuple[str, ...], form: str | None, output: Path | None, threshold: float, **given: Any
) -> None:
    """Report the range and quantization error of every tensor, pooled over the samples."""
    if output is not None:
        check_output("-o", output, (".json", ".csv"))
        if form not in (None, output.suffix[1:].lower()):
            raise UsageError(f"--format {form} does not fit the name {output}")
        form = output.suffix[1:].lower()
    job = Job.of(**given)
    statistics = Statistics(names=names, ops=split_names(ops), threshold=threshold)
    job.analyze(statistics)
    rows = statistics.rows()
    job.check_selection(names, split_names(ops), is_empty=not rows)
    if form in (None, "table"):
        _print(rows)
    else:
        content = {"version": 1, "samples": len(job.samples), "tensors": rows}
        text = to_json(content) if form == "json" else to_csv(COLUMNS, rows)
        if output is None:
            click.echo(text, nl=False)
        else:
            write_text(output, text)
            click.echo(printable(f"Wrote {output}: {counted(len(rows), 'tensor')}"))
    if odd := [row["name"] for row in rows if row["nonfinite"]]:
        warn(f"NaN or infinity in {counted(len(odd), 'tensor')}, first in '{odd[0]}'; the figures leave those out")


def _print(rows: Sequence[Mapping[str, Any]]) -> None:
    """Inner steps ran before their holder, but are listed under it."""
    nested = sorted(rows, key=lambda row: (row["op"] != "Input", [*map(int, row["step"].split("_"))]))
    lines = [
        (
            "  " * row["step"].count("_") + row["step"],
            row["op"],
            *(figure_text(k, row[k]) for k in _TITLES),
            row["name"],
        )
        for row in nested
    ]
    print_table(("step", "op", *_TITLES.values(), "tensor"), lines, right=range(2, 2 + len(_TITLES)))
