"""Checks the pass. It changes results on purpose, so the two models cannot simply be compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regraft import Array, DType, Model, Value, VerificationError
from regraft.execute import Trial, difference
from regraft_passes.state_select.delays import UNKNOWN
from regraft_passes.state_select.guards import StateSurvey
from regraft_passes.state_select.states import find_states, has_variables

_STEPS_AFTER_WARM_UP, _MAX_STEPS = 3, 1000
Arrays = Mapping[str, Any]


class _FrameResult(NamedTuple):
    results: Arrays
    states: Arrays  # as stored for the next step


class _Machine:
    """A model whose states are inputs and outputs, so that they can be set and looked at."""

    def __init__(self, model: Model, trial: Trial, feed: Arrays) -> None:
        if has_variables(model):
            outputs = [value.name for value in model.graph.outputs]
            self.initial = _initial_values(model, trial, feed)
            model, self._ports = _opened(model)
        else:
            states = find_states(model, trial.states)
            outputs = [value.name for value in model.graph.outputs if all(value is not s.written for s in states)]
            self._ports = {state.name: (state.name, state.written.name) for state in states}
            self.initial = {state.name: feed.get(state.name, _default(state.read)) for state in states}
        self.outputs, self._session = outputs, trial.open(model)

    def run(self, frames: Sequence[Arrays], start: Arrays, held: Mapping[str, int]) -> list[_FrameResult]:
        """Run one step for each frame. A state in `held` is reset after each of its first so many steps."""
        first = states = {**self.initial, **start}
        steps = []
        for number, frame in enumerate(frames):
            results = self._session.run({**frame, **{read: states[name] for name, (read, _) in self._ports.items()}})
            states = {
                name: first[name] if number < held.get(name, 0) else results[written]
                for name, (_, written) in self._ports.items()
            }
            steps.append(_FrameResult(results, states))
        return steps


def check(before: Model, after: Model, trial: Trial) -> None:
    """The new model must give what the original gives when its guarded states are reset during the warm-up."""
    overrides = trial.options.get("delays") or {}
    survey = StateSurvey(before, trial.states, overrides)
    held = {state.name: steps for state, steps in survey.guards.items()}
    frames = trial.feeds(before, min(max(held.values(), default=0) + _STEPS_AFTER_WARM_UP, _MAX_STEPS))
    original, rewritten = _Machine(before, trial, frames[0]), _Machine(after, trial, frames[0])
    start = {survey.counter.state.name: _default(survey.counter.state.read)} if survey.counter else {}
    oracle, steps = original.run(frames, start, held), rewritten.run(frames, start, {})
    than = "the original gives when its guarded states are put back after each step of the warm-up"
    for number, (want, got) in enumerate(zip(oracle, steps, strict=True)):
        _expect("output", rewritten.outputs, want.results, got.results, number, than)
        # A counter that the model had may now count further.
        _expect("state", [name for name in want.states if name not in start], want.states, got.states, number, than)
    if not (overrides or survey.left or survey.guarded):
        _check_junk(before, survey, rewritten, frames, start, steps)
    if has_variables(after):
        _check_variables(before, after, trial, original, frames, oracle)


def _check_junk(
    before: Model,
    survey: StateSurvey,
    machine: _Machine,
    frames: Sequence[Arrays],
    start: Arrays,
    steps: Sequence[_FrameResult],
) -> None:
    """Test the delays: what the windows start with must reach no recurrent state, and no output after its delay."""
    random, junk = np.random.default_rng(0), {}
    for name in survey.delays.windows:
        array = np.asarray(machine.initial[name])
        if DType.of(array.dtype).is_float:
            junk[name] = np.asarray(array + random.uniform(1, 2, array.shape)).astype(array.dtype)
    recurrent = [state.name for state in survey.states if state.name not in survey.delays.windows]
    delays = {value.name: survey.delays.of(value) for value in before.graph.outputs}
    than = "it is when the windows start with other contents"
    for number, (want, got) in enumerate(zip(machine.run(frames, {**start, **junk}, {}), steps, strict=True)):
        _expect("state", recurrent, want.states, got.states, number, than)
        settled = [name for name in machine.outputs if delays.get(name, UNKNOWN) <= number]
        _expect("output", settled, want.results, got.results, number, than)


def _check_variables(
    before: Model,
    after: Model,
    trial: Trial,
    original: _Machine,
    frames: Sequence[Arrays],
    oracle: Sequence[_FrameResult],
) -> None:
    """Check an IR model once more with the runtime keeping the states, and again after a reset."""
    session = trial.open(before)
    for frame, step in zip(frames, original.run(frames, {}, {}), strict=True):
        results = session.run(frame)
        if any(difference(step.results[name], results[name]) for name in original.outputs):
            return  # OpenVINO corrupts some windows of the original too, so it cannot judge this
    session = trial.open(after)
    for than in ("it should be when the runtime keeps the states", "it should be after a reset"):
        for number, (frame, step) in enumerate(zip(frames, oracle, strict=True)):
            _expect("output", original.outputs, step.results, session.run(frame), number, than)
        session.reset()


def _expect(kind: str, names: Sequence[str], want: Arrays, got: Arrays, step: int, than: str) -> None:
    """Raise if a named array differs. `than` says what `want` is, for the message."""
    for name in names:
        if problem := difference(want[name], got[name]):
            raise VerificationError(f"at step {step}, the {kind} '{name}' differs from what {than}: {problem}")


def _default(value: Value) -> Array:
    if value.default is not None:
        return value.default.array
    shape = [size if isinstance(size, int) else 0 for size in value.shape or ()]
    return np.zeros(shape, (value.dtype or DType.F32).numpy)


def _opened(model: Model) -> tuple[Model, dict[str, tuple[str, str]]]:
    """A copy of an IR model with an input and an output in place of each variable, and the names of those."""
    model = model.copy()
    graph, ports = model.graph, {}
    with model.transaction():
        for state in find_states(model, {}):
            assert state.assign is not None and state.read.producer is not None
            read = graph.add_input(model.fresh_name("state"), state.read.type)
            graph.redirect(state.read, read)
            graph.remove(state.read.producer)
            ports[state.name] = read, state.assign
        written = {}
        for name, (_, assign) in ports.items():
            written[name] = assign.inputs[0]
            graph.remove(assign)
        graph.set_outputs(list(dict.fromkeys([*graph.outputs, *filter(None, written.values())])))
    return model, {name: (ports[name][0].name, value.name) for name, value in written.items() if value}


def _initial_values(model: Model, trial: Trial, feed: Arrays) -> dict[str, Array]:
    """What each variable of an IR model holds before the first step."""
    model = model.copy()
    values, computed = {}, {}
    states = find_states(model, {})
    for state in states:
        assert state.read.producer is not None
        source = next(iter(state.read.producer.inputs), None)
        if source is None or source.weight is not None:
            values[state.name] = source.weight.array if source and source.weight else _default(state.read)
        else:
            computed[state.name] = source
    if computed:
        model.graph.set_outputs(list(dict.fromkeys([*model.graph.outputs, *computed.values()])))
        results = trial.open(model).run(feed)
        values |= {name: results[source.name] for name, source in computed.items()}
    return values
