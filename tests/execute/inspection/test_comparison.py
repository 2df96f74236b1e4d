"""Dumps, and the error between two models or dumps."""

import json
import math

import numpy as np
import pytest

import regraft
from regraft import RegraftError, UsageError
from regraft.execute import Dump, analyze, compare
from support import load, normal, parse
from support.specimens import CASES, LAYERS, SAMPLES, both_formats, every_tensor, floats, network, saved


def written(folder, *samples, scale=None):
    """A dump of one tensor, as another tool would write it. None is a sample that lacks the tensor."""
    for number, sample in enumerate(samples):
        (folder / str(number)).mkdir(parents=True)
        if sample is not None:
            np.save(folder / str(number) / "0.npy", np.array(sample))
    (folder / "tensors.json").write_text('{"t": 0}')
    if scale:
        (folder / "scales.txt").write_text(json.dumps({"t": scale}))
    return folder


@pytest.fixture
def error(tmp_path):
    def measure(reference, test, scale=None):
        (layer,) = compare(written(tmp_path / "a", *reference), written(tmp_path / "b", *test, scale=scale)).layers
        return layer

    return measure


def dumped(model, samples, folder, **settings):
    analyze(model, samples, [Dump(folder)], **settings)
    return folder


def differing(comparison):
    return [layer.name for layer in comparison.layers if layer.qsnr != math.inf]


def test_worked_metrics(error):
    layer = error([[0, 1, 2, 4], [0, 0, 0, 0]], [[0, 1, 2.5, 3], [0, 0, 0, 0.5]], scale=0.5)
    assert (layer.mse, layer.tae, layer.mae) == pytest.approx((0.1875, 1.0, 0.25), rel=1e-12)
    assert layer.mpeir == pytest.approx(250000.125, abs=1e-6)
    assert layer.srmse == pytest.approx(0.866, abs=5e-4)
    assert layer.cosine == pytest.approx(18 / math.sqrt(21 * 16.5))
    assert (layer.qsnr, layer.qsnr_max) == pytest.approx((10 * math.log10(21 / 1.5), 10 * math.log10(21 / 1.25)))
    assert (layer.qsnr_min, layer.max_error) == (-math.inf, 1)


@pytest.mark.parametrize(
    ("reference", "test", "decibels"),
    [
        ([1, 2, 3, 4], [1, 2, 3, 4.5], 20.7918),  # 21, with its fraction kept
        ([1, 2], [1, 2], math.inf),
        ([0, 0], [0, 0], math.inf),
        ([0, 0], [0, 1e-9], -math.inf),
        ([1e200], [1.1e200], 20),
        ([1e-200], [1.1e-200], 20),
        ([-math.inf, 10], [-math.inf, 11], 20),  # a mask that both sides have
        (np.uint8([200]), np.uint8([220]), 20),
    ],
)
def test_qsnr(error, reference, test, decibels):
    layer = error([reference], [test])
    assert (layer.qsnr, layer.srmse, layer.problem) == (pytest.approx(decibels, abs=1e-4), None, None)


@pytest.mark.parametrize(
    ("reference", "test", "problem"),
    [
        ([1, 2], [1, math.nan], "NaN in the test"),
        ([math.nan], [math.nan], "NaN in the reference and the test"),
        ([1], [math.inf], "an infinity that the other side lacks"),
        ([1, 1], [[1, 1]], "the shapes [2] and [1, 2] differ"),
    ],
)
def test_what_cannot_be_measured_never_scores_well(error, reference, test, problem):
    layer = error([[1], reference], [[1], test])
    assert (layer.problem, layer.score) == (problem, -math.inf)


def test_sums_are_divided_by_the_samples_that_were_compared(error):
    layer = error([[1], [1], None], [[3], None, [1]])
    assert (layer.samples, layer.mse) == (1, 4)


@both_formats
def test_a_dump_holds_what_onnx_runtime_computes(tmp_path, suffix):
    folder = dumped(regraft.load(saved(network(), tmp_path / f"m{suffix}")), SAMPLES, tmp_path / "new" / "dump")
    ids = json.loads((folder / "tensors.json").read_text())
    assert list(ids.values()) == list(range(len(ids)))
    assert [name for name in ids if name in ("x", "w1", *LAYERS)] == LAYERS
    for number, feeds in enumerate(SAMPLES):
        for name, want in every_tensor(network(), feeds).items():
            got = np.load(folder / str(number) / f"{ids[name]}.npy")
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


def test_inner_tensors_of_two_calls_are_dumped_apart(tmp_path):
    text = """g (float[1] x) => (float[1] y) { [one] a = local.F(x) [two] y = local.F(a) }
    <domain: "local", opset_import: ["": 18]> F (u) => (v) { s = Add(u, u) v = Neg(s) }"""
    dumped(load(text, domains='"local": 1'), [{"x": floats(1)}], tmp_path, inner=True)
    ids = json.loads((tmp_path / "tensors.json").read_text())
    values = {name: np.load(tmp_path / "0" / f"{number}.npy").item() for name, number in ids.items()}
    assert values == {"one/s": 2, "one/v": -2, "a": -2, "two/s": -4, "two/v": 4, "y": 4}


@both_formats
def test_one_disturbed_weight_is_the_first_and_alone_the_only_difference(tmp_path, suffix):
    good, bad = (regraft.load(saved(network(by), tmp_path / f"{by}{suffix}")) for by in (0.0, 0.1))
    accumulated = compare(good, bad, SAMPLES)
    assert [layer.name for layer in accumulated.past_threshold][:2] == ["c2", "sum"]
    assert (accumulated.past_threshold[0].node, differing(accumulated)[0]) == ("conv2", "c2")
    want, got = (np.float64([every_tensor(network(by), feeds)["c2"] for feeds in SAMPLES]) for by in (0, 0.1))
    assert accumulated.past_threshold[0].mse == pytest.approx(np.mean((want - got) ** 2), rel=1e-3)
    assert [layer.name for layer in compare(good, bad, SAMPLES, isolated=True).past_threshold] == ["c2"]
    assert not compare(good, bad, SAMPLES, threshold=0).past_threshold


def test_dumps_and_models_give_the_same_figures(tmp_path):
    good, bad = regraft.load(network()), regraft.load(network(0.1))
    a, b = dumped(good, SAMPLES, tmp_path / "a"), dumped(bad, SAMPLES, tmp_path / "b")
    assert compare(a, b).layers == compare(a, bad, SAMPLES).layers == compare(good, bad, SAMPLES).layers
    assert differing(compare(a, bad, SAMPLES, isolated=True)) == ["c2"]
    with pytest.raises(UsageError, match="the reference has 2 samples, and the tested side 1"):
        compare(a, bad, SAMPLES[:1])
    with pytest.raises(UsageError, match="must be a model, not a dump"):
        compare(a, b, isolated=True)


def test_nodes_without_a_partner_count_as_one_isolated_layer():
    head = "g (float[2] x) => (float[2] y)"
    reference = load(head + "{ a = Exp(x) b = Neg(a) y = Add(a, b) }")
    test = load(head + "{ t = Neg(x) a = Exp(t) u = Abs(a) b = Neg(u) v = Abs(a) y = Add(v, b) }")
    assert differing(compare(reference, test, {"x": floats(1, 2)})) == ["a", "b"]
    assert differing(compare(reference, test, {"x": floats(1, 2)}, isolated=True)) == ["a"]


def test_a_model_is_compared_with_its_conversion(tmp_path):
    result = compare(regraft.load(network()), regraft.load(saved(network(0.1), tmp_path / "m.xml")), SAMPLES)
    assert [layer.name for layer in result.layers] == LAYERS
    assert result.past_threshold[0].name == "c2"


@pytest.mark.parametrize("isolated", [False, True])
def test_a_model_is_compared_with_its_conversion_to_float16(isolated):
    full, half = (load(f"g ({kind}[2] x) => ({kind}[2] y) {{ y = Identity(x) }}") for kind in ("float", "float16"))
    (layer,) = compare(full, half, {"x": floats(1, 2049)}, isolated=isolated).layers
    assert layer.tae == 1


def test_a_feed_that_one_side_refuses_names_that_side():
    fitting, other = (load(f"g (float[2] {name}) => (float[2] y) {{ y = Neg({name}) }}") for name in "xz")
    for sides, role in (((fitting, other), "tested model"), ((other, fitting), "reference")):
        with pytest.raises(UsageError, match=f"in the {role}, .* has no input 'x'"):
            compare(*sides, {"x": floats(1, 2)})


def test_tensors_are_paired_through_renames_and_the_rest_is_listed():
    original = load("g (float[2] x) => (float[2] y) { a = Exp(x) b = Exp(x) y = Add(a, b) }")
    optimized, feeds = original.copy(), {"x": normal(2)}
    renames = regraft.optimize(optimized, ["merge-common-nodes"], verify=False).renames
    assert compare(original, optimized, feeds).only_in_reference == ("b",)
    assert compare(optimized, original, feeds).only_in_test == ("b",)
    for sides, pair in (((original, optimized), ("b", "a")), ((optimized, original), ("a", "b"))):
        result = compare(*sides, feeds, renames=renames)
        assert pair in [(layer.name, layer.test_name) for layer in result.layers]
        assert not (result.only_in_reference or result.only_in_test or differing(result))


@pytest.mark.parametrize("through_dumps", [False, True])
def test_integer_tensors_are_dequantized(tmp_path, through_dumps):
    head, feeds = "g (float[2000] x) => (float[2000] y)", [{"x": normal(2000)}]
    quantized = "{ a = QuantizeLinear(x, scale, zero) y = DequantizeLinear(a, scale, zero) }"
    sides = [
        load(head + "{ a = Identity(x) y = Identity(a) }"),
        load(head + quantized, scale=np.float32(0.05), zero=np.uint8(128)),
    ]
    if through_dumps:
        sides = [dumped(side, feeds, tmp_path / str(number)) for number, side in enumerate(sides)]
    codes, output = compare(*sides, feeds).layers
    assert codes.srmse == pytest.approx(1 / math.sqrt(12), rel=0.03)  # what rounding alone gives
    assert codes.mse == pytest.approx(output.mse, rel=1e-4)


@both_formats
@pytest.mark.parametrize(("outputs", "wrong"), [("y", []), ("y, float[50] r", ["r"])])
def test_a_quantizer_may_stand_in_for_a_relu(tmp_path, suffix, outputs, wrong):
    """ONNX Runtime's quantizer drops the Relu and gives its name to the tensor ahead of it."""
    head, feeds = f"g (float[50] x) => (float[50] {outputs})", [{"x": normal(50)}]
    reference = load(head + "{ n = Neg(x) r = Relu(n) y = Exp(r) }")
    body = "{ r = Neg(x) q = QuantizeLinear(r, scale, zero) d = DequantizeLinear(q, scale, zero) y = Exp(d) }"
    proto = parse(head + body, scale=np.float32(0.02), zero=np.int8(-128))
    test = regraft.load(saved(proto, tmp_path / f"m{suffix}"))
    for side in (test, dumped(test, feeds, tmp_path / "dump")):
        result = compare(reference, side, feeds, threshold=30)
        assert sorted(layer.name for layer in result.layers) == ["r", "y"]
        assert [layer.name for layer in result.past_threshold] == wrong


def test_an_isolated_integer_layer_reads_the_quantized_reference():
    head, grid = "g (float[3] x) => (float[3] y)", {"scale": np.float32(0.5), "zero": np.int8(3)}
    reference = load(head + "{ a = Neg(x) y = Identity(a) }")
    test = load(head + "{ a = QuantizeLinear(x, scale, zero) y = DequantizeLinear(a, scale, zero) }", **grid)
    feeds = {"x": floats(1, -2, 3.5)}
    assert differing(compare(reference, test, feeds)) == ["a", "y"]
    assert differing(compare(reference, test, feeds, isolated=True)) == ["a"]


def test_an_ir_tensor_on_a_grid_has_its_error_in_steps(tmp_path):
    head, feeds = "g (float[2000] x) => (float[2000] y)", {"x": normal(2000)}
    body = "{ a = QuantizeLinear(x, scale, zero) y = DequantizeLinear(a, scale, zero) }"
    test = regraft.load(saved(parse(head + body, scale=np.float32(0.05), zero=np.uint8(128)), tmp_path / "m.xml"))
    codes, output = compare(load(head + "{ a = Identity(x) y = Identity(a) }"), test, feeds).layers
    assert codes.srmse == pytest.approx(1 / math.sqrt(12), rel=0.03)
    assert codes.mse == pytest.approx(output.mse, rel=1e-4)


def test_both_sides_carry_their_state():
    """For the inputs 1 and 2, the streaming model gives 1 and 3.5."""
    sides = regraft.load(CASES / "streaming.xml"), load("g (float[1,1] x) => (float[1,1] y) { y = Identity(x) }")
    for reference, test in (sides, sides[::-1]):
        (layer,) = compare(reference, test, [{"x": floats([1])}, {"x": floats([2])}]).layers
        assert layer.tae == (0 + 1.5) / 2


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("tensors.json", b"{", "it is not JSON"),
        ("tensors.json", b'{"t": "../0"}', "map each name to a number"),
        ("0/0.npy", b"\x93NUMPY", "it is damaged"),
        ("0/quantization.json", b'{"t": {}}', "it is damaged"),
    ],
)
def test_a_damaged_dump_is_refused(tmp_path, file, content, message):
    (written(tmp_path, [1.0]) / file).write_bytes(content)
    with pytest.raises(RegraftError, match=message) as caught:
        compare(tmp_path, tmp_path)
    assert caught.value.status == 2
