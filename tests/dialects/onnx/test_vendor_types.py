"""The type rules of ONNX Runtime's own ops, held against the runtime."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import regraft
from regraft.dialects.onnx.ops.vendor import DOMAIN, TRAITS
from regraft.ir.sizes import symbols
from support import run
from support.type_oracle import Witness

SIZES = ({"b": 2, "s": 3, "p": 5, "t": 7}, {"b": 1, "s": 1, "p": 4, "t": 9})


@dataclass
class Fed:
    """An input of the model. Its letters are dynamic sizes."""

    shape: tuple
    dtype: str = "float32"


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


IDS = fed("b", "s", dtype="int32")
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
]


def build(case):
    names = ["" if item is None else f"x{port}" for port, item in enumerate(case.inputs)]
    results = ["" if shape == "-" else f"y{port}" for port, shape in enumerate(case.expected.split())]
    node = helper.make_node(case.op, names, results, domain=DOMAIN, **case.attributes)
    graph = helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info(name) for name in results if name])
    for name, item in zip(names, case.inputs, strict=True):
        if isinstance(item, Fed):
            code = helper.np_dtype_to_tensor_dtype(np.dtype(item.dtype))
            graph.input.append(helper.make_tensor_value_info(name, code, item.shape))
        elif item is not None:
            graph.initializer.append(item if isinstance(item, TensorProto) else numpy_helper.from_array(item))
            graph.initializer[-1].name = name
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def feed_of(case, sizes):
    return {
        f"x{port}": np.ones([sizes.get(size, size) for size in item.shape], item.dtype)
        for port, item in enumerate(case.inputs)
        if isinstance(item, Fed)
    }


def written(value):
    if not value.name:
        return "-"
    if value.shape is None:
        return "*"
    return ",".join("?" if any(not atom.name for atom in symbols(dim)) else str(dim) for dim in value.shape)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_inferred_types_are_the_runtimes(case):
    proto = build(case)
    graph = regraft.load(proto).graph
    (node,) = graph.nodes
    assert [written(value).replace(" ", "") for value in node.outputs] == case.expected.split()
    assert all(value.dtype for value in graph.outputs)
    for sizes in SIZES:
        feed, witness = feed_of(case, sizes), Witness()
        for value in graph.inputs:
            witness.check(value, feed[value.name])
        for value, actual in zip(graph.outputs, run(proto, feed), strict=True):
            witness.check(value, actual)


def test_every_op_has_a_case():
    assert {case.op for case in CASES} == TRAITS.keys()
