"""What a model does with an input, which says what values it can take."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from regraft.ir.flow import Flow, may_run
from regraft.ir.nodes import Node, Value
from regraft.ir.operands import distinct_numbers, shape_or_empty
from regraft.ir.shapes import element_count
from regraft.ir.sizes import Dim
from regraft.ir.types import DType

_REACH = 300  # values followed from one input
_MOST_SETTINGS = 8
_MASK_SCALE = 1e4  # (1 - x) times a number this large turns a mask into a bias for attention


@attrs.define
class Usage:
    """What one input is used for. `kinds` holds the kinds of OperandUse, and any of these:

    - mask: zeros and ones that say which positions count;
    - shape: the target of a Reshape;
    - setting: a short vector whose elements are taken out one by one, such as a speed and a noise level;
    - image: what a convolution reads;
    - bounds: offsets that a loop slices with, so the last of them ends the last slice;
    - extended: the model appends something to it, such as that last bound.
    """

    kinds: set[str] = attrs.field(factory=set)
    limits: list[Dim] = attrs.field(factory=list)  # an index or offset is below each, a length at most each
    choices: list[float] = attrs.field(factory=list)  # the constants that it is compared with

    def note(self, kind: str, *limits: Dim | None) -> None:
        self.kinds.add(kind)
        self.limits += [limit for limit in limits if limit is not None]


def usage_of(source: Value) -> Usage:
    """Follow an input through the ops that only move its elements, and see where they end up."""
    usage, flow = Usage(), Flow(source.graph.model)
    size = element_count(source.shape)
    is_short = bool(source.rank) and isinstance(size, int) and size <= _MOST_SETTINGS
    if is_short and {node.facts.role for node in source.consumers} == {"Gather"}:
        usage.note("setting")
    pending, seen = [(source, 0)], {source}
    for value, shift in pending:
        for node, port in value.uses:
            if node.graph.owner is not None and not may_run(node.graph):
                continue
            if node.facts.role == "Concat" and source.rank == 1 and _is_whole(value, source):
                usage.note("extended")
            _read(usage, source, node, port, shift)
            for follower, added in _followers(flow, node, port):
                if follower not in seen and len(seen) < _REACH:
                    seen.add(follower)
                    pending.append((follower, shift + added))
    return usage


def _is_whole(value: Value, source: Value) -> bool:
    """Whether it is the vector itself or a slice of it, as opposed to elements that were picked from it."""
    while value is not source and (node := value.producer) is not None and node.inputs and node.inputs[0] is not None:
        is_outer_slice = node.facts.role == "Slice" and value.graph is source.graph
        is_regrouped = node.facts.role in ("Identity", "Reshape")
        if not (is_outer_slice or is_regrouped or node.facts.converts):
            return False
        value = node.inputs[0]
    return value is source


def _followers(flow: Flow, node: Node, port: int) -> Iterator[tuple[Value, int]]:
    """The values that take over the elements, each with the most that is added to them."""
    facts = node.facts
    yield from ((value, 0) for value in flow.targets(node, port))
    is_term = facts.elementwise and port in facts.adds
    is_condition = facts.role == "Where"  # a mask that chooses between two numbers is a mask still
    if port in facts.moves or port in facts.picks or (facts.converts and port == 0) or is_term or is_condition:
        added = distinct_numbers(node.inputs[1 - port]) if facts.role == "Add" else []
        shift = int(max([0, *added])) if node.output.dtype is not None and node.output.dtype.is_integer else 0
        yield from ((value, shift) for value in node.outputs)


def _read(usage: Usage, source: Value, node: Node, port: int, shift: int) -> None:
    facts, use = node.facts, node.graph.model.dialect.operand_use(node, port)
    other = node.inputs[1 - port] if len(node.inputs) == 2 else None
    if use is not None and use.kind == "bound":
        if source.rank == 1 and node.graph.parent is not None:  # a loop takes them from the vector, one by one
            usage.note("offsets", *use.limits)
            usage.note("bounds")
    elif use is not None:
        usage.note(use.kind, *(limit - shift if use.kind == "index" else limit for limit in use.limits))
    elif facts.layer == "convolution":
        if port == 0 and source.rank == 4 and source.shape == shape_or_empty(node.inputs[0]):
            usage.note("image")
    elif facts.role == "Reshape" and port == 1 and node.inputs[1] is source:
        usage.note("shape")
    elif facts.compares:
        constants = distinct_numbers(other)
        usage.choices += [number for number in constants if number not in usage.choices]
        if facts.compares == "order" and not constants and source.rank == 1:
            usage.note("length")
    elif _treats_as_mask(source, node, port, other):
        usage.note("mask")


def _treats_as_mask(source: Value, node: Node, port: int, other: Value | None) -> bool:
    if source.dtype is None or (source.rank or 0) < 2:
        return False
    if node.facts.role == "Sub" and port == 1 and distinct_numbers(other) == [1]:
        factors = (value for reader in node.output.consumers for value in reader.inputs)
        scales = (abs(number) for value in factors for number in distinct_numbers(value))
        return not source.dtype.is_float or max(scales, default=0) >= _MASK_SCALE
    return not source.dtype.is_float and node.facts.role == "Cast" and node.output.dtype is DType.BOOL
