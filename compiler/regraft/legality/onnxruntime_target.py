"""The target `onnxruntime`: the installed ONNX Runtime, on the CPU. `pipeline/tuning.py` makes a model fast there."""

from __future__ import annotations

from regraft.dialects import onnx_runtime
from regraft.errors import Decline
from regraft.ir.nodes import Node
from regraft.legality.target import OTHER_OPS, Target


def _has_kernel(node: Node) -> bool:
    if onnx_runtime().lacks_kernel(node):
        types = ", ".join(dict.fromkeys(str(value.dtype) for value in node.inputs if value is not None))
        raise Decline(f"the installed ONNX Runtime has no kernel for it on {types}")
    return True


ONNXRUNTIME = Target("onnxruntime", {OTHER_OPS: _has_kernel}, formats=["onnx"])


def is_onnxruntime(target: Target) -> bool:
    """True also with further limits, and false for a plugin's target of that name."""
    return target.ops.get(OTHER_OPS) is _has_kernel
