"""Dead code and duplicates. These ask only what the dialect knows about each op, so they work on every format."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable
from typing import Any

from regraft import Context, Graph, Model, Node, Pass, Tensor, Value, graph_pass

_SMALL = 64  # elements


@graph_pass(
    numerics="exact",
    rewrites={
        "unused_node": "A node that nothing reads goes, with all that only it needed.",
        "unused_constants": "The constants of a graph that nothing reads go.",
        "unused_functions": "The local functions that nothing calls go.",
    },
)
def dead_code(model: Model, context: Context) -> None:
    """Drop nodes, constants and local functions that no output depends on. Ops with effects, and unknown ones, stay."""
    for graph in model.graphs():
        for node in graph.nodes:
            if not node.removed and not any(value.uses for value in node.outputs):
                with context.rewrite("unused_node", node):
                    graph.prune([node])
        if unused := [value for value in graph.constants if not value.uses]:
            with context.rewrite("unused_constants"):
                graph.prune(unused)
    if model.functions and len(called := model.called_functions()) < len(model.functions):
        with context.rewrite("unused_functions"):
            model.update(functions=called)


@graph_pass(
    numerics="exact",
    rewrites={
        "plain_constants": "The Constant nodes of a graph become initializers.",
        "duplicate_constant": "The readers of equal constants all read the first.",
    },
)
def duplicate_constants(model: Model, context: Context) -> None:
    """Store constants with the same type, shape and bits only once, and turn Constant nodes into initializers."""
    for graph in model.graphs():
        if graph.root is model.graph:
            with context.rewrite("plain_constants"):
                for value in graph.constants:
                    if value.const is not None and (plain := value.const.plain()) is not value.const:
                        graph.store(value, plain)
        for first, *others in _equal_constants(graph):
            with context.rewrite("duplicate_constant"):
                for value in others:
                    graph.redirect(value, first)
                graph.prune([first, *others])


def _type_of(tensor: Any) -> Hashable:
    return tensor.dtype, tensor.shape


def _start_of(tensor: Any) -> Hashable:
    """A tensor remembers its digest, and that of a small one costs no more than its start."""
    return tensor.sample() if tensor.size > _SMALL else None


def _equal_constants(graph: Graph) -> list[list[Value]]:
    groups = [[v for v in graph.constants if v.const is not None and not v.is_output and v not in graph.model.kept]]
    # Each test costs more than the one before, so it is made only on the constants that are still alike.
    for test in (_type_of, _start_of, lambda tensor: tensor.digest):
        split: dict[Hashable, list[Value]] = {}
        for number, group in enumerate(groups):
            for value in group:
                split.setdefault((number, test(value.const)), []).append(value)
        groups = [group for group in split.values() if len(group) > 1]
    return groups


@graph_pass(numerics="exact", rewrites={"common_node": "A node gives way to an equal, earlier one."})
def common_nodes(model: Model, context: Context) -> None:
    """Merge nodes that have the same op, attributes and operands, unless they have effects or are random."""
    for graph in (model.graph, *model.functions.values()):
        _merge_in(graph, ChainMap(), context)


def _merge_in(graph: Graph, outer: ChainMap[Hashable, Node], context: Context) -> None:
    seen: dict[Hashable, Node] = {}
    for node in graph:
        for body in node.bodies:
            _merge_in(body, outer.new_child(seen) if graph.model.dialect.captures else ChainMap(), context)
        if not node.is_pure or not node.facts.matchable or (graph.parent is None and _has_no_twin(node)):
            continue
        key = _key(node, {})
        first = seen.get(key) or (outer.get(key) if graph.parent else None)
        if first is None or first.removed:
            seen[key] = node
        elif all(graph.can_return(new) for old, new in zip(node.outputs, first.outputs, strict=True) if old.is_output):
            with context.rewrite("common_node", node):
                graph.replace(node, first.outputs)


def _has_no_twin(node: Node) -> bool:
    """A quick test. An equal node would read the same operands, so each of those would have a second reader."""
    return any(value is not None and value.const is None and len(value.uses) == 1 for value in node.inputs)


def _key(node: Node, local: dict[Value, int]) -> Hashable:
    """What two nodes must share to be merged. `local` numbers the values inside a body, whose names do not matter."""
    operands = [_operand_key(value, local) for value in node.inputs]
    commutes = node.facts.commutative and len(operands) == 2
    attributes = {**node.facts.defaults, **node.attributes}
    return (
        node.facts,
        frozenset(operands) if commutes else tuple(operands),
        frozenset([(name, _attribute_key(item, local)) for name, item in attributes.items()]),
        tuple([bool(value.name) for value in node.outputs]),
    )


def _operand_key(value: Value | None, local: dict[Value, int]) -> Hashable:
    if value is not None and value.const is not None and value.const.size <= _SMALL:
        return value.const.digest
    return local.get(value, value) if value else None


def _attribute_key(item: Any, local: dict[Value, int]) -> Hashable:
    if isinstance(item, float):
        return item.hex()  # 0.0 and -0.0 differ
    if isinstance(item, tuple):
        return item if item and isinstance(item[0], int) else tuple(_attribute_key(part, local) for part in item)
    if isinstance(item, Graph):
        local = {**local}
        for value in (*item.inputs, *(value for node in item.nodes for value in node.outputs)):
            local[value] = len(local)
        nodes = tuple(_key(node, local) for node in item.nodes)
        return len(item.inputs), nodes, tuple(_operand_key(value, local) for value in item.outputs)
    return item.digest if isinstance(item, Tensor) else item


PASSES = [
    Pass("remove-dead-code", [dead_code]),
    Pass("merge-constants", [duplicate_constants]),
    Pass("merge-common-nodes", [common_nodes]),
]
