"""Chains of Transposes and reshapes, rebuilt from at most three nodes."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from regraft import Decline, Expression, Node, Path, Permute, Replacement, Value, Var, generic, rule, shapes, through
from regraft_passes.prelude.onnxruntime import check_not_attention_mask
from regraft_passes.prelude.producers import operand
from regraft_passes.prelude.regrouping import REGROUPS, Shape, keeps_order, regroup, reshape_directly
from regraft_passes.prelude.speed import is_slow_transpose, is_timed

x = Var("x")


@rule(generic.Transpose(generic.Transpose(x, ...).named("first"), ...).named("second"), numerics="exact")
def transpose_pair(x: Value, first: Node, second: Node) -> Replacement:
    """Two Transposes in a row are one, or none if they undo each other."""
    inner, outer = first.view, second.view
    if not isinstance(inner, Permute) or not isinstance(outer, Permute):
        raise Decline("a permutation is not known")
    return _transposed(x, [inner.perm[axis] for axis in outer.perm])


@rule(through(x, REGROUPS | generic.Transpose | generic.Expand, name="path", at_least=2, at_most=6), numerics="exact")
def reshape_chain(x: Value, path: Path) -> Replacement:
    """A chain of ops that keep the order of the elements is one Reshape, Squeeze or Unsqueeze, or no node at all."""
    if moving := next((node for node in path if not keeps_order(node)), None):
        raise Decline(f"{moving} moves or repeats elements")
    check_not_attention_mask(path)
    if x.shape is None or path.result.shape is None:
        return reshape_directly(x, x.shape, path.nodes[-1])
    return regroup(x, x.shape, path.result.shape, path.nodes[-1])


@attrs.define(eq=False)
class _Factor:
    """A part of an axis of the source, which no node so far has cut."""

    size: shapes.Dim


@rule(through(x, REGROUPS | generic.Transpose, name="path", at_least=3, at_most=8), numerics="exact")
def layout_chain(x: Value, path: Path) -> Replacement:
    """Any chain of Transposes and reshapes that cuts axes evenly is a reshape, a Transpose and a reshape at most."""
    if any(len(node.output.uses) > 1 for node in path.nodes[:-1]):
        raise Decline("a value in the middle has another reader")
    if x.shape is None or path.result.shape is None or all(map(keeps_order, path)):
        raise Decline("a rank is not known, or nothing moves")
    source, result = _trace(x.shape, path)
    old, new = [f for axis in source for f in axis], [f for axis in result for f in axis]
    candidates = []
    # The axes that the Transpose works on: those of the source, those of the result, or the fewest that will do.
    for blocks in (source, result, _common_runs(old, new)):
        before, after = _arranged(blocks, old), _arranged(blocks, new)
        if before is not None and after is not None:
            shape, moved = ([_size(blocks[i]) for i in order] for order in (before, after))
            needed = [tuple(shape) != x.shape, before != after, tuple(moved) != path.result.shape]
            cost = needed.count(True)  # of the first reshape, the Transpose and the last reshape
            candidates.append((cost, shape, [before.index(block) for block in after], moved))
    if is_timed(x) and not any(map(_is_slow, path)):
        candidates = [candidate for candidate in candidates if not is_slow_transpose(*candidate[1:3])]
        if not candidates:
            raise Decline("one Transpose that moves all these axes would be slower")
    cost, shape, perm, moved = min(candidates, key=lambda candidate: candidate[0])
    if cost >= len(path):
        raise Decline(f"it would still take {cost} nodes")
    # Two Transposes in a row are merged, by the runtime if not here. The chain that has both is judged by itself.
    meets_before = tuple(shape) == x.shape and _moves_axes(x.producer) and not _moves_axes(path.nodes[0])
    meets_after = tuple(moved) == path.result.shape and any(map(_moves_axes, path.result.consumers))
    if is_timed(x) and (meets_before or (meets_after and not _moves_axes(path.nodes[-1]))):
        raise Decline("its Transpose would meet another, and the two together could be slower")
    return regroup(_transposed(regroup(x, x.shape, shape), perm), moved, path.result.shape, path.nodes[-1])


def _moves_axes(node: Node | None) -> bool:
    return node is not None and isinstance(node.view, Permute)


def _is_slow(node: Node) -> bool:
    return isinstance(node.view, Permute) and is_slow_transpose(operand(node).shape or (), node.view.perm)


def _transposed(source: Expression, perm: Sequence[int]) -> Expression:
    return source if list(perm) == sorted(perm) else generic.Transpose(source, perm=perm)


def _size(block: Sequence[_Factor]) -> shapes.Dim:
    return shapes.product(factor.size for factor in block)


def _trace(shape: Shape, path: Path) -> tuple[list[list[_Factor]], list[list[_Factor]]]:
    """The axes of the source and of the result, each as the factors that it consists of."""
    source = [[_Factor(dim)] if dim != 1 else [] for dim in shape]
    axes = [list(axis) for axis in source]
    for node in path:
        view = node.view
        if view is None or node.output.shape is None:
            raise Decline(f"the result of {node} is not known")
        if isinstance(view, Permute):
            axes = [axes[axis] for axis in view.perm]
            continue
        # A reshape deals the factors out to its axes in order, and cuts one in two where an axis ends inside it.
        pending = [factor for axis in axes for factor in axis][::-1]
        axes = []
        for dim in node.output.shape:
            axes.append([])
            while dim != 1:
                factor = pending.pop() if pending else _Factor(0)
                if (rest := shapes.exact_quotient(dim, factor.size)) is None:
                    if (remainder := shapes.exact_quotient(factor.size, dim)) is None or remainder == 0:
                        raise Decline(f"{node} does not cut the axes evenly")
                    factor.size, rest = dim, 1
                    pending.append(_Factor(remainder))
                    home = next(axis for axis in source if factor in axis)
                    home.insert(home.index(factor) + 1, pending[-1])
                axes[-1].append(factor)
                dim = rest
        if pending:
            raise Decline(f"{node} does not cut the axes evenly")
    return source, axes


def _common_runs(old: list[_Factor], new: list[_Factor]) -> list[list[_Factor]]:
    """The longest runs of factors that follow each other in both orders."""
    runs: list[list[_Factor]] = []
    for factor in old:
        if runs and new.index(factor) == new.index(runs[-1][-1]) + 1:
            runs[-1].append(factor)
        else:
            runs.append([factor])
    return runs


def _arranged(blocks: list[list[_Factor]], order: list[_Factor]) -> list[int] | None:
    """The numbers of the blocks as they lie in `order`; None if one does not lie there in one piece."""
    filled = sorted((i for i, block in enumerate(blocks) if block), key=lambda i: order.index(blocks[i][0]))
    if [factor for i in filled for factor in blocks[i]] != order:
        return None
    rest = iter(filled)
    return [next(rest) if block else i for i, block in enumerate(blocks)]  # axes of size 1 stay where they are
