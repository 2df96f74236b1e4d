"""How far two results are apart, measured against what rounding allows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from regraft.ir.types import Array, DType

# Allowed error in units of the type's epsilon: (exact, rounding). "Exact" is not 0, because a folded Exp or Sin
# comes from another maths library, and a runtime may pick another kernel for a constant operand.
_EPSILONS = {DType.F64: (64, 4096), DType.F32: (16, 160), DType.F16: (2, 6), DType.BF16: (1, 4)}
_NARROW_EPSILONS = (0, 1)
_SPREAD = 16  # magnitudes this far above the lower quartile do not set the scale: they may be masks such as -1e9
_QUARTILE_SAMPLE = 1 << 16
_CHUNK = 1 << 16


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


_NO_GAP = Gap()


def difference(want: Any, got: Any, numerics: str = "rounding") -> str | None:
    """How two arrays or sequences differ by more than `numerics` allows; None if they agree."""
    return measure(want, got, numerics).problem


def measure(want: Any, got: Any, numerics: str) -> Gap:
    if _are_small_and_identical(want, got):
        return _NO_GAP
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


def _are_small_and_identical(want: Any, got: Any) -> bool:
    """A short cut, since a model's rewrites bring thousands of pairs of sizes."""
    if type(want) is not np.ndarray or type(got) is not np.ndarray or want.size > _CHUNK or want.dtype.hasobject:
        return False
    return bool(want.dtype == got.dtype and want.shape == got.shape and want.tobytes() == got.tobytes())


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
    """In chunks, since the figures are worked out in float64 and an output may fill much of the memory."""
    a, b = want.reshape(-1), got.reshape(-1)
    spans = [slice(start, start + _CHUNK) for start in range(0, a.size, _CHUNK)]
    scale, floor = 0.0, _smallest(dtype)
    if dtype in _EPSILONS:
        peak = max(float(_magnitudes(a[span]).max()) for span in spans)
        scale = min(peak, _SPREAD * _lower_quartile(a, spans))
        # This is for probabilities: Sigmoid and Tanh compute their small results as differences from 1.
        floor += 2 * dtype.eps * min(peak, 1.0)
    factor = _EPSILONS.get(dtype, _NARROW_EPSILONS)[numerics != "exact"] * dtype.eps
    chunks = [_measure_chunk(a[span], b[span], span.start, factor, scale, floor) for span in spans]
    unequal, worst = sum(chunk.unequal for chunk in chunks), max(chunks, key=lambda chunk: chunk.worst)
    problem, count = None, unequal + sum(chunk.beyond for chunk in chunks)
    if unequal:
        problem = _described(want, got, count, next(chunk.first_unequal for chunk in chunks if chunk.unequal))
    elif worst.worst > 1:
        allowed = f"off by {worst.error_at_worst:.2g}, where {worst.error_at_worst / worst.worst:.2g} is allowed"
        problem = f"{_described(want, got, count, worst.place_of_worst)} ({allowed})"
    largest = max(chunk.largest for chunk in chunks)
    overall = sum(chunk.errors for chunk in chunks) / max(sum(chunk.magnitudes for chunk in chunks), _smallest(dtype))
    at_peak = largest / max(*(chunk.peak for chunk in chunks), _smallest(dtype))
    share = unequal / a.size + max(overall, at_peak)
    return Gap(problem, True, unequal, worst.worst, sum(chunk.total for chunk in chunks), largest, share)


class _Chunk(NamedTuple):
    """The figures for some elements. `worst` and `total` are in units of the tolerance."""

    unequal: int
    first_unequal: int
    beyond: int
    worst: float
    place_of_worst: int
    error_at_worst: float
    total: float
    largest: float
    errors: float
    peak: float
    magnitudes: float


def _measure_chunk(want: Array, got: Array, start: int, factor: float, scale: float, floor: float) -> _Chunk:
    a, b = want.astype(np.float64), got.astype(np.float64)
    magnitude, error = np.abs(a), np.abs(a - b)
    finite, misplaced = np.isfinite(a) & np.isfinite(b), np.zeros(1, bool)
    if not finite.all():
        misplaced = ~finite & (a != b) & ~(np.isnan(a) & np.isnan(b))
        magnitude[~finite] = error[~finite] = 0
    ratio = error / (factor * np.maximum(magnitude, scale) + floor)
    place = int(ratio.argmax())
    return _Chunk(
        unequal=int(misplaced.sum()),
        first_unequal=start + int(misplaced.argmax()),
        beyond=int(np.count_nonzero(ratio > 1)),
        worst=float(ratio[place]),
        place_of_worst=start + place,
        error_at_worst=float(error[place]),
        total=float(ratio.sum()),
        largest=float(error.max()),
        errors=float(error.sum()),
        peak=float(magnitude.max()),
        magnitudes=float(magnitude.sum()),
    )


def _magnitudes(array: Array) -> Array:
    """Zero where the array is not finite."""
    magnitudes: Array = np.abs(array if array.itemsize >= 4 else array.astype(np.float32))
    magnitudes[~np.isfinite(magnitudes)] = 0
    return magnitudes


def _lower_quartile(array: Array, spans: Sequence[slice]) -> float:
    """The size of a smallish element, zeros aside. A sum that cancels has the error of its terms, not of its result."""
    samples = []
    for span in spans:
        magnitudes = _magnitudes(array[span])
        nonzero = magnitudes[magnitudes > 0]
        samples.append(nonzero[:: nonzero.size * len(spans) // _QUARTILE_SAMPLE * 2 + 1].copy())
    sample = np.concatenate(samples)
    place = (sample.size + 2) // 4
    return float(np.partition(sample, place)[place]) if sample.size else 0.0


def _smallest(dtype: DType) -> float:
    """Runtimes may flush numbers below the normal range to zero; float16 keeps those, in steps of 6e-8."""
    return 1.2e-7 if dtype is DType.F16 else float(np.finfo(np.float64 if dtype is DType.F64 else np.float32).tiny)


def _described(want: Array, got: Array, count: int, place: int) -> str:
    index = np.unravel_index(place, want.shape)
    expected, actual = (repr(side[index]) if side.dtype == object else str(side[index]) for side in (want, got))
    if not want.shape:
        return f"it is {actual}, not {expected}"
    return f"{count:,} of {want.size:,} elements differ; {list(map(int, index))} is {actual}, not {expected}"
