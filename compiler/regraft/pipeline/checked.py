"""Runs a plan and verifies its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from regraft.errors import FileError, PassError, RegraftError, UsageError, VerificationError, describe_error
from regraft.execute.feeds.files import Feed, load_feeds
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.opening import stand_ins
from regraft.execute.verification.trial import Trial
from regraft.execute.verification.verifier import Verification, Verifier, stand_in_remark, unverified
from regraft.ir.flow import states_of
from regraft.ir.model import Model
from regraft.pipeline.manager import Departure, Manager
from regraft.pipeline.schedule import Item, stages


def run_and_verify(model: Model, plan: Sequence[Item], manager: Manager, inputs: Any, demanded: bool) -> Verification:
    """Raises VerificationError, with the model as it was, on a difference or if a `demanded` check cannot be made."""
    feeds = None if inputs is None else load_feeds(inputs, model, states_of(model, manager.journal.states))
    for _ in feeds or ():
        pass  # a bad sample is to be refused before any work is done
    opener = Opener(model.copy())
    opener.preload()
    with model.transaction() as edits:
        try:
            manager.run(plan)
        except PassError as error:
            failure = error  # the pass has been undone; raised in here, it would undo the earlier ones too
        else:
            run = _Run(opener, plan, manager, feeds)
            verification = run.verify(model) if edits.changed else run.verify_unchanged()
            if demanded and verification.status != "passed":
                raise VerificationError(f"the result cannot be verified: {verification._obstacle}")
            return verification
    raise failure


class _Run:
    """A finished run: stretches that must keep the results, and between them passes with a property of their own."""

    def __init__(self, opener: Opener, plan: Sequence[Item], manager: Manager, feeds: Sequence[Feed] | None) -> None:
        self._original, self._plan, self._manager, self._feeds = opener.original, plan, manager, feeds
        self._opener, self._journal = opener, manager.journal

    def verify_unchanged(self) -> Verification:
        states = states_of(self._original, self._journal.states)
        return Verifier(self._original, None, self._feeds, "exact", states, opener=self._opener).run()

    def verify(self, result: Model) -> Verification:
        stretches: list[Verification] = []
        properties: list[Verification] = []
        start, first = self._original, 1
        for departure in self._manager.departures:
            if departure.before.log.version != start.log.version:
                stretches.append(self._stretch(start, departure.before, range(first, departure.rewrites.start)))
            if (own := self._departure(departure)) is not None:
                properties.append(own)
            else:
                stretches.append(self._stretch(departure.before, departure.after, departure.rewrites))
            start, first = departure.after, departure.rewrites.stop
        if result.log.version != start.log.version or not (stretches or properties):
            stretches.append(self._stretch(start, result, range(first, len(self._journal.rewrites) + 1)))
        if failed := next((part for part in (*stretches, *properties) if part.status != "passed"), None):
            return failed
        runtime = result.dialect.runtime.name
        worst = max(stretches, key=lambda part: part.largest, default=Verification("passed", f"verified in {runtime}"))
        summaries = dict.fromkeys(part.summary for part in (worst, *properties))
        if ops := [op for op in stand_ins(self._original) + stand_ins(result) if op not in worst._stand_ins]:
            summaries[stand_in_remark(sorted(set(ops)))] = None
        return Verification("passed", "; ".join(summaries), largest=worst.largest)

    def _stretch(self, before: Model, after: Model, numbers: range) -> Verification:
        rewrites = [self._journal.rewrites[number - 1] for number in numbers]
        numerics = "exact" if all(rewrite.numerics == "exact" for rewrite in rewrites) else "rounding"
        fired = {rewrite.pass_name for rewrite in rewrites}
        same_interface = not any(s.pass_.changes_interface and s.pass_.name in fired for s in stages(self._plan))
        states = states_of(before, self._journal.states)
        opener = self._opener if before is self._original else Opener(before)
        verification = Verifier(before, after, self._feeds, numerics, states, same_interface, opener).run()
        if verification.status == "differs":
            from regraft.pipeline.bisection import Replay, blame

            raise blame(Replay(self._original, self._plan, self._manager), numbers, verification, same_interface)
        return verification

    def _departure(self, departure: Departure) -> Verification | None:
        """None if only rules that keep the results have fired."""
        stage, name = departure.stage, departure.stage.pass_.name
        rewrites = [self._journal.rewrites[number - 1] for number in departure.rewrites]
        steps = [step for step in stage.pass_.steps if step.runs_on(departure.before.dialect.name)]
        # A whole-graph pass names its rewrites freely, so only a rule can be seen not to have fired.
        idle = {rule.name for rule in stage.pass_.rules} - {rewrite.rule for rewrite in rewrites}
        steps = [step for step in steps if step.name not in idle]
        checks = dict.fromkeys(step.check for step in steps if step.check)
        if not checks and all(rewrite.numerics != "changes" for rewrite in rewrites):
            return None
        options = {key: option.default for key, option in stage.pass_.options.items()} | dict(stage.options)
        states = states_of(departure.before, self._journal.states)
        for check in checks:
            trial = Trial(departure.before, options=options, states=states, inputs=self._feeds)
            try:
                check(departure.before.copy(), departure.after.copy(), trial)
            except (VerificationError, AssertionError) as error:
                raise VerificationError(f"the pass '{name}' fails its own check: {_described(error)}") from error
            except (UsageError, FileError):
                raise
            except RegraftError as error:
                return self._refused(departure, error)
            except Exception as error:
                raise VerificationError(f"the check of the pass '{name}' raised {describe_error(error)}") from error
        if not checks or any(step.numerics == "changes" and not step.check for step in steps):
            self._refused(departure, None)
            return unverified(f"the pass '{name}' changes results, and has no check of its own")
        return Verification("passed", f"{name} passed its own check")

    def _refused(self, departure: Departure, error: RegraftError | None) -> Verification:
        """Where a property could not be checked, the pass is still at fault if only its input runs."""
        name = departure.stage.pass_.name
        if (refusal := self._refusal(departure.before, self._feeds)) is not None:
            return unverified(f"the original does not run: {refusal}")
        feeds = None if departure.stage.pass_.changes_interface else self._feeds
        if (refusal := self._refusal(departure.after, feeds)) is not None:
            raise VerificationError(f"after the pass '{name}' the model does not run: {refusal}")
        return unverified(f"the check of the pass '{name}' could not be made: {error}")

    def _refusal(self, model: Model, feeds: Sequence[Feed] | None) -> RegraftError | None:
        trial = Trial(model, inputs=feeds)
        try:
            trial.open(model).run(trial.feeds(model, 1)[0])
        except RegraftError as error:
            return error
        return None


def _described(error: Exception) -> str:
    return str(error).strip() or describe_error(error)
