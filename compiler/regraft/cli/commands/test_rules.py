"""`regraft test-rules`."""

from __future__ import annotations

import collections
import contextlib
import sys
import textwrap
import time
from pathlib import Path

import click

from regraft.cli.options import PATH, plugin_option, registry_for
from regraft.testing.batch import Batch, Finding, usable_cores
from regraft.testing.checks import FAILURES
from regraft.testing.search import CASES

_SECONDS_BETWEEN_LINES = 15


@click.command("test-rules")
@click.argument("names", metavar="[FILE.py | PASS]...", nargs=-1)
@click.option(
    "--cases", type=click.IntRange(1), default=CASES, show_default=True, help="In how many each rule is to fire."
)
@click.option("--seed", type=int, default=0, show_default=True, help="Another seed gives other cases.")
@click.option("--save-to", type=PATH, default=FAILURES, metavar="DIR", show_default=True, help="For counterexamples.")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Rules to test at a time. [default: one for each core]"
)
@plugin_option
def command(
    names: tuple[str, ...], cases: int, seed: int, save_to: Path, jobs: int | None, plugins: tuple[Path, ...]
) -> None:
    """Test the rules and whole-graph passes of plugin files, of passes, or with no argument all that are registered.

    Each must fire, and give the same results wherever it does. The status is 1 if any fails.
    """
    batch = Batch(names, plugins, cases, seed, save_to)
    steps = batch.steps(registry_for(plugins))
    progress = _Progress(len(steps))
    counts: collections.Counter[str] = collections.Counter()
    with contextlib.closing(batch.findings(steps, jobs or usable_cores(), progress.show)) as findings:
        try:
            for finding in findings:
                counts[finding.verdict] += 1
                progress.clear()
                _print(finding)
        finally:
            progress.clear()
    click.echo(
        ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("passed", "failed", "skipped") if counts[verdict])
    )
    if counts["failed"]:
        raise click.exceptions.Exit(1)


def _print(finding: Finding) -> None:
    lines = list(finding.lines)
    if finding.verdict == "failed":
        click.secho(f"FAILED   {finding.name}", fg="red", bold=True)
    elif finding.verdict == "skipped":
        click.echo(f"skipped  {finding.name}")
    else:
        click.echo(f"passed   {finding.name}: {lines.pop(0)}")
    for text in (*lines, *(f"note: {note}" for note in finding.notes)):
        click.echo(textwrap.indent(text, "  "))
    if finding.verdict == "failed":
        click.echo()


class _Progress:
    """On the standard error: one line that is rewritten in a terminal, and elsewhere a new line now and then."""

    def __init__(self, total: int) -> None:
        self._total, self._width = total, 0
        self._start = self._last = time.monotonic()

    def show(self, done: int) -> None:
        now = time.monotonic()
        text = f"{done} of {self._total} tested in {now - self._start:.0f} s"
        if sys.stderr.isatty():
            click.echo(f"\r{text}", nl=False, err=True)
            self._width = len(text)
        elif now - self._last >= _SECONDS_BETWEEN_LINES:
            click.echo(text, err=True)
            self._last = now

    def clear(self) -> None:
        if self._width:
            click.echo(f"\r{' ' * self._width}\r", nl=False, err=True)
            self._width = 0
