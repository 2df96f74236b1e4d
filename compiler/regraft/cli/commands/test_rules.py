"""`regraft test-rules`."""

from __future__ import annotations

import collections
import textwrap
from pathlib import Path

import click

from regraft.cli.options import PATH, plugin_option, registry_for
from regraft.testing.checks import FAILURES, failure_text, steps_of
from regraft.testing.search import CASES, examine


@click.command("test-rules")
@click.argument("names", metavar="[FILE.py | PASS]...", nargs=-1)
@click.option(
    "--cases", type=click.IntRange(1), default=CASES, show_default=True, help="In how many each rule is to fire."
)
@click.option("--seed", type=int, default=0, show_default=True, help="Another seed gives other cases.")
@click.option("--save-to", type=PATH, default=FAILURES, metavar="DIR", show_default=True, help="For counterexamples.")
@plugin_option
def command(names: tuple[str, ...], cases: int, seed: int, save_to: Path, plugins: tuple[Path, ...]) -> None:
    """Test the rules and whole-graph passes of plugin files, of passes, or with no argument all that are registered.

    Each must fire, and give the same results wherever it does. The status is 1 if any fails.
    """
    registry = registry_for(plugins)
    counts: collections.Counter[str] = collections.Counter()
    for item, step in steps_of(names or registry.passes.values(), registry):
        outcome = examine(item, step, cases, seed)
        if outcome.failed:
            counts["failed"] += 1
            click.secho(f"FAILED   {outcome.name}", fg="red", bold=True)
            click.echo(textwrap.indent(failure_text(outcome, save_to), "  "))
        elif outcome.skipped:
            counts["skipped"] += 1
            click.echo(f"skipped  {outcome.name}")
        else:
            counts["passed"] += 1
            click.echo(f"passed   {outcome.name}: fired in {outcome.fired:,} of {outcome.drawn:,} cases")
        for note in (*outcome.notes, *outcome.warnings):
            click.echo(f"  note: {note}")
        if outcome.failed:
            click.echo()
    click.echo(
        ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("passed", "failed", "skipped") if counts[verdict])
    )
    if counts["failed"]:
        raise click.exceptions.Exit(1)
