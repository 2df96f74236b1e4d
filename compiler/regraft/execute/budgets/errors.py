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
# A few samples may all be alike, and miss the rare input that tips a model over. So a search also allows for one
# sample more, with this many times the usual error, though never for more than twice the whole.
_RARE_ERROR = 10


@attrs.define
class _Sums:
    signal: float = 0.0
    error: float = 0.0
    squared_errors: float = 0.0
    samples: int = 0

    def ratio(self) -> float:
        if not self.error:
            return 0.0
        return self.error / self.signal if self.signal and math.isfinite(self.error) else math.inf

    def cautious_ratio(self, unfitted: int) -> float:
        ratio = self.ratio()
        if not 0 < ratio < math.inf:
            return ratio
        doubt = _CAUTION * math.sqrt(max(self.squared_errors / self.error / self.error - 1 / self.samples, 0))
        # The square counts where a few samples have most of the error, as a classifier's doubtful ones do.
        return ratio * (1 + max(doubt + doubt * doubt, min(_RARE_ERROR / unfitted, 1)))


class Errors:
    """Memory does not grow with the samples."""

    def __init__(self) -> None:
        self._sums: dict[str, _Sums] = {}

    def add(self, wanted: Outputs, got: Outputs) -> None:
        for name in (name for name in wanted if name in got):
            sums, (signal, error) = self._sums.setdefault(name, _Sums()), _energies(wanted[name], got[name])
            sums.signal, sums.error, sums.samples = sums.signal + signal, sums.error + error, sums.samples + 1
            sums.squared_errors += error * error

    def ratios(self) -> dict[str, float]:
        """By output, the energy of the error over that of the signal."""
        return {name: sums.ratio() for name, sums in self._sums.items()}

    def cautious_ratios(self, unfitted: int) -> dict[str, float]:
        """What they may be on other samples, for a search that has `unfitted` samples to test its result on."""
        return {name: sums.cautious_ratio(unfitted) for name, sums in self._sums.items()}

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
