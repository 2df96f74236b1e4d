"""How far two results are apart, measured against what rounding allows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from regraft.ir.types import Array, DType

# Allowed error in units of the type's epsilon: (exact, rounding). "Exact" is not 0, because a folded Exp or Sin
# comes from another maths library, and a runtime may pick another kernel for a constant operand.
_EPSILONS = {DType.F64: (64, 4096), DType.F32: (16, 160), DType.F16: (2, 6), DType.BF16: (1, 4)}
_NARROW_EPSILONS = (0, 1)
_SPREAD = 16  # magnitudes this far above the lower quartile do not set the scale: they may be masks such as -1e9
_QUARTILE_SAMPLE = 1 << 16


@attrs.frozen
class Gap:
    """`worst` and `total` are the largest error and the sum of errors, in units of each element's tolerance."""

    problem: str | None = None  # None: they agree
    comparable: bool = True  # False: type or shape differ
    unequal: int = 0  # elements that must be equal and are not: integers, strings, NaN and infinities
    worst: float = 0.0
    total: float = 0.0
    largest: float = 0.0  # the largest absolute difference
    share: float = 0.0  # the size of the difference beside that of the result, overall or at its peak

    def __or__(self, other: Gap) -> Gap:
        """The worse of the two in each respect."""
        numbers = map(max, attrs.astuple(self)[2:], attrs.astuple(other)[2:])
        return Gap(self.problem or other.problem, self.comparable and other.comparable, *numbers)


def difference(want: Any, got: Any, numerics: str = "rounding") -> str | None:
    """How two arrays or sequences differ by more than `numerics` allows; None if they agree."""
    return measure(want, got, numerics).problem


def measure(want: Any, got: Any, numerics: str) -> Gap:
    if _kind(want) != _kind(got):
        return _mismatch(f"it is {_kind(got)}, not {_kind(want)}")
    if isinstance(want, Mapping):
        if want.keys() != got.keys():
            return _mismatch(f"its keys are {list(got)}, not {list(want)}")
        # The runtime hands the float32 values of a map over as Python numbers.
        want, got = (np.array([side[key] for key in want]) for side in (want, got))
        want, got = (side.astype(np.float32) if side.dtype.kind == "f" else side for side in (want, got))
    if isinstance(want, list | tuple):
        if len(want) != len(got):
            return _mismatch(f"its length is {len(got)}, not {len(want)}")
        gap = Gap()
        for index, pair in enumerate(zip(want, got, strict=True)):
            inner = measure(*pair, numerics)
            gap |= attrs.evolve(inner, problem=inner.problem and f"in element {index}, {inner.problem}")
        return gap
    return Gap() if want is None else _measure_arrays(np.asarray(want), np.asarray(got), numerics)


def _kind(item: Any) -> str:
    if isinstance(item, list | tuple):
        return "a sequence"
    return "absent" if item is None else "a map" if isinstance(item, Mapping) else "a tensor"


def _mismatch(problem: str) -> Gap:
    return Gap(problem, comparable=False, share=1.0)


def _measure_arrays(want: Array, got: Array, numerics: str) -> Gap:
    dtype = DType.of(want.dtype)
    if DType.of(got.dtype) is not dtype:
        return _mismatch(f"its type is {DType.of(got.dtype)}, not {dtype}")
    if want.shape != got.shape:
        return _mismatch(f"its shape is {list(got.shape)}, not {list(want.shape)}")
    with np.errstate(all="ignore"):
        unequal = np.asarray(want != got)
        if not unequal.any():
            return Gap()
        if dtype.kind == "complex":
            return _measure_arrays(np.stack([want.real, want.imag], -1), np.stack([got.real, got.imag], -1), numerics)
        if dtype.is_float:
            return _measure_floats(want, got, dtype, numerics)
    count = int(unequal.sum())
    return Gap(_described(want, got, count, int(unequal.argmax())), unequal=count, share=count / want.size)


def _measure_floats(want: Array, got: Array, dtype: DType, numerics: str) -> Gap:
    a, b = want.astype(np.float64).ravel(), got.astype(np.float64).ravel()
    finite = np.isfinite(a) & np.isfinite(b)
    misplaced = ~finite & (a != b) & ~(np.isnan(a) & np.isnan(b))
    magnitude, error = np.where(finite, np.abs(a), 0), np.where(finite, np.abs(a - b), 0)
    epsilons = _EPSILONS.get(dtype, _NARROW_EPSILONS)[numerics != "exact"]
    scale = _scale(magnitude) if dtype in _EPSILONS else 0.0
    # The second term is for probabilities: Sigmoid and Tanh compute their small results as differences from 1.
    floor = 2 * dtype.eps * min(float(magnitude.max()), 1.0) if dtype in _EPSILONS else 0.0
    tolerance = epsilons * dtype.eps * np.maximum(magnitude, scale) + floor + _smallest(dtype)
    ratio = error / tolerance
    worst, unequal, problem = float(ratio.max()), int(misplaced.sum()), None
    if unequal or worst > 1:
        place = int(misplaced.argmax() if unequal else ratio.argmax())
        problem = _described(want, got, unequal + int((ratio > 1).sum()), place)
        problem += "" if unequal else f" (off by {error[place]:.2g}, where {tolerance[place]:.2g} is allowed)"
    overall, at_worst = (float(pick(error) / max(pick(magnitude), _smallest(dtype))) for pick in (np.sum, np.max))
    share = unequal / a.size + max(overall, at_worst)
    return Gap(problem, True, unequal, worst, float(ratio.sum()), float(error.max()), share)


def _scale(magnitude: Array) -> float:
    """The size of an ordinary element. A sum that cancels has the error of its terms, not of its result."""
    nonzero = magnitude[magnitude > 0]
    if not nonzero.size:
        return 0.0
    sample = np.sort(nonzero[:: nonzero.size // _QUARTILE_SAMPLE * 2 + 1])
    return float(min(nonzero.max(), _SPREAD * sample[(sample.size + 2) // 4]))


def _smallest(dtype: DType) -> float:
    """Runtimes may flush numbers below the normal range to zero; float16 keeps those, in steps of 6e-8."""
    return 1.2e-7 if dtype is DType.F16 else float(np.finfo(np.float64 if dtype is DType.F64 else np.float32).tiny)


def _described(want: Array, got: Array, count: int, place: int) -> str:
    index = np.unravel_index(place, want.shape)
    expected, actual = (repr(side[index]) if side.dtype == object else str(side[index]) for side in (want, got))
    if not want.shape:
        return f"it is {actual}, not {expected}"
    return f"{count:,} of {want.size:,} elements differ; {list(map(int, index))} is {actual}, not {expected}"
