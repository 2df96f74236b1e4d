"""The counter of steps that opens the guards: finding one that a model has, and adding one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regraft import DType, Expression, Model, Node, TensorType, Value, find_pattern_matches, generic
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ov_op
from regraft_passes.state_select.states import State, has_variables, stored_choice

_NAME = "warmup_count"
_INTEGER_MIN_OPSET = 12  # it brought GreaterOrEqual, too
_COMPARISONS = ("GreaterOrEqual", "GreaterEqual", "Greater")
_SLICES = ("Slice", "StridedSlice")


class Counter(NamedTuple):
    """The state min(count + 1, limit)."""

    state: State
    minimum: Node
    limit: Value


def _number(value: Value | None) -> float | None:
    weight = value.weight if value else None
    return float(weight.array.item()) if weight is not None and weight.size == 1 else None


def _holds_only(value: Value | None, number: int) -> bool:
    while value is not None and value.producer is not None and value.producer.facts.role == "Expand":
        value = value.producer.inputs[0]
    weight = value.weight if value else None
    return weight is not None and bool((weight.array == number).all())


def _unwrapped(value: Value) -> Value:
    while value.producer is not None and value.producer.facts.role == "Identity" and value.producer.inputs[0]:
        value = value.producer.inputs[0]
    return value


def find_counter(model: Model, states: Sequence[State]) -> Counter | None:
    """A state that counts from zero up to a limit, and that nothing reads but the conditions of guards."""
    data = {"kind": "data"}
    matches = find_pattern_matches(
        model.graph,
        nodes={"count": data, "one": data, "add": {"op": generic.Add}, "limit": data, "min": {"op": generic.Min}},
        edges=[("count", "add"), ("one", "add"), ("add", "min"), ("limit", "min")],
    )
    for match in matches:
        count, add, minimum, limit = match["count"], match["add"], match["min"], _number(match["limit"])
        if _number(match["one"]) != 1 or limit is None or count.shape not in ((), (1,)) or len(minimum.inputs) != 2:
            continue
        gates = [node for node in count.consumers if node is not add]
        if count.is_output or len(add.output.uses) != 1 or len(minimum.output.uses) != 1:
            continue
        if not all(0 < _opens_at(gate, count) <= limit for gate in gates):
            continue
        state = next((state for state in states if state.read is count), None)
        if state is None and count.is_input and any(_condition(other) in gates for other in states):
            # The model has lost its metadata, and the user named only the states that it had before.
            stored = (value for value in model.graph.outputs if _unwrapped(value) is minimum.output)
            state = next((State(count.name, count, value) for value in stored), None)
        if state is not None and _unwrapped(state.written) is minimum.output and _starts_at_zero(state):
            return Counter(state, minimum, match["limit"])
    return None


def _starts_at_zero(state: State) -> bool:
    if state.read.producer is not None:
        return all(_holds_only(value, 0) for value in state.read.producer.inputs)
    return state.read.default is None or not state.read.default.array.any()


def _opens_at(gate: Node | None, count: Value) -> float:
    """The first count at which the gate is true, or 0 if the gate is not a comparison of the count with a number."""
    if gate is None or gate.op not in _COMPARISONS or gate.inputs[0] is not count:
        return 0
    bound = _number(gate.inputs[1])
    if bound is None:
        return 0
    return bound + 1 if gate.op == "Greater" else bound


def _condition(state: State) -> Node | None:
    """What makes the condition of a Where or Select that the state stores."""
    select = stored_choice(state.written)
    return select.inputs[0].producer if select and select.inputs[0] else None


def guarded_states(model: Model, states: Sequence[State], counter: Counter | None) -> dict[str, int]:
    """The states that have a guard already, each with the number of steps that it stays shut."""
    found = {}
    shifting = _shifting_gates(model, states)
    for state in states:
        gate = _condition(state)
        if steps := shifting.get(gate) or (counter and _opens_at(gate, counter.state.read)):
            found[state.name] = int(steps)
    return found


def _shifting_gates(model: Model, states: Sequence[State]) -> dict[Node | None, int]:
    """The conditions of the guards that OpenVINO's Model Optimizer writes, each with its number of steps.

    Their counter is a state into which ones are shifted, until a one reaches its first cell.
    """
    data, cut = {"kind": "data"}, {"op": lambda name: name in _SLICES}
    nodes = {"cells": data, "rest": cut, "ones": data, "join": {"op": generic.Concat}, "first": cut}
    edges = [("cells", "rest", {"in": 0}), ("rest", "join", {"in": 0}), ("ones", "join", {"in": 1})]
    matches = find_pattern_matches(
        model.graph,
        nodes={**nodes, "equal": {"op": generic.Equal}},
        edges=[*edges, ("join", "first", {"in": 0}), ("first", "equal")],
    )
    stored = {state.read: _unwrapped(state.written) for state in states}
    return {
        match["equal"]: cells.shape[-1] - 1
        for match in matches
        if stored.get(cells := match["cells"]) is match["join"].output
        and _holds_only(match["ones"], 1)
        and cells.shape
        and isinstance(cells.shape[-1], int)
    }


def counter_up_to(model: Model, counter: Counter | None, limit: int, states: Sequence[State]) -> State:
    """The model's counter, made to count at least that far, or else a new one.

    In ONNX, the caller must make the next value of a new counter an output.
    """
    graph = model.graph
    if counter is not None:
        if (_number(counter.limit) or 0) < limit:
            assert counter.limit.weight is not None
            higher = graph.add_constant(np.full_like(counter.limit.weight.array, limit))
            graph.set_input(counter.minimum, counter.minimum.inputs.index(counter.limit), higher)
        return counter.state
    if has_variables(model):
        name = _NAME if all(state.name != _NAME for state in states) else model.fresh_name(_NAME)
        count = graph.add(ov_op.ReadValue(np.int32(0), variable_id=name, variable_type=DType.I32, variable_shape=""))
        following = graph.add(generic.Min(count + 1, limit))
        return State(name, count, following, graph.add(ov_op.Assign(following, variable_id=name)).producer)
    dtype = DType.I64 if model.opsets[""] >= _INTEGER_MIN_OPSET else DType.F32
    count = graph.add_input(free_name(model, _NAME), TensorType(dtype, ()))
    following = graph.add(generic.Min(count + 1, limit), name=free_name(model, f"{count.name}_next"))
    return State(count.name, count, following)


def has_reached(count: Value, steps: int) -> Expression:
    model = count.graph.model
    if has_variables(model):
        return ov_op.GreaterEqual(count, steps)
    return op.GreaterOrEqual(count, steps) if model.opsets[""] >= _INTEGER_MIN_OPSET else op.Greater(count, steps - 1)


def free_name(model: Model, wanted: str) -> str:
    """The wanted name if no value has it, and otherwise a new one like it."""
    for graph in model.graph.graphs():
        values = (*graph.inputs, *graph.constants, *(value for node in graph.nodes for value in node.outputs))
        if any(value.name == wanted for value in values):
            return model.fresh_name(wanted)
    return wanted
