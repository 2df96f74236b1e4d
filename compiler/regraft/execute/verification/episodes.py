"""The episodes that two models are compared on, each with the original's results."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from regraft.errors import RefusalKind, RegraftError, RuntimeRefusal
from regraft.execute.feeds.decoders import Layout
from regraft.execute.feeds.files import Feed, fits
from regraft.execute.feeds.footprint import Footprint, bytes_held
from regraft.execute.feeds.generator import Found, Generator, Recipe
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.state import FRAMES, Episode, Outputs, Player, fitted, is_stateful, play, shapes_of
from regraft.execute.verification.branches import Branches
from regraft.ir.model import Model
from regraft.ir.runtime import Session
from regraft.ir.sizes import Size
from regraft.ir.types import DType

_GENERATED_FEEDS = 2
_MOST_FRAMES = 256
_MOST_STREAM_BYTES = 1 << 28
_MOST_WIDENED_BYTES = 1 << 25
_MOST_SHARED_NAMES, _INPUTS_PER_NAME = 4, 3
# The past tokens that a decoder's stream starts with, and the new tokens of each of its frames.
_DECODER_STREAMS = ((0, (5, 1, 1, 2, 1, 1, 1, 1)), (0, (1,) * FRAMES), (3, (1,) * FRAMES))


@attrs.frozen
class Played:
    """An "extra" one was derived from a given feed. One that is "apart" breaks the rule that a name is one size."""

    label: str  # what messages call it
    episode: Episode
    outputs: Sequence[Outputs]
    role: Literal["counted", "extra", "apart"] = "counted"


class LazySession:
    """The original's session, which is opened when it is needed and can be closed to make room for another."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._session: Session | None = None
        self.runs = 0  # since it was opened

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        session = self.opened()
        self.runs += 1
        return session.run(feeds)

    def reset(self) -> None:
        self.opened().reset()

    def opened(self) -> Session:
        self._session = self._session or self._opener.open(self._opener.original)
        return self._session

    def close(self) -> None:
        self._session, self.runs = None, 0


def shared_name(model: Model, feed: Feed) -> tuple[str, str, str] | None:
    """A size's name, an input that has the usual size there in this feed, and one that has another."""
    places: dict[str, dict[str, int]] = {}
    for value in model.graph.inputs:
        for dim, size in zip(value.shape or (), getattr(feed.get(value.name), "shape", ()), strict=False):
            if isinstance(dim, Size) and dim.name:
                places.setdefault(dim.name, {}).setdefault(value.name, size)
    for name, sizes in places.items():
        usual = statistics.mode(sizes.values())
        if odd := [other for other, size in sizes.items() if size != usual]:
            return name, next(other for other, size in sizes.items() if size == usual), odd[0]
    return None


class GeneratedEpisodes:
    """Iterating raises RegraftError if the original runs on none."""

    def __init__(
        self,
        generator: Generator,
        session: LazySession,
        model: Model,
        states: Mapping[str, str],
        branches: Sequence[Branches],
    ) -> None:
        self._generator, self._session, self._model = generator, session, model
        self._states, self._branches = states, branches
        self._labels = (f"generated feed {number}" for number in itertools.count())
        self._first: Recipe | None = None
        self.breakdowns: list[str] = []

    def __iter__(self) -> Iterator[Played]:
        self._generator.check_memory()
        self._session.opened()
        if is_stateful(self._model, self._states):
            yield from self._streams()
        else:
            yield from map(self._played, self._feeds())
        self.breakdowns += self._generator.breakdowns

    def apart(self) -> Iterator[Played]:
        """For each name that inputs share, a feed on which one of them is longer, if the original runs on any."""
        if self._first is None or is_stateful(self._model, self._states):
            return
        source, places = self._generator.shapes, dict[Size, dict[str, int]]()
        for name, dims in source.dims.items():
            for axis, dim in enumerate(dims or ()):
                if isinstance(dim, Size) and dim.name:
                    places.setdefault(dim, {}).setdefault(name, axis)
        shared = [(dim.atom, axes) for dim, axes in places.items() if len(axes) > 1 and dim.atom]
        sizes = source.sizes_in(self._first.shapes)
        for atom, axes in shared[:_MOST_SHARED_NAMES]:
            shapes = self._first.shapes if sizes[atom] > 1 else source.shapes(sizes, {atom: 2})
            longer = ({**shapes, name: _grown(shapes[name], axis)} for name, axis in axes.items())
            recipes = (attrs.evolve(self._first, shapes=item) for item in itertools.islice(longer, _INPUTS_PER_NAME))
            if found := self._generator.first_to_run(self._session, recipes):
                yield Played(next(self._labels), [found.feed], [found.outputs], "apart")

    def _played(self, found: Found) -> Played:
        return Played(next(self._labels), [found.feed], [found.outputs])

    def _feeds(self, is_for_streams: bool = False) -> Iterator[Found]:
        generator, session = self._generator, self._session
        yield from map(self._noted, generator.search(session, _GENERATED_FEEDS))
        assert self._first is not None
        if not is_for_streams:
            yield from map(self._noted, filter(None, map(generator.faint, [session], [self._first])))
            yield from map(self._noted, generator.decoder_steps(session))
        for branches in self._branches:
            yield from map(self._noted, branches.steer(generator, session, self._first))

    def _noted(self, found: Found) -> Found:
        self._first = self._first or found.recipe
        for branches in self._branches:
            branches.note([found.feed], found.recipe)
        return found

    def _streams(self) -> Iterator[Played]:
        """Episodes of the sizes at which the states can be fed back, and the first once more after a reset."""
        first: Episode | None = None
        refusal = None
        # Each list of candidates gives one stream: the first that runs.
        for plans in (self._decoder_streams(), self._steady_streams()):
            for candidates in plans:
                for recipes in candidates:
                    episode = [self._generator.feed(recipe, frame) for frame, recipe in enumerate(recipes)]
                    try:
                        played = self._stream(episode)
                    except RegraftError as error:
                        refusal = refusal or str(error)
                        if isinstance(error, RuntimeRefusal) and error.kind == "timeout":
                            break
                    else:
                        first = first or episode
                        yield played
                        break
            if first is not None:
                yield self._stream(first[:2])
                return
        raise RegraftError(refusal)

    def _stream(self, episode: Episode) -> Played:
        outputs = play(self._session, episode, self._states, self._model)
        for branches in self._branches:
            branches.note(episode)
        return Played(next(self._labels), episode, outputs)

    def _steady_streams(self) -> Iterator[Iterable[list[Recipe]]]:
        for found in self._feeds(is_for_streams=True):
            yield [[found.recipe] * FRAMES]

    def _decoder_streams(self) -> Iterator[Iterable[list[Recipe]]]:
        """A prompt and then single tokens, with a mask that grows as the cache does."""
        choices = list(itertools.product(_DECODER_STREAMS, self._generator.shapes.layouts))
        for number in range(_GENERATED_FEEDS):
            yield (self._growing(number, layout, past, counts) for (past, counts), layout in choices)

    def _growing(self, number: int, layout: Layout, past: int, counts: Sequence[int]) -> list[Recipe]:
        pasts = itertools.accumulate(counts, initial=past)
        source, batch = self._generator.shapes, 2 - number % 2
        steps = zip(pasts, counts, strict=False)
        return [
            Recipe(
                number, source.decoder_shapes(layout, batch, *step), settings=self._generator.past_flags(step[0] > 0)
            )
            for step in steps
        ]


def _grown(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return (*shape[:axis], shape[axis] + 3, *shape[axis + 1 :])


class GivenEpisodes:
    """The user's feeds. A crash or a hang costs one of them; iterating raises RegraftError on any other failure."""

    def __init__(
        self,
        feeds: Sequence[Feed],
        session: LazySession,
        models: tuple[Model, Model],
        states: Mapping[str, str],
        branches: Sequence[Branches],
        memory: int,
    ) -> None:
        self._feeds, self._session, self._models = feeds, session, models
        self._states, self._branches, self._memory = states, branches, memory
        self._model = models[0]
        self._first: tuple[str, Episode] | None = None
        self._seen_above_one: set[Size] = set()
        self._breakdown_kind: RefusalKind = "crash"
        self.breakdowns: list[str] = []

    def __iter__(self) -> Iterator[Played]:
        feeds = enumerate(self._checked(fitted(self._feeds, *self._models)))
        has_played = False
        for played in self._streams(feeds) if is_stateful(self._model, self._states) else self._singles(feeds):
            has_played = True
            if self._first is None and bytes_held(played.episode[:2]) <= _MOST_WIDENED_BYTES:
                self._first = played.label, played.episode[:2]
            for branches in self._branches:
                branches.note(played.episode)
            yield played
        if not has_played:
            raise RuntimeRefusal(self.breakdowns[0], self._breakdown_kind)

    def _checked(self, feeds: Iterable[Feed]) -> Iterator[Feed]:
        inputs = {value.name: value for value in self._model.graph.inputs}
        footprint = Footprint(self._model, inputs)
        for feed in feeds:
            shapes = {name: shape for name, shape in shapes_of(feed).items() if shape is not None and name in inputs}
            footprint.check(shapes, self._memory)
            pairs = (pair for name in shapes for pair in zip(inputs[name].shape or (), shapes[name], strict=False))
            self._seen_above_one.update(dim for dim, size in pairs if isinstance(dim, Size) and size > 1)
            yield feed

    def _singles(self, feeds: Iterable[tuple[int, Feed]]) -> Iterator[Played]:
        for number, feed in feeds:
            if (outputs := self._first_step(self._player(), feed)) is not None:
                yield Played(f"given feed {number}", [feed], [outputs])

    def _streams(self, feeds: Iterator[tuple[int, Feed]]) -> Iterator[Played]:
        """Consecutive feeds are the frames of one stream, for as long as the original takes them with its state."""
        pending, is_first = next(feeds, None), True
        while pending is not None:
            player, (number, feed) = self._player(), pending
            start = self._first_step(player, feed)
            pending = next(feeds, None)
            if start is None:
                continue
            episode, outputs = [feed], [start]
            while pending is not None and self._extend(player, episode, outputs, pending[1]):
                pending = next(feeds, None)
            # A short stream is played round again, if its state does not grow with its frames.
            if pending is None or len(episode) > 1 or shapes_of(pending[1]) != shapes_of(feed):
                self._repeat(episode, outputs, None if pending else player)
            yield Played(f"given feed {number}", episode, outputs)
            if is_first:
                again = episode[:2]
                yield Played(
                    f"given feed {number}, after a reset", again, play(self._session, again, self._states, self._model)
                )
            is_first = False

    def _repeat(self, episode: list[Feed], outputs: list[Outputs], player: Player | None) -> None:
        """Without a `player` that has just played the episode, that is played anew."""
        if len(episode) >= FRAMES or any(shapes_of(feed) != shapes_of(episode[0]) for feed in episode):
            return
        if player is None:
            player = self._player()
            outputs[:] = map(player.step, episode)
        for feed in list(itertools.islice(itertools.cycle(episode), FRAMES - len(episode))):
            if not self._extend(player, episode, outputs, feed):
                return

    def _extend(self, player: Player, episode: list[Feed], outputs: list[Outputs], feed: Feed) -> bool:
        if len(episode) >= _MOST_FRAMES or (len(episode) > 1 and bytes_held([episode, outputs]) > _MOST_STREAM_BYTES):
            return False
        try:
            outputs.append(player.step(feed))
        except RegraftError:
            return False
        episode.append(feed)
        return True

    def _player(self) -> Player:
        return Player(self._session, self._states, self._model)

    def _first_step(self, player: Player, feed: Feed) -> Outputs | None:
        try:
            return player.step(feed)
        except RuntimeRefusal as refusal:
            if not refusal.is_breakdown:
                raise
            self.breakdowns.append(str(refusal))
            self._breakdown_kind = refusal.kind
        return None

    def widened(self) -> Iterator[Played]:
        """The first feed with those sizes doubled that every given feed leaves at 1, as a size of 1 hides much."""
        if self._first is None:
            return
        label, episode = self._first
        inputs = [value for value in self._model.graph.inputs if isinstance(episode[0].get(value.name), np.ndarray)]
        by_axis: dict[int, set[Size]] = {}
        for value in inputs:
            for axis, (dim, size) in enumerate(zip(value.shape or (), episode[0][value.name].shape, strict=False)):
                if isinstance(dim, Size) and size == 1 and dim not in self._seen_above_one:
                    by_axis.setdefault(axis, set()).add(dim)
        for dims in dict.fromkeys(map(frozenset, by_axis.values())):
            axes = {value.name: [a for a, dim in enumerate(value.shape or ()) if dim in dims] for value in inputs}
            wide = [{name: _doubled(item, axes.get(name, ())) for name, item in feed.items()} for feed in episode]
            ports = (value for model in self._models for value in model.graph.inputs)
            if all(fits(wide[0].get(value.name), value.type) for value in ports):
                try:
                    outputs = play(self._session, wide, self._states, self._model)
                except RegraftError:
                    continue
                yield Played(f"{label} with a size of 1 doubled", wide, outputs, "extra")


def _doubled(item: Any, axes: Iterable[int]) -> Any:
    """The second half of floats is the first in reverse, so that mixing the two shows."""
    for axis in axes:
        second = np.flip(item) if DType.of(item.dtype).is_float else item
        item = np.concatenate([item, second], axis)
    return item
