"""Decides which states get a guard, and inserts those."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from regraft import Context, Decline, Expression, Model, UsageError, Value, generic
from regraft_passes.prelude.onnxruntime import WIDER_TYPE_FOR_WHERE
from regraft_passes.prelude.states import METADATA_KEY
from regraft_passes.state_select.counters import counter_up_to, find_counter, free_name, guarded_states, has_reached
from regraft_passes.state_select.delays import UNKNOWN, Delays
from regraft_passes.state_select.states import (
    State,
    find_states,
    has_variables,
    keeps_shape,
    suggested_pairs,
)

_PASS = "insert-state-select"
_MAX_DELAY = 2**24  # every type of counter holds this exactly


class StateSurvey:
    """What the pass finds out about a model's states, before it changes anything.

    `guards` maps each state that is to get a guard to its delay, and `guarded` each that has one already.
    `left` says why a state that may need a guard gets none.
    """

    def __init__(self, model: Model, given: Mapping[str, str], overrides: Mapping[str, int]) -> None:
        self.states = states = find_states(model, given)
        self.counter = find_counter(model, states)
        if self.counter and self.counter.state not in states:
            states.append(self.counter.state)
        _check_overrides(overrides, states)
        self.delays = delays = Delays(model.graph, states, overrides)
        self.guarded = guarded_states(model, states, self.counter)
        self.guards: dict[State, int] = {}
        self.left: dict[str, str] = {}
        for state in states:
            delay = overrides.get(state.name, delays.of(state.written))
            if state.name in delays.windows or state.name in self.guarded or not delay:
                continue
            if delay == UNKNOWN:
                hidden = ", ".join(f"'{name}'" for name, steps in delays.windows.items() if steps == UNKNOWN)
                self.left[state.name] = (
                    f"unknown sizes hide how long {hidden} takes to fill; give --input-shape, or"
                    f" --set {_PASS}.delays={state.name}=STEPS"
                )
            elif not keeps_shape(state):
                self.left[state.name] = f"it changes its shape, from {state.read.type} to {state.written.type}"
            else:
                self.guards[state] = int(delay)


def _check_overrides(overrides: Mapping[str, int], states: Sequence[State]) -> None:
    names = [state.name for state in states]
    for name, delay in overrides.items():
        if name not in names:
            raise UsageError(
                f"delays names '{name}', which is not a state. The states are: {', '.join(names) or 'none'}"
            )
        if not 0 <= delay <= _MAX_DELAY:
            raise UsageError(f"the delay of '{name}' must be from 0 to {_MAX_DELAY}, not {delay}")


def guard_states(model: Model, context: Context, overrides: Mapping[str, int], results: Sequence[str]) -> None:
    if not find_states(model, context.states):
        _explain_no_states(model, context)
    survey = StateSurvey(model, context.states, overrides)
    stored = [state.written.name for state in survey.states if state.assign is None]
    for name in results:
        if name not in stored and (has_variables(model) or all(value.name != name for value in model.graph.outputs)):
            raise UsageError(f"results names '{name}', which is not an output of an ONNX model's state")
    for name, reason in survey.left.items():
        context.note(f"{_PASS} did not guard the state '{name}': {reason}")
    for name, steps in survey.guarded.items():
        context.note(f"the state '{name}' is guarded already, for {_steps(steps)}")
    if survey.states and not (survey.guards or survey.left or survey.guarded):
        context.note(f"{_PASS} changed nothing: no recurrent state has a delay")
    if not survey.guards:
        return
    with context.rewrite("state_select", next(iter(survey.guards)).written.producer) as rewrite:
        notes = _insert(model, survey, results)
    if not rewrite.done:
        notes = [f"{_PASS} changed nothing: {rewrite.reason}"]
    for note in notes:
        context.note(note)


def _explain_no_states(model: Model, context: Context) -> None:
    if has_variables(model):
        context.note(f"{_PASS} changed nothing: the model has no ReadValue and Assign")
    elif pairs := suggested_pairs(model):
        flags = " ".join(f"--state {name}={output}" for name, output in pairs.items())
        raise UsageError(f"name each input that an output is fed back to. The names suggest: {flags}")
    else:
        context.note(f"{_PASS} changed nothing: name each input that an output is fed back to, with --state IN=OUT")


def _steps(count: int) -> str:
    return "1 step" if count == 1 else f"{count} steps"


def _insert(model: Model, survey: StateSurvey, results: Sequence[str]) -> list[str]:
    """Add the counter and the guards. Returns the notes for the user."""
    graph = model.graph
    counter = counter_up_to(model, survey.counter, max(survey.guards.values()), survey.states)
    gates = {steps: graph.add(has_reached(counter.read, steps)) for steps in sorted(set(survey.guards.values()))}
    guards = {}
    for state, steps in survey.guards.items():
        guards[state] = guard = graph.add(_guard(gates[steps], state))
        if counter.read.rank and not state.read.rank:
            raise Decline(f"the counter '{counter.name}' would give {guard} an axis that '{state.name}' lacks")
    notes = [f"the state '{state.name}' keeps its value for {_steps(steps)}" for state, steps in survey.guards.items()]
    if not has_variables(model):
        return notes + _return_guards(model, survey, guards, counter, results)
    for state, guard in guards.items():
        assert state.assign is not None
        if state.assign.outputs and state.assign.output.uses:
            graph.redirect(state.assign.output, state.written)  # an Assign passes its value on, which must not change
        graph.set_input(state.assign, 0, guard)
    if survey.counter is None:
        notes.append(f"the new variable '{counter.name}' counts those steps")
    return notes


def _guard(gate: Value, state: State) -> Expression:
    """The state's new value once the gate is true, and its old value until then."""
    dtype = state.read.dtype
    if state.assign is not None or dtype not in WIDER_TYPE_FOR_WHERE:
        return generic.Where(gate, state.written, state.read)
    new, old = (generic.Cast(value, to=WIDER_TYPE_FOR_WHERE[dtype]) for value in (state.written, state.read))
    return generic.Cast(generic.Where(gate, new, old), to=dtype)


def _return_guards(
    model: Model, survey: StateSurvey, guards: Mapping[State, Value], counter: State, results: Sequence[str]
) -> list[str]:
    """Make the guards and the counter outputs of an ONNX model. Returns the notes for the user."""
    graph, notes = model.graph, []
    outputs, declarations = list(graph.outputs), graph.declarations
    stored = {state.name: state.written for state in (*survey.states, counter)}
    written = [state.written for state in survey.states]
    # A model has some result, so if every output is a state, the guarded ones are taken to be results too.
    only_states = all(value in written for value in outputs)
    for state, guard in guards.items():
        old = state.written
        stored[state.name] = guard
        is_shared = written.count(old) + outputs.count(old) > 2  # by two states, or by two outputs
        if only_states or old.name in results or old.is_input or is_shared:
            graph.rename(guard, free_name(model, f"{state.name}_guarded"))
            outputs.append(guard)
            notes.append(f"the output {old} stays as it was; feed the new output {guard} back to '{state.name}'")
        else:
            name = old.name
            graph.rename(old, model.fresh_name("unguarded"))
            graph.rename(guard, name)
            outputs[outputs.index(old)] = guard
    if survey.counter is None:
        outputs.append(counter.written)
        notes.append(
            f"the interface has changed: the new input {counter.read} ({counter.read.dtype} scalar) counts those"
            f" steps; start it at 0, and feed the new output {counter.written} back to it"
        )
    graph.set_outputs(outputs)
    # Each guarded output keeps the declaration of the output that it replaces.
    graph.set_outputs(outputs, (*declarations, *graph.declarations[len(declarations) :]))
    pairs = json.dumps({name: value.name for name, value in stored.items()})
    model.update(metadata={**model.metadata, METADATA_KEY: pairs})
    return notes
