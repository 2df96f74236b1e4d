"""What a whole-graph pass may ask of the engine."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from regraft.ir.census import estimated_bytes
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.rewrite.journal import Journal, PassRecord, RewriteScope, WholePassScope
from regraft.rewrite.rules import GraphPass, Numerics


class Context:
    """Given to a whole-graph pass as its second argument."""

    def __init__(
        self, model: Model, journal: Journal, pass_name: str, policy: str = "rounding", trusted: bool = False
    ) -> None:
        """`policy` is one of numerics.Policy. The rules of a `trusted` pass are known not to edit what they get."""
        self.record = PassRecord(model, journal, pass_name, policy, trusted)
        self.trusted = trusted
        self.frugal = False  # whether its rules may add no large constants to the file
        self._numerics: Numerics = "exact"  # of the whole-graph pass that is running
        self._step: GraphPass | None = None

    @property
    def states(self) -> Mapping[str, str]:
        """The inputs that the user named as state, each with the output that is fed back to it."""
        return self.record.journal.states

    def note(self, text: str, *, provisional: bool = False) -> None:
        """Tell the user something in the summary. A `provisional` note is taken back if the pass runs again."""
        journal = self.record.journal
        journal.note(text)
        journal.noted.add(self.record.pass_name)
        if provisional:
            journal.provisional_notes[text] = self._step

    def saved_bytes(self) -> int:
        """About how much smaller the file has become in this run: what a pass may spend without inflating it."""
        return self.record.journal.start_bytes - estimated_bytes(self.record.model)

    def may_round(self, node: Node) -> bool:
        """Whether a rewrite may change the last bits of the node's results."""
        return self.record.objection("rounding", node) is None

    def is_legal(self, node: Node) -> bool:
        """Whether the run's target takes the node. Without a target, it does."""
        legality = self.record.journal.legality
        return legality is None or legality.problem(node) is None

    def rewrite(self, rule: str, node: Node | None = None, numerics: Numerics | None = None) -> RewriteScope:
        """`with context.rewrite("name", node):` makes the edits inside one numbered rewrite.

        A Decline inside undoes them and goes no further; so does a numerics class that is not allowed at `node`.
        """
        return RewriteScope(self.record, rule, node, numerics or self._numerics)

    def run(self, step: GraphPass, options: Mapping[str, Any]) -> None:
        """Run a whole-graph pass. All that it does counts as one rewrite, unless it numbers its own."""
        self._numerics, self._step = step.numerics, step
        self.record.journal.take_back_notes(step)
        own = {name: options[name] for name in step.options if name in options}
        with WholePassScope(self.record, step.name, None, step.numerics):
            step.function(*(self.record.model, self)[: len(step.parameters)], **own)
