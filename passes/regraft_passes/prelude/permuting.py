"""A Transpose with as few axes as it needs."""

from __future__ import annotations

from collections.abc import Sequence

from regraft import shapes
from regraft_passes.prelude.regrouping import Shape


def merged_transpose(shape: Shape, perm: Sequence[int]) -> tuple[list[shapes.Dim], list[int]]:
    """The shape and permutation that move the same elements: no axis has size 1, and neighbours that stay are one."""
    kept = [axis for axis, dim in enumerate(shape) if dim != 1]
    runs: list[list[int]] = []
    for axis in filter(kept.__contains__, perm):
        if runs and kept.index(axis) == kept.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    in_order = sorted(runs)
    return [shapes.product(shape[axis] for axis in run) for run in in_order], [in_order.index(run) for run in runs]
