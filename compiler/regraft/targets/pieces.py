"""Makes a model of each region."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from regraft.errors import UsageError
from regraft.ir.copying import extract
from regraft.ir.graph import Declaration
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import TensorType
from regraft.legality.judge import is_weight
from regraft.legality.target import CPU
from regraft.targets.constraints import can_cross
from regraft.targets.partitioning import Partition, Region


def current_model(partition: Partition) -> Model:
    if partition.model.log.version != partition._version:
        raise UsageError("the model has been edited since it was partitioned; partition it again")
    return partition.model


def cut_pieces(partition: Partition) -> Iterator[tuple[Region, Model]]:
    graph = current_model(partition).graph
    declared = dict(zip(graph.outputs, graph.declarations, strict=True))
    # Outputs that no node computes, because they are inputs or constants, must come from some piece too.
    loose = [value for value in declared if value.producer is None or is_weight(value.producer)]
    host = next((region for region in reversed(partition.regions) if region.target == CPU), partition.regions[-1])
    for region in partition.regions:
        outputs = [*region.outputs, *(loose if region is host else ())] or _any_output(region.nodes)
        read = [*outputs, *(value for node in region.nodes for value in node.dependencies())]
        piece = extract(graph.model, [*region.nodes, *_weight_nodes(read)], outputs)
        deduced = (value for value in region.inputs if value in partition._deduced)
        piece.graph.set_input_types({piece.graph.value(value.name): partition._deduced[value] for value in deduced})
        declarations = [
            declared.get(value) or _declaration(partition, value, own)
            for value, own in zip(outputs, piece.graph.outputs, strict=True)
        ]
        piece.graph.set_outputs(piece.graph.outputs, declarations)
        yield region, piece


def _declaration(partition: Partition, value: Value, own: Value) -> Declaration:
    """An output's type as the whole model knows it. A piece knows less, as it cannot see into a shape that is fed."""
    type = partition._deduced.get(value, value.type)
    return Declaration(own.type if isinstance(type, TensorType) and type.shape is None and own.dtype else type)


def _any_output(nodes: Sequence[Node]) -> list[Value]:
    """Some output for a piece whose results nothing reads, since no runtime runs a model without outputs."""
    made = [value for node in nodes if node.facts.state != "writes" for value in node.outputs if value.name]
    return ([value for value in made if can_cross(value.type)] or made)[-1:]


def _weight_nodes(values: Iterable[Value]) -> list[Node]:
    pending, nodes = list(values), []
    while pending:
        node = pending.pop().producer
        if node is not None and is_weight(node):
            nodes.append(node)
            pending += node.dependencies()
    return nodes
