"""The numbers that float16 cannot hold: in constants, and in what the samples bring about."""

from __future__ import annotations

import math
from collections.abc import Iterable

import attrs
import numpy as np

from regraft import Array, DType, Value
from regraft.execute import Budget

LARGEST = float(DType.F16.limits[1])
SMALLEST = 2.0**-14  # below this, float16 has fewer and fewer digits


@attrs.define
class Span:
    """Of the magnitudes that are finite and not 0. The `floor` is only looked for on request."""

    peak: float = 0.0
    floor: float = math.inf
    count: int = 0  # of the arrays
    elements: int = 0

    def add(self, data: Array, with_floor: bool = False) -> Span:
        peak = max(float(data.max(initial=0)), -float(data.min(initial=0)))
        if not math.isfinite(peak):
            peak = float(np.abs(data).max(initial=0, where=np.isfinite(data)))
        self.peak, self.count, self.elements = max(self.peak, peak), self.count + 1, self.elements + data.size
        if with_floor:
            sizes = np.abs(data)
            self.floor = min(self.floor, float(sizes.min(initial=math.inf, where=sizes > 0)))
        return self

    def problem(self, headroom: float = 1) -> str | None:
        """Ends a sentence about the value."""
        if self.peak > LARGEST:
            return f"reaches {self.peak:.3g}, which would overflow"
        if self.peak * headroom > LARGEST:
            return f"reaches {self.peak:.3g}, too near to overflow"
        if 0 < (least := min(self.peak, self.floor)) < SMALLEST:
            return f"is as small as {least:.3g}, which would underflow"
        return None


def measure(values: Iterable[Value], poles: set[Value], budget: Budget) -> dict[Value, Span]:
    """For the values that the samples reach. The smallest number matters in the `poles`, where a 0 gives infinity."""
    spans: dict[Value, Span] = {}
    for value, data in budget.activations(values):
        spans.setdefault(value, Span()).add(np.asarray(data), value in poles)
    return spans
