"""What the samples show of each activation, and the range that its 256 codes should cover."""

from __future__ import annotations

import math
from collections.abc import Mapping

import attrs
import numpy as np

from regraft import Array, Node, Value
from regraft.execute import Budget

STEPS = 255
_BINS = 2048
_MOST_COUNTED = 1 << 18  # elements of one tensor that go into its histogram
_SHRINKS = np.linspace(1, 0.3, 15)
_CLIPPING_WEIGHT = 4.0  # the rare large values often matter more than their share of the squared error
_SMALLEST_SCALE = 1e-15  # a bias has its product with a weight's scale, which must not underflow


@attrs.frozen
class Coding:
    """A code stands for `(code - zero) * scale`."""

    scale: float
    zero: int


class Site:
    """One activation. Its statistics are sums and extremes, so they do not grow with the samples.

    It is stored divided by `factors`, one for each channel.
    """

    def __init__(self, value: Value, channels: tuple[int, int] | None, limits: tuple[float, float]) -> None:
        self.value, self.limits = value, limits
        self.axis = channels[0] if channels else None
        size = channels[1] if channels else 1
        self.count = 0  # of the numbers seen in each channel
        self.factors: Array | None = None
        self.coding = Coding(1.0, 0)
        self._sums, self._squares = np.zeros(size), np.zeros(size)
        # How far each channel reaches below and above zero: in the widest sample, and in the next.
        self._reach, self._next_reach = np.zeros((2, size)), np.zeros((2, size))
        self._counts = np.zeros(_BINS)

    @property
    def mean(self) -> Array:
        return self._sums / self.count

    @property
    def squares(self) -> Array:
        return self._squares / self.count

    def measure(self, data: Array) -> None:
        if not data.size:
            return
        channels = self._by_channel(data)
        with np.errstate(all="ignore"):
            reach = np.stack([-channels.min(axis=(0, 2)), channels.max(axis=(0, 2))])
            if not np.isfinite(reach).all():
                return self.measure(np.nan_to_num(data, nan=0, posinf=0, neginf=0))
            self._sums += channels.sum(axis=(0, 2), dtype=np.float64)
            self._squares += np.minimum(np.einsum("acb,acb->c", channels, channels), 1e38)
        reach = np.minimum(reach, [[-self.limits[0]], [self.limits[1]]])
        self._next_reach = np.maximum(self._next_reach, np.minimum(self._reach, reach))
        self._reach = np.maximum(self._reach, reach)
        self.count += data.size // len(self._sums)

    def expected_reach(self) -> Array:
        """How far each channel may reach on other samples, as [below and above zero, channels].

        The gap between its two widest samples tells how much wider a third may be. A channel that the samples hardly
        stir may yet behave like the others.
        """
        widths = self._reach.sum(axis=0)
        if not widths.any():
            return np.ones_like(self._reach)
        usual = np.median(self._reach[:, widths > 0], axis=1, keepdims=True)
        doubt = 0.05 + 2 / math.sqrt(self.count)
        reach = (2 * self._reach - self._next_reach) * (1 + doubt) + usual * np.where(widths > 0, doubt, 1 + doubt)
        is_rare = ~self._next_reach.any(axis=0)
        reach = np.where(is_rare, np.maximum(reach, usual), reach)
        return np.asarray(np.minimum(reach, [[-self.limits[0]], [self.limits[1]]]))

    def span(self, factors: Array | None) -> tuple[float, float]:
        """The least and the greatest number that has to be stored."""
        reach = self._reach if factors is None else self._reach / factors
        return -float(reach[0].max()), float(reach[1].max())

    def tally(self, data: Array) -> None:
        """Add to the histogram, once the factors are known."""
        low, high = self.span(self.factors)
        if not data.size or low == high:
            return
        channels = np.clip(self._by_channel(data), *self.limits)
        flat = (channels if self.factors is None else channels / self.factors[:, None]).ravel()
        if flat.size > _MOST_COUNTED:  # the tails are counted in full, and of the rest a sample
            is_far = (flat < low * _SHRINKS[-1]) | (flat > high * _SHRINKS[-1])
            self._counts += np.histogram(flat[is_far], _BINS, (low, high))[0]
            self._counts[min(int(-low / (high - low) * _BINS), _BINS - 1)] += flat.size - np.count_nonzero(is_far)
        else:
            self._counts += np.histogram(flat[np.isfinite(flat)], _BINS, (low, high))[0]

    def choose_coding(self) -> None:
        """The range with the least squared error, from rounding and from clipping."""
        low, high = self.span(self.factors)
        if low == high:
            self.coding = _coding(max(self.limits[0], -1), min(self.limits[1], 1))
            return
        centres = low + (np.arange(_BINS) + 0.5) * (high - low) / _BINS
        lows, highs = low * _SHRINKS[:, None], high * _SHRINKS[:, None]
        below, above = (np.square(np.maximum(beyond, 0)) @ self._counts for beyond in (lows - centres, centres - highs))
        rounding = np.square((highs.T - lows) / STEPS) / 12 * self._counts.sum()
        errors = rounding + _CLIPPING_WEIGHT * (below[:, None] + above)
        shrinks = _SHRINKS[list(np.unravel_index(errors.argmin(), errors.shape))]
        factors = 1 if self.factors is None else self.factors
        widest, next_widest = ((reach / factors).max(axis=1) for reach in (self._reach, self._next_reach))
        room = np.minimum(widest - next_widest, widest / 4)
        if self.factors is not None:  # every channel now comes near the ends, and any of them may grow on other data
            room = np.maximum(room, (self.expected_reach() / factors).max(axis=1) - widest)
        most = (np.array([[-self.limits[0]], [self.limits[1]]]) / factors).max(axis=1)
        below_zero, above_zero = np.minimum(widest * shrinks + room, most)
        self.coding = _coding(-below_zero, above_zero)

    def noise(self) -> Array:
        """The mean squared error of rounding, by channel."""
        factors = np.ones_like(self._sums) if self.factors is None else self.factors
        return np.asarray(np.square(self.coding.scale * factors) / 12)

    def _by_channel(self, data: Array) -> Array:
        if self.axis is None:
            return data.reshape(1, 1, -1)
        return data.reshape(-1, len(self._sums), math.prod(data.shape[data.ndim + self.axis + 1 :]))


def _coding(low: float, high: float) -> Coding:
    """Zero has a code of its own, as padding needs."""
    zero = min(math.ceil(STEPS * -low / (high - low)), STEPS - (high > 0))
    scale = max(-low / zero if zero else 0, high / (STEPS - zero) if zero < STEPS else 0)
    return Coding(float(np.float32(max(scale, _SMALLEST_SCALE))), zero)


def choose_codings(sites: Mapping[Value, Site], budget: Budget) -> None:
    for value, data in budget.activations(value for value in sites if value.const is None):
        sites[value].tally(data)
    for value, site in sites.items():
        if value.const is not None:
            site.tally(value.const.array)
        site.choose_coding()


def telling_range(value: Value) -> tuple[float, float]:
    """Beyond it, the functions that read the value are flat, as HardSwish is below -3, so no codes are needed there."""
    points = np.concatenate([[-1e4, -1e3, -100], np.arange(-16, 16.1, 0.125), [100, 1e3, 1e4]]).astype(np.float32)
    curves, pending = {value: points}, list(value.consumers)
    done: set[Node] = set()
    while pending:
        node = pending.pop()
        if node not in done and (curve := _curve(node, curves)) is not None:
            done.add(node)
            curves[node.output] = curve
            pending += node.output.consumers
    seen = [curve for item, curve in curves.items() if any(node not in done for node, _ in item.uses)]
    if not seen or value.is_output:
        return -math.inf, math.inf
    with np.errstate(all="ignore"):
        table = np.stack(seen)
        tolerance = 1e-3 * np.ptp(table[:, np.abs(points) <= 1], axis=1, keepdims=True)
        first, last = (int((np.abs(t - t[:, :1]) <= tolerance).all(axis=0).argmin()) for t in (table, table[:, ::-1]))
    low, high = float(points[first - 1]) if first > 3 else -math.inf, float(points[-last]) if last > 3 else math.inf
    return min(low, 0.0), max(high, 0.0)


def _curve(node: Node, curves: Mapping[Value, Array]) -> Array | None:
    """The node's results, if it is a function of the curves' value alone."""
    if not node.facts.elementwise or len(node.outputs) != 1:
        return None
    operands: list[Array | None] = []
    for value in node.inputs:
        if value is None or value in curves:
            operands.append(None if value is None else curves[value])
        elif value.const is not None and value.const.size == 1:
            operands.append(value.const.array.reshape(()))
        else:
            return None
    with np.errstate(all="ignore"):
        results = node.graph.model.dialect.evaluate(node, operands)
    return results[0] if results and results[0].dtype == np.float32 else None
