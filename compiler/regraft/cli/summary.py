"""What `regraft optimize` prints."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from regraft.cli.output import print_table
from regraft.errors import byte_size, counted
from regraft.ir.printer import printable
from regraft.pipeline.report import Report

_SHOWN_OPS = 12


def print_summary(report: Report, file_bytes: tuple[int, int], notes: Sequence[str], output: Path) -> None:
    before, after = report.before.ops, report.after.ops
    changed = [op for op in {**before, **after} if before.get(op) != after.get(op)]
    changed.sort(key=lambda op: (op in before, -abs(before.get(op, 0) - after.get(op, 0)), op))
    shown = sorted(changed[:_SHOWN_OPS], key=lambda op: after.get(op, 0) - before.get(op, 0))
    rows: list[Sequence[object]] = [(op, before.get(op, 0), after.get(op, 0)) for op in shown]
    if shown and (others := [op for op in {**before, **after} if op not in shown]):
        rows.append(
            (counted(len(others), "other op"), *(sum(side.get(op, 0) for op in others) for side in (before, after)))
        )
    rows += [("all nodes", report.before.nodes, report.after.nodes), ("bytes", *map(byte_size, file_bytes))]
    print_table(("", "before", "after"), rows, right=(1, 2))
    click.echo()
    fired: dict[str, list[str]] = {}
    for (name, rule), count in report.rules_fired.items():
        fired.setdefault(name, []).append(f"{rule} {count:,}")
    if fired:
        print_table(("pass", "rules fired"), [(name, ", ".join(rules)) for name, rules in fired.items()])
    else:
        click.echo("No rule fired.")
    click.echo()
    verified = report.verification.summary if report.verification else "not verified (--no-verify)"
    for line in (*report.notes, *notes, f"Wrote {output}: {verified}"):
        click.echo(printable(line))


def print_timing(report: Report) -> None:
    rows = []
    for name in dict.fromkeys(run.name for run in report.passes):
        runs = [run for run in report.passes if run.name == name]
        rows.append((name, len(runs), sum(run.rewrites for run in runs), f"{sum(run.seconds for run in runs):.3f}"))
    print_table(("pass", "runs", "rewrites", "seconds"), rows, right=(1, 2, 3))
    click.echo()
