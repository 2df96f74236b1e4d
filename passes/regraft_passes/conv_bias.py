"""A constant that is added after a convolution becomes its bias."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import FLOATS, Array, Const, Node, Pass, Path, Value, Var, rule, through
from regraft.dialects.onnx import op

x = Var("x", dtype=FLOATS)
conv = (op.Conv | op.ConvTranspose)(x, Var("w"), Const("b", optional=True)).named("conv")
views = op.Transpose | op.Slice | op.Identity | op.Reshape | op.Squeeze | op.Unsqueeze


@rule(through(conv, views, name="path") + Const("c"), numerics="rounding")
def conv_bias(x: Value, w: Value, b: Array | None, c: Array, conv: Node, path: Path) -> Any:
    """views(Conv(x, w, b)) + c is views(Conv(x, w, b + c)), if c varies along the channels only."""
    bias = path.per_channel(c, axis=1).astype(np.float64)
    return path.replay(conv.with_inputs(x, w, bias if b is None else b + bias))


PASSES = [Pass("fuse-conv-bias", [conv_bias])]
