"""Restates a node/edge spec as an expression, so that one generator serves both spellings."""

from __future__ import annotations

from typing import Any

from regraft.ir.dialect import Dialect
from regraft.ir.expr import Call, Op, Output
from regraft.match.patterns import Const, Var
from regraft.match.specs import Edge, Spec
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.samplers import common_ops
from regraft.testing.generate.samplers.schemas import has_alike_operands, in_newest_form
from regraft.testing.generate.sites import ANY, Unfit, pleases

_NOT_ATTRIBUTES = ("kind", "name", "op", "domain")


def as_expression(spec: Spec, dialect: Dialect, draw: Choices) -> tuple[Any, ...]:
    """One reading of the spec, with an op and a port chosen wherever it leaves that open."""
    made: dict[str, Any] = {}

    def source(edge: Edge) -> Any:
        if edge.source not in made:
            made[edge.source] = data(edge.source) if spec.is_data(edge.source) else call(edge.source)
        port = next((port for port in range(4) if edge.out is None or pleases(edge.out, port)), edge.out)
        return Output(made[edge.source], port) if port else made[edge.source]

    def data(label: str) -> Any:
        for edge in spec.edges:
            if edge.target == label:
                return source(edge)
        conditions = {key: item for key, item in spec.nodes[label].items() if key in ("shape", "dtype", "value")}
        if conditions.get("value") is not None:
            return Const(label, **conditions)
        conditions.pop("value", None)
        return Const(label, **conditions) if draw.at(label).chance(0.3) else Var(label, **conditions)

    def call(label: str) -> Call:
        own = draw.at(label)
        op = _op(spec, label, dialect, own)
        edges = sorted((edge for edge in spec.edges if edge.target == label), key=lambda e: not isinstance(e.into, int))
        inputs: dict[int, Any] = {}
        for edge in edges:
            wanted = [edge.into] if isinstance(edge.into, int) else range(max(len(edges), 2) + 3)
            free = [port for port in wanted if port not in inputs and (edge.into is None or pleases(edge.into, port))]
            if not free:
                raise Unfit(f"no port of '{label}' is free")
            takes_second = len(free) > 1 and own.chance(0.4 if has_alike_operands(op) else 0.05)
            inputs[free[1] if takes_second else free[0]] = source(edge)
        operands = [inputs.get(port, ANY) for port in range(max(inputs, default=-1) + 1)] + [...]
        attributes = {key: item for key, item in spec.nodes[label].items() if key not in _NOT_ATTRIBUTES}
        in_newest_form(op, operands, attributes)
        return Call((op,), tuple(operands), attributes, label)

    return tuple(source(Edge(label, "")) for label in spec.results)


def _op(spec: Spec, label: str, dialect: Dialect, draw: Choices) -> Op:
    keys, condition = spec.op_keys(label), spec.nodes[label].get("op")
    if keys is None:
        keys = frozenset(name for name in common_ops(dialect.name) if condition is None or pleases(condition, name))
    known = sorted(key for key in keys if "::" in key or key[0] == "*" or key in dialect.op_names())
    if not known:
        raise Unfit(f"{dialect.name} has no op that fits '{label}'")
    domain, _, name = draw.pick(known).rpartition("::")
    return Op(name[1:]) if name.startswith("*") else Op(name, domain, dialect.name)
