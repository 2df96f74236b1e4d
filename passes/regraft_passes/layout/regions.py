"""Connected nodes that are to work on their data with the axes in another order."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Sequence

from regraft import Array, Decline, Expression, Node, Permute, Regroup, Value, generic
from regraft_passes.layout import reordering
from regraft_passes.layout.reordering import Order, data_of, has_one_number, inverse, is_data, is_plain, shape_in
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.producers import operand
from regraft_passes.prelude.regrouping import Shape, regroup

_FEW_NODES = 24  # each Transpose gets a try of its own, so this keeps the time linear


def permutation(node: Node | None) -> Order | None:
    """That of a Transpose whose rank is known."""
    if node is None or node.facts.role != "Transpose" or node.fault or node.output.shape is None:
        return None
    return view.perm if isinstance(view := node.view, Permute) else None


class Region:
    def __init__(self) -> None:
        self.nodes: dict[Node, Order] = {}  # each with the order of its data
        self.orders: dict[Value, Order] = {}  # of their results, and of the Transposes that lead into the region

    @staticmethod
    def around(start: Node, admits: Callable[[Node, Order], bool], whole: bool) -> Region:
        """The first few nodes that follow a Transpose, or the `whole` of what is connected to it, upstream too."""
        region = Region()
        region.orders[start.output] = inverse(permutation(start) or ())
        pending = collections.deque(region._readers(start.output))
        while pending and (whole or len(region.nodes) < _FEW_NODES):
            node, order = pending.popleft()
            if node in region.nodes or node.graph is not start.graph or not admits(node, order):
                continue
            region.add(node, order)
            for value in node.outputs:
                pending += region._readers(value)
            for value in data_of(node):
                if value in region.orders or value.producer is None or value.rank != len(order):
                    continue
                if permutation(value.producer) == inverse(order):
                    region.orders[value] = order
                    pending += region._readers(value) if whole else ()
                elif whole and _keeps_rank(value.producer) and not has_one_number(value):
                    pending.append((value.producer, order))
        return region

    def add(self, node: Node, order: Order) -> None:
        self.nodes[node] = order
        self.orders.update(dict.fromkeys(node.outputs, reordering.result_order(node, order)))

    def entries(self) -> list[Node]:
        """The Transposes whose inputs the region would read in their place."""
        return [value.producer for value in self.orders if value.producer and value.producer not in self.nodes]

    def exits(self) -> list[Node]:
        """The Transposes that turn a result of the region into just what it would give."""
        results = (value for node in self.nodes for value in node.outputs)
        return [node for value in results for node in value.consumers if permutation(node) == self.orders[value]]

    def frees_transposes(self) -> int:
        """How many Transposes at its border could fall away at most."""
        makers = {value.producer for node in self.nodes for value in data_of(node)} | set(self.entries())
        readers = {reader for node in self.nodes for value in node.outputs for reader in value.consumers}
        unneeded = {
            node
            for node in makers
            if node is not None and permutation(node)
            if all(reader in self.nodes or reader.facts.reads_only_shape for reader, _ in node.output.uses)
        }
        return len(unneeded | set(filter(permutation, readers)))

    def needs_transposes(self) -> int:
        """How many new Transposes its border needs at least, for results that leave it and data that enters it."""
        leaving = {
            value: order
            for value, order in self.orders.items()
            if value.producer in self.nodes
            for reader, port in value.uses
            if not (self.reads_reordered(value, reader, port) or reader.facts.reads_only_shape or permutation(reader))
        }
        entering = {
            value: order
            for node, order in self.nodes.items()
            for value in data_of(node)
            if value not in self.orders and value.rank == len(order) and value.producer and value.producer.facts.layer
        }
        return sum(not _keeps_order(shape_of(value), order) for value, order in (leaving | entering).items())

    def ahead_of_exits(self) -> set[Node]:
        found: set[Node] = set()
        pending = [operand(node).producer for node in self.exits()]
        while pending:
            if (node := pending.pop()) is not None and node in self.nodes and node not in found:
                found.add(node)
                pending += (value.producer for value in data_of(node))
        return found

    def reads_reordered(self, value: Value, reader: Node, port: int) -> bool:
        return reader in self.nodes and is_data(reader, port) and self.nodes[reader] == self.orders[value]

    def _readers(self, value: Value) -> Iterator[tuple[Node, Order]]:
        if not is_plain(order := self.orders[value]):
            yield from ((reader, order) for reader, port in value.uses if is_data(reader, port))


class Rebuilt:
    """The expressions for a region in its new order."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self.transposes = 0  # how many the expressions so far hold
        self.unprepared: list[Value] = []  # the data that needs a node of its own to come into that order
        self.values: dict[Value, Expression] = {node.output: operand(node) for node in region.entries()}
        self._from_outside: dict[tuple[Value, Order], Expression | Array] = {}
        for node in sorted(region.nodes, key=lambda node: node.position):
            order = region.nodes[node]
            call = reordering.reordered(node, order, {value: self._data(value, order) for value in data_of(node)})
            results = call.outputs(len(node.outputs)) if len(node.outputs) > 1 else [call]
            self.values.update(zip(node.outputs, results, strict=True))

    def replacements(self) -> dict[Value, Expression]:
        """What takes the place of each value through which the region's results leave it."""
        region, found = self._region, {}
        for value, new in self.values.items():
            order, is_entry = region.orders[value], value.producer not in region.nodes
            readers = [reader for reader, port in value.uses if not region.reads_reordered(value, reader, port)]
            near = [reader for reader in readers if reader.graph is value.graph]
            transposes = [] if is_entry else [reader for reader in near if permutation(reader)]
            measures = [reader for reader in near if reader.facts.reads_only_shape]
            back, shape = inverse(order), shape_in(value, order)
            for node in transposes:
                found[node.output] = self._transposed(new, shape, [back[axis] for axis in permutation(node) or ()])
            reshapes = [] if is_entry or not _keeps_order(shape, back) else list(filter(_regroups, near))
            if len(transposes) + len(measures) + len(reshapes) == len(readers):
                found.update((node.output, _measured(node, new, back)) for node in measures)
                found.update((node.output, regroup(new, shape, shape_of(node.output), node)) for node in reshapes)
            elif not is_entry:
                found[value] = self._transposed(new, shape, back)
        return found

    def _data(self, value: Value, order: Order) -> Expression | Array:
        if self._region.orders.get(value) == order:
            return self.values[value]
        if (value, order) not in self._from_outside:
            self._from_outside[value, order] = self._brought_in(value, order)
        return self._from_outside[value, order]

    def _brought_in(self, value: Value, order: Order) -> Expression | Array:
        if has_one_number(value):
            return value
        is_private = all(reader in self._region.nodes for reader, _ in value.uses)
        may_copy = is_private or reordering.is_cheap_to_copy(value)
        if may_copy and (constant := reordering.reordered_constant(value, order)) is not None:
            return constant
        if value.producer and (inner := permutation(value.producer)) and len(inner) == len(order):
            source, perm = operand(value.producer), [inner[axis] for axis in order]
            if is_private or is_plain(perm):
                self.transposes += not is_plain(perm)
                return source if is_plain(perm) else generic.Transpose(source, perm=perm)
        self.unprepared.append(value)
        if not _keeps_order(shape := shape_in(value, tuple(sorted(order))), order):
            return self._transposed(regroup(value, value.shape or (), shape), shape, order)
        return regroup(value, value.shape or (), shape_in(value, order))

    def _transposed(self, source: Expression, shape: Shape, perm: Sequence[int]) -> Expression:
        if _keeps_order(shape, perm):
            try:
                return regroup(source, shape, [shape[axis] for axis in perm])
            except Decline:
                pass  # no constant says these sizes
        self.transposes += 1
        return generic.Transpose(source, perm=list(perm))


def _keeps_rank(node: Node) -> bool:
    return node.facts.elementwise or (node.facts.axes is not None and operand(node).rank == node.output.rank)


def _regroups(node: Node) -> bool:
    return isinstance(node.view, Regroup) and node.output.shape is not None


def _keeps_order(shape: Shape, perm: Sequence[int]) -> bool:
    return is_plain([axis for axis in perm if shape[axis] != 1])


def _measured(reader: Node, source: Expression, back: Order) -> Expression:
    """What a Shape or Size gave, from its operand in the new order."""
    if reader.output.rank == 0 or is_plain(back):
        return reader.with_inputs(source)
    axes = list(back[reader.attribute("start", 0) : reader.attribute("end")])
    return generic.Gather(reader.with_inputs(source, start=None, end=None), axes, axis=0)
