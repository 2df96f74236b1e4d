"""Draws a wrong rule for one node of a model: it rebuilds the node with a wrong constant, axis or operand."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

import regraft
from regraft import Decline, Model, Node, Spec, Value

RULE = "planted"
_SHORT = 64  # one element of a list of integers up to this long is wrong, and every element of a longer one
_NEAR = 8  # a wrong operand is one of this many values of the right type that come last before the node


class Mistake(NamedTuple):
    kind: str
    text: str
    operands: Mapping[int, Any] = {}  # by port: an array, or the name of a value
    attributes: Mapping[str, Any] = {}


class Plant(NamedTuple):
    node: Node
    mistake: Mistake

    def rule(self) -> Any:
        """It keeps no state, since regraft repeats a run to cut a reproducer. A rebuilt node no longer fits it."""
        original, mistake = self

        @regraft.rule(Spec([("node", {"op": original.op, "domain": original.domain})]), numerics="rounding", name=RULE)
        def planted(node: Node) -> Any:
            if address(node) != address(original) or _form(node) != _form(original):
                raise Decline("this is another node")
            operands: list[Any] = list(node.inputs)
            for port, operand in mistake.operands.items():
                operands[port] = _named(node, operand) if isinstance(operand, str) else operand
            return node.with_inputs(*operands, **mistake.attributes)

        return planted

    def __str__(self) -> str:
        return f"{self.node}{' in a body' if self.node.graph.owner else ''}: {self.mistake.text}"


def address(node: Node) -> tuple[Any, ...]:
    """The same for a node, for its twin in a copy of the model, and for a node that replaces it."""
    owner = node.graph.owner
    return (*((*address(owner), owner.bodies.index(node.graph)) if owner else ()), node.output.name)


def draw(model: Model, dice: random.Random) -> Plant | None:
    """Every node is equally likely, and then every kind of mistake that it allows. None if it allows none."""
    node = dice.choice([node for node in model.graph.walk() if node.is_pure and not node.bodies])
    makers: list[Callable[[Node, random.Random], Iterator[Mistake]]] = [_constants, _axes, _operands]
    kinds = [mistakes for make in makers if (mistakes := list(make(node, dice)))]
    return Plant(node, dice.choice(dice.choice(kinds))) if kinds else None


def _constants(node: Node, dice: random.Random) -> Iterator[Mistake]:
    factor, step = 1 + dice.choice((-1, 1)) * dice.uniform(0.01, 0.1), dice.choice((-1, 1))
    for port, value in enumerate(node.inputs):
        if value is None or value.weight is None or not value.weight.size or value.dtype is None:
            continue
        array = np.array(value.weight.array, value.dtype.numpy)
        name = f"operand {port} ({array.ravel().tolist() if array.size <= 4 else value.type})"
        if value.dtype.is_float:
            with np.errstate(over="ignore"):
                array *= array.dtype.type(factor)
            yield Mistake("constant", f"{name} times {factor:.3f}", {port: array})
        elif value.dtype.is_integer:
            start = dice.randrange(array.size)
            wrong = array.reshape(-1)[slice(start, start + 1) if array.size <= _SHORT else slice(None)]
            (np.add if step > 0 else np.subtract)(wrong, 1, out=wrong)
            yield Mistake("constant", f"{name} off by {step}", {port: array})
    for name, number in node.attributes.items():
        if isinstance(number, float):
            yield Mistake("constant", f"{name} ({number:g}) times {factor:.3f}", attributes={name: number * factor})


def _axes(node: Node, dice: random.Random) -> Iterator[Mistake]:
    """Axes that are operands count among the constants."""
    rank = node.inputs[0].rank if node.inputs and node.inputs[0] else None

    def other(axis: int) -> int:
        return dice.choice([item for item in range(rank or 0) if item != axis % (rank or 1)] or [axis + 1])

    wrong: dict[str, Any] = {}
    if isinstance(axis := node.attribute("axis"), int):
        wrong["axis"] = other(axis)
    if axes := list(node.attributes.get("axes", ())):
        place = dice.randrange(len(axes))
        wrong["axes"] = [*axes[:place], other(axes[place]), *axes[place + 1 :]]
    if len(perm := list(node.attributes.get("perm", ()))) > 1:
        first, second = dice.sample(range(len(perm)), 2)
        perm[first], perm[second] = perm[second], perm[first]
        wrong["perm"] = perm
    for name, setting in wrong.items():
        yield Mistake("axis", f"{name} {setting} for {node.attribute(name)}", attributes={name: setting})


def _operands(node: Node, dice: random.Random) -> Iterator[Mistake]:
    given = {port: value for port, value in enumerate(node.inputs) if value is not None}
    pairs = [(a, b) for a in given for b in given if a < b and given[a].dtype == given[b].dtype]
    if pairs and not node.facts.commutative:
        a, b = dice.choice(pairs)
        yield Mistake("operand", f"operands {a} and {b} swapped", {a: given[b].name, b: given[a].name})
    earlier = _earlier(node)
    for port, value in given.items():
        if alike := [other for other in earlier if other.type == value.type and other is not value][-_NEAR:]:
            name = dice.choice(alike).name
            yield Mistake("operand", f"'{name}' for operand {port}, {value}", {port: name})


def _earlier(node: Node) -> list[Value]:
    """What the nodes before it in its graph read and make."""
    nodes = list(node.graph.nodes)
    values = (value for other in nodes[: nodes.index(node)] for value in (*other.inputs, *other.outputs))
    return [value for value in dict.fromkeys(values) if value is not None and value.name]


def _named(node: Node, name: str) -> Value:
    for value in (*node.dependencies(), *_earlier(node)):
        if value.name == name:
            return value
    raise Decline(f"'{name}' is not in this part of the model")


def _form(node: Node) -> tuple[list[str | None], str]:
    return [value.name if value else None for value in node.inputs], repr(sorted(node.attributes.items()))
