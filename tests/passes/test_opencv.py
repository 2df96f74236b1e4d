"""The target `opencv4`, judged by OpenCV itself. It runs in a child process, since some models crash it."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest

import regraft
from regraft.dialects.onnx import to_proto
from regraft.testing.checks import failure_text, steps_of
from regraft.testing.search import examine
from regraft_passes.opencv import LOWERINGS, OPENCV4
from support import load, normal, ops, parse, run

WEIGHTS = {
    "bias": normal(4),
    "matrix": normal(4, 4),
    "column": normal(4, 1),
    "filters": normal(4, 1, 3, 3),
    "token": normal(1, 1, 4),
    "causal": np.tri(4, dtype=bool),
    "counts": np.arange(16).reshape(4, 4),
    "doubling": np.float32([1, 1, 2, 2]),
    "half": np.float32(0.5),
    "one": np.float32(1),
    "root": np.float32(2**0.5),
    "outer": np.array([0, 3]),
}
IMAGE = "float[1, 4, 6, 6] x"

# The inputs and the nodes of models that OpenCV refuses or gets wrong as they are.
MODELS = {
    "constant mask": ("float[2, 4, 4] x", "y = Where(causal, x, half)"),
    "constant mask of integers": ("int64[4, 4] x", "y = Where(causal, counts, x)"),
    "padding mask": ("int64[2, 4] x", "b = Cast<to=9>(x) u = Unsqueeze(b, outer) y = Cast<to=1>(u)"),
    "truncation": ("float[4, 4] x", "y = Cast<to=7>(x)"),
    "computed vector": ("float[4, 4] x", "m = ReduceMean<axes=[1], keepdims=0>(x) y = Sub(x, m)"),
    "softmax of a vector": ("float[4] x", "s = Softmax(x) y = Mul(s, bias)"),
    "vector of indices": ("int64[3] x", "g = Gather(matrix, x) y = Softmax<axis=1>(g)"),
    "shared vector": ("float[4, 4] x", "a = Mul(x, bias) t = Tanh(a) y = Gemm(t, matrix, bias)"),
    "tied embedding": ("int64[2, 4] x", "g = Gather(matrix, x) y = MatMul(g, matrix)"),
    "three reduced axes": (IMAGE, "y = ReduceMean<axes=[1, 2, 3]>(x)"),
    "dilated depthwise": (IMAGE, "y = Conv<group=4, dilations=[2, 2], pads=[1, 1, 1, 1]>(x, filters)"),
    "counted pads": (IMAGE, "y = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1>(x)"),
    "default modes": (IMAGE, 'y = Resize(x, "", doubling)'),
    "gate": (IMAGE, "p = GlobalAveragePool(x) g = HardSigmoid<alpha=0.16666667, beta=0.5>(p) y = Mul(g, x)"),
    "swapped gelu": ("float[4, 4] x", "d = Div(x, root) e = Erf(d) a = Add(one, e) m = Mul(x, a) y = Mul(half, m)"),
    "unit length": ("float[2, 4, 4] x", "n = ReduceL2<axes=[-1]>(x) y = Div(x, n)"),
    "almost a softplus": ("float[4, 4] x", "e = Exp(x) a = Add(e, half) y = Log(a)"),
    "bias that broadcasts": ("float[4, 4] x", "p = MatMul(x, column) y = Add(p, bias)"),
    "class token": ("float[1, 4, 4] x", "y = Concat<axis=1>(token, x)"),
}  # fmt: skip

# Each model gets a process of its own, so that a crash ends only that one.
CHILD = """
import os, pickle, sys, cv2, numpy
for path in sys.argv[1:]:
    if not os.fork():
        model, x = pickle.load(open(path, "rb"))
        net = cv2.dnn.readNetFromONNX(numpy.frombuffer(model, numpy.uint8))
        net.setInput(x)
        numpy.save(path + ".npy", net.forward())
        os._exit(0)
    os.wait()
"""


def proto_of(inputs, nodes):
    weights = {name: np.asarray(array) for name, array in WEIGHTS.items() if name in nodes}
    return onnx.shape_inference.infer_shapes(parse(f"g ({inputs}) => (y) {{ {nodes} }}", 17, 8, **weights))


def feed_of(proto):
    tensor = proto.graph.input[0].type.tensor_type
    x = 2 * normal(*(dim.dim_value for dim in tensor.shape.dim), seed=1)
    return x if tensor.elem_type == onnx.TensorProto.FLOAT else np.int64(np.abs(x) * 2) % 4


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """OpenCV's result for each model, before and after it is made legal. There is no file where OpenCV failed."""
    folder = tmp_path_factory.mktemp("opencv")
    for name, text in MODELS.items():
        proto = proto_of(*text)
        onnx.save(proto, folder / "model.onnx")
        regraft.optimize(model := regraft.load(folder / "model.onnx"), target=OPENCV4)
        for stage, version in (("before", proto), ("after", to_proto(model))):
            (folder / f"{name}.{stage}").write_bytes(pickle.dumps((version.SerializeToString(), feed_of(proto))))
    paths = [*folder.glob("*.before"), *folder.glob("*.after")]
    subprocess.run([sys.executable, "-c", CHILD, *paths], check=True, cwd=folder, timeout=300)
    return folder


def is_right(path, expected):
    result = np.load(path) if path.exists() else np.zeros(0)
    return result.shape in (expected.shape, (*expected.shape, 1)) and np.allclose(
        result.reshape(expected.shape), expected, rtol=1e-4, atol=1e-5
    )


@pytest.mark.skipif(sys.platform == "win32", reason="the child process forks")
@pytest.mark.parametrize("name", MODELS)
def test_opencv_gets_a_model_right_only_once_it_is_legal(name, folder):
    proto = proto_of(*MODELS[name])
    [expected] = run(proto, {"x": feed_of(proto)})
    assert not is_right(folder / f"{name}.before.npy", expected)
    assert is_right(folder / f"{name}.after.npy", expected)


@pytest.mark.parametrize("name", ["constant mask", "gate", "tied embedding"])
def test_a_second_run_leaves_the_ways_around_in_place(name, tmp_path):
    onnx.save(proto_of(*MODELS[name]), tmp_path / "model.onnx")
    assert regraft.optimize(model := regraft.load(tmp_path / "model.onnx"), target=OPENCV4).rewrites
    assert not regraft.optimize(model, target=OPENCV4).rewrites


def test_pads_that_do_not_count_leave_the_pool():
    model = load(f"g ({IMAGE}) => (y) {{ y = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(x) }}")
    regraft.optimize(model, target=OPENCV4, verify=True)
    assert ops(model)[:2] == ["Pad", "AveragePool"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("g (int64[2, 2] x, int64[2, 2] z) => (y) { y = Div(x, z) }", "only on floats"),
        ("g (int64[2, 2] x) => (y) <int64 big = {16777217}> { y = Add(x, big) }", "cannot hold its integers"),
        ("g (float[n, 2] x) => (y) { y = Relu(x) }", "not fixed"),
    ],
)
def test_what_opencv_would_get_wrong_is_refused(text, reason):
    with pytest.raises(regraft.RegraftError, match=reason):
        regraft.optimize(load(text), target=OPENCV4)


@pytest.mark.parametrize(("item", "step"), steps_of([LOWERINGS]), ids=[step.name for step in LOWERINGS.steps])
def test_each_lowering_fires_and_is_right(item, step, tmp_path):
    outcome = examine(item, step, cases=6)
    assert not outcome.failed, failure_text(outcome, tmp_path)
    assert outcome.fired
