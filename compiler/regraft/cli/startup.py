"""The entry point of the `regraft` program: the only code that changes its process, which a library must not."""

from __future__ import annotations

import gc
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

from regraft.cli import main

# The cycle collector would walk a large graph again and again and find next to nothing, so it runs seldom.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 2_000_000
_ONNX_PARTS = ("onnx_ml_pb2", "onnx_cpp2py_export")
_USER_OF_PARTS = "regraft.dialects.onnx.io.protos"


def run(prog_name: str | None = None) -> None:
    # The threads of NumPy's linear algebra spin while they wait, which on a busy machine costs more than they gain.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    sys.meta_path.insert(0, _LazyOnnx())
    try:
        main(prog_name=prog_name)
    finally:
        gc.freeze()  # collecting the graph at exit would take longer than writing it


class _LazyOnnx:
    """Gives regraft the protobuf classes and schemas of onnx, and leaves the rest to the first `import onnx`.

    The whole package spends most of a second on ml_dtypes, which is more than optimizing a typical model takes.
    No stand-in stays in `sys.modules`, where the threads of a plugin could find it half made.
    """

    def __init__(self) -> None:
        self._package: ModuleType | None = None  # it holds the parts, and its own code has not run

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name == _USER_OF_PARTS and "onnx" not in sys.modules:
            self._import_parts()
        elif name == "onnx" and self._package is not None:
            return importlib.util.spec_from_file_location(name, self._package.__file__, loader=_Finisher(self._package))
        return None

    def _import_parts(self) -> None:
        spec = importlib.util.find_spec("onnx")
        if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return
        package = sys.modules["onnx"] = importlib.util.module_from_spec(spec)
        try:
            for part in _ONNX_PARTS:
                importlib.import_module(f"onnx.{part}")
        finally:
            del sys.modules["onnx"]
        self._package = package


class _Finisher(importlib.machinery.SourceFileLoader):
    """Runs a package's code in the module that holds its parts already."""

    def __init__(self, package: ModuleType) -> None:
        super().__init__(package.__name__, str(package.__file__))
        self._package = package

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return self._package
