"""What two models are run on: episodes, each a run of frames from a reset state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from regraft.errors import UsageError, suggestion
from regraft.execute.feeds.decoders import growing_axis
from regraft.execute.feeds.files import Feed, fits, load_feeds
from regraft.execute.sessions.converting import converted, input_types, is_beyond
from regraft.execute.sessions.opening import open_model
from regraft.ir.flow import states_of
from regraft.ir.model import Model
from regraft.ir.nodes import Value
from regraft.ir.sizes import Dim
from regraft.ir.types import Array, TensorType

Episode: TypeAlias = Sequence[Feed]
Outputs: TypeAlias = Mapping[str, Any]
FRAMES = 8


class Runnable(Protocol):
    def run(self, feeds: Mapping[str, Any]) -> Mapping[str, Any]: ...

    def reset(self) -> None: ...


def checked_states(model: Model, states: Mapping[str, str]) -> dict[str, str]:
    """Like `states_of`, but refuses a given pair that the model cannot have."""
    inputs, outputs = ({value.name: value for value in side} for side in (model.graph.inputs, model.graph.outputs))
    for pair in states.items():
        for kind, name, known in zip(("input", "output"), pair, (inputs, outputs), strict=True):
            if name not in known:
                raise UsageError(f"the state '{name}' is not an {kind} of the model.{suggestion(name, known)}")
        read, written = inputs[pair[0]], outputs[pair[1]]
        if any(None not in (a, b) and a != b for a, b in ((read.dtype, written.dtype), (read.rank, written.rank))):
            raise UsageError(f"{written} is {written.type}, so it cannot be fed back to {read}, which is {read.type}")
    return states_of(model, states)


def is_stateful(model: Model, states: Mapping[str, str]) -> bool:
    return bool(states) or any(node.facts.state == "reads" for graph in model.graphs() for node in graph.nodes)


class Player:
    """Plays one episode, frame by frame. Only the first frame's states count; a `model` gets only its own inputs."""

    def __init__(self, session: Runnable, states: Mapping[str, str], model: Model | None) -> None:
        self._session, self._states = session, states
        self._names = None if model is None else {value.name for value in model.graph.inputs}
        self._carried: Feed = {}
        session.reset()

    def step(self, feed: Feed) -> Outputs:
        given = {
            name: item for name, item in (feed | self._carried).items() if self._names is None or name in self._names
        }
        outputs = self._session.run(given)
        self._carried = {name: outputs[out] for name, out in self._states.items() if out in outputs}
        return outputs


def play(session: Runnable, episode: Episode, states: Mapping[str, str], model: Model | None) -> list[Outputs]:
    """The outputs of each frame."""
    return list(map(Player(session, states, model).step, episode))


def fitted(feeds: Iterable[Feed], before: Model, after: Model) -> Iterator[Feed]:
    """The user's feeds that suit both models, in the first one's types, with zeros for the states left out."""
    inputs = {value.name: value for value in (*before.graph.inputs, *after.graph.inputs)}
    kept = {value.name for value in after.graph.inputs}
    frozen = {value.name for value in before.graph.inputs if value.default is not None} - kept
    misfit, count, old_types = None, 0, input_types(before)
    for feed in feeds:
        feed = {name: item for name, item in feed.items() if name in inputs and name not in frozen}
        anew = {name: converted(item, inputs[name].dtype) for name, item in feed.items()}
        if wrong := [name for name, item in anew.items() if not fits(item, inputs[name].type)]:
            misfit = f"'{wrong[0]}' must be {inputs[wrong[0]].type}, not {list(feed[wrong[0]].shape)}"
            continue
        if wrong := [name for name, item in feed.items() if anew[name] is not item and is_beyond(item, anew[name])]:
            misfit = f"'{wrong[0]}' has numbers that {inputs[wrong[0]].dtype} cannot hold"
            continue
        feed = {name: converted(item, old_types.get(name)) for name, item in feed.items()}
        count += 1
        missing = (v for v in inputs.values() if v.name not in feed and v.default is None and v.dtype is not None)
        yield feed | {value.name: _zeros(value, feed, inputs) for value in missing}
    if not count:
        raise UsageError(f"none of the given feeds fits the new inputs: {misfit}")


def _zeros(value: Value, feed: Feed, inputs: Mapping[str, Value]) -> Array:
    """A cache that grows starts empty. Any other size that no given input shares is taken for the batch size."""
    sizes: dict[Dim, int] = {}
    for name, item in feed.items():
        if isinstance(inputs[name].type, TensorType):
            sizes.update(zip(inputs[name].shape or (), item.shape, strict=False))
    batch = next((item.shape[0] for item in feed.values() if isinstance(item, np.ndarray) and item.ndim), 1)
    shape = [dim if isinstance(dim, int) else sizes.get(dim, batch) for dim in value.shape or ()]
    if (axis := growing_axis(value)) is not None and value.shape and value.shape[axis] not in sizes:
        shape[axis] = 0
    return np.zeros(shape, value.dtype and value.dtype.numpy)


def shapes_of(feed: Feed) -> dict[str, Any]:
    return {name: getattr(item, "shape", None) for name, item in feed.items()}


def frame_feeds(model: Model, feeds: Mapping[str, Any], states: Mapping[str, str], carried: Mapping[str, Any]) -> Feed:
    """The checked feeds of one frame. A state is what was carried over; at first it is what is fed, or else zeros."""
    if not isinstance(feeds, Mapping):
        raise UsageError(f"a sample maps the names of inputs to arrays; got {type(feeds).__name__}")
    for name, data in carried.items():
        if not fits(data, type_ := model.graph.value(name).type):
            given = f"{data.dtype}{list(data.shape)}"
            raise UsageError(f"the output '{states[name]}' is {given}, so it cannot feed '{name}', which is {type_}")
    feed = load_feeds({**feeds, **carried}, model, optional=states)[0]
    return feed if feed.keys() >= states.keys() else next(fitted([feed], model, model))


def run_frames(
    model: Model, samples: Iterable[Mapping[str, Any]], states: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """The outputs for each sample, from the format's runtime."""
    states = checked_states(model, states)
    session = open_model(model)
    carried: dict[str, Any] = {}
    for feeds in samples:
        outputs = session.run(frame_feeds(model, feeds, states, carried))
        carried = {name: outputs[output] for name, output in states.items()}
        yield outputs
