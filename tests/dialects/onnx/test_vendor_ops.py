"""What passes, feeds and plugins make of ONNX Runtime's own ops."""

import numpy as np
import pytest

import regraft
from regraft.dialects.onnx import op
from regraft.execute.feeds.generator import generate_feeds
from regraft.ir import ops as definitions
from support import load, normal, ops, parse, rewritten, run

MICROSOFT = '"com.microsoft": 1'
PACKED = {"w": np.arange(256, dtype=np.uint8).reshape(16, 1, 16), "scales": normal(16) / 8}


def product(operand, accuracy=0):
    settings = f"K = 32, N = 16, bits = 4, block_size = 32, accuracy_level = {accuracy}"
    return f"com.microsoft.MatMulNBits<{settings}>({operand}, w, scales)"


def test_sizes_are_known_after_a_packed_product():
    text = f"""g (float[b, s, 32] x) => (float[b, s, 2, 8] y) <int64[2] heads = {{2, 8}}> {{
        p = {product("x")}  n = Shape<end = 2>(p)  t = Concat<axis = 0>(n, heads)  y = Reshape(p, t) }}"""
    model = rewritten(parse(text, domains=MICROSOFT, **PACKED), None, {"x": normal(2, 3, 32)}, exact=True)
    assert ops(model) == ["MatMulNBits", "Reshape"]


def test_dead_nodes_go_and_twins_merge():
    text = f"""g (float[b, 32] x) => (float[b, 16] y) {{
        dead = com.microsoft.FastGelu(x)  p = {product("x")}  q = {product("x")}  y = Add(p, q) }}"""
    model = rewritten(parse(text, domains=MICROSOFT, **PACKED), None, {"x": normal(2, 32)}, exact=True)
    assert ops(model) == ["MatMulNBits", "Add"]


def test_a_twin_keeps_the_output_that_the_other_leaves_out():
    text = """g (float[b, 2, 4] x) => (float[b, 2, 4] y) {
        p = com.microsoft.SkipLayerNormalization(x, x, gain)
        q, "", "", total = com.microsoft.SkipLayerNormalization(x, x, gain)  y = Sum(p, q, total) }"""
    rewritten(parse(text, domains=MICROSOFT, gain=normal(4)), None, {"x": normal(3, 2, 4)}, exact=True)


def test_packed_weights_are_never_expanded():
    text = """g (float[1, 32] x) => (float[16, 32] y) {
        all = com.microsoft.GatherBlockQuantized<block_size = 32>(w, rows, scales)  y = Add(x, all) }"""
    weights = {"w": PACKED["w"][:, 0], "scales": normal(16, 1), "rows": np.arange(16)}
    options = {"fold-constants": {"any_growth": True}}
    model = rewritten(parse(text, domains=MICROSOFT, **weights), None, {"x": normal(1, 32)}, options=options)
    assert ops(model) == ["GatherBlockQuantized", "Add"]


TWO_STEPS = "<float a = {3}, float b = {0.7}> { m = Mul(x, a)  n = Mul(m, b)"


@pytest.mark.parametrize(("accuracy", "steps"), [(0, 1), (4, 2)])
def test_a_product_that_computes_in_int8_is_a_quantizer(accuracy, steps):
    text = f"g (float[4, 32] x) => (float[4, 16] y) {TWO_STEPS}  y = {product('n', accuracy)} }}"
    proto, x = parse(text, domains=MICROSOFT, **PACKED), normal(4, 32)
    assert ops(rewritten(proto, None, {"x": x})).count("Mul") == steps
    first, second, both = (run(proto, {"x": item})[0] for item in (x, x[::-1], x + x[::-1]))
    assert np.allclose(first + second, both, atol=1e-3) == (steps == 1)


def test_the_guard_ahead_of_a_step_looks_through_an_activation():
    text = f"g (float[4] x) => (float[4] y) {TWO_STEPS}  h = com.microsoft.Gelu(n)  y = Floor(h) }}"
    assert ops(rewritten(parse(text, domains=MICROSOFT), None, {"x": normal(4)}, exact=True)).count("Mul") == 2


@pytest.mark.parametrize("name", ["Attention", "Gelu", "RotaryEmbedding", "QuantizeLinear", "QLinearConv"])
def test_a_pattern_of_a_standard_op_does_not_take_its_namesake(name):
    @regraft.rule(getattr(op, name)(regraft.Var("x"), ...), numerics="exact")
    def skipped(x):
        return x

    model = load(f"g (float[2] x) => (float[2] y) {{ y = com.microsoft.{name}(x) }}", domains=MICROSOFT)
    regraft.optimize(model, [skipped], verify=False)
    assert ops(model) == [name]


def test_the_runtimes_layer_normalization_is_the_standard_one_only_from_its_opset():
    text = "g (float[b, 4] x) => (float[b, 4] y) { y = LayerNormalization(x, gain, gain) }"
    proto, feed = parse(text, opset=14, gain=normal(4)), {"x": normal(2, 4)}
    model = regraft.load(proto)
    assert not regraft.find_pattern_matches(model.graph, op.LayerNormalization(regraft.Var("x"), ...))
    regraft.optimize(model, target_opset=17, verify=False)
    assert regraft.find_pattern_matches(model.graph, op.LayerNormalization(regraft.Var("x"), ...))
    np.testing.assert_array_equal(run(model, feed), run(proto, feed))


@pytest.mark.parametrize("opset", [13, 23])
def test_another_opset_leaves_them_as_they_are(opset):
    text = """g (float[1, 2, 8] x, int64[1, 2] places) => (float[1, 2, 8] y) {
        a = com.microsoft.Attention<num_heads = 2>(x, w, bias)  h = com.microsoft.Gelu(a)
        r = com.microsoft.RotaryEmbedding(h, places, table, table)  y = SimplifiedLayerNormalization(r, gain) }"""
    proto = parse(text, domains=MICROSOFT, w=normal(8, 24), bias=normal(24), table=normal(4, 2), gain=normal(8))
    model = regraft.load(proto)
    regraft.optimize(model, target_opset=opset, verify=False)
    assert model.opsets[""] == opset
    assert [node.source for node in model.nodes()] == list(proto.graph.node)
    assert model.graph.outputs[0].shape == (1, 2, 8)
    feed = {"x": normal(1, 2, 8), "places": np.array([[0, 3]])}
    np.testing.assert_array_equal(run(model, feed), run(proto, feed))


@pytest.mark.parametrize(("domain", "version"), [("com.example", 1), ("com.microsoft", 2)])
def test_the_name_alone_says_nothing(domain, version):
    text = f"g (float[2] x) => (float[2] y) {{ h = {domain}.Gelu(x)  y = Relu(x) }}"
    model = load(text, domains=f'"{domain}": {version}')
    assert model.graph.value("h").shape is None
    assert model.graph.value("h").producer.has_effects


@pytest.mark.parametrize("is_loaded_first", [False, True])
def test_a_plugins_definition_comes_first(monkeypatch, is_loaded_first):
    monkeypatch.setattr(definitions, "_defined", {})
    proto = parse("g (float[2] x) => (float[2] y) { y = com.microsoft.QuickGelu(x) }", domains=MICROSOFT)
    model = regraft.load(proto) if is_loaded_first else None
    seen = []
    regraft.define_op("QuickGelu", domain="com.microsoft", type_rule=lambda x: seen.append(x) or x)
    model = model or regraft.load(proto)
    regraft.optimize(model, verify=False)
    assert seen
    assert model.graph.outputs[0].producer.facts.definition is not None


def test_feeds_tell_attention_the_true_lengths():
    text = """g (float[1, s, 32] x, float[1, 1, p, 8] k, float[1, 1, p, 8] v, int32[1] last, int32 total)
        => (float[1, s, 16] y, float[1, 1, t, 8] keys, float[1, 1, t, 8] values) {
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>
            (x, "", "", k, v, last, total) }"""
    proto = parse(text, domains=MICROSOFT)
    for feed in generate_feeds(regraft.load(proto), 3):
        assert feed["last"] + 1 == feed["total"] == feed["x"].shape[1] + feed["k"].shape[2]
        np.testing.assert_array_equal(run(proto, feed)[1][:, :, : feed["k"].shape[2]], feed["k"])


@pytest.mark.parametrize("places", ["int64[b, 2]", "int64[1]"])
def test_feeds_keep_within_the_tables(places):
    text = f"""g (int32[b, 2] ids, int32[b, 2] kinds, int32[b, 2] mask, {places} places) => (float[b, 2, 4] y) {{
        e, counts = com.microsoft.EmbedLayerNormalization(ids, kinds, words, words, segments, gain, gain, mask)
        y = com.microsoft.RotaryEmbedding(e, places, table, table) }}"""
    weights = {"words": normal(3, 4), "segments": normal(2, 4), "gain": normal(4), "table": normal(3, 2)}
    proto = parse(text, domains=MICROSOFT, **weights)
    for feed in generate_feeds(regraft.load(proto), 6):
        assert set(feed["mask"].flat) <= {0, 1}
        assert np.isfinite(run(proto, feed)[0]).all()


def test_transposes_cancel_around_an_activation():
    text = """g (float[b, 2, 3] x) => (float[b, 2, 3] y) {
        t = Transpose<perm = [0, 2, 1]>(x)  h = com.microsoft.QuickGelu<alpha = 1.0>(t)
        y = Transpose<perm = [0, 2, 1]>(h) }"""
    assert ops(rewritten(parse(text, domains=MICROSOFT), None, {"x": normal(4, 2, 3)})) == ["QuickGelu"]
