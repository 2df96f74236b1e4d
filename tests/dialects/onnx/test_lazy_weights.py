"""Weights that stay inside the model's file, or wait in temporary ones. onnx reads what is written."""

import gc
import tempfile
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import regraft
from regraft.dialects.onnx import to_proto
from regraft.files.weights import weight_files
from support import cli, normal, parse, run

FEED = {"x": normal(2, 128), "flag": np.array(True)}


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr("regraft.dialects.onnx.io.reader._SMALLEST_LAZY", 0)


def weight(seed, name=""):
    return numpy_helper.from_array(normal(128, 128, seed=seed) / 11, name)


def everywhere():
    """A large tensor in each place where one can be."""
    text = """g (float[n, 128] x, bool flag) => (float[n, 128] y) {
        k = Constant <value = float {0}> ()  a = MatMul(x, raw)  b = MatMul(a, floats)  c = MatMul(b, k)
        d = own.Layer(c)  e = Mul(d, two)
        y = If (flag) <then_branch = t () => (float[n, 128] p) { p = MatMul(e, inner) },
                       else_branch = f () => (float[n, 128] q) { q = Neg(e) }> }
        <domain: "own", opset_import: ["": 18]>
        Layer (u) => (v) { w = Constant <value = float {0}> ()  v = MatMul(u, w) }"""
    proto = parse(text, domains='"own": 1', two=np.float32(2))
    floats = helper.make_tensor("floats", 1, [128, 128], normal(128, 128, seed=2).ravel() / 11)
    proto.graph.initializer.extend([weight(1, "raw"), floats])
    proto.graph.initializer[1].doc_string = "a note"
    proto.graph.node[0].attribute[0].t.CopyFrom(weight(3))
    proto.graph.node[-1].attribute[0].g.initializer.append(weight(4, "inner"))
    proto.functions[0].node[0].attribute[0].t.CopyFrom(weight(5))
    return proto


@pytest.fixture
def path(tmp_path):
    onnx.save(everywhere(), tmp_path / "in.onnx")
    return tmp_path / "in.onnx"


def test_what_no_pass_touched_comes_back_as_it_was(path):
    model = regraft.load(path, lazy=True)
    assert len(model.source.SerializeToString()) < 2000
    regraft.save(model, output := path.with_name("out.onnx"))
    assert onnx.load(output) == everywhere()
    np.testing.assert_array_equal(run(to_proto(model), FEED), run(everywhere(), FEED))


@pytest.mark.parametrize("weights", [None, "side.data"])
def test_the_result_is_that_of_a_model_in_memory(path, weights):
    results = []
    for lazy in (False, True):
        model = regraft.load(path, lazy=lazy)
        assert not regraft.optimize(model, ["inline-functions", "default"], verify=True).verification.unchecked
        regraft.save(model, output := path.with_name("out.onnx"), weights=weights)
        results.append(onnx.load(output))
    assert results[0] == results[1]
    np.testing.assert_allclose(run(results[1], FEED), run(everywhere(), FEED), rtol=1e-4, atol=1e-4)


def test_an_attribute_of_an_unknown_op_is_carried_along(tmp_path):
    proto = parse("g (float[2] x) => (float[2] y) { a = Identity(x)  y = own.Thing(a) }", domains='"own": 1')
    proto.graph.node[1].attribute.append(helper.make_attribute("tables", [weight(1), weight(2)]))
    onnx.save(proto, tmp_path / "m.onnx")
    assert cli("optimize", tmp_path / "m.onnx", "-o", tmp_path / "m.onnx", "--no-verify").exit_code == 0
    assert [node.attribute for node in onnx.load(tmp_path / "m.onnx").graph.node] == [proto.graph.node[1].attribute]


def test_only_a_lazy_model_minds_that_its_file_is_overwritten(path):
    eager, lazy = regraft.load(path), regraft.load(path, lazy=True)
    path.write_bytes(b"gone")
    assert to_proto(eager) == everywhere()
    with pytest.raises(regraft.RegraftError, match="has changed since the model was loaded"):
        to_proto(lazy)


def test_a_lazy_model_outlasts_being_saved_over_its_own_file(path):
    model = regraft.load(path, lazy=True)
    for _ in range(2):
        regraft.save(model, path)
    assert onnx.load(path) == everywhere()


@pytest.mark.parametrize(("cut", "message"), [("file", "cut short"), ("tensor", "needs 65536 bytes, not 65532")])
def test_damage_is_named_as_in_a_model_in_memory(path, cut, message):
    proto = everywhere()
    proto.graph.initializer[1].raw_data = proto.graph.initializer[1].raw_data[: -4 if cut == "tensor" else None]
    path.write_bytes(proto.SerializeToString()[: 100_000 if cut == "file" else None])
    with pytest.raises(regraft.RegraftError, match=message):
        regraft.load(path, lazy=True)


def test_computed_weights_do_not_pile_up(tmp_path, monkeypatch):
    count, width = 24, 256
    body = " ".join(f"m{i} = MatMul(y{i}, w{i})  s{i} = Mul(m{i}, k)  y{i + 1} = Tanh(s{i})" for i in range(count))
    weights = {f"w{i}": normal(width, width, seed=i) / 16 for i in range(count)}
    proto = parse(f"g (float[1, 256] y0) => (float[1, 256] y{count}) {{ {body} }}", k=np.float32(0.9), **weights)
    onnx.save(proto, tmp_path / "in.onnx")
    regraft.optimize(regraft.load(proto), verify=False)  # so that imports are not counted
    monkeypatch.setattr("regraft.files.spilling._KEPT_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tracemalloc.start()
    try:
        model = regraft.load(tmp_path / "in.onnx", lazy=True)
        regraft.optimize(model, verify=False)
        regraft.save(model, tmp_path / "out.onnx")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "in.onnx").stat().st_size / 2
    result, feed = onnx.load(tmp_path / "out.onnx"), {"y0": normal(1, width)}
    assert (len(result.graph.node), len(weight_files(model))) == (2 * count, count)
    np.testing.assert_allclose(run(result, feed), run(proto, feed), atol=1e-5)
    del model
    gc.collect()
    assert sorted(item.name for item in tmp_path.iterdir()) == ["in.onnx", "out.onnx"]
