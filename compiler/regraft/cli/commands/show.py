"""`regraft show`."""

from __future__ import annotations

from pathlib import Path

import click

from regraft.cli.loading import load_input
from regraft.cli.options import PATH, define_ops_of, plugin_option
from regraft.cli.output import print_table
from regraft.dialects import stored_bytes
from regraft.errors import byte_size
from regraft.ir.census import op_counts, stored_tensors
from regraft.ir.model import Model
from regraft.ir.printer import printable, to_dot


@click.command("show")
@click.argument("path", metavar="MODEL", type=PATH)
@click.option("--graph", "form", flag_value="graph", help="Print every node with its inferred types.")
@click.option("--dot", "form", flag_value="dot", help="Print the main graph as Graphviz source.")
@plugin_option
def command(path: Path, form: str | None, plugins: tuple[Path, ...]) -> None:
    """Print a model's interface, ops and sizes, or its graph."""
    define_ops_of(plugins)
    model = load_input(path)
    if form:
        click.echo(to_dot(model.graph).rstrip() if form == "dot" else str(model))
    else:
        _print_overview(path, model)


def _print_overview(path: Path, model: Model) -> None:
    graph, counts, tensors = model.graph, op_counts(model), list(stored_tensors(model))
    opsets = "".join(f", {domain or 'opset'} {version}" for domain, version in model.opsets.items())
    click.echo(printable(f"{path}: {model.dialect.name}{opsets}, {byte_size(stored_bytes(path, model))}"))
    weights = f"{len(tensors):,} constants of {byte_size(sum(tensor.nbytes for tensor in tensors))}"
    functions = f", {len(model.functions)} functions" if model.functions else ""
    click.echo(f"{sum(counts.values()):,} nodes, {weights}{functions}\n")
    rows = [("input", v.name, f"{v.type}{' (has a default)' if v.default else ''}") for v in graph.inputs]
    for value, declared in zip(graph.outputs, graph.declarations, strict=True):
        rows.append(("output", value.name, str(declared.type if value.shape is None else value.type)))
    print_table(("", "name", "type"), rows)
    click.echo()
    print_table(("op", "count"), counts.items(), right=[1])
    if model.metadata:
        click.echo()
        print_table(("metadata", ""), [(k, v if len(v) <= 80 else f"{v[:77]}...") for k, v in model.metadata.items()])
