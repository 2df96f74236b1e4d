"""ONNX Runtime as the rest of regraft sees it. The runtime itself is in runtime.py, in a child process."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regraft.dialects.onnx.io.handover import for_runtime, sharing_weights
from regraft.dialects.onnx.io.tensors import decode
from regraft.dialects.onnx.io.types import DTYPES, code_of
from regraft.files.weights import pack_bits
from regraft.ir.census import weight_bytes
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.runtime import Loading, Runtime, Session, Timer, remembers_runs
from regraft.ir.types import DType
from regraft.isolation.host import Host, Remote
from regraft.isolation.messages import Packed
from regraft.isolation.timer import RemoteTimer
from regraft.isolation.wording import refusals

_HOST = Host(Path(__file__).with_name("runtime.py"))
_MAX_THREADS = 4
_THREADED_BYTES = 1 << 23  # a smaller model is done before a pool of threads has paid for itself
_SMALL_MODEL_SECONDS = 30


class Kernel(NamedTuple):
    versions: range
    types: Mapping[str, Sequence[str]]  # by the type variable of the op's schema


class OnnxRuntime(Runtime):
    name = "ONNX Runtime"
    package = "onnxruntime"

    def start(self) -> None:
        _HOST.start()

    def stop(self) -> None:
        _HOST.stop()

    def load(self, model: Model, seconds: float | None = None, optimizing: bool = False) -> Loading:
        with _refusals("cannot load it"):
            weights, content = for_runtime(model)
        threads = 1 if weight_bytes(model) < _THREADED_BYTES else min(os.cpu_count() or 1, _MAX_THREADS)
        folder = None if weights.folder is None else str(weights.folder)
        settings = content, folder, threads, optimizing
        remote = Remote(_HOST, "Session", *settings, seconds=seconds, remembers=remembers_runs(model))
        return _Session(remote, weights).loaded

    def devices(self) -> list[str]:
        with _refusals("cannot list its providers"):
            return list(_HOST.call("providers"))

    def timer(self, model: Model, path: Path, threads: int | None, device: str) -> Timer:
        weights, folder = None, None
        content: bytes | str = str(path.absolute())
        if path.suffix.lower() != ".onnx":  # the runtime reads no text
            with _refusals("cannot load it"):
                weights, content = for_runtime(model)
            folder = None if weights.folder is None else str(weights.folder)
        remote = Remote(_HOST, "TimedSession", content, folder, threads, device, seconds=None, remembers=True)
        return RemoteTimer(remote, _Session(remote, weights).loaded(), _packed_feed, _refusals)

    def sharing_weights(self) -> AbstractContextManager[None]:
        return sharing_weights()

    def open_message(self, content: bytes) -> Session:
        """A session for a small model that is serialized already."""
        return _Session(Remote(_HOST, "Session", content, None, 1, seconds=_SMALL_MODEL_SECONDS), None).loaded()

    def second_opinion(self, model: Model, feed: Mapping[str, Any]) -> Mapping[str, Any] | None:
        from regraft.dialects.onnx.reference import reference_results

        return reference_results(model, feed)

    def lacks_kernel(self, node: Node) -> bool:
        from regraft.dialects.onnx.opsets.probes import lacks_kernel

        return lacks_kernel(node)

    def zeroes_masked_rows(self, opset: int) -> bool:
        from regraft.dialects.onnx.opsets.probes import zeroes_masked_rows

        return zeroes_masked_rows(opset)

    def fastest_opset(self, model: Model) -> int:
        from regraft.dialects.onnx.opsets.fastest import fastest_opset

        return fastest_opset(model, self.kernels)

    @functools.cached_property
    def kernels(self) -> Mapping[str, Sequence[Kernel]]:
        """The runtime's kernels for each standard op."""
        found: dict[str, list[Kernel]] = {}
        with _refusals("cannot list its kernels"):
            for op, (first, last), types in _HOST.call("kernels"):
                found.setdefault(op, []).append(Kernel(range(first, last + 1), types))
        return found


class _Session:
    def __init__(self, remote: Remote, weights: object) -> None:
        self._remote, self._weights = remote, weights  # their temporary file must last as long as the session

    def loaded(self) -> Session:
        with _refusals("cannot load it"):
            self._remote.wait()
        return self

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        with _refusals("cannot run it"):
            results = self._remote.call("run", _packed_feed(feeds))
        return {name: _unpacked(item) for name, item in results.items()}

    def reset(self) -> None:
        """An ONNX model holds no state, and nothing takes back a random draw."""
        self._remote.forget()


def _refusals(failure: str) -> AbstractContextManager[None]:
    return refusals(OnnxRuntime.name, failure, "install onnxruntime")


def _packed_feed(feeds: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _packed(item) for name, item in feeds.items()}


def _packed(item: Any) -> Any:
    """An array of an ml_dtypes type as plain bytes, since the runtime's binding does not know those types."""
    if not isinstance(item, np.ndarray) or not item.dtype.type.__module__.startswith("ml_dtypes"):
        return item
    dtype = DType.of(item.dtype)
    data = pack_bits(np.asarray(item, order="C"), dtype.bits) if dtype.bits < 8 else item.tobytes()
    return Packed(code_of(dtype), item.shape, np.frombuffer(data, np.uint8))


def _unpacked(item: Any) -> Any:
    return decode(item.data, DTYPES[int(item.type)], item.shape) if isinstance(item, Packed) else item


RUNTIME = OnnxRuntime()
