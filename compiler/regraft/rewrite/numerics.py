"""Where a rewrite may round differently: not where what follows could make a whole step of that."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, TypeAlias

from regraft.ir.edits import Changes
from regraft.ir.flow import Flow, function_of, states_of
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.traits import ALL
from regraft.ir.types import FLOATS, ContainerType, DType, Type

# "exact" allows only exact rewrites, "guarded" does so upstream of quantizers, and "rounding" only ahead of steps.
Policy: TypeAlias = Literal["exact", "guarded", "rounding"]
ROUNDING = "--numerics rounding"
BEFORE_QUANTIZER = "a quantizer downstream could turn a rounding difference into a whole step (see --numerics)"


class RoundingGuard:
    """Serves one run of one pass. The model is searched when the first rewrite that rounds is tried."""

    def __init__(self, model: Model, policy: str, states: Mapping[str, str]) -> None:
        self._model, self._policy, self._given_states = model, policy, states
        self._flow = Flow(model)
        self._steps: dict[Value, Node] | None = None  # for each value ahead of a step, that step
        self._read: dict[Node, list[Value]] = {}  # for each step, the floats that it reads

    def objection(self, node: Node | None, changes: Changes | None = None) -> str | None:
        """Why a rewrite at the node, or its `changes`, must not round differently. None stands for anywhere."""
        if self._policy == "exact":
            return "only exact rewrites were asked for"
        if self._steps is None:
            self._steps = {}
            self._search_from(node for graph in self._model.graphs() for node in graph._nodes)
        if self._quantized and (node is None or node in self._quantized):
            return BEFORE_QUANTIZER
        for value in (*(node.outputs if node else ()), *(self._recomputed(changes) if changes else ())):
            if value in self._steps:
                return f"{self._steps[value]} could turn a rounding difference into a whole step"
        return None

    def _recomputed(self, changes: Changes) -> Iterator[Value | None]:
        """The values whose readers may now get other last bits, even if the rewrite has built those readers anew."""
        yield from (old for old, _ in changes.replaced)
        for node in changes.removed:
            if node.facts.rounds != "never":
                yield from node.outputs
        if read_now := {value for node in changes.added for value in _stepped_operands(node)}:
            for node in changes.removed:
                gone = (value for value in self._read.get(node, ()) if value not in read_now)
                yield from (old for old in gone if not any(_is_relisted(old, new) for new in read_now))

    def follow(self, node: Node | None, changes: Changes) -> None:
        """Keep up with a rewrite that was made at the node."""
        if self._steps is None:
            return
        if node in self._quantized:
            self._quantized.update(changes.added)
        for old, new in changes.replaced:
            if old in self._steps and new is not None:
                self._mark(new, self._steps[old])
        self._search_from(inner for added in changes.added for inner in (added, *added.nested()))
        self._search_from(changes.rewired)
        for node in changes.rewired:  # it may have read a layer before, at which the search ended
            for result in (value for value in node.outputs if value in self._steps):
                for source in self._sources(result):
                    self._mark(source, self._steps[result])

    def _search_from(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            for value in _stepped_operands(node):
                self._read.setdefault(node, []).append(value)
                self._mark(value, node)

    def _mark(self, operand: Value, step: Node) -> None:
        """Walk upstream from what the step reads, for as long as a small difference would be handed on."""
        assert self._steps is not None
        pending = [operand]
        while pending:
            value = pending.pop()
            if value not in self._steps and _may_hold_floats(value.type) and not _ends_the_guard(value.producer):
                self._steps[value] = step
                pending += self._sources(value)

    def _sources(self, value: Value) -> Iterator[Value]:
        node = value.producer
        yield from self._flow.sources(value)
        if node is None:
            yield from self._fed_back(value)
        elif not node.bodies and function_of(node) is None:
            yield from (operand for _, operand in _numbers_read(node))

    def _fed_back(self, value: Value) -> list[Value]:
        """The output of the last run that this input of the model gets."""
        graph = self._model.graph
        name = self._states.get(value.name) if value.graph is graph else None
        return [output for output in graph.outputs if output.name == name] if name else []

    @functools.cached_property
    def _states(self) -> Mapping[str, str]:
        return states_of(self._model, self._given_states)

    @functools.cached_property
    def _quantized(self) -> set[Node]:
        """The nodes whose numbers reach a quantizer of activations, through layers too."""
        graphs = self._model.graphs() if self._policy == "guarded" else ()
        pending = [node for graph in graphs for node in graph._nodes if _quantizes_activations(node)]
        found: set[Node] = set()
        while pending:
            node = pending.pop()
            if node in found or node.facts.reads_only_shape:
                continue
            found.add(node)
            inner = (*node.bodies, *filter(None, [function_of(node)]))
            written = self._flow.sources(node.output) if node.facts.state == "reads" else ()
            for value in (*node.inputs, *written, *(value for graph in inner for value in graph.outputs)):
                if value is not None and value.producer is not None:
                    pending.append(value.producer)
                elif value is not None and value.is_input:
                    pending += [value.graph.owner] if value.graph.owner else self._flow.calls(value.graph)
                    pending += [output.producer for output in self._fed_back(value) if output.producer]
        return found


def _is_relisted(old: Value, new: Value) -> bool:
    """Whether both are constant vectors of the same numbers, as a Resize's scales are in two orders of the axes."""
    if old.const is None or new.const is None or old.type != new.type or old.rank != 1:
        return False
    return sorted(old.const.array.tolist()) == sorted(new.const.array.tolist())


def _quantizes_activations(node: Node) -> bool:
    return node.facts.quantizes and bool(node.inputs) and node.inputs[0] is not None and node.inputs[0].weight is None


def _numbers_read(node: Node) -> Iterator[tuple[int, Value]]:
    """The inputs whose elements bear on the node's results, with their ports."""
    if not node.facts.reads_only_shape:
        for port, value in enumerate(node.inputs):
            if value is not None and port not in node.facts.reads_only_type:
                yield port, value


def _stepped_operands(node: Node) -> list[Value]:
    """The inputs in which a difference in the last bit can make the node's result jump."""
    ports = node.facts.steps
    for result in node.outputs:
        if result.dtype not in FLOATS and result.uses and _is_whole_result(result, node):
            ports = ALL
    if not ports:
        return []
    return [value for port, value in _numbers_read(node) if port in ports and _may_hold_floats(value.type)]


def _is_whole_result(result: Value, node: Node) -> bool:
    """Whether the node turns numbers into this result's integers, truth values, positions or texts."""
    if node.facts.converts:
        return True  # also if the type is not known, or is a float of 8 bits or fewer
    if node.facts.ranks or node.bodies or function_of(node) is not None or _ends_the_guard(node):
        return False
    return not _may_hold_floats(result.type)


def _ends_the_guard(node: Node | None) -> bool:
    """No model can count on the last bits of a layer, as each runtime sums in its own order.

    Nothing is known of what an unknown op hands on, and quantizers have a guard of their own.
    """
    if node is None or function_of(node) is not None:
        return False
    return node.facts.layer is not None or node.facts.quantizes or node.facts.is_opaque


def _may_hold_floats(type: Type | None) -> bool:
    if isinstance(type, ContainerType):
        return _may_hold_floats(type.element)
    dtype: DType | None = None if type is None else type.dtype
    return dtype is None or dtype.kind in ("float", "complex")
