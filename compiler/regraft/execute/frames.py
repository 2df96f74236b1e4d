"""Consecutive runs of a model, where some outputs are fed back to inputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from regraft.errors import UsageError
from regraft.execute.episodes import checked_states, fitted
from regraft.execute.executor import open_model
from regraft.execute.feeds import Feed, fits, load_feeds
from regraft.ir.model import Model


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
