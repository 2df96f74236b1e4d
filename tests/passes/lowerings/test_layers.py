import pytest

from regraft_passes.lowerings.layers import PASSES, einsum, products, windows
from support import normal, ops, rewritten
from support.lowered_cases import check_lowered
from support.rule_cases import Case, label

IMAGE, SIGNAL = "float[n,3,4,5] x", "float[n,2,9] x"


def summation(equation, *shapes):
    names = "abc"[: len(shapes)]
    inputs = ", ".join(f"float[{shape}] {name}" for shape, name in zip(shapes, names, strict=True))
    return Case(f'y = Einsum<equation="{equation}">({", ".join(names)})', inputs)


FIRES = [
    (products.gemm_as_matmul, Case("y = Gemm<transB=1, alpha=0.5, beta=2.0>(x, w, b)", w=normal(3, 6), b=1), "Gemm"),
    (products.gemm_as_matmul, Case("y = Gemm<transA=1, beta=0.0>(x, w, b)", w=normal(2, 3), b=float("nan")), "Gemm"),
    (products.matmul_as_gemm, Case("y = MatMul(x, w)", "float[n,m,6] x", w=normal(6, 3)), "MatMul"),
    (windows.global_pool_as_reduction, Case("y = GlobalMaxPool(x)", IMAGE), "GlobalMaxPool"),
    (windows.global_pool_as_window, Case("y = GlobalAveragePool(x)", IMAGE), "GlobalAveragePool ReduceMean ReduceSum"),
]
EQUATIONS = [
    (summation("bhid,bhjd->bhij", "n,2,3,4", "n,2,5,4"), "Transpose MatMul"),
    (summation("bhij,bhjd->bhid", "n,2,m,k", "n,2,k,4"), "MatMul"),
    (summation("bij,kj->bik", "n,m,4", "5,4"), "Transpose MatMul"),
    (summation("ij,jk->ki", "3,4", "4,5"), "Transpose Transpose MatMul"),
    (summation("bhwc,hkc->bhwk", "n,3,4,5", "3,6,5"), None),
    (summation("abcd,cde->abe", "n,m,3,4", "3,4,5"), None),
    (summation("...ij, ...jk", "2,1,3,4", "1,5,4,2"), None),
    (summation("i...,i...->...", "3,2,4", "3,2,4"), None),
    (summation("i,j->ij", "n", "3"), None),
    (summation("i,i", "3", "3"), None),
    (summation("ij,jk->ik", "3,1", "4,5"), None),
    (summation("ij,kl,jk->il", "2,3", "4,5", "3,4"), "MatMul MatMul"),
    (summation("bn,anm,bm->ba", "n,3", "4,3,5", "n,5"), None),
    (summation("ibi->b", "3,n,3"), None),
    (summation("ji", "3,4"), "Transpose"),
]
ONE_DIMENSIONAL = [
    Case("y = Conv<strides=[2], pads=[1,2], dilations=[2], group=2>(x, w, b)", SIGNAL, w=normal(4, 1, 3), b=normal(4)),
    Case("y = ConvTranspose<strides=[2], output_padding=[1]>(x, w)", SIGNAL, w=normal(2, 3, 3)),
    Case('y = MaxPool<kernel_shape=[2], strides=[2], auto_pad="SAME_UPPER">(x)', SIGNAL),
    Case("y = AveragePool<kernel_shape=[3], strides=[2], pads=[1,0], ceil_mode=1>(x)", SIGNAL),
]
DECLINES = [
    (products.matmul_as_conv, Case("y = MatMul(x, w)", "float[2,k] x, float[k,3] w"), "not fixed"),
    (einsum.einsum_as_matmuls, summation("ij,jk->ik", "2,n", "m,3"), "not provably of one size"),
    (einsum.einsum_as_matmuls, summation("ii->i", "n,n"), "not fixed"),
    (einsum.einsum_as_matmuls, summation("aj,jB", "2,3", "3,4"), "upper-case"),
    (windows.global_pool_as_window, Case("y = GlobalMaxPool(x)", "float[1,3,n,4] x"), "not fixed"),
    (windows.window_in_two_dimensions, Case("y, i = MaxPool<kernel_shape=[2]>(x)", SIGNAL, "y i"), "positions"),
]


@pytest.mark.parametrize(("rule", "case", "without"), FIRES, ids=label)
def test_rule_fires_and_keeps_results(rule, case, without):
    check_lowered(rule, case, without, edges=False)


@pytest.mark.parametrize(("case", "expected"), EQUATIONS, ids=str)
def test_einsum(case, expected):
    model = check_lowered(einsum.einsum_as_matmuls, case, "Einsum", edges=False)
    assert expected is None or ops(model) == expected.split()


def test_a_matmul_becomes_a_conv():
    case = Case("y = MatMul(x, w)", "float[n,4,6] x", w=normal(6, 3))
    model = rewritten(case.proto(), None, *case.feeds(False), without=["MatMul", "Gemm"])
    assert ops(model) == ["Reshape", "Conv", "Reshape"]


@pytest.mark.parametrize("case", ONE_DIMENSIONAL, ids=str)
def test_a_window_gets_a_second_axis(case):
    model = rewritten(case.proto(), [windows.window_in_two_dimensions], *case.feeds(False))
    assert [node.output.rank for node in model.nodes()] == [4] * (len(ops(model)) - 1) + [3]
    assert ops(model)[-1] == "Squeeze"


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINES, ids=label)
def test_rule_declines(rule, case, reason):
    case.check_declined(rule, reason)


def test_every_rule_has_a_case():
    tested = {rule for rule, _, _ in FIRES} | {
        products.matmul_as_conv,
        einsum.einsum_as_matmuls,
        windows.window_in_two_dimensions,
    }
    assert tested == set(PASSES[0].steps)
