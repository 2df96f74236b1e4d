"""The calls to ONNX Runtime. This file runs in the child process, and only there."""

from __future__ import annotations

import collections
import ctypes
import functools
import json
import math
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from regraft.errors import RefusalKind, RuntimeRefusal
from regraft.isolation.messages import Packed
from regraft.isolation.stopwatch import Stopwatch

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

onnxruntime.disable_telemetry_events()

_PROVIDER = "CPUExecutionProvider"
_FATAL_ONLY = 4
_WITH_BODIES = ("If", "Loop", "Scan")  # a profile also lists the nodes in their bodies
_NOT_IN_NUMPY = re.compile(r"bfloat16|float[468]e|int[24]\)")
_SOURCE_PLACE = re.compile(r"(?:\S*/)?[\w.-]+\.(?:cc|h|cpp):\d+ (?:[^()]*\(.*?\)(?: const)?(?: \[with .*?\])? |\w+ )?")
_FAILED_NODE = re.compile(r"Non-zero status code returned while running (\S+) node\. Name:('.*?') Status Message")
# The runtime tells these apart by its wording alone.
_KINDS: Mapping[str, RefusalKind] = {
    "is not a registered function/op": "unknown op",
    "No Op registered for": "unknown op",
    "Could not find an implementation": "no kernel",
    "Failed to allocate memory": "memory",
    "bad_alloc": "memory",
}


class Session:
    """On the CPU. `folder` is where the locations of weights outside the message start from."""

    def __init__(self, content: bytes, folder: str | None, threads: int, optimizing: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _FATAL_ONLY, threads
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if not optimizing:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.add_session_config_entry("session.disable_prepacking", "1")  # it would copy every weight
        self._load(content, folder, options, _PROVIDER)

    def _load(self, content: bytes | str, folder: str | None, options: Any, provider: str) -> None:
        if folder is not None:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        try:
            self._session = onnxruntime.InferenceSession(content, options, [provider], enable_fallback=False)
        except Exception as error:  # its errors share no base class
            raise _refusal(error, "invalid") from error
        self._session.disable_fallback()  # older releases ignore the keyword, and would try a failed run again
        self._session._model_bytes = None  # a copy that it keeps only to fall back on another provider
        self._run_options = onnxruntime.RunOptions()
        self._run_options.log_severity_level = _FATAL_ONLY
        outputs = self._session.get_outputs()
        self._names = [output.name for output in outputs]
        self._has_narrow_output = any(_NOT_IN_NUMPY.search(output.type) for output in outputs)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """Tensors of the types that NumPy lacks come and go as Packed."""
        try:
            if self._has_narrow_output:
                values = {name: _wrapped(item) for name, item in feeds.items() if item is not None}
                results = map(_unwrapped, self._session.run_with_ort_values(self._names, values, self._run_options))
            else:
                values = {name: _wrapped(item) if isinstance(item, Packed) else item for name, item in feeds.items()}
                results = self._session.run(self._names, values, self._run_options)
            return dict(zip(self._names, results, strict=True))
        except Exception as error:
            raise _refusal(error, "failed") from error


class TimedSession(Session, Stopwatch):
    """With the runtime's own settings. `content` may also be the path of a file."""

    def __init__(self, content: bytes | str, folder: str | None, threads: int | None, provider: str) -> None:
        self._content, self._folder, self._threads, self._provider = content, folder, threads, provider
        self.open(profiling=False)

    def open(self, *, profiling: bool) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _FATAL_ONLY, self._threads or 0
        # The threads of an idle session would spin, and take the cores from the one that is being timed.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if profiling:
            self._scratch = tempfile.TemporaryDirectory(prefix="regraft-")
            options.enable_profiling, options.profile_file_prefix = True, str(Path(self._scratch.name, "profile"))
        self._load(self._content, self._folder, options, self._provider)
        if self._provider not in self._session.get_providers():
            raise RuntimeRefusal(f"{self._provider} does not start; its libraries may be missing", "invalid")

    def close(self) -> None:
        self._session = None

    def prepared(self, feed: Mapping[str, Any]) -> Callable[[], object]:
        return functools.partial(self.run, feed)

    def reset(self) -> None:
        """An ONNX model holds no state."""

    def op_times(self, passes: int) -> list[tuple[str, float]]:
        with self._scratch:
            for _ in range(1 + passes):
                self.play()
            events = json.loads(Path(self._session.end_profiling()).read_text("utf-8", "replace"), strict=False)
        # The first pass is left out, as it allocates. Each run is listed after its nodes.
        ends = [place for place, event in enumerate(events) if event["name"] == "model_run"][len(self._feeds) - 1 :]
        if len(ends) < 2:
            raise RuntimeRefusal("it runs more nodes than a profile can hold")
        totals: dict[tuple[str, str], float] = collections.defaultdict(float)
        for event in events[ends[0] : ends[-1]]:
            if event["name"].endswith("_kernel_time") and event["args"]["op_name"] not in _WITH_BODIES:
                totals[event["args"]["op_name"], event["name"]] += event["dur"] * 1e-6
        return [(op, total / (len(ends) - 1)) for (op, _), total in totals.items()]


def providers() -> list[str]:
    return list(onnxruntime.get_available_providers())


def kernels() -> list[tuple[str, tuple[int, int], dict[str, list[str]]]]:
    """For each kernel of a standard op: the op, its first and last version, and its types by type variable."""
    listed = onnxruntime.capi.onnxruntime_pybind11_state.get_all_opkernel_def()
    standard = (kernel for kernel in listed if not kernel.domain and kernel.provider == _PROVIDER)
    return [(kernel.op_name, kernel.version_range, kernel.type_constraints) for kernel in standard]


def _wrapped(item: Any) -> Any:
    if not isinstance(item, Packed):
        return onnxruntime.OrtValue.ortvalue_from_numpy(np.asarray(item, order="C"))
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(item.shape), item.type)
    if item.data.size:
        ctypes.memmove(value.data_ptr(), item.data.ctypes.data, min(item.data.size, _byte_count(value)))
    return value


def _unwrapped(value: Any) -> Any:
    if not _NOT_IN_NUMPY.search(value.data_type()):
        return np.array(value.numpy())
    length = _byte_count(value)
    data = np.frombuffer(ctypes.string_at(value.data_ptr(), length) if length else b"", np.uint8)
    return Packed(value.element_type(), tuple(value.shape()), data)


def _byte_count(value: Any) -> int:
    """Of a tensor of a type such as `tensor(float8e5m2)`. ONNX Runtime 1.22 has no method for this."""
    bits = int(re.findall(r"\d+", value.data_type())[0])
    return (math.prod(value.shape()) * bits + 7) // 8


def _refusal(error: Exception, otherwise: RefusalKind) -> RuntimeRefusal:
    """The runtime's message on one line, without its status codes and places in C++ source."""
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
    kind = next((kind for words, kind in _KINDS.items() if words in text), otherwise)
    failed = _FAILED_NODE.findall(text)
    text = _SOURCE_PLACE.sub("", _FAILED_NODE.sub(r"\1 \2", text))
    if len(text) > 400:
        text = f"{text[:200]} ... {text[-200:]}"
    return RuntimeRefusal(text, "memory" if isinstance(error, MemoryError) else kind, failed[0][0] if failed else None)
