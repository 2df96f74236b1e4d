import numpy as np
import pytest

import regraft
from regraft_passes.lowerings import functions
from support import normal, ops, parse, rewritten
from support.lowered_cases import check_lowered
from support.rule_cases import Case, label

HEADS = "float[1,2,3,4] x"
LOWEST = np.finfo(np.float32).min
LEFT_PADDED = np.float32([[LOWEST, LOWEST, LOWEST], [LOWEST, 0, LOWEST], [LOWEST, 0, 0]])

ACTIVATIONS = [
    # Stated for a later opset than the model's,
    (functions.definition, Case("y = Elu<alpha=0.5>(x)", opset=11), "Elu"),
    (functions.definition, Case("y = Selu(x)", opset=13), "Selu"),
    (functions.exact_definition, Case("y = ThresholdedRelu(x)", opset=11), "ThresholdedRelu"),
    # for an earlier one,
    (functions.definition, Case("y = HardSwish(x)", opset=21), "HardSwish HardSigmoid"),
    (functions.definition, Case("y = Mish(x)", opset=21), "Mish Softplus"),
    # and for one node at a time.
    (functions.definition, Case("y = Gelu(x)", opset=20), "Gelu"),
    (functions.definition, Case('y = Gelu<approximate="tanh">(x)', opset=20), "Gelu Pow Sum"),
    (functions.exact_definition, Case("y = CenterCropPad(x, s)", s=(3, 4)), "CenterCropPad"),
]
LAYERS = [
    (
        functions.definition,
        Case("y = GroupNormalization<num_groups=2>(x, a, a)", "float[n,4,3] x", opset=21, a=normal(4)),
        "GroupNormalization",
    ),
    (
        functions.definition,
        Case("y = RotaryEmbedding(x, a, a)", HEADS, opset=23, a=normal(1, 3, 2)),
        "RotaryEmbedding",
    ),
    (functions.attention_definition, Case("y = Attention<is_causal=1>(x, x, x)", HEADS, opset=23), "Attention"),
    (functions.attention_definition, Case("y = Attention(x, x, x, m)", HEADS, opset=23, m=LEFT_PADDED), "Attention"),
    (
        functions.attention_definition,
        Case("y = Attention<is_causal=1>(x, x, x, m)", HEADS, opset=23, m=np.triu(np.full((3, 3), np.inf, "f"), 1)),
        "Attention",
    ),
]


@pytest.mark.parametrize(("rule", "case", "without"), ACTIVATIONS, ids=label)
def test_a_definition_keeps_nan_and_infinity(rule, case, without):
    check_lowered(rule, case, without)


@pytest.mark.parametrize(("rule", "case", "without"), LAYERS, ids=label)
def test_a_layer_becomes_its_definition(rule, case, without):
    check_lowered(rule, case, without, edges=False)


def test_a_definition_whose_op_the_opset_lacks_is_declined():
    Case("y = Elu(x)", opset=8).check_declined(functions.definition, "Where needs opset 9")


def test_types_in_which_the_function_differs_from_the_kernel_are_declined():
    Case("y = Shrink(x)", "int32[2] x").check_declined(functions.exact_definition, "rounds the threshold")
    halves = Case("y = Attention(x, x, x)", "float16[1,2,3,4] x", opset=23)
    halves.check_declined(functions.attention_definition, "in float16")


def test_masked_scores_that_are_read_keep_the_attention():
    case = Case("y, k, v, s = Attention<is_causal=1, qk_matmul_output_mode=2>(x, x, x)", HEADS, "y s", opset=23)
    case.check_declined(functions.attention_definition, "masked scores")


def test_a_body_keeps_what_it_captures():
    proto = parse("""g (float[4] x, float[2] z) => (float[4] y) <int64 two = {2}> {
        parts = SplitToSequence(x, two)
        sums = SequenceMap<body = b (float[2] part) => (float[2] sum) { sum = Add(part, z) }>(parts)
        y = ConcatFromSequence<axis = 0>(sums)
    }""")
    model = rewritten(proto, [functions.exact_definition], {"x": normal(4), "z": normal(2)}, exact=True)
    assert "Loop" in ops(model)


def test_a_refused_call_is_inlined_and_what_it_held_is_lowered():
    text = """g (float[n] x) => (float[n] y) { y = local.leaky<slope = 0.25>(x) }
        <domain: "local", opset_import: ["": 18]>
        leaky <slope> (x) => (y) { n = Neg(x)  y = LeakyRelu<alpha: float = @slope>(n) }"""
    proto = parse(text, domains='"local": 1')
    model = rewritten(proto, [], {"x": normal(5)}, exact=True, without=["local::leaky", "Neg"])
    assert [node.op for node in model.graph.nodes] == ["Mul", "LeakyRelu"]


def test_an_op_without_a_function_cannot_be_expanded():
    model = regraft.load(Case("y = Sin(x)").proto())
    with pytest.raises(regraft.Decline, match="no function defines Sin"):
        functions.expand_call(model.graph.nodes[0])
