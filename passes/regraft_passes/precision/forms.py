"""How a rounded weight is written, in forms that the format's runtime knows."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from regraft import Array, DType, Expression, Node, Tensor, Value, generic
from regraft.dialects.onnx import op
from regraft_passes.precision.layers import Layer
from regraft_passes.precision.rounding import Grid, Rounded
from regraft_passes.prelude.producers import operand

_BLOCKS = (32, 64, 128, 16)  # ONNX Runtime's kernel takes these
_OTHER_BLOCKS = range(20, 64)
_FEWEST_ROWS_FOR_COLUMNS = 16


@attrs.frozen(eq=False)
class Packed:
    """The constants of one way to store a weight. The codes are [outer, blocks, block, inner] or of a simpler shape."""

    bits: int
    codes: Tensor
    scales: Tensor | None = None
    columns: Tensor | None = None
    settings: dict[str, int] = attrs.field(factory=dict)  # of DequantizeLinear

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.codes, self.scales, self.columns) if part is not None)


class Form:
    """Cast and Mul, which ONNX Runtime folds on loading."""

    scale_types: tuple[type, type] = (np.float16, np.float32)  # for blocks and for whole rows
    scales_columns = has_blocks_of_8 = True
    opsets = (21, 7)  # that 4 bits and 8 need

    def __init__(self, may_reshape: bool = True) -> None:
        self._blocks = (*_BLOCKS, *_OTHER_BLOCKS) if may_reshape else ()  # blocks are stored along an axis of their own

    def grids(self, bits: int, layer: Layer) -> list[Grid]:
        """Those that the weight can have with 4 or 8 bits, the smallest first."""
        columns = self.scales_columns and layer.groups == 1 and layer.outer * layer.inner >= _FEWEST_ROWS_FOR_COLUMNS
        block = next((size for size in self._blocks if layer.length % size == 0), layer.length)
        if bits == 4:
            return [Grid(-8, 7, block, self.scale_types[0], columns)]
        blocked = [Grid(-127, 127, block, self.scale_types[0], columns)] if self.has_blocks_of_8 else []
        return [Grid(-127, 127, layer.length, self.scale_types[1], columns), *blocked[: block < layer.length]]

    def packed(self, bits: int, result: Rounded, layer: Layer, shape: tuple[int, ...]) -> Packed:
        blocks = result.scales.shape[-1]
        full = (layer.outer, blocks, layer.length // blocks, layer.inner)
        parts = [layer.stored(result.codes).reshape(full), layer.stored(result.scales)[:, :, None]]
        parts += [] if result.columns is None else [result.columns.reshape(1, *full[1:3], 1)]
        codes, scales, *columns = (part.reshape(_simplest(part.shape, full, shape)) for part in parts)
        return Packed(bits, _codes(codes, bits), Tensor.of(scales), Tensor.of(columns[0]) if columns else None)

    def expanded(self, weight: Value, packed: Packed) -> Expression:
        """An expression with the type and shape of the weight."""
        codes, *factors = _constants(weight, packed)
        real = generic.Cast(codes, to=DType.F32)
        for factor in factors:
            real = real * (factor if factor.dtype is DType.F32 else generic.Cast(factor, to=DType.F32))
        return _as_weight(real, DType.F32, packed, weight)

    def write(self, weight: Value, packed: Packed) -> None:
        if packed.scales is None:
            _replace(weight, generic.Cast(_constants(weight, packed)[0], to=weight.dtype))
        else:
            _replace(weight, self.expanded(weight, packed))


class OpenVinoForm(Form):
    """Convert and Multiply in float16, as NNCF writes them. OpenVINO computes on such weights directly."""

    scale_types, scales_columns = (np.float16, np.float16), False

    def expanded(self, weight: Value, packed: Packed) -> Expression:
        codes, scales = _constants(weight, packed)
        return _as_weight(generic.Cast(codes, to=DType.F16) * scales, DType.F16, packed, weight)


class SmallForm(Form):
    """DequantizeLinear, which ONNX Runtime joins with a MatMul, and else runs each time."""

    scale_types, opsets = (np.float32, np.float32), (21, 13)
    scales_columns = has_blocks_of_8 = False

    def grids(self, bits: int, layer: Layer) -> list[Grid]:
        lacks_kernel = bits == 4 and _gathers_rows(layer.node)
        return [] if lacks_kernel or min(layer.outer, layer.inner) > 1 else super().grids(bits, layer)

    def packed(self, bits: int, result: Rounded, layer: Layer, shape: tuple[int, ...]) -> Packed:
        axis, blocks = int(layer.inner == 1), result.scales.shape[-1]
        codes, scales = (layer.stored(part).squeeze(2 * axis) for part in (result.codes, result.scales))
        settings = {"axis": axis, "block_size": layer.length // blocks}
        if blocks == 1:
            codes = codes.reshape(shape) if axis and shape[0] == layer.outer else codes
            scales, settings = scales.ravel(), {"axis": 1 - axis}
        return Packed(bits, _codes(codes, bits), Tensor.of(scales), None, settings)

    def expanded(self, weight: Value, packed: Packed) -> Expression:
        codes, scales = _constants(weight, packed)
        real = weight.graph.add(op.DequantizeLinear(codes, scales, **packed.settings), before=weight.graph.nodes[0])
        if packed.settings == {"axis": 0} and codes.shape == weight.shape:
            for node in [node for node in weight.consumers if _gathers_rows(node) and node.inputs[0] is weight]:
                # Only the rows that are looked up are expanded.
                factors = op.Unsqueeze(op.Gather(scales, operand(node, 1)), list(range(1 - (weight.rank or 0), 0)))
                rows = op.Cast(op.Gather(codes, operand(node, 1)), to=DType.F32) * factors
                node.graph.replace(node, rows if weight.dtype is DType.F32 else op.Cast(rows, to=weight.dtype))
        return _as_weight(real, DType.F32, packed, weight)


def halved(weight: Array) -> Packed:
    return Packed(16, Tensor.of(weight, DType.F16))


def _codes(codes: Array, bits: int) -> Tensor:
    return Tensor.of(codes, DType.I4 if bits == 4 else DType.I8)


def _gathers_rows(node: Node) -> bool:
    return node.op == "Gather" and not node.domain and node.attribute("axis") == 0


def _simplest(own: tuple[int, ...], full: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape for a part that broadcasts to `full`. With one block to a row, it has the weight's own axes."""
    if full[1] > 1:
        return tuple(size for size, whole in zip(own, full, strict=True) if whole > 1)
    result, before = [], 1
    for size in shape:
        group = 0 if before < full[0] else 2 if before < full[0] * full[2] else 3
        result.append(size if own[group] > 1 else 1)
        before *= size
    return tuple(result)


def _constants(weight: Value, packed: Packed) -> list[Value]:
    graph, parts = weight.graph, {"codes": packed.codes, "scales": packed.scales, "columns": packed.columns}
    return [
        graph.add_constant(part, graph.model.fresh_name(f"{weight.name}/{key}")) for key, part in parts.items() if part
    ]


def _as_weight(real: Any, dtype: DType, packed: Packed, weight: Value) -> Expression:
    real = real if packed.codes.shape == weight.shape else generic.Reshape(real, list(weight.shape or ()))
    return real if dtype is weight.dtype else generic.Cast(real, to=weight.dtype)


def _replace(weight: Value, expression: Expression) -> None:
    if weight.uses:
        weight.graph.replace(weight, expression)
