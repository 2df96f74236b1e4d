"""ONNX Runtime and ONNX's checker: the two judges that we did not write."""

from __future__ import annotations

import ctypes
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from regraft.dialects.onnx.io.encoder import encode_model
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import decode, encode, write_header, write_tensor
from regraft.dialects.onnx.io.types import DTYPES, code_of
from regraft.errors import RegraftError
from regraft.files.weights import FileTensor, pack_bits
from regraft.ir.census import stored_tensors, weight_bytes
from regraft.ir.model import Model
from regraft.ir.runtime import Session
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType

_SMALLEST_EXTERNAL = 4096  # shape inference reads small tensors, and only from the message
_INLINE_BYTES = 2**30
# The runtime copies what is in the message several times, and maps what is in a file.
_QUICK_INLINE_BYTES = 1 << 23
_PAGE = 4096
_MAX_THREADS = 4
_THREADED_BYTES = 1 << 23  # a smaller model is done before a pool of threads has paid for itself
_NOT_IN_NUMPY = re.compile(r"bfloat16|float[468]e|int[24]\)")
_SOURCE_PLACE = re.compile(r"(?:\S*/)?[\w.-]+\.(?:cc|h|cpp):\d+ (?:[^()]*\(.*?\)(?: const)?(?: \[with .*?\])? |\w+ )?")


def open_session(model: Model) -> Session:
    """The model in ONNX Runtime on the CPU, with its optimizations off."""
    return _Session(model)


def checker_problems(model: Model) -> list[str]:
    """What ONNX's checker objects to. Weights in side files were checked on loading, and stay where they are."""
    import onnx.checker
    import onnx.shape_inference

    def write(tensor: Tensor, proto: pb.TensorProto) -> None:
        if room.keeps(tensor):
            write_tensor(tensor, proto)
        else:
            write_header(tensor, proto)
            _refer(proto, "#weights", 0, tensor.nbytes)  # the checker does not look for a location that starts with #

    room = _Room(_INLINE_BYTES)
    try:
        onnx.checker.check_model(encode_model(model, write).SerializeToString(), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError, RuntimeError) as error:
        return [" ".join(str(error).split())]
    return []


class _Session:
    def __init__(self, model: Model) -> None:
        self._runtime = runtime = _import_runtime()
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        is_small = weight_bytes(model) < _THREADED_BYTES
        options.intra_op_num_threads = 1 if is_small else min(os.cpu_count() or 1, _MAX_THREADS)
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.disable_prepacking", "1")  # it would copy every weight
        self._weights, content = _serialized(model)
        if self._weights.folder is not None:
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, str(self._weights.folder))
        try:
            self._session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # its errors share no base class
            raise RegraftError(f"ONNX Runtime cannot load it: {_reason(error)}") from error
        self._session._model_bytes = None  # a copy that it keeps only to fall back on another provider
        self._run_options = runtime.RunOptions()
        self._run_options.log_severity_level = 4
        outputs = self._session.get_outputs()
        self._names = [output.name for output in outputs]
        self._has_narrow_output = any(_NOT_IN_NUMPY.search(output.type) for output in outputs)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        self._run_options.terminate = False
        try:
            if self._has_narrow_output:
                values = {name: self._wrapped(item) for name, item in feeds.items() if item is not None}
                results = map(_unwrapped, self._session.run_with_ort_values(self._names, values, self._run_options))
            else:
                values = {name: self._wrapped(item) if _is_narrow(item) else item for name, item in feeds.items()}
                results = self._session.run(self._names, values, self._run_options)
            return dict(zip(self._names, results, strict=True))
        except Exception as error:
            reason = "it did not end in time" if self._run_options.terminate else _reason(error)
            raise RegraftError(f"ONNX Runtime cannot run it: {reason}") from error

    def interrupt(self) -> None:
        """From another thread: make the current run fail."""
        self._run_options.terminate = True

    def reset(self) -> None:
        """An ONNX model holds no state."""

    def _wrapped(self, array: Array) -> Any:
        values = self._runtime.OrtValue
        array = np.asarray(array, order="C")
        if not _is_narrow(array):
            return values.ortvalue_from_numpy(array)
        dtype = DType.of(array.dtype)
        data = pack_bits(array, dtype.bits) if dtype.bits < 8 else array.tobytes()
        value = values.ortvalue_from_shape_and_type(list(array.shape), code_of(dtype))
        if data:
            ctypes.memmove(value.data_ptr(), data, min(len(data), value.tensor_size_in_bytes()))
        return value


def _import_runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError as error:
        raise RegraftError(f"ONNX Runtime cannot be imported ({error}); install onnxruntime") from error
    return onnxruntime


def _is_narrow(item: Any) -> bool:
    """Whether it is an array of one of ml_dtypes' types, which the runtime's binding does not know."""
    return isinstance(item, np.ndarray) and item.dtype.type.__module__.startswith("ml_dtypes")


def _unwrapped(value: Any) -> Any:
    if not _NOT_IN_NUMPY.search(value.data_type()):
        return np.array(value.numpy())
    length = value.tensor_size_in_bytes()
    data = np.frombuffer(ctypes.string_at(value.data_ptr(), length) if length else b"", np.uint8)
    return decode(data, DTYPES[value.element_type()], tuple(value.shape()))


def _reason(error: Exception) -> str:
    """The runtime's message on one line, without its status codes and places in C++ source."""
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
    text = re.sub(
        r"Non-zero status code returned while running (\S+) node\. Name:('.*?') Status Message", r"\1 \2", text
    )
    text = _SOURCE_PLACE.sub("", text)
    return text if len(text) <= 400 else f"{text[:200]} ... {text[-200:]}"


class _Room:
    """Decides which tensors go inside the message."""

    def __init__(self, size: int) -> None:
        self._left = size

    def keeps(self, tensor: Tensor) -> bool:
        if tensor.dtype is DType.STRING or tensor.nbytes < _SMALLEST_EXTERNAL:
            return True
        if isinstance(tensor, FileTensor) or tensor.nbytes > self._left:
            return False
        self._left -= tensor.nbytes
        return True


def _serialized(model: Model) -> tuple[_Weights, bytes]:
    for room in (_QUICK_INLINE_BYTES, _INLINE_BYTES):
        try:
            weights = _Weights(room)
            return weights, weights.serialize(model)
        except (OSError, ValueError) as error:  # no room for temporary files, or they are on another drive
            problem = str(error)
    raise RegraftError(f"its weights cannot be handed to ONNX Runtime ({problem}); set TMPDIR to a folder with room")


class _Weights:
    """Points the runtime at weights where they lie, and puts those that fit nowhere else in a temporary file."""

    def __init__(self, room: int) -> None:
        self.folder: Path | None = None
        self._size, self._room = room, _Room(room)
        self._references: list[tuple[pb.TensorProto, Path, int, int]] = []
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def serialize(self, model: Model) -> bytes:
        as_read = not model.edited and model.graph.source is model.source.graph
        fits = as_read and weight_bytes(model) <= self._size
        if fits and not any(isinstance(tensor, FileTensor) for tensor in _all_tensors(model)):
            return bytes(model.source.SerializeToString())
        proto = encode_model(model, self._write)
        if self._references:
            # The runtime takes only relative locations, and no links: these paths are resolved already.
            self.folder = Path(os.path.commonpath({path.parent for _, path, _, _ in self._references}))
            for tensor, path, offset, length in self._references:
                _refer(tensor, path.relative_to(self.folder).as_posix(), offset, length)
            self._references.clear()
        return proto.SerializeToString()

    def _write(self, tensor: Tensor, proto: pb.TensorProto) -> None:
        if self._room.keeps(tensor):
            write_tensor(tensor, proto)
            return
        write_header(tensor, proto)
        if isinstance(tensor, FileTensor) and tensor.decode is decode and _is_in_place(tensor):
            self._references.append((proto, tensor.file.path, tensor.offset, tensor.length))
            return
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="regraft-", ignore_cleanup_errors=True)
        path = Path(self._scratch.name).resolve() / "weights"
        with path.open("ab") as file:
            file.write(bytes(-file.tell() % _PAGE))
            self._references.append((proto, path, file.tell(), tensor.nbytes))
            is_streamed = isinstance(tensor, FileTensor) and tensor.dtype.bits >= 8
            file.writelines(tensor.chunks() if is_streamed else [encode(tensor)])

    def __del__(self) -> None:
        if self._scratch is not None:
            self._scratch.cleanup()


def _all_tensors(model: Model) -> list[Any]:
    nodes = (node for graph in model.graphs() for node in graph.nodes)
    return [*stored_tensors(model), *(item for node in nodes for item in node.attributes.values())]


def _is_in_place(tensor: FileTensor) -> bool:
    """False once the side file has been replaced, as by saving over the model."""
    try:
        status = tensor.file.path.stat()
    except OSError:
        return False
    return (status.st_ino, status.st_size, status.st_mtime_ns) == tensor.file._identity


def _refer(proto: pb.TensorProto, location: str, offset: int, length: int) -> None:
    proto.data_location = pb.TensorProto.EXTERNAL
    for key, content in (("location", location), ("offset", offset), ("length", length)):
        proto.external_data.add(key=key, value=str(content))
