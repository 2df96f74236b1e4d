"""What the property of a pass that changes results is given to work with."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from regraft.execute.feeds.files import Feed, load_feeds
from regraft.execute.feeds.generator import Generator
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.state import fitted, shapes_of
from regraft.ir.model import Model
from regraft.ir.runtime import Session
from regraft.rewrite.sampling import Sampling


class Trial:
    """The third argument of `check(before, after, trial)`. `options` are the pass's; `states` maps IN to OUT."""

    def __init__(
        self,
        before: Model,
        *,
        options: Mapping[str, Any] | None = None,
        states: Mapping[str, str] | None = None,
        inputs: Any = None,
        time_limit: float | None = None,
    ) -> None:
        self.options: Mapping[str, Any] = dict(options or {})
        self.states: Mapping[str, str] = dict(states or {})
        self._opener = Opener(before, time_limit)
        self._opener.converts = {}
        self._feeds_made = 0
        self._given = load_feeds(inputs, before, self.states) if _is_unread(inputs) else inputs
        self._sampling: Sampling | None = None  # that of the run, if there is one

    def feeds(self, model: Model, count: int) -> list[Feed]:
        """`count` feeds of one size: the user's, repeated as needed, or else generated ones that run."""
        self._feeds_made += count
        if self._given is None:
            generator = Generator(model)
            recipe = next(generator.search(self.open(model), 1)).recipe
            return [generator.feed(recipe, frame) for frame in range(count)]
        frames: list[Feed] = []
        for feed in fitted(self._given, model, model):
            if len(frames) < count and (not frames or shapes_of(feed) == shapes_of(frames[0])):
                frames.append(feed)
            if len(frames) == count:
                break
        return [dict(frames[number % len(frames)]) for number in range(count)]

    def open(self, model: Model) -> Session:
        """A fresh session, whose random ops draw what their counterparts in the other model draw."""
        return self._opener.open(model)


def _is_unread(inputs: Any) -> bool:
    return inputs is not None and not hasattr(inputs, "samples")
