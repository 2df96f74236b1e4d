"""Counts and sizes of a model."""

from __future__ import annotations

import collections
from collections.abc import Iterator

from regraft.ir.expr import op_key
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.tensors import Tensor


def op_counts(model: Model) -> dict[str, int]:
    """How often each op occurs, in bodies and functions too, most frequent first. Constants are not nodes."""
    by_facts = collections.Counter(node.facts for graph in model.graphs() for node in graph._nodes)
    counts: collections.Counter[str] = collections.Counter()
    for facts, count in by_facts.items():
        counts[op_key(facts.name, facts.domain)] += count
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def stored_tensors(model: Model) -> Iterator[Tensor]:
    """The data of every constant, and of every input with a default."""
    for graph in model.graphs():
        for value in (*graph.inputs, *graph._constants):
            if tensor := value.const or value.default:
                yield tensor


def weight_bytes(model: Model) -> int:
    return sum(tensor.nbytes for tensor in stored_tensors(model))


def node_bytes(node: Node) -> int:
    """A low estimate of the room that a node takes in a file."""
    names = [value.name for value in (*node.inputs, *node.outputs) if value is not None]
    return len(node.op) + len(node.name) + sum(map(len, names)) + 2 * len(names) + 8 * len(node.attributes) + 6


def estimated_bytes(model: Model) -> int:
    """A low estimate of the size of the file; good for telling how much an edit adds or saves."""
    graphs = list(model.graphs())
    names = sum(len(value.name) + 8 for graph in graphs for value in graph._constants)
    return weight_bytes(model) + names + sum(node_bytes(node) for graph in graphs for node in graph._nodes)
