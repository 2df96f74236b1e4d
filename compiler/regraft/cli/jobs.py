"""What the commands that run a model share."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import click

from regraft.cli.loading import load_input
from regraft.cli.options import PATH, inputs_option, parse_states, plugin_option, state_option
from regraft.cli.output import warn
from regraft.errors import RegraftError, UsageError, describe_error, suggestion
from regraft.execute.feeds.files import Feed, load_feeds
from regraft.execute.inspection.analyses import analyses_in, analyze, has_hooks
from regraft.execute.sessions.opening import open_model
from regraft.execute.sessions.state import checked_states
from regraft.ir.model import Model
from regraft.plugins.loader import required_plugins

_Command = TypeVar("_Command", bound=Callable[..., None])

format_option = click.option(
    "--format", "form", type=click.Choice(["table", "json", "csv"]), help="How to print the figures. [default: table]"
)


def job_options(command: _Command) -> _Command:
    """The arguments of `Job.of`."""
    options = (
        click.argument("source", metavar="MODEL", type=PATH),
        inputs_option,
        state_option,
        plugin_option,
        click.option("--argument", default="", metavar="TEXT", help="Given to the `start` hook of analyses."),
        click.option("--inner", is_flag=True, help="Also step through local functions and fused ops."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def filter_options(command: _Command) -> _Command:
    by_op = click.option("--op", "ops", multiple=True, metavar="A,B", help="Only the outputs of these ops.")
    by_name = click.option(
        "--name", "names", multiple=True, metavar="GLOB", help="Only tensors or nodes so named. May be repeated."
    )
    return by_name(by_op(command))


@attrs.frozen
class Job:
    """A model, its samples, and the analyses of plugins."""

    model: Model
    samples: Sequence[Feed]
    states: Mapping[str, str]
    analyses: Sequence[object]
    argument: str
    inner: bool

    @staticmethod
    def of(
        source: Path, inputs: Path | None, states: Sequence[str], plugins: Sequence[Path], argument: str, inner: bool
    ) -> Job:
        analyses = load_analyses(plugins)
        model = load_input(source)
        fed_back = parse_states(states, model)
        job = Job(model, samples_for(model, inputs, fed_back), fed_back, analyses, argument, inner)
        for hook in (name for analysis in analyses for name in dir(analysis) if name.startswith(("before_", "after_"))):
            job.warn_of_misspelling(hook.partition("_")[2], f"the hook {hook} is never called")
        return job

    def warn_of_misspelling(self, op: str, effect: str) -> None:
        """An op that the model merely lacks is no mistake: one analysis or filter may serve many models."""
        present = {node.op for node in self.model.nodes()}
        if op not in present and (meant := [other for other in present if other.lower() == op.lower()]):
            warn(f"{effect}: the op is spelled '{meant[0]}'")

    def analyze(self, own: object) -> None:
        analyses = [own, *self.analyses]
        analyze(self.model, self.samples, analyses, argument=self.argument, states=self.states, inner=self.inner)

    def check_selection(self, names: Sequence[str], ops: Sequence[str], is_empty: bool) -> None:
        if not is_empty or not (names or ops):
            for op in ops:
                self.warn_of_misspelling(op, f"--op {op} selects nothing")
            return
        nodes = self.model.graph.nodes
        present = collections.Counter(node.op for node in nodes)
        hints = [suggestion(op, present) for op in ops if op not in present]
        hints += [suggestion(name, (value.name for node in nodes for value in node.outputs)) for name in names]
        hint = next(filter(None, hints), " `regraft show` lists the model's ops and names.")
        raise UsageError(f"no tensor fits the given --name and --op.{hint}")


def samples_for(model: Model, inputs: Path | None, states: Mapping[str, str]) -> Sequence[Feed]:
    if inputs is not None:
        return load_feeds(inputs, model, optional=checked_states(model, states))
    if all(value.default is not None for value in model.graph.inputs):
        return [{}]
    from regraft.execute.feeds.generator import runnable_feeds

    warn("running on one generated sample; give --inputs for figures that mean something")
    return runnable_feeds(model, open_model(model), 1)


def load_analyses(plugins: Iterable[Path]) -> list[object]:
    """Import the plugins, which may also define ops. One that fails is fatal here: its work is what was asked for."""
    found: list[object] = []
    for plugin in required_plugins(dict.fromkeys(plugins), analyses_in):
        if not all(map(has_hooks, plugin.items)):
            raise UsageError(f"the ANALYSES of {plugin.origin} must be objects with a hook such as after_op(step)")
        if not plugin.items and has_hooks(plugin.source):
            warn(f"the hooks in {plugin.origin} are never called: make them methods of a class")
        found += map(_Guarded, plugin.items)
    return found


class _Guarded:
    """A plugin's analysis, whose exceptions name the hook and its line."""

    def __init__(self, analysis: object) -> None:
        self._analysis = analysis

    def __dir__(self) -> list[str]:
        return dir(self._analysis)

    def __getattr__(self, name: str) -> Any:
        hook = getattr(self._analysis, name)

        def call(*arguments: Any) -> None:
            try:
                hook(*arguments)
            except BrokenPipeError:
                raise
            except Exception as error:
                place = f" at {arguments[0].node}" if name.startswith(("before_", "after_")) else ""
                owner = type(self._analysis).__name__
                raise RegraftError(f"the hook {owner}.{name} failed{place}: {describe_error(error)}") from error

        return call if callable(hook) else hook
