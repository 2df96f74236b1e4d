"""The record of a run: its numbered rewrites, and why others were not made."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from regraft.errors import Decline, Misfit
from regraft.ir.edits import Changes, ports_before
from regraft.ir.marks import clash_of_marks
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.rewrite.legality import Legality, new_illegal_node
from regraft.rewrite.numerics import RoundingGuard
from regraft.rewrite.rules import Numerics
from regraft.rewrite.sampling import Sampling


@attrs.frozen
class Rewrite:
    """One numbered change. Nodes are given as (op, name)."""

    number: int  # from 1, through a whole run
    pass_name: str
    rule: str
    numerics: Numerics
    removed: tuple[tuple[str, str], ...]
    made: tuple[tuple[str, str], ...]
    renames: Mapping[str, str]  # a value that is gone, to the equal value that its readers read now


@attrs.frozen
class Edits:
    """All that one rewrite did, for checking it. Its nodes and values are the model's own, and go on changing."""

    rewrite: Rewrite
    changes: Changes
    ports: Mapping[tuple[Node, int], Value | None]  # what each edited input port read before
    successors: Mapping[Value, Value]  # the values that it declared equal to new ones
    matched: Sequence[Node]  # by a rule's pattern; a whole-graph pass has none
    is_trusted: bool


class Halt(Exception):
    """The run has made as many rewrites as it was asked to."""


@attrs.frozen
class Declined:
    """Why a rewrite was not made."""

    place: str  # the node, or else the rule
    reason: str
    is_misfit: bool  # the rule gave a replacement, and the engine found it to have the wrong type or form
    origin: tuple[tuple[str, int], ...]  # the lines that led to it, which tell one kind of reason from another

    @staticmethod
    def of(place: object, decline: Decline) -> Declined:
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(decline.__traceback__)]
        return Declined(str(place), str(decline), isinstance(decline, Misfit), tuple(frames))


@attrs.define
class Journal:
    """What the passes of one run share."""

    start_bytes: int
    states: Mapping[str, str] = attrs.field(factory=dict)
    stop_after: int | None = None
    listeners: list[Callable[[Rewrite, Changes], None]] = attrs.field(factory=list)
    rewrites: list[Rewrite] = attrs.field(factory=list)
    notes: list[str] = attrs.field(factory=list)
    provisional_notes: dict[str, object] = attrs.field(factory=dict)  # each with the whole-graph pass that made it
    noted: set[str] = attrs.field(factory=set)  # the passes that have said in a note why they changed nothing
    declines: dict[str, Declined] = attrs.field(factory=dict)  # for each pass, the first
    plugins_declined: dict[str, dict[Node, str]] = attrs.field(factory=dict)  # for each such pass, every node
    # By a flag and a built-in pass: the matches, by their roots, that were declined for want of that flag.
    awaiting: dict[tuple[str, str], dict[Node, Sequence[Node]]] = attrs.field(factory=dict)
    legality: Legality | None = None  # what the run's target takes
    lowerings_declined: dict[Node, dict[str, str]] = attrs.field(factory=dict)  # by node and rule, in their last run
    lowered_names: set[str] = attrs.field(factory=set)  # of the nodes that lowerings have replaced
    sampling: Sampling | None = None  # for the passes that work to an error budget
    recorder: Callable[[Edits], None] | None = None
    # For each run of a plugin's pass that also changed values outside its numbered rewrites, the first of those.
    unrecorded: list[int] = attrs.field(factory=list)
    attempts: list[RewriteScope] | None = None  # collects every rewrite that is tried, if it is a list

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def take_back_notes(self, step: object) -> None:
        for text in [text for text, author in self.provisional_notes.items() if author is step]:
            del self.provisional_notes[text]
            self.notes.remove(text)


class PassRecord:
    """The engine's state during one run of one pass. `rule` and `node` say where it is, for error messages."""

    def __init__(self, model: Model, journal: Journal, pass_name: str, policy: str, is_trusted: bool) -> None:
        self.model, self.journal, self.pass_name, self.is_trusted = model, journal, pass_name, is_trusted
        self.policy = policy
        self.stays_legal = False  # whether even a whole-graph pass must make no node that the target refuses
        self.is_lowering = False
        self.spared: Mapping[Value, str] = {}  # values that the pass must leave as they are, each with the reason
        self.guard = RoundingGuard(model, policy, journal.states)
        self.was_held_back = False  # whether the guard has refused a rewrite
        self.rule = ""
        self.node: Node | None = None
        self.matched: Sequence[Node] = ()
        self.spans: list[tuple[int, int, Rewrite]] = []  # where in the log each rewrite lies

    def objection(self, numerics: Numerics, node: Node | None, changes: Changes | None = None) -> str | None:
        """Why a rewrite of that class may not be made at the node."""
        objection = self.guard.objection(node, changes) if numerics == "rounding" else None
        self.was_held_back |= objection is not None
        return objection

    def illegal_result(self, changes: Changes) -> str | None:
        """Why the target objects to an ordinary rewrite. Lowerings have a referee of their own."""
        if self.journal.legality is None or self.is_lowering or not (self.matched or self.stays_legal):
            return None
        return new_illegal_node(self.journal.legality, changes)

    def disturbed_pattern(self, changes: Changes) -> str | None:
        """Why the rewrite might hide something from the runtime. To drop what nothing reads hides nothing."""
        if not self.spared or not changes.replaced:
            return None
        gone = [*(old for old, _ in changes.replaced), *(value for node in changes.removed for value in node.outputs)]
        reason = next((self.spared[value] for value in gone if value is not None and value in self.spared), None)
        if reason is not None:
            self.journal.note(f"The default pipeline held back, as {reason}. Passes that --passes names do not.")
        return reason

    def last_to_touch(self, node: object) -> Rewrite | None:
        entries = self.model.log.entries
        for start, end, rewrite in reversed(self.spans):
            if any(entry[1] is node for entry in entries[start:end]):
                return rewrite
        return None


class RewriteScope:
    """One numbered rewrite. After the `with` block, `done` says whether it was made, and `reason` why not."""

    __slots__ = (
        "_edits",
        "_record",
        "_successors",
        "changes",
        "declined",
        "done",
        "node",
        "numerics",
        "reason",
        "rule",
    )

    def __init__(self, record: PassRecord, rule: str, node: Node | None, numerics: Numerics) -> None:
        self._record, self.rule, self.node, self.numerics = record, rule, node, numerics
        self.done = self.declined = False
        self.reason = "it changes nothing"

    def __enter__(self) -> RewriteScope:
        record = self._record
        journal = record.journal
        if journal.stop_after is not None and len(journal.rewrites) >= journal.stop_after:
            raise Halt
        record.rule, record.node, record.matched = self.rule, self.node, ()
        record.objection(self.numerics, self.node)  # the guard must see the model before it is edited
        self._successors = len(record.model._successors)
        self._edits = record.model.transaction().__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: Any) -> bool:
        record, edits = self._record, self._edits
        if error is None and edits.changed:
            self.changes = changes = edits.changes()
            objection = record.objection(self.numerics, self.node, changes)
            if (
                objection := objection
                or _disturbs_kept(record.model, changes)
                or record.disturbed_pattern(changes)
                or record.model.dialect.objection(changes)
                or record.illegal_result(changes)
            ):
                error = Decline(objection)
            else:
                self._enter_in_journal(changes)
        edits.__exit__(type(error) if error else None, None, None)
        if isinstance(error, Decline):
            self.declined, self.reason = True, str(error)
            if record.pass_name not in record.journal.declines:
                record.journal.declines[record.pass_name] = Declined.of(self.node or self.rule, error)
            if not record.is_trusted and self.node is not None:
                record.journal.plugins_declined.setdefault(record.pass_name, {})[self.node] = self.reason
            elif self.node is not None and record.matched and (flag := getattr(error, "unless", None)):
                record.journal.awaiting.setdefault((flag, record.pass_name), {})[self.node] = record.matched
        elif self.done and not record.is_trusted and self.node is not None:
            record.journal.plugins_declined.get(record.pass_name, {}).pop(self.node, None)
        if record.journal.attempts is not None:
            record.journal.attempts.append(self)
        if error is None or isinstance(error, Decline):
            del record.model._successors[self._successors :]
            record.node = None
        return isinstance(error, Decline)

    def _enter_in_journal(self, changes: Changes) -> None:
        record = self._record
        model, journal, old_names = record.model, record.journal, changes.renamed
        pairs = ((old_names.get(old, old.name), new.name) for old, new in model._successors[self._successors :])
        renames = {old: new for old, new in pairs if old != new}
        renames.update(
            (old, value.name)
            for value, old in old_names.items()
            if value.is_output and value.producer not in changes.added
        )
        rewrite = Rewrite(
            len(journal.rewrites) + 1,
            record.pass_name,
            self.rule,
            self.numerics,
            tuple([(node.op, node.name or _old_label(node, old_names)) for node in changes.removed]),
            tuple([(node.op, node.label) for node in changes.added]),
            renames,
        )
        journal.rewrites.append(rewrite)
        record.spans.append((self._edits._mark, len(model.log.entries), rewrite))
        record.guard.follow(self.node, changes)
        self.done, self.reason = True, ""
        if journal.recorder is not None:
            successors = dict(model._successors[self._successors :])
            ports = ports_before(model.log, self._edits._mark)
            journal.recorder(Edits(rewrite, changes, ports, successors, record.matched, record.is_trusted))
        for listener in journal.listeners:
            listener(rewrite, changes)


class WholePassScope(RewriteScope):
    """Around a whole-graph pass. It counts as one rewrite, unless the pass numbers rewrites of its own."""

    __slots__ = ("_count",)

    def __enter__(self) -> RewriteScope:
        self._count = len(self._record.journal.rewrites)
        return super().__enter__()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: Any) -> bool:
        record = self._record
        if len(record.journal.rewrites) > self._count:
            if not record.is_trusted and self._has_unnumbered_edits():
                record.journal.unrecorded.append(self._count + 1)
            self._edits.__exit__(None, None, None)  # on an error, the manager undoes the whole pass
            return isinstance(error, Decline)
        place = record.rule, record.node
        declined = super().__exit__(kind, error, _)
        if declined:
            record.journal.note(f"{record.pass_name} changed nothing: {self.reason}")
            record.journal.noted.add(record.pass_name)
        elif error is not None:
            record.rule, record.node = place
        return declined

    def _has_unnumbered_edits(self) -> bool:
        log, position = self._record.model.log, self._edits._mark
        for start, stop, _ in self._record.spans:
            if log.redefines_values(position, start):
                return True
            position = max(position, stop)
        return log.redefines_values(position, len(log.entries))


def _old_label(node: Node, old_names: Mapping[Value, str]) -> str:
    return old_names.get(node.outputs[0], node.label) if node.outputs else ""


def _disturbs_kept(model: Model, changes: Changes) -> str | None:
    if model._is_marked and (clash := clash_of_marks(changes)):
        return clash
    if not model.kept:
        return None
    renamed = (value for value in changes.renamed if value.producer or not value.marks)  # annotations follow a name
    touched = (item for item in (*changes.removed, *renamed) if item in model.kept)
    return next((f"{item} is to be kept" for item in touched), None)
