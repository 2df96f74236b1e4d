"""`regraft optimize`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import click

from regraft.cli.batch import for_each_model
from regraft.cli.grouped_help import GroupedCommand
from regraft.cli.loading import load_input
from regraft.cli.options import (
    PATH,
    input_shape_option,
    inputs_option,
    memory_limit_option,
    parse_budget,
    parse_dims,
    parse_renames,
    parse_settings,
    parse_shapes,
    parse_states,
    plugin_option,
    spare,
    split_names,
    state_option,
    target_option,
    time_limit_option,
    without_option,
)
from regraft.cli.progress import showing_progress
from regraft.cli.summary import print_summary, print_timing
from regraft.dialects import check_destination, dialect_for, stored_bytes, write_model
from regraft.errors import BudgetError, FileError, UsageError, VerificationError
from regraft.files.sparing import takes_away
from regraft.files.writing import check_output, check_writable, write_text
from regraft.pipeline.observers import DumpAfter, Observer
from regraft.pipeline.optimize import optimize

_GROUPS = {
    "Output": "--output --weights",
    "Target and size": "--for --without --target-opset --precision --min-qsnr",
    "Surgery": "--input-shape --dim --rename --add-output --drop-output --freeze-initializers --write-shapes",
    "Passes": "--passes --skip --pipeline --set --plugin --numerics --keep",
    "Verification": "--verify --verify-all --inputs --state --memory-limit --time-limit",
    "Reports": "--report --timing --dump-after",
}


@click.command("optimize", cls=GroupedCommand, groups=_GROUPS)
@click.argument("sources", metavar="IN...", nargs=-1, required=True, type=PATH)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(readable=False),
    metavar="OUT",
    help="The file to write, in IN's format, or a folder/.",
)
@click.option("--weights", metavar="FILE|inline", help="Name the side file beside OUT, or do without one.")
@target_option
@without_option
@click.option(
    "--precision",
    type=click.Choice(["float16", "weights", "int8"]),
    help="Make the model as small as its budget allows.",
)
@click.option("--min-qsnr", "budget", multiple=True, metavar="[OUTPUT=]DB", help="The error budget, in decibels.")
@click.option("--passes", multiple=True, metavar="A,B", help='Run exactly these, in order. "" only reads and writes.')
@click.option("--skip", multiple=True, metavar="A,B", help="Leave these out: PASS, RULE or PASS/RULE.")
@click.option("--pipeline", type=PATH, callback=spare, metavar="FILE.toml", help="Take passes and options from a file.")
@click.option("--set", "settings", multiple=True, metavar="PASS.OPTION=VALUE", help="Set an option of a pass.")
@plugin_option
@click.option("--verify/--no-verify", default=None, help="Demand verification, or skip it. By default it is tried.")
@click.option("--verify-all", is_flag=True, help="Demand verification, and that every rewrite is checked.")
@memory_limit_option
@time_limit_option
@inputs_option
@input_shape_option
@click.option("--dim", "dims", multiple=True, metavar="NAME=N", help="Fix a size by its name, wherever it occurs.")
@click.option("--rename", multiple=True, metavar="OLD=NEW", help="Rename an input, output, inner value or node.")
@click.option("--add-output", "add_outputs", multiple=True, metavar="NAME", help="Make an inner value an output.")
@click.option("--drop-output", "drop_outputs", multiple=True, metavar="NAME", help="Drop it, and what only it needs.")
@click.option("--write-shapes", is_flag=True, help="Store the inferred types of inner values.")
@state_option
@click.option("--target-opset", type=int, metavar="N", help="Raise or lower the ONNX opset.")
@click.option(
    "--numerics",
    type=click.Choice(["exact", "rounding"]),
    help="Only exact rules, or rounding ones ahead of quantizers too.",
)
@click.option("--freeze-initializers", is_flag=True, help="Treat inputs that have a default as constants.")
@click.option("--keep", multiple=True, metavar="NAME", help="Leave a node or value alone.")
@click.option("--report", "reports", multiple=True, type=PATH, metavar="FILE", help="Write a .json or .html report.")
@click.option("--timing", is_flag=True, help="Print the time of each pass.")
@click.option("--dump-after", type=PATH, metavar="DIR", help="Write the model there after each pass.")
def command(sources: tuple[Path, ...], output: str, settings: tuple[str, ...], verify_all: bool, **given: Any) -> None:
    """Rewrite a model, verify the result and write it.

    With several models, OUT is a folder. Every option goes by the names in IN, since --rename is applied last.
    """
    if verify_all and given["verify"] is False:
        raise UsageError("give either --verify-all or --no-verify, not both")
    if verify_all:
        given["verify"] = "all"
    given["options"] = parse_settings(settings, "PASS")
    given["passes"] = split_names(given["passes"]) if given["passes"] else None
    given["skip"], given["without"] = split_names(given["skip"]), split_names(given["without"])
    given["dims"], given["budget"] = parse_dims(given["dims"]), parse_budget(given["budget"])
    if len(sources) == 1 and not output.endswith(("/", os.sep)):
        if Path(output).is_dir():
            raise FileError(f"cannot write {output}: it is a folder; to write into it, give -o {output}{os.sep}")
        _optimize_file(sources[0], Path(output), **given)
        return
    if len(sources) > 1 and (given["reports"] or given["weights"] not in (None, "inline")):
        raise UsageError(f"{'--report' if given['reports'] else '--weights'} names one file, so it takes one model")
    dumps = given.pop("dump_after")

    def work(source: Path, result: Path) -> None:
        _optimize_file(source, result, dump_after=dumps and dumps / source.name, **given)

    for_each_model(sources, Path(output), work)


def _optimize_file(
    source: Path,
    output: Path,
    weights: str | None,
    reports: tuple[Path, ...],
    timing: bool,
    dump_after: Path | None,
    **given: Any,
) -> None:
    """`given` has the arguments of `optimize`. Those that hold names of the model are still text."""
    side = output.parent / Path(weights).name if weights else None
    for path in reports:
        check_output("--report", path, (".json", ".html"), source, output, side)
    examples = None
    if any(path.suffix.lower() == ".html" for path in reports):
        from regraft.cli.pages.examples import Examples
        from regraft.cli.pages.optimization import optimization_page

        examples = Examples()
    if given["verify"] is not False:
        dialect_for(source).runtime.start()
    model = load_input(source)
    given["input_shapes"] = parse_shapes(given["input_shapes"], model)
    given["states"], given["rename"] = parse_states(given["states"], model), parse_renames(given["rename"], model)
    check_destination(model, output, weights)
    for path in reports:
        check_writable(path)
    bytes_before = stored_bytes(source, model)
    observers: list[Observer] = [DumpAfter(dump_after)] if dump_after else []
    observers += [examples] if examples else []
    try:
        with showing_progress() as shown:
            report = optimize(model, observers=[*observers, *shown], **given)
    except VerificationError as error:
        raise VerificationError(f"{error}{_reproducer(error, output)}\n{output} was not written.") from error
    except BudgetError as error:
        raise type(error)(f"{error}\n{output} was not written.") from error
    if given["verify"] is not False and takes_away(output, source):
        model.dialect.runtime.stop()  # on Windows, a file that it has open could not be replaced
    written = write_model(model, output, weights)
    sizes = (bytes_before, sum(path.stat().st_size for path in written.files))
    for path in reports:
        if examples and path.suffix.lower() == ".html":
            write_text(path, optimization_page(report, examples, sizes, source.name))
        else:
            write_text(path, json.dumps(report.to_dict(), indent=1))
    if timing:
        print_timing(report)
    print_summary(report, sizes, written.notes, output)


def _reproducer(error: VerificationError, output: Path) -> str:
    from regraft.pipeline.bisection import WrongRewrite

    if not isinstance(error, WrongRewrite):
        return ""
    try:
        model, feeds = error.write_reproducer(output.with_name(f"{output.stem}.reproducer"))
    except FileError as failure:
        return f"\nNo reproducer was saved: {failure}"
    return f"\nA reproducer is in {model}, with its feeds in {feeds}."
