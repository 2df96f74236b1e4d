"""Options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.cli.output import warn
from regraft.errors import UsageError
from regraft.files.sparing import sparing_always

if TYPE_CHECKING:
    from regraft.ir.model import Model
    from regraft.pipeline.registry import Registry

PATH = click.Path(path_type=Path, readable=False)


def spare(context: click.Context, _: click.Parameter, given: Path | tuple[Path, ...] | str | None) -> object:
    """The callback of an option that may name files to read. No output of the command overwrites those."""
    for name in given if isinstance(given, tuple) else [given]:
        if name is not None and (isinstance(name, Path) or name.endswith(".toml")):
            context.with_resource(sparing_always(Path(name)))
    return given


plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=PATH,
    callback=spare,
    metavar="FILE.py",
    help="Load a plugin file. May be repeated.",
)
inputs_option = click.option(
    "--inputs", type=PATH, callback=spare, metavar="FEEDS", help="An .npz or .npy file, or a folder of samples."
)
state_option = click.option(
    "--state", "states", multiple=True, metavar="IN=OUT", help="An ONNX output that is fed back to an input."
)
input_shape_option = click.option(
    "--input-shape", "input_shapes", multiple=True, metavar="NAME=1,3,224,224", help="Fix an input's sizes."
)
target_option = click.option(
    "--for", "target", callback=spare, metavar="TARGET", help="An installed target, one from --plugin, or a .toml file."
)
without_option = click.option("--without", multiple=True, metavar="A,B", help="Ops that the result must not have.")
time_limit_option = click.option(
    "--time-limit", type=float, metavar="SECONDS", help="For the runtime to load a model, and for each run."
)


def _parse_bytes(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT])(?:I?B)?", text.strip().upper())
    if found is None:
        raise UsageError(f"--memory-limit takes a size such as 500M or 16G, not '{text}'")
    return int(float(found[1]) * 1024 ** (1 + "KMGT".index(found[2])))


memory_limit_option = click.option(
    "--memory-limit", callback=_parse_bytes, metavar="SIZE", help="The most that verification may plan for: 8G."
)


def define_ops_of(plugins: Iterable[Path]) -> None:
    """Import the plugins for the ops that they define, and report those that fail."""
    from regraft.plugins.loader import given_plugins, nothing

    for plugin in given_plugins(plugins, nothing):
        if plugin.problem:
            warn(plugin.problem)


def registry_for(plugins: Iterable[Path]) -> Registry:
    """The passes, with a warning for each plugin that fails."""
    from regraft.pipeline.registry import Registry

    registry = Registry(plugins)
    for problem in registry.problems:
        warn(problem)
    return registry


def parse_pairs(
    flag: str, items: Iterable[str], form: str, rank: Callable[[str, str], int] = lambda key, value: 0
) -> dict[str, str]:
    """The `KEY=VALUE` arguments of a repeated option. Of several `=`, it takes the first with the highest `rank`."""
    from regraft.pipeline.names import splits

    result: dict[str, str] = {}
    for item in items:
        if not splits(item):
            raise UsageError(f"{flag} takes {form}, not '{item}'")
        key, content = max(splits(item), key=lambda pair: rank(*pair))
        result[key] = content
    return result


def parse_states(items: Iterable[str], model: Model | None) -> dict[str, str]:
    """The arguments of `--state`."""
    sides = (model.graph.inputs, model.graph.outputs) if model else ((), ())
    inputs, outputs = ({value.name for value in side} for side in sides)
    return parse_pairs("--state", items, "IN=OUT", lambda read, written: (read in inputs) + (written in outputs))


def parse_renames(items: Sequence[str], model: Model) -> dict[str, str]:
    """OLD is the longest name of the model that the argument starts with."""
    from regraft.pipeline.names import names_in

    known = names_in(model) if items else set()
    renames: dict[str, str] = {}
    for item in items:
        [(old, new)] = parse_pairs("--rename", [item], "OLD=NEW", lambda old, _: len(old) * (old in known)).items()
        if renames.setdefault(old, new) != new:
            raise UsageError(f"'{old}' cannot become both '{renames[old]}' and '{new}'")
    return renames


def parse_dims(items: Iterable[str]) -> dict[str, int]:
    dims: dict[str, int] = {}
    for item in items:
        name, _, number = item.rpartition("=")
        if not name or not number.strip().isdecimal():
            raise UsageError(f"--dim takes a name and a number, such as batch_size=1, not '{item}'")
        if dims.setdefault(name, int(number)) != int(number):
            raise UsageError(f"the size '{name}' cannot be both {dims[name]} and {number}")
    return dims


def parse_budget(items: Iterable[str]) -> dict[str, float] | None:
    budget = {}
    for item in items:
        name, _, number = item.rpartition("=")
        try:
            budget[name] = float(number)
        except ValueError:
            raise UsageError(f"--min-qsnr takes decibels, such as 30 or logits=30, not '{item}'") from None
    return budget or None


def parse_settings(items: Iterable[str], owner: str) -> dict[str, dict[str, str]]:
    """The arguments of `--set`, by the pass or target that they are for."""
    options: dict[str, dict[str, str]] = {}
    for key, content in parse_pairs("--set", items, f"{owner}.OPTION=VALUE").items():
        name, dot, option = key.rpartition(".")
        if not dot:
            raise UsageError(f"--set takes {owner}.OPTION=VALUE, not '{key}={content}'")
        options.setdefault(name, {})[option] = content
    return options


def parse_shapes(items: Iterable[str], model: Model) -> dict[str, list[int | str]]:
    """A size is a number, a name, or ? to leave it as it is."""
    inputs = {value.name for value in model.graph.inputs}
    pairs = parse_pairs("--input-shape", items, "NAME=1,3,224,224", lambda name, _: len(name) * (name in inputs))
    shapes = {}
    for name, text in pairs.items():
        text = text.strip("[]() ")
        separator = "x" if re.fullmatch(r"\d+(x\d+)+", text) else ","
        sizes = text.split(separator) if text else []
        shapes[name] = [int(size) if re.fullmatch(r"\s*-?\d+\s*", size) else size.strip() for size in sizes]
    return shapes


def narrow_inputs(model: Model, shapes: Mapping[str, Sequence[int | str]]) -> None:
    """Give the inputs these sizes, for feeds to take. The nodes stay as they are."""
    if not shapes:
        return
    from regraft.pipeline.optimize import optimize

    fixed = model.copy()
    optimize(fixed, [], input_shapes=shapes, verify=False)
    for value, narrow in zip(model.graph.inputs, fixed.graph.inputs, strict=True):
        model.log.set_type(value, narrow.type, None)


def split_names(items: Iterable[str]) -> list[str]:
    """The names in comma-separated arguments."""
    return [name.strip() for item in items for name in item.split(",") if name.strip()]
