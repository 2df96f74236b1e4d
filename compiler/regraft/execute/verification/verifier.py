"""Runs two models on the same feeds and compares their results."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import attrs

from regraft.errors import FileError, RegraftError, RuntimeRefusal, UsageError, counted
from regraft.execute.feeds.files import Feed, load_feeds
from regraft.execute.feeds.generator import Found, Generator, blank_outputs
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.opening import stand_ins
from regraft.execute.sessions.seeding import is_random
from regraft.execute.sessions.state import (
    FRAMES,
    Episode,
    Outputs,
    Runnable,
    as_streams,
    checked_states,
    fitted,
    is_stateful,
    play,
)
from regraft.execute.verification.reference import Reference
from regraft.execute.verification.tolerance import difference
from regraft.ir.model import Model
from regraft.ir.runtime import Session
from regraft.plugins.definitions import bind_definitions

__all__ = ["Verification", "difference", "verify"]

_GENERATED_FEEDS = 2
_BATCH_BYTES = 1 << 28  # feeds and results held at a time; beyond that, the two models take turns


@attrs.frozen
class Verification:
    """The outcome of comparing two models on some feeds. Agreement on those is evidence, not proof."""

    status: Literal["passed", "differs", "unverified"]
    summary: str  # one line for the user
    difference: str | None = None  # which output differs and how, or why the second model does not run
    feeds: Sequence[Feed] = attrs.field(default=(), repr=False, eq=False)  # the feed that shows it, or its frames
    largest: float = 0.0  # the largest absolute difference in a float output
    _reference: Reference | None = attrs.field(default=None, repr=False, eq=False)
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
) -> Verification:
    """Compare `after` with `before`, on `inputs` (a path, a dict or a list of dicts) or on generated feeds.

    `after` is a model, or anything with `run(feeds)` and `reset()`. `states` maps an input to the output that is
    fed back to it. The status is "unverified" if `before` cannot be run, and "differs" if only `after` cannot.
    """
    return verifier_for(before, after, inputs, numerics, states).run()


def verifier_for(
    before: Model, after: Model | Runnable, inputs: Any, numerics: str, states: Mapping[str, str] | None
) -> Verifier:
    """Checks the arguments of `verify`."""
    if not isinstance(before, Model) or not (isinstance(after, Model) or hasattr(after, "run")):
        raise UsageError("verify takes two models, as regraft.load returns them")
    if numerics not in ("exact", "rounding"):
        raise UsageError(f"numerics is 'exact' or 'rounding', not {numerics!r}")
    bind_definitions(before)
    states = checked_states(before, states or {})
    feeds = None if inputs is None else load_feeds(inputs, before, optional=states)
    return Verifier(before, after, feeds, numerics, states)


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
    names: tuple[str, str] = ("the original", "it")  # what the summary calls the two models
    _breakdowns: list[str] = attrs.field(factory=list, init=False)  # for each feed that was lost to one
    _blank: set[str] | None = attrs.field(default=None, init=False)  # outputs that showed nothing on every feed
    _frames: int = attrs.field(default=0, init=False)
    _numbers: list[int] = attrs.field(factory=list, init=False)  # of the episodes that ran, among all that were given

    def run(self) -> Verification:
        count, largest, sensitive, unstable = 0, 0.0, False, dict[int, str]()
        references = self._references()
        while True:
            try:
                reference = next(references, None)
            except (UsageError, FileError):
                raise
            except RegraftError as error:
                return unverified(f"{self.names[0]} does not run: {error}")
            if reference is None:
                return self._agreement(count, largest, sensitive, unstable)
            if self.after is not None and reference.episodes:
                verdict = reference.judge(self.after, self.all_outputs)
                if verdict.problem:
                    feeds = reference.episodes[verdict.episode]
                    origin = "generated" if self.feeds is None else "given"
                    problem = f"{self.names[1]} does not run: {verdict.refusal}" if verdict.refusal else verdict.problem
                    number = self._numbers[count + verdict.episode]
                    summary = f"the results differ on {origin} feed {number}: {problem}"
                    return Verification("differs", summary, verdict.problem, feeds, reference=reference)
                largest, sensitive = max(largest, verdict.largest), sensitive or verdict.sensitive
                unstable |= {count + number: name for number, name in verdict.unstable.items()}
            count += len(reference.episodes)

    def _agreement(self, count: int, largest: float, sensitive: bool, unstable: Mapping[int, str]) -> Verification:
        origin = "generated" if self.feeds is None else "given"
        advice = "; give real ones with --inputs" if self.feeds is None else ""
        names = [value.name for value in self.before.graph.outputs]
        blank = [name for name in names if name in (self._blank or ())]
        if self.feeds is None and blank and len(blank) == len(names):
            return unverified(f"every output is empty or all NaN on generated feeds{advice}")
        if isinstance(self.after, Model) and not {value.name for value in self.after.graph.outputs} & set(names):
            return unverified("the two models have no output in common")
        if len(unstable) == count:
            return unverified(
                f"rounding alone changes output '{unstable[0]}' of {self.names[0]} on {origin} feeds{advice}"
            )
        what = counted(count - len(unstable), f"{origin} feed")
        if self._frames > count:
            what = f"{counted(self._frames, f'{origin} frame')} with {counted(count - 1, 'reset')}"
        parts = [f"verified in {self.before.dialect.runtime.name} on {what}"]
        parts.append("the model is unchanged" if self.after is None else f"largest difference {largest:.2g}")
        if sensitive and len(unstable) == 0:
            parts[-1] += f", which rounding in {self.names[0]} can cause too"
        if unstable:
            parts.append(f"on {len(unstable)} more, rounding alone changes output '{next(iter(unstable.values()))}'")
        if blank:
            others = " and others" if len(blank) > 1 else ""
            parts.append(f"output '{blank[0]}'{others} stayed empty or all NaN")
        if self._breakdowns:
            parts.append(f"{counted(len(self._breakdowns), 'other feed')} had to be left out: {self._breakdowns[0]}")
        models = [model for model in (self.before, self.after) if isinstance(model, Model)]
        if ops := sorted({op for model in models for op in stand_ins(model)}):
            parts.append(stand_in_remark(ops))
        return Verification("passed", "; ".join(parts), largest=largest, stand_ins=ops)

    def _references(self) -> Iterator[Reference]:
        """The original's results in batches. Its session is closed before each is handed out."""
        other = self.after if isinstance(self.after, Model) else self.before
        stateful = is_stateful(self.before, self.states)
        if self.feeds is None:
            yield self._generated(Generator(self.before, other), stateful)
            return
        feeds = fitted(self.feeds, self.before, other)
        episodes = as_streams(feeds) if stateful else ([feed] for feed in feeds)
        for first in episodes:
            yield self._recorded(self.opener.open(self.before), itertools.chain([first], episodes), _BATCH_BYTES)
        if self._breakdowns and not self._numbers:
            raise RegraftError(self._breakdowns[0])

    def _generated(self, generator: Generator, stateful: bool) -> Reference:
        session = self.opener.open(self.before)
        found = generator.search(session, _GENERATED_FEEDS)
        found += [] if stateful else generator.faint(session, found[0])
        self._breakdowns += generator.breakdowns
        if not stateful and (generator.runs == len(found) or not is_random(self.before)):
            self._numbers += range(len(found))
            return self._reference([[item.feed] for item in found], [[item.outputs] for item in found])
        episodes: list[Episode] = [[item.feed] for item in found]
        if stateful:
            episodes = self._streams(session, generator, found)
        if is_random(self.before):
            del session
            session = self.opener.open(self.before)  # the search has used up draws
        return self._recorded(session, episodes, None)

    def _streams(self, session: Session, generator: Generator, found: Sequence[Found]) -> list[Episode]:
        """Episodes of the sizes at which the states can be fed back, and the first once more after a reset."""
        episodes: list[Episode] = []
        refusal = None
        for item in found:
            episode = [generator.feed(item.recipe, frame) for frame in range(FRAMES)]
            try:
                play(session, episode[:2], self.states, self.before)
                episodes.append(episode)
            except RegraftError as error:
                refusal = refusal or str(error)
        if refusal and not episodes:
            raise RegraftError(refusal)
        return [*episodes, episodes[0][:2]]

    def _recorded(self, session: Session, episodes: Iterable[Episode], room: int | None) -> Reference:
        """A crash or a hang costs one episode. It also ends the batch, as the random draws start again."""
        played, wanted = [], []
        for episode in episodes:
            try:
                wanted.append(play(session, episode, self.states, self.before))
            except RuntimeRefusal as refusal:
                if not refusal.is_breakdown or self.feeds is None:
                    raise
                self._breakdowns.append(str(refusal))
                break
            played.append(episode)
            self._numbers.append(len(self._numbers) + (0 if self.feeds is None else len(self._breakdowns)))
            if room is not None:
                room -= sum(getattr(item, "nbytes", 0) for part in (*episode, *wanted[-1]) for item in part.values())
                if room <= 0:
                    break
        return self._reference(played, wanted)

    def _reference(self, episodes: Sequence[Episode], wanted: Sequence[Sequence[Outputs]]) -> Reference:
        for outputs in itertools.chain.from_iterable(wanted):
            self._frames += 1
            if self._blank != set():
                blank = set(blank_outputs(self.before, outputs))
                self._blank = blank if self._blank is None else self._blank & blank
        return Reference(self.opener, episodes, wanted, self.states, self.numerics)
