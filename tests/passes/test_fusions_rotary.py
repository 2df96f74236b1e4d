import numpy as np
import pytest

from regraft_passes.fusions import rotary
from support import normal, ops, rewritten
from support.rule_cases import Case, label

INPUTS = "float[n,3,t,4] x, float[t,2] f"
SPLIT = "a, b = Split<axis=-1, num_outputs=2>(x) "
SLICES = "a = Slice(x, i0, i2, last) b = Slice(x, i2, i9, last) "
STRIDED = "a = Slice(x, i0, i9, last, i2) b = Slice(x, i1, i9, last, i2) "
PAIRS = "p = Reshape(x, pairs) a = Gather<axis=-1>(p, zero) b = Gather<axis=-1>(p, one) "
TWICE = "g = Concat<axis=-1>(f, f) "
TABLES = "cos = Cos(g) sin = Sin(g) "
SUM = "xc = Mul(x, cos) rs = Mul(r, sin) y = Add(xc, rs)"
ROTATE = "m = Neg(b) r = Concat<axis=-1>(m, a) " + SUM
STACK = "u = Unsqueeze({}, last) w = Unsqueeze({}, last) {} = Concat<axis=-1>(u, w) ".format
ROTATE_NEIGHBOURS = "m = Neg(b) " + STACK("m", "a", "s") + "r = Reshape(s, flat) " + SUM
TURN = (
    "cos = Cos(f) sin = Sin(f) ac = Mul(a, cos) bs = Mul(b, sin) bc = Mul(cos, b) sa = Mul(sin, a) "
    "l = Sub(ac, bs) h = Add(sa, bc) "
)
CONSTANTS = {
    **{f"i{number}": (number,) for number in (0, 1, 2, 4, 9)},
    "last": (-1,),
    "pairs": (0, 0, 0, 2, 2),
    "flat": (0, 0, 0, 4),
    "zero": np.int64(0),
    "one": np.int64(1),
}


def case(body, inputs=INPUTS, opset=23, **constants):
    return Case(body, inputs, opset=opset, **CONSTANTS, **constants)


FUSED = [
    case(SPLIT + TWICE + TABLES + ROTATE),
    case(SLICES + TWICE + TABLES + ROTATE, "float[n,t,3,4] x, float[n,t,1,2] f"),
    case(SLICES + TWICE + TABLES + ROTATE, "float[n,t,4] x, float[1,2] f"),
    case(SPLIT + TWICE + TABLES + ROTATE, INPUTS.replace("float", "float16")),
    case(
        SPLIT + "g = Gather(table, rows) " + TABLES + ROTATE,
        "float[n,3,2,4] x",
        table=np.tile(normal(5, 2), 2),
        rows=(3, 1),
    ),
    case(STRIDED + "g = Gather<axis=1>(f, order) " + TABLES + ROTATE_NEIGHBOURS, order=(0, 0, 1, 1)),
    case(
        STRIDED + "c = Unsqueeze(f, last) e = Expand(c, i2) g = Reshape(e, to) " + TABLES + ROTATE_NEIGHBOURS, to=(0, 4)
    ),
    case(SPLIT + TURN + "y = Concat<axis=3>(l, h)"),
    case(STRIDED + TURN + STACK("l", "h", "y")),
    case(PAIRS + TURN + STACK("l", "h", "y")),
    *(
        case(
            "x, rest = Split<axis=-1>(all, parts) "
            + SPLIT
            + TWICE
            + TABLES
            + ROTATE.replace("y =", "z =")
            + " y = Concat<axis=-1>(z, rest)",
            inputs,
            parts=(4, 2),
        )
        for inputs in ("float[n,3,t,6] all, float[t,2] f", "float[n,t,3,6] all, float[t,1,2] f")
    ),
]


@pytest.mark.parametrize("case", FUSED, ids=range(len(FUSED)))
def test_fuses_with_the_same_results(case):
    feeds = case.feeds(edges=True)
    if "n," in case.text and "n,t,1" not in case.text:
        name = case.inputs[0][0]
        feeds += [feeds[0] | {name: feeds[0][name][:batch]} for batch in (0, 1)]
    model = rewritten(case.proto(), ["fuse-rotary", "simplify-sizes", "recompute-sizes"], *feeds)
    assert ops(model).count("RotaryEmbedding") == 1
    assert not {"Mul", "Neg", "Split"} & set(ops(model))


DECLINED = [
    (rotary.rotated, case(SPLIT + TWICE + TABLES + ROTATE, opset=22), "needs opset 23"),
    (rotary.rotated, case(SPLIT + TABLES + ROTATE, "float[n,3,t,4] x, float[t,4] g"), "each angle twice"),
    (rotary.rotated, case(STRIDED + TWICE + TABLES + ROTATE_NEIGHBOURS), "each angle twice"),
    (rotary.rotated, case(SPLIT + "g = Gather<axis=1>(f, o) " + TABLES + ROTATE, o=(0, 0, 1, 1)), "each angle twice"),
    (rotary.rotated, case(SPLIT + TWICE + "c = Cos(g) cos = Mul(c, k) sin = Sin(g) " + ROTATE, k=normal(4)), "twice"),
    (rotary.rotated, case(SPLIT.replace("a, b", "b, a") + TWICE + TABLES + ROTATE), "two halves"),
    (rotary.rotated, case(STRIDED + TWICE + TABLES + ROTATE), "two halves"),
    (rotary.rotated, case(SPLIT + TWICE + TABLES + ROTATE, "float[n,3,t,4] x, float[3,t,2] f"), "head to head"),
    (
        rotary.rotated,
        case(SPLIT + TWICE + TABLES + ROTATE, "float[1,3,t,4] x, float[n,1,t,2] f"),
        "do not provably fit",
    ),
    (rotary.turned_pairs, case(STRIDED + TURN + "y = Concat<axis=-1>(l, h)"), "two halves"),
    (rotary.turned_pairs, case(SPLIT + TURN + STACK("l", "h", "y")), "two halves"),
    (rotary.turned_pairs, case(SPLIT + TURN + "y = Concat<axis=1>(l, h)"), "along the last axis"),
    (
        rotary.partly_rotated,
        case(SPLIT + "r = RotaryEmbedding(b, f, f) y = Concat<axis=-1>(r, a)", "float[n,3,t,4] x, float[n,t,1] f"),
        "the start and the rest",
    ),
]


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINED, ids=label)
def test_declines(rule, case, reason):
    case.check_declined(rule, reason)
