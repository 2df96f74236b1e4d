"""OpenVINO as the rest of regraft sees it. The runtime itself is in runtime.py, in a child process."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from regraft.dialects.openvino.io import tensors, types
from regraft.dialects.openvino.io.writer import write_pair
from regraft.dialects.openvino.ops.facts import OUTSIDE_OPSETS
from regraft.errors import RegraftError, RuntimeRefusal
from regraft.files.scratch import Scratch
from regraft.ir.census import weight_bytes
from regraft.ir.model import Model
from regraft.ir.runtime import Kernels, Loading, Runtime, Session, Timer, remembers_runs
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType
from regraft.isolation.host import Host, Remote
from regraft.isolation.messages import Packed
from regraft.isolation.timer import RemoteTimer
from regraft.isolation.wording import refusals

_HOST = Host(Path(__file__).with_name("runtime.py"))
_BYTES_PER_THREAD = 1 << 26
_SECONDS_TO_READ = 300


class OpenVinoRuntime(Runtime):
    """It also takes ONNX models, for the target of its name."""

    name = "OpenVINO"
    package = "openvino"
    exact_integers = 2**24  # the CPU device holds int64 in 32 bits, and computes in float32

    def start(self) -> None:
        _HOST.start()

    def stop(self) -> None:
        _HOST.stop()

    def load(self, model: Model, seconds: float | None = None, optimizing: bool = False) -> Loading:
        threads = min(os.cpu_count() or 1, 1 + weight_bytes(model) // _BYTES_PER_THREAD)
        return _begin_loading(model, threads, seconds, optimizing)

    def open_for_speed(self, model: Model) -> Session:
        """A session with as many threads as OpenVINO likes, and no time limit."""
        return _begin_loading(model, None, None)()

    def devices(self) -> list[str]:
        with _refusals("cannot list its devices"):
            return list(_HOST.call("devices"))

    def timer(self, model: Model, path: Path, threads: int | None, device: str) -> Timer:
        remote = Remote(_HOST, "TimedSession", str(path.absolute()), threads, device, seconds=None, remembers=True)
        session = _Session(model, remote, None)
        return RemoteTimer(remote, session.loaded(), session.packed, _refusals)

    def built_kernels(self, session: Session) -> Kernels:
        return session.kernels() if isinstance(session, _Session) else super().built_kernels(session)

    def check_installed(self) -> None:
        with _refusals("does not start"):
            _HOST.call("version")

    def device_takes(self, model: Model) -> bool:
        """Whether the CPU device supports every node. Raises RuntimeRefusal if OpenVINO cannot read the model."""
        with _refusals("cannot read the model"):
            copy = _Copy(model)
            return bool(_HOST.call("device_takes", copy.path, seconds=_SECONDS_TO_READ))


def reader_problems(model: Model) -> list[str]:
    """What OpenVINO objects to when it reads the model; nothing if it is not installed, or lacks one of the ops."""
    if any(node.domain or not node.facts.known or node.op == OUTSIDE_OPSETS for node in model.nodes()):
        return []
    try:
        RUNTIME.check_installed()
        with _refusals("cannot read the model"):
            copy = _Copy(model)
            _HOST.call("read", copy.path, seconds=_SECONDS_TO_READ)
    except RuntimeRefusal as refusal:
        return [] if refusal.kind == "missing" else [str(refusal)]
    return []


class _Copy:
    """The model in temporary files, which last as long as this object. OpenVINO maps its weights from there."""

    def __init__(self, model: Model) -> None:
        try:
            self._scratch = Scratch()
            path = self._scratch.path / f"model{model.dialect.suffixes[0]}"
            if model.dialect.name == "openvino":
                write_pair(model, path, path.with_suffix(".bin"))
            else:
                model.dialect.write(model, path)
        except OSError as error:
            raise RuntimeRefusal(f"no temporary copy of it can be written: {error.strerror}", "invalid") from error
        self.path = str(path)


def _begin_loading(model: Model, threads: int | None, seconds: float | None, optimizing: bool = False) -> Loading:
    with _refusals("cannot load the model"):
        copy = _Copy(model)
    remote = Remote(_HOST, "Session", copy.path, threads, optimizing, seconds=seconds, remembers=remembers_runs(model))
    return _Session(model, remote, copy).loaded


class _Session:
    def __init__(self, model: Model, remote: Remote, copy: _Copy | None) -> None:
        self._remote, self._copy = remote, copy  # its files must last as long as the session
        self._inputs = [value.name for value in model.graph.inputs]
        self._outputs = [value.name for value in model.graph.outputs]
        self._dtypes: list[DType | None] = []

    def loaded(self) -> Session:
        with _refusals("cannot load the model"):
            ports, outputs = self._remote.call("ports")
        self._remote.forget()
        # Ports go by their order, and need no names, unless OpenVINO has left out an input that nothing reads.
        if len(ports) != len(self._inputs):
            self._inputs = [name for names, _ in ports for name in self._inputs if name in names]
        if (len(ports), outputs) != (len(self._inputs), len(self._outputs)):
            raise RuntimeRefusal("OpenVINO does not see the inputs and outputs that the file lists", "invalid")
        self._dtypes = [types.read_dtype(name) for _, name in ports]
        return self

    def kernels(self) -> Kernels:
        with _refusals("cannot list its kernels"):
            special, plain = self._remote.call("kernels")
        self._remote.forget()
        return Kernels(Counter(special), Counter(plain))

    def packed(self, feeds: Mapping[str, Any]) -> list[Packed | Array]:
        for name in self._inputs:
            if name not in feeds:
                raise RegraftError(f"no data is given for the input '{name}'")
        return [_packed(feeds[name], dtype) for name, dtype in zip(self._inputs, self._dtypes, strict=True)]

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        with _refusals("cannot run the model"):
            results = self._remote.call("run", self.packed(feeds))
        return dict(zip(self._outputs, map(_unpacked, results), strict=True))

    def reset(self) -> None:
        self._remote.forget()
        with _refusals("cannot run the model"):
            self._remote.call("reset")
        self._remote.forget()


def _refusals(failure: str) -> AbstractContextManager[None]:
    return refusals(
        OpenVinoRuntime.name, failure, "running an IR model needs OpenVINO: pip install 'regraft[openvino]'"
    )


def _packed(item: Any, dtype: DType | None) -> Packed | Array:
    try:
        array = np.asarray(item)
        dtype = dtype or DType.of(array.dtype)
        if dtype is DType.STRING:
            return array.astype(str)
        data = tensors.encode(Tensor.of(array, dtype)) if array.size else b""
    except (ValueError, TypeError) as error:
        raise RuntimeRefusal(str(error)) from error
    return Packed(str(dtype), array.shape, np.frombuffer(data, np.uint8))


def _unpacked(item: Packed | Array) -> Array:
    if not isinstance(item, Packed):
        return item
    dtype = types.read_dtype(str(item.type)) or DType.F32
    return tensors.decode(item.data, dtype, item.shape) if item.data.size else np.empty(item.shape, dtype.numpy)


RUNTIME = OpenVinoRuntime()
