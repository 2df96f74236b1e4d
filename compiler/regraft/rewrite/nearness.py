"""How near each node is to what has changed, so that a rule is not tried again where it has failed."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from regraft.ir.model import Transaction
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.ir.sizes import Atom

# A rule's function looks about this many nodes past the producers of its labels.
SLACK = 1
FARTHEST = 9  # a rule that reaches further is tried everywhere
_FEW_READERS, _FEW_EDITS = 8, 2000
_SMALL_BYTES = 1024  # no rule minds who else reads such a constant


def touched_by(edits: Transaction, size: int) -> list[Node] | None:
    """The nodes at which something differs: their operands, their types or their readers. None stands for all.

    That is also the answer if there are so many edits that it is quicker to try all of the model's `size` nodes.
    """
    if edits._count > _FEW_EDITS + size:
        return None
    changes = edits.changes()
    if any(isinstance(subject, Atom) for subject, _ in changes.assigned):  # a size is now known to be positive
        return None
    edited = [*changes.added, *changes.rewired]
    nodes = [*edited, *(subject for subject, _ in changes.assigned if isinstance(subject, Node))]
    for value in {value: None for value, _ in changes.retyped}:
        nodes += filter(None, [value.producer, *(reader for reader, _ in value.uses)])
    reread = {*changes.released, *(value for node in edited for value in node.inputs)}
    for other in reread:
        if other is not None and (other.const is None or other.const.nbytes > _SMALL_BYTES):
            nodes += _around(other)
    return nodes


def _around(value: Value) -> Iterable[Node]:
    """Those that may mind who reads the value."""
    if len(value.uses) > _FEW_READERS:
        return
    yield from (reader for reader, _ in value.uses)
    if (node := value.producer) is not None:
        yield node
        for source in node.inputs:
            if source is not None and source.producer is not None and len(source.uses) <= _FEW_READERS:
                yield source.producer


def distances(touched: Collection[Node], farthest: int) -> dict[Node, int]:
    """For the nodes that lie at most that far downstream of a touched one, how far."""
    found: dict[Node, int] = {}
    level = list(touched)
    for distance in range(farthest + 1):
        following: list[Node] = []
        for node in level:
            if node not in found and not node.removed:
                if node.facts is not RESULTS:
                    found[node] = distance
                if node.graph.owner is not None:
                    level.append(node.graph.owner)
                for value in node.outputs:
                    following += [reader for reader, _ in value.uses]
        level = following
    return found
