"""Whether a valid replacement is worth making: it must not repeat work or inflate the file."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from regraft.errors import Decline
from regraft.ir.building import Builder
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.ir.tensors import Tensor

_SMALL_BYTES = 1024
_VECTOR_BYTES = 16 * 1024  # room for the scale or bias that a fused op needs
_SLIGHT_SHARE = 1e-3  # of the file


def check_not_kept(matched: Sequence[Node]) -> None:
    for node in matched:
        if node in node.graph.model.kept:
            raise Decline(f"{node} is to be kept")


def check_readers(
    olds: Sequence[Value], news: Sequence[Value | None], matched: Sequence[Node], made: Collection[Node]
) -> None:
    """A matched node that others still read stays. Decline where the replacement would then repeat its work."""
    if all(node.facts.cheap for node in made):
        return
    replaced = {old for old, new in zip(olds, news, strict=True) if new is not None}
    inside, reused = {*matched, *made}, {*news, *(value for node in made for value in node.inputs)}
    for node in matched:
        for value in node.outputs:
            if value in replaced or value in reused:
                continue
            reader = next((reader for reader, _ in value.uses if reader not in inside), None)
            if reader is None and node.graph is olds[0].graph:
                continue
            if costly := _costly_ancestor(node, matched, reused):
                why = "lies outside this body" if reader is None else f"is also read by {reader}"
                why = "is also an output" if reader is not None and reader.facts is RESULTS else why
                raise Decline(f"{value} {why}, so {costly} would have to stay and its work be done twice")


def _costly_ancestor(node: Node, matched: Sequence[Node], reused: Collection[Value | None]) -> Node | None:
    if not node.facts.cheap:
        return node
    producers = (value.producer for value in node.inputs if value is not None and value not in reused)
    return next(filter(None, (_costly_ancestor(p, matched, reused) for p in producers if p in matched and p)), None)


def weights_read(matched: Sequence[Node]) -> dict[Value, Tensor]:
    """Before the edit: what `check_growth` needs."""
    return {v: tensor for node in matched for v in node.inputs if v is not None and (tensor := v.weight) is not None}


def check_growth(weights: Mapping[Value, Tensor], builder: Builder, file_bytes: int, frugal: bool) -> None:
    """After the edit: decline if a changed copy of a weight was made while others still need the weight itself.

    A `frugal` rule may not add large constants for any other reason either.
    """
    added = sum(value.const.nbytes for value in builder.constants if value.const is not None)
    added -= sum(tensor.nbytes for value, tensor in weights.items() if not value.uses)
    if added <= _SMALL_BYTES:
        return
    made, is_slight = set(builder.nodes.values()), added <= file_bytes * _SLIGHT_SHARE
    for value, tensor in weights.items():
        readers = [reader for reader, _ in value.uses]
        if not readers or tensor.nbytes <= _SMALL_BYTES or not made.isdisjoint(readers):
            continue
        if not is_slight or tensor.size > max(tensor.shape):
            raise Decline(f"the weight {value} is also read by {readers[0]}, so the file would hold it twice")
    if frugal and not is_slight and added > _VECTOR_BYTES:
        raise Decline(f"its constants would add {added} bytes to the file")
