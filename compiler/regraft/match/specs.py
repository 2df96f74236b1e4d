"""Patterns spelled as labelled nodes and edges."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from regraft.errors import PatternError, UnknownOp, suggestion
from regraft.ir.dialect import Dialect
from regraft.ir.expr import Call, Op, OpChoice, op_key
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.match.conditions import (
    attribute_holds,
    attribute_of,
    describe,
    dtype_condition,
    dtype_holds,
    holds,
    is_predicate,
    shape_holds,
)
from regraft.match.machine import Instruction, Program, State, hand_over
from regraft.match.patterns import Var

_DATA_KEYS = ("kind", "name", "shape", "dtype", "value")
_NODE_KEYS = ("kind", "name", "op", "domain")


@attrs.frozen
class Edge:
    source: str
    target: str
    out: Any = None  # a condition on the output port of `source`
    into: Any = None  # a condition on the input port of `target`


def _read_nodes(nodes: Any, implicit_data: bool = False) -> dict[str, dict[str, Any]]:
    result: dict[str, dict[str, Any]] = {}
    for item in nodes.items() if isinstance(nodes, Mapping) else nodes:
        pair = (item, {}) if isinstance(item, str) else item
        label, conditions = pair if _is_sized(pair, 2) else (None, None)
        if not isinstance(label, str) or not isinstance(conditions, Mapping):
            raise PatternError(f"a node is (label, conditions), not {item!r}")
        if label in result:
            raise PatternError(f"the label '{label}' is given twice")
        result[label] = conditions = dict(conditions)
        if implicit_data and "op" not in conditions:
            conditions.setdefault("kind", "data")
        if conditions.get("kind", "op") not in ("op", "data"):
            raise PatternError(f"the kind of '{label}' must be 'op' or 'data', not {conditions['kind']!r}")
        if conditions.get("kind") == "data":
            if unknown := conditions.keys() - set(_DATA_KEYS):
                key = min(unknown)
                raise PatternError(
                    f"the data label '{label}' cannot have the condition '{key}'.{suggestion(key, _DATA_KEYS)}"
                )
            if "dtype" in conditions:
                conditions["dtype"] = dtype_condition(conditions["dtype"])
    return result


def _read_edges(edges: Any) -> tuple[Edge, ...]:
    result = []
    for item in edges:
        if isinstance(item, Edge):
            result.append(item)
            continue
        if not (_is_sized(item, 2) or (_is_sized(item, 3) and isinstance(item[2], Mapping))):
            raise PatternError(f"an edge is (from, to) or (from, to, ports), not {item!r}")
        ports = item[2] if len(item) == 3 else {}
        for key, port in ports.items():
            if key not in ("in", "out"):
                raise PatternError(f"an edge has the ports 'in' and 'out', not '{key}'")
            if not is_predicate(port) and not (isinstance(port, int) and port >= 0):
                raise PatternError(f"a port is a number from 0, or a predicate, not {port!r}")
        result.append(Edge(item[0], item[1], ports.get("out"), ports.get("in")))
    return tuple(result)


def _is_sized(item: Any, length: int) -> bool:
    return isinstance(item, tuple | list) and len(item) == length


@attrs.frozen(eq=False)
class Spec:
    """A connected pattern of `(label, conditions)` nodes and `(from, to[, ports])` edges.

    As a rule's pattern, its results are the first outputs of the op labels that feed no other op label.
    With `implicit_data`, a label without an `op` is of the kind "data", and otherwise it is any op.
    """

    nodes: Mapping[str, Mapping[str, Any]] = attrs.field(converter=_read_nodes)
    edges: tuple[Edge, ...] = attrs.field(default=(), converter=_read_edges)
    implicit_data: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.implicit_data:
            object.__setattr__(self, "nodes", _read_nodes(self.nodes, implicit_data=True))
        for edge in self.edges:
            for label in (edge.source, edge.target):
                if label not in self.nodes:
                    raise PatternError(
                        f"an edge names '{label}', which is not a node.{suggestion(str(label), self.nodes)}"
                    )
            if self.is_data(edge.source) and self.is_data(edge.target):
                raise PatternError(f"an edge cannot join the data labels '{edge.source}' and '{edge.target}'")
            if (edge.out is not None and self.is_data(edge.source)) or (
                edge.into is not None and self.is_data(edge.target)
            ):
                raise PatternError(f"a data label has no ports, on the edge from '{edge.source}' to '{edge.target}'")
        if all(map(self.is_data, self.nodes)):
            raise PatternError("a pattern needs at least one op")
        remaining = set(self.nodes)
        while free := remaining - {edge.target for edge in self.edges if edge.source in remaining}:
            remaining -= free
        if remaining:
            raise PatternError(f"the edges form a cycle through {', '.join(sorted(remaining))}")
        taken = [(edge.target, edge.into) for edge in self.edges if isinstance(edge.into, int)]
        for label, port in taken:
            if taken.count((label, port)) > 1:
                raise PatternError(f"two edges go into port {port} of '{label}'")
        _edge_order(self)

    def is_data(self, label: str) -> bool:
        return self.nodes[label].get("kind") == "data"

    @property
    def results(self) -> list[str]:
        feeding = {edge.source for edge in self.edges if not self.is_data(edge.target)}
        feeding |= {edge.source for edge in self.edges if edge.target in feeding}
        return [label for label in self.nodes if not self.is_data(label) and label not in feeding]

    @property
    def data_hint(self) -> str | None:
        """Advice for a pattern that matches nothing, and would make sense with `implicit_data`."""
        bare = [label for label, conditions in self.nodes.items() if not conditions.keys() & {"op", "kind"}]
        try:
            Spec(self.nodes, self.edges, implicit_data=True)
        except PatternError:
            return None
        if not bare:
            return None
        return f"A label without an op, such as '{bare[0]}', stands for any node; for a value, pass implicit_data=True."

    def op_keys(self, label: str) -> frozenset[str] | None:
        """The ops that a label accepts; None if a predicate decides, or nothing does."""
        conditions = self.nodes[label]
        op, domain = conditions.get("op"), conditions.get("domain", "")
        given = op.ops if isinstance(op, OpChoice) else op
        choices = given if isinstance(given, set | frozenset | list | tuple) else [given]
        if not isinstance(domain, str) or op is None or (is_predicate(op) and not isinstance(op, Op | OpChoice)):
            return None
        if not all(isinstance(choice, Op | str) for choice in choices):
            raise PatternError(f"the op of '{label}' must be a name, several names or a predicate, not {op!r}")
        return frozenset(choice.key if isinstance(choice, Op) else op_key(str(choice), domain) for choice in choices)

    def check_names(self, dialect: Dialect, present: Sequence[str] = ()) -> None:
        """Refuse standard ops and attributes that the format does not have; `present` ops are let through."""
        doubts = []
        for label in self.nodes:
            names = sorted(key for key in self.op_keys(label) or () if "::" not in key and key[0] != "*")
            for name in names:
                if name in dialect.not_nodes and name not in present:
                    raise UnknownOp(f'\'{label}\': a {name} is a value, not a node; match it with "kind": "data"')
                if dialect.attribute_names(name) is None and name not in dialect.op_names() and name not in present:
                    raise UnknownOp(
                        f"'{label}': {dialect.name} has no op '{name}'.{suggestion(name, dialect.op_names())}"
                    )
            known = [dialect.attribute_names(name) for name in names]
            if known and None not in known:
                allowed = {*_NODE_KEYS, *(key for keys in known for key in keys or ())}
                for key in sorted(self.nodes[label].keys() - allowed):
                    problem = f"'{label}': {'|'.join(names)} has no attribute '{key}'.{suggestion(key, allowed)}"
                    if _must_exist(self.nodes[label][key]):
                        raise PatternError(problem)
                    doubts.append(problem)
        for problem in doubts:  # such a condition is asked about None, and may well hold
            warnings.warn(problem, stacklevel=1)

    def check_formats(self, dialects: Iterable[Dialect]) -> None:
        """Plain names must be right in at least one format. The complaint is that of one which has the ops."""
        errors = []
        for dialect in dialects:
            try:
                return self.check_names(dialect)
            except PatternError as error:
                errors.append(error)
        raise min(errors, key=lambda error: isinstance(error, UnknownOp))


def _must_exist(condition: Any) -> bool:
    return condition is not None and not is_predicate(condition)


def _edge_order(spec: Spec) -> list[Edge]:
    """The edges, ordered so that each touches a label that is already bound. Producers come first, as they are few."""
    bound, pending, ordered = {spec.results[0]}, list(spec.edges), []
    while pending:
        ready = [edge for edge in pending if edge.target in bound] or [edge for edge in pending if edge.source in bound]
        if not ready:
            break
        pending.remove(ready[0])
        ordered.append(ready[0])
        bound |= {ready[0].source, ready[0].target}
    if loose := [label for label in spec.nodes if label not in bound]:
        raise PatternError(f"the pattern is not connected: no edges lead from '{spec.results[0]}' to '{loose[0]}'")
    return ordered


def compile_spec(spec: Spec) -> Program:
    results = spec.results
    keys = {label: spec.op_keys(label) for label in spec.nodes}

    def finish(state: State) -> bool:
        state.results[:] = dict.fromkeys(value for label in results for value in state.bound[label].outputs[:1])
        return hand_over(state)

    instruction: Instruction = finish
    for edge in reversed(_edge_order(spec)):
        instruction = _edge_instruction(spec, keys, edge, instruction)
    root, rest = results[0], instruction
    producers = (keys[edge.source] for edge in spec.edges if edge.target == root)
    given = [
        op for conditions in spec.nodes.values() for op in getattr(conditions.get("op"), "ops", [conditions.get("op")])
    ]
    return Program(
        lambda state: _bind(state, spec, keys, root, state.root, rest),
        0,
        {label: Var if spec.is_data(label) else Call for label in spec.nodes},
        keys[root],
        (tuple(needed for needed in producers if needed is not None),),
        sum(not spec.is_data(label) for label in spec.nodes),
        next((op.dialect for op in given if isinstance(op, Op) and op.dialect), None),
    )


def _edge_instruction(
    spec: Spec, keys: Mapping[str, frozenset[str] | None], edge: Edge, rest: Instruction
) -> Instruction:
    from_data, to_data = spec.is_data(edge.source), spec.is_data(edge.target)
    is_by_port = from_data and isinstance(edge.into, int)

    def links(state: State) -> Iterator[tuple[Value, Any, int | None]]:
        """Each candidate for the edge: the value, the node or value at its target end, and the input port."""
        target = state.bound.get(edge.target)
        if target is not None and to_data:
            yield target, target, None
        elif target is not None:
            # An old attribute counts as the operand that it became, for a data label that asks for that very port.
            operands = target.operands if is_by_port else target.inputs
            yield from ((value, target, port) for port, value in enumerate(operands) if value is not None)
        else:
            source = state.bound[edge.source]
            for value in [source] if from_data else source.outputs:
                if to_data:
                    yield value, value, None
                else:
                    uses = sorted(value.uses, key=lambda use: (use[0].position, use[0].serial, use[1]))
                    yield from ((value, reader, port) for reader, port in uses if reader.facts is not RESULTS)

    def instruction(state: State) -> bool:
        for value, target, port in links(state):
            source = value if from_data else value.producer
            is_left_out = not value.name and value.const is None
            if source is None or is_left_out or (edge.out is not None and not holds(edge.out, value.index)):
                continue
            # Two labels may be one node, as in x * x, but two edges are never one input.
            if port is not None and (
                (edge.into is not None and not holds(edge.into, port)) or (target, port) in state.ports
            ):
                continue
            taken = set() if port is None else {(target, port)}
            state.ports |= taken
            bind_target = functools.partial(_bind, spec=spec, keys=keys, label=edge.target, item=target, rest=rest)
            if _bind(state, spec, keys, edge.source, source, bind_target):
                return True
            state.ports -= taken
        if state.trace:
            state.trace.fail(state, f"no edge from '{edge.source}' to '{edge.target}' has fitting ends and ports")
        return False

    return instruction


def _bind(
    state: State, spec: Spec, keys: Mapping[str, frozenset[str] | None], label: str, item: Any, rest: Instruction
) -> bool:
    if label in state.bound:
        return state.bound[label] is item and rest(state)
    conditions = spec.nodes[label]
    is_node = isinstance(item, Node)
    failed = _failed_on_node(conditions, keys[label], item) if is_node else _failed_on_value(conditions, item)
    if failed:
        if state.trace:
            wanted = describe(conditions.get(failed, ""))
            if is_node and failed not in _NODE_KEYS:
                reason = f"{item} has {failed}={attribute_of(item, failed)!r}, not {wanted} as '{label}' needs"
            else:
                actual = item.op if is_node else item.type
                reason = f"{item} ({actual!r}) does not have {failed}={wanted}, as '{label}' needs"
            state.trace.fail(state, reason, 0.001 if failed == "op" else 0.9, None if is_node else item)
        return False
    state.bound[label] = item
    if is_node:
        state.nodes.append(item)
    if rest(state):
        return True
    del state.bound[label]
    if is_node:
        state.nodes.pop()
    return False


def _failed_on_node(conditions: Mapping[str, Any], keys: frozenset[str] | None, node: Node) -> str | None:
    if (keys is not None and keys.isdisjoint(node.facts.keys)) or not node.facts.matchable:
        return "op"
    for key, condition in conditions.items():
        if key in _NODE_KEYS:
            if key != "kind" and (key == "name" or keys is None) and not holds(condition, getattr(node, key)):
                return key
        elif not attribute_holds(condition, node, key):
            return key
    return None


def _failed_on_value(conditions: Mapping[str, Any], value: Value) -> str | None:
    for key, condition in conditions.items():
        if key == "dtype":
            fits = dtype_holds(condition, value)
        elif key == "shape":
            fits = shape_holds(condition, value)
        else:
            fits = key == "kind" or holds(condition, value.weight if key == "value" else value.name)
        if not fits:
            return key
    return None
