"""The meaning of a defined op: the runtime's if it has the op, and the same whatever was loaded first."""

import subprocess
import sys

import numpy as np
import onnx
import openvino.opset16 as opset
import pytest

import regraft
from regraft import Var, define_op, rule
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as layer
from regraft.execute.sessions.state import run_frames
from regraft.ir import ops as definitions
from support import load, ops, parse
from support import openvino_models as ir

x = Var("x")
SILU = "g (float[8] x) => (float[8] y) { s = Sigmoid(x)  y = Mul(x, s) }"
PLUGIN = """
import regraft
regraft.define_op("Scale", domain="test.order", type_rule=lambda x: x, kernel=lambda x: x * {factor})
"""
SCALED = "g (float[2] x) => (float[2] y) { s = test.order.Scale(x)  i = Identity(s)  y = Neg(i) }"


@pytest.fixture(autouse=True)
def own_definitions(monkeypatch):
    regraft.optimize(load(SILU), verify=False)  # the built-in plugin defines its ops only once
    monkeypatch.setattr(definitions, "_defined", definitions.defined_ops())


def silu(x, **_):
    return x / (1 + np.exp(-x))


def fused(domain, kernel, **attributes):
    quick_gelu = define_op("QuickGelu", domain=domain, type_rule=lambda x, **_: x, kernel=kernel)
    fuse = rule(x * op.Sigmoid(x), numerics="rounding", name="fuse")(lambda x: quick_gelu(x, **attributes))
    model = load(SILU)
    verification = regraft.optimize(model, [fuse]).verification
    assert ops(model) == ["QuickGelu"]
    return verification


@pytest.mark.parametrize("kernel", [silu, None])
def test_the_runtime_judges_an_op_that_it_has(kernel):
    verification = fused("com.microsoft", kernel, alpha=1.0)
    assert verification.status == "passed"
    assert "stood in" not in verification.summary
    with pytest.raises(regraft.VerificationError, match="rule 'fuse'"):
        fused("com.microsoft", kernel)


def test_a_kernel_does_not_cover_up_a_node_that_the_runtime_rejects():
    with pytest.raises(regraft.VerificationError, match="no_such_attribute"):
        fused("com.microsoft", silu, alpha=1.0, no_such_attribute=1)


def test_the_summary_says_when_a_kernel_stood_in():
    assert "kernel stood in for test.vendor::QuickGelu" in fused("test.vendor", silu).summary


def test_an_op_that_nothing_can_run_is_not_called_verified():
    with pytest.raises(regraft.VerificationError, match="QuickGelu"):
        fused("test.vendor", None)


def test_a_kernel_stands_in_on_ir(tmp_path):
    given = ir.parameter("x", [8])
    path = ir.saved(tmp_path / "model.xml", [opset.negative(opset.tanh(opset.abs(given)))], [given])

    def lowered(kernel):
        fast = define_op("FastTanh", domain="extension", type_rule=lambda x: x, kernel=kernel, dialect="openvino")
        lower = rule(layer.Tanh(x), numerics="rounding", name="lower")(lambda x: fast(x))
        return regraft.optimize(regraft.load(path), [lower], verify=True)

    assert "kernel stood in for extension::FastTanh" in lowered(np.tanh).verification.summary
    with pytest.raises(regraft.VerificationError, match="rule 'lower'"):
        lowered(np.sin)


def plugin(folder, factor):
    path = folder / f"times_{factor}.py"
    path.write_text(PLUGIN.format(factor=factor))
    return path


def scaled(text=SCALED):
    return load(text, domains='"test.order": 1, "local": 1')


def test_a_plugin_may_come_after_the_model(tmp_path):
    early = scaled()
    assert early.graph.value("s").dtype is None
    summaries = []
    for make in (lambda: early, scaled):
        model = make()
        summaries.append(regraft.optimize(model, plugins=[plugin(tmp_path, 2)], verify=True).verification.summary)
        assert str(model.graph.value("s").type) == str(model.graph.value("x").type)
    assert summaries[0] == summaries[1]


def test_a_late_definition_reaches_into_functions(tmp_path):
    model = scaled(
        """g (float[2] x) => (float[2] y) { unused = local.f(x)  y = Neg(x) }
        <domain: "local", opset_import: ["": 18, "test.order": 1]> f (v) => (r) { r = test.order.Scale(v) }"""
    )
    regraft.optimize(model, ["remove-dead-code"], plugins=[plugin(tmp_path, 2)], verify=True)
    assert ops(model) == ["Neg"]


def test_the_plugin_that_is_named_gives_the_meaning(tmp_path):
    model = scaled()
    for factor in (2, 3, 2):
        regraft.optimize(model, plugins=[plugin(tmp_path, factor)], verify=False)
        assert next(run_frames(model, [{"x": np.float32([1, 2])}], {}))["y"].tolist() == [-factor, -2 * factor]
    with pytest.raises(regraft.UsageError, match="defined both by"):
        regraft.optimize(model, plugins=[plugin(tmp_path, 2), plugin(tmp_path, 3)])


def test_a_built_in_op_is_known_on_the_first_load(tmp_path):
    text = """g (float[5, 2] table) => (float[?, ?] y)
        <int64[3] ids = {0, 1, 4}, int64[3] segments = {0, 0, 1}, int64 count = {2}, int64 default = {0}> {
        m = regraft.EmbeddingSegmentsMean(table, ids, segments, count, default)  i = Identity(m)  y = Neg(i) }"""
    onnx.save(parse(text, domains='"regraft": 1'), tmp_path / "model.onnx")
    program = """
import regraft
for _ in range(2):
    model = regraft.load("model.onnx")
    print(model.graph.value("m").rank, regraft.optimize(model).verification.status)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "2 passed\n" * 2
