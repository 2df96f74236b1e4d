"""`regraft check`."""

from __future__ import annotations

from pathlib import Path

import click

from regraft.cli.loading import load_input
from regraft.cli.options import PATH, define_ops_of, plugin_option, split_names, target_option, without_option
from regraft.errors import InvariantError, RegraftError, counted
from regraft.ir.expr import op_key
from regraft.ir.invariants import check_model
from regraft.ir.model import Model
from regraft.ir.printer import printable
from regraft.legality.judge import Judge
from regraft.legality.leftovers import illegal_nodes, listing
from regraft.legality.target import Target
from regraft.pipeline.goals import describe_target, target_for, wrong_opset


@click.command("check")
@click.argument("path", metavar="MODEL", type=PATH)
@target_option
@without_option
@plugin_option
def command(path: Path, target: str | None, without: tuple[str, ...], plugins: tuple[Path, ...]) -> None:
    """Check that a model is valid: regraft's invariants, then the format's own checker. Then that a target takes it."""
    define_ops_of(plugins)
    model = load_input(path)
    chosen = target_for(model, target, split_names(without), None, plugins)
    try:
        check_model(model)
    except InvariantError as error:
        raise RegraftError(f"{path} is not valid: {error}") from error
    if problems := model.dialect.problems(model):
        raise RegraftError("\n".join([f"{path} is not valid:", *problems]))
    nodes = [node for node in model.nodes() if not node.facts.known and (node.domain, node.op) not in model.functions]
    unknown = ", ".join(sorted({op_key(node.op, node.domain) for node in nodes}))
    click.echo(
        printable(f"{path} is valid." + (f" These ops are unknown, so not checked: {unknown}" if unknown else ""))
    )
    if chosen is not None:
        _check_legal(model, chosen)


def _check_legal(model: Model, target: Target) -> None:
    illegal, named = illegal_nodes(model, Judge(model, target)), describe_target(target)
    lines = [problem] if (problem := wrong_opset(model, target)) else []
    if illegal:
        lines += [f"{named} does not take {counted(len(illegal), 'node')}:", *listing(model, illegal, None)]
    if lines:
        raise RegraftError("\n".join(lines))
    click.echo(f"T{named[1:]} takes every node.")
