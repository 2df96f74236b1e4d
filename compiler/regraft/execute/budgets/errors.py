"""The error of a model's outputs against the reference's, pooled over samples."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from regraft.execute.sessions.state import Outputs

# A search allows for this many standard errors more than it has measured, as other samples will fare differently.
_CAUTION = 1.5


@attrs.define
class _Sums:
    signal: float = 0.0
    error: float = 0.0
    squared_errors: float = 0.0
    samples: int = 0

    def ratio(self, caution: float) -> float:
        if not self.error:
            return 0.0
        if not self.signal or not math.isfinite(self.error):
            return math.inf
        doubt = caution * math.sqrt(max(self.squared_errors - self.error * self.error / self.samples, 0))
        # The last term counts where a few samples have most of the error, as a classifier's doubtful ones do.
        return (self.error + doubt + doubt * doubt / self.error) / self.signal


class Errors:
    """Memory does not grow with the samples."""

    def __init__(self) -> None:
        self._sums: dict[str, _Sums] = {}

    def add(self, wanted: Outputs, got: Outputs) -> None:
        for name in (name for name in wanted if name in got):
            sums, (signal, error) = self._sums.setdefault(name, _Sums()), _energies(wanted[name], got[name])
            sums.signal, sums.error, sums.samples = sums.signal + signal, sums.error + error, sums.samples + 1
            sums.squared_errors += error * error

    def ratios(self, is_cautious: bool = False) -> dict[str, float]:
        """By output, the energy of the error over that of the signal."""
        return {name: sums.ratio(_CAUTION if is_cautious else 0) for name, sums in self._sums.items()}

    @property
    def qsnr(self) -> dict[str, float]:
        return {name: -10 * math.log10(ratio) if ratio else math.inf for name, ratio in self.ratios().items()}


def has_signal(outputs: Outputs) -> bool:
    """Whether any number of them is finite and not zero, so that an error can be measured against it."""
    return any(_energies(result, result)[0] for result in outputs.values())


def _energies(wanted: Any, got: Any) -> tuple[float, float]:
    """The sums of squares of a result and of its error. Another shape, or a new NaN, is an infinite error."""
    if isinstance(wanted, Mapping) and isinstance(got, Mapping) and wanted.keys() == got.keys():
        return _energies(np.array(list(wanted.values())), np.array([got[key] for key in wanted]))
    if isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        pairs = list(map(_energies, wanted, got))
        return sum(signal for signal, _ in pairs), sum(error for _, error in pairs)
    if not isinstance(wanted, np.ndarray) or not isinstance(got, np.ndarray) or wanted.shape != got.shape:
        return 0.0, 0.0 if wanted is None and got is None else math.inf
    if wanted.dtype.kind in "OUT":
        return float(wanted.size), float((wanted != got).sum())
    wide: np.dtype[Any] = np.dtype(np.complex128 if wanted.dtype.kind == "c" else np.float64)
    a, b = wanted.astype(wide).ravel(), got.astype(wide).ravel()
    if not (finite := np.isfinite(a)).all():
        if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
            return 0.0, math.inf
        a, b = a[finite], b[finite]
    with np.errstate(all="ignore"):
        b -= a
        signal, error = (float(np.einsum("i,i", item, item.conj()).real) for item in (a, b))
    return signal, error if math.isfinite(error) else math.inf
