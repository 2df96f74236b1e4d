"""Runs two models on the same feeds and compares their results."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import attrs

from regraft.errors import FileError, RefusalKind, RegraftError, RuntimeRefusal, UsageError, counted
from regraft.execute.feeds.files import Feed, load_feeds
from regraft.execute.feeds.footprint import MEMORY_LIMIT, bytes_held
from regraft.execute.feeds.generator import Generator, blank_outputs
from regraft.execute.sessions.converting import retyped_inputs
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.opening import stand_ins
from regraft.execute.sessions.seeding import is_random
from regraft.execute.sessions.state import (
    Episode,
    Runnable,
    checked_states,
    play,
)
from regraft.execute.verification.branches import Branches, describe_body, possible_bodies
from regraft.execute.verification.episodes import GeneratedEpisodes, GivenEpisodes, LazySession, Played, shared_name
from regraft.execute.verification.limits import Limits
from regraft.execute.verification.reference import Reference, Verdict
from regraft.execute.verification.tolerance import difference
from regraft.ir.census import weight_bytes
from regraft.ir.flow import states_of
from regraft.ir.model import Model
from regraft.plugins.definitions import bind_definitions

__all__ = ["Verification", "difference", "verify"]

OUT_OF_MEMORY = "there is not enough memory"
_BATCH_BYTES = 1 << 27  # feeds and results held at a time; beyond that, the two models take turns
_SAMPLES, _SAMPLE_FRAMES, _SAMPLE_BYTES = 8, 3, 1 << 27
_LISTED_BODIES = 8


@attrs.frozen
class Verification:
    """The outcome of comparing two models on some feeds. Agreement on those is evidence, not proof."""

    status: Literal["passed", "differs", "unverified"]
    summary: str  # one line for the user
    difference: str | None = None  # which output differs and how, or why the second model does not run
    feeds: Sequence[Feed] = attrs.field(default=(), repr=False, eq=False)  # the feed that shows it, or its frames
    largest: float = 0.0  # the largest absolute difference in a float output
    _reference: Reference | None = attrs.field(default=None, repr=False, eq=False)
    # From `optimize`: the number of each rewrite whose own result was not compared, with the reason.
    unchecked: Mapping[int, str] = attrs.field(factory=dict, repr=False, eq=False)
    _obstacle: str = attrs.field(default="", repr=False, eq=False)  # why it is unverified
    _stand_ins: Sequence[str] = attrs.field(default=(), repr=False, eq=False)  # the ops that a plugin's kernel ran

    @property
    def feed(self) -> Feed | None:
        """The feed that shows the difference; for a stateful model, its first frame."""
        return self.feeds[0] if self.feeds else None


def unverified(why: object) -> Verification:
    return Verification("unverified", f"not verified: {why}", obstacle=str(why))


def stand_in_remark(ops: Sequence[str]) -> str:
    return f"a plugin's kernel stood in for {', '.join(ops)}, which the runtime lacks"


def verify(
    before: Model,
    after: Model | Runnable,
    *,
    inputs: Any = None,
    numerics: str = "rounding",
    states: Mapping[str, str] | None = None,
    memory_limit: int | None = None,
    time_limit: float | None = None,
) -> Verification:
    """Compare `after` with `before`, on `inputs` (a path, a dict or a list of dicts) or on generated feeds.

    `after` is a model, or anything with `run(feeds)` and `reset()`. `states` maps an input to the output that is
    fed back to it. The status is "unverified" if `before` cannot be run, and "differs" if only `after` cannot.
    `memory_limit` is in bytes, and `time_limit` in seconds for loading a model and for each run.
    """
    return verify_named(before, after, inputs, numerics, states, Limits.of(memory_limit, time_limit))


def verify_named(
    before: Model,
    after: Model | Runnable,
    inputs: Any,
    numerics: str,
    states: Mapping[str, str] | None,
    limits: Limits,
    names: tuple[str, str] | None = None,
) -> Verification:
    """`names` are what the summary calls the two models."""
    if not isinstance(before, Model) or not (isinstance(after, Model) or hasattr(after, "run")):
        raise UsageError("verify takes two models, as regraft.load returns them")
    if numerics not in ("exact", "rounding"):
        raise UsageError(f"numerics is 'exact' or 'rounding', not {numerics!r}")
    bind_definitions(before)
    states = checked_states(before, states or {})
    feeds = None if inputs is None else load_feeds(inputs, before, optional=states)
    opener = Opener(before, limits.seconds)
    models = [model for model in (before, after) if isinstance(model, Model)]
    branches = [Branches(model, possible_bodies(model), opener.seconds, states_of(model, states)) for model in models]
    verifier = Verifier(before, after, feeds, numerics, states, opener=opener, memory=limits.memory, branches=branches)
    verifier.names, verifier.is_thorough = names or verifier.names, isinstance(after, Model)
    try:
        with before.dialect.runtime.sharing_weights():
            verification = verifier.run()
    except MemoryError:
        return unverified(OUT_OF_MEMORY)
    unreached = list(dict.fromkeys(describe_body(body) for item in branches for body in item.outermost_unreached()))
    if verification.status != "passed" or not unreached:
        return verification
    more = f" and {len(unreached) - _LISTED_BODIES} more" if len(unreached) > _LISTED_BODIES else ""
    remark = f"no feed reached {', '.join(unreached[:_LISTED_BODIES])}{more}"
    return attrs.evolve(verification, summary=f"{verification.summary}; {remark}")


@attrs.define
class Verifier:
    """One verification. With `after` None, the model is known to be unchanged, and is run once."""

    before: Model
    after: Model | Runnable | None
    feeds: Sequence[Feed] | None
    numerics: str
    states: Mapping[str, str]
    all_outputs: bool = True  # False: a pass has declared that it changes the interface
    opener: Opener = attrs.field(default=attrs.Factory(lambda self: Opener(self.before), takes_self=True))
    memory: int = MEMORY_LIMIT
    names: tuple[str, str] = ("the original", "it")  # what the summary calls the two models
    branches: Sequence[Branches] = ()  # generated feeds are steered into these
    is_thorough: bool = False  # whether to try sizes that the feeds or the model's names would rule out
    # What it has found, for checking single rewrites afterwards.
    samples: dict[str, Episode] = attrs.field(factory=dict, init=False)  # some episodes that ran, by their labels
    refusal: RefusalKind | None = attrs.field(default=None, init=False)  # why the original did not run
    is_too_sensitive: bool = attrs.field(default=False, init=False)
    _tally: _Tally = attrs.field(factory=lambda: _Tally(), init=False)

    @property
    def frames_compared(self) -> int:
        return self._tally.frames

    def run(self) -> Verification:
        if not self.all_outputs and isinstance(self.after, Model):
            self.opener.converts = retyped_inputs(self.before, self.after)
        batches = self._batches()
        while True:
            try:
                batch = next(batches, None)
            except (UsageError, FileError):
                raise
            except RegraftError as error:
                self.refusal = error.kind if isinstance(error, RuntimeRefusal) else "failed"
                if self.refusal == "memory":
                    return unverified(error)
                if self.refusal == "failed" and self.feeds is None and (added := self._added_inputs()):
                    return unverified(
                        f"generated feeds cannot suit both models, as {self.names[0]} has no input '{added[0]}'"
                    )
                advice = " (see --time-limit)" if self.refusal == "timeout" else ""
                return unverified(f"{self.names[0]} does not run: {error}{advice}")
            if batch is None:
                return self._agreement()
            if differing := self._compare(batch):
                return differing
            del batch

    def _added_inputs(self) -> list[str]:
        known = {value.name for value in self.before.graph.inputs}
        inputs = self.after.graph.inputs if isinstance(self.after, Model) else ()
        return [value.name for value in inputs if value.default is None and value.name not in known]

    def _batches(self) -> Iterator[list[Played]]:
        """The original's results. Its session is closed before each batch is handed out."""
        session = LazySession(self.opener)
        other = self.after if isinstance(self.after, Model) else self.before
        if self.feeds is None:
            generator = Generator(self.before, other, memory=self.memory)
            source = GeneratedEpisodes(generator, session, self.before, self.states, self.branches)
            episodes = itertools.chain(source, source.apart() if self.is_thorough else ())
            self._tally.breakdowns = source.breakdowns
        else:
            given = GivenEpisodes(self.feeds, session, (self.before, other), self.states, self.branches, self.memory)
            episodes = itertools.chain(given, given.widened() if self.is_thorough else ())
            self._tally.breakdowns = given.breakdowns
        room = max(_BATCH_BYTES, weight_bytes(self.before) // 2)  # each batch costs the loading of both models
        while batch := self._next_batch(episodes, session, room):
            yield batch
            del batch

    def _next_batch(self, episodes: Iterator[Played], session: LazySession, room: int) -> list[Played]:
        batch, runs = [], 0
        for played in episodes:
            batch.append(played)
            runs, room = session.runs, room - bytes_held([played.episode, played.outputs])
            if room <= 0:
                break
        session.close()
        if is_random(self.before) and runs != sum(len(played.episode) for played in batch):
            # Feeds that were only tried have used up random draws, which the other model will not do.
            batch = [attrs.evolve(p, outputs=play(session, p.episode, self.states, self.before)) for p in batch]
            session.close()
        return batch

    def _compare(self, batch: Sequence[Played]) -> Verification | None:
        """None unless the results differ."""
        apart = [played for played in batch if played.role == "apart"]
        batch = [played for played in batch if played.role != "apart"]
        aside = [(played.episode[0], played.outputs[0]) for played in apart]
        episodes, wanted = [played.episode for played in batch], [played.outputs for played in batch]
        reference = Reference(self.opener, episodes, wanted, self.states, self.numerics, aside)
        verdict = Verdict() if self.after is None else reference.judge(self.after, self.all_outputs)
        if verdict.problem:
            played = batch[verdict.episode] if batch else apart[0]
            problem = f"{self.names[1]} does not run: {verdict.refusal}" if verdict.refusal else verdict.problem
            summary = f"the results differ on {played.label}: {problem}"
            if remark := self._shared_name_remark(played.episode[0]):
                summary += f"; {remark}"
            self.samples = {played.label: played.episode}
            return Verification("differs", summary, verdict.problem, played.episode, reference=reference)
        tally = self._tally
        tally.largest, tally.sensitive = max(tally.largest, verdict.largest), tally.sensitive or verdict.sensitive
        for number in verdict.failed_aside:
            remark = self._shared_name_remark(apart[number].episode[0])
            tally.remarks.append(f"the results do not agree on one more feed: {remark}")
        for number, played in enumerate(batch):
            self._count(played, verdict.unstable.get(number))
        return None

    def _count(self, played: Played, unstable_output: str | None) -> None:
        tally = self._tally
        blank = set.intersection(*(set(blank_outputs(self.before, outputs)) for outputs in played.outputs))
        tally.blank = blank if tally.blank is None else tally.blank & blank
        if played.role == "counted":
            if blank and len(blank) == len(played.outputs[0]):
                tally.blank_feeds += 1
            elif unstable_output is not None:
                tally.unstable.append(unstable_output)
            else:
                tally.episodes, tally.frames = tally.episodes + 1, tally.frames + len(played.episode)
        sample = played.episode[:_SAMPLE_FRAMES]
        is_wanted = len(self.samples) < _SAMPLES or any(item.was_first_into_a_body(sample) for item in self.branches)
        has_room = is_wanted and bytes_held([sample, self.samples]) <= _SAMPLE_BYTES
        if (has_room or not self.samples) and not shared_name(self.before, sample[0]):
            self.samples[played.label] = sample

    def _shared_name_remark(self, feed: Feed) -> str | None:
        if (found := shared_name(self.before, feed)) is None:
            return None
        size, usual, odd = found
        options = []
        for name, new_size in ((usual, size), (odd, f"{size}_2")):
            dims = self.before.graph.value(name).shape or ()
            sizes = ",".join(new_size if getattr(dim, "name", None) == size else "?" for dim in dims)
            options.append(f"--input-shape {shlex.quote(f'{name}={sizes}')}")
        return (
            f"there '{usual}' and '{odd}' differ in the size '{size}', and rewrites take one name for one size"
            f" (to keep them apart, optimize with {' '.join(options)})"
        )

    def _agreement(self) -> Verification:
        tally, origin = self._tally, "generated" if self.feeds is None else "given"
        advice = "; give real ones with --inputs" if self.feeds is None else ""
        names = [value.name for value in self.before.graph.outputs]
        if not tally.episodes and not tally.unstable:
            return unverified(f"every output is empty or all NaN on {origin} feeds{advice}")
        if isinstance(self.after, Model) and not {value.name for value in self.after.graph.outputs} & set(names):
            return unverified("the two models have no output in common")
        if not tally.episodes:
            self.is_too_sensitive = True
            output = tally.unstable[0]
            return unverified(f"rounding alone changes output '{output}' of {self.names[0]} on {origin} feeds{advice}")
        what = counted(tally.episodes, f"{origin} feed")
        if tally.frames > tally.episodes:
            what = f"{counted(tally.frames, f'{origin} frame')} with {counted(tally.episodes - 1, 'reset')}"
        parts = [f"verified in {self.before.dialect.runtime.name} on {what}"]
        parts.append("the model is unchanged" if self.after is None else f"largest difference {tally.largest:.2g}")
        if tally.sensitive and not tally.unstable:
            parts[-1] += f", which rounding in {self.names[0]} can cause too"
        if retyped := self.opener.converts:
            parts[0] += ", with " + " and ".join(f"'{name}' converted to {dtype}" for name, dtype in retyped.items())
        if tally.unstable:
            parts.append(f"on {len(tally.unstable)} more, rounding alone changes output '{tally.unstable[0]}'")
        if tally.blank_feeds:
            parts.append(f"on {tally.blank_feeds} more, every output is empty or all NaN")
        if blank := [name for name in names if name in (tally.blank or ())]:
            others = " and others" if len(blank) > 1 else ""
            parts.append(f"output '{blank[0]}'{others} stayed empty or all NaN")
        if tally.breakdowns:
            parts.append(f"{counted(len(tally.breakdowns), 'other feed')} had to be left out: {tally.breakdowns[0]}")
        models = [model for model in (self.before, self.after) if isinstance(model, Model)]
        if ops := sorted({op for model in models for op in stand_ins(model)}):
            parts.append(stand_in_remark(ops))
        return Verification("passed", "; ".join([*parts, *tally.remarks]), largest=tally.largest, stand_ins=ops)

    def verified_in_stretches(self) -> Verification:
        """The outcome for a model that `is_too_sensitive`, once its rewrites have been checked one by one."""
        tally, origin = self._tally, "generated" if self.feeds is None else "given"
        summary = (
            f"verified in {self.before.dialect.runtime.name} on {counted(len(self.samples), f'{origin} feed')},"
            f" stretch by stretch, since rounding alone changes output '{tally.unstable[0]}' of {self.names[0]}"
        )
        return Verification("passed", "; ".join([summary, *tally.remarks]))


@attrs.define
class _Tally:
    episodes: int = 0  # that tell something
    frames: int = 0
    largest: float = 0.0
    sensitive: bool = False
    unstable: list[str] = attrs.field(factory=list)  # for each episode on which rounding alone changes one, that output
    blank_feeds: int = 0
    blank: set[str] | None = None  # the outputs that showed nothing on every feed
    breakdowns: list[str] = attrs.field(factory=list)  # for each feed that was lost to one
    remarks: list[str] = attrs.field(factory=list)
