"""`regraft explain`."""

from __future__ import annotations

from pathlib import Path

import click

from regraft.cli.options import PATH, plugin_option, registry_for
from regraft.dialects import load
from regraft.errors import UsageError, suggestion
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.printer import printable
from regraft.ir.reshaping import InputSizes
from regraft.pipeline.schedule import make_schedule, stages
from regraft.rewrite.explain import Attempt, explain, explain_pass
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
    steps = registry.find_step(name)
    model = load(path)
    node = _find_node(model, node_name) if node_name else None
    default = {stage.pass_ for stage in stages(make_schedule(registry, ["default"]))}
    usable = [(item, step) for item, step in steps if step.runs_on(model.dialect.name)]
    if not usable:
        raise UsageError(f"'{name}' does not work on {model.dialect.name} models")
    sizes = InputSizes(model)
    for item, step in usable:
        if any(stage.open_sizes for stage in stages(make_schedule(registry, [item]))):
            sizes.open()
        else:
            sizes.close()
        policy = numerics or ("guarded" if item in default else "rounding")
        if isinstance(step, Rule):
            attempts = explain(model, step, policy=policy)
        else:
            assert isinstance(step, GraphPass)
            attempts = explain_pass(model, step, policy)
        if node is not None:
            near = [attempt for attempt in attempts if node is attempt.node or node in attempt.matched]
            attempts = near or (explain(model, step, [node], policy) if isinstance(step, Rule) else [])
        lost = LostTypes(model)
        idle = "no node is of the kind that it starts from" if isinstance(step, Rule) else "it finds nothing to rewrite"
        _print(f"{item.name}/{step.name}", attempts, idle, everything, lost)
        if not attempts and isinstance(step, GraphPass) and (note := lost.note(node.inputs if node else None)):
            click.echo(printable(f"  {note}"))


def _find_node(model: Model, name: str) -> Node:
    nodes = {value.name: node for node in model.nodes() for value in node.outputs}
    nodes |= {node.name: node for node in model.nodes()}
    if name not in nodes:
        raise UsageError(f"there is no node or value named '{name}'.{suggestion(name, nodes)}")
    return nodes[name]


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
