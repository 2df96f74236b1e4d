"""The parts of the onnx package that reading, rewriting and writing need.

They are imported as lone modules, so that the command line can put off importing the rest: see cli/startup.py.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["defs", "pb", "serialized_default"]

if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
    from onnx.onnx_cpp2py_export import defs
else:
    pb = importlib.import_module("onnx.onnx_ml_pb2")
    defs = importlib.import_module("onnx.onnx_cpp2py_export").defs


def serialized_default(attribute: Any) -> bytes:
    """The default of a schema's attribute, or nothing. The public `default_value` needs the whole package."""
    return bytes(attribute._default_value)
