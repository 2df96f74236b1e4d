"""What the generated test of one step has found."""

from __future__ import annotations

import collections

import attrs

from regraft.errors import counted
from regraft.testing.counterexample import Counterexample
from regraft.testing.judge.equivalence import FeedTally

_LISTED_OBSTACLES = 4


@attrs.define
class Outcome:
    name: str  # PASS/STEP
    drawn: int = 0
    fired: int = 0  # the cases in which it fired, and its result was judged
    feeds: FeedTally = attrs.field(factory=FeedTally)
    counterexample: Counterexample | None = None
    refused: Counterexample | None = None  # a valid result that the runtime does not run
    untested: str | None = None  # why there was too little to judge
    skipped: bool = False  # its format's runtime is not installed
    notes: list[str] = attrs.field(factory=list)  # how far the step could be tested
    warnings: list[str] = attrs.field(factory=list)  # what the runtime could not run, though the test passes

    @property
    def failed(self) -> bool:
        return self.counterexample is not None or self.untested is not None

    def extent(self) -> list[str]:
        """How much was tested, and then a line for each reason to set feeds aside."""
        aside = self.feeds.set_aside
        return [
            f"fired in {self.fired:,} of {self.drawn:,} cases; "
            f"{counted(self.feeds.judged, 'feed')} judged, {aside.total():,} set aside",
            *(f"{count:,} set aside: {reason}" for reason, count in aside.most_common()),
        ]


class Obstacles:
    """Why cases were not judged. Reasons of one kind differ in their names and numbers, so the latest is kept."""

    def __init__(self) -> None:
        self.latest: dict[str, str] = {}  # by "unfit", "unmatched", "declined" or "unjudged"
        self._counts: collections.Counter[tuple[str, object]] = collections.Counter()
        self._reasons: dict[tuple[str, object], str] = {}

    def note(self, stage: str, reason: str, kind: object = None) -> None:
        self.latest[stage] = self._reasons[stage, kind] = reason
        self._counts[stage, kind] += 1

    def why_untested(self, outcome: Outcome, needed: int) -> str:
        latest, tried = self.latest, f"it never fired in {outcome.drawn:,} cases"
        advice = "If it is right, give it a model in which it fires: examples=[...]"
        if outcome.fired:
            problem = (
                f"it fired in only {outcome.fired} of {outcome.drawn:,} cases, and a test takes at least {needed}."
            )
            advice = "If it is right, give it more models in which it fires: examples=[...] or strategy=..."
        elif "unjudged" in latest:
            problem = f"it fired, but no result could be judged: {latest['unjudged']}"
            advice = "If the runtime lacks an op of yours, give it a kernel: see regraft.define_op."
        elif "declined" in latest:
            problem = f"{tried}. The last match was declined: {latest['declined']}"
        elif "unmatched" in latest:
            problem = f"{tried}."
        else:
            return f"no model could be drawn for it: {latest.get('unfit')}\n{advice}"
        stages = {"unmatched": "not matched", "declined": "declined: ", "unjudged": "not judged: "}
        blocked = [
            f"  {count:,} {stages[key[0]]}{self._reasons[key]}"
            for key, count in self._counts.most_common()
            if key[0] in stages
        ]
        return "\n".join([problem, "What blocked the cases:", *blocked[:_LISTED_OBSTACLES], advice])
