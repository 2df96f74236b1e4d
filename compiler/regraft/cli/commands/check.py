"""`regraft check`."""

from __future__ import annotations

from pathlib import Path

import click

from regraft.cli.options import PATH, define_ops_of, plugin_option
from regraft.dialects import load
from regraft.errors import InvariantError, RegraftError
from regraft.ir.expr import op_key
from regraft.ir.invariants import check_model
from regraft.ir.printer import printable


@click.command("check")
@click.argument("path", metavar="MODEL", type=PATH)
@plugin_option
def command(path: Path, plugins: tuple[Path, ...]) -> None:
    """Check that a model is valid: regraft's invariants, then the format's own checker."""
    define_ops_of(plugins)
    model = load(path)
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
