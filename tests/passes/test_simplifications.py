"""Containers, quantized weights, reductions, masks and indexing that the default pipeline simplifies."""

import numpy as np
import pytest

from regraft_passes import containers
from regraft_passes.layout import axes, indexing, reductions, uniform, weights
from support import normal, ops, parse, rewritten
from support.rule_cases import Case, label

COLUMN, ROWS = "float[n,1] x", "float[n,6] x"
GRID = {"s": np.float32(0.1), "z": np.int8(3)}
CHANNELS = {"s": np.float32([0.1, 0.2, 0.3]), "z": np.int8([0, 1, 2])}
CODES = np.arange(-9, 9, dtype=np.int8).reshape(3, 6)
ONES = "s = Shape(x) o = ConstantOfShape<value=int64[1] {1}>(s)"
FIRST, LAST, TWO = np.int64(0), np.int64(-1), np.int64(2)


def dequantized(reader, **constants):
    return Case(f"d = DequantizeLinear<axis=0>(q, s, z) {reader}", **{"q": CODES, **GRID, **constants})


FIRES = [
    (containers.known_item, Case("s = SequenceConstruct(x, x) t = SequenceAt(s, i) y = Neg(t)", i=LAST), "Neg"),
    (
        containers.known_item,
        Case("s = SplitToSequence<keepdims=0>(x) y = SequenceAt(s, i)", ROWS, i=LAST),
        "Slice Squeeze",
    ),
    (containers.known_item, Case("s = SplitToSequence(x, w) y = SequenceAt(s, i)", ROWS, w=TWO, i=FIRST), "Slice"),
    (
        containers.known_item,
        Case(
            "n = Shape<end=1>(x) l = Concat<axis=0>(n, n) c = Concat<axis=0>(x, x) s = SplitToSequence(c, l)"
            " y = SequenceAt(s, i)",
            ROWS,
            i=LAST,
        ),
        "Shape Concat Concat Split",
    ),
    (
        containers.joined_items,
        Case("s = SequenceConstruct(x) t = SequenceInsert(s, x) y = ConcatFromSequence<axis=1>(t)"),
        "Concat",
    ),
    (containers.known_length, Case("s = SplitToSequence<axis=1>(x) y = SequenceLength(s)"), ""),
    (containers.known_content, Case("o = Optional(x) t = OptionalGetElement(o) y = Neg(t)"), "Neg"),
    (containers.known_presence, Case("o = Optional(x) h = OptionalHasElement(o) y = Not(h)"), ""),
    (weights.rearranged_codes, dequantized("t = Transpose(d) y = MatMul(x, t)"), "DequantizeLinear MatMul"),
    (weights.rearranged_codes, dequantized("y = Transpose(d)", **CHANNELS), "DequantizeLinear"),
    (weights.rearranged_codes, dequantized("y = Reshape(d, to)", to=(1, 3, 2, 3), **CHANNELS), "DequantizeLinear"),
    (weights.rearranged_codes, dequantized("y = Reshape(d, to)", to=(18,)), "DequantizeLinear"),
    (weights.requantized_weight, dequantized("y = QuantizeLinear(d, t, z)", t=0.07), ""),
    (
        weights.same_grid,
        Case("d = DequantizeLinear(x, s, z) q = QuantizeLinear(d, s, z) y = Neg(q)", "int8[9,9] x", **GRID),
        "Neg",
    ),
    (reductions.reduce_of_one, Case("t = ReduceMax(x, a) y = Neg(t)", "float[12,1] x", a=(1,)), "Neg"),
    (reductions.reduce_of_one, Case("y = ReduceProd<keepdims=0>(x, a)", COLUMN, a=(-1,)), "Squeeze"),
    (reductions.reduce_of_one, Case("t = ReduceMin<noop_with_empty_axes=1>(x) y = Neg(t)"), "Neg"),
    (reductions.reduce_of_one, Case("t = GlobalAveragePool(x) y = Neg(t)", "float[n,6,1,1] x"), "Neg"),
    (reductions.reduce_of_one, Case("t = ReduceMax(x, a) y = Neg(t)", "int64[n,1] x", a=(1,)), "Neg"),
    (reductions.softmax_of_one, Case("y = Softmax(x)", "float[12,1] x"), "Sub Add"),
    (reductions.softmax_of_one, Case("y = LogSoftmax<axis=1>(x)", "float[2,1,6] x"), "Sub"),
    (
        reductions.reduce_pair,
        Case("t = ReduceSum<keepdims=0>(x, a) y = ReduceSum<keepdims=0>(t, a)", "float[2,3,4,2] x", a=(1,)),
        "ReduceSum",
    ),
    (
        uniform.uniform_operand,
        Case(
            f"{ONES} f = Cast<to=1>(o) i = Sub(a, f) b = Cast<to=9>(i) m = Where(b, l, i) y = Add(x, m)",
            ROWS,
            a=1,
            l=-9,
        ),
        "Identity",
    ),
    (
        uniform.uniform_operand,
        Case("s = Shape(x) e = Expand(t, s) m = Where(e, a, l) y = Mul(x, m)", ROWS, t=np.ones(6, bool), a=2, l=-9),
        "Mul",
    ),
    (uniform.uniform_condition, Case(f"{ONES} b = Cast<to=9>(o) w = Where(b, x, l) y = Neg(w)", ROWS, l=-9), "Neg"),
    (
        indexing.picks_to_split,
        Case("y = Gather(x, i) z = Gather(x, j)", "float[3,2] x", "y z", i=(0, 1), j=(-1,)),
        "Split",
    ),
    (
        indexing.joined_gathers,
        Case("a = Gather<axis=1>(x, i) b = Gather<axis=-1>(x, j) y = Concat<axis=1>(a, b)", i=(4, 1), j=(-1,)),
        "Gather",
    ),
    (
        indexing.whole_scatter,
        Case("u = Neg(x) t = ScatterND(x, i, u) y = Relu(t)", i=np.int64([[0], [-1]])),
        "Neg Relu",
    ),
]

DECLINES = [
    (weights.rearranged_codes, dequantized("t = Transpose(d) y = MatMul(x, t)", **CHANNELS), "would then quantize"),
    (
        reductions.reduce_pair,
        Case("t = ReduceSum(x, a) y = ReduceSum(t, b)", "float[n,3,4,5] x", a=(1,), b=(2,)),
        "in the middle",
    ),
    (
        containers.known_item,
        Case(
            "s = SplitToSequence(x) y = SequenceAt(s, i) z = SequenceAt(s, j)", "float[2,6] x, int64[] j", "y z", i=LAST
        ),
        "needs the whole",
    ),
    (
        containers.joined_items,
        Case("s = SplitToSequence(x) y = ConcatFromSequence<axis=1>(s)", "float[40,2] x"),
        "many tensors",
    ),
    (weights.rearranged_codes, dequantized("y = Reshape(d, to)", to=(6, 3), **CHANNELS), "cuts or joins"),
    (weights.rearranged_codes, dequantized("t = Transpose(d) y = MatMul(d, t)"), "another reader"),
    (weights.same_grid, dequantized("y = QuantizeLinear(d, t, z)", t=0.07), "grids differ"),
    (weights.same_grid, dequantized("y = QuantizeLinear(d, s, z)", s=np.float32(1e38)), "lose a step"),
    (
        weights.same_grid,
        dequantized("y = QuantizeLinear<axis=1>(d, s, z)", q=CODES[:, :3], **CHANNELS),
        "different axes",
    ),
    (reductions.reduce_of_one, Case("y = ReduceMax(x, a)", COLUMN, a=(0,)), "longer than 1"),
    (reductions.softmax_of_one, Case("y = Softmax<axis=1>(x)", "float[2,1,6] x", opset=11), "several elements"),
    (reductions.reduce_pair, Case("t = ReduceSum(x, a) y = ReduceMax(t, b)", a=(0,), b=(1,)), "ops differ"),
    (
        reductions.reduce_pair,
        Case("t = ReduceSum(x, a) y = ReduceSum(t, b)", "float[2,3,4] x", a=(0,), b=(2,)),
        "not neighbours",
    ),
    (
        uniform.uniform_operand,
        Case("e = Expand(c, s) y = Mul(x, e)", c=[0.0, -0.0, 0.0] * 2, s=(2, 6)),
        "does not provably hold one number",
    ),
    (
        uniform.uniform_condition,
        Case(f"{ONES} b = Cast<to=9>(o) y = Where(b, l, x)", ROWS, l=-9),
        "shape of the result",
    ),
    (
        indexing.picks_to_split,
        Case("y = Gather(x, i) z = Gather(x, j)", "float[3,2] x", "y z", i=(1, 0), j=(2,)),
        "adjacent",
    ),
    (
        indexing.joined_gathers,
        Case("a = Gather(x, i) b = Gather(x, j) y = Concat<axis=1>(a, b)", i=(0,), j=(1,)),
        "another axis",
    ),
    (indexing.whole_scatter, Case("y = ScatterND(x, i, x)", i=np.int64([[1], [0]])), "not all places in order"),
    (indexing.whole_scatter, Case('y = ScatterND<reduction="add">(x, i, x)', i=np.int64([[0], [1]])), "combines"),
]


@pytest.mark.parametrize(("rule", "case", "expected"), FIRES, ids=label)
def test_rule_fires_and_keeps_results(rule, case, expected):
    case.check_becomes(None, rule, expected)


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINES, ids=label)
def test_rule_declines(rule, case, reason):
    case.check_declined(rule, reason)


@pytest.mark.parametrize(
    ("mask", "inputs"), [(np.ones((3, 3), bool), 3), (np.zeros((3, 3), "f"), 3), (np.tri(3, dtype=bool), 4)]
)
def test_attention_loses_a_mask_that_hides_nothing(mask, inputs):
    text = "g (float[1, 2, 3, 4] x) => (float[1, 2, 3, 4] y) { y = Attention(x, x, x, mask) }"
    (node,) = rewritten(parse(text, 23, 11, mask=mask), None, {"x": normal(1, 2, 3, 4)}).nodes()
    assert len(node.inputs) == inputs


def test_a_short_mask_hides_the_other_keys():
    case = Case("y = Attention(x, x, x, m)", "float[1,2,3,4] x", opset=24, m=np.ones((3, 2), bool))
    case.check_declined(uniform.idle_mask, "shorter than the keys")


@pytest.mark.parametrize(("inner", "outer", "left"), [([0], [0], 1), ([1], [0, 3], 1), ([-1], [-2], 1), ([0], [-1], 2)])
def test_unsqueezes_of_an_unknown_rank(inner, outer, left):
    text = (
        "g (float[n, m] x) => (int64[?] y) { s = Squeeze(x)  a = Unsqueeze(s, i)  b = Unsqueeze(a, o)  y = Shape(b) }"
    )
    model = rewritten(parse(text, i=inner, o=outer), [axes.unsqueeze_pair], {"x": normal(2, 3)}, {"x": normal(1, 3)})
    assert ops(model).count("Unsqueeze") == left


@pytest.mark.parametrize(
    ("mode", "operands"), [("cubic", '"", "", sizes'), ("linear", '"", scales'), ("nearest", '"", "", sizes')]
)
def test_a_large_position_table_is_resized_ahead_of_time(mode, operands):
    text = f"""g (float[n, 96, 16, 16] x) => (float[n, 96, 16, 16] y) {{
        p = Resize<mode = "{mode}">(table, {operands})  y = Add(x, p) }}"""
    proto = parse(text, table=normal(1, 96, 32, 32), sizes=[1, 96, 16, 16], scales=np.float32([1, 1, 0.5, 0.5]))
    assert ops(rewritten(proto, None, {"x": normal(2, 96, 16, 16)}, exact=True)) == ["Add"]
