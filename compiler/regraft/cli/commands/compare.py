"""`regraft compare`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import click

from regraft.cli.jobs import format_option, load_analyses, samples_for
from regraft.cli.loading import load_input
from regraft.cli.options import PATH, inputs_option, parse_states, plugin_option, state_option
from regraft.cli.output import METRIC_TITLES, figure_text, print_table, to_csv, to_json, warn
from regraft.errors import FileError, UsageError, VerificationError, counted
from regraft.execute.inspection.cache import ActivationCache
from regraft.execute.inspection.comparison import DEFAULT_THRESHOLD, Comparison, LayerError, compare
from regraft.execute.inspection.dumps import INDEX
from regraft.files.writing import check_output, write_text
from regraft.ir.model import Model
from regraft.ir.printer import printable

_NAMED = 3  # of the tensors that are not paired


@click.command("compare")
@click.argument("reference", metavar="A", type=PATH)
@click.argument("test", metavar="B", type=PATH)
@inputs_option
@state_option
@plugin_option
@click.option("--renames", type=PATH, metavar="REPORT.json", help="Also pair by the renames in this optimize report.")
@click.option("--isolated", is_flag=True, help="Feed each layer of B with A's tensors, to see its own error alone.")
@click.option(
    "--threshold", default=DEFAULT_THRESHOLD, show_default=True, metavar="DB", help="A lower QSNR is a difference."
)
@click.option("--top", default=20, show_default=True, type=click.IntRange(0), metavar="N", help="Table rows; 0 is all.")
@format_option
@click.option("--report", "reports", multiple=True, type=PATH, metavar="FILE", help="Write .html, .dot, .json or .csv.")
@click.option("--cache", "cache_folder", type=PATH, metavar="DIR", help="Keep A's tensors there for the next time.")
@click.option(
    "--cache-size", default=1024, show_default=True, type=click.IntRange(0), metavar="MIB", help="The cache's limit."
)
def command(
    reference: Path,
    test: Path,
    inputs: Path | None,
    states: tuple[str, ...],
    plugins: tuple[Path, ...],
    renames: Path | None,
    isolated: bool,
    threshold: float,
    top: int,
    form: str | None,
    reports: tuple[Path, ...],
    cache_folder: Path | None,
    cache_size: int,
) -> None:
    """Measure the error of B against the reference A, layer by layer. Each is a model or the folder of a dump.

    The status is 0 however large the error is, and 1 for a NaN, for shapes that differ, or if nothing can be paired.
    """
    for path in reports:
        check_output("--report", path, (".html", ".dot", ".json", ".csv"), renames, reference / INDEX, test / INDEX)
        if path.suffix.lower() == ".dot" and test.is_dir():
            raise UsageError(f"cannot draw {path}: {test} is a dump, which holds no graph")
    renamed = _renames(renames) if renames else {}
    if load_analyses(plugins):
        warn("compare takes only ops from plugins; `regraft run` runs their analyses")
    sides = [path if path.is_dir() else load_input(path) for path in (reference, test)]
    models = [side for side in sides if isinstance(side, Model)]
    if len(models) == 1 and inputs is None:
        raise UsageError("to compare a model with a dump, give the --inputs that the dump was made with")
    if not models and (inputs or states):
        raise UsageError("two dumps are compared as they are: leave out --inputs and --state")
    fed_back = parse_states(states, models[0] if models else None)
    samples = samples_for(models[0], inputs, fed_back) if models else []
    cache = ActivationCache(cache_folder, memory_bytes=0, disk_bytes=cache_size << 20) if cache_folder else None
    result = compare(
        sides[0],
        sides[1],
        samples,
        renames=renamed,
        isolated=isolated,
        threshold=threshold,
        states=fed_back,
        cache=cache,
    )
    findings = list(_findings(result))
    for path in reports:
        write_text(path, _rendered(path.suffix[1:].lower(), result, findings, (reference, test), sides[1]))
    if form in (None, "table"):
        _print_table(result, top)
        for line in (*findings, *_unpaired(result, reference, test), *(f"Wrote {path}" for path in reports)):
            click.echo(printable(line))
    else:
        click.echo(_rendered(form, result, findings, (reference, test), sides[1]), nl=False)
    if cache is not None and not cache.hits + cache.misses:
        warn(f"nothing was cached: {reference} is a dump, or has random ops, plugins' ops or state in a body")
    elif cache is not None:
        click.echo(f"cache: {cache.hits} of {counted(result.samples, 'sample')} found", err=True)
    if not result.layers:
        raise VerificationError("no tensor could be paired; --renames pairs those whose names differ")
    if failed := next((layer for layer in result.layers if layer.problem), None):
        raise VerificationError(f"'{printable(failed.name)}' cannot be measured: {failed.problem}")


def _renames(path: Path) -> dict[str, str]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise FileError(f"cannot read {path}: it is not JSON; write one with `optimize --report FILE.json`") from error
    found = content.get("renames", content) if isinstance(content, dict) else None
    if not isinstance(found, dict) or not all(isinstance(name, str) for name in found.values()):
        raise FileError(f"cannot read {path}: it is neither an optimize report nor a map from A's names to B's")
    return found


def _rendered(form: str, result: Comparison, findings: Sequence[str], paths: Sequence[Path], test: Model | Path) -> str:
    if form == "json":
        return to_json(result.to_dict())
    if form == "csv":
        return to_csv([field.name for field in attrs.fields(LayerError)], map(attrs.asdict, result.layers))
    from regraft.cli.pages.comparison import comparison_dot, comparison_page

    if form == "dot" and isinstance(test, Model):
        return comparison_dot(result, test.graph)
    names = [path.name for path in paths] if paths[0].name != paths[1].name else list(map(str, paths))
    return comparison_page(result, names[0], names[1], findings)


def _print_table(result: Comparison, top: int) -> None:
    differing = [layer for layer in result.ranked if layer.score < math.inf]
    shown = differing[:top] if top else result.ranked
    if shown:
        rows = [(*_figures(layer), layer.op, layer.name) for layer in shown]
        print_table((*METRIC_TITLES.values(), "op", "tensor"), rows, right=range(len(METRIC_TITLES)))
        if len(shown) < len(differing):
            click.echo(f"... and {len(differing) - len(shown):,} more that differ (--top 0 lists all)")
        click.echo()


def _figures(layer: LayerError) -> list[str]:
    cells = [figure_text(key, getattr(layer, key)) for key in METRIC_TITLES]
    return ["fails", *cells[1:]] if layer.problem else cells


def _findings(result: Comparison) -> Iterator[str]:
    past, limit = result.past_threshold, f"{result.threshold:g} dB"
    differing = [layer for layer in result.layers if layer.score < math.inf]
    mode = "each layer fed the reference's inputs" if result.isolated else "error accumulated through the model"
    yield (
        f"Compared {counted(len(result.layers), 'tensor')} on {counted(result.samples, 'sample')}, {mode}:"
        f" {len(differing):,} not equal, {len(past):,} below {limit}."
    )
    if past:
        yield f"{'First' if len(past) > 1 else 'The only one'} below {limit}: {_described(past[0])}"
    if differing and differing[:1] != past[:1]:
        yield f"{'First' if len(differing) > 1 else 'The only one'} to differ at all: {_described(differing[0])}"


def _described(layer: LayerError) -> str:
    maker = f", from {layer.op} '{layer.node}'" if layer.op else ""
    return f"'{layer.name}'{maker} ({layer.problem or f'{layer.score:.1f} dB'})"


def _unpaired(result: Comparison, reference: Path, test: Path) -> Iterator[str]:
    for title, names in (
        (f"Only in {reference}", [f"'{name}'" for name in result.only_in_reference]),
        (f"Only in {test}", [f"'{name}'" for name in result.only_in_test]),
        ("Not compared", [f"'{name}' ({reason})" for name, reason in result.not_compared.items()]),
    ):
        if names:
            rest = f" and {len(names) - _NAMED:,} more (--report lists all)" if len(names) > _NAMED else ""
            yield f"{title}: {', '.join(names[:_NAMED])}{rest}"
