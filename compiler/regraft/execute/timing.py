"""Times models against each other, as their runtimes run them for a user."""

from __future__ import annotations

import collections
import contextlib
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from regraft.errors import RuntimeRefusal, UsageError
from regraft.execute.feeds.files import Feed, load_feeds
from regraft.execute.feeds.generator import Generator
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.state import checked_states, frame_feeds, is_stateful
from regraft.execute.verification.episodes import GeneratedEpisodes, LazySession
from regraft.ir.model import Model
from regraft.ir.runtime import Runtime, Timer

# Where a session's buffers happen to lie can be worth several percent, so each model is loaded anew for each round.
_ROUNDS = 3
_FEWEST_TURNS = 2  # in a round
_TURN_SECONDS = 0.02  # a quick model runs many times in a turn, so that it finds its data in the processor's caches
_PROFILE_SECONDS, _FEWEST_PROFILED, _MOST_PROFILED = 1.0, 3, 20


@attrs.define
class Timing:
    """What was measured of one model, in seconds."""

    path: Path
    timer: Timer
    starts: list[float] = attrs.field(factory=list)
    turns: list[list[float]] = attrs.field(factory=list)  # each has a time for each feed

    def times(self, feed: int) -> list[float]:
        return [turn[feed] for turn in self.turns]

    def median(self, feed: int) -> float:
        return statistics.median(self.times(feed))

    def spread(self, feed: int) -> float:
        """Half the distance between the quartiles, as a share of the median."""
        low, middle, high = statistics.quantiles(self.times(feed), method="inclusive")
        return (high - low) / 2 / middle

    def ratio(self, feed: int, first: Timing) -> float:
        """Turn by turn, so that a busy spell of the machine bears on both sides alike."""
        return statistics.median(own / other for own, other in zip(self.times(feed), first.times(feed), strict=True))


@attrs.frozen
class OpTime:
    nodes: int
    seconds: float


def device_named(runtime: Runtime, wanted: str) -> str:
    """The runtime's own spelling, which may be longer: `cuda` is CUDAExecutionProvider, and `gpu` is GPU.0."""
    name, devices = wanted.lower(), runtime.devices()
    for device in devices:
        if device.lower() in (name, f"{name}executionprovider", f"{name}.0"):
            return device
    raise UsageError(f"{runtime.name} has no provider or device '{wanted}' here; it has {', '.join(devices)}")


def generated_feeds(models: Sequence[Model], states: Mapping[str, str], declared: Model) -> list[Feed]:
    """One feed that the first model runs on. A decoder or a model with state gets a first step and a later one.

    `declared` is the first model before its inputs were narrowed. Its symbols show which sizes belong together.
    """
    strictest, fed_back = max(models, key=_fixed_sizes), checked_states(models[0], states)
    model = declared if strictest is models[0] else models[0]
    generator, session = Generator(model, strictest), LazySession(Opener(model))
    try:
        generator.check_memory()
    except RuntimeRefusal as refusal:
        raise RuntimeRefusal("it is too large for generated feeds; give your own with --inputs", "memory") from refusal
    if is_stateful(model, fed_back):
        return list(next(iter(GeneratedEpisodes(generator, session, model, fed_back, ()))).episode[:2])
    session.opened()
    steps = list(generator.decoder_steps(session)) or list(generator.search(session, 1))
    if steps[0].recipe.shapes == steps[-1].recipe.shapes:  # fixed sizes leave only one kind of step
        steps = steps[-1:]
    return [found.feed for found in steps]


def prepare(
    path: Path, model: Model, feeds: Sequence[Feed], states: Mapping[str, str], threads: int | None, device: str
) -> Timing:
    """Load the model in its runtime, and hand it the feeds, with the states that it computes for itself."""
    names = {value.name for value in model.graph.inputs}
    with blaming(path):
        states = checked_states(model, states)
        own = [{name: item for name, item in feed.items() if name in names} for feed in feeds]
        frames = list(load_feeds(own, model, optional=states))
        timer = model.dialect.runtime.timer(model, path, threads, device)
        carried: Feed = {}
        for number, feed in enumerate(frames if states else ()):
            frames[number] = frame_feeds(model, feed, states, carried)
            outputs = timer.session.run(frames[number])
            carried = {name: outputs[output] for name, output in states.items()}
        timer.hold(frames)
    return Timing(path, timer)


def race(timings: Sequence[Timing], seconds: float) -> None:
    """Let the models take turns for about that long, and at going first."""
    for _ in range(_ROUNDS):
        for timing in timings:
            with blaming(timing.path):
                timing.starts.append(timing.timer.restart())
                timing.timer.measure(_TURN_SECONDS)  # the first run allocates, and may compile
        end, turn = time.monotonic() + seconds / _ROUNDS, 0
        while turn < _FEWEST_TURNS or time.monotonic() < end:
            for place in range(len(timings)):
                timing = timings[(turn + place) % len(timings)]
                with blaming(timing.path):
                    timing.turns.append(timing.timer.measure(_TURN_SECONDS))
            turn += 1


def profile(timing: Timing) -> dict[str, OpTime]:
    """By op, after the runtime's own fusions: the mean over the feeds. Call it after the race."""
    passes = round(_PROFILE_SECONDS / statistics.median(map(sum, timing.turns)))
    with blaming(timing.path):
        nodes = timing.timer.profile(min(max(passes, _FEWEST_PROFILED), _MOST_PROFILED))
    by_op = collections.defaultdict(list)
    for op, seconds in nodes:
        by_op[op].append(seconds)
    return {op: OpTime(len(times), sum(times)) for op, times in by_op.items()}


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Says in an error which of the models it is about."""
    try:
        yield
    except RuntimeRefusal as refusal:
        raise RuntimeRefusal(f"{path}: {refusal}", refusal.kind, refusal.op) from refusal
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def _fixed_sizes(model: Model) -> int:
    return sum(isinstance(size, int) for value in model.graph.inputs for size in value.shape or ())
