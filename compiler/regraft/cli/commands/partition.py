"""`regraft partition`."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from regraft.cli.loading import load_input
from regraft.cli.options import (
    PATH,
    inputs_option,
    parse_settings,
    parse_states,
    plugin_option,
    registry_for,
    split_names,
    state_option,
)
from regraft.cli.output import print_table, warn
from regraft.dialects import check_destination, save
from regraft.errors import FileError, UsageError, VerificationError, counted, suggestion
from regraft.files.writing import check_writable, write_text
from regraft.ir.expr import op_key
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.printer import printable
from regraft.ir.types import TensorType
from regraft.legality.files import check_op_names
from regraft.legality.target import CPU, OTHER_OPS
from regraft.pipeline.goals import named_target
from regraft.pipeline.optimize import optimize
from regraft.targets import Partition, Plan, Target, partition, schedule
from regraft.targets.functions import check_has_functions
from regraft.targets.storage import PLAN_FILE, check_folder

_OPS_TARGET = "accelerator"
_SHOWN_REASONS = 30


@click.command("partition")
@click.argument("source", metavar="MODEL", type=PATH)
@click.option(
    "-o", "--output", required=True, type=PATH, metavar="DIR", help="The folder for the pieces and plan.json."
)
@click.option(
    "--target", "names", multiple=True, metavar="NAME", help="A target or its .toml file. Repeat it, the best first."
)
@click.option("--ops", multiple=True, metavar="A,B", help="In place of a target: the ops that the accelerator takes.")
@click.option("--lower", is_flag=True, help="First optimize, and lower what the first target refuses.")
@plugin_option
@click.option("--min-size", type=click.IntRange(min=1), default=1, metavar="N", help="Give up regions of fewer nodes.")
@click.option("--largest-only", is_flag=True, help="Keep only the largest region of each target.")
@click.option("--set", "settings", multiple=True, metavar="TARGET.OPTION=VALUE", help="Set an option of a build step.")
@click.option("--verify/--no-verify", default=None, help="Demand verification, or skip it. By default it is tried.")
@inputs_option
@state_option
@click.option("--dot", type=PATH, metavar="FILE.dot", help="Also draw the graph, with the regions in colour.")
@click.option("--functions", type=PATH, metavar="FILE.onnx", help="Also write one model with the regions as functions.")
def command(
    source: Path,
    output: Path,
    names: tuple[str, ...],
    ops: tuple[str, ...],
    lower: bool,
    plugins: tuple[Path, ...],
    min_size: int,
    largest_only: bool,
    settings: tuple[str, ...],
    verify: bool | None,
    inputs: Path | None,
    states: tuple[str, ...],
    dot: Path | None,
    functions: Path | None,
) -> None:
    """Cut a model into pieces for an accelerator, verify them against the whole, and write them with their plan."""
    if bool(split_names(names)) == bool(split_names(ops)):
        raise UsageError("give either --target NAME or --ops A,B")
    options = parse_settings(settings, "TARGET")
    check_folder(output, source)
    for extra in filter(None, (dot, functions)):
        _check_extra_file(extra, output, source)
    if dot and functions and dot.resolve() == functions.resolve():
        raise UsageError(f"--dot and --functions both name {dot}")
    registry_for(plugins)  # before loading, as a plugin may define ops
    targets = [named_target(name, plugins) for name in split_names(names)]
    model = load_input(source)
    fed_back = parse_states(states, model)
    if functions:
        check_has_functions(model)
        check_destination(model, Path(functions.name) if functions.parent == output else functions)
    targets = targets or [_target_of(split_names(ops), model)]
    notes = []
    if lower:
        report = optimize(
            model, target=targets[0], partial=True, plugins=plugins, verify=verify, inputs=inputs, states=fed_back
        )
        checked = report.verification.summary if report.verification else "not verified (--no-verify)"
        notes.append(f"Optimized and lowered from {report.before.nodes:,} to {report.after.nodes:,} nodes: {checked}")
    cut = partition(model, targets, min_size=min_size, largest_only=largest_only)
    plan = schedule(cut, options=options, plugins=plugins)
    joined = plan.as_functions() if functions else None
    verified = "not verified (--no-verify)" if verify is False else _verified(plan, inputs, fed_back, bool(verify))
    files = plan.save(output)
    if dot:
        write_text(dot, cut.to_dot())
        notes.append(f"Wrote {dot}")
    if functions and joined:
        notes += [*save(joined, functions), f"Wrote {functions}"]
    _print_tables(cut, files)
    for line in (*_summary(cut), *notes, f"Wrote {counted(len(files), 'piece')} and {output / PLAN_FILE}: {verified}"):
        click.echo(printable(line))


def _check_extra_file(path: Path, output: Path, source: Path) -> None:
    if path.resolve() == output.resolve():
        raise FileError(f"cannot write {path}: it is a folder")
    in_output = path.parent.resolve() == output.resolve()
    if output.exists() or not in_output:  # or else its folder is about to be made
        check_writable(path)
    if path.resolve() == source.resolve():
        raise FileError(f"cannot write {path}: it is the model that is being cut")
    if in_output and (path.name == PLAN_FILE or path.name.partition("-")[0].isdigit()):
        raise FileError(f"cannot write {path}: the plan uses names like that")


def _target_of(ops: Sequence[str], model: Model) -> Target:
    """The target of `--ops`. It may name ops that this model lacks, but an op that no format has is a misspelling."""
    known = {*model.dialect.op_names(), *(op_key(node.op, node.domain) for node in model.nodes())}
    try:
        check_op_names(ops, known)
    except UsageError as error:
        raise UsageError(f"--ops: {error}") from None
    for name in (name for name in ops if name not in known and name != OTHER_OPS and "::" not in name):
        qualified = (f" Did you mean '{key}'?" for key in sorted(known) if key.endswith(f"::{name}"))
        warn(f"--ops: '{name}' is not an op of this model's format.{next(qualified, suggestion(name, known))}")
    return Target(_OPS_TARGET, ops)


def _verified(plan: Plan, inputs: Path | None, states: dict[str, str], demanded: bool) -> str:
    verification = plan.verify(inputs=inputs, states=states)
    if verification.status == "differs":
        raise VerificationError(f"the plan fails verification, so nothing is written:\n{verification.summary}")
    if verification.status == "unverified" and demanded:
        raise VerificationError(f"--verify is given, and the plan is {verification.summary}")
    return verification.summary


def _print_tables(cut: Partition, files: Sequence[Path]) -> None:
    numbers = [file.name.partition("-")[0] for file in files]
    made_in = {value: number for number, region in zip(numbers, cut.regions, strict=True) for value in region.outputs}
    read_in = collections.defaultdict(list)
    for number, region in zip(numbers, cut.regions, strict=True):
        for value in region.inputs:
            read_in[value].append(number)
    if crossing := cut.crossing:
        rows = [(value.name, type, made_in[value], _brief(read_in[value])) for value, type in crossing.items()]
        print_table(("crossing tensor", "type", "from", "to"), rows)
        click.echo()
    pieces = [
        (file.name, region.name, len(region.nodes), _op_counts(region.forced_by))
        for file, region in zip(files, cut.regions, strict=True)
    ]
    print_table(("piece", "region", "nodes", "cut forced by"), pieces, right=(2,))
    click.echo()
    refusals = collections.Counter(
        (op_key(node.op, node.domain), target, reasons[node])
        for region in cut.regions
        for target, reasons in cut.reasons.items()
        for node in region.nodes
        if region.target == CPU and node in reasons
    )
    if refusals:
        shown = [(op, count, target, why) for (op, target, why), count in refusals.most_common(_SHOWN_REASONS)]
        print_table(("left on the cpu", "nodes", "by", "because"), shown, right=(1,))
        if len(refusals) > len(shown):
            click.echo(f"and {len(refusals) - len(shown):,} more")
        click.echo()


def _summary(cut: Partition) -> Iterable[str]:
    total, crossing = sum(len(region.nodes) for region in cut.regions), cut.crossing
    for target in cut.targets:
        sizes = [len(region.nodes) for region in cut.regions if region.target == target.name]
        share = f"{sum(sizes):,} of {counted(total, 'node')} ({sum(sizes) / (total or 1):.1%})"
        yield f"Offloaded to {target.name}: {share} in {counted(len(sizes), 'region')}."
    yield f"Crossing between pieces: {counted(len(crossing), 'tensor')}."
    if unranked := [repr(v) for v, type in crossing.items() if isinstance(type, TensorType) and type.shape is None]:
        yield f"Declared by type alone, because the rank cannot be inferred: {', '.join(unranked)}."


def _op_counts(nodes: Iterable[Node]) -> str:
    counts = collections.Counter(op_key(node.op, node.domain) for node in nodes)
    return ", ".join(f"{op} x{count}" if count > 1 else op for op, count in counts.most_common())


def _brief(items: Sequence[str]) -> str:
    return ", ".join(items) if len(items) <= 6 else f"{', '.join(items[:5])} and {len(items) - 5:,} more"
