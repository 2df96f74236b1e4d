"""The calls to OpenVINO. This file runs in the child process, and only there."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from regraft.errors import RefusalKind, RuntimeRefusal
from regraft.isolation.messages import Packed
from regraft.isolation.stopwatch import Stopwatch

# Without this module, OpenVINO falls back to a stub that sends nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_DEVICE = "CPU"
# Left alone, the device would compute in bfloat16 or quantize activations where the processor is good at that.
_EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "EXECUTION_MODE_HINT": "ACCURACY",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
    "KV_CACHE_PRECISION": "f32",
    "ENABLE_CPU_PINNING": "NO",
}
_USUAL = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": "NO"}
# OpenVINO tells these apart by its wording alone.
_KINDS: dict[str, RefusalKind] = {
    "unsupported opset": "unknown op",
    "Opset doesn't contain the operation": "unknown op",
    "Unsupported operation of type": "no kernel",
    "Failed to allocate": "memory",
    "bad_alloc": "memory",
}
# The device's own names for kernels that stand for several layers, and for those that can read compressed weights.
_FUSED = frozenset(
    """CausalMaskPreprocess GatedDeltaNet GatherMatmul Interaction LLMMLP LoRA MVN Ngram NormalizeL2 QKVProjection RMS
    RNNCell RNNSeq RoPE ScaledDotProductAttention SelectiveSSM""".split()
)
_WEIGHT_PORTS = {"Convolution": 1, "Deconvolution": 1, "FullyConnected": 1, "Gather": 0, "GatherMatmul": 1, "MatMul": 1}
_PRODUCTS = ("MatMul", "ScaledDotProductAttention")
_CORE = openvino.Core()


class Session:
    """On the CPU and in f32. `path` is an IR or an ONNX file. Without a number of `threads`, OpenVINO chooses it."""

    def __init__(self, path: str, threads: int | None, optimizing: bool = False) -> None:
        self._path = path
        # Without a stream it runs in the caller's thread; stepping keeps hundreds of small sessions.
        own = {} if threads is None else {"INFERENCE_NUM_THREADS": str(threads), "NUM_STREAMS": str(int(threads > 1))}
        self._compile(_DEVICE, (_USUAL if optimizing else _EXACT) | own)

    def _compile(self, device: str, settings: dict[str, str]) -> None:
        with _refusing("invalid"):
            self._compiled = _CORE.compile_model(_CORE.read_model(self._path), device, settings)
            self._request = self._compiled.create_infer_request()

    def ports(self) -> tuple[list[tuple[set[str], str]], int]:
        """The names and the type of each input, and the number of outputs."""
        inputs = [(set(port.names), port.element_type.to_string()) for port in self._compiled.inputs]
        return inputs, len(self._compiled.outputs)

    def kernels(self) -> tuple[list[str], list[str]]:
        """The kind of each kernel that the device has built: the fused or compressed ones, and the others."""
        special, plain = [], []
        with _refusing("failed"):
            layers = _CORE.read_model(self._path).get_ops()
            products = {layer.get_friendly_name() for layer in layers if layer.get_type_name() in _PRODUCTS}
            for kernel in self._compiled.get_runtime_model().get_ops():
                kind = kernel.get_rt_info()["layerType"].astype(str)
                if name := _special_name(kernel, kind, products):
                    special.append(name)
                elif kind not in ("Const", "Input", "Output"):
                    plain.append(kind)
        return special, plain

    def run(self, feeds: Sequence[Any]) -> list[Any]:
        """Tensors come and go in the order of the ports, as Packed unless they hold text."""
        with _refusing("failed"):
            for index, item in enumerate(feeds):
                _fill(self._request.get_input_tensor(index), item)
            self._request.infer()
            return [_content(self._request.get_output_tensor(index)) for index in range(len(self._compiled.outputs))]

    def reset(self) -> None:
        self._request.reset_state()


class TimedSession(Session, Stopwatch):
    """With the device's own settings, and so in the precision that it prefers."""

    def __init__(self, path: str, threads: int | None, device: str) -> None:
        self._path, self._device = path, device
        self._settings = {} if threads is None else {"INFERENCE_NUM_THREADS": str(threads)}
        self.open(profiling=False)

    def open(self, *, profiling: bool) -> None:
        self._compile(self._device, self._settings | ({"PERF_COUNT": "YES"} if profiling else {}))

    def close(self) -> None:
        self._compiled = self._request = None

    def prepared(self, feed: Sequence[Any]) -> Callable[[], object]:
        with _refusing("failed"):
            for index, item in enumerate(feed):
                _fill(self._request.get_input_tensor(index), item)
        return self._infer

    def _infer(self) -> None:
        with _refusing("failed"):
            self._request.infer(share_outputs=True)

    def op_times(self, passes: int) -> list[tuple[str, float]]:
        for _ in range(passes):
            self.play()
        ran = (node for node in self._request.profiling_info if node.status == openvino.ProfilingInfo.Status.EXECUTED)
        return [(node.node_type, node.real_time.total_seconds()) for node in ran]


def devices() -> list[str]:
    return list(_CORE.available_devices)


def read(path: str) -> None:
    """Raises RuntimeRefusal if OpenVINO cannot read the model."""
    with _refusing("invalid"):
        _CORE.read_model(path)


def device_takes(path: str) -> bool:
    """Whether the device supports every node. Raises RuntimeRefusal if OpenVINO cannot read the model."""
    with _refusing("invalid"):
        model = _CORE.read_model(path)
    try:
        taken = _CORE.query_model(model, _DEVICE, _EXACT)
    except RuntimeError:
        return False
    return all(op.get_friendly_name() in taken for op in model.get_ops())


def version() -> str:
    return str(openvino.get_version())


def _special_name(kernel: Any, kind: str, products: set[str]) -> str | None:
    """None for a plain kernel. `products` has the names of the model's layers that multiply matrices."""
    if kind == "Subgraph":  # generated code, which is mostly for a chain of elementwise ops
        sources = kernel.get_rt_info()["originalLayersNames"].astype(str).split(",")
        return None if products.isdisjoint(sources) else "Subgraph for attention"
    if kind in _WEIGHT_PORTS:
        weights, results = kernel.get_input_element_type(_WEIGHT_PORTS[kind]), kernel.get_output_element_type(0)
        if weights.bitwidth < 32 and (kind != "Gather" or weights != results):
            return f"{kind} on {weights.to_string()} weights"
    if kind == "ScaledDotProductAttention" and kernel.get_output_size() > 1:
        return f"{kind} with its cache"
    if kind == "MemoryInput" and kernel.get_input_size():
        # The subgraph that gives a state its first value is compiled apart, and takes in only unshared constants.
        kinds = [value.node.get_rt_info()["layerType"].astype(str) for value in kernel.input_values()]
        return None if "Const" in kinds[1:] else "ReadValue with its own constants"
    return kind if kind in _FUSED else None


def _fill(tensor: Any, item: Any) -> None:
    """The request's own tensor is never replaced: an output that is just an input would point at freed memory."""
    tensor.shape = item.shape
    if not isinstance(item, Packed):
        openvino.Tensor(item).copy_to(tensor)
    elif item.data.size:
        tensor.data.reshape(-1).view(np.uint8)[:] = item.data


def _content(tensor: Any) -> Any:
    if tensor.element_type == openvino.Type.string:
        return np.asarray(tensor.str_data).astype(object)
    data = np.array(tensor.data).reshape(-1).view(np.uint8) if tensor.size else np.empty(0, np.uint8)
    return Packed(tensor.element_type.to_string(), tuple(tensor.shape), data)


@contextlib.contextmanager
def _refusing(otherwise: RefusalKind) -> Iterator[None]:
    """Gives OpenVINO's message on one line, without its places in C++ source."""
    try:
        yield
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        lines = (line.strip() for line in str(error).splitlines())
        said = " ".join(line for line in lines if line and not line.startswith(("Exception from ", "Check '")))
        kind = next((kind for words, kind in _KINDS.items() if words in str(error)), otherwise)
        raise RuntimeRefusal((said or str(error))[:600], kind) from error
