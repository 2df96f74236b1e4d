"""The original's results on some episodes, against which any number of candidates can be judged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import attrs

from regraft.errors import FileError, RegraftError
from regraft.execute.feeds.files import Feed
from regraft.execute.sessions.converting import in_one_type
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.state import Episode, Outputs, Runnable, play
from regraft.execute.verification.disturbance import TRIALS, Disturbance
from regraft.execute.verification.tolerance import Gap, measure
from regraft.ir.model import Model

_Place: TypeAlias = tuple[int, int, str]  # episode, frame, output
_MARGIN = 2  # a difference may be this many times the original's own
_TELLING_SHARE = 0.02  # a larger difference is never called agreement, even if rounding can cause it


@attrs.frozen
class Verdict:
    problem: str | None = None
    episode: int = 0  # where the problem shows
    refusal: str | None = None  # why the candidate does not run, if that is the problem
    largest: float = 0.0
    sensitive: bool = False  # some difference is beyond the tolerance, but within the original's own
    unstable: Mapping[int, str] = attrs.field(factory=dict)  # episodes that tell nothing, with the output to blame
    failed_aside: Sequence[int] = ()  # those of the episodes set aside on which the candidate fails or plainly differs


class Reference:
    def __init__(
        self,
        opener: Opener,
        episodes: Sequence[Episode],
        wanted: Sequence[Sequence[Outputs]],
        states: Mapping[str, str],
        numerics: str,
        aside: Sequence[tuple[Feed, Outputs]] = (),
    ) -> None:
        """The feeds set `aside` are played last, and a difference on one of them is reported but is no problem."""
        self._aside = aside
        self.model, self.episodes, self.states, self.numerics = opener.original, episodes, states, numerics
        self._opener, self._wanted = opener, wanted
        self._noise: dict[_Place, Gap] = {}
        self._trials = 0

    def judge(self, candidate: Model | Runnable, all_outputs: bool = True) -> Verdict:
        """Without `all_outputs`, outputs that the candidate lacks are passed over, and others may have a new type."""
        failed_aside: list[int] = []
        gaps = self._gaps(candidate, self.episodes, all_outputs, failed_aside)
        if isinstance(gaps, Verdict):
            return gaps
        beyond = {place: gap for place, gap in gaps.items() if gap.problem}
        while (unexplained := [p for p, gap in beyond.items() if not self._explains(p, gap)]) and self._disturb():
            pass
        if unexplained:
            number, frame, name = place = unexplained[0]
            when = f" in frame {frame}" if len(self.episodes[number]) > 1 else ""
            return Verdict(f"output '{name}'{when}: {gaps[place].problem}", number)
        unstable = {place[0]: place[2] for place, gap in beyond.items() if gap.share > _TELLING_SHARE}
        largest = max((gap.largest for place, gap in gaps.items() if place[0] not in unstable), default=0.0)
        return Verdict(largest=largest, sensitive=bool(beyond), unstable=unstable, failed_aside=failed_aside)

    def _gaps(
        self,
        candidate: Model | Runnable,
        episodes: Sequence[Episode],
        all_outputs: bool,
        failed_aside: list[int] | None = None,
    ) -> dict[_Place, Gap] | Verdict:
        gaps, number = {}, 0
        model = candidate if isinstance(candidate, Model) else None
        try:
            session = self._opener.open(candidate) if isinstance(candidate, Model) else candidate
            for number, episode in enumerate(episodes):
                for frame, outputs in enumerate(play(session, episode, self.states, model)):
                    for name, want in self._wanted[number][frame].items():
                        if name in outputs:
                            pair = (want, outputs[name]) if all_outputs else in_one_type(want, outputs[name])
                            gaps[number, frame, name] = measure(*pair, self.numerics)
                        elif all_outputs:
                            return Verdict(f"the output '{name}' is missing", number)
        except FileError:
            raise
        except RegraftError as error:
            return Verdict(f"it does not run: {error}", number, refusal=str(error))
        if failed_aside is not None:
            failed_aside += (n for n, pair in enumerate(self._aside) if self._fails(session, model, *pair))
        return gaps

    def _fails(self, session: Runnable, model: Model | None, feed: Feed, wanted: Outputs) -> bool:
        try:
            [outputs] = play(session, [feed], {}, model)
        except RegraftError:
            return True
        gaps = (measure(want, outputs[name], self.numerics) for name, want in wanted.items() if name in outputs)
        return any(gap.problem and gap.share > _TELLING_SHARE for gap in gaps)

    def _explains(self, place: _Place, gap: Gap) -> bool:
        noise = self._noise.get(place)
        if noise is None or not noise.comparable:
            return noise is not None  # the shape of the output itself hangs on the last bits
        within = gap.worst <= 1 or (gap.worst <= _MARGIN * noise.worst and gap.total <= _MARGIN * noise.total)
        return gap.comparable and within and gap.unequal <= _MARGIN * noise.unequal

    def _disturb(self) -> bool:
        """Run one more disturbed copy of the original, if any is left."""
        if self._trials == TRIALS:
            return False
        disturbance = Disturbance(self.numerics, self._trials)
        self._trials += 1
        episodes = [[disturbance.feed(feed) for feed in episode] for episode in self.episodes]
        gaps = self._gaps(disturbance.model(self.model), episodes, all_outputs=False)
        for place, gap in gaps.items() if isinstance(gaps, dict) else ():
            self._noise[place] = self._noise.get(place, gap) | gap
        return True
