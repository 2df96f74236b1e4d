"""Puts new values in the place of old ones, and hands the old names on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from regraft.errors import UsageError
from regraft.ir import inference, order
from regraft.ir.building import Builder
from regraft.ir.expr import Call
from regraft.ir.nodes import Node, Value
from regraft.ir.types import contradicts


def builder_for(olds: Sequence[Value], originals: dict[int, Value] | None = None) -> Builder:
    """A builder that adds nodes ahead of all that read `olds`."""
    graph = olds[0].graph
    if all(value.producer for value in olds):
        return Builder(graph, min((v.producer for v in olds if v.producer), key=order.by_position), originals)
    builder = Builder(graph, next(iter(graph.nodes), None), originals)
    builder.origin = olds[0].name
    return builder


def build_replacements(builder: Builder, olds: Sequence[Value], new: Any, several: bool) -> list[Value | None]:
    """One value for each of `olds`; None where the old one is to stay."""
    if isinstance(new, Call) and len(olds) > 1:
        return list(builder.build_node(new, len(olds)).outputs)
    if not several or not isinstance(new, list | tuple):
        new = [new]
    if len(new) != len(olds):
        raise UsageError(f"{len(olds)} values are to be replaced, but {len(new)} were given")
    return [
        None if item is None and len(olds) > 1 else builder.build(item, old.dtype)
        for old, item in zip(olds, new, strict=True)
    ]


def substitute(olds: Sequence[Value], news: Sequence[Value | None], builder: Builder, lowers: bool = False) -> None:
    """The second half of `Graph.replace`, once the replacements are built.

    An old node's name goes to the node that makes its result. If the replacement `lowers` the old node, the name goes
    to the node that does the work, together with what the file has noted about the old one.
    """
    graph = builder.graph
    log = graph.model.log
    unnamed: set[Node | Value] = {*builder.nodes.values(), *builder.constants}
    unnamed.update(value for node in builder.nodes.values() for value in node.outputs)
    heirs = []
    for old, new in zip(olds, news, strict=True):
        if new is None or new is old or not old.name:
            continue
        is_new, name = new in unnamed, old.name
        unnamed.discard(new)
        if is_new and new.producer is not None and not contradicts(old.type, new.type):
            inference.inherit(new, old)
        wrappers = [(node, port) for node, port in _uses_within(old, new, builder) if node is not new.producer]
        graph.redirect(old, new)
        for node, port in wrappers:
            log.set_input(node, port, old)
        if is_new and old.name == name and not old.is_input and not old.uses and not new.is_output:
            take_name(new, old)
        if old.producer is not None and new.producer is not None and new.producer in unnamed:
            unnamed.discard(new.producer)
            heirs.append((new.producer, old.producer))
    graph.prune([*olds, *news])
    inherited = set()
    for heir, node in heirs:
        if node.removed and not heir.removed and node not in inherited:
            inherited.add(node)
            _hand_on_name(node, _worker(heir, builder) if lowers else heir, builder, lowers)
            if node is builder.before and heir.position < node.position and not _read_by(heir, builder):
                log.note(heir, "position", node.position)


def keep_traceable(old: Node, builder: Builder) -> None:
    """After a rule has tidied away the node that did the work of a lowered one, pass its name and notes on again."""
    model = builder.graph.model
    made = [node for node in builder.nodes.values() if not node.removed]
    # Only a node that has this name, or one made from it: any other name traces another node of the model.
    own = [node for node in made if node.name == old.name]
    own = own or [node for node in made if node.name.startswith(f"{old.name}/") and node.name in model._stems]
    if own:
        heir = next((node for node in own if node.facts.layer), own[-1])
        model.log.set(heir, "name", old.name)
        if (source := model.dialect.with_notes_of(heir, old)) is not None:
            model.log.set(heir, "source", source)


def _hand_on_name(old: Node, heir: Node, builder: Builder, with_notes: bool) -> None:
    """A node that was given a name keeps it, and that may be the old node's."""
    model = builder.graph.model
    heir = next((node for node, label in builder.labels.items() if label == old.name and not node.removed), heir)
    if builder.labels.get(heir, old.name) == old.name:
        if old.name or not with_notes:
            model.log.set(heir, "name", old.name)
        builder.labels[heir] = old.name
    if with_notes and (source := model.dialect.with_notes_of(heir, old)) is not None:
        model.log.set(heir, "source", source)


def _worker(last: Node, builder: Builder) -> Node:
    """Of the new nodes: the first layer; failing that, the last that computes; failing that, the last one."""
    nodes = [node for node in builder.nodes.values() if not node.removed and node not in builder.labels]
    layers = (node for node in nodes if node.facts.layer)
    computing = (n for n in reversed(nodes) if not (n.facts.moves or n.facts.converts or n.output.sizes is not None))
    return next(layers, None) or next(computing, last)


def _uses_within(old: Value, new: Value, builder: Builder) -> Iterator[tuple[Node, int]]:
    """Where the nodes that were built for `new` read `old`, as in a replacement f(g(old))."""
    unseen, pending = set(builder.nodes.values()), [new]
    while unseen and pending:
        if (node := pending.pop().producer) is not None and node in unseen:
            unseen.remove(node)
            pending += filter(None, node.inputs)
            yield from ((node, port) for port, value in enumerate(node.inputs) if value is old)


def _read_by(node: Node, builder: Builder) -> bool:
    """Whether the node is read in a body, or no later than the place where the builder adds nodes."""
    assert builder.before is not None
    limit = builder.before.position
    return any(r.graph is not node.graph or r.position <= limit for value in node.outputs for r, _ in value.uses)


def take_name(new: Value, old: Value) -> None:
    model = old.graph.model
    name = old.name
    model.log.rename(old, model.fresh_name("old"))
    model.log.rename(new, name)
    if old.source is not None or new.source is not None:
        model.log.set(new, "source", old.source)
        model.log.set(old, "source", None)
