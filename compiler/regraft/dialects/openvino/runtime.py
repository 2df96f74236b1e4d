"""Runs a model in OpenVINO, on the CPU and in f32."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from regraft.dialects.openvino.io import tensors, types
from regraft.dialects.openvino.io.writer import write_pair
from regraft.errors import RegraftError
from regraft.ir.census import weight_bytes
from regraft.ir.model import Model
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType

_EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "EXECUTION_MODE_HINT": "ACCURACY",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
    "KV_CACHE_PRECISION": "f32",
    "ENABLE_CPU_PINNING": "NO",
}
_BYTES_PER_THREAD = 1 << 26


def import_openvino() -> Any:
    """The openvino package, without its telemetry."""
    blocked = "openvino_telemetry" not in sys.modules
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)  # OpenVINO then falls back to a stub that sends nothing
    try:
        import openvino
    except ImportError as error:
        raise RegraftError("running an IR model needs OpenVINO: pip install 'regraft[openvino]'") from error
    finally:
        if blocked:
            del modules["openvino_telemetry"]
    return openvino


@contextlib.contextmanager
def to_openvino(model: Model) -> Iterator[Any]:
    """The model as an `openvino.Model`. Its weights are mapped from a file that lasts as long as the block."""
    openvino = import_openvino()
    with tempfile.TemporaryDirectory(prefix="regraft-", ignore_cleanup_errors=True) as folder:
        xml, weights = Path(folder, "model.xml"), Path(folder, "model.bin")
        try:
            write_pair(model, xml, weights)
        except OSError as error:
            raise RegraftError(
                f"cannot write a copy of the model for OpenVINO in {folder}: {error.strerror}"
            ) from error
        with _refusal("cannot read the model"):
            read = openvino.Core().read_model(xml, weights)
        yield read


@contextlib.contextmanager
def _refusal(what: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, IndexError, ValueError, TypeError, MemoryError) as error:
        lines = (line.strip() for line in str(error).splitlines())
        said = " ".join(line for line in lines if line and not line.startswith(("Exception from ", "Check '")))
        raise RegraftError(f"OpenVINO {what}: {(said or str(error))[:600]}") from error


class OpenVinoSession:
    """Inputs and outputs are matched by their order, so they need no tensor names."""

    def __init__(self, model: Model) -> None:
        self._openvino = import_openvino()
        self._inputs = [value.name for value in model.graph.inputs]
        self._outputs = [value.name for value in model.graph.outputs]
        threads = min(os.cpu_count() or 1, 1 + weight_bytes(model) // _BYTES_PER_THREAD)
        with to_openvino(model) as read, _refusal("cannot load the model"):
            # Without a stream it runs in the caller's thread; stepping keeps hundreds of small sessions.
            settings = {**_EXACT, "INFERENCE_NUM_THREADS": str(threads), "NUM_STREAMS": str(int(threads > 1))}
            self._compiled = self._openvino.Core().compile_model(read, "CPU", settings)
            self._request = self._compiled.create_infer_request()
        if (len(self._compiled.inputs), len(self._compiled.outputs)) != (len(self._inputs), len(self._outputs)):
            raise RegraftError("OpenVINO does not see the inputs and outputs that the file lists")

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        for name in self._inputs:
            if name not in feeds:
                raise RegraftError(f"no data is given for the input '{name}'")
        with _refusal("cannot run the model"):
            for index, name in enumerate(self._inputs):
                self._fill(self._request.get_input_tensor(index), np.asarray(feeds[name]))
            self._request.infer()
            return {name: _array(self._request.get_output_tensor(i)) for i, name in enumerate(self._outputs)}

    def reset(self) -> None:
        self._request.reset_state()

    def _fill(self, tensor: Any, array: Array) -> None:
        """The request's own tensor is never replaced: an output that is just an input would point at freed memory."""
        dtype = types.read_dtype(tensor.element_type.to_string()) or DType.of(array.dtype)
        tensor.shape = array.shape
        if dtype is DType.STRING:
            self._openvino.Tensor(array.astype(str)).copy_to(tensor)
        elif array.size:
            data = np.frombuffer(tensors.encode(Tensor.of(array, dtype)), np.uint8)
            tensor.data.reshape(-1).view(np.uint8)[:] = data


def _array(tensor: Any) -> Array:
    dtype, shape = types.read_dtype(tensor.element_type.to_string()) or DType.F32, tuple(tensor.shape)
    if dtype is DType.STRING:
        return np.asarray(tensor.str_data).astype(object)
    if not tensor.size:
        return np.empty(shape, dtype.numpy)
    return tensors.decode(np.array(tensor.data).reshape(-1).view(np.uint8), dtype, shape)


def reader_problems(model: Model) -> list[str]:
    """What OpenVINO objects to when it reads the model; nothing if it is not installed, or lacks one of the ops."""
    try:
        import_openvino()
    except RegraftError:
        return []
    if any(node.domain or not node.facts.known or node.op == "EmbeddingSegmentsMean" for node in model.nodes()):
        return []
    try:
        with to_openvino(model):
            return []
    except RegraftError as error:
        return [str(error)]
