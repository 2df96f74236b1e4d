"""What OpenVINO recognises in a model it still recognises after the default pipeline, or else the summary says so."""

import numpy as np
import openvino as ov
import openvino.opset16 as o
import pytest

import regraft
from regraft.dialects.openvino import op
from support import normal
from support.openvino_models import const, layers, parameter, rewritten, saved

FEED = {"x": normal(2, 3, 8)}
x_ = regraft.Var("x")


def untidy(x):
    return o.relu(o.unsqueeze(o.unsqueeze(o.identity(x), 0), 0))


def fused_attention(y):
    return [o.scaled_dot_product_attention(y, y, y)], []


def spelled_attention(y):
    return [o.matmul(o.abs(o.softmax(o.matmul(y, y, False, True), -1)), y, False, False)], []


def state(y):
    total = o.add(o.read_value(y, "total"), y)
    return [o.matmul(total, y, False, True)], [o.assign(total, "total")]


def classifier(y):
    return [o.softmax(o.matmul(y, y, False, True), -1)], []


def untidy_model(tail, tmp_path):
    x = parameter("x", (2, 3, 8))
    outputs, sinks = tail(untidy(x))
    return saved(tmp_path / "m.xml", outputs, [x], sinks)


def notes(path, *passes, **arguments):
    return " ".join(regraft.optimize(regraft.load(path), passes or None, **arguments).notes)


@pytest.mark.parametrize("tail", [fused_attention, spelled_attention, state])
def test_a_model_with_attention_or_state_is_rewritten_only_on_request(tail, tmp_path):
    path = untidy_model(tail, tmp_path)
    assert layers(rewritten(path, None), but=()) == layers(path, but=())
    assert "The default pipeline held back" in notes(path, verify=False)
    assert "Identity" not in layers(rewritten(path, ["remove-identities"]))


def test_a_last_softmax_is_not_attention(tmp_path):
    path = untidy_model(classifier, tmp_path)
    assert layers(rewritten(path, None, FEED)) == ["Unsqueeze", "ReLU", "MatMul", "SoftMax"]
    assert "held back" not in notes(path, verify=False)


def test_dead_layers_still_go(tmp_path):
    model = regraft.load(untidy_model(spelled_attention, tmp_path))
    model.graph.add(op.Exp(model.graph.inputs[0]))
    assert [rewrite.rule for rewrite in regraft.optimize(model, verify=False).rewrites] == ["unused_node"]


def test_what_a_plugin_makes_is_still_tidied(tmp_path):
    @regraft.rule(op.Abs(x_), numerics="exact")
    def untidy_abs(x):
        """The Abs of a Softmax is its Relu."""
        return op.Identity(op.Relu(x))

    model = regraft.load(untidy_model(spelled_attention, tmp_path))
    regraft.optimize(model, plugins=[untidy_abs], verify=False)
    assert [node.op for node in model.graph][-3:] == ["Softmax", "Relu", "MatMul"]


def test_given_sizes_are_still_folded(tmp_path):
    x = parameter("x", (-1, 3, 8))
    path = saved(tmp_path / "m.xml", spelled_attention(o.reshape(x, o.shape_of(x), False))[0], [x])
    model = regraft.load(path)
    regraft.optimize(model, input_shapes={"x": [2, 3, 8]}, verify=False)
    assert [node.op for node in model.graph][:2] == ["Reshape", "MatMul"]


def test_only_a_target_that_refuses_the_model_overrules_openvino(tmp_path):
    path = untidy_model(spelled_attention, tmp_path)
    assert "Identity" in layers(rewritten(path, None, without=["Exp"]))
    model = regraft.load(path)
    regraft.optimize(model, without=["Identity"], verify=False)
    assert "Identity" not in [node.op for node in model.graph]


def test_preprocessing_keeps_its_marks_and_the_rest_is_tidied(tmp_path):
    x = parameter("x", (2, 3, 8))
    steps = ov.preprocess.PrePostProcessor(ov.Model([untidy(o.multiply(x, const(3, "f")))], [x]))
    steps.input().preprocess().scale(255.0).mean(0.5).scale(0.25)
    ov.save_model(steps.build(), path := tmp_path / "m.xml", compress_to_fp16=False)
    result = rewritten(path, None, FEED)
    assert result.read_text().count('"preprocessing"') == path.read_text().count('"preprocessing"') > 0
    assert "Identity" not in layers(result)


def compressed_product(tmp_path, twice=False):
    x = parameter("x", (2, 3, 32))
    codes = const(np.random.default_rng(0).integers(0, 200, (16, 32)), np.uint8)
    weight = o.multiply(o.convert(codes, "f32"), const(normal(16, 1) / 100))
    products = [o.matmul(o.identity(x), weight, False, True) for _ in range(1 + twice)]
    return saved(tmp_path / "m.xml", [o.concat(products, 0)], [x])


def test_the_summary_names_a_lost_kernel_and_the_pass_to_skip(tmp_path):
    @regraft.rule(op.Convert(regraft.Const("codes")), numerics="exact")
    def expand_weights(codes):
        """The Convert of a constant is a constant."""
        return codes.astype(np.float32)

    path, passes = compressed_product(tmp_path), ("remove-identities", expand_weights, "fold-constants")
    said = notes(path, *passes)
    assert "FullyConnected on u8 weights (1 of 1)" in said
    assert "--skip expand-weights" in said
    assert "slower" not in notes(path, *passes, skip=["expand-weights"])


def test_a_kernel_whose_work_is_saved_is_not_lost(tmp_path):
    report = regraft.optimize(regraft.load(compressed_product(tmp_path, twice=True)))
    assert report.after.ops["MatMul"] == 1
    assert "slower" not in " ".join(report.notes)


def test_constants_shared_with_the_start_of_a_state_are_reported(tmp_path):
    x, memory = parameter("x", (-1, 3, 8)), parameter("memory", (-1, 3, 8))
    query, start = (o.reshape(o.relu(source), const([0, 6, 4]), True) for source in (x, memory))
    keys = o.read_value(start, "keys")
    path = saved(tmp_path / "m.xml", [o.matmul(query, keys, True, False)], [x, memory], [o.assign(keys, "keys")])
    assert "--skip merge-constants" in notes(path, "merge-constants")
