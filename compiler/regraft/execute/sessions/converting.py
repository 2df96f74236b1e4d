"""Feeds for a model whose inputs a pass has given other element types."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from regraft.ir.model import Model
from regraft.ir.runtime import Session
from regraft.ir.types import Array, DType


def input_types(model: Model) -> dict[str, DType]:
    return {value.name: value.dtype for value in model.graph.inputs if value.dtype is not None}


def retyped_inputs(before: Model, after: Model) -> dict[str, DType]:
    """The new type of each input that has kept its name, and holds numbers before and after."""
    old = input_types(before)
    changed = {name: new for name, new in input_types(after).items() if old.get(name, new) is not new}
    return {name: new for name, new in changed.items() if _is_number(new) and _is_number(old[name])}


def converted(item: Any, dtype: DType | None) -> Any:
    """The nearest numbers that the type has. Anything but an array of numbers stays as it is."""
    if not isinstance(item, np.ndarray) or dtype is None or item.dtype == dtype.numpy:
        return item
    own = DType.of(item.dtype)
    if not _is_number(own) or not _is_number(dtype):
        return item
    if own.is_integer and dtype.is_integer:
        low, high = max(own.limits[0], dtype.limits[0]), min(own.limits[1], dtype.limits[1])
        return np.asarray(item.clip(int(low), int(high))).astype(dtype.numpy)
    numbers = item.astype(np.float64)
    if dtype.is_integer:
        numbers = np.rint(np.nan_to_num(numbers)).clip(dtype.limits[0], np.nextafter(dtype.limits[1] + 1.0, 0))
    elif dtype.is_float:
        numbers = np.where(np.isfinite(numbers), numbers.clip(*dtype.limits), numbers)
    return np.asarray(numbers).astype(dtype.numpy)


def is_beyond(item: Array, result: Array) -> bool:
    """Whether converting an array has lost more than its last digits."""
    dtype = DType.of(result.dtype)
    low, high = (0, 1) if dtype is DType.BOOL else dtype.limits
    numbers = item[np.isfinite(item)].astype(np.float64)
    return bool(((numbers < low) | (numbers > high)).any())


def in_one_type(want: Any, got: Any) -> tuple[Any, Any]:
    """Two results that may differ in their width: floats in the narrower type, and integers with nothing lost."""
    if not isinstance(want, np.ndarray) or not isinstance(got, np.ndarray) or want.dtype == got.dtype:
        return want, got
    types = DType.of(want.dtype), DType.of(got.dtype)
    if all(dtype.is_float for dtype in types):
        narrower = min(types, key=lambda dtype: dtype.bits)
        with np.errstate(over="ignore"):
            return want.astype(narrower.numpy), got.astype(narrower.numpy)
    if all(dtype.is_integer for dtype in types):
        return want.astype(np.int64), got.astype(np.int64)
    return want, got


def _is_number(dtype: DType) -> bool:
    return dtype.is_float or dtype.is_integer or dtype is DType.BOOL


class ConvertingSession:
    """Takes each feed through the types in `through`, and then to the model's own.

    With the new types there, the original and the result get the same numbers, so converting them is no difference.
    """

    def __init__(self, session: Session, model: Model, through: Mapping[str, DType]) -> None:
        self._session, self._types, self._through = session, input_types(model), through

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        shared = {name: converted(item, self._through.get(name)) for name, item in feeds.items()}
        return self._session.run({name: converted(item, self._types.get(name)) for name, item in shared.items()})

    def reset(self) -> None:
        self._session.reset()
