"""How far one tensor is from another. Everything is computed in float64."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from regraft.errors import UsageError, VerificationError
from regraft.ir.types import Array

METRICS = ("qsnr", "cosine", "mse", "mae", "tae", "mpeir", "srmse", "max_error", "qsnr_min", "qsnr_max")


def decibels(signal_norm: float, error_norm: float) -> float:
    """The ratio of signal to error: infinite for no error, and minus infinity for any error on a zero signal."""
    if not error_norm:
        return math.inf
    return 20 * (math.log10(signal_norm) - math.log10(error_norm)) if signal_norm else -math.inf


def norm(values: Array) -> float:
    """The Euclidean norm of a vector, also where its squares overflow or vanish."""
    with np.errstate(all="ignore"):
        squares = float(np.einsum("i,i", values, values))  # `@` would wake BLAS's threads, which costs far more
    if 1e-280 < squares < math.inf:
        return math.sqrt(squares)
    largest = float(np.abs(values).max(initial=0))
    return largest * norm(values / largest) if 0 < largest < math.inf else largest


class ErrorSums:
    """The error of one tensor, summed over samples. The metrics have a value once a sample is in."""

    def __init__(self) -> None:
        self.samples = 0
        self.max_error, self.qsnr_min, self.qsnr_max = 0.0, math.inf, -math.inf
        self._mse = self._mae = self._tae = self._mpeir = self._squared_steps = 0.0
        self._scaled_samples = 0
        self._reference_norm = self._test_norm = self._error_norm = 0.0

    def add(self, reference: ArrayLike, test: ArrayLike, scale: ArrayLike | None = None) -> None:
        """One sample. A NaN is an error, and so is an infinity unless both sides have it, as a mask does."""
        wanted, got = np.asarray(reference, np.float64), np.asarray(test, np.float64)
        if wanted.shape != got.shape:
            raise UsageError(f"the shapes {list(wanted.shape)} and {list(got.shape)} differ")
        shape = wanted.shape
        wanted, got = _finite(wanted.ravel(), got.ravel())
        with np.errstate(all="ignore"):
            error = np.abs(wanted - got)
            count, total, peak = max(error.size, 1), float(error.sum()), float(error.max(initial=0))
            reference_norm, error_norm = norm(wanted), norm(error)
            if scale is not None and np.all(scale):
                steps = norm((error.reshape(shape) / scale).ravel())
                self._squared_steps += steps * steps / count
                self._scaled_samples += 1
            self._mpeir += peak / (float(np.ptp(wanted)) + 1e-6) if peak else 0.0
        self.samples += 1
        self._mse += error_norm * error_norm / count
        self._mae += total / count
        self._tae += total
        self._reference_norm = math.hypot(self._reference_norm, reference_norm)
        self._test_norm = math.hypot(self._test_norm, norm(got))
        self._error_norm = math.hypot(self._error_norm, error_norm)
        ratio = decibels(reference_norm, error_norm)
        self.max_error = max(self.max_error, peak)
        self.qsnr_min, self.qsnr_max = min(self.qsnr_min, ratio), max(self.qsnr_max, ratio)

    @property
    def mse(self) -> float:
        return self._mse / self.samples

    @property
    def mae(self) -> float:
        return self._mae / self.samples

    @property
    def tae(self) -> float:
        return self._tae / self.samples

    @property
    def mpeir(self) -> float:
        return self._mpeir / self.samples

    @property
    def srmse(self) -> float | None:
        return math.sqrt(self._squared_steps / self._scaled_samples) if self._scaled_samples else None

    @property
    def qsnr(self) -> float:
        """The ratio of signal to error in dB, over all samples together."""
        return decibels(self._reference_norm, self._error_norm)

    @property
    def cosine(self) -> float:
        """The cosine over all samples together: 1 for two zero tensors, and 0 if only one is zero."""
        a, b, error = self._reference_norm, self._test_norm, self._error_norm
        if not a or not b:
            return float(a == b)
        # The law of cosines, in a form that keeps its precision near 1.
        return min(max(1 - (error - (a - b)) / a * ((error + (a - b)) / b) / 2, -1.0), 1.0)


def _finite(reference: Array, test: Array) -> tuple[Array, Array]:
    """The two arrays, with 0 wherever both hold the same infinity."""
    finite = np.isfinite(reference) & np.isfinite(test)
    if finite.all():
        return reference, test
    if sides := [side for side, array in (("reference", reference), ("test", test)) if np.isnan(array).any()]:
        raise VerificationError(f"NaN in the {' and the '.join(sides)}")
    if (reference != test)[~finite].any():
        raise VerificationError("an infinity that the other side lacks")
    return np.where(finite, reference, 0), np.where(finite, test, 0)
