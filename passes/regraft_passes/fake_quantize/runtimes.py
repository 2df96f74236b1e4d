"""At their default settings, the runtimes compute some spellings of a dequantization in integers, and less exactly."""

from __future__ import annotations

from typing import Literal

from regraft import Decline, DType, Node, Value
from regraft_passes.fake_quantize.arithmetic import Quantized

# Exporters leave these on either side of a weight's quantizer.
PASSING_ON = ("Identity", "Cast", "Transpose", "Reshape", "Squeeze", "Unsqueeze")
_KEEPING_INTEGERS = (*PASSING_ON, "AveragePool", "AvgPool", "MaxPool", "Pad", "Slice", "Split")
_FORWARD = {"Conv", "Convolution", "GroupConvolution"}
_BACKWARD = {"ConvTranspose", "ConvolutionBackpropData", "GroupConvolutionBackpropData"}
_PRODUCTS = {"MatMul", "Gemm"}
_QUANTIZED = ("FakeQuantize", "DequantizeLinear")


def zero_point_form(quantizer: Node, weight: Quantized) -> Literal["plain", "added", "rounded"]:
    """How to write a FakeQuantize's zero point so that OpenVINO computes what it did before.

    In a model that quantizes activations, it rounds each zero point that is subtracted from 8-bit codes, and
    convolves such codes in integers. Of the original it does that only to a filter with 255 or 256 levels.

    "plain" subtracts the zero point. "added" adds its negative, which OpenVINO does not take for a zero point.
    "rounded" subtracts it as OpenVINO itself would have computed it, so that it is rounded the same way.
    """
    readers = _readers(quantizer.output)
    ops, whole = {node.op for node in readers}, not (weight.zero % 1).any()
    full = quantizer.attribute("levels") in (255, 256)
    if weight.storage is DType.I4 or (whole and not ops & (_FORWARD | _BACKWARD)):
        return "plain"
    if (full and whole and not (ops & _BACKWARD and weight.zero.any())) or not _quantizes_activations(quantizer):
        return "plain"
    integer = {node.op for node in readers if node.op in _FORWARD | _BACKWARD and _may_be_quantized(node.inputs[0])}
    if not integer or (weight.zero.any() and not (full and integer & _FORWARD)):
        return "added"
    fits = full and _varies_by_filter(quantizer) and (abs(weight.zero + 0.5) < 128).all()
    if fits and ops <= _FORWARD and all(_is_quantized(node.inputs[0]) for node in readers):
        return "rounded"
    raise Decline("activations are quantized, and OpenVINO might round this convolution otherwise with integer weights")


def feeds_matrix_product(quantizer: Node) -> bool:
    """Whether a MatMul or Gemm reads the result.

    ONNX Runtime would fuse a DequantizeLinear into that, and then round the other factor to 8 bits.
    """
    return any(node.op in _PRODUCTS for node in _readers(quantizer.output))


def _quantizes_activations(quantizer: Node) -> bool:
    nodes = quantizer.graph.model.nodes()
    sources = (_behind(node.inputs[0], PASSING_ON) for node in nodes if node.op in ("FakeQuantize", "QuantizeLinear"))
    return any(source and source.weight is None for source in sources)


def _varies_by_filter(quantizer: Node) -> bool:
    """Whether the output limits vary along the output channels at most."""
    rank = quantizer.output.rank or 0
    is_grouped = any(node.op == "GroupConvolution" for node in quantizer.output.consumers)
    channel_axes = 2 if is_grouped else 1
    limits = [value.shape or () for value in quantizer.inputs[3:] if value]
    return all(size == 1 for shape in limits for size in ((1,) * (rank - len(shape)) + shape)[channel_axes:])


def _is_quantized(value: Value | None) -> bool:
    source = _behind(value, _KEEPING_INTEGERS)
    return bool(source and source.producer and source.producer.op in _QUANTIZED)


def _may_be_quantized(value: Value | None) -> bool:
    """Whether a quantizer lies before it, with no convolution or matrix product between, which gives floats."""
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        node = value.producer if value else None
        if node and node not in seen and node.op not in _FORWARD | _BACKWARD | _PRODUCTS:
            if node.op in _QUANTIZED:
                return True
            seen.add(node)
            pending += node.inputs
    return False


def _behind(value: Value | None, ops: tuple[str, ...]) -> Value | None:
    """The value at the start of a chain of these ops."""
    while value and (node := value.producer) and (node.op in ops or node.facts.role in ops):
        value = node.inputs[0]
    return value


def _readers(value: Value) -> list[Node]:
    """The nodes that use the value's numbers, past any casts and views."""
    readers, pending = [], value.consumers
    while pending:
        node = pending.pop()
        if node.facts.role in PASSING_ON:
            pending += node.output.consumers
        elif not node.facts.reads_only_shape:
            readers.append(node)
    return readers
