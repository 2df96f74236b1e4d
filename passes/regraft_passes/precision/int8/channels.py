"""Evens out the channels of an activation, so that one scale suits them all.

Each channel is divided by a factor. The layer before takes that into its weight, and the layer after takes it out
again. Next to a node in float it costs a Mul, and must be worth that.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from regraft import Array, Value
from regraft_passes.precision.int8.codes import WIDEST_CODE
from regraft_passes.precision.int8.ranges import STEPS, Site
from regraft_passes.precision.int8.steps import Kernel, Step, values_of

# To try as factors: powers of each channel's reach, and of the largest weight that it meets.
_POWERS = ((1.0, 0.0), (0.75, 0.0), (0.5, 0.0), (0.75, -0.25), (0.5, -0.5), (0.25, -0.25), (0.25, -0.75))
_WORTH_IT, _WORTH_A_MUL = 0.85, 0.5  # the share of the error that may be left
_LEFT_BY_COMPENSATION = 0.4  # of the error of a weight's rounding
_MOST_ROWS = 256


@attrs.define(eq=False)
class Group:
    """Activations that need the same factors, since an Add or a pooling joins them."""

    values: list[Value]
    channels: tuple[int, int] | None = None  # their axis and number; None if they cannot have factors


def groups_of(steps: Sequence[Step]) -> list[Group]:
    groups = {value: Group([value]) for value in values_of(steps)}
    for step in steps:
        for value in step.operands if not step.is_layer and step.node.op != "Concat" and step.result else ():
            own, other = groups[value], groups[step.result or value]
            if own is not other:
                own.values += other.values
                groups.update(dict.fromkeys(other.values, own))
    demands: dict[Group, set[tuple[int, int] | None]] = {group: set() for group in groups.values()}
    for step in steps:
        kernel, is_clipped = step.kernel, step.clamp is not None and step.clamp.op == "Clip"
        is_free = kernel is not None and _is_own(kernel) and kernel.repeats == 1
        for value in step.operands if step.is_layer else ():
            demands[groups[value]].add(kernel.input_channels if kernel and is_free else None)
        if step.result and (step.is_layer or is_clipped):
            demands[groups[step.result]].add(kernel.output_channels if kernel and is_free and not is_clipped else None)
        if step.result and not step.is_layer and step.node.op not in ("Add", "Concat"):
            shape = step.result.shape or ()
            demands[groups[step.result]].add((1 - len(shape), shape[1]) if isinstance(shape[1], int) else None)
    for group, asked in demands.items():
        group.channels = asked.pop() if len(asked) == 1 else None
    return list(demands)


def _is_own(kernel: Kernel) -> bool:
    """A shared weight is stored once, so it cannot take in the factors of one reader."""
    return len(kernel.weight.uses) == 1 and not kernel.is_transposed


def equalize(groups: Sequence[Group], steps: Sequence[Step], sites: Mapping[Value, Site], may_multiply: bool) -> None:
    readers: dict[Value, list[Kernel]] = {}
    for step in steps:
        if step.kernel is not None:
            readers.setdefault(step.operands[0], []).append(step.kernel)
    passing = [step for step in steps if step.node.op != "Concat"]
    made, nodes = {step.result for step in passing}, {step.node for step in passing}
    for group in groups if may_multiply else ():
        members = [sites[value] for value in group.values if value in sites]
        if group.channels is None or group.channels[1] == 1 or not members:
            continue
        is_closed = all(site.value in made and all(node in nodes for node, _ in site.value.uses) for site in members)
        errors = [_Error(site, readers.get(site.value, [])) for site in members]
        factors = _best_factors(errors, _WORTH_IT if is_closed else _WORTH_A_MUL)
        for site in members:
            site.factors = factors


class _Error:
    """Estimates what rounding an activation and its readers' weights adds, as a share of the signal."""

    def __init__(self, site: Site, readers: Sequence[Kernel]) -> None:
        self._site, self.reach = site, site.expected_reach()
        self._readers = [(kernel, _some_rows(kernel)) for kernel in readers]

    def need(self) -> Array:
        """By channel, the least factor that lets it fit, where the zero point suits the most of them."""
        below = np.linspace(0.02, 0.98, 25)[:, None]
        needs = np.maximum(self.reach[0] / below, self.reach[1] / (1 - below))
        needs = np.maximum(needs, 1e-4 * needs.max(axis=1, keepdims=True))
        best = needs[np.log(needs).sum(axis=1).argmin()]
        return np.asarray(best / best.max())

    def largest_weights(self) -> Array:
        """By channel, as a share of the largest in the same row."""
        largest = np.full(self.reach.shape[1], 1e-3)
        for _, rows in self._readers:
            shares = rows / np.maximum(rows.max(axis=2, keepdims=True), 1e-30)
            largest = np.maximum(largest, shares.max(axis=1).reshape(len(largest), -1).max(axis=1))
        return largest

    def given(self, factors: Array | None) -> float:
        """Without factors, the channels vouch for one another, so the range that was seen will do."""
        low, high = self._site.span(None)
        width = high - low if factors is None else (self.reach / factors).max(axis=1).sum()
        factors = np.ones(self.reach.shape[1]) if factors is None else factors
        noise = np.square(width / STEPS * factors) / 12
        squares = self._site.squares + 1e-3 * self._site.squares.mean() + 1e-60
        if not self._readers:  # small channels may be amplified later, or may not
            return float((noise / np.sqrt(squares)).sum() / np.sqrt(squares).sum())
        total = 0.0
        for kernel, rows in self._readers:
            gains, columns = np.square(rows).sum(axis=1), kernel.by_column(factors)
            steps = np.square((rows * columns[:, None]).max(axis=2) / WIDEST_CODE).sum(axis=1) / 12
            of_weight = _LEFT_BY_COMPENSATION * steps @ kernel.by_column(squares / np.square(factors)).sum(axis=1)
            of_input, signal = ((gains * kernel.by_column(part)).sum() for part in (noise, squares))
            total += (of_input + of_weight) / (signal + 1e-100)
        return total


def _some_rows(kernel: Kernel) -> Array:
    rows = kernel.rows()
    return np.abs(rows[:, :: 1 + rows.shape[1] // _MOST_ROWS], dtype=np.float64)


def _best_factors(errors: Sequence[_Error], most_left: float) -> Array | None:
    need = np.max([error.need() for error in errors], axis=0)
    weights = np.max([error.largest_weights() for error in errors], axis=0)

    def total(factors: Array | None) -> float:
        return sum(error.given(factors) for error in errors)

    best = min((need**a * weights**b for a, b in _POWERS), key=total)
    return np.asarray(best / best.max(), np.float32) if total(best) < most_left * total(None) else None
