"""The checks that the engine makes on every replacement, so that no rule has to."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from regraft.errors import Decline, Misfit
from regraft.ir.nodes import Node, Value
from regraft.ir.sizes import Atom, Dim, symbols
from regraft.ir.types import ContainerType, TensorType, contradicts


def check_type(old: Value, new: Value, matched: Sequence[Node], made: Collection[Node], lowers: bool) -> None:
    """The replacement must have the old type and shape. Only where inference knows nothing is the rule believed."""
    if old.shape is not None and old.type == new.type:
        return
    if contradicts(old.type, new.type):
        raise Misfit(f"the replacement is {new.type}, and {old} is {old.type}")
    if not isinstance(old.type, TensorType) or not isinstance(new.type, TensorType):
        return
    if (lowers and _hides_shapes(old.producer)) or (old.shape is None and _reads_container(old.producer)):
        return
    if old.shape is None or new.shape is None:
        source = _shape_source(new, made)
        is_opaque = old.shape is None and old.producer is not None and not old.producer.facts.known
        if (new if is_opaque else source).producer in made or _shape_source(old, matched) is _shape_source(
            source, matched
        ):
            return
    elif old.shape == new.shape:
        return
    elif new.producer in made:
        inherited = _symbols_of(
            v for node in (*matched, *made) for v in node.inputs if v and v.producer not in (*matched, *made)
        )
        if all(
            a == b or _is_guess(a, inherited) or _is_guess(b, inherited)
            for a, b in zip(old.shape, new.shape, strict=True)
        ):
            return
    raise Misfit(f"the replacement is {new.type}, which is not provably the {old.type} of {old}")


def _hides_shapes(node: Node | None) -> bool:
    """Whether lowering the node may bring other sizes to light than inference gave it.

    Inference follows no shape around a loop or through a sequence, and names one of two sizes that must be equal.
    """
    if node is None:
        return False
    if any(first != second for first, second in node.graph.model.dialect.equal_sizes(node)):
        return True
    return bool(node.bodies) or _reads_container(node)


def _reads_container(node: Node | None) -> bool:
    return node is not None and any(value and isinstance(value.type, ContainerType) for value in node.inputs)


def _shape_source(value: Value, within: Collection[Node]) -> Value:
    """The furthest value upstream that has the same shape, whatever that is."""
    while (node := value.producer) is not None and node in within and node.facts.elementwise:
        sources = {_shape_source(v, within) for v in node.inputs if v is not None and v.shape != ()}
        if len(sources) != 1:
            break
        return sources.pop()
    return value


def _symbols_of(values: Iterable[Value]) -> set[Atom]:
    return {atom for value in values for dim in (*(value.shape or ()), *(value.sizes or ())) for atom in symbols(dim)}


def _is_guess(dim: Dim, inherited: set[Atom]) -> bool:
    """Whether the size stands for something that inference gave up on within the rewrite."""
    return any(atom.name is None and atom not in inherited for atom in symbols(dim))


def check_output_name(old: Value, new: Value) -> None:
    """An Identity that only gives an output its name would be put back at once."""
    node = old.producer
    if (
        node
        and node.facts.role == "Identity"
        and new in node.inputs
        and old.is_output
        and not old.graph.can_return(new)
    ):
        raise Decline(f"the output {old} needs a node to give it its name")
