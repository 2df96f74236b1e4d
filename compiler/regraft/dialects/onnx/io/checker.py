"""ONNX's own checker."""

from __future__ import annotations

from regraft.dialects.onnx.io.handover import for_checker
from regraft.ir.model import Model


def checker_problems(model: Model) -> list[str]:
    import onnx.checker
    import onnx.shape_inference

    try:
        onnx.checker.check_model(for_checker(model), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError, RuntimeError) as error:
        return [" ".join(str(error).split())]
    return []
