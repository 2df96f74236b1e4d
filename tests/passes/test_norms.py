"""Norms in float16, in the spellings of several exporters, and over channels and groups."""

import numpy as np
import onnx
import onnxruntime
import pytest

import regraft
from regraft.execute import open_model
from regraft_passes.fusions import channel_norms, norms
from support import normal, ops, parse, reasons, rewritten, to_proto
from support.rule_cases import Case, label

HALF, IMAGE, ANY_IMAGE = "float16[2,6] x", "float[n,4,3,5] x", "float[n,4,h,w] x"
CENTER = "m = ReduceMean(x, axes) d = Sub(x, m) "
VARIANCE = CENTER + "p = Mul(d, d) v = ReduceMean(p, axes) "
DIVIDE = "e = Add(v, epsilon) r = Sqrt(e) q = Div(d, r) "
NORM = VARIANCE + DIVIDE
AFFINE = "s = Mul(q, g) y = Add(s, b)"
OWN_MEAN = "k = ReduceMean(x, other) c = Sub(x, k) p = Mul(c, c) v = ReduceMean(p, axes) "
WIDENED = (
    CENTER + "w = Cast<to={}>(d) p = Mul(w, w) v = ReduceMean(p, axes) e = Add(v, epsilon) r = Sqrt(e) t = Div(w, r)"
    " q = Cast<to=10>(t) " + AFFINE
)
INSTANCES = "q = InstanceNormalization(x, c, c) "
IN_GROUPS = "t = Reshape(x, groups) i = InstanceNormalization(t, ones, zeros) k = Shape(x) q = Reshape(i, k) "
WRITTEN_GROUPS = "t = Reshape(x, groups) " + NORM.replace("(x,", "(t,") + "k = Shape(x) u = Reshape(q, k) y = Mul(u, g)"
GUARDED = "Shape Max Where Reshape InstanceNormalization Reshape"


def case(body, inputs="float[2,6] x", opset=23, **changed):
    vectors = {"g": normal(6).tolist(), "b": normal(6, seed=1).tolist()}
    constants = {"epsilon": 1e-5, "axes": (-1,), "other": (1,), **vectors, **changed}
    return Case(body, inputs, opset=opset, **constants)


def image(body, inputs=IMAGE, opset=21, count=2, **changed):
    columns = {"g": normal(4, 1, 1).tolist(), "b": normal(4, 1, 1, seed=1).tolist()}
    by_groups = {"groups": (0, count, -1), "ones": [1] * count, "zeros": [0] * count}
    return case(body, inputs, opset, **{"axes": (2, 3), **columns, **by_groups, **changed})


FIRES = [
    (norms.layer_norm, case(NORM + AFFINE, HALF), "LayerNormalization"),
    (norms.layer_norm, case(NORM + AFFINE, HALF, epsilon=1e-12), "LayerNormalization"),
    (norms.layer_norm, case(VARIANCE + "r = Sqrt(v) y = Div(d, r)", HALF), "LayerNormalization"),
    (norms.layer_norm, case(WIDENED.format(11), HALF, epsilon=np.float64(1e-12)), "LayerNormalization"),
    (norms.layer_norm, case(WIDENED.format(1), HALF, epsilon=np.float32(1e-12)), "LayerNormalization"),
    (norms.layer_norm, case(CENTER + OWN_MEAN + DIVIDE + AFFINE), "LayerNormalization"),
    (
        norms.layer_norm,
        case(
            CENTER + "w = Cast<to=1>(x) k = ReduceMean(w, other) c = Sub(w, k) p = Mul(c, c) t = ReduceMean(p, other)"
            " v = Cast<to=10>(t) " + DIVIDE + AFFINE,
            HALF,
        ),
        "LayerNormalization",
    ),
    (norms.layer_norm, image(NORM + AFFINE, g=normal(3, 5), b=normal(3, 5)), "LayerNormalization"),
    (norms.layer_norm, case(NORM + AFFINE, "float[2,4,6] x"), "LayerNormalization"),
    (norms.rms_norm, case("p = Mul(x, x) v = ReduceMean(p, axes) r = Sqrt(v) y = Div(x, r)", HALF), "RMSNormalization"),
    (
        norms.casts_around_norm,
        case("w = Cast<to=1>(x) t = RMSNormalization(w, g) y = Cast<to=10>(t)", HALF, g=1 + normal(6)),
        "RMSNormalization",
    ),
    (
        norms.casts_around_norm,
        case("w = Cast<to=1>(x) t = LayerNormalization(w, g, g) y = Cast<to=10>(t)", HALF, g=normal(6)),
        "LayerNormalization",
    ),
    (channel_norms.instance_norm, image(NORM + AFFINE), "InstanceNormalization"),
    (channel_norms.instance_norm, image(NORM + AFFINE, "float16[2,4,3,5] x"), "InstanceNormalization"),
    (channel_norms.instance_norm, image(NORM + AFFINE, ANY_IMAGE), GUARDED + " Mul Add"),
    (
        channel_norms.instance_norm,
        image(NORM + "y = Mul(q, g)", "float[2,4,5] x", axes=(2,), g=normal(4, 1)),
        "InstanceNormalization",
    ),
    (channel_norms.step_after_channel_norm, image(INSTANCES + AFFINE, c=normal(4)), "InstanceNormalization"),
    (
        channel_norms.step_after_channel_norm,
        image("q = GroupNormalization<num_groups=2>(x, c, c) " + AFFINE, c=normal(4)),
        "GroupNormalization",
    ),
]

DECLINES = [
    (norms.layer_norm, case(NORM + AFFINE, epsilon=0), "one positive number"),
    (norms.layer_norm, case(NORM + AFFINE, HALF, epsilon=-1), "one positive number"),
    (norms.layer_norm, case(CENTER + OWN_MEAN + DIVIDE + AFFINE, other=(0,)), "not over the same axes"),
    (norms.rms_norm, case(WIDENED.format(1), HALF, epsilon=np.float32(1e-12)), "second half of a layer norm"),
    (
        norms.casts_around_norm,
        case("w = Cast<to=1>(x) t = RMSNormalization(w, g) y = Cast<to=10>(t)", HALF, g=np.full(6, 1e5, np.float32)),
        "float16",
    ),
    (channel_norms.instance_norm, image(NORM + AFFINE, axes=(1, 2, 3)), "just the axes after the channels"),
    (channel_norms.instance_norm, image(NORM + "y = Neg(q)", "float[n,c,3,5] x"), "no fixed number of channels"),
    (channel_norms.instance_norm, case(NORM + AFFINE, "float[2,4,6] x"), "it is a layer norm"),
    (
        channel_norms.instance_norm,
        image((NORM + AFFINE).replace(", axes)", ")").replace("Mean", "Mean<axes=[2, 3]>"), ANY_IMAGE, 13),
        "below opset 14",
    ),
    (channel_norms.step_after_channel_norm, image(INSTANCES + AFFINE, ANY_IMAGE, c=normal(4)), "single element"),
    (channel_norms.step_after_channel_norm, image(INSTANCES + AFFINE, c=normal(4), g=normal(5)), "runs along axis 3"),
    (channel_norms.group_norm, image(IN_GROUPS + AFFINE, opset=20), "needs opset 21"),
    (channel_norms.group_norm, image(IN_GROUPS + AFFINE, count=3), "whole channels"),
    (channel_norms.group_norm, image(IN_GROUPS + AFFINE, "float[2,4,3,5] x", groups=(1, 2, 60)), "whole channels"),
]


@pytest.mark.parametrize(("rule", "case", "expected"), FIRES, ids=label)
def test_rule_fires_and_keeps_results(rule, case, expected):
    case.check_becomes(["fuse-norms"], rule, expected)


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINES, ids=label)
def test_rule_declines(rule, case, reason):
    case.check_declined(rule, reason)


@pytest.mark.parametrize("shape", [(2, 4, 0, 3), (2, 4, 3, 0), (0, 4, 2, 3), (0, 4, 0, 0), (1, 4, 1, 1)])
def test_an_instance_norm_still_takes_empty_inputs(shape):
    """The Relu matters: the runtime's kernel survives an empty tensor that the caller has allocated."""
    written = image("z = Relu(x) " + NORM.replace("(x,", "(z,") + AFFINE, ANY_IMAGE)
    assert "ReduceMean" not in ops(rewritten(written.proto(), None, {"x": normal(*shape)}))


@pytest.mark.parametrize("inputs", [IMAGE, ANY_IMAGE])
@pytest.mark.parametrize("body", [IN_GROUPS + AFFINE, WRITTEN_GROUPS], ids=["reshaped", "written"])
def test_group_norms_are_fused_only_on_request(body, inputs):
    grouped = image(body, inputs, axes=(2,))
    feed = {"x": normal(2, 4, 3, 5)}
    assert not {"GroupNormalization", "ReduceMean"} & set(ops(rewritten(grouped.proto(), None, feed)))
    assert ops(rewritten(grouped.proto(), ["default", "fuse-group-norms"], feed)) == ["GroupNormalization"]


def test_a_float16_norm_whose_squares_overflow_gives_the_true_result():
    model, x = regraft.load(case(NORM + "y = Neg(q)", HALF).proto()), (normal(2, 6) * 3000).astype(np.float16)
    report = regraft.optimize(model, inputs={"x": x}, verify="all")
    assert report.verification.status == "passed"
    assert ops(model) == ["LayerNormalization"]
    wide = x.astype(np.float64)
    want = (wide.mean(1, keepdims=True) - wide) / wide.std(1, keepdims=True)
    np.testing.assert_allclose(open_model(model).run({"x": x})["y"], want, atol=2e-3)


def test_a_group_norm_with_a_scale_for_each_group_takes_in_nothing():
    text = "g (float[2, 4, 3] x) => (float[2, 4, 3] y) { q = GroupNormalization<num_groups=2>(x, c, c) y = Neg(q) }"
    model = regraft.load(parse(text, 18, c=normal(2)))
    assert "for each channel" in reasons(model, channel_norms.step_after_channel_norm)


@pytest.mark.parametrize(("target", "is_joined"), [(None, True), ("onnxruntime", False)])
def test_for_onnxruntime_a_layer_norm_is_not_joined_with_a_sum(target, is_joined, tmp_path):
    summed = case("z = Add(x, w) " + NORM.replace("(x,", "(z,") + AFFINE, "float[n,t,6] x, float[n,t,6] w")
    feeds = [{"x": normal(n, t, 6), "w": normal(n, t, 6, seed=1)} for n, t in [(2, 3), (1, 1), (0, 3), (2, 0)]]
    result = to_proto(rewritten(summed.proto(), None, *feeds, target=target))
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "inside.onnx")
    onnxruntime.InferenceSession(result.SerializeToString(), options)
    inside = [node.op_type for node in onnx.load(tmp_path / "inside.onnx").graph.node]
    assert inside == (["SkipLayerNormalization"] if is_joined else ["Sum", "LayerNormalization"])


def test_an_add_with_another_reader_than_the_layer_norm_stays():
    body = "z = Add(x, w) q = LayerNormalization(z, g, b) y = Mul(q, z)"
    model = rewritten(case(body, "float[n,t,6] x, float[n,t,6] w").proto(), None, target="onnxruntime")
    assert ops(model) == ["Add", "LayerNormalization", "Mul"]
