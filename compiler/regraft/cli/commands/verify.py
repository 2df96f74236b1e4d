"""`regraft verify`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click

from regraft.cli.loading import load_input
from regraft.cli.options import (
    PATH,
    define_ops_of,
    input_shape_option,
    inputs_option,
    memory_limit_option,
    narrow_inputs,
    parse_shapes,
    parse_states,
    plugin_option,
    state_option,
    time_limit_option,
)
from regraft.dialects import dialect_for
from regraft.errors import VerificationError
from regraft.execute.verification.limits import Limits
from regraft.execute.verification.verifier import verify_named
from regraft.ir.model import Model
from regraft.ir.printer import printable
from regraft.ir.types import contradicts

_LISTED_PROBLEMS = 8


@click.command("verify")
@click.argument("first", metavar="A", type=PATH)
@click.argument("second", metavar="B", type=PATH)
@inputs_option
@input_shape_option
@state_option
@plugin_option
@memory_limit_option
@time_limit_option
@click.option(
    "--numerics",
    type=click.Choice(["exact", "rounding"]),
    default="rounding",
    help="How close the results must be. The default allows for rounding.",
)
def command(
    first: Path,
    second: Path,
    inputs: Path | None,
    input_shapes: tuple[str, ...],
    states: tuple[str, ...],
    plugins: tuple[Path, ...],
    numerics: str,
    memory_limit: int | None,
    time_limit: float | None,
) -> None:
    """Run two models and compare their results.

    Exit status: 0 they agree; 1 they differ or cannot be compared; 2 a bad call.
    """
    dialect_for(first).runtime.start()
    define_ops_of(plugins)
    a, b = load_input(first), load_input(second)
    shapes, pairs = parse_shapes(input_shapes, a), parse_states(states, a)
    if problems := list(_interface_problems(a, b, first, second)):
        more = [f"and {len(problems) - _LISTED_PROBLEMS} more"] if len(problems) > _LISTED_PROBLEMS else []
        raise VerificationError("\n  ".join(["the interfaces differ:", *problems[:_LISTED_PROBLEMS], *more]))
    narrow_inputs(a, shapes)
    limits = Limits.of(memory_limit, time_limit)
    verification = verify_named(a, b, inputs, numerics, pairs, limits, (str(first), str(second)))
    if verification.status != "passed":
        raise VerificationError(verification.summary)
    click.echo(printable(f"{first} and {second} agree: {verification.summary}"))


def _interface_problems(a: Model, b: Model, first: Path, second: Path) -> Iterator[str]:
    """How the two interfaces differ. An input with a default may be missing on one side, where it was frozen."""
    for kind, ours, theirs in (("input", a.graph.inputs, b.graph.inputs), ("output", a.graph.outputs, b.graph.outputs)):
        left, right = ({value.name: value for value in side} for side in (ours, theirs))
        for path, side, other in ((first, left, right), (second, right, left)):
            for name, value in side.items():
                if name not in other and (kind == "output" or value.default is None):
                    yield f"only {path} has the {kind} '{name}'"
        shared = [name for name in left if name in right]
        for name in shared if kind == "input" else ():
            if contradicts(left[name].type, right[name].type):
                yield f"the input '{name}' is {left[name].type} in {first}, and {right[name].type} in {second}"
        if a.dialect is b.dialect and shared != [name for name in right if name in left]:
            yield f"the {kind}s are in another order"
