"""Conv, ConvTranspose, Gemm and MatMul with constant weights, seen as one kind of layer."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from regraft import FLOATS, Array, Const, Decline, DType, Expression, Node, Path, Value, convert, per_channel
from regraft.dialects.onnx import op
from regraft_passes.prelude.affine import HEADROOM, Affine, check_cancellation, check_range, merged_terms

# A changed weight stays in memory until the model is saved, which one saved node is not worth for a huge one.
_MOST_BYTES = 32 << 20
_WIDE = 16  # outputs for each input


def fits_in_memory(value: Value) -> bool:
    return value.weight is not None and 0 < value.weight.nbytes <= _MOST_BYTES


def layer(source: Expression) -> Expression:
    """The pattern of a Conv, ConvTranspose, Gemm or MatMul on `source`.

    It brings three labels that a rule can take as parameters: `layer` is the node, `w` its constant weight, and `b` its
    constant bias or None. The bias of a MatMul is the constant that is added right after it.
    """
    matmul = op.MatMul(source, Const("w", dtype=FLOATS, rank=2, where=fits_in_memory)).named("layer")
    weight = Const("w", dtype=FLOATS, where=fits_in_memory)
    own_bias = (op.Conv | op.ConvTranspose | op.Gemm)(source, weight, Const("b", optional=True)).named("layer")
    return own_bias | op.Add(matmul, Const("b")) | matmul


def check_not_quantized(*operands: Value) -> None:
    """Decline if an operand is dequantized: runtimes compute such a product in integers, as long as it is intact."""
    for value in operands:
        node = value.producer
        while node is not None and node.view is not None and node.inputs[0] is not None:
            node = node.inputs[0].producer
        if node is not None and node.facts.dequantizes:
            raise Decline(f"{value} is a quantized operand")


def check_matrix_gemm(node: Node) -> None:
    """Decline for a Gemm of a version that also takes other ranks, unless its result is a matrix."""
    if node.op == "Gemm" and node.version >= 29 and node.output.rank != 2:
        raise Decline(f"{node} does not provably multiply two matrices")


@attrs.frozen(eq=False)
class Layer:
    """A layer's node, with the weight and bias that it is to have."""

    node: Node
    weight: Array
    bias: Array | None  # with Gemm's beta multiplied in

    @staticmethod
    def of(node: Node, weight: Array, bias: Array | None) -> Layer:
        check_matrix_gemm(node)
        beta = node.attribute("beta", 1)
        if bias is not None and not np.isfinite(bias).all():
            raise Decline("the bias is not finite")
        if bias is not None and beta != 1:
            bias = bias.astype(np.float64) * beta
        return Layer(node, weight, bias)

    @property
    def dtype(self) -> DType:
        return DType.of(self.weight.dtype)

    @property
    def input_axis(self) -> int:
        """The axis of the input that holds its channels."""
        if self.node.op == "MatMul":
            return -1
        return 0 if self.node.attribute("transA") else 1

    @property
    def output_axis(self) -> int:
        """The axis of the result that holds its channels."""
        return -1 if self.node.op == "MatMul" else 1

    @property
    def takes_shift(self) -> bool:
        """Whether each output meets every weight once, so that a shift of the input moves all outputs alike."""
        node = self.node
        if node.op != "Conv":
            return node.op != "ConvTranspose"
        pads_itself = node.attribute("auto_pad").startswith("SAME") and max(self.weight.shape[2:]) > 1
        return not pads_itself and not any(node.attribute("pads", ()))

    def then(self, affine: Affine, path: Path) -> Layer:
        """The layer with `affine` built in, which the model applies to its result after the views of `path`."""
        weight, bias = self.weight, self.bias
        if affine.scale is not None:
            scale = self._per_output(affine.scale, path, fill=1)
            weight = self._scaled(scale, self._output_position)
            bias = None if bias is None else bias * scale
        if affine.shift is not None:
            shift = self._per_output(affine.shift, path, fill=0)
            bias = shift if bias is None else merged_terms(bias, shift, self.dtype)
        return Layer(self.node, weight, bias)

    def after(self, affine: Affine, x: Value) -> Layer:
        """The layer with `affine` built in, which the model applies to x before this layer."""
        weight, bias = self.weight, self.bias
        if affine.shift is not None:
            if not self.takes_shift:
                raise Decline(f"the borders of {self.node} see zeros that were not shifted")
            if bias is None and self._channels(self._output_position) > _WIDE * self._channels(self._input_position):
                raise Decline("a new bias for so many outputs would be slower than the shift")
            shift = per_channel(affine.shift, x, self.input_axis)
            check_cancellation(shift, self.dtype)
            terms = self._grouped() * self._along(shift, self._input_position) * self.node.attribute("alpha", 1)
            check_cancellation(np.abs(terms).sum((self._input_position, 3)), self.dtype)
            moved = terms.sum((self._input_position, 3)).reshape(-1)
            bias = moved if bias is None else merged_terms(moved, bias, self.dtype)
        if affine.scale is not None:
            weight = self._scaled(per_channel(affine.scale, x, self.input_axis), self._input_position)
        return Layer(self.node, weight, bias)

    def on(self, x: Any) -> Expression:
        """The expression of this layer on x."""
        bias = self.bias if self.bias is None else convert(self.bias, self.dtype)
        if self.node.op == "MatMul":
            product = op.MatMul(x, self.weight)
            return product if bias is None else product + bias
        return self.node.with_inputs(x, self.weight, bias, beta=None)

    @property
    def _output_position(self) -> int:
        """Which axis of `_grouped` counts the outputs."""
        return 1 if self.node.op == "Conv" or self.node.attribute("transB") else 2

    @property
    def _input_position(self) -> int:
        """Which axis of `_grouped` counts the inputs: of axes 1 and 2, the other one."""
        return 3 - self._output_position

    def _grouped(self) -> Array:
        """The weight as [groups, channels of a group, the other side's channels of a group, taps]."""
        groups, shape = self.node.attribute("group", 1), self.weight.shape
        if len(shape) < 2 or groups < 1 or shape[0] % groups:
            raise Decline(f"the weight does not fit {self.node}")
        return self.weight.reshape(groups, shape[0] // groups, shape[1], -1)

    def _channels(self, position: int) -> int:
        shape = self._grouped().shape
        return int(shape[0] * shape[position])

    def _along(self, numbers: Array, position: int) -> Array:
        """One number for each channel, shaped to broadcast along that axis of `_grouped`."""
        if numbers.size != self._channels(position):
            raise Decline(f"{numbers.size} numbers do not fit the channels of {self.node}")
        return np.expand_dims(numbers.reshape(self._grouped().shape[0], -1), (3 - position, 3))

    def _per_output(self, constant: Array, path: Path, fill: float) -> Array:
        """The constant as one number for each output channel. Channels that `path` drops get `fill`."""
        channels = self._channels(self._output_position)
        if constant.size == 1 and constant.ndim <= (path.result.rank or 0):
            return np.full(channels, constant.item())
        return path.per_channel(constant, self.output_axis, fill)

    def _scaled(self, scale: Array, position: int) -> Array:
        """The weight, with each channel along that axis of `_grouped` multiplied by its number in `scale`."""
        grouped, factors = self._grouped(), self._along(scale, position)
        if (np.abs(factors) > HEADROOM).any():
            raise Decline("a factor this large overflows, or brings back what the weight would lose")
        peaks = np.abs(grouped).max((3 - position, 3), keepdims=True).astype(np.float64)
        if not np.isfinite(peaks).all():
            raise Decline("the weight is not finite")
        with np.errstate(over="ignore"):
            peaks = peaks * np.abs(factors)
        # In wide types a channel that underflows is a dead one; in 16 bits it may well count.
        check_range(peaks if self.dtype.bits == 16 else peaks.max(), self.dtype)
        result = np.empty(grouped.shape, grouped.dtype)
        if self.dtype is DType.BF16:
            grouped = grouped.astype(np.float32)
        return np.multiply(grouped, factors, out=result, casting="unsafe").reshape(self.weight.shape)
