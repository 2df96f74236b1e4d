"""Attributes: text in a file, hashable Python values on a node."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from regraft.dialects.openvino.io import types
from regraft.errors import Decline, FileError
from regraft.ir.sizes import Size
from regraft.ir.types import DType


def _boolean(text: str) -> bool:
    return bool(("false", "true", "0", "1").index(text.strip().lower()) % 2)


def _integers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(",") if part.strip())


def _dtype(text: str) -> DType | str:
    return types.read_dtype(text) or "dynamic"


def _shape(text: str) -> tuple[int | str, ...] | str:
    """Numbers, -1 for any size, and a size with limits as its text."""
    text = types.shape_text(types.read_shape(text))
    if text == types.ANY_RANK:
        return text
    return tuple(_size(part) for part in text.split(",") if part)


def _size(text: str) -> int | str:
    if text == "?":
        return -1
    return int(text) if text.isdigit() else text


def _word(text: str) -> str:
    return text.strip().lower()


def _guess(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    for kind in (int, float):
        try:
            items = tuple(kind(part) for part in text.split(","))
        except ValueError:
            continue
        return items if len(items) > 1 else items[0]
    return text


_NAMES_BY_KIND: dict[Callable[[str], Any], str] = {
    _integers: "strides dilations pads_begin pads_end output_padding kernel axes reduction_axes sizes rates begin_mask"
    " end_mask new_axis_mask shrink_axis_mask ellipsis_mask",
    _boolean: "special_zero keep_dims transpose_a transpose_b m_pythondiv exclusive reverse allow_axis_skip causal"
    " use_init_val exclude-pad detect_negative detect_positive",
    _dtype: "destination_type output_type index_element_type count_element_type convert_type variable_type",
    _word: "auto_broadcast auto_pad mode pad_mode reduction rounding_type approximation_mode shape_calculation_mode",
    _shape: "variable_shape",
    int: "axis batch_dims levels num_splits",
    float: "min max alpha epsilon eps",
    str: "variable_id equation",
}
_KINDS = {name: kind for kind, names in _NAMES_BY_KIND.items() for name in names.split()}


def read_attribute(name: str, text: str, standard: bool = True) -> Any:
    """Only the attributes of standard ops have a known kind; that of the others is guessed from the text."""
    try:
        return (_KINDS.get(name, _guess) if standard else _guess)(text)
    except ValueError:
        raise FileError(f"its attribute {name} cannot be '{text}'") from None


def write_attribute(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, DType):
        return types.element_type(value)
    if isinstance(value, tuple):
        return ", ".join(map(write_attribute, value))
    return str(value)


def normalized(name: str, value: Any, standard: bool) -> Any:
    """An attribute that a pass gave, as the reader would give it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        value = tuple(-1 if item is None or isinstance(item, Size) else normalized("", item, False) for item in value)
    if not standard or name not in _KINDS:
        return value
    if _KINDS[name] is _dtype and not isinstance(value, str):
        value = DType.of(value)
        if not types.has_dtype(value):
            raise Decline(f"OpenVINO has no element type {value}")
    try:
        return read_attribute(name, write_attribute(value))
    except FileError as error:
        raise Decline(str(error)) from None
