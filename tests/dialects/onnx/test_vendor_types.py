"""The type rules of ONNX Runtime's own ops, held against the runtime."""

from dataclasses import dataclass, field, replace

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import regraft
from regraft.dialects.onnx.ops.vendor import DOMAIN, TRAITS
from regraft.ir.sizes import symbols
from support import run
from support.type_oracle import Witness

SIZES = (
    {"b": 1, "s": 3, "p": 5, "t": 7, "total": 8, "last": 7},
    {"b": 2, "s": 1, "p": 4, "t": 9, "total": 3, "last": 2},
)


@dataclass
class Fed:
    """An input of the model. Its letters are dynamic sizes."""

    shape: tuple
    dtype: str = "float32"
    fill: str = "one"


def fed(*shape, dtype="float32"):
    return Fed(shape, dtype)


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def nibbles(*shape):
    return helper.make_tensor("", TensorProto.INT4, shape, bytes(int(np.prod(shape)) // 2), raw=True)


@dataclass
class Case:
    """`expected` has the shape of each output, with ? for a size of which nothing is proven and - for no output."""

    op: str
    inputs: list
    expected: str
    attributes: dict = field(default_factory=dict)


def bits(count=4, **others):
    return {"K": 32, "N": 6, "bits": count, "block_size": 16, **others}


def codes(*shape):
    return ones(*shape, dtype="uint8")


def tables(dtype, embedding=(), norm=()):
    """An operand each for words, positions, no segments, and the scale and the shift of the norm."""
    return [*[ones(*embedding, dtype=dtype)] * 2, None, *[ones(*norm, dtype=dtype)] * 2]


def quantized(*shape):
    return [fed(*shape, dtype="uint8"), *GRID]


X, IDS, PAST = fed("b", "s", 16), fed("b", "s", dtype="int32"), fed("b", 2, "p", 8)
GRID = [ones(), codes()]
LENGTHS = [Fed(("b",), "int32", "last"), Fed((), "int32", "total")]
HEADS, GROUPS = {"num_heads": 2}, {"num_heads": 4, "kv_num_heads": 2}
GATED = {"activation_type": "swiglu", "swiglu_fusion": 1}
WINDOWS, POOL = {"group": 2, "strides": [1, 2]}, {"kernel_shape": [3, 3], "strides": [1, 2]}
LAST = {"channels_last": 1}
CASES = [
    Case("MatMulNBits", [fed("b", "s", 32), ones(6, 2, 8, dtype="uint8"), ones(12)], "b,s,6", bits()),
    Case("MatMulNBits", [fed(32), ones(6, 2, 16, dtype="uint8"), ones(12)], "6", bits(8, accuracy_level=4)),
    Case("GatherBlockQuantized", [ones(5, 16, dtype="uint8"), IDS, ones(5, 2)], "b,s,32", {"block_size": 16}),
    Case(
        "GatherBlockQuantized",
        [ones(5, 16, dtype="uint8"), IDS, ones(5, 1, dtype="float16")],
        "b,s,16",
        {"block_size": 16, "bits": 8},
    ),
    Case("GatherBlockQuantized", [nibbles(5, 32), IDS, ones(5, 2)], "b,s,32", {"block_size": 16}),
    Case("GatherBlockQuantized", [nibbles(5, 32), IDS, ones(5, 2)], "5,b,s", {"block_size": 16, "gather_axis": -1}),
    *(Case(name, [X], "b,s,16") for name in ("Gelu", "FastGelu", "QuickGelu")),
    *(Case(name, [X, ones(16)], "b,s,16") for name in ("FastGelu", "BiasGelu", "SimplifiedLayerNormalization")),
    Case("SimplifiedLayerNormalization", [fed("b", 16, dtype="float16"), ones(16, dtype="float16")], "b,16"),
    Case("LayerNormalization", [X, ones(16), ones(16)], "b,s,16"),
    Case("SkipLayerNormalization", [X, fed(1, "s", 16), ones(16), ones(16)], "b,s,16 - - b,s,16"),
    Case("SkipSimplifiedLayerNormalization", [X, X, ones(16)], "b,s,16 - - b,s,16"),
    Case("EmbedLayerNormalization", [IDS, None, ones(4, 6), ones(9, 6), None, ones(6), ones(6), IDS], "b,s,6 b b,s,6"),
    Case(
        "QEmbedLayerNormalization",
        [IDS, None, *tables("uint8", (4, 6), (6,)), IDS, *tables("float32"), *tables("uint8")],
        "b,s,6 b",
    ),
    Case("RotaryEmbedding", [X, fed("b", "s", dtype="int64"), ones(9, 4), ones(9, 4)], "b,s,16"),
    Case("RotaryEmbedding", [fed("b", 2, "s", 8), ones(1, dtype="int64"), ones(9, 4), ones(9, 4)], "b,2,s,8"),
    Case(
        "MatMulBnb4", [fed("b", 32), codes(96), ones(12)], "b,6", {"K": 32, "N": 6, "block_size": 16, "quant_type": 1}
    ),
    Case("FusedMatMul", [X, fed("t", 16)], "b,s,t", {"transB": 1, "alpha": 0.5}),
    Case("FusedMatMul", [X, fed("s")], "b,16", {"transA": 1, "transB": 1}),
    Case("FusedMatMul", [fed("s", "b", 2, 4), fed(4, "b", 2, "t")], "b,2,s,t", {"transBatchA": 1, "transBatchB": 1}),
    Case("FusedMatMul", [fed(4, "b", "s"), fed("b", 4, "t")], "b,s,t", {"transBatchA": 1, "transA": 1}),
    Case("FusedGemm", [fed(4, "b"), ones(6, 4), ones(6)], "b,6", {"transA": 1, "transB": 1, "activation": "Relu"}),
    Case("QGemm", [*quantized("b", 4), *quantized(6, 4)], "b,6", {"transB": 1}),
    Case("QGemm", [*quantized(4, "b"), *quantized(4, 6), None, *GRID], "b,6", {"transA": 1}),
    Case("DynamicQuantizeMatMul", [X, codes(16, 6), *GRID], "b,s,6"),
    Case("MatMulIntegerToFloat", [fed("b", "s", 4, dtype="uint8"), codes(4, 6), ones(), ones()], "b,s,6"),
    Case(
        "DynamicQuantizeLSTM",
        [X, codes(2, 16, 12), codes(2, 3, 12), *[None] * 5, ones(2), codes(2), ones(2), codes(2)],
        "b,2,s,3 2,s,3 2,s,3",
        {"hidden_size": 3, "direction": "bidirectional"},
    ),
    Case("MoE", [fed("s", 16), fed("s", 2), ones(2, 64, 16), None, ones(2, 16, 32)], "s,16", GATED),
    Case(
        "QMoE",
        [fed("s", 16), fed("s", 2), codes(2, 64, 8), ones(2, 64), None, codes(2, 16, 16), ones(2, 16)],
        "s,16",
        GATED,
    ),
    Case("Attention", [X, ones(16, 24), ones(24)], "b,s,8", HEADS),
    Case("Attention", [X, ones(16, 20), ones(20)], "b,s,4", {"qkv_hidden_sizes": [8, 8, 4], **HEADS}),
    Case("Attention", [X, ones(16, 24), ones(24), None, fed(2, "b", 2, "p", 4)], "b,s,8 2,b,2,p+s,4", HEADS),
    Case(
        "QAttention",
        [quantized("b", "s", 16)[0], codes(16, 24), ones(24), ones(), ones(), *[None] * 3, fed(2, "b", 2, "p", 4)],
        "b,s,8 2,b,2,p+s,4",
        HEADS,
    ),
    Case("MultiHeadAttention", [X, fed("b", "t", 16), fed("b", "t", 6)], "b,s,6", HEADS),
    Case("MultiHeadAttention", [X, fed("b", "t", 16), fed("b", "t", 16)], "b,s,16 b,2,t,8 b,2,t,8", HEADS),
    Case("MultiHeadAttention", [X, PAST, PAST], "b,s,16", HEADS),
    Case("MultiHeadAttention", [X, X, X, None, None, None, PAST, PAST], "b,s,16 b,2,p+s,8 b,2,p+s,8", HEADS),
    # The present is longer than the past in the first run, and as long in the second.
    Case("GroupQueryAttention", [fed("b", "s", 32), X, X, PAST, PAST, *LENGTHS], "b,s,32 b,2,?,8 b,2,?,8", GROUPS),
    Case(
        "GroupQueryAttention", [fed("b", "s", 64), None, None, PAST, PAST, *LENGTHS], "b,s,32 b,2,?,8 b,2,?,8", GROUPS
    ),
    Case("FusedConv", [fed("b", 4, "t", 9), ones(6, 2, 3, 3)], "b,6,t-2,4", {"activation": "Relu", **WINDOWS}),
    Case("QLinearConv", [*quantized("b", 4, "t", 9), codes(6, 2, 3, 3), *GRID, *GRID], "b,6,t-2,4", WINDOWS),
    Case("QLinearConv", [*quantized("b", "t", 9, 4), codes(6, 2, 3, 3), *GRID, *GRID], "b,t-2,4,6", WINDOWS | LAST),
    Case("QLinearAveragePool", [*quantized("b", 4, "t", 9), *GRID], "b,4,t-2,4", POOL),
    Case("QLinearAveragePool", [*quantized("b", "t", 10, 4), *GRID], "b,t-2,5,4", POOL | LAST | {"ceil_mode": 1}),
    Case("QLinearGlobalAveragePool", [*quantized("b", 4, "t", 9), *GRID], "b,4,1,1"),
    Case("QLinearGlobalAveragePool", [*quantized("b", "t", 9, 4), *GRID], "b,1,1,4", LAST),
    *(Case(name, [*quantized("b", 1, 4), *quantized("s", 1), *GRID], "b,s,4") for name in ("QLinearAdd", "QLinearMul")),
    *(Case(name, [*quantized("b", 4), *GRID], "b,4") for name in ("QLinearLeakyRelu", "QLinearSigmoid")),
    Case("QLinearSoftmax", [*quantized("b", 4), *GRID], "b,4", {"opset": 13}),
    Case("QLinearWhere", [fed("b", 1, dtype="bool"), *quantized(1, "s"), *quantized(1), *GRID], "b,s"),
    Case("QLinearConcat", [*GRID, *quantized("b", "s"), *quantized("b", 2)], "b,s+2", {"axis": -1}),
    Case("QuantizeLinear", [X, ones()], "b,s,16"),
    Case("QuantizeLinear", [X, ones(), ones(dtype="int16")], "b,s,16"),
    Case("DequantizeLinear", quantized("b", 4), "b,4"),
]
IMAGE = fed("b", "s", "t", 16)
# The runtime has kernels for these on GPUs only.
GPU_CASES = [
    Case("GroupNorm", [IMAGE, ones(16), ones(16)], "b,s,t,16", {"groups": 2, "activation": 1}),
    Case("SkipGroupNorm", [IMAGE, ones(16), ones(16), IMAGE], "b,s,t,16 b,s,t,16", {"groups": 2, "activation": 1}),
    Case("BiasAdd", [X, ones(16), X], "b,s,16"),
    Case("BiasSplitGelu", [X, ones(16)], "b,s,8"),
    Case("NhwcConv", [fed("b", "t", 9, 4), ones(6, 3, 3, 2)], "b,t-2,4,6", WINDOWS),
    Case("MultiHeadAttention", [fed("b", "s", 2, 3, 8)], "b,s,16", HEADS),
    Case("MultiHeadAttention", [X, fed("b", "t", 2, 2, 8)], "b,s,16", HEADS),
]


def build(case):
    names = ["" if item is None else f"x{port}" for port, item in enumerate(case.inputs)]
    results = ["" if shape == "-" else f"y{port}" for port, shape in enumerate(case.expected.split())]
    domain = "" if case.op in ("LayerNormalization", "SimplifiedLayerNormalization") else DOMAIN
    node = helper.make_node(case.op, names, results, domain=domain, **case.attributes)
    graph = helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info(name) for name in results if name])
    for name, item in zip(names, case.inputs, strict=True):
        if isinstance(item, Fed):
            code = helper.np_dtype_to_tensor_dtype(np.dtype(item.dtype))
            graph.input.append(helper.make_tensor_value_info(name, code, item.shape))
        elif item is not None:
            graph.initializer.append(item if isinstance(item, TensorProto) else numpy_helper.from_array(item))
            graph.initializer[-1].name = name
    opsets = [helper.make_opsetid("", 21 if domain else 16), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def feed_of(case, sizes):
    return {
        f"x{port}": np.full([sizes.get(size, size) for size in item.shape], sizes.get(item.fill, 1), item.dtype)
        for port, item in enumerate(case.inputs)
        if isinstance(item, Fed)
    }


def written(value):
    if not value.name:
        return "-"
    if value.shape is None:
        return "*"
    return ",".join("?" if any(not atom.name for atom in symbols(dim)) else str(dim) for dim in value.shape)


def inferred(case):
    graph = regraft.load(build(case)).graph
    (node,) = graph.nodes
    assert [written(value).replace(" ", "") for value in node.outputs] == case.expected.split()
    assert all(value.dtype for value in graph.outputs)
    return graph


def with_fixed_sizes(case):
    inputs = [
        Fed(tuple(SIZES[0].get(size, size) for size in item.shape), item.dtype) if isinstance(item, Fed) else item
        for item in case.inputs
    ]
    return replace(case, inputs=inputs)


@pytest.mark.parametrize("case", GPU_CASES, ids=lambda case: case.op)
def test_shapes_are_those_that_the_runtime_infers(case):
    """It folds the Shape of a result away, and the node with it, before it looks for a kernel."""
    inferred(case)
    proto = build(with_fixed_sizes(case))
    shapes = [value.shape for value in regraft.load(proto).graph.outputs]
    for info in proto.graph.output:
        proto.graph.node.append(helper.make_node("Shape", [info.name], [f"{info.name}_shape"]))
        info.name += "_shape"
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    assert [tuple(shape) for shape in session.run(None, feed_of(case, SIZES[0]))] == shapes


@pytest.mark.parametrize("case", CASES + GPU_CASES, ids=lambda case: case.op)
def test_a_malformed_node_is_carried_along(case):
    scalars = [item if item is None else fed() for item in case.inputs]
    forms = [replace(case, inputs=inputs) for inputs in ([], case.inputs[:1], [None, *case.inputs[1:]], scalars)]
    forms += [replace(case, attributes=dict.fromkeys(case.attributes, wrong)) for wrong in ("text", 0, [1])]
    for form in forms:
        (node,) = regraft.load(build(form)).graph.nodes
        assert node.fault is None


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_inferred_types_are_the_runtimes(case):
    proto, graph = build(case), inferred(case)
    for sizes in SIZES:
        feed, witness = feed_of(case, sizes), Witness()
        for value in graph.inputs:
            witness.check(value, feed[value.name])
        for value, actual in zip(graph.outputs, run(proto, feed), strict=True):
            witness.check(value, actual)


def test_every_op_has_a_case():
    assert {case.op for case in CASES + GPU_CASES} == TRAITS.keys()
