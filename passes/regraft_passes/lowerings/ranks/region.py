"""Stand-ins with few axes, and the steps that move and repeat their elements."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence

from regraft import Array, Expression, Node, Value, generic, shapes
from regraft_passes.prelude.permuting import merged_transpose
from regraft_passes.prelude.regrouping import Shape
from regraft_passes.prelude.reshaping import built, reshaped, transposed


class Region:
    """Builds ahead of the node `last`. A stand-in holds a value's elements in their order, in any shape that fits."""

    def __init__(self, last: Node, limit: int, nodes: Sequence[Node]) -> None:
        self.last, self.limit = last, limit
        self.stand_ins: dict[Value, Value] = {}
        operands = dict.fromkeys(value for node in nodes for value in node.inputs if value is not None)
        self._holders = [value for value in operands if value.rank is not None and value.rank <= limit]

    def add(self, expr: Expression) -> Value:
        return built(expr, self.last)

    def sizes(self, sizes: Shape) -> Expression | Array:
        return shapes.vector(sizes, self._holders)

    def stand_in(self, value: Value) -> Value:
        return self.stand_ins.get(value, value)

    def get(self, value: Value, shape: Shape) -> Value:
        """The elements of a value, old or new, in this shape."""
        return reshaped(self.stand_in(value), shape, self.last, self._holders)

    def around(self, value: Value, shape: Shape, axis: int) -> tuple[Value, int]:
        """The value with the axes on either side of one merged, and the place of that one."""
        sides = [[shapes.product(side)] if side else [] for side in (shape[:axis], shape[axis + 1 :])]
        return self.get(value, [*sides[0], shape[axis], *sides[1]]), len(sides[0])

    def transposed(self, value: Value, shape: Shape, perm: Sequence[int]) -> Value:
        """A stand-in for a Transpose. Each step brings together axes that are neighbours in the result."""
        shape, perm = merged_transpose(shape, perm)
        while len(perm) > self.limit:
            blocks, order = min(_block_moves(len(perm), self.limit), key=lambda move: _cost(perm, *move))
            value = self.transposed(value, merged(shape, blocks), order)
            moved = [axis for index in order for axis in blocks[index]]
            shape, perm = merged_transpose([shape[axis] for axis in moved], [moved.index(axis) for axis in perm])
        return self.add(transposed(self.get(value, shape), perm)) if len(perm) > 1 else self.stand_in(value)

    def expanded(self, value: Value, old: Shape, new: Shape) -> Value:
        """A stand-in for an Expand between shapes of one rank."""
        shape = list(old)
        for run in broadcast_runs(new, [old]):
            if all(old[axis] == new[axis] for axis in run):
                continue
            first, end = run[0], run[-1] + 1
            source, axis = self.around(value, [*shape[:first], shapes.product(old[first:end]), *shape[end:]], first)
            times = [shapes.product(new[first:end]), *[1] * ((source.rank or 0) - axis - 1)]
            value = self.add(generic.Expand(source, self.sizes(times)))
            shape[first:end] = new[first:end]
        return self.stand_in(value)


def runs(shape: Shape, kinds: Sequence[Hashable]) -> list[list[int]]:
    """The runs of neighbouring axes that are of one kind. Axes of size 1 are left out."""
    axes = (axis for axis, dim in enumerate(shape) if dim != 1)
    return [list(run) for _, run in itertools.groupby(axes, key=kinds.__getitem__)]


def broadcast_runs(result: Shape, operands: Sequence[Shape]) -> list[list[int]]:
    """The runs of axes along which the same operands are repeated. All shapes have one rank."""
    kinds: list[Hashable] = []
    for axis, dim in enumerate(result):
        is_known = all(shape[axis] in (1, dim) for shape in operands)
        kinds.append(tuple(shape[axis] == 1 for shape in operands) if is_known else axis)
    return runs(result, kinds)


def merged(shape: Shape, groups: Sequence[Sequence[int]]) -> list[shapes.Dim]:
    return [shapes.product(shape[axis] for axis in group) for group in groups]


def padded(shape: Shape, rank: int) -> list[shapes.Dim]:
    return [*[1] * (rank - len(shape)), *shape]


def _block_moves(rank: int, count: int) -> Iterator[tuple[list[range], tuple[int, ...]]]:
    """Each way to cut the axes into so many blocks, with each order of the blocks."""
    for cuts in itertools.combinations(range(1, rank), count - 1):
        blocks = list(itertools.starmap(range, itertools.pairwise((0, *cuts, rank))))
        yield from ((blocks, order) for order in itertools.permutations(range(count)))


def _cost(perm: Sequence[int], blocks: Sequence[range], order: Sequence[int]) -> tuple[int, bool, bool]:
    """First the axes that are still apart after a move. Then one that leaves the last axis alone copies faster."""
    places = [perm.index(axis) for index in order for axis in blocks[index]]
    apart = sum(after != before + 1 for before, after in itertools.pairwise(places))
    return apart, order[-1] != len(order) - 1, order[0] != 0
