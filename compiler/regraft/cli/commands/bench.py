"""`regraft bench`."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from regraft.cli.loading import load_input
from regraft.cli.options import (
    PATH,
    input_shape_option,
    inputs_option,
    narrow_inputs,
    parse_shapes,
    parse_states,
    state_option,
)
from regraft.cli.output import print_table, warn
from regraft.dialects import dialect_for
from regraft.errors import UsageError, counted
from regraft.execute.feeds.files import Feed, load_feeds
from regraft.execute.sessions.state import checked_states, is_stateful, shapes_of
from regraft.execute.timing import OpTime, Timing, blaming, device_named, generated_feeds, prepare, profile, race
from regraft.ir.model import Model
from regraft.ir.printer import printable

_MOST_FEEDS = 8
_MOST_THREADS = 1024
_LISTED_SHAPES = 3
_LISTED_OPS = 15


@click.command("bench")
@click.argument("paths", metavar="A [B ...]", type=PATH, nargs=-1, required=True)
@inputs_option
@input_shape_option
@state_option
@click.option(
    "--threads", type=click.IntRange(1, _MOST_THREADS), metavar="N", help="For one run. By default the runtime chooses."
)
@click.option(
    "--device", "--provider", default="CPU", metavar="NAME", help="ONNX Runtime's provider or OpenVINO's device."
)
@click.option("--seconds", type=float, default=3, help="How long the models take turns. [default: 3]")
@click.option("--profile", "by_op", is_flag=True, help="Add the time by op.")
def command(
    paths: tuple[Path, ...],
    inputs: Path | None,
    input_shapes: tuple[str, ...],
    states: tuple[str, ...],
    threads: int | None,
    device: str,
    seconds: float,
    by_op: bool,
) -> None:
    """Time models in turns, each in its runtime with that runtime's optimizations on.

    Ratios are to the first model.
    """
    if not 0 <= seconds < math.inf:
        raise UsageError(f"--seconds takes a number that is 0 or more, not {seconds}")
    for path in paths:
        dialect_for(path).runtime.start()
    models = [load_input(path) for path in paths]
    shapes, pairs = parse_shapes(input_shapes, models[0]), parse_states(states, models[0])
    devices = [device_named(model.dialect.runtime, device) for model in models]
    with blaming(paths[0]):
        declared = models[0].copy() if shapes else models[0]
        narrow_inputs(models[0], shapes)
        feeds = generated_feeds(models, pairs, declared) if inputs is None else _given_feeds(inputs, models[0], pairs)
    entries = zip(paths, models, devices, strict=True)
    timings = [prepare(path, model, feeds, pairs, threads, own) for path, model, own in entries]
    if inputs is None and not shapes and all(map(_has_open_sizes, models)):
        warn("the generated feeds are small; give --inputs or --input-shape for the sizes that you use")
    race(timings, seconds)
    noun = "step" if is_stateful(models[0], checked_states(models[0], pairs)) else "feed"
    for number, feed in enumerate(feeds):
        click.echo(printable(f"{noun} {number}: {_describe(feed)}"))
        _print_times(timings, number)
        click.echo()
    if by_op:
        _print_profiles(timings, [profile(timing) for timing in timings])
        click.echo()
    runtimes = " and ".join(dict.fromkeys(model.dialect.runtime.name for model in models))
    count = "its own number of threads" if threads is None else counted(threads, "thread")
    click.echo(printable(f"Timed in {runtimes} on {device} with {count}, in {len(timings[0].turns)} turns"))


def _given_feeds(inputs: Path, model: Model, states: Mapping[str, str]) -> list[Feed]:
    feeds = load_feeds(inputs, model, optional=checked_states(model, states))
    if len(feeds) > _MOST_FEEDS:
        warn(f"only the first {_MOST_FEEDS} of the {len(feeds)} feeds are timed")
    return list(feeds[:_MOST_FEEDS])


def _has_open_sizes(model: Model) -> bool:
    return any(not isinstance(size, int) for value in model.graph.inputs for size in value.shape or ())


def _describe(feed: Feed) -> str:
    """The first input of each shape."""
    firsts: dict[tuple[int, ...], str] = {}
    for name, shape in shapes_of(feed).items():
        if shape is not None:
            firsts.setdefault(shape, name)
    listed = [f"{name} {list(shape)}" for shape, name in firsts.items()][:_LISTED_SHAPES]
    more = len(feed) - len(listed)
    return f"{', '.join(listed)} and {more} more" if listed and more else ", ".join(listed) or counted(more, "input")


def _print_times(timings: Sequence[Timing], feed: int) -> None:
    rows = [
        (
            timing.path,
            _milliseconds(timing.median(feed)),
            f"{timing.spread(feed):.1%}",
            f"{timing.ratio(feed, timings[0]):.2f}",
            _milliseconds(statistics.median(timing.starts)),
        )
        for timing in timings
    ]
    print_table(("model", "median ms", "spread", "ratio", "start-up ms"), rows, right=range(1, 5))


def _print_profiles(timings: Sequence[Timing], profiles: Sequence[Mapping[str, OpTime]]) -> None:
    nothing = OpTime(0, 0.0)
    ops = sorted({op for own in profiles for op in own})
    ops.sort(key=lambda op: -max(own.get(op, nothing).seconds for own in profiles))
    groups = {op: [op] for op in ops[:_LISTED_OPS]}
    if rest := ops[_LISTED_OPS:]:
        groups[counted(len(rest), "other op")] = rest
    rows = []
    for title, members in {**groups, "all": ops}.items():
        row: list[object] = [title]
        for own in profiles:
            times = [own.get(op, nothing) for op in members]
            row += [sum(item.nodes for item in times), _milliseconds(sum(item.seconds for item in times))]
        rows.append(row)
    names_differ = len({timing.path.name for timing in timings}) == len(timings)
    names = [timing.path.name if names_differ else timing.path for timing in timings]
    header = ["op", *(title for name in names for title in (f"nodes in {name}", "ms"))]
    print_table(header, rows, right=range(1, len(header)))


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{3 if seconds < 0.01 else 1}f}"
