"""Makes a local function of some nodes, and a call of it."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

from regraft.errors import Decline, PatternError
from regraft.ir import inference
from regraft.ir.building import Builder
from regraft.ir.copying import as_function
from regraft.ir.expr import Call, Expression, Op
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.ops import facts_of_call
from regraft.ir.order import by_position
from regraft.match.machine import Match


def outline(what: Match | Expression | Sequence[Expression], domain: str, name: str) -> Call:
    """An expression for a call of a local function that holds a match's nodes, or an expression, or a tuple of those.

    Scalar constants and lists of sizes go inside. All else that the nodes read becomes an input, in the order of use.
    Equal functions are stored once, and one that differs gets a number after its name.
    """
    if not domain or not name:
        raise PatternError("a local function needs a name, and a domain of its own such as 'com.example'")
    count = len(what.results) if isinstance(what, Match) else None
    return Call((Op(name, domain, "onnx"),), (), {}, count=count, make=functools.partial(_call, what, domain, name))


def _call(what: Any, domain: str, name: str, builder: Builder, label: str) -> Node:
    graph, model = builder.graph, builder.graph.model
    if graph.root is not model.graph and re.fullmatch(rf"{re.escape(name)}(_\d+)?", graph.root.name):
        raise Decline(f"these nodes are the function {graph.root.name} already")
    if isinstance(what, Match):
        nodes, results = [node for node in what.nodes if node.graph is graph], list(what.results)
    else:
        inner = Builder(graph, builder.before, builder.originals)
        results = [inner.build(item) for item in (what if isinstance(what, tuple | list) else [what])]
        nodes = list(inner.nodes.values())
        builder.constants += inner.constants
    if len(set(results)) < len(results) or not all(value.producer in nodes for value in results):
        raise PatternError("each result of a local function must be another output of its own nodes")
    function, arguments = as_function(sorted(nodes, key=by_position), results)
    function = _stored(function, domain, name)
    facts = facts_of_call(function.name, domain, (inner for node in nodes for inner in (node, *node.nested())))
    call = graph.add_node(facts, arguments, {}, len(results), name=label, before=builder.before)
    if not isinstance(what, Match):
        graph.prune(results)
        builder.constants[:] = filter(graph.sees, builder.constants)
    return call


def _stored(function: Graph, domain: str, name: str) -> Graph:
    """The model's function that is equal to this one, which is added if there is none."""
    model = function.model
    for number in itertools.count():
        function.name = f"{name}_{number}" if number else name
        known = model.functions.get((domain, function.name))
        if known is None:
            model.update(functions={**model.functions, (domain, function.name): function})
            break
        if _content(known) == _content(function):
            # What has been inferred in it for the earlier calls need not hold for the new one.
            inference.bind(known, [value.type for value in function.inputs], forget=True)
            return known
    return function


def _content(function: Graph) -> Sequence[object]:
    places: dict[Value | None, object] = {value: place for place, value in enumerate(function.inputs)}
    places |= {value: (value.type, value.const and value.const.digest) for value in function.constants}
    content: list[object] = [[value.dtype for value in function.inputs]]
    for node in function.nodes:
        attributes = {key: getattr(item, "digest", item) for key, item in node.attributes.items()}
        content.append((node.facts, attributes, [places.get(value) for value in node.inputs], len(node.outputs)))
        places |= {value: (len(content), value.index, "result") for value in node.outputs}
    return [*content, [places[value] for value in function.outputs]]
