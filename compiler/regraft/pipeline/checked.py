"""Runs a schedule and verifies its result."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from regraft.errors import FileError, PassError, RegraftError, UsageError, VerificationError, describe_error
from regraft.execute.feeds.files import Feed, load_feeds
from regraft.execute.feeds.generator import Generator
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.opening import stand_ins
from regraft.execute.sessions.probe import PartialSession
from regraft.execute.sessions.state import Episode, fitted
from regraft.execute.verification.branches import Branches, describe_body, possible_bodies
from regraft.execute.verification.coverage import Coverage, Obstacle
from regraft.execute.verification.episodes import shared_name
from regraft.execute.verification.limits import Limits
from regraft.execute.verification.obstacles import UNNUMBERED_EDITS
from regraft.execute.verification.rewrites import RewriteChecker, first_wrong
from regraft.execute.verification.trial import Trial
from regraft.execute.verification.verifier import OUT_OF_MEMORY, Verification, Verifier, stand_in_remark, unverified
from regraft.execute.verification.witness import Witness
from regraft.ir.flow import states_of
from regraft.ir.model import Model
from regraft.pipeline.lost_kernels import notes_on_kernels
from regraft.pipeline.manager import Departure, Manager
from regraft.pipeline.schedule import Item, stages

_UNRUN_FEEDS = 3


@attrs.frozen
class Demands:
    """What the user asks of verification."""

    inputs: Any
    must_pass: bool
    must_check_all: bool
    limits: Limits


def run_and_verify(
    model: Model, schedule: Sequence[Item], manager: Manager, demands: Demands, rewrite: Callable[[], None]
) -> Verification:
    """`rewrite` runs the schedule.

    Raises VerificationError, with the model as it was, on a difference or if a demanded check cannot be made.
    """
    feeds = None
    if demands.inputs is not None:
        feeds = load_feeds(demands.inputs, model, states_of(model, manager.journal.states))
    for _ in feeds or ():
        pass  # a bad sample is to be refused before any work is done
    run = _Run(model, schedule, manager, feeds, demands.limits)
    with model.transaction() as edits:
        try:
            rewrite()
        except PassError as error:
            failure = error  # the pass has been undone; raised in here, it would undo the earlier ones too
        else:
            verification = run.verify(model, edits.changed)
            if demands.must_pass and verification.status != "passed":
                raise VerificationError(f"the result cannot be verified: {verification._obstacle}")
            if demands.must_check_all and verification.unchecked:
                raise VerificationError(f"every rewrite was to be checked, but there are {run.coverage}")
            return verification
    raise failure


class _Run:
    """One run: stretches of rewrites that must keep the results, and between them passes with a check of their own."""

    def __init__(
        self, model: Model, schedule: Sequence[Item], manager: Manager, feeds: Sequence[Feed] | None, limits: Limits
    ) -> None:
        self._schedule, self._manager, self._feeds, self._limits = schedule, manager, feeds, limits
        self._journal, self._witnesses = manager.journal, [Witness(model)]  # one more for each departure
        self._original = self._witnesses[0].original
        self._opener = Opener(self._original, limits.seconds)
        self._opener.preload()
        self._journal.recorder = self._witnesses[0].record
        manager.after_departure = self._start_witness
        self.coverage = Coverage()

    def _start_witness(self, model: Model) -> None:
        self._witnesses.append(Witness(model))
        self._journal.recorder = self._witnesses[-1].record

    def verify(self, result: Model, is_changed: bool) -> Verification:
        numbers = range(1, len(self._journal.rewrites) + 1)
        self._opener.watch(self._original, result)
        try:
            verification = self._verify(result) if is_changed else self._verifier(self._original, None, "exact").run()
        except MemoryError:
            verification = unverified(OUT_OF_MEMORY)
        if numbers and verification.status == "passed":
            self._journal.notes += notes_on_kernels(self._opener, result, self._schedule, self._manager)
        if self.coverage.total != len(numbers):
            self.coverage = Coverage.none(numbers, Obstacle(verification._obstacle))
        unchecked = {number: str(obstacle) for number, obstacle in sorted(self.coverage.unchecked.items())}
        summary = verification.summary
        if numbers and not all(reason == verification._obstacle for reason in map(unchecked.get, numbers)):
            summary += f"; {self.coverage}"
        return attrs.evolve(verification, summary=summary, unchecked=unchecked)

    def _verify(self, result: Model) -> Verification:
        stretches: list[Verification] = []
        properties: list[Verification] = []
        first = 1
        for witness, departure in zip(self._witnesses, self._manager.departures, strict=False):
            if departure.before.log.version != witness.original.log.version:
                numbers = range(first, departure.rewrites.start)
                stretches.append(self._stretch(witness, witness.original, departure.before, numbers))
            if (own := self._departure(departure)) is not None:
                properties.append(own)
                self.coverage += _covered_by_own_check(witness, departure, own)
            else:
                stretches.append(self._stretch(witness, departure.before, departure.after, departure.rewrites))
            first = departure.rewrites.stop
        last = self._witnesses[-1]
        if result.log.version != last.original.log.version or not (stretches or properties):
            stretches.append(self._stretch(last, last.original, result, range(first, len(self._journal.rewrites) + 1)))
        if failed := next((part for part in (*stretches, *properties) if part.status != "passed"), None):
            return failed
        runtime = result.dialect.runtime.name
        worst = max(stretches, key=lambda part: part.largest, default=Verification("passed", f"verified in {runtime}"))
        summaries = dict.fromkeys(part.summary for part in (worst, *properties))
        if ops := [op for op in stand_ins(self._original) + stand_ins(result) if op not in worst._stand_ins]:
            summaries[stand_in_remark(sorted(set(ops)))] = None
        return Verification("passed", "; ".join(summaries), largest=worst.largest)

    def _verifier(self, before: Model, after: Model | None, numerics: str, all_outputs: bool = True) -> Verifier:
        opener = self._opener if before is self._original else Opener(before, self._limits.seconds)
        states = states_of(before, self._journal.states)
        return Verifier(before, after, self._feeds, numerics, states, all_outputs, opener, self._limits.memory)

    def _stretch(self, witness: Witness, before: Model, after: Model, numbers: range) -> Verification:
        """Compare the two models as wholes, and then each rewrite by itself."""
        rewrites = [self._journal.rewrites[number - 1] for number in numbers]
        numerics = "exact" if all(rewrite.numerics == "exact" for rewrite in rewrites) else "rounding"
        fired = {rewrite.pass_name for rewrite in rewrites}
        same_interface = not any(s.pass_.changes_interface and s.pass_.name in fired for s in stages(self._schedule))
        verifier = self._verifier(before, after, numerics, same_interface)
        verifier.is_thorough, seconds = True, verifier.opener.seconds
        if before is witness.original:
            needed = witness.graphs_to_run(claim for claim in witness.claims if claim.number in numbers)
            bodies = [body for body in possible_bodies(before) if body in needed]
            verifier.branches = [Branches(before, bodies, seconds, verifier.states)]
        verification = verifier.run()
        samples = verifier.samples or self._samples_without_a_run(verifier)
        if not samples:
            self.coverage += Coverage.none(numbers, Obstacle(verification._obstacle))
            return verification
        checker = RewriteChecker(
            witness, numbers, numerics, verifier.states, seconds, runs_whole=bool(verifier.samples)
        )
        checker.check(samples)
        unrecorded = [number for number in self._journal.unrecorded if number in numbers]
        wrong = first_wrong(checker.differences.values(), min(unrecorded, default=None))
        if wrong is not None or verification.status == "differs":
            from regraft.pipeline.bisection import Replay, accuse, blame

            replay = Replay(self._original, self._schedule, self._manager)
            if wrong is not None:
                raise accuse(replay, wrong, verification, numerics)
            raise blame(replay, numbers, verification, same_interface)
        coverage = checker.coverage() + Coverage(0, dict.fromkeys(unrecorded, UNNUMBERED_EDITS))
        self.coverage += coverage
        if verifier.is_too_sensitive and len(coverage.unchecked) < coverage.total:
            return verifier.verified_in_stretches()
        return verification

    def _samples_without_a_run(self, verifier: Verifier) -> dict[str, Episode]:
        """Feeds for a model that does not run as a whole, since its parts still may."""
        if verifier.refusal in ("missing", "memory", "timeout") or not isinstance(verifier.after, Model):
            return {}
        if self._feeds is not None and verifier.refusal is not None:
            feeds = itertools.islice(fitted(self._feeds, verifier.before, verifier.after), _UNRUN_FEEDS)
            return {f"given feed {n}": [feed] for n, feed in enumerate(feeds) if not shared_name(verifier.before, feed)}
        generator = Generator(verifier.before, verifier.after, memory=self._limits.memory)
        session = None if verifier.refusal == "failed" else PartialSession(verifier.before, verifier.opener.seconds)
        return {f"generated feed {n}": [feed] for n, feed in enumerate(generator.best_effort(session, _UNRUN_FEEDS))}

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
            trial = Trial(
                departure.before, options=options, states=states, inputs=self._feeds, time_limit=self._limits.seconds
            )
            trial._sampling = self._journal.sampling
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
        is_apart = any(rewrite.numerics == "changes" for rewrite in rewrites)
        return Verification("passed", f"{name}{', which is measured apart,' if is_apart else ''} passed its own check")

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
        trial = Trial(model, inputs=feeds, time_limit=self._limits.seconds)
        try:
            trial.open(model).run(trial.feeds(model, 1)[0])
        except RegraftError as error:
            return error
        return None


def _covered_by_own_check(witness: Witness, departure: Departure, outcome: Verification) -> Coverage:
    """Such a check runs the whole model, so nothing says that it has reached a body."""
    if outcome.status != "passed":
        return Coverage.none(departure.rewrites, Obstacle(outcome._obstacle))
    name = departure.stage.pass_.name
    claims = (claim for claim in witness.claims if claim.number in departure.rewrites and claim.graph.owner)
    reasons = {c.number: f"the check of the pass '{name}' may not reach {describe_body(c.graph)}" for c in claims}
    return Coverage(len(departure.rewrites), {number: Obstacle(reason) for number, reason in reasons.items()})


def _described(error: Exception) -> str:
    return str(error).strip() or describe_error(error)
