"""What a running pass may ask, and the record of what it did."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from regraft.errors import Decline
from regraft.ir.census import estimated_bytes
from regraft.ir.edits import Changes
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.rewrite.journal import Halt, Journal, Rewrite
from regraft.rewrite.rules import GraphPass, Numerics


class Context:
    """Given to a whole-graph pass as its second argument."""

    def __init__(
        self, model: Model, journal: Journal, pass_name: str, policy: str = "rounding", trusted: bool = False
    ) -> None:
        """`policy`: "exact" allows only exact rewrites, "guarded" does so ahead of quantizers, "rounding" never."""
        self._model, self._journal, self._pass_name, self._policy = model, journal, pass_name, policy
        self._trusted = trusted  # its rules are known not to edit what they are handed
        self._numerics: Numerics = "exact"  # of the step that is running
        self._rule = ""
        self._node: Node | None = None
        self._spans: list[tuple[int, int, Rewrite]] = []  # where in the log each rewrite lies
        self._quantized: set[Node] | None = None

    @property
    def states(self) -> Mapping[str, str]:
        """The inputs that the user named as state, each with the output that is fed back to it."""
        return self._journal.states

    def note(self, text: str) -> None:
        """Tell the user something in the summary."""
        if text not in self._journal.notes:
            self._journal.notes.append(text)

    def saved_bytes(self) -> int:
        """About how much smaller the file has become in this run: what a pass may spend without inflating it."""
        return self._journal.start_bytes - estimated_bytes(self._model)

    def rewrite(self, rule: str, node: Node | None = None, numerics: Numerics | None = None) -> RewriteScope:
        """`with context.rewrite("name", node):` makes the edits inside one numbered rewrite.

        A Decline inside undoes them and goes no further; so does a numerics class that is not allowed at `node`.
        """
        return RewriteScope(self, rule, node, numerics or self._numerics)

    def run(self, step: GraphPass, options: Mapping[str, Any]) -> None:
        """Run a whole-graph pass. All that it does counts as one rewrite, unless it numbers its own."""
        self._numerics = step.numerics
        own = {name: options[name] for name in step.options if name in options}
        with _WholeStep(self, step.name, None, step.numerics):
            step.function(*(self._model, self)[: len(step.parameters)], **own)

    def refusal(self, numerics: Numerics, node: Node | None) -> str | None:
        """Why a rewrite of that class may not be made at the node."""
        if numerics != "rounding" or self._policy == "rounding":
            return None
        if self._policy == "exact":
            return "only exact rewrites were asked for"
        if self._quantized is None:
            self._quantized = _ahead_of_quantizers(self._model)
        if node in self._quantized or (node is None and self._quantized):
            return "a quantizer downstream could turn a rounding difference into a whole step (see --numerics)"
        return None


class RewriteScope:
    """After the `with` block, `done` says whether the rewrite was made, and `reason` why not."""

    __slots__ = (
        "_edits",
        "_successors",
        "changes",
        "context",
        "declined",
        "done",
        "node",
        "numerics",
        "reason",
        "rule",
    )

    def __init__(self, context: Context, rule: str, node: Node | None, numerics: Numerics) -> None:
        self.context, self.rule, self.node, self.numerics = context, rule, node, numerics
        self.done = self.declined = False
        self.reason = "it changes nothing"

    def __enter__(self) -> RewriteScope:
        context = self.context
        journal = context._journal
        if journal.stop_after is not None and len(journal.rewrites) >= journal.stop_after:
            raise Halt
        context._rule, context._node = self.rule, self.node
        context.refusal(self.numerics, self.node)  # look for quantizers while the node is still in place
        self._successors = len(context._model._successors)
        self._edits = context._model.transaction().__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: Any) -> bool:
        context, edits = self.context, self._edits
        if error is None and edits.changed:
            refusal = context.refusal(self.numerics, self.node)
            self.changes = changes = edits.changes()
            if refusal or (context._model.kept and (refusal := _disturbs_kept(context._model, changes))):
                error = Decline(refusal)
            else:
                self._record(changes)
                self.reason = ""
        edits.__exit__(type(error) if error else None, None, None)
        if isinstance(error, Decline):
            self.declined, self.reason = True, str(error)
            context._journal.declines.setdefault(context._pass_name, f"{self.node or self.rule}: {error}")
        if context._journal.attempts is not None:
            context._journal.attempts.append(self)
        if error is None or isinstance(error, Decline):
            del context._model._successors[self._successors :]
            context._node = None
        return isinstance(error, Decline)

    def _record(self, changes: Changes) -> None:
        context = self.context
        model, journal, old_names = context._model, context._journal, changes.renamed
        pairs = ((old_names.get(old, old.name), new.name) for old, new in model._successors[self._successors :])
        renames = {old: new for old, new in pairs if old != new}
        renames.update(
            (old, value.name)
            for value, old in old_names.items()
            if value.is_output and value.producer not in changes.added
        )
        rewrite = Rewrite(
            len(journal.rewrites) + 1,
            context._pass_name,
            self.rule,
            self.numerics,
            tuple([(node.op, node.name or _old_label(node, old_names)) for node in changes.removed]),
            tuple([(node.op, node.label) for node in changes.added]),
            renames,
        )
        journal.rewrites.append(rewrite)
        context._spans.append((self._edits._mark, len(model.log.entries), rewrite))
        if context._quantized and self.node in context._quantized:
            context._quantized.update(changes.added)
        self.done = True
        for listener in journal.listeners:
            listener(rewrite, changes)


class _WholeStep(RewriteScope):
    __slots__ = ("_count",)

    def __enter__(self) -> RewriteScope:
        self._count = len(self.context._journal.rewrites)
        return super().__enter__()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: Any) -> bool:
        if len(self.context._journal.rewrites) > self._count:
            self._edits.__exit__(None, None, None)  # on an error, the manager undoes the whole pass
            return isinstance(error, Decline)
        place = self.context._rule, self.context._node
        declined = super().__exit__(kind, error, _)
        if declined and error is not None:
            self.context.note(f"{self.context._pass_name} changed nothing: {error}")
        elif error is not None:
            self.context._rule, self.context._node = place
        return declined


def _old_label(node: Node, old_names: Mapping[Value, str]) -> str:
    return old_names.get(node.outputs[0], node.label) if node.outputs else ""


def _disturbs_kept(model: Model, changes: Changes) -> str | None:
    touched = (item for item in (*changes.removed, *changes.renamed) if item in model.kept)
    return next((f"{item} is to be kept" for item in touched), None)


def _ahead_of_quantizers(model: Model) -> set[Node]:
    """The nodes whose numbers reach a quantizer of activations."""
    graphs = list(model.graphs())
    pending = [
        node
        for graph in graphs
        for node in graph._nodes
        if node.facts.quantizes and node.inputs and node.inputs[0] is not None and node.inputs[0].weight is None
    ]
    if not pending:
        return set()
    calls: dict[Any, list[Node]] = {}
    for node in (node for graph in graphs for node in graph._nodes if (node.domain, node.op) in model.functions):
        calls.setdefault(model.functions[node.domain, node.op], []).append(node)
    found: set[Node] = set()
    while pending:
        node = pending.pop()
        if node in found or node.facts.reads_only_shape:
            continue
        found.add(node)
        inner = (*node.bodies, *filter(None, [model.functions.get((node.domain, node.op))]))
        for value in (*node.inputs, *(value for graph in inner for value in graph.outputs)):
            if value is not None and value.producer is not None:
                pending.append(value.producer)
            elif value is not None and value.is_input:
                pending += [value.graph.owner] if value.graph.owner else calls.get(value.graph, [])
    return found
