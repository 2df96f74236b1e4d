"""Runs a schedule, checks the invariants after each pass, and undoes a pass that fails."""

from __future__ import annotations

import collections
import itertools
import time
from collections.abc import Callable, Mapping, Sequence

import attrs

from regraft.errors import BudgetError, FileError, InvariantError, PassError, UsageError, describe_error
from regraft.execute.budgets.check import within_budget
from regraft.ir import inference
from regraft.ir.invariants import Interface, check_changes, check_structure
from regraft.ir.model import Model, Transaction
from regraft.ir.nodes import Node, Value
from regraft.ir.reshaping import InputSizes
from regraft.ir.snapshots import Snapshot
from regraft.legality.judge import Judge
from regraft.legality.leftovers import illegal_nodes
from regraft.legality.target import Target
from regraft.pipeline.observers import Observer, PassRun
from regraft.pipeline.schedule import MAX_ROUNDS, Item, Repeat, Stage, fixed_axes
from regraft.rewrite import nearness
from regraft.rewrite.context import Context
from regraft.rewrite.driver import apply_rules
from regraft.rewrite.journal import Halt, Journal, PassRecord
from regraft.rewrite.lowering import Lowering, apply_lowerings
from regraft.rewrite.rules import GraphPass, Rewriter, Rule


@attrs.frozen
class Departure:
    """A pass whose result is not to be compared for equality, with copies of the model on both sides of it."""

    stage: Stage
    before: Model
    after: Model
    rewrites: range  # the numbers of its rewrites


class Manager:
    def __init__(
        self,
        model: Model,
        journal: Journal,
        numerics: str | None = None,
        observers: Sequence[Observer] = (),
        keep_departures: bool = False,
        target: Target | None = None,
    ) -> None:
        self.judge = journal.legality = None if target is None else Judge(model, target)
        self._model, self.journal, self.numerics, self._observers = model, journal, numerics, observers
        self._keep_departures = keep_departures
        self._settled: dict[object, int] = {}  # the model's version when a pass last found nothing more to do
        journal.listeners += [observer.after_rewrite for observer in _listening(observers, "after_rewrite")]
        self._touched: list[Node] = []  # by all passes so far
        self._seen: dict[object, int] = {}  # how many of those there were when a pass's rules last stopped firing
        self._sizes = InputSizes(model)
        self._recognised: Mapping[Value, str] = {}
        self._has_final_sizes = False
        self.runs: list[PassRun] = []
        self.departures: list[Departure] = []
        self.after_departure: Callable[[Model], None] = lambda model: None

    def run(self, schedule: Sequence[Item]) -> None:
        """With `journal.stop_after`, it ends quietly after that many rewrites."""
        model, fixed = self._model, fixed_axes(schedule)
        self._sizes, self._has_final_sizes = InputSizes(model, fixed), bool(fixed)
        self._recognised = model.dialect.recognised(model)
        if self._recognised and self.judge is not None and illegal_nodes(model, self.judge):
            self._recognised = {}  # any rewrite may be the one that gets the model to its target
        try:
            self._run_items(schedule, first_round=True)
        except Halt:
            return
        finally:
            self._sizes.close()

    def _run_items(self, items: Sequence[Item], first_round: bool) -> None:
        for item in items:
            if isinstance(item, Repeat):
                self._repeat(item)
            elif first_round or not item.once:
                self._run_stage(item)

    def _repeat(self, group: Repeat) -> None:
        for number in range(group.rounds or MAX_ROUNDS):
            version, start = self._model.log.version, len(self.journal.rewrites)
            self._run_items(group.items[:1], first_round=number == 0)
            if not group.follows_first or self._model.log.version != version:
                self._run_items(group.items[1:], first_round=number == 0)
            if self._model.log.version == version:
                return
        if group.rounds is None:
            counts = collections.Counter(f"{r.pass_name}/{r.rule}" for r in self.journal.rewrites[start:])
            raise PassError(f"after {MAX_ROUNDS} rounds, these rules still fire: {', '.join(counts)}")

    def _run_stage(self, stage: Stage) -> None:
        model, journal, name = self._model, self.journal, stage.pass_.name
        steps = [step for step in stage.pass_.steps if step.runs_on(model.dialect.name)]
        if not steps and not stage.by_default:
            raise UsageError(
                f"the pass '{name}' works on {' and '.join(stage.pass_.formats)}, not on {model.dialect.name}"
            )
        if self.numerics == "exact" and stage.pass_.numerics == "changes":
            raise UsageError(f"the pass '{name}' changes results, which --numerics exact forbids")
        key = (stage.pass_, repr(stage.options), stage.by_default)
        if not (steps or stage.lowerings) or self._settled.get(key) == model.log.version:
            return
        for observer in _listening(self._observers, "before_pass"):
            with self._sizes.stated():
                observer.before_pass(name, model)
        departs = self._keep_departures and any(step.numerics == "changes" or step.check for step in steps)
        before = self._copy() if departs else None
        if stage.ignores_kept:
            model.kept = frozenset()
        were_open = model.open_sizes
        if stage.open_sizes:
            self._sizes.open()
        else:
            self._sizes.close()
        if model.open_sizes != were_open:
            self._seen.clear()
        started, count, version = time.perf_counter(), len(journal.rewrites), model.log.version
        policy = self.numerics or ("guarded" if stage.by_default else "rounding")
        context = Context(model, journal, name, policy, stage.trusted)
        context.frugal, context.record.stays_legal = stage.frugal, stage.by_default
        context.record.spared = self._spared_by(stage)
        halted = self._guarded(
            stage, steps, context, self._touched[self._seen.pop(key) :] if key in self._seen else None
        )
        lowers = stage.pass_.lowers or bool(stage.lowerings)
        # Rules run until none fires, but a later rewrite may have removed what the guard objected to.
        is_exhausted = not (lowers or context.record.was_held_back) and all(isinstance(step, Rule) for step in steps)
        if model.log.version == version or is_exhausted:
            self._settled[key] = model.log.version
        if is_exhausted:
            self._seen[key] = len(self._touched)
        if before is not None and model.log.version != version:
            self.departures.append(Departure(stage, before, self._copy(), range(count + 1, len(journal.rewrites) + 1)))
            with self._sizes.stated():
                self.after_departure(model)
        sampling = journal.sampling
        if sampling and sampling.samples is None and model.log.version != version and _changes_freely(steps):
            sampling.reference = self._copy()  # what this pass was asked to change is no error of a later one
        self.runs.append(PassRun(name, time.perf_counter() - started, len(journal.rewrites) - count))
        for observer in _listening(self._observers, "after_pass"):
            with self._sizes.stated():
                observer.after_pass(self.runs[-1], model)
        if halted:
            raise Halt

    def _spared_by(self, stage: Stage) -> Mapping[Value, str]:
        """Only what the user has not asked for gives way to the runtime. To give sizes is to ask for their folding."""
        folds_sizes = self._has_final_sizes and stage.pass_.name == "fold-constants"
        return self._recognised if stage.by_default and stage.trusted and not folds_sizes else {}

    def _copy(self) -> Model:
        with self._sizes.stated():
            return self._model.copy()

    def _guarded(self, stage: Stage, steps: Sequence[Rewriter], context: Context, touched: list[Node] | None) -> bool:
        """Run one pass as a transaction. Returns whether the journal's limit stopped it."""
        model, count = self._model, len(self.journal.rewrites)
        interface = None if stage.pass_.changes_interface else Interface(model)
        roams = not stage.trusted and any(isinstance(step, GraphPass) for step in steps)
        snapshot = Snapshot.of_model(model) if roams else None
        halted = False
        with model.transaction() as edits:
            try:
                try:
                    self._run_steps(steps, stage, context, touched)
                except Halt:
                    halted = True
                context.record.node = None
                self._check(edits, interface, snapshot, stage)
            except Exception as error:
                failure = _failure(error, context.record)
                edits.undo()
                if snapshot:
                    snapshot.restore()
                del self.journal.rewrites[count:]
                raise failure from error
        return halted

    def _run_steps(self, steps: Sequence[Rewriter], stage: Stage, context: Context, touched: list[Node] | None) -> None:
        model = self._model
        if stage.pass_.lowers or stage.lowerings:
            if self.judge is not None:
                self.judge.look_again()
            owned = ((member, rule) for member in stage.lowerings or (stage,) for rule in member.pass_.rules)
            usable = ((member, rule) for member, rule in owned if rule.runs_on(model.dialect.name))
            apply_lowerings(model, [Lowering(r, m.pass_.name, m.options, m.trusted) for m, r in usable], context)
            return
        for is_rule, group in itertools.groupby(steps, key=lambda step: isinstance(step, Rule)):
            members = list(group)
            if is_rule:
                apply_rules(
                    model, [step for step in members if isinstance(step, Rule)], context, stage.options, touched
                )
            for step in members:
                if isinstance(step, GraphPass):
                    context.run(step, stage.options)

    def _check(self, edits: Transaction, interface: Interface | None, snapshot: Snapshot | None, stage: Stage) -> None:
        model = self._model
        if not edits.changed and snapshot is None:
            model.settle()
            return
        changes = edits.changes()
        if snapshot:
            snapshot.check(changes)
            check_structure(model)
        check_changes(model, changes)
        model.graph.prune([*changes.released, *changes.new_constants, *changes.added])
        if edits.changed and (interface is None or stage.pass_.numerics == "changes"):
            inference.infer_model(model)  # what was learned about the old model may not hold for this one
        if interface:
            interface.check(model)
        is_local = stage.trusted and interface is not None and stage.pass_.numerics != "changes"
        size = sum(len(graph._nodes) for graph in model.graphs())
        touched = nearness.touched_by(edits, size) if is_local and self._seen else None
        if touched is None:
            self._seen.clear()
        self._touched += touched or ()


def _changes_freely(steps: Sequence[Rewriter]) -> bool:
    """Whether they change results, and no budget is to measure that."""
    return any(step.numerics == "changes" and not isinstance(step.check, within_budget) for step in steps)


def _listening(observers: Sequence[Observer], method: str) -> list[Observer]:
    """Those that override the method. Getting ready for a call takes time."""
    unheard = getattr(Observer, method)
    return [observer for observer in observers if getattr(getattr(observer, method), "__func__", None) is not unheard]


def _failure(error: Exception, record: PassRecord) -> Exception:
    name = record.pass_name
    if isinstance(error, BudgetError):
        return type(error)(f"{name}: {error}")
    if type(error) in (UsageError, FileError) and record.is_trusted:
        return type(error)(f"{name}: {error}")
    if isinstance(error, InvariantError):
        culprit = record.last_to_touch(error.node) if record.node is None else None
        return PassError(f": {error}", f"pass '{name}', rule '{culprit.rule if culprit else record.rule}'")
    where = f", at {record.node}" if record.node else ""
    text = str(error) if isinstance(error, PassError) else describe_error(error)
    return PassError(f"{where}: {text}", f"pass '{name}', rule '{record.rule}'")
