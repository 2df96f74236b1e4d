"""Float weights under a quantizer become integer weights and their dequantization."""

from __future__ import annotations

from regraft import Node, Pass, Replacement, rule
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ov_op
from regraft_passes.fake_quantize import examples, operands, spelling

_FAKE_QUANTIZE = op("org.openvinotoolkit", "FakeQuantize") | op("", "FakeQuantize")
_QUANT = op("qonnx.custom_op.general", "Quant") | op("qonnx.custom_op.general", "IntQuant")
for _domain in ("onnx.brevitas", "finn.custom_op.general"):
    _QUANT |= op(_domain, "Quant") | op(_domain, "IntQuant")


@rule(op.QuantizeLinear(...).named("node"), numerics="exact", examples=[examples.QUANTIZE_LINEAR])
def quantize_linear(node: Node) -> Replacement:
    """QuantizeLinear of constants is the integer constant saturate(round(x / scale) + zero point)."""
    return operands.quantize_linear(node)


@rule(_FAKE_QUANTIZE(...).named("node"), numerics="rounding", examples=[examples.FAKE_QUANTIZE])
def fake_quantize(node: Node) -> Replacement:
    """OpenVINO's FakeQuantize of constants, with up to 256 levels, is (codes - zero point) * scale."""
    return spelling.in_onnx(operands.fake_quantize(node), node)


@rule(_QUANT(...).named("node"), numerics="rounding", examples=[examples.QUANT])
def qonnx_quant(node: Node) -> Replacement:
    """QONNX's Quant or IntQuant of constants is (codes - zero point) * scale."""
    return spelling.in_onnx(operands.quant(node), node)


@rule(ov_op.FakeQuantize(...).named("node"), numerics="rounding", examples=[examples.ir_fake_quantize])
def ir_fake_quantize(node: Node) -> Replacement:
    """FakeQuantize of constants, with up to 256 levels, is (Convert(i8 or i4 codes) - zero point) * scale."""
    return spelling.as_arithmetic(operands.fake_quantize(node))


PASSES = [
    Pass(
        "dequantize-fake-quantize",
        [quantize_linear, fake_quantize, qonnx_quant, ir_fake_quantize],
        doc="Store fake-quantized weights as integers, and dequantize them when the model runs.",
    )
]
