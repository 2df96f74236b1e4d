"""Turns regions into an ordered plan of models, and runs it."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from regraft.errors import RegraftError, UsageError, suggestion
from regraft.ir.model import Model
from regraft.ir.runtime import Session
from regraft.legality.target import CPU, Run, Target, blaming
from regraft.pipeline.optimize import optimize
from regraft.pipeline.report import Report
from regraft.targets.partitioning import Partition, Region
from regraft.targets.pieces import current_model, cut_pieces

if TYPE_CHECKING:
    from regraft.execute.verification.verifier import Verification


@attrs.frozen(eq=False, repr=False)
class Step:
    """One region as a model of its own. `inputs` and `outputs` are that model's, and named as in the whole."""

    name: str
    target: str
    model: Model
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    report: Report | None = None  # of the target's passes, if it has any
    built: Any = None  # what the target's `build` returned

    def __repr__(self) -> str:
        return f"Step('{self.name}', on {self.target}: {', '.join(self.inputs)} -> {', '.join(self.outputs)})"


def schedule(
    partition: Partition, *, options: Mapping[str, Mapping[str, Any]] | None = None, plugins: Sequence[Any] = ()
) -> Plan:
    """Copy each region into a model, and run its target's passes and build step on that. The model does not change.

    `options` maps a target's name to the keywords for its `build`. `plugins` may hold passes that a target names.
    """
    if not isinstance(partition, Partition):
        raise UsageError(f"schedule takes what partition returns, not a {type(partition).__name__}")
    targets, options = {target.name: target for target in partition.targets}, options or {}
    for name in options:
        if name not in targets:
            raise UsageError(f"options are given for '{name}', which is not a target here.{suggestion(name, targets)}")
        _check_options(targets[name], options[name])
    pieces = list(cut_pieces(partition))
    steps = [
        _step(region, piece, targets.get(region.target), options.get(region.target, {}), plugins)
        for region, piece in pieces
    ]
    return Plan(partition, steps)


def _check_options(target: Target, options: Mapping[str, Any]) -> None:
    if target.build is None:
        raise UsageError(f"options are given for the target '{target.name}', which has no build step to take them")
    try:
        inspect.signature(target.build).bind_partial(None, **options)
    except TypeError as error:
        raise UsageError(f"the options do not fit the build step of the target '{target.name}': {error}") from error
    except ValueError:
        pass  # a function from a C extension may have no signature


def _step(
    region: Region, piece: Model, target: Target | None, options: Mapping[str, Any], plugins: Sequence[Any]
) -> Step:
    interface, report, built = _interface(piece), None, None
    opset = None if target is None or target.opset == piece.opsets.get("") else target.opset
    if target is not None and (target.passes or opset):
        with blaming(target, f"to run its passes on {region.name}"):
            report = optimize(piece, target.passes, plugins=plugins, verify=False, target_opset=opset)
            if _interface(piece) != interface:
                raise RegraftError("they changed the names or the order of the piece's inputs or outputs")
    if target is not None and target.build is not None:
        with blaming(target, f"to build {region.name}"):
            built = target.build(piece.copy(), **options)
    return Step(region.name, region.target, piece, *interface, report, built)


def _interface(model: Model) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return tuple(value.name for value in model.graph.inputs), tuple(value.name for value in model.graph.outputs)


class Plan:
    """Steps in running order. Get one from `schedule`."""

    def __init__(self, partition: Partition, steps: Sequence[Step]) -> None:
        self.steps = tuple(steps)
        self._partition = partition
        self._targets = {target.name: target for target in partition.targets}
        self._inputs, self._outputs = _interface(partition.model)
        self._optional = {value.name for value in partition.model.graph.inputs if value.default is not None}
        self._last_use = {name: step for step in self.steps for name in (*step.outputs, *step.inputs)}
        for name in self._outputs:
            self._last_use.pop(name, None)
        self._sessions: dict[Step, Session] = {}

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """The whole model's outputs by name. State inside the pieces carries over to the next call."""
        inputs = set(self._inputs)
        for name in feeds:
            if name not in inputs:
                raise UsageError(f"the model has no input '{name}'.{suggestion(name, inputs)}")
        for name in (name for step in self.steps for name in step.inputs if name in inputs):
            if name not in feeds and name not in self._optional:
                raise UsageError(f"the input '{name}' is missing")
        known = dict(feeds)
        for step in self.steps:
            known |= self._run_step(step, {name: known[name] for name in step.inputs if name in known})
            for name in (*step.inputs, *step.outputs):
                if self._last_use.get(name) is step:
                    known.pop(name, None)
        return {name: known[name] for name in self._outputs}

    def reset(self) -> None:
        """Put state inside the pieces back to its initial value."""
        for session in self._sessions.values():
            session.reset()

    def verify(self, *, inputs: Any = None, states: Mapping[str, str] | None = None) -> Verification:
        """Compare the plan's results with the whole model's, on `inputs` or on generated feeds."""
        from regraft.execute.sessions.seeding import is_random, seeded
        from regraft.execute.verification.verifier import unverified, verify

        model = current_model(self._partition)
        rewrites = [rewrite for step in self.steps if step.report for rewrite in step.report.rewrites]
        if changing := next((rewrite for rewrite in rewrites if rewrite.numerics == "changes"), None):
            return unverified(f"the pass '{changing.pass_name}' changes results on purpose")
        for step in self.steps:
            if self._runner_of(step) and is_random(step.model):
                return unverified(f"the target '{step.target}' draws random numbers in its own way")
        twin = Plan(self._partition, [attrs.evolve(step, model=seeded(step.model)) for step in self.steps])
        return verify(seeded(model), twin, inputs=inputs, numerics="rounding", states=states)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the pieces and `plan.json`, whole or not at all. Returns the file of each step."""
        from regraft.targets.storage import write_plan

        return write_plan(self.steps, Path(folder), self._partition.model.path)

    def as_functions(self) -> Model:
        """A copy of the whole ONNX model in which each region of a target is the call of a local function."""
        from regraft.targets.functions import with_functions

        pairs = zip(self._partition.regions, self.steps, strict=True)
        return with_functions(current_model(self._partition), [(r, s.model) for r, s in pairs if s.target != CPU])

    def _runner_of(self, step: Step) -> Target | None:
        target = self._targets.get(step.target)
        return target if target is not None and target.runner is not None else None

    def _run_step(self, step: Step, feeds: Mapping[str, Any]) -> dict[str, Any]:
        from regraft.execute.sessions.opening import open_model

        try:
            if step not in self._sessions:
                target = self._runner_of(step)
                self._sessions[step] = _OwnSession(target, step) if target else open_model(step.model)
            return self._sessions[step].run(feeds)
        except RegraftError as error:
            raise RegraftError(f"in the piece {step.name}: {error}") from error

    def __repr__(self) -> str:
        return f"Plan({len(self.steps)} steps)"


class _OwnSession:
    """A step on its target's runner. The runner is asked anew after a reset, which is how it loses its state."""

    def __init__(self, target: Target, step: Step) -> None:
        self._target, self._step = target, step
        self._run: Run | None = None

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        target, step = self._target, self._step
        assert target.runner is not None
        defaults = {v.name: v.default.array for v in step.model.graph.inputs if v.default and v.name not in feeds}
        with blaming(target, "to run it"):
            if self._run is None:
                self._run = target.runner(step.model if target.build is None else step.built)
            results = self._run({**defaults, **feeds})
            if not isinstance(results, Mapping):
                raise RegraftError(f"its runner gave a {type(results).__name__}, not the outputs by name")
            for name in step.outputs:
                if name not in results:
                    raise RegraftError(f"its runner gave no output '{name}'")
        return {name: results[name] for name in step.outputs}

    def reset(self) -> None:
        self._run = None
