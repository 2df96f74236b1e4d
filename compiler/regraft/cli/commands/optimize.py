"""`regraft optimize`."""

from __future__ import annotations

import contextlib
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from regraft.cli.loading import load_input
from regraft.cli.options import (
    PATH,
    input_shape_option,
    inputs_option,
    memory_limit_option,
    parse_pairs,
    parse_settings,
    parse_shapes,
    plugin_option,
    split_names,
    state_option,
    target_option,
    time_limit_option,
    without_option,
)
from regraft.cli.pages.examples import Examples
from regraft.cli.pages.optimization import optimization_page
from regraft.cli.summary import print_summary, print_timing
from regraft.dialects import check_destination, dialect_for, stored_bytes, write_model
from regraft.errors import BudgetError, FileError, UsageError, VerificationError
from regraft.files.sparing import takes_away
from regraft.files.writing import check_output, check_writable, write_text
from regraft.ir.model import Model
from regraft.pipeline.observers import DumpAfter, Observer
from regraft.pipeline.optimize import optimize

_LOG_SECONDS = 15


@click.command("optimize")
@click.argument("source", metavar="IN", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="OUT", help="The file to write, in IN's format.")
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
@click.option("--skip", multiple=True, metavar="A,B", help="Leave these passes out.")
@click.option("--pipeline", type=PATH, metavar="FILE.toml", help="Take passes and options from a file.")
@click.option("--set", "settings", multiple=True, metavar="PASS.OPTION=VALUE", help="Set an option of a pass.")
@plugin_option
@click.option("--verify/--no-verify", default=None, help="Demand verification, or skip it. By default it is tried.")
@click.option("--verify-all", is_flag=True, help="Demand verification, and that every rewrite is checked.")
@memory_limit_option
@time_limit_option
@inputs_option
@input_shape_option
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
def command(
    source: Path,
    output: Path,
    weights: str | None,
    settings: tuple[str, ...],
    reports: tuple[Path, ...],
    timing: bool,
    verify_all: bool,
    dump_after: Path | None,
    **given: Any,
) -> None:
    """Rewrite a model, verify the result and write it."""
    if verify_all and given["verify"] is False:
        raise UsageError("give either --verify-all or --no-verify, not both")
    if verify_all:
        given["verify"] = "all"
    given["options"] = parse_settings(settings, "PASS")
    given["passes"] = split_names(given["passes"]) if given["passes"] else None
    given["skip"], given["without"] = split_names(given["skip"]), split_names(given["without"])
    given["input_shapes"] = parse_shapes(given["input_shapes"])
    given["states"] = parse_pairs("--state", given["states"], "IN=OUT")
    given["budget"] = _parse_budget(given["budget"])
    for path in reports:
        check_output(
            "--report",
            path,
            (".json", ".html"),
            source,
            output,
            output.parent / Path(weights).name if weights else None,
        )
    examples = Examples() if any(path.suffix.lower() == ".html" for path in reports) else None
    if given["verify"] is not False:
        dialect_for(source).runtime.start()
    model = load_input(source)
    check_destination(model, output, weights)
    for path in reports:
        check_writable(path)
    bytes_before = stored_bytes(source, model)
    observers: list[Observer] = [DumpAfter(dump_after)] if dump_after else []
    observers += [examples] if examples else []
    try:
        with _progress() as shown:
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


def _parse_budget(items: tuple[str, ...]) -> dict[str, float] | None:
    budget = {}
    for item in items:
        name, _, number = item.rpartition("=")
        try:
            budget[name] = float(number)
        except ValueError:
            raise UsageError(f"--min-qsnr takes decibels, such as 30 or logits=30, not '{item}'") from None
    return budget or None


def _reproducer(error: VerificationError, output: Path) -> str:
    from regraft.pipeline.bisection import WrongRewrite

    if not isinstance(error, WrongRewrite):
        return ""
    try:
        model, feeds = error.write_reproducer(output.with_name(f"{output.stem}.reproducer"))
    except FileError as failure:
        return f"\nNo reproducer was saved: {failure}"
    return f"\nA reproducer is in {model}, with its feeds in {feeds}."


class _Logged(Observer):
    def __init__(self) -> None:
        self._last = time.monotonic()

    def progress(self, text: str) -> None:
        if time.monotonic() > self._last + _LOG_SECONDS:
            self._last = time.monotonic()
            click.echo(text, err=True)


@contextlib.contextmanager
def _progress() -> Iterator[list[Observer]]:
    """Shows the running pass on a terminal. A log gets a line now and then from a long one."""
    if not sys.stderr.isatty():
        yield [_Logged()]
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("starting") as status:

        class Progress(Observer):
            def before_pass(self, name: str, model: Model) -> None:
                status.update(Text(name))

            def after_pass(self, *_: Any) -> None:
                status.update("checking")

            def progress(self, text: str) -> None:
                status.update(Text(text))

        yield [Progress()]
