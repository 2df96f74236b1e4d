"""The remarks in a summary on what was left undone, and on the options that would do it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from regraft.errors import counted
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.reshaping import has_unfolded_shapes
from regraft.match.specs import Spec
from regraft.pipeline.schedule import Item, stages
from regraft.rewrite.journal import Journal
from regraft.rewrite.numerics import ROUNDING

FOR_RUNTIME = "--for onnxruntime"
_FUSED_BY = {
    "fuse-norms": "norm",
    "fuse-activations": "activation",
    "fuse-rotary": "rotary embedding",
    "fuse-attention": "attention",
}


def missed_fusions(journal: Journal, has_target: bool) -> Iterator[str]:
    if not has_target and (formulas := _awaiting(journal, FOR_RUNTIME)):
        yield f"{formulas} would fuse with {FOR_RUNTIME}."
    if formulas := _awaiting(journal, ROUNDING):
        yield f"{formulas} ahead of a quantizer may fuse with {ROUNDING}, which can move results by a whole step."


def _awaiting(journal: Journal, flag: str) -> str:
    counts = {noun: _places(journal.awaiting.get((flag, name), {})) for name, noun in _FUSED_BY.items()}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _places(matches: dict[Node, Sequence[Node]]) -> int:
    """A formula that matches both with and without its last steps counts once."""
    whole = {root: nodes for root, nodes in matches.items() if not any(node.removed for node in nodes)}
    inner = {node for root, nodes in whole.items() for node in nodes if node is not root}
    return len(whole.keys() - inner)


def hints(model: Model, schedule: Sequence[Item], journal: Journal) -> Iterator[str]:
    yield from model.dialect.reading_notes(model)
    yield from model.dialect.installation_notes(model)
    fired = {rewrite.pass_name for rewrite in journal.rewrites}
    named = {stage.pass_.name for stage in stages(schedule) if not stage.by_default}
    for name in dict.fromkeys(stage.pass_.name for stage in stages(schedule)):
        left = [item for item in journal.plugins_declined.get(name, {}).items() if not item[0].removed]
        if name in named and name not in fired and name in journal.declines and name not in journal.noted:
            declined = journal.declines[name]
            yield f"{name} changed nothing. At {declined.place}: {declined.reason} (`regraft explain` says more)."
        elif left and name not in journal.noted:
            (node, reason), places = left[0], counted(len(left), "place")
            yield f"{name} declined at {places}. At {node}: {reason} (`regraft explain` says more)."
    for rule in {rule: None for stage in stages(schedule) if not stage.trusted for rule in stage.pass_.rules}:
        hint = rule.pattern.data_hint if isinstance(rule.pattern, Spec) else None
        if hint and not any(rewrite.rule == rule.name for rewrite in journal.rewrites):
            yield f"{rule.name} did not fire. {hint}"
    if broken := next((node for node in model.graph.nodes if node.fault), None):
        yield f"The model seems unable to run: at {broken}, {broken.fault}."
    if any(stage.pass_.name == "fold-constants" for stage in stages(schedule)) and has_unfolded_shapes(model):
        yield "Sizes that follow from the inputs stay computed, so the model can be reshaped. --input-shape folds them."
    blocked = [value for value in model.graph.inputs if value.default is not None and value.uses]
    if blocked and schedule:
        yield (
            f"{len(blocked)} initializers are also inputs, so rewrites could not treat them as constants."
            " If callers never feed them, add --freeze-initializers."
        )
