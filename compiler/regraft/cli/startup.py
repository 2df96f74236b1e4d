"""The entry point of the `regraft` program: the only code that changes its process, which a library must not."""

from __future__ import annotations

import gc
import importlib.machinery
import importlib.util
import sys
from types import ModuleType

from regraft.cli import main

# The cycle collector would walk a large graph again and again and find next to nothing, so it runs seldom.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 2_000_000
_ONNX_PARTS = ("onnx_ml_pb2", "onnx_cpp2py_export")


def run(prog_name: str | None = None) -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    sys.meta_path.insert(0, _LazyOnnx())
    try:
        main(prog_name=prog_name)
    finally:
        gc.freeze()  # collecting the graph at exit would take longer than writing it


class _LazyOnnx:
    """Makes `import onnx` load only its protobuf classes and its schemas, and the rest when that is first used.

    The whole package spends most of a second on ml_dtypes, which is more than optimizing a typical model takes.
    """

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name != "onnx":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _PartsFirst(spec.loader)
        return spec


class _PartsFirst(importlib.util.LazyLoader):
    def exec_module(self, module: ModuleType) -> None:
        for part in _ONNX_PARTS:
            importlib.import_module(f"onnx.{part}")
        super().exec_module(module)
