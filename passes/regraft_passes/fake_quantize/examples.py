"""Models for the generated tests: these patterns are too special to be drawn at random."""

from __future__ import annotations

import numpy as np

from regraft import DType, Model, TensorType
from regraft.dialects.openvino import op as ov_op

_WEIGHT = "float[2, 3] w = {-1.3, -0.26, 0.0, 0.11, 0.62, 1.7}"

QUANTIZE_LINEAR = f"""<ir_version: 10, opset_import: ["": 18]>
weights (float[2, 3] x) => (float[2, 3] y) <{_WEIGHT}, float[2] scale = {{0.01, 0.25}}, int8[2] zero = {{0, 3}}> {{
    codes = QuantizeLinear <axis = 0> (w, scale, zero)
    rounded = DequantizeLinear <axis = 0> (codes, scale, zero)
    y = Add(x, rounded)
}}"""

# ONNX Runtime lacks these two ops. So that it can judge, each model brings the op's formula as a function.
FAKE_QUANTIZE = f"""<ir_version: 10, opset_import: ["": 18, "org.openvinotoolkit": 1]>
weights (float[2, 3] x) => (float[2, 3] y) <{_WEIGHT}, float low = {{-1.0}}, float high = {{1.0}}> {{
    rounded = org.openvinotoolkit.FakeQuantize <levels = 255> (w, low, high, low, high)
    y = Add(x, rounded)
}}
<domain: "org.openvinotoolkit", opset_import: ["": 18]>
FakeQuantize <levels> (x, in_low, in_high, out_low, out_high) => (y) {{
    levels = Constant <value_int: int = @levels> ()
    count = CastLike(levels, x)
    one = Constant <value_float = 1.0> ()
    last = Sub(count, one)
    above = Sub(x, in_low)
    in_range = Sub(in_high, in_low)
    share = Div(above, in_range)
    ramp = Mul(share, last)
    nearest = Round(ramp)
    bottom = Min(in_low, in_high)
    top = Max(in_low, in_high)
    is_below = LessOrEqual(x, bottom)
    is_above = Greater(x, top)
    zero = Sub(one, one)
    capped = Where(is_above, last, nearest)
    level = Where(is_below, zero, capped)
    part = Div(level, last)
    out_range = Sub(out_high, out_low)
    rise = Mul(part, out_range)
    y = Add(rise, out_low)
}}"""

QUANT = f"""<ir_version: 10, opset_import: ["": 18, "qonnx.custom_op.general": 1]>
weights (float[2, 3] x) => (float[2, 3] y) <{_WEIGHT}, float scale = {{0.2}}, float zero = {{0}}, float bits = {{4}}> {{
    rounded = qonnx.custom_op.general.Quant <signed = 1, narrow = 1> (w, scale, zero, bits)
    y = Add(x, rounded)
}}
<domain: "qonnx.custom_op.general", opset_import: ["": 18]>
Quant <signed, narrow> (x, scale, zero, bits) => (y) {{
    one = Constant <value_float = 1.0> ()
    two = Add(one, one)
    magnitude_bits = Sub(bits, one)
    half = Pow(two, magnitude_bits)
    high = Sub(half, one)
    low = Neg(high)
    scaled = Div(x, scale)
    shifted = Add(scaled, zero)
    inside = Clip(shifted, low, high)
    nearest = Round(inside)
    nought = Sub(one, one)
    minus_one = Neg(one)
    is_positive = GreaterOrEqual(shifted, nought)
    sign = Where(is_positive, one, minus_one)
    is_bipolar = Equal(bits, one)
    codes = Where(is_bipolar, sign, nearest)
    centred = Sub(codes, zero)
    y = Mul(centred, scale)
}}"""


def ir_fake_quantize() -> Model:
    from regraft.dialects.openvino import new_model

    model = new_model()
    x = model.graph.add_input("x", TensorType(DType.F32, (2, 3)))
    weight = np.array([[-1.3, -0.26, 0.0], [0.11, 0.62, 1.7]], np.float32)
    low, high = np.array([[-1.0], [-0.3]], np.float32), np.array([[0.9], [1.5]], np.float32)
    model.graph.set_outputs(
        [model.graph.add(x + ov_op.FakeQuantize(weight, low, high, low, high, levels=256), name="y")]
    )
    return model
