"""The parts of the onnx package that reading, rewriting and writing need."""

from __future__ import annotations

from onnx import onnx_ml_pb2 as pb
from onnx.onnx_cpp2py_export import defs

__all__ = ["defs", "pb"]
