"""Gathers, scatters and NonZero, for targets that lack them."""

import numpy as np
import pytest

from regraft_passes.lowerings.indexing import gathers, masks, scatters
from support import normal, ops, rewritten
from support.lowered_cases import check_lowered
from support.rule_cases import Case, label

CUBE = "float[2,3,4] x"
PICK = "t = ArgMax<axis=2>(x) i = Sub(t, k)"  # indices from -2 to 1 that come at run time
MASK = "m = Greater(x, u) at = NonZero(m) rows = Transpose<perm=[1,0]>(at)"
COUNT = "count = Shape<end=1>(rows)"
PAIR = "float[n,6] x, float[n,6] u"


def grid(*places):
    return np.stack(np.meshgrid(*places, indexing="ij"), axis=-1).astype(np.int64)


def scatter(indices, reduction="none", data=CUBE):
    shape = ",".join(map(str, (*indices.shape[:-1], *(2, 3, 4)[indices.shape[-1] :])))
    return Case(f'y = ScatterND<reduction="{reduction}">(x, i, u)', f"{data}, float[{shape}] u", i=indices)


def masked(updates, inputs=PAIR, **constants):
    return Case(f"{MASK} {updates} y = ScatterND(x, rows, v)", inputs, **constants)


LOWERED = [
    (gathers.gather_nd_as_gather, Case("y = GatherND(x, i)", CUBE, i=((1, -1), (0, 1))), "GatherND"),
    (gathers.gather_nd_as_gather, Case(f"{PICK} y = GatherND(x, i)", "float[n,3,4] x", k=(2, 2)), "GatherND"),
    (gathers.gather_elements_as_gather, Case("y = GatherElements(x, i)", i=((1, -2, 0),)), "GatherElements"),
    (gathers.gather_elements_as_gather, Case("y = GatherElements<axis=1>(x, i)", i=((4, 1),) * 2), "GatherElements"),
    (
        gathers.gather_elements_as_gather,
        Case(f"{PICK} y = GatherElements<axis=1>(x, i)", CUBE, k=(2,)),
        "GatherElements",
    ),
    (gathers.one_hot_as_where, Case(f"{PICK} y = OneHot<axis=1>(i, d, v)", CUBE, k=(2,), d=(1,), v=[-1, 4]), "OneHot"),
    (gathers.one_hot_as_where, Case(f"{PICK} y = OneHot(i, d, v)", CUBE, k=(2,), d=(3,), v=[0, 1]), "OneHot"),
    (scatters.scatter_as_concat, scatter(grid([0, 1], [1, 2], [1, 2])), "ScatterND Gather"),
    (scatters.scatter_as_concat, scatter(grid([1], [0, 1, 2], [-1, 1])), "ScatterND"),
    (scatters.scatter_as_concat, scatter(grid([-1], [0]), data="float[n,3,4] x"), "ScatterND"),
    (scatters.scatter_as_gather, scatter(np.array([[0, 1], [1, -1]])), "ScatterND"),
    (masks.masked_scatter_as_where, masked("v = GatherND(u, rows)"), "ScatterND NonZero GatherND"),
    (masks.masked_scatter_as_where, masked(f"{COUNT} v = Expand(k, count)", k=3), "ScatterND NonZero"),
    (masks.masked_scatter_as_where, masked("p = GatherND(x, rows) v = Mul(p, k)", k=3), "ScatterND NonZero"),
    (
        masks.masked_scatter_by_counting,
        masked(f"{COUNT} v = Slice(w, zero, count)", f"{PAIR}, float[12] w", zero=(0,)),
        "ScatterND NonZero",
    ),
    (
        masks.nonzero_as_range,
        Case("s = Shape<end=1>(x) f = ConstantOfShape<value=float[1]{2}>(s) y = NonZero(f)", PAIR),
        "NonZero",
    ),
]


@pytest.mark.parametrize(("rule", "case", "without"), LOWERED, ids=label)
def test_it_is_lowered(rule, case, without):
    check_lowered(rule, case, without)


DECLINED = [
    (gathers.gather_nd_as_gather, masked("v = GatherND(u, rows)"), "under a mask"),
    (gathers.gather_elements_as_gather, Case("y = GatherElements(x, i)", PAIR, i=((1, 0),)), "not fixed"),
    (gathers.one_hot_as_where, Case("y = OneHot(x, d, v)", d=(3,), v=[0, 1]), "fractions"),
    (scatters.scatter_as_concat, scatter(np.array([[0, 1], [1, 2]])), "do not form a grid"),
    (scatters.scatter_as_concat, scatter(grid([1, -1])), "repeated"),
    (scatters.scatter_as_concat, scatter(grid([1]), "mul"), "combines"),
    (scatters.scatter_as_concat, scatter(grid([1, 0]), data="float[n,3,4] x"), "size is not fixed"),
    (scatters.scatter_as_gather, scatter(grid([2])), "out of range"),
    (scatters.scatter_as_gather, Case("y = ScatterND(x, i, x)", "float[2,6] x, int64[2,1] i"), "not constant"),
    (scatters.scatter_as_gather, scatter(grid([1, 1])), "repeated"),
    (masks.masked_scatter_as_where, masked("p = GatherND(x, rows) v = Softmax(p)"), "neither one number"),
    (
        masks.masked_scatter_as_where,
        masked("p = GatherND(x, rows) q = GatherND(u, rows) v = Div(p, q)", "int32[6] x, int32[6] u"),
        "neither one number",
    ),
    (masks.nonzero_as_range, Case("s = Shape<end=1>(x) f = ConstantOfShape(s) y = NonZero(f)", PAIR), "not known"),
]


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINED, ids=label)
def test_it_declines(rule, case, reason):
    case.check_declined(rule, reason)


def test_batch_axes_and_reductions_go_too():
    for case in (Case("y = GatherND<batch_dims=1>(x, i)", CUBE, i=((2,), (-3,))), scatter(grid([1], [0, 2]), "add")):
        rewritten(case.proto(), None, *case.feeds(edges=True), exact=True, without=["GatherND", "ScatterND"])


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize(("start", "end"), [(1, 3), (-2, 2**63 - 1)])
def test_an_assignment_to_a_slice_of_open_sizes(opset, start, end):
    """`x[:, start:end] *= -1`, as PyTorch's TorchScript exporter writes it."""
    body = """s = Shape(x)  n = Gather(s, zero)  t = Gather(s, one)
        batch = Range(zero, n, one)  time = Range(zero, t, one)  taken = Slice(time, start, end)
        column = Reshape(batch, tall)  both = Add(column, taken)  size = Shape(both)
        rank = Shape(size)  ones = ConstantOfShape<value = int64[1] {1}>(rank)  minus = Mul(ones, last)
        open = Equal(size, minus)  to = Where(open, ones, size)
        a = Expand(column, to)  b = Expand(taken, to)  p = Unsqueeze(a, last)  q = Unsqueeze(b, last)
        i = Concat<axis = -1>(p, q)  part = Slice(x, start, end, second)  u = Neg(part)  y = ScatterND(x, i, u)"""
    numbers = {"zero": np.int64(0), "one": np.int64(1), "last": (-1,), "tall": (-1, 1), "second": (1,)}
    proto = Case(body, "float[n,t,3] x", opset=opset, start=(start,), end=(end,), **numbers).proto()
    feeds = ({"x": normal(n, t, 3)} for n, t in [(2, 5), (1, 2), (3, 1)])
    assert "Range" not in ops(rewritten(proto, None, *feeds, exact=True, without=["ScatterND"]))
