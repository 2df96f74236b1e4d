"""IR models of any size, written as text without holding their weights in memory."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

_TYPES = {"float32": ("f32", "FP32"), "int64": ("i64", "I64")}


class _Writer:
    """Each method returns the number of the layer that it adds."""

    def __init__(self, path: Path, width: int) -> None:
        self._path, self._shape = path, (-1, width)
        self._layers: list[str] = []
        self._edges: list[str] = []
        self._weights = path.with_suffix(".bin").open("wb")
        self.input = self.layer("Parameter", data=f'element_type="f32" shape="?,{width}"', name="x")

    def layer(
        self, type: str, *inputs: int, data: str = "", shape: Any = None, precision: str = "FP32", name: str = ""
    ) -> int:
        number, version = len(self._layers), "opset16" if type == "Identity" else "opset1"
        dims = "".join(f"<dim>{size}</dim>" for size in (self._shape if shape is None else shape))
        ports = "".join(f'<port id="{port}" />' for port in range(len(inputs)))
        names = f' names="{name}"' if name else ""
        output = f'<output><port id="9" precision="{precision}"{names}>{dims}</port></output>'
        self._layers.append(
            f'<layer id="{number}" name="{name or f"{type}_{number}"}" type="{type}" version="{version}">'
            f"<data {data} /><input>{ports}</input>{'' if type == 'Result' else output}</layer>"
        )
        self._edges += (
            f'<edge from-layer="{source}" from-port="9" to-layer="{number}" to-port="{port}" />'
            for port, source in enumerate(inputs)
        )
        return number

    def constant(self, array: Any) -> int:
        (type, precision), sizes = _TYPES[array.dtype.name], ",".join(map(str, array.shape))
        data = f'element_type="{type}" shape="{sizes}" offset="{self._weights.tell()}" size="{array.nbytes}"'
        self._weights.write(array.tobytes())
        return self.layer("Const", data=data, shape=array.shape, precision=precision)

    def transposed(self, source: int, shape: Sequence[int]) -> int:
        return self.layer("Transpose", source, self.constant(np.array([1, 0])), shape=shape)

    def finish(self, last: int) -> None:
        self.layer("Result", self.layer("ReLU", last, name="y"))
        self._weights.close()
        parts = ["<layers>", *self._layers, "</layers>", "<edges>", *self._edges, "</edges>"]
        self._path.write_text("\n".join(['<net name="synthetic" version="11">', *parts, "</net>"]), encoding="utf-8")


def write_heavy_ir(path: Path, gib: int) -> None:
    """Few layers, and `gib` GiB of weights that are all different."""
    width = 4096
    writer = _Writer(path, width)
    last, weight = writer.input, np.random.default_rng(0).standard_normal((width, width), np.float32) / np.float32(64)
    for index in range(gib * 2**30 // weight.nbytes):
        product = writer.layer("MatMul", last, writer.constant(np.roll(weight, index + 1)))
        last = writer.layer("Tanh", writer.layer("Identity", product))
    writer.finish(last)


def write_deep_ir(path: Path, layers: int) -> None:
    """One long chain. Of each ten layers, four are constants, and a MatMul, an Add and a Tanh are needed."""
    writer, random = _Writer(path, 4), np.random.default_rng(0)
    last = writer.input
    for _ in range(layers // 10):
        product = writer.layer("MatMul", last, writer.constant(random.standard_normal((4, 4), np.float32)))
        biased = writer.layer("Add", product, writer.constant(random.standard_normal((1, 4), np.float32)))
        same = writer.transposed(writer.transposed(biased, (4, -1)), (-1, 4))
        last = writer.layer("Tanh", writer.layer("Identity", same))
    writer.finish(last)
