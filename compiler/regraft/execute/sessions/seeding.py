"""Gives each random op a seed of its own, the same in a model and in its rewritten versions."""

from __future__ import annotations

import bisect
import collections
import zlib
from collections.abc import Callable, Hashable

from regraft.execute.sessions.inlining import expand_calls
from regraft.ir.model import Model
from regraft.ir.nodes import Node

_FIRST_SEED, _SEED_STEP = 104_729, 7919  # far apart, as neighbouring seeds of a linear generator start alike
# Ways to recognise a node again, the surest first. Copies and inlined bodies share the message that it was read from.
_IDENTITIES: tuple[Callable[[Node], Hashable], ...] = (
    lambda node: node.source is not None and id(node.source),
    lambda node: node.name,
    lambda node: node.output.name,
    lambda node: node.op,
    lambda node: True,
)


class Seeds:
    """The seeds of one model's random ops."""

    def __init__(self, reference: Model) -> None:
        self._nodes = _random_nodes(_prepared(reference)) if is_random(reference) else []

    def given_to(self, model: Model) -> Model:
        """The model with seeds. Its draws repeat those of the reference if it gets the same feeds in the same order."""
        if not is_random(model):
            return model
        model = _prepared(model)
        nodes = _random_nodes(model)
        places = self._places(nodes)
        for extra, node in enumerate(nodes, len(self._nodes)):
            model.dialect.seed(node, _FIRST_SEED + _SEED_STEP * places.get(node, extra))
        model.update(metadata=model.metadata)  # so that it counts as edited
        return model

    def _places(self, nodes: list[Node]) -> dict[Node, int]:
        """For each node, the place of its counterpart in the reference. None is given out twice."""
        places: dict[Node, int] = {}
        for identity in _IDENTITIES:
            taken = set(places.values())
            free = collections.defaultdict(list)
            for place, node in enumerate(self._nodes):
                if place not in taken and identity(node):
                    free[identity(node)].append(place)
            for node in nodes:
                if node not in places and free[identity(node)]:
                    places[node] = free[identity(node)].pop(0)
        return places


def seeded(model: Model) -> Model:
    """The model with seeds that depend only on names, so that pieces cut from it get the seeds of the whole."""
    if not is_random(model):
        return model
    outer = [(node.position, node.output.name) for node in model.graph.nodes if node.outputs]
    model = _prepared(model)
    counts: collections.Counter[str] = collections.Counter()
    for holder in model.graph.nodes:
        for node in (holder, *(inner for body in holder.bodies for inner in body.walk())):
            if node.facts.random:
                _, name = outer[bisect.bisect_left(outer, (holder.position, ""))]  # inlined nodes lie just ahead
                counts[name] += 1
                model.dialect.seed(node, 1 + zlib.crc32(f"{name} {counts[name]}".encode()) % 2**23)
    model.update(metadata=model.metadata)
    return model


def is_random(model: Model) -> bool:
    return any(node.facts.random for graph in model.graphs() for node in graph.nodes)


def _prepared(model: Model) -> Model:
    """A copy in which each draw that matters is a node of its own."""
    model = model.copy()
    model.kept = frozenset()
    expand_calls(model, lambda node: node.facts.random)
    for graph in list(model.graph.graphs()):
        graph.prune(graph.nodes)
    return model


def _random_nodes(model: Model) -> list[Node]:
    return [node for node in model.graph.walk() if node.facts.random]
