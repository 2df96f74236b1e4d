"""Gives a model's nodes the meaning that plugins define for them, whether that came before the model or after."""

from __future__ import annotations

import functools

from regraft.ir.flow import function_of
from regraft.ir.inference import infer_model
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.ops import defined_op, facts_of_call


def bind_definitions(model: Model) -> None:
    """This changes what is known about the model, and not the model: it does not count as an edit."""
    nodes = [node for graph in model.graphs() for node in graph._nodes if node.domain and function_of(node) is None]
    if any(not node.facts.known for node in nodes):
        _import_installed_plugins()
    is_changed = False
    for node in nodes:
        facts = defined_op(model.dialect.name, node.domain, node.op)
        # A node whose attributes come from its function's caller gets its meaning when that call is expanded.
        if facts is not None and node.facts.matchable and node.facts.definition is not facts.definition:
            model.log.note(node, "facts", facts)
            is_changed = True
    if is_changed:
        _refresh_calls(model)
        with model.transaction():
            infer_model(model)


@functools.cache
def _import_installed_plugins() -> None:
    from regraft.plugins.loader import GROUPS, installed_plugins

    for group in GROUPS:
        installed_plugins(group, _import_all)  # one that fails is reported when its passes or targets are wanted


def _import_all(plugin: object) -> list[object]:
    """A plugin may import some of its passes, and so define their ops, only when they are asked for."""
    return list(getattr(plugin, "PASSES", ()))


def _refresh_calls(model: Model) -> None:
    """A call has effects if its function holds an unknown op, and there are fewer of those now."""
    done: set[Node] = set()

    def refresh(node: Node) -> None:
        if node not in done and (function := function_of(node)) is not None:
            done.add(node)
            inside = list(function.walk())
            for inner in inside:
                refresh(inner)
            model.log.note(node, "facts", facts_of_call(node.op, node.domain, inside))

    for node in model.nodes():
        refresh(node)
