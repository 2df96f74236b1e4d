"""What stepping yields."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from regraft.ir.inspection import Quantization
from regraft.ir.nodes import Node
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType


class Activation:
    """A tensor of a running model, with its `name` and, if it lies on a grid, its `quantization`."""

    def __init__(self, name: str, data: Any, quantization: Quantization | None = None) -> None:
        self.name, self._data, self.quantization = name, data, quantization

    @functools.cached_property
    def array(self) -> Any:
        """The data, read-only. An ONNX sequence is a list, and an empty optional is None."""
        return self._data.array if isinstance(self._data, Tensor) else self._data

    @property
    def is_numeric(self) -> bool:
        """Whether it is a tensor of real numbers or truth values."""
        return isinstance(self.array, np.ndarray) and DType.of(self.array.dtype).kind not in ("string", "complex")

    @property
    def is_coded(self) -> bool:
        """Whether the array holds quantized codes, and not the real numbers that they stand for."""
        dtype = DType.of(self.array.dtype)
        return self.quantization is not None and (not dtype.is_float or dtype.bits <= 8)

    def real(self) -> Array:
        """The numbers that it stands for, in float64: a quantized tensor is dequantized."""
        if self.quantization is not None and self.is_coded:
            return self.quantization.dequantize(self.array)
        return np.asarray(self.array, np.float64)

    def __repr__(self) -> str:
        data = self._data
        kind = f"{data.dtype}{list(data.shape)}" if isinstance(data, np.ndarray | Tensor) else type(data).__name__
        return f"<Activation {self.name!r}: {kind}>"


@attrs.frozen(eq=False, repr=False)
class Step:
    """A node with the data that it read and made, or an input of the model."""

    path: tuple[int, ...]  # (7,) is step 7, and (7, 2) the third step inside it
    node: Node | None  # None: an input
    inputs: tuple[Activation | None, ...]  # None: an optional one that is left out
    outputs: tuple[Activation, ...]  # empty before the node has run
    details: Mapping[str, Any] = attrs.field(factory=dict)
    parents: tuple[Node, ...] = ()  # the nodes that hold it, outermost first

    @property
    def number(self) -> int:
        """Its place among the inputs and nodes of the model, from 0. An inner step has that of its holder."""
        return self.path[0]

    @property
    def label(self) -> str:
        """`7`, or `7_2` for an inner step."""
        return "_".join(map(str, self.path))

    @property
    def op(self) -> str:
        return "Input" if self.node is None else self.node.op

    @property
    def name(self) -> str:
        return self.outputs[0].name if self.node is None else self.node.label

    def __repr__(self) -> str:
        return f"<Step {self.label}: {self.op} {self.name!r}>"


def portable(array: Array) -> Array:
    """The same numbers or text in a type that `numpy.load` reads without pickle or ml_dtypes."""
    if array.dtype.kind in "OT":
        texts = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in array.flat]
        return np.array(texts, np.str_).reshape(array.shape)
    if array.dtype.isbuiltin != 2:  # 2 marks a type that another package added
        return array
    dtype = DType.of(array.dtype)
    if dtype.is_float:
        return array.astype(np.float32)
    return array.astype(np.int8 if dtype.kind == "int" else np.uint8)
