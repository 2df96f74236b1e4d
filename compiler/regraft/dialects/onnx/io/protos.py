"""The parts of the onnx package that reading, rewriting and writing need.

`import onnx` spends most of a second on ml_dtypes, which is more than optimizing a typical model takes. So the package
is registered lazily, and only its protobuf classes and its schemas are loaded. Whoever imports it later gets it whole.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["defs", "pb"]


def _submodules(*names: str) -> list[ModuleType]:
    package = None if "onnx" in sys.modules else importlib.util.find_spec("onnx")
    if package is None or package.loader is None:
        return [importlib.import_module(f"onnx.{name}") for name in names]
    modules = []
    for name in names:
        spec = importlib.machinery.PathFinder.find_spec(f"onnx.{name}", package.submodule_search_locations)
        if spec is None or spec.loader is None:
            raise ImportError(f"the installed onnx has no module {name}")
        modules.append(sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec)))
        spec.loader.exec_module(modules[-1])
    package.loader = importlib.util.LazyLoader(package.loader)
    lazy = sys.modules["onnx"] = importlib.util.module_from_spec(package)
    vars(lazy).update(zip(names, modules, strict=True))
    package.loader.exec_module(lazy)
    return modules


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
    from onnx.onnx_cpp2py_export import defs
else:
    pb, _native = _submodules("onnx_ml_pb2", "onnx_cpp2py_export")
    defs = _native.defs
