"""What `regraft optimize` prints."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from pathlib import Path

import click

from regraft.cli.output import print_table
from regraft.errors import byte_size, counted
from regraft.ir.printer import printable
from regraft.pipeline.report import Report
from regraft.rewrite.sampling import Precision

_SHOWN_OPS = 12
_SHOWN_OUTPUTS, _SHOWN_LAYERS = 8, 10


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
    if report.precision:
        _print_precision(report.precision, file_bytes)
    verified = report.verification.summary if report.verification else "not verified (--no-verify)"
    for line in (*report.notes, *notes, f"Wrote {output}: {verified}"):
        click.echo(printable(line))


def _print_precision(precision: Precision, file_bytes: tuple[int, int]) -> None:
    qsnr, budget = precision.qsnr, precision.budget
    names = sorted(qsnr, key=lambda name: qsnr[name] - budget.get(name, 0))
    rows = [(name, f"{qsnr[name]:.1f}", f"{budget[name]:g}" if budget else "") for name in names]
    _print_some(("output", "QSNR dB", "budget"), rows, _SHOWN_OUTPUTS, (1, 2), "with more room")
    wide = sorted((layer for layer in precision.layers if layer.why), key=lambda layer: -layer.elements * layer.bits)
    if wide:
        layers = [(f"{layer.op} '{layer.name}'", layer.bits, layer.elements, layer.why) for layer in wide]
        _print_some(("stayed wide", "bits", "numbers", "why"), layers, _SHOWN_LAYERS, (1, 2), "that are smaller")
    click.echo(f"The file has {file_bytes[1] / file_bytes[0]:.2f} of its size. {describe_precision(precision)}")


def _print_some(
    header: Sequence[str], rows: Sequence[Sequence[object]], most: int, right: Sequence[int], others: str
) -> None:
    print_table(header, rows[:most], right=right)
    if len(rows) > most:
        click.echo(f"... and {len(rows) - most:,} more {others} (--report lists all)")
    click.echo()


def describe_precision(precision: Precision) -> str:
    counts = collections.Counter[int]()
    for layer in (layer for layer in precision.layers if layer.elements):
        counts[layer.bits] += layer.elements
    by_bits = ", ".join(f"{count / counts.total():.1%} with {bits} bits" for bits, count in sorted(counts.items()))
    if precision.is_generated:
        basis = "The figures are from generated feeds, which show little of what real data will do: give --inputs."
    else:
        basis = f"The figures are from {precision.held_back} of {precision.samples} samples, held back from the search."
    return f"Weights: {by_bits}. {basis}" if counts else basis


def print_timing(report: Report) -> None:
    rows = []
    for name in dict.fromkeys(run.name for run in report.passes):
        runs = [run for run in report.passes if run.name == name]
        rows.append((name, len(runs), sum(run.rewrites for run in runs), f"{sum(run.seconds for run in runs):.3f}"))
    print_table(("pass", "runs", "rewrites", "seconds"), rows, right=(1, 2, 3))
    click.echo()
