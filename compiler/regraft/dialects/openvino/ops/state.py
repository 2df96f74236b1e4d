"""ReadValue and Assign."""

from __future__ import annotations

from regraft.ir.nodes import Node

_SLICES = ("Slice", "StridedSlice", "Split", "VariadicSplit")


def variable(node: Node) -> str:
    return str(node.attribute("variable_id"))


def bound_to_write(node: Node) -> list[Node]:
    """The nodes that must stay in one model with this Assign.

    OpenVINO corrupts a state that is assigned a model's input, or an input concatenated to a slice. A cut just ahead
    of the Assign, or of such a Concat, would make a model of that kind.
    """
    sources = _producers(node)
    parts = [part for source in sources if source.op == "Concat" for part in _producers(source)]
    return sources + parts if any(part.op in _SLICES for part in parts) else sources


def _producers(node: Node) -> list[Node]:
    return [value.producer for value in node.dependencies() if value.producer is not None]
