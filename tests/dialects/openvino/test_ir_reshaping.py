"""An optimized IR can be given other input sizes wherever the original can. OpenVINO's `reshape` is the judge."""

import xml.etree.ElementTree as ElementTree

import numpy as np
import openvino as ov
import openvino.opset16 as o
import pytest

import regraft
from regraft import Decline, Var, generic, rule
from support import cli, normal
from support.openvino_models import const, layers, parameter, rewritten, run, saved

SHAPE = (1, 4, 6)


def size(x, axis):
    return o.gather(o.shape_of(x), [axis], 0)


def computed_target(x):
    return o.softmax(o.reshape(x, o.concat([size(x, 0), const([8, 3])], 0), False), 1)


def mean_by_hand(x):
    return o.divide(o.reduce_sum(x, [1], True), o.convert(size(x, 1), "f32"))


def classifier(x):
    """OpenVINO frees the batch in a constant target ahead of a MatMul."""
    product = o.matmul(o.reshape(x, [1, 24], False), const(normal(24, 5)), False, False)
    return o.divide(product, o.convert(size(product, 0), "f32"))


def flattened(x):
    """It also frees the constant length of a vector."""
    vector = o.reshape(x, [24], False)
    return o.divide(vector, o.convert(o.shape_of(vector), "f32"))


def without_rule(x):
    """Only the ports of the file say what shape a DFT has."""
    return o.shape_of(o.rdft(x, const([2])))


def recurrent(x):
    weights = [const(normal(*shape)) for shape in ((2, 9, 6), (2, 9, 3), (2, 9))]
    layer = o.gru_sequence(x, const(normal(1, 2, 3)), size(x, 1), *weights, 3, "bidirectional")
    return o.concat([o.shape_of(output) for output in layer.outputs()], 0)


def in_a_branch(x):
    inner, other = parameter("a", SHAPE), parameter("b", SHAPE)
    results = [o.result(mean_by_hand(inner)), o.result(o.reduce_max(other, [1], True))]
    branch = o.if_op(o.less(o.reduce_min(x, [0, 1, 2]), const(0, "f")).output(0))
    branch.set_then_body(ov.Model(results[:1], [inner]))
    branch.set_else_body(ov.Model(results[1:], [other]))
    branch.set_input(x.output(0), inner, other)
    return branch.set_output(*results)


CASES = {
    "computed target": (computed_target, (2, 4, 6)),
    "size as a number": (mean_by_hand, (1, 7, 6)),
    "computed broadcast": (lambda x: o.broadcast(const(normal(6)), o.shape_of(x)), (3, 2, 6)),
    "broadcast to the same shape": (lambda x: o.relu(o.broadcast(x, list(SHAPE))), (1, 1, 6)),
    "reshape to the same shape": (lambda x: o.relu(o.reshape(x, [-1, 4, 6], False)), (1, 8, 6)),
    "slice of everything": (lambda x: o.relu(o.slice(x, [0], [4], [1], [1])), (1, 9, 6)),
    "computed slice": (lambda x: o.slice(x, [0], o.subtract(size(x, 1), const([1])), [1], [2]), (1, 6, 6)),
    "transpose of a single row": (lambda x: o.reshape(o.transpose(x, [1, 0, 2]), [-1, 6], False), (2, 4, 6)),
    "chain": (lambda x: o.unsqueeze(o.reshape(x, [0, -1], True), 1), (2, 3, 5)),
    "squeeze that may be skipped": (lambda x: o.relu(o.unsqueeze(o.squeeze(x, 0), 0)), (2, 4, 6)),
    "rank after such a squeeze": (lambda x: o.shape_of(o.shape_of(o.relu(o.squeeze(x, 0)))), (2, 4, 6)),
    "squeeze after an op without a type rule": (
        lambda x: o.shape_of(o.shape_of(o.squeeze(o.rdft(x, const([2])), 0))),
        (2, 4, 6),
    ),
    "recurrent layer": (recurrent, (1, 9, 6)),
    "squeeze of any axis": (lambda x: o.shape_of(o.shape_of(o.squeeze(x))), (2, 4, 6)),
    "sizes that happen to be equal": (
        lambda x: o.concat([size(x, 0), size(o.reduce_sum(x, [1], True), 1)], 0),
        (3, 4, 6),
    ),
    "classifier": (classifier, (3, 4, 6)),
    "vector": (flattened, (2, 4, 6)),
    "op without a type rule": (without_rule, (2, 4, 10)),
    "branch": (in_a_branch, (1, 7, 6)),
}


def written(function, folder, shape=SHAPE):
    x = parameter("x", shape)
    return saved(folder / "m.xml", [function(x)], [x])


def assert_same_when_reshaped(original, result, shape):
    feed = {"x": normal(*shape)}
    (want,), (got,) = (run(path, feed, reshape=True) for path in (original, result))
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_result_can_be_reshaped(name, tmp_path):
    function, other = CASES[name]
    path = written(function, tmp_path)
    assert_same_when_reshaped(path, rewritten(path, None, {"x": normal(*SHAPE)}), other)


def test_limits_of_a_size_are_not_relied_on(tmp_path):
    path = written(CASES["slice of everything"][0], tmp_path, [1, ov.Dimension(2, 4), 6])
    assert_same_when_reshaped(path, rewritten(path, None), (1, 9, 6))


def test_variables_can_be_reshaped_with_the_inputs(tmp_path):
    x, info = parameter("x", (1, 3)), ov.op.util.VariableInfo()
    info.data_shape, info.data_type, info.variable_id = ov.PartialShape([1, 3]), ov.Type.f32, "v"
    variable = ov.op.util.Variable(info)
    state = o.read_value(o.relu(x), variable)
    path = saved(tmp_path / "m.xml", [o.shape_of(state)], [x], [o.assign(o.add(state, x), variable)])
    model = ov.Core().read_model(rewritten(path, None))
    model.reshape({"x": [5, 3]}, {"v": [5, 3]})
    assert ov.compile_model(model, "CPU")(normal(5, 3))[0].tolist() == [5, 3]


def test_what_holds_for_every_size_is_still_simplified(tmp_path):
    assert layers(rewritten(written(computed_target, tmp_path), None)) == ["Reshape", "SoftMax"]


def test_restated_sizes_are_folded(tmp_path):
    path = written(mean_by_hand, tmp_path)
    assert "--input-shape" in cli("optimize", path, "-o", tmp_path / "open.xml").output
    result = cli("optimize", path, "-o", tmp_path / "fixed.xml", "--input-shape", "x=1,4,6", "--verify")
    assert result.exit_code == 0 and "--input-shape" not in result.output
    assert "ShapeOf" in layers(tmp_path / "open.xml") and "ShapeOf" not in layers(tmp_path / "fixed.xml")


def test_size_that_the_option_leaves_stays_open(tmp_path):
    path = written(lambda x: o.multiply(mean_by_hand(x), o.convert(size(x, 0), "f32")), tmp_path)
    result = rewritten(path, None, input_shapes={"x": ["?", 4, 6]})
    assert layers(result).count("Gather") == 1
    assert_same_when_reshaped(path, result, (3, 4, 6))


@pytest.mark.parametrize("name", CASES)
def test_model_and_ports_have_the_sizes_of_the_file(name, tmp_path):
    model = regraft.load(written(CASES[name][0], tmp_path))
    regraft.optimize(model, verify=False)
    regraft.save(model, tmp_path / "out.xml")
    assert all(isinstance(dim, int) for node in model.nodes() for dim in node.output.shape)
    assert "-1" not in [dim.text for dim in ElementTree.parse(tmp_path / "out.xml").iter("dim")]


def test_plugins_and_observers_see_the_sizes_of_the_file(tmp_path):
    seen = set()

    @rule(generic.Reshape(Var("x"), ...).named("node"), numerics="exact")
    def look(x, node):
        seen.add(("rule", x.shape, node.output.shape))
        raise Decline("it only looks")

    class Watcher(regraft.Observer):
        def after_pass(self, run, model):
            seen.add(("observer", model.graph.inputs[0].shape, model.graph.outputs[0].shape))

    model = regraft.load(written(computed_target, tmp_path))
    regraft.optimize(model, ["default", look, "default"], observers=[Watcher()], verify=False)
    assert seen == {("rule", SHAPE, (1, 8, 3)), ("observer", SHAPE, (1, 8, 3))}


@pytest.mark.parametrize("verify", [False, True])
def test_sizes_are_back_after_a_pass_has_failed(verify, tmp_path):
    class Failing(regraft.Observer):
        def after_rewrite(self, rewrite, changes):
            raise RuntimeError("on purpose")

    model = regraft.load(written(computed_target, tmp_path))
    before = str(model)
    with pytest.raises(regraft.RegraftError, match="on purpose"):
        regraft.optimize(model, ["simplify-sizes"], observers=[Failing()], verify=verify)
    assert str(model) == before


def test_explain_agrees_with_optimize(tmp_path):
    path = written(CASES["slice of everything"][0], tmp_path)
    assert "fires at 0 of 1" in cli("explain", path, "whole_slice").output
