"""Folds an op that has no kernel of ours, if ONNX Runtime and onnx's reference evaluator agree on the result."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from regraft.dialects.onnx.io.encoder import encode_node
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import write_tensor
from regraft.dialects.onnx.io.types import read_type
from regraft.dialects.onnx.io.versions import ir_version_for
from regraft.dialects.onnx.kernels import MAX_ELEMENTS
from regraft.dialects.onnx.sessions import RUNTIME
from regraft.errors import RuntimeRefusal
from regraft.ir.nodes import Node
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType, TensorType

# The reference evaluator loops in Python, so the inputs and outputs together have at most this many elements,
MAX_REFERENCE_ELEMENTS = 2**16
# and those elements times the longest axis or window are at most this many.
MAX_REFERENCE_WORK = 2**24

# The shapes of their outputs depend on the data, but cannot be much larger than the inputs.
_SELECTING = frozenset({"Unique", "NonMaxSuppression", "StringNormalizer", "StringSplit", "NonZero"})
# The work depends on the data, and has no bound in the shapes.
_UNBOUNDED = frozenset({"RoiAlign", "MaxRoiPool", "ImageDecoder", "RegexFullMatch"})
_TOLERANCES = {DType.F64: 1e-6, DType.F32: 1e-4, DType.F16: DType.F16.eps, DType.BF16: 2**-7}


def agreed_outputs(node: Node, inputs: Sequence[Array | None]) -> list[Array] | None:
    """ONNX Runtime's outputs for these `node.inputs`."""
    given = [array for array in inputs if array is not None]
    # ONNX Runtime's kernels are not to be trusted with empty tensors. To Resize, one is an operand left out.
    if not all(array.size for array in (given[:1] if node.op == "Resize" else given)):
        return None
    if node.op == "Resize" and (plane := _one_plane(node, inputs)) is not None:
        return _outputs(node, inputs) if _agreed(node, plane) else None
    if any(value.shape and math.prod(_numbers(value.shape)) > MAX_REFERENCE_ELEMENTS for value in node.outputs):
        return None
    return _agreed(node, inputs)


def _one_plane(node: Node, inputs: Sequence[Array | None]) -> list[Array | None] | None:
    """The operands of a Resize for one of the planes that it treats alike, such as the channels of a position table.

    Its numbers are made up and far from 0, so that no sum cancels to noise.
    """
    x, shape = inputs[0], node.output.shape
    if x is None or shape is None or _numbers(shape) != shape or math.prod(_numbers(shape)) > MAX_ELEMENTS:
        return None
    untouched = [old == new for old, new in zip(x.shape, shape, strict=True)]
    if x.dtype.kind != "f" or not np.isfinite(x).all() or not any(untouched):
        return None
    plane = np.random.default_rng(0).uniform(1, 2, np.where(untouched, 1, x.shape)).astype(x.dtype)
    operands = [plane, *inputs[1:]]
    if len(operands) > 3 and (sizes := operands[3]) is not None and sizes.size:
        if node.attribute("keep_aspect_ratio_policy", "stretch") != "stretch":
            return None
        operands[3] = np.where([untouched[axis] for axis in node.attribute("axes", range(x.ndim))], 1, sizes)
    return operands


def _outputs(node: Node, inputs: Sequence[Array | None]) -> list[Array] | None:
    try:
        return list(RUNTIME.open_message(_typed_model(node, inputs).SerializeToString()).run({}).values())
    except RuntimeRefusal:
        return None


def _agreed(node: Node, inputs: Sequence[Array | None]) -> list[Array] | None:
    given = [array for array in inputs if array is not None]
    if node.op in _UNBOUNDED or not _is_affordable(node, [array.shape for array in given]):
        return None
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            model = _typed_model(node, inputs)
            types = [read_type(info.type) for info in model.graph.output]
            shapes = [type.shape if isinstance(type, TensorType) else None for type in types]
            if node.op not in _SELECTING and any(shape is None or None in shape for shape in shapes):
                return None
            if not _is_affordable(node, [*(array.shape for array in given), *(_numbers(s or ()) for s in shapes)]):
                return None
            results = list(RUNTIME.open_message(model.SerializeToString()).run({}).values())
            references = _run_reference(model)
            if not all(_agree(a, np.asarray(b)) for a, b in zip(results, references, strict=True)):
                return None
    except Exception:  # both raise many unrelated classes for what they cannot run
        return None
    named = iter(results)
    return [next(named) if value.name else np.zeros(0, (value.dtype or DType.F32).numpy) for value in node.outputs]


def _numbers(items: Any) -> tuple[int, ...]:
    return tuple(item for item in items if isinstance(item, int)) if isinstance(items, tuple) else ()


def _is_affordable(node: Node, shapes: Sequence[tuple[int, ...]]) -> bool:
    elements = sum(math.prod(dim or 1 for dim in shape) for shape in shapes)
    pads = _numbers(node.attribute("pads"))
    padding = math.prod(1 + abs(begin) + abs(end) for begin, end in zip(pads, pads[len(pads) // 2 :], strict=False))
    kernel = _numbers(node.attribute("kernel_shape"))
    if "Conv" in node.op:
        kernel = max((shape[1:] for shape in shapes[1:4]), key=math.prod, default=())
    window = math.prod(kernel) * math.prod(_numbers(node.attribute("dilations")))
    counts = _numbers(tuple(node.attribute(name) for name in ("size", "max_skip_count", "max_gram_length")))
    longest = max([window, padding, *counts, *(dim for shape in shapes for dim in shape)])
    return elements <= MAX_REFERENCE_ELEMENTS and elements * longest <= MAX_REFERENCE_WORK


def _typed_model(node: Node, inputs: Sequence[Array | None]) -> pb.ModelProto:
    """A model of the one node, whose outputs have the types that onnx infers from the data."""
    import onnx.shape_inference

    opset = node.graph.opsets[""]
    model = pb.ModelProto(ir_version=ir_version_for(opset))
    model.opset_import.add(domain="", version=opset)
    graph = model.graph
    graph.name = "fold"
    graph.node.append(encode_node(node))
    proto = graph.node[0]
    proto.domain = ""
    proto.input[:] = ["" if array is None else f"input{index}" for index, array in enumerate(inputs)]
    proto.output[:] = [value.name and f"output{index}" for index, value in enumerate(node.outputs)]
    for name, array in zip(proto.input, inputs, strict=True):
        if array is not None:
            write_tensor(Tensor.of(array), graph.initializer.add(name=name))
    for name in filter(None, proto.output):
        graph.output.add(name=name)
    return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


def _run_reference(model: pb.ModelProto) -> Sequence[Any]:
    from onnx.reference import ReferenceEvaluator

    return list(ReferenceEvaluator(model).run(None, {}))


def _agree(result: Array, reference: Array) -> bool:
    dtype = DType.of(result.dtype)
    if result.shape != reference.shape:
        return False
    if not dtype.is_float:
        return bool(result.tolist() == reference.tolist())
    # Element by element: a sum that cancels to noise in one of the two is not folded.
    tolerance = _TOLERANCES.get(dtype, 0.0)
    return bool(np.allclose(result.astype(np.float64), reference.astype(np.float64), tolerance, 0, equal_nan=True))
