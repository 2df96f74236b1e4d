import numpy as np
import pytest

import regraft
from regraft.execute import Trial
from regraft_passes.fusions import attention, examples, heads
from support import load, normal, ops, parse, reasons, rewritten, run
from support.rule_cases import Case, label

LOWEST = np.finfo(np.float32).min
CAUSAL = np.triu(np.full((3, 5), -np.inf, np.float32), 1)
QKV = "float[2,4,3,8] q, float[2,4,5,8] k, float[2,4,5,6] v"
KT = "kt = Transpose<perm=[0,1,3,2]>(k) "
SCORES = KT + "p = MatMul(q, kt) s = Mul(p, half) "
END = " w = Softmax(m) y = MatMul(w, v)"
PLAIN = KT + "m = MatMul(q, kt)" + END
ADDED = SCORES + "m = Add(s, mask)" + END
NUMBERS = {"half": 0.5, "zero": 0, "one": 1, "lowest": LOWEST, "closed": -np.inf, "i0": (0,), "i1": (1,), "i2": (2,)}
SHOWN = QKV + ", bool[2,1,1,5] shown"
SQUARE = "size = Shape<start=2, end=3>(q) keys = Shape<start=2, end=3>(k) both = Concat<axis=0>(size, keys) "
POSITIONS = "n = Shape<start=2, end=3>(q) e = Squeeze(n) at = Range(start, e, step) row = Unsqueeze(at, i1) "
GUARDED = " w = Softmax(m) nan = IsNaN(w) u = Where(nan, zero, w) y = MatMul(u, v)"
STACKED = """q3 = Reshape(q, stack) k3 = Reshape(k, stack) v3 = Reshape(v, wide) kt = Transpose<perm=[0,2,1]>(k3)
    s = MatMul(q3, kt) g = Reshape(s, apart) h = Add(g, mask) m = Reshape(h, back) w = Softmax(m) y = MatMul(w, v3)"""
HIDDEN_ROW = np.bool_([[0, 1, 1, 0, 1], [0] * 5]).reshape(2, 1, 1, 5)
FINITE = {"fuse-attention": {"finite": True}}
SELF = "float[2,4,3,8] q, float[2,4,3,8] k, float[2,4,3,8] v"


def case(body, inputs=QKV, opset=23, outputs="y", **constants):
    return Case(body, inputs, outputs, opset, **{**NUMBERS, "start": np.int64(0), "step": np.int64(1), **constants})


def in_heads(name, perm="0,2,1,3", source=None):
    return f"{name}4 = Reshape({source or name + '3'}, split) {name} = Transpose<perm=[{perm}]>({name}4) "


FUSED = [
    case(PLAIN),
    case(KT + "p = MatMul(q, kt) m = Div(p, root)" + END, root=8**0.5),
    case(KT + "a = Mul(half, q) b = Mul(kt, half) m = MatMul(a, b)" + END),
    case("b = Div(k, half) kt = Transpose<perm=[0,1,3,2]>(b) m = MatMul(q, kt)" + END),
    case(KT + "a = Mul(q, minus) m = MatMul(a, kt)" + END, minus=-0.5),
    case(KT + "a = Div(half, q) p = MatMul(a, kt) m = Mul(p, small)" + END, small=0.01),
    case("m = MatMul(q, kt)" + END, "float[2,4,3,8] q, float[2,4,8,5] kt, float[2,4,5,6] v"),
    case(PLAIN, "float[2,4,3,8] q, float[2,1,5,8] k, float[2,1,5,6] v"),
    case(ADDED, mask=CAUSAL),
    case(ADDED, mask=CAUSAL[:, ::-1].copy()),
    case(ADDED, mask=normal(5)),
    case(ADDED, mask=normal(4, 3, 1)),
    case(SCORES + "b = Add(bias, s) m = Add(b, mask)" + END, bias=normal(1, 4, 3, 5), mask=CAUSAL),
    case("mask = Where(shown, zero, low) " + ADDED, SHOWN, low=-100),
    case("f = Cast<to=1>(shown) g = Sub(one, f) mask = Mul(g, low) " + ADDED, SHOWN, low=-1e30),
    case(SQUARE + "all = Expand(closed, both) mask = Trilu(all, step) " + ADDED),
    case(
        SQUARE
        + "all = Expand(one, both) t = Trilu<upper=0>(all) e = Equal(t, zero) mask = Where(e, closed, zero) "
        + ADDED
    ),
    case(POSITIONS + "open = LessOrEqual(at, row) mask = Where(open, zero, lowest) " + ADDED, SELF),
    case(
        "p = MatMul(q, kt) m = Add(p, mask)" + END,
        "float[3,3,8] q, float[3,8,5] kt, float[3,5,6] v",
        mask=normal(3, 3, 5),
    ),
    case(
        "a = Reshape(k, flat) b = Transpose<perm=[0,2,1]>(a) kt = Reshape(b, back) m = MatMul(q, kt)" + END,
        flat=(-1, 5, 8),
        back=(2, 4, 8, 5),
    ),
    case(
        SCORES + "g = Reshape(s, grouped) h = Add(g, mask) m = Reshape(h, back)" + END,
        QKV.replace("[2,", "[6,"),
        grouped=(-1, 3, 4, 3, 5),
        back=(-1, 4, 3, 5),
        mask=normal(1, 3, 1, 3, 5),
    ),
]


@pytest.mark.parametrize("case", FUSED, ids=range(len(FUSED)))
def test_fuses_with_the_same_results(case):
    found = ops(rewritten(case.proto(), ["fuse-attention"], *case.feeds(edges=False)))
    assert found.count("Attention") == 1
    assert not {"Softmax", "MatMul"} & set(found)


WHOLLY_MASKED = [
    case(ADDED, QKV + ", float[3,5] mask"),
    case(ADDED, mask=np.float32([[0], [LOWEST], [0]])),
    case("mask = Where(shown, zero, lowest) " + ADDED, SHOWN),
    case("f = Cast<to=1>(shown) g = Sub(one, f) mask = Mul(g, lowest) " + ADDED, SHOWN),
    case(SCORES + "b = Add(s, mask) m = Add(b, other)" + END, mask=CAUSAL, other=CAUSAL[:, ::-1].copy()),
    case(SQUARE + "all = Expand(closed, both) mask = Trilu(all) " + ADDED),
    case(SQUARE + "all = Expand(closed, both) mask = Trilu<upper=0>(all, step) " + ADDED),
    case(POSITIONS + "open = Less(at, row) mask = Where(open, zero, lowest) " + ADDED, SELF),
    case("mask = Slice(table, i1, i6, i1) " + ADDED, table=np.triu(np.full((3, 6), LOWEST), 1), i6=(6,)),
    case("mask = Transpose(table) " + ADDED, table=np.triu(np.full((5, 3), LOWEST), -9) * np.float32([0, 1, 0])),
]


@pytest.mark.parametrize("case", WHOLLY_MASKED, ids=range(len(WHOLLY_MASKED)))
def test_wholly_masked_rows_keep_their_results(case):
    feed = case.feeds(edges=False)[0]
    feed |= {"shown": HIDDEN_ROW} if "shown" in feed else {}
    feed |= (
        {"mask": np.float32([[LOWEST] * 5, [-np.inf] * 5, [-np.inf, LOWEST] * 2 + [LOWEST]])} if "mask" in feed else {}
    )
    assert "Softmax" not in ops(rewritten(case.proto(), ["fuse-attention"], feed))


@pytest.mark.parametrize("fill", ["lowest", "closed"])
@pytest.mark.parametrize("end", [END, GUARDED], ids=["plain", "guarded"])
@pytest.mark.parametrize(
    "masking",
    [
        "mask = Where(shown, zero, {0}) m = Add(s, mask)",
        "m = Where(shown, s, {0})",
        "hidden = Not(shown) b = Add(s, bias) m = Where(hidden, {0}, b)",
        "pad = Where(shown, zero, {0}) f = Where(causal, s, {0}) m = Add(f, pad)",
    ],
)
def test_every_way_of_masking_keeps_its_results(masking, end, fill):
    masked = case(SCORES + masking.format(fill) + end, SHOWN, bias=normal(4, 3, 5), causal=CAUSAL == 0)
    feed = masked.feeds(edges=False)[0] | {"shown": HIDDEN_ROW}
    assert "Softmax" not in ops(rewritten(masked.proto(), None, feed, options=FINITE))


@pytest.mark.parametrize(
    ("body", "fuses"),
    [
        (PLAIN, True),
        (KT + "p = MatMul(q, kt) m = Cast<to=1>(p) w = Softmax(m) u = Cast<to=10>(w) y = MatMul(u, v)", True),
        ("mask = Where(shown, zero, closed) " + ADDED, True),
        ("mask = Where(shown, zero, closed) " + SCORES + "m = Add(s, mask)" + GUARDED, True),
        ("mask = Where(causal, zero, lowest) " + ADDED, True),
        ("mask = Where(shown, zero, lowest) " + ADDED, False),
    ],
)
def test_float16_fuses_unless_a_row_can_hold_only_the_lowest_number(body, fuses):
    half = case(body, SHOWN.replace("float", "float16"), lowest=-65504, causal=CAUSAL == 0)
    feed = half.feeds(edges=False)[0] | {"shown": HIDDEN_ROW}
    model = regraft.load(half.proto())
    regraft.optimize(model, verify=False, options=FINITE)
    assert ("Attention" in ops(model)) == fuses
    np.testing.assert_allclose(run(model, feed)[0], run(half.proto(), feed)[0], atol=0.05)


@pytest.mark.parametrize("bias", [(8, 1, 5), (1, 3, 5), (5,)], ids=str)
@pytest.mark.parametrize("late", [False, True], ids=["joined before the Softmax", "joined after it"])
def test_heads_that_are_stacked_on_the_batch_are_taken_apart(bias, late):
    body = STACKED.replace("g = Reshape(s,", "b = Add(s, bias) g = Reshape(b,")
    if late:
        body = body.replace("m = Reshape(h, back) w = Softmax(m)", "m = Softmax(h) w = Reshape(m, back)")
    shapes = {"stack": (8, -1, 8), "wide": (8, 5, 6), "apart": (2, 4, 3, 5), "back": (8, 3, 5)}
    stacked = case(body, bias=normal(*bias), mask=normal(2, 1, 3, 5), **shapes)
    assert ops(rewritten(stacked.proto(), None, *stacked.feeds(edges=False))) == ["Attention", "Reshape"]


DECLINED = [
    (case(SCORES + "m = Where(shown, s, lowest)" + END, SHOWN), "NaN or infinite score"),
    (case(SCORES + "m = Add(s, mask)" + GUARDED, mask=CAUSAL), "NaN or infinite score"),
    (case(PLAIN, QKV.replace("float", "float16")), "NaN or infinite score"),
    (case(PLAIN, QKV.replace(",5,8]", ",m,8]").replace(",5,6]", ",n,6]")), "one key for several values"),
    (case(SCORES + "m = Reshape(s, to)" + END, to=(2, 4, 3, 5)), "not reshaped back"),
    (case(STACKED, stack=(8, -1, 8), wide=(8, 5, 6), apart=(4, 2, 3, 5), back=(8, 3, 5), mask=CAUSAL), "than heads"),
    (case(PLAIN, opset=22), "needs opset 23"),
    (case(PLAIN, opset=25), "has a kernel"),
    (case(PLAIN, QKV.replace("[2,", "[n,")), "n could be 0"),
    (case(PLAIN, QKV.replace(",3,", ",t,")), "t could be 0"),
    (case(PLAIN, QKV.replace(",3,", ",0,")), "is empty"),
    (case(PLAIN.replace("Softmax", "Softmax<axis=2>")), "not over the keys"),
    (case(PLAIN, "float[2,4,3,8] q, float[1,4,5,8] k, float[1,4,5,6] v"), "not provably the same"),
    (case(PLAIN, "float[2,4,3,8] q, float[2,1,5,8] k, float[2,4,5,6] v"), "not provably the same"),
    (case(PLAIN, "float[2,1,3,8] q, float[2,4,5,8] k, float[2,4,5,6] v"), "not provably the same"),
    (case(ADDED, mask=CAUSAL, half=-0.5), "one positive number"),
    (case(ADDED, mask=CAUSAL, half=np.abs(normal(4, 1, 1))), "one positive number"),
    (case(ADDED, QKV.replace(",3,", ",1,"), mask=CAUSAL), "make the scores larger"),
    (case(PLAIN, outputs="y w"), "also an output"),
]


@pytest.mark.parametrize(("case", "reason"), DECLINED, ids=label)
def test_declines(case, reason):
    case.check_declined(attention.attention, reason)


def test_the_user_may_vouch_for_sizes():
    dynamic = case(PLAIN, QKV.replace("[2,", "[n,"))
    options = {"fuse-attention": {"nonempty": True}}
    assert ops(rewritten(dynamic.proto(), None, *dynamic.feeds(edges=False), options=options)) == ["Attention"]


@pytest.mark.parametrize(
    "masking",
    [
        "mask = Where(shown, zero, lowest) m = Add(s, mask)" + END,
        "m = Where(shown, s, closed)" + END,
        "hidden = Not(shown) m = Where(hidden, lowest, s)" + END,
        "m = Where(shown, s, closed) w = Softmax(m) nan = IsNaN(w) u = Where(nan, zero, w) y = MatMul(u, v)",
    ],
)
def test_on_request_only_wholly_masked_rows_change(masking):
    masked = case(SCORES + masking, SHOWN)
    feed = masked.feeds(edges=False)[0] | {"shown": HIDDEN_ROW}
    model = regraft.load(masked.proto())
    report = regraft.optimize(model, ["fuse-any-attention"], verify=True, inputs=[feed])
    assert report.verification.status == "passed"
    (want,), (got,) = run(masked.proto(), feed), run(model, feed)
    np.testing.assert_allclose(got[0], want[0], atol=1e-5)
    assert not got[1].any()


def test_the_check_notices_any_other_difference():
    masked = case("mask = Where(shown, zero, lowest) " + ADDED, SHOWN)
    before, after = regraft.load(masked.proto()), regraft.load(case("y = Attention<scale=0.5>(q, k, v)", SHOWN).proto())
    with pytest.raises(regraft.VerificationError, match="not through wholly masked rows"):
        attention.any_attention.check(before, after, Trial(before, inputs=masked.feeds(edges=False)))


GROUPED = "float[2,4,3,8] q, float[2,2,5,8] k, float[2,2,5,8] v"
GATHERED = "a = Gather<axis=1>(k, order) b = Gather<axis=1>(v, other) y = Attention(q, a, b)"
EXPANDED = "".join(f"{x}5 = Unsqueeze({x}, at) {x}e = Expand({x}5, times) {x}r = Reshape({x}e, all) " for x in "kv")
FLAT = "float[2,3,8] q3, float[2,3,8] k3, float[2,3,8] v3"
JOIN = " t = Transpose<perm=[0,2,1,3]>(o) y = Reshape(t, join)"
SHAPES = {"split": (0, 0, 2, 4), "join": (0, 0, 8)}
PACKED = "x5 = Reshape(x, three) p = Transpose<perm=[2,0,3,1,4]>(x5) "
PICKS = {"three": (0, 0, 3, 2, 4), "two": np.int64(-1), **SHAPES}
HEADS = [
    (case(GATHERED, GROUPED, order=(0, 0, 1, 1), other=(0, 0, 1, 1)), "Attention"),
    (
        case(EXPANDED + "y = Attention(q, kr, vr)", GROUPED, at=(2,), times=(1, 1, 2, 1, 1), all=(2, 4, 5, 8)),
        "Attention",
    ),
    (case("".join(map(in_heads, "qkv")) + "o = Attention<is_causal=1>(q, k, v)" + JOIN, FLAT, **SHAPES), "Attention"),
    (
        case(
            in_heads("q") + in_heads("kt", "0,2,3,1", "k3") + in_heads("v") + "r = RotaryEmbedding(q, cos, sin)"
            " m = MatMul(r, kt) w = Softmax(m) o = MatMul(w, v)" + JOIN,
            FLAT + ", float[2,3,2] cos, float[2,3,2] sin",
            **SHAPES,
        ),
        "RotaryEmbedding Attention",
    ),
    (
        case(
            PACKED + "v = Gather(p, start) q = Gather(p, step) k = Gather(p, two) o = Attention(q, k, v)" + JOIN,
            "float[2,3,24] x",
            **PICKS,
        ),
        "Split Attention",
    ),
    (
        case(
            PACKED + "a, b, c = Split<num_outputs=3>(p) q = Squeeze(a, i0) k = Squeeze(b, i0) v = Squeeze(c, i0)"
            " o = Attention(q, k, v)" + JOIN,
            "float[2,3,24] x",
            **PICKS,
        ),
        "Split Attention",
    ),
    (
        case("".join(f"{x} = Unsqueeze({x}3, i1) " for x in "qkv") + "o = Attention(q, k, v) y = Squeeze(o, i1)", FLAT),
        "Attention",
    ),
]


@pytest.mark.parametrize(("case", "expected"), HEADS, ids=label)
def test_attention_takes_over_its_heads(case, expected):
    assert ops(rewritten(case.proto(), None, *case.feeds(edges=False))) == expected.split()


@pytest.mark.parametrize(
    "case",
    [
        case(GATHERED, GROUPED, order=(0, 1, 0, 1), other=(0, 1, 0, 1)),
        case(GATHERED, GROUPED, order=(0, 0, 1, 1), other=(1, 1, 0, 0)),
        case(EXPANDED + "y = Attention(q, kr, vr)", GROUPED, at=(1,), times=(1, 2, 1, 1, 1), all=(2, 4, 5, 8)),
    ],
)
def test_heads_in_another_order_are_not_groups(case):
    case.check_declined(heads.grouped_heads, "does not provably repeat heads")


def test_keys_that_others_read_are_split_only_for_those():
    shared = case("".join(map(in_heads, "qkv")) + "o = Attention(q, k, v)" + JOIN, FLAT, outputs="y k", **SHAPES)
    assert sorted(ops(rewritten(shared.proto(), None, *shared.feeds(edges=False)))) == [
        "Attention",
        "Reshape",
        "Transpose",
    ]


def test_heads_stay_apart_where_they_come_so():
    case("o = Attention(q, k, v)" + JOIN, SELF, join=(0, 0, 32)).check_declined(
        heads.joined_heads, "not split into heads"
    )


PAST = ", float[2,2,n,4] pk, float[2,2,n,4] pv"
APPENDED = "".join(map(in_heads, "qkv")) + "ks = Concat<axis=2>(pk, k) vs = Concat<axis=-2>(pv, v) "


def test_attention_takes_over_its_cache():
    cached = case(APPENDED + "o = Attention(q, ks, vs)" + JOIN, FLAT + PAST, outputs="y ks vs", **SHAPES)
    feed = cached.feeds(edges=False)[0]
    first_step = feed | {name: feed[name][:, :, :0] for name in ("pk", "pv")}
    assert ops(rewritten(cached.proto(), None, feed, first_step)) == ["Attention"]


@pytest.mark.parametrize(
    ("body", "inputs", "reason"),
    [
        (APPENDED + "y = Attention<is_causal=1>(q, ks, vs)", FLAT + PAST, "causal"),
        (
            APPENDED + "y = Attention(q, ks, vs)",
            "float[2,3,8] q3, float[2,m,8] k3, float[2,m,8] v3" + PAST,
            "no new key",
        ),
        (APPENDED + "y = Attention(q, ks, vs)", "float[2,3,8] q3, float[2,3,8] k3, float[2,m,8] v3" + PAST, "as many"),
        ("ks = Concat<axis=1>(k, k) vs = Concat<axis=1>(v, v) y = Attention(q, ks, vs)", GROUPED, "along the sequence"),
    ],
    ids=label,
)
def test_some_caches_stay(body, inputs, reason):
    case(body, inputs, **SHAPES).check_declined(heads.own_cache, reason)


def test_quantized_products_stay():
    text = examples.ATTENTION[1].split(">", 1)[1].replace("float[2, 4, 5] k", "int8[2, 4, 5] codes")
    proto = parse(text.replace("masked =", "k = DequantizeLinear(codes, unit) masked ="), 23, 11, unit=np.float32(0.1))
    assert "quantized operand" in reasons(regraft.load(proto), attention.attention)


@pytest.mark.parametrize(
    ("values", "rest", "reason"),
    [
        ("s = Shape(q)  w = Reshape(flat, s)", "y = MatMul(p, w)", "take it for 0"),
        ("w = Relu(v)", "n = IsNaN(p)  z = Where(n, zeros, p)  y = MatMul(z, w)", "changes the shape"),
    ],
)
def test_attention_needs_shapes_that_others_can_infer(values, rest, reason):
    inputs = "float[2,1,2] q, float[2,2,1] keys, float[2,2,2] v, float[4] flat"
    text = f"g ({inputs}) => (float[2,1,2] y) {{ t = MatMul(q, keys)  p = Softmax(t)  {values}  {rest} }}"
    model = load(text, opset=23, ir_version=11, zeros=np.zeros((2, 1, 2), np.float32))
    assert reason in reasons(model, attention.any_attention)
