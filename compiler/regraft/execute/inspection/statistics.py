"""The range of each tensor, and how well fixed-point formats would hold it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from regraft.execute.inspection.accumulators import Accumulators
from regraft.execute.inspection.dumps import Selection, full_name
from regraft.execute.inspection.metrics import decibels, norm
from regraft.execute.inspection.step import Activation, Step
from regraft.ir.types import Array, DType

WIDTHS = (8, 16, 32)
COLUMNS = (
    *("step", "name", "op", "node", "type", "shape", "samples", "size", "nonfinite", "min", "max", "mean", "std"),
    *("weak_outliers", "strong_outliers", "min_outlier", "max_outlier", "integer_bits"),
    *(f"{figure}_{width}" for width in WIDTHS for figure in ("fraction_bits", "qsnr")),
    *("width", "min_acc", "max_acc"),
)


class Statistics:
    """An analysis that pools figures for the inputs and the outputs of ops, in memory that does not grow.

    The `width` of a tensor is the smallest of 8, 16 and 32 bits whose QSNR exceeds `threshold` dB.
    """

    def __init__(self, *, names: Iterable[str] = (), ops: Iterable[str] = (), threshold: float = 30.0) -> None:
        self._selection, self._threshold = Selection(names, ops), threshold
        self._pools: dict[tuple[tuple[int, ...], str], _Pool] = {}
        self._accumulators = Accumulators()

    def start_sample(self, inputs: Sequence[Activation]) -> None:
        for number, tensor in enumerate(inputs):
            self._add(Step((number,), None, (), (tensor,)), tensor)

    def after_op(self, step: Step) -> None:
        for index, tensor in enumerate(step.outputs):
            pool = self._add(step, tensor)
            if pool is not None and index == 0 and (bounds := self._accumulators.range_of(step)):
                pool.add_sums(*bounds)

    def rows(self) -> list[dict[str, Any]]:
        """A mapping for each tensor, in running order. A figure that it does not have is None."""
        rows = (pool.row(self._threshold) for pool in self._pools.values())
        return [{column: row.get(column) for column in COLUMNS} for row in rows]

    def _add(self, step: Step, tensor: Activation) -> _Pool | None:
        name = full_name(step, tensor)
        if not self._selection.takes(step.op, name, step.name) or not tensor.is_numeric:
            return None
        key = step.path if step.node else (), tensor.name
        if key not in self._pools:
            facts = {"step": step.label, "name": name, "op": step.op, "node": step.name}
            self._pools[key] = _Pool(facts | {"type": str(DType.of(tensor.array.dtype))}, is_input=step.node is None)
        self._pools[key].add(tensor.real())
        return self._pools[key]


class _Pool:
    def __init__(self, facts: dict[str, Any], is_input: bool) -> None:
        self._facts, self._is_input = facts, is_input
        self._shape: list[int | None] | None = None
        self._samples = self._count = self._nonfinite = self._weak = self._strong = 0
        self._min, self._max, self._mean = math.inf, -math.inf, 0.0
        self._spread = 0.0  # the norm of all distances from the mean
        self._least_outlier, self._largest_weak, self._largest_strong = math.inf, 0.0, 0.0
        self._magnitude = -1.0
        self._bits: dict[str, Any] = {}
        self._sums: dict[str, float] = {}

    def add(self, array: Array) -> None:
        if not self._samples:
            self._shape = list(array.shape)
        elif self._shape is not None:
            sizes = zip(self._shape, array.shape, strict=False)
            self._shape = [a if a == b else None for a, b in sizes] if len(self._shape) == array.ndim else None
        self._samples += 1
        finite = np.isfinite(array)
        values = array.ravel() if finite.all() else array[finite]
        self._nonfinite += array.size - values.size
        if not values.size:
            return
        low, high = float(values.min()), float(values.max())
        self._min, self._max = min(self._min, low), max(self._max, high)
        with np.errstate(all="ignore"):
            self._add_moments(values)
            self._add_outliers(values)
            if max(-low, high) > self._magnitude:
                self._magnitude = max(-low, high)
                self._bits = _bit_figures(values, self._magnitude, self._is_input)

    def add_sums(self, low: float, high: float) -> None:
        old = self._sums or {"min_acc": low, "max_acc": high}
        # NumPy's, unlike Python's, never drop a NaN.
        self._sums = {"min_acc": float(np.min([old["min_acc"], low])), "max_acc": float(np.max([old["max_acc"], high]))}

    def row(self, threshold: float) -> dict[str, Any]:
        row = self._facts | self._sums | {"shape": self._shape, "samples": self._samples}
        row |= {"size": self._count + self._nonfinite, "nonfinite": self._nonfinite}
        if self._count:
            row |= {"min": self._min, "max": self._max, "mean": self._mean}
            row |= {"std": self._spread / math.sqrt(self._count)}
            row |= {"weak_outliers": self._weak, "strong_outliers": self._strong}
            row |= {"min_outlier": self._least_outlier if self._weak else 0.0}
            row |= {"max_outlier": self._largest_strong if self._strong else self._largest_weak}
        if self._count and not self._nonfinite:  # no fixed-point format holds a NaN or an infinity
            row |= self._bits | {"width": next((w for w in WIDTHS if self._bits[f"qsnr_{w}"] > threshold), None)}
        return row

    def _add_moments(self, values: Array) -> None:
        mean, count = float(values.mean()), self._count + values.size
        shift = mean - self._mean
        between = shift * math.sqrt(self._count * values.size / count)
        self._spread = math.hypot(self._spread, norm(values - mean), between)
        self._mean += shift * (values.size / count)
        self._count = count

    def _add_outliers(self, values: Array) -> None:
        lower, upper = np.percentile(values, (25, 75))
        reach = upper - lower
        weak = values[(values < lower - 1.5 * reach) | (values > upper + 1.5 * reach)]
        strong = weak[(weak < lower - 3 * reach) | (weak > upper + 3 * reach)]
        self._weak += weak.size
        self._strong += strong.size
        self._least_outlier = float(np.abs(weak).min(initial=self._least_outlier))
        self._largest_weak = float(np.abs(weak).max(initial=self._largest_weak))
        self._largest_strong = float(np.abs(strong).max(initial=self._largest_strong))


def integer_bits(magnitude: float) -> int:
    """The bits ahead of the point, sign included, for numbers up to this magnitude."""
    rounded = math.floor(magnitude + 0.5)
    return (rounded - 1).bit_length() + 2 if rounded else 1


def _bit_figures(values: Array, magnitude: float, is_input: bool) -> dict[str, Any]:
    figures: dict[str, Any] = {"integer_bits": integer_bits(magnitude)}
    signal = norm(values)

    def quality(width: int, fraction: int) -> float:
        codes = np.clip(np.floor(values * 2.0**fraction + 0.5), -(2.0 ** (width - 1)), 2.0 ** (width - 1) - 1)
        return decibels(signal, norm(values - codes / 2.0**fraction))

    for width in WIDTHS:
        fraction = max(width - figures["integer_bits"], 0)
        best = quality(width, fraction)
        for move in (1, -1) if is_input else ():
            while 0 <= fraction + move < 1000 and (better := quality(width, fraction + move)) > best:
                fraction, best = fraction + move, better
        figures |= {f"fraction_bits_{width}": fraction, f"qsnr_{width}": best}
    return figures
