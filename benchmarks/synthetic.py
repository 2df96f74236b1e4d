"""Models of any size, each large in another way."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node
_IMAGE = ["batch", 4, 2, 2]


def deep(nodes: int) -> onnx.ModelProto:
    """One long chain. Of each ten nodes, a Conv and a Tanh are needed."""
    random = np.random.default_rng(0)
    weights = {"first": np.array([0]), "others": np.array(_IMAGE[1:])}
    chain, last = [], "x"
    for block in range(nodes // 10):
        names = [f"{kind}{block}" for kind in ("conv", "sum", "nhwc", "nchw", "shape", "batch", "target", "same")]
        conv, biased, nhwc, nchw, shape, batch, target, same = names
        weights[f"filter{block}"] = random.normal(0, 0.3, (4, 4, 1, 1)).astype(np.float32)
        weights[f"bias{block}"] = random.normal(0, 1, (1, 4, 1, 1)).astype(np.float32)
        chain += [
            node("Conv", [last, f"filter{block}"], [conv]),
            node("Add", [conv, f"bias{block}"], [biased]),
            node("Transpose", [biased], [nhwc], perm=[0, 2, 3, 1]),
            node("Transpose", [nhwc], [nchw], perm=[0, 3, 1, 2]),
            node("Shape", [nchw], [shape]),
            node("Gather", [shape, "first"], [batch]),
            node("Concat", [batch, "others"], [target], axis=0),
            node("Reshape", [nchw, target], [same]),
            node("Identity", [same], [f"copy{block}"]),
            node("Tanh", [f"copy{block}"], [last := f"y{block}"]),
        ]
    return _model(chain, [numpy_helper.from_array(array, name) for name, array in weights.items()], last)


def many_consumers(count: int) -> onnx.ModelProto:
    """One value that `count` nodes read, through an Identity that can go."""
    weights = [numpy_helper.from_array(np.array(i + 2, np.float32), f"limit{i}") for i in range(count)]
    nodes, last = [node("Identity", ["x"], ["shared"])], "x"
    for i in range(count):
        nodes += [
            node("Div", ["shared", f"limit{i}"], [f"part{i}"]),
            node("Max", [last, f"part{i}"], [last := f"y{i}"]),
        ]
    return _model(nodes, weights, last)


def many_inputs(count: int) -> onnx.ModelProto:
    """One Concat of `count` values, each of which arrives through an Identity that can go."""
    nodes, last = [], "x"
    for i in range(count):
        nodes += [node("Sin", [last], [last := f"wave{i}"]), node("Identity", [last], [f"part{i}"])]
    nodes.append(node("Concat", [f"part{i}" for i in range(count)], ["y"], axis=0))
    return _model(nodes, [], "y", [None, *_IMAGE[1:]])


def growing_concat(nodes: int) -> onnx.ModelProto:
    """A chain of Concats, each of which appends one more part."""
    chain, last = [], "x"
    for i in range(nodes // 2):
        chain += [
            node("Mul", ["x", f"factor{i}"], [f"part{i}"]),
            node("Concat", [last, f"part{i}"], [last := f"y{i}"], axis=0),
        ]
    weights = [numpy_helper.from_array(np.array(i + 2, np.float32), f"factor{i}") for i in range(nodes // 2)]
    return _model(chain, weights, last, [None, *_IMAGE[1:]])


def many_bodies(count: int) -> onnx.ModelProto:
    """A chain of Ifs, with `count` bodies in all, each of which reads an outer value and holds a needless node."""

    def body(op: str, source: str, name: str) -> onnx.GraphProto:
        nodes = [node("Identity", [source], [f"{name}_copy"]), node(op, [f"{name}_copy"], [name])]
        return helper.make_graph(nodes, name, [], [_declared(name, _IMAGE)])

    nodes = [node("ReduceSum", ["x"], ["total"], keepdims=0), node("Greater", ["total", "zero"], ["positive"])]
    last = "x"
    for i in range(count // 2):
        branches = {"then_branch": body("Sin", last, f"then{i}"), "else_branch": body("Cos", last, f"else{i}")}
        nodes.append(node("If", ["positive"], [last := f"y{i}"], **branches))
    return _model(nodes, [numpy_helper.from_array(np.array(0, np.float32), "zero")], last)


def write_heavy(path: Path, gib: int) -> None:
    """Few nodes, and `gib` GiB of weights in a side file."""
    random, width = np.random.default_rng(0), 2048
    side, nodes, weights, last = path.with_name(f"{path.name}.data"), [], [], "x"
    with side.open("wb") as file:
        for i in range(gib * 2**30 // (4 * width * width)):
            data = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
            weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=data.shape)
            weight.data_location = TensorProto.EXTERNAL
            for key, content in {"location": side.name, "offset": file.tell(), "length": data.nbytes}.items():
                weight.external_data.add(key=key, value=str(content))
            data.tofile(file)
            weights.append(weight)
            nodes += [
                node("MatMul", [last, f"w{i}"], [f"product{i}"]),
                node("Identity", [f"product{i}"], [f"copy{i}"]),
                node("Tanh", [f"copy{i}"], [last := f"y{i}"]),
            ]
    onnx.save(_model(nodes, weights, last, ["batch", width], ["batch", width]), path)


def write_single(path: Path, gib: int, is_scaled: bool = False) -> None:
    """The weights are inside the one file. If it `is_scaled`, each has a factor to be folded into it."""
    random, width = np.random.default_rng(0), 2048
    nodes, weights, last = [], [numpy_helper.from_array(np.array(0.9, np.float32), "factor")], "x"
    for i in range(gib * 2**30 // (4 * width * width)):
        data = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        weights.append(numpy_helper.from_array(data, f"w{i}"))
        middle = ("Mul", [f"product{i}", "factor"]) if is_scaled else ("Identity", [f"product{i}"])
        nodes += [
            node("MatMul", [last, f"w{i}"], [f"product{i}"]),
            node(*middle, [f"middle{i}"]),
            node("Tanh", [f"middle{i}"], [last := f"y{i}"]),
        ]
    onnx.save(_model(nodes, weights, last, ["batch", width], ["batch", width]), path)


def _declared(name: str, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _model(
    nodes: Sequence[onnx.NodeProto],
    weights: Sequence[TensorProto],
    output: str,
    output_shape: Sequence[int | str | None] = _IMAGE,
    input_shape: Sequence[int | str | None] = _IMAGE,
) -> onnx.ModelProto:
    graph = helper.make_graph(
        nodes, "synthetic", [_declared("x", input_shape)], [_declared(output, output_shape)], weights
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
