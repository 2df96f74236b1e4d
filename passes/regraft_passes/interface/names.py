"""The pass that renames values and nodes, and what the passes that take names share."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from regraft import Context, Graph, Model, Node, UsageError, Value, VerificationError, graph_pass
from regraft_passes.prelude.states import METADATA_KEY

if TYPE_CHECKING:
    from regraft.execute import Trial

_EXAMPLE = "g (float[n] x, float[n] w) => (float[n] y) { a = Sub(x, w)  y = Relu(a) }"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def values_of(graph: Graph) -> list[Value]:
    return [*graph.inputs, *graph.constants, *(value for node in graph.nodes for value in node.outputs if value.name)]


def _computes_the_same(before: Model, after: Model, trial: Trial) -> None:
    """Fed under the new names, it must give the same outputs under theirs."""
    from regraft.execute import difference

    names = trial.options["names"]
    reference, renamed = trial.open(before), trial.open(after)
    for feed in trial.feeds(before, 2):
        results = renamed.run({names.get(name, name): data for name, data in feed.items()})
        for name, wanted in reference.run(feed).items():
            if problem := difference(wanted, results[names.get(name, name)], "exact"):
                raise VerificationError(f"output '{name}' differs: {problem}")


@graph_pass(
    numerics="exact",
    changes_interface=True,
    check=_computes_the_same,
    examples=[(_EXAMPLE, {"options": {"rename": {"names": {"x": "w", "w": "x", "a": "gap", "y": "z"}}}})],
)
def rename(model: Model, context: Context, *, names: Mapping[str, str] | None = None) -> None:
    """Give inputs, outputs, inner values and nodes new names, all at once, so that two may be swapped."""
    if not names:
        context.note("rename changed nothing: give the names with --set rename.names=OLD=NEW")
        return
    graphs = list(model.graph.graphs())
    values = [value for graph in graphs for value in values_of(graph)]
    nodes = [node for graph in graphs for node in graph.nodes if node.name]
    items: list[Value | Node] = [*values, *nodes]
    known = {item.name for item in items}
    for old, new in names.items():
        if old not in known:
            raise UsageError(f"there is no value or node named '{old}'.{suggestion(old, known)}")
        if not new:
            raise UsageError(f"the new name of '{old}' is empty")
    _check_clashes("value", values, names)
    _check_clashes("node", nodes, names)
    changes = {item: names[item.name] for item in items if names.get(item.name, item.name) != item.name}
    for item in changes:
        item.graph.rename(item, model.fresh_name("renamed"))  # frees the name for another
    for item, new in changes.items():
        item.graph.rename(item, new)
    _rename_recorded_states(model, names)


def _check_clashes(kind: str, items: Sequence[Value | Node], names: Mapping[str, str]) -> None:
    origins: dict[str, str] = {}
    for old in dict.fromkeys(item.name for item in items):
        new = names.get(old, old)
        if (other := origins.setdefault(new, old)) == old:
            continue
        if new in (old, other):
            raise UsageError(f"'{other if new == old else old}' cannot become '{new}': a {kind} has that name already")
        raise UsageError(f"'{other}' and '{old}' cannot both become '{new}'")


def _rename_recorded_states(model: Model, names: Mapping[str, str]) -> None:
    try:
        pairs = dict(json.loads(model.metadata.get(METADATA_KEY, "{}")))
        renamed = {names.get(read, read): names.get(written, written) for read, written in pairs.items()}
    except (ValueError, TypeError):  # not a record of ours
        return
    if renamed != pairs:
        model.update(metadata={**model.metadata, METADATA_KEY: json.dumps(renamed)})
