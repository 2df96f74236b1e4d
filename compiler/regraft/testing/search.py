"""The generated test of one rule or whole-graph pass: look for a case that is neither declined nor equal."""

from __future__ import annotations

import collections
import random
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from regraft.dialects import NAMES, dialect_named
from regraft.errors import (
    BudgetError,
    PassError,
    RegraftError,
    RuntimeRefusal,
    SamplesError,
    UsageError,
    VerificationError,
    describe_error,
)
from regraft.execute.feeds.files import Feed
from regraft.execute.verification.trial import Trial
from regraft.ir.census import estimated_bytes
from regraft.ir.flow import states_of
from regraft.ir.model import Model
from regraft.pipeline.manager import Manager
from regraft.pipeline.optimize import optimize
from regraft.pipeline.passes import Pass
from regraft.pipeline.schedule import Stage
from regraft.rewrite.journal import Declined, Journal
from regraft.rewrite.rules import GraphPass, Rewriter, Rule
from regraft.testing.counterexample import Counterexample
from regraft.testing.generate.cases import Case, from_example
from regraft.testing.generate.choices import Choices, Record, Tape, shrink
from regraft.testing.generate.growth import draw_small_model
from regraft.testing.generate.matches import AXIS_PROBES, DISGUISES, draw_match
from regraft.testing.generate.mentions import Mentions, mentions_of
from regraft.testing.generate.sites import Unfit
from regraft.testing.generate.variations import varied
from regraft.testing.judge.equivalence import NotJudged, compare, compare_as_verification, opener_for
from regraft.testing.outcome import Obstacles, Outcome

CASES = 200
_DRAWS_PER_CASE = 10
_DRAWS_TO_FIRE = {Rule: 2500, GraphPass: 400}  # before giving up on a step that has not fired at all
_HANDFUL = 10  # a rule must fire in this many cases, or in half of those that are asked for
_VARIED = 0.25  # the share of the cases asked for that come on top, as variations of the examples
_MOST_STARTS = 50
_DRAWS_PER_VARIATION, _DRAWS_TO_VARY = 3, 400
_SLOWER = {"onnx": 1, "openvino": 4}  # a format's cases are divided by this, since a slower runtime gets fewer
_RECENT = 4  # varying any earlier case would fill the search with the descendants of the first few
_RETRIED = 0.25  # the share of the cases that a rule itself declines which are disguised and tried again
_PROBED = 0.3  # the share of the cases that fire which are tried again with their constants along one axis
_SHRINK_TRIES = 600
_SPARE_REWRITES = 100
_CHECKED_FEEDS = 3  # a rule's own `check` gets this many of a case's feeds
_REFUSALS = (UsageError, BudgetError, SamplesError)  # how a whole-graph pass says that a model is not for it
_BREAKDOWNS = {"crash": "crashed", "timeout": "hung", "memory": "ran out of memory"}


@attrs.frozen
class _Result:
    """What became of one case."""

    fired: bool = False  # the step changed it, or failed on it, and that could be judged
    counterexample: Counterexample | None = None
    declined: Declined | None = None


def examine(item: Pass, step: Rewriter, cases: int = CASES, seed: int = 0) -> Outcome:
    """Run the step on its examples and their variations, on its strategy, and on drawn models until `cases` fire."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, about the edge values that it is given
        return _Search(item, step, cases, seed).run(cases)


class _Search:
    def __init__(self, item: Pass, step: Rewriter, cases: int, seed: int) -> None:
        self._step, self._seed = step, seed
        self._needed = min(_HANDFUL, -(-cases // 2)) if isinstance(step, Rule) else 1
        self._pass = Pass(item.name, [step])
        self._outcome = Outcome(f"{item.name}/{step.name}")
        self._obstacles = Obstacles()
        self._starts: list[Case] = []  # the author's cases in which it fired
        self._seen: set[str] = set()  # the cases that were tried, as texts
        self._varying = random.Random(f"{seed} {step.name} examples")
        self._breakdowns: set[str] = set()  # how the runtime broke down on the original of the current case
        self._lost: collections.Counter[str] = collections.Counter()  # in how many cases it did so, by kind

    def run(self, cases: int) -> Outcome:
        step, outcome = self._step, self._outcome
        formats = [name for name in NAMES if step.runs_on(name) and _is_installed(name)]
        if lacking := [name for name in NAMES if step.runs_on(name) and name not in formats]:
            outcome.skipped = not formats
            outcome.notes.append(f"not tested on {lacking[0]} models: pip install 'regraft[{lacking[0]}]'")
        for number, example in enumerate(step.examples, 1):
            self._try_example(number, example, formats)
        if step.strategy is not None and not outcome.failed:
            self._try_strategy(cases)
        for format in formats:
            if not outcome.failed:
                self._explore(format, cases, is_patient=not self._starts)
        self._vary(int(cases * _VARIED), int(cases * _VARIED) * _DRAWS_PER_VARIATION)
        self._vary(self._needed - outcome.fired, _DRAWS_TO_VARY)
        for format in formats if self._starts else ():
            if outcome.fired < self._needed and not outcome.failed:
                self._explore(format, 0, is_patient=True)
        if formats and outcome.fired < self._needed and not outcome.failed:
            outcome.untested = self._obstacles.why_untested(outcome, self._needed)
        if outcome.refused:
            outcome.warnings.append(f"a result is valid, but {outcome.refused.runtime_limit}")
        for kind, count in sorted(self._lost.items()):
            outcome.warnings.append(
                f"the runtime {_BREAKDOWNS[kind]} on the original model in {count:,} of the cases; "
                "the feeds on which it did so were not judged"
            )
        if step.numerics == "changes" and step.check is None:
            outcome.notes.append("it changes results and has no `check`, so it was only seen to give models that run")
        return outcome

    def _try_example(self, number: int, example: Any, formats: Sequence[str]) -> None:
        outcome = self._outcome
        try:
            case = from_example(example)
        except Exception as error:
            outcome.untested = f"its example {number} cannot be read: {describe_error(error)}"
            return
        if not outcome.failed and case.model.dialect.name in formats:
            outcome.counterexample = self._given(case)

    def _given(self, case: Case) -> Counterexample | None:
        """Try one of the author's cases, and keep it to be varied."""
        result = self._counted(case)
        # The arguments and the check of a whole-graph pass may count on the very model that they come with.
        may_vary = isinstance(self._step, Rule) or not (case._arguments or self._step.check)
        if result.fired and may_vary and len(self._starts) < _MOST_STARTS:
            self._starts.append(case)
            self._seen.add(_model_text(case.model))
        return result.counterexample

    def _vary(self, wanted: int, draws: int) -> None:
        """Try variations of the author's cases, until so many have fired or so many are drawn."""
        outcome, rng = self._outcome, self._varying
        mentions = mentions_of(self._step) if isinstance(self._step, Rule) else Mentions()
        goal, latest = outcome.fired + wanted, None
        for _ in range(draws if self._starts else 0):
            if outcome.fired >= goal or outcome.failed:
                return
            start = latest if latest and rng.random() < 0.3 else rng.choice(self._starts)
            try:
                case = varied(start, mentions, Choices(Tape(rng)))
            except Unfit:
                continue
            if (text := _model_text(case.model)) not in self._seen:
                self._seen.add(text)
                result = self._counted(case)
                outcome.counterexample, latest = result.counterexample, case if result.fired else None

    def _try_strategy(self, cases: int) -> None:
        import hypothesis

        @hypothesis.seed(self._seed)
        @hypothesis.settings(
            max_examples=cases,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            verbosity=hypothesis.Verbosity.quiet,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(self._step.strategy)
        def holds(example: Any) -> None:
            if found := self._given(from_example(example)):
                self._outcome.counterexample = found  # the last one is the smallest
                raise AssertionError

        try:
            holds()
        except Exception as error:
            if self._outcome.counterexample is None:
                self._outcome.untested = f"its strategy failed: {describe_error(error)}"

    def _explore(self, format: str, cases: int, is_patient: bool) -> None:
        """Draw anew, or vary an earlier case: one that fired, or one that was declined for a reason not seen before.

        If it `is_patient`, it goes on beyond the usual number of draws while too few cases have fired.
        """
        outcome = self._outcome
        rng = random.Random(f"{self._seed} {self._step.name} {format}{'' if cases else ' again'}")
        share = _SLOWER[format] if self._step.runs_on("onnx") else _SLOWER[format] // 2
        cases = cases and max(cases // share, 1)
        firing: list[Record] = []
        declined: dict[object, Record] = {}
        misfits: list[Record] = []  # only the engine stopped these, so with other sizes a wrong rule may get through
        disguised: list[Record] = []  # declined cases, to be tried again where a wrong axis or shape would not show
        probes: list[Record] = []  # cases that fired, to be tried again on top of those that are asked for
        patience = _DRAWS_TO_FIRE[Rule if isinstance(self._step, Rule) else GraphPass]
        budget = cases * (_DRAWS_PER_CASE if isinstance(self._step, Rule) else 1)
        for number in range(max(budget, patience)):
            has_enough = outcome.fired >= self._needed or not is_patient
            if (len(firing) >= cases or number >= budget) and has_enough:
                return
            is_probe, is_retry = bool(probes), bool(disguised)
            if is_probe or is_retry:
                tape = Tape(rng, (probes or disguised).pop())
            else:
                tape = _next_tape(rng, firing, list(declined.values()), misfits)
            case = self._drawn(format, tape)
            if case is None or (text := _fingerprint(case)) in self._seen:
                continue
            self._seen.add(text)
            result = self._counted(case)
            if result.counterexample:
                outcome.counterexample = self._shrunk(format, tape.record, result.counterexample)
                return
            if is_probe:
                continue
            if result.fired:
                firing.append(tape.record)
                if isinstance(self._step, Rule) and _has_weights(case.model) and rng.random() < _PROBED:
                    probes = [{**tape.record, **probe} for probe in AXIS_PROBES]
            elif result.declined:
                declined[result.declined.origin] = tape.record
                misfits += [tape.record] * result.declined.is_misfit
                if not is_retry and (result.declined.is_misfit or rng.random() < _RETRIED):
                    disguised = [{**tape.record, **disguise} for disguise in DISGUISES]

    def _drawn(self, format: str, tape: Tape) -> Case | None:
        step = self._step
        try:
            if isinstance(step, Rule):
                return draw_match(step, format, Choices(tape))
            return draw_small_model(format, Choices(tape))
        except Unfit as reason:
            self._obstacles.note("unfit", str(reason))
            return None

    def _shrunk(self, format: str, record: Record, found: Counterexample) -> Counterexample:
        def still_fails(tape: Tape) -> bool:
            nonlocal found
            case = self._drawn(format, tape)
            if case is None or (text := _fingerprint(case)) in passing:
                return False
            if text not in failing:
                simpler = self._tried(case).counterexample
                if simpler is None or _size(simpler.before) > _size(found.before):
                    passing.add(text)
                    return False
                failing[text] = simpler
            found = failing[text]
            return True

        passing: set[str] = set()
        failing: dict[str, Counterexample] = {}
        shrink(record, still_fails, _SHRINK_TRIES // _SLOWER[format])
        return found

    def _counted(self, case: Case) -> _Result:
        self._breakdowns.clear()
        result = self._tried(case)
        self._lost.update(self._breakdowns)
        self._outcome.drawn += 1
        self._outcome.fired += result.fired
        return result

    def _note_refusal(self, error: RegraftError) -> None:
        if isinstance(error, RuntimeRefusal) and error.is_breakdown:
            self._breakdowns.add(error.kind)

    def _runs(self, model: Model, feeds: Sequence[Feed]) -> bool:
        try:
            session = opener_for(model).open(model)
            for feed in feeds:
                session.run(feed)
        except RegraftError as error:
            self._note_refusal(error)
            return False
        return True

    def _tried(self, case: Case) -> _Result:
        try:
            after, declined = self._applied(case)
        except RegraftError as error:
            if not isinstance(error, PassError | BudgetError) and not case._arguments:
                raise
            refuses_model = type(error.__cause__) in _REFUSALS and isinstance(self._step, GraphPass)
            if refuses_model or not self._runs(case.model, case.feeds[:1]):
                self._obstacles.note("declined", str(error))
                return _Result()
            problem = error.without_culprit("it failed") if isinstance(error, PassError) else str(error)
            return _Result(True, Counterexample(problem, case.model))
        if after is None:
            if declined:
                self._obstacles.note("declined", declined.reason, declined.origin)
            else:
                self._obstacles.note("unmatched", "")
            return _Result(declined=declined)
        tally = self._outcome.feeds
        judged, aside = tally.judged, tally.set_aside.copy()
        try:
            found = self._judged(case, after)
        except NotJudged as error:
            self._obstacles.note("unjudged", str(error))
            return _Result()
        if found is not None and found.runtime_limit:
            self._obstacles.note("unjudged", found.problem, "result")
            self._outcome.refused = self._outcome.refused or found
            return _Result()
        if found is None and tally.judged == judged:
            reason = next(iter(tally.set_aside - aside), "there is none")
            self._obstacles.note("unjudged", f"every feed was set aside: {reason}", reason)
            return _Result()
        return _Result(True, found)

    def _applied(self, case: Case) -> tuple[Model | None, Declined | None]:
        """The rewritten model; or None, with the reason for declining if there was a match."""
        model, name = case.model.copy(), self._pass.name
        if case._arguments:
            report = optimize(model, [self._pass], **{"numerics": "rounding", **case._arguments, "verify": False})
            has_fired = any(rewrite.pass_name == name for rewrite in report.rewrites)
            return (model if has_fired else None), None
        limit = _SPARE_REWRITES + 10 * len(model.graph.nodes) if isinstance(self._step, Rule) else None
        journal = Journal(estimated_bytes(model), stop_after=limit)
        # The step is watched for edits behind the log, as `optimize` watches a plugin's. So is a built-in step:
        # passing this test is what lets `optimize` trust it.
        Manager(model, journal, "rounding").run([Stage(self._pass, trusted=False)])
        if len(journal.rewrites) == limit:
            raise PassError(f"it never stops firing: after {limit} rewrites it still matches what it has made")
        return (model if journal.rewrites else None), journal.declines.get(name)

    def _judged(self, case: Case, after: Model) -> Counterexample | None:
        step, before, tally = self._step, case.model, self._outcome.feeds
        states = states_of(before, case._arguments.get("states") or {})
        if step.check is not None or step.numerics == "changes":
            found = self._checked(case, after, step.check or _still_runs, states)
        elif states or self._pass.changes_interface:
            found = compare_as_verification(before, after, None, step.numerics, states, tally)
        else:
            is_exact = step.numerics == "exact"
            found = compare(
                before,
                after,
                case.feeds,
                step.numerics,
                bit_for_bit=is_exact,
                on_refusal=self._note_refusal,
                tally=tally,
            )
        if found is None and before.dialect.name == "onnx":
            problems = after.dialect.problems(after)
            if problems and not before.dialect.problems(before):
                return Counterexample(f"ONNX's checker refuses the result: {problems[0]}", before, after)
        return found

    def _checked(self, case: Case, after: Model, check: Callable[..., Any], states: Any) -> Counterexample | None:
        given = case._arguments.get("options", {}).get(self._pass.name, {})
        options = {name: option.default for name, option in self._pass.options.items()}
        feeds = None if states or self._pass.changes_interface else case.feeds[:_CHECKED_FEEDS]
        trial = Trial(case.model, options=options | self._pass.parse_options(given), states=states, inputs=feeds)
        try:
            check(case.model.copy(), after.copy(), trial)
        except Exception as error:
            is_verdict = isinstance(error, AssertionError | VerificationError)
            suspects = feeds if feeds and isinstance(error, RuntimeRefusal) else case.feeds[:1]
            if not is_verdict and not self._runs(case.model, suspects):
                raise NotJudged(f"the original does not run: {error}") from None
            text = (str(error).strip() if is_verdict else "") or describe_error(error)
            return Counterexample(f"its own check fails: {text}", case.model, after, case.feeds[0])
        self._outcome.feeds.judged += max(trial._feeds_made, 1)
        return None


def _next_tape(
    rng: random.Random, firing: Sequence[Record], declined: Sequence[Record], misfits: Sequence[Record]
) -> Tape:
    """The choices for a new case, or for a near miss of one that fired or was declined."""
    kinds: list[Sequence[Record]] = [(), firing[-_RECENT:], declined, misfits[-_RECENT:]]
    weights = [3, 6 * bool(firing), (2 if firing else 5) * bool(declined), 2 * bool(misfits)]
    (earlier,) = rng.choices(kinds, weights)
    return Tape.near(rng.choice(earlier), rng) if earlier else Tape(rng)


def _still_runs(before: Model, after: Model, trial: Trial) -> None:
    trial.open(after).run(trial.feeds(after, 1)[0])


def _is_installed(format: str) -> bool:
    import importlib.util

    return importlib.util.find_spec(dialect_named(format).runtime.package) is not None


def _fingerprint(case: Case) -> str:
    """A text by which a case that was drawn twice is recognized."""
    return f"{_model_text(case.model)} {[item.tobytes()[:64] for item in case.feeds[0].values()]}"


def _model_text(model: Model) -> str:
    weights = sorted((value.name, value.const.digest) for value in model.graph.constants if value.const)
    return f"{model.opsets} {model} {weights}"


def _has_weights(model: Model) -> bool:
    return any(value.dtype is not None and value.dtype.is_float for value in model.graph.constants)


def _size(model: Model) -> int:
    return sum(1 for _ in model.nodes())
