"""Regions with more axes than the target takes."""

import numpy as np
import pytest
from openvino import opset13 as layers

import regraft
from regraft.targets import Target
from support import normal, openvino_models, ops, rewritten
from support.rule_cases import Case

SHAPE = (0, 2, 3, 2, 2, 3)


def region(body, opset=18, inputs="float[n,72] x", **constants):
    """The body turns `a`, which has six axes, into `b`."""
    return Case(f"a = Reshape(x, six) {body} y = Flatten(b)", inputs, opset=opset, six=SHAPE, **constants)


def lowered(case, limit=4, passes=(), exact=True, **limits):
    target = Target("small", ["*"], max_rank=limit, **limits)
    model = rewritten(case.proto(), passes, *case.feeds(edges=False), exact=exact, target=target)
    assert max(value.rank for node in model.nodes() for value in node.outputs) <= limit
    return model


EXACT = {
    "reversed axes": region("b = Transpose<perm=[0,5,4,3,2,1]>(a)"),
    "repeats that take turns": region("b = Sub(k, a)", k=normal(2, 1, 2, 1, 3)),
    "a choice": region("m = Less(a, k) c = Clip(a, k) b = Where(m, w, c)", k=0.5, w=normal(3, 1, 1, 1)),
    "slices": region("b = Slice(a, s, e, at, k)", s=(1, -1), e=(9, -9), at=(2, -1), k=(1, -2)),
    "a gather": region("b = Gather<axis=2>(a, i)", i=((2, 0), (-1, 1))),
    "a detector's head": region(
        "s = Sigmoid(a) p, q = Split<axis=-1>(s, parts) r = Add(q, grid) b = Concat<axis=5>(r, p)",
        parts=(1, 2),
        grid=normal(2, 2, 2),
    ),
    "repeated heads": region("u = Unsqueeze(a, at) b = Expand(u, to)", at=(2, 5), to=(3, 1, 1, 2, 1, 1)),
    "a tile": region("b = Tile(a, k)", k=(1, 2, 1, 1, 3, 1)),
    "a pad": region("b = Pad(a, p, k)", p=(0, 1, 0, 0, 0, 0, 0, 0, -1, 0, 2, 0), k=4),
    "a softmax": region("b = Softmax<axis=2>(a)"),
    "an old softmax": region("b = Softmax<axis=2>(a)", opset=11),
    "extremes": region("m = ReduceMax(a, at) b = Sub(a, m)", at=(1, 3, -1)),
    "ranking": region("v, i = TopK<axis=2>(a, k) b = GatherElements<axis=2>(a, i)", k=(2,)),
    "running sums": region("c = CumSum(a, k) b = Trilu(c)", k=np.int64(-2)),
    "a normalization": region("b = LayerNormalization<axis=-2>(a, k)", k=normal(2, 3)),
    "quantizers": region("q = QuantizeLinear(a, k) b = DequantizeLinear(q, k)", k=0.1),
    "sizes": region("s = Shape(a) f = ConstantOfShape<value=float[1]{2}>(s) b = Mul(f, a)"),
    "an assignment": region("p = GatherND(a, i) u = Neg(p) b = ScatterND(a, i, u)", 18, "float[2,72] x", i=((1, 0),)),
}
SUMS = {
    "a mean": region("b = ReduceMean<keepdims=0>(a, at)", at=(1, 3, 5)),
    "a norm of one number": region("u = Unsqueeze(a, at) b = ReduceL2(u, at)", at=(3,)),
    "a product": region("b = MatMul(a, w)", w=normal(2, 1, 2, 3, 4)),
    "a product with a vector": region("b = MatMul(w, a)", w=normal(2)),
    "instances": region("b = InstanceNormalization(a, w, w)", w=normal(2)),
    "an einsum": region('b = Einsum<equation="nabcde,ef->nabcdf">(a, w)', w=normal(3, 2)),
}


@pytest.mark.parametrize("limit", [3, 4])
@pytest.mark.parametrize("name", [*EXACT, *SUMS])
def test_it_fits(name, limit):
    lowered((EXACT | SUMS)[name], limit, exact=name in EXACT)


def test_a_transpose_takes_as_few_steps_as_it_can():
    assert ops(lowered(region("b = Transpose<perm=[0,1,3,4,2,5]>(a)"), passes=None)).count("Transpose") == 1
    assert ops(lowered(region("b = Transpose<perm=[0,3,5,1,2,4]>(a)"), passes=None)).count("Transpose") == 2


def test_the_parts_of_packed_heads_share_their_transpose():
    body = "a = Reshape(x, s) t = Transpose<perm=[2,0,3,1,4]>(a) q = Gather(t, i) k = Gather(t, j) y = Mul(q, k)"
    case = Case(body, "float[1,5,24] x", s=(1, 5, 3, 2, 4), i=np.int64(0), j=np.int64(2))
    assert ops(lowered(case, passes=None)).count("Transpose") == 1


def test_ops_that_the_target_lacks_are_lowered_in_turn():
    assert "Split" not in ops(lowered(EXACT["a detector's head"], without=["Split", "Flatten"]))


def test_several_sizes_may_be_open():
    body = "a = Reshape(x, s) t = Transpose<perm=[0,3,1,4,2]>(a) y = ReduceMax<keepdims=0>(t, at)"
    proto = Case(body, "float[n,h,w,6] x", s=(0, 0, 0, 2, 3), at=(3,)).proto()
    feeds = ({"x": normal(*sizes, 6)} for sizes in [(2, 3, 4), (1, 1, 1), (0, 2, 3)])
    rewritten(proto, None, *feeds, exact=True, target=Target("small", ["*"], max_rank=4))


VOLUME = Case(
    "c = Conv(x, w) a = Reshape(c, s) t = Transpose<perm=[0,2,1,3,5,4]>(a) y = Flatten(t)",
    "float[1,2,4,2,3] x",
    w=normal(2, 2, 1, 1, 1),
    s=(1, 2, 2, 2, 2, 3),
)


def test_five_axes_stay_where_the_target_takes_them():
    assert "Conv" in ops(lowered(VOLUME, 5))


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (Case("r = Relu(x) y = Flatten(r)", "float[2,2,2,2,2] x"), "'x' comes into the graph with 5 axes"),
        (region("b = MaxPool<kernel_shape=[1,2,1,1]>(a)"), "the axes of MaxPool 'b' cannot be merged"),
        (region("b = RandomUniformLike(a)"), "cannot be merged"),
        (region("q = QuantizeLinear(a, k) b = DequantizeLinear(q, k)", k=[1, 2]), "settings for each channel"),
        (region("b = Slice(a, s, s)", inputs="float[n,72] x, int64[1] s"), "the limits of Slice 'b' are not known"),
        (region("b = LayerNormalization<axis=-2>(a, k)", k=normal(3)), "broadcasts its scale"),
        (region('b = Einsum<equation="...e,e->...e">(a, k)', k=normal(3)), "broadcasts"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_what_cannot_be_merged_is_listed(case, reason):
    with pytest.raises(regraft.RegraftError, match=reason):
        regraft.optimize(regraft.load(case.proto()), [], target=Target("small", ["*"], max_rank=4), verify=False)


def test_the_list_shows_the_node_that_has_a_reason():
    """The Reshape into the region has none, and the one out of it has."""
    body = "a = Reshape(x, s) b = MaxPool<kernel_shape=[1,2,1,1]>(a) y = Reshape(b, t)"
    model = regraft.load(Case(body, "float[2,72] x", s=SHAPE, t=(-1,)).proto())
    with pytest.raises(regraft.RegraftError, match="Reshape, 2 nodes such as 'y'"):
        regraft.optimize(model, [], target=Target("small", ["*"], max_rank=4), verify=False)


def test_it_works_on_openvino(tmp_path):
    x = openvino_models.parameter("x", [2, 72])
    moved = layers.transpose(layers.reshape(x, np.array(SHAPE), True), np.array([0, 3, 5, 1, 2, 4]))
    first, second = layers.split(layers.softmax(layers.add(moved, normal(3, 1, 3, 1)), 2), np.int64(1), 2).outputs()
    joined = layers.gather(layers.concat([second, first], 3), np.array([2, 0]), np.int64(2))
    product = layers.matmul(joined, normal(4, 2), False, True)
    path = openvino_models.saved(tmp_path / "m.xml", [layers.reduce_sum(product, np.array([1, 2, 4]), False)], [x])
    result = openvino_models.rewritten(path, None, {"x": normal(2, 72)}, target=Target("small", ["*"], max_rank=4))
    assert max(value.rank for node in regraft.load(result).nodes() for value in node.outputs) <= 4
