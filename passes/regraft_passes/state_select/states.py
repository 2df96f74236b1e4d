"""Finds a model's states: ReadValue and Assign in IR, and named pairs of an input and an output in ONNX."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from regraft import Decline, Model, Node, UsageError, Value, shapes
from regraft_passes.prelude.states import METADATA_KEY

_MARKS = re.compile(r"(?<![a-z])(new|next|in|out|input|output|past|present|prev)(?![a-z])")


class State(NamedTuple):
    name: str  # the variable's id, or the input's name
    read: Value
    written: Value
    assign: Node | None = None


def has_variables(model: Model) -> bool:
    return model.dialect.name == "openvino"


def find_states(model: Model, given: Mapping[str, str]) -> list[State]:
    if has_variables(model):
        if given:
            raise UsageError("--state is for ONNX; the states of an IR model are its ReadValue and Assign layers")
        return _variables(model)
    graph = model.graph
    inputs, outputs = ({value.name: value for value in values} for values in (graph.inputs, graph.outputs))
    pairs = _recorded(model)
    for name, output in pairs.items():
        if name not in inputs or output not in outputs:
            raise UsageError(f"the metadata '{METADATA_KEY}' has {name}={output}, which is not an input and an output")
    for name, output in given.items():
        # An earlier run may have given the state a guarded output beside the one that the user names.
        guard = stored_choice(outputs[pairs[name]]) if name in pairs else None
        if guard is None or _unconverted(guard.inputs[2]) is not inputs[name]:
            pairs[name] = output
    states = [State(name, inputs[name], outputs[output]) for name, output in pairs.items()]
    for _, read, written, _ in states:
        if not _may_feed(written, read, growing=True):
            raise UsageError(f"the output {written} is {written.type}, and cannot be fed to {read}, a {read.type}")
    return states


def stored_choice(written: Value) -> Node | None:
    """The Where or Select that makes a state's next value."""
    value = _unconverted(written)
    node = value and value.producer
    return node if node and node.facts.role == "Where" else None


def _unconverted(value: Value | None) -> Value | None:
    while value and value.producer and value.producer.facts.role in ("Identity", "Cast"):
        value = value.producer.inputs[0]
    return value


def _recorded(model: Model) -> dict[str, str]:
    """The pairs of an input and an output that an earlier run of the pass wrote into the model's metadata."""
    try:
        pairs = json.loads(model.metadata.get(METADATA_KEY, "{}"))
    except ValueError:
        pairs = None
    if not isinstance(pairs, dict) or not all(isinstance(output, str) for output in pairs.values()):
        raise UsageError(f"the metadata '{METADATA_KEY}' must be a JSON object that maps inputs to outputs")
    return pairs


def _variables(model: Model) -> list[State]:
    layers: dict[str, dict[str, Node]] = {}
    for node in model.graph.nodes:
        if node.op in ("ReadValue", "Assign") and not node.domain:
            name = str(node.attribute("variable_id"))
            if layers.setdefault(name, {}).setdefault(node.op, node) is not node:
                raise Decline(f"the variable '{name}' has more than one {node.op}")
    return [
        State(name, pair["ReadValue"].output, written, pair["Assign"])
        for name, pair in layers.items()
        if len(pair) == 2 and (written := pair["Assign"].inputs[0]) is not None
    ]


def _may_feed(output: Value, read: Value, growing: bool = False) -> bool:
    """Whether the output's type could fit the input. With `growing`, a dynamic size may change from step to step."""
    if output.dtype and read.dtype and output.dtype is not read.dtype:
        return False
    if output.shape is None or read.shape is None:
        return True
    return len(output.shape) == len(read.shape) and not any(
        shapes.differ(new, old) and not (growing and not isinstance(old, int))
        for new, old in zip(output.shape, read.shape, strict=True)
    )


def keeps_shape(state: State) -> bool:
    """False if the next value provably has another shape than the last."""
    return _may_feed(state.written, state.read)


def suggested_pairs(model: Model) -> dict[str, str]:
    """A guess from the names, as in state and stateN, X and new_X, or input_states_1 and output_states_1."""
    found: dict[str, str] = {}
    for read in model.graph.inputs:
        for output in model.graph.outputs:
            stem = _stem(read.name)
            if stem and stem in (_stem(output.name), _stem(output.name.removesuffix("N"))):
                if _may_feed(output, read, growing=True):
                    found.setdefault(read.name, output.name)
            elif output.name in (f"{read.name}_next", f"new_{read.name}"):
                found.setdefault(read.name, output.name)
    return found


def _stem(name: str) -> str:
    """The name without punctuation, and without words such as "new" or "past"."""
    return re.sub(r"[\W_]", "", _MARKS.sub("", name.lower()))
