"""`regraft explain`."""

from __future__ import annotations

from pathlib import Path

import click

from regraft.cli.loading import load_input
from regraft.cli.options import PATH, plugin_option, registry_for
from regraft.ir.printer import printable
from regraft.pipeline.explaining import attempts_by_step, find_node, named_rewrite
from regraft.rewrite.explain import Attempt
from regraft.rewrite.lost_types import LostTypes
from regraft.rewrite.rules import GraphPass, Rule

_SHOWN = 20


@click.command("explain")
@click.argument("path", metavar="MODEL", type=PATH)
@click.argument("name", metavar="RULE")
@click.option("--node", "node_name", metavar="NAME", help="Only the matches at this node or value.")
@click.option("--all", "everything", is_flag=True, help=f"Show more than the {_SHOWN} nearest matches.")
@click.option("--numerics", type=click.Choice(["exact", "rounding"]), help="As for optimize.")
@plugin_option
def command(
    path: Path, name: str, node_name: str | None, everything: bool, numerics: str | None, plugins: tuple[Path, ...]
) -> None:
    """Say how far each near match of a rule gets, and why it stops. RULE is a rule, PASS/RULE, or a whole pass."""
    registry = registry_for(plugins)
    registry.find_step(name)  # a wrong name is refused before a large model is read
    model = load_input(path)
    node = find_node(model, node_name) if node_name else None
    for item, step, attempts in attempts_by_step(model, name, node, numerics, registry):
        lost = LostTypes(model)
        idle = "no node is of the kind that it starts from" if isinstance(step, Rule) else "it finds nothing to rewrite"
        _print(f"{item.name}/{named_rewrite(name, item, step) or step.name}", attempts, idle, everything, lost)
        if not attempts and isinstance(step, GraphPass) and (note := lost.note(node.inputs if node else None)):
            click.echo(printable(f"  {note}"))


def _print(title: str, attempts: list[Attempt], idle: str, everything: bool, lost: LostTypes) -> None:
    fired = sum(attempt.reason is None for attempt in attempts)
    tally = f"fires at {fired} of {len(attempts)} places" if attempts else idle
    click.secho(f"{title}: {tally}", bold=True)
    ranked = sorted(attempts, key=lambda a: (a.reason is None, not a.complete, -len(a.matched)))
    said: set[str] = set()
    for attempt in ranked if everything else ranked[:_SHOWN]:
        others = ", ".join(repr(node) for node in attempt.matched[:8] if node is not attempt.node)
        if attempt.reason is None:
            how_far = "fires"
        elif attempt.complete:
            how_far = "matches, but is declined"
        else:
            how_far = "stops"
        click.echo(printable(f"  at {attempt.node or 'the model'}{f' with {others}' if others else ''}: {how_far}"))
        if attempt.reason:
            click.echo(printable(f"    {attempt.reason}"))
        if (note := lost.note(attempt.suspects)) and note not in said:
            said.add(note)
            click.echo(printable(f"    {note}"))
    if not everything and len(ranked) > _SHOWN:
        click.echo(f"  and {len(ranked) - _SHOWN} more (--all shows them)")
